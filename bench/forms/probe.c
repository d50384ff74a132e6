#include "probe.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const Plan *probe_plan(Ctx *cx, const Target *target)
{
    Plan *plan = NEW(cx, Plan);
    plan->target = target;
    PlanKernel kernel = {.name = "probe"};
    for (int i = 0; i < 2; i++) {
        PUSH(cx, &plan->params, (PlanParam){.name = i ? "output" : "input", .is_buffer = true, .is_written = i});
        PUSH(cx, &kernel.args, (PlanArg){ARG_PARAM, i});
    }
    PUSH(cx, &plan->kernels, kernel);
    return plan;
}

typedef struct {
    Device *device;
    DeviceModule *module;
    uint64_t args[2];
} Loaded;

static void unload(void *resource)
{
    const Loaded *loaded = resource;
    for (int i = 0; i < COUNT_OF(loaded->args) && loaded->args[i]; i++)
        loaded->device->ops->release(loaded->device, loaded->args[i]);
    loaded->device->ops->unload(loaded->device, loaded->module);
}

static void upload_map(Ctx *cx, Subject subject, const Form *form, const uint64_t args[2])
{
    _Alignas(ENCODED_MAP_ALIGNMENT) char encoded[ENCODED_MAP_BYTES] = {0};
    TensorMap map = *form->map;
    map.address = args[form->maps_output];
    subject.encode_map(cx, subject.device, &map, encoded);
    subject.device->ops->upload(cx, subject.device, args[0] + INPUT_BYTES, encoded, ENCODED_MAP_BYTES);
}

Bytes run_probe(Ctx *cx, Subject subject, const Form *form, const Target *target, Bytes code, Bytes input)
{
    Device *device = subject.device;
    if (input.size != INPUT_BYTES)
        fail(cx, NO_LOC, "the input has %zu bytes, not %d", input.size, INPUT_BYTES);
    const DeviceOps *ops = device->ops;
    DeviceModule *module = ops->load(cx, device, probe_plan(cx, target), code);
    Loaded *loaded = ctx_copy(cx, &(Loaded){.device = device, .module = module}, 1, sizeof(Loaded));
    Cleanup *cleanup = defer(cx, unload, loaded);
    uint64_t *args = loaded->args;
    args[0] = ops->allocate(cx, device, INPUT_BYTES + ENCODED_MAP_BYTES);
    args[1] = ops->allocate(cx, device, OUTPUT_BYTES);
    char *output = ctx_alloc(cx, OUTPUT_BYTES, 1);
    ops->upload(cx, device, args[0], input.at, INPUT_BYTES);
    ops->upload(cx, device, args[1], output, OUTPUT_BYTES);
    if (form->map)
        upload_map(cx, subject, form, args);
    ops->launch(cx, device, module,
                &(Launch){.grid = {form->is_cluster ? CLUSTER_BLOCKS : 1, 1, 1},
                          .block = {PROBE_THREADS, 1, 1},
                          .shared_bytes = TILE_BYTES + MBARRIER_BYTES,
                          .args = args,
                          .arg_extents = (int64_t[]){INPUT_BYTES + ENCODED_MAP_BYTES, OUTPUT_BYTES}});
    ops->synchronize(cx, device, NULL);
    ops->download(cx, device, output, args[1], OUTPUT_BYTES);
    cleanup_now(cleanup);
    return (Bytes){output, OUTPUT_BYTES};
}

/* Floats of one sign are as many ulps apart as their bits are. */
static bool is_within_error(const Form *form, Bytes simulated, Bytes chips, size_t at)
{
    uint32_t one = 0, other = 0;
    at -= at % sizeof one;
    if (at < TILE_BYTES || at % RESULT_ROOM || simulated.size != OUTPUT_BYTES || chips.size != OUTPUT_BYTES)
        return false;
    memcpy(&one, simulated.at + at, sizeof one);
    memcpy(&other, chips.at + at, sizeof other);
    return (one > other ? one - other : other - one) <= form->ulps;
}

bool agree(const Form *form, const char *target, Bytes simulated, Bytes chips)
{
    size_t at = 0;
    while (at < simulated.size && at < chips.size &&
           (simulated.at[at] == chips.at[at] || is_within_error(form, simulated, chips, at)))
        at++;
    if (at == simulated.size && at == chips.size)
        return true;
    printf("%s on %s differs from the simulator, first in ", form->name, target);
    if (at < TILE_BYTES)
        printf("byte %zu of the tile\n", at);
    else
        printf("byte %zu of thread %zu's result\n", (at - TILE_BYTES) % RESULT_ROOM, (at - TILE_BYTES) / RESULT_ROOM);
    return false;
}

Bytes read_part(Ctx *cx, const char *folder, const char *form, const char *name)
{
    const char *path = format_text(cx, "%s/%s/%s", folder, form, name);
    struct stat status;
    if (stat(path, &status) != 0)
        return (Bytes){0};
    size_t size = status.st_size;
    char *bytes = ctx_alloc(cx, size + 1, 1);
    FILE *file = fopen(path, "rb");
    if (!file || fread(bytes, 1, size, file) != size || fclose(file) != 0)
        err(EXIT_FAILURE, "%s", path);
    return (Bytes){bytes, size};
}

static void make_folder(const char *path)
{
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        err(EXIT_FAILURE, "%s", path);
}

void write_part(Ctx *cx, const char *folder, const char *form, const char *name, Bytes bytes)
{
    make_folder(folder);
    make_folder(format_text(cx, "%s/%s", folder, form));
    const char *path = format_text(cx, "%s/%s/%s", folder, form, name);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes.at, 1, bytes.size, file) != bytes.size || fclose(file) != 0)
        err(EXIT_FAILURE, "%s", path);
}

int run_program(void (*work)(Ctx *cx, void *argv), char **argv)
{
    Ctx cx = {0};
    bool has_run = protect(&cx, work, (void *)argv);
    fflush(stdout);
    if (!has_run)
        warnx("%s", cx.error);
    ctx_release(&cx);
    return has_run ? EXIT_SUCCESS : EXIT_FAILURE;
}
