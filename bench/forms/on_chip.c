/* Runs the kit's probes on a GPU, compares it with the simulator, and records what it did. It holds no LLVM. */
#include "probe.h"
#include "runtime/gpu/gpu.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

enum { DEVICE = 1, TARGET, PROBES, RECORDING, ARGUMENT_COUNT };

typedef struct {
    char **argv;
    Device *device;
    const Target *target;
    const Form *form;
    int tried, agreed;
} Session;

static void encode_map(Ctx *cx, Device *device, const TensorMap *map, void *encoded)
{
    Visit visit = {.gpu = (Gpu *)device};
    visit.gpu->vendor->enter(&visit);
    visit.gpu->vendor->encode_map(&visit, map, encoded);
    end_visit(cx, &visit);
}

static void try_form(Ctx *cx, void *data)
{
    Session *session = data;
    const char *probes = session->argv[PROBES], *form = session->form->name, *target = session->target->name;
    Bytes code = read_part(cx, probes, form, format_text(cx, "%s.code", target));
    if (!code.at)
        return;
    session->tried++;
    Bytes input = read_part(cx, probes, form, "input");
    Bytes output = run_probe(cx, (Subject){session->device, encode_map}, session->form, session->target, code, input);
    const char *name = format_text(cx, "%s.output", target);
    write_part(cx, session->argv[RECORDING], form, "input", input);
    write_part(cx, session->argv[RECORDING], form, name, output);
    session->agreed += agree(session->form, target, read_part(cx, probes, form, name), output);
}

static void try_forms(Ctx *cx, void *data)
{
    char **argv = data;
    Session session = {argv, .target = find_target(argv[TARGET])};
    if (!session.target)
        fail(cx, NO_LOC, "there is no target %s", argv[TARGET]);
    session.device = strcmp(argv[DEVICE], "hip") == 0 ? open_hip(cx, 0) : open_cuda(cx, 0);
    Forms forms = list_forms(cx);
    EACH (form, forms) {
        session.form = form;
        if (!protect(cx, try_form, &session))
            printf("%s on %s: %s\n", form->name, argv[TARGET], cx->error);
    }
    session.device->ops->close(session.device);
    printf("%d of %d instruction forms on %s agree with the simulator\n", session.agreed, session.tried, argv[TARGET]);
    if (!session.tried || session.agreed < session.tried)
        fail(cx, NO_LOC, session.tried ? "the simulator is not to be trusted for the others" : "there are no probes");
}

int main(int argc, char **argv)
{
    if (argc != ARGUMENT_COUNT)
        errx(2, "usage: kit-forms cuda|hip TARGET PROBES RECORDING");
    return run_program(try_forms, argv);
}
