/* For workloads/measures.py: compiles the TVMScript on standard input once, and prints what is asked for as JSON. */
#include "support.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static const char usage[] = "usage: bench-inspect code|tiles|streams TARGET CHOICES [SIZE=VALUE]... < FILE";

/* With so many processors, a persistent block has one tile. */
static const tirc_device_options for_tiles = {sizeof for_tiles, TIRC_DEVICE_SIM, .counts = true, .max_blocks = 2,
                                              .processors = 1 << 20};
static const tirc_device_options for_streams = {sizeof for_streams, TIRC_DEVICE_SIM, .counts = true, .max_blocks = 8};

/* Frees the text. */
static json_t *parsed(char *text)
{
    json_t *json = json_loads(text, 0, NULL);
    tirc_free(text);
    return json;
}

static json_t *plan_and_code(tirc_module *module, tirc_call call)
{
    char *plan, *assembly;
    MUST(tirc_explain(module, &call, &plan, &error));
    MUST(tirc_emit(module, TIRC_FORMAT_ASM, &assembly, NULL, &error));
    json_t *report = json_pack("{so ss}", "plan", parsed(plan), "assembly", assembly);
    tirc_free(assembly);
    return report;
}

/* The buffers are zeros, and only the pages that a few blocks touch cost anything. */
static json_t *counts(tirc_module *module, tirc_call call, const tirc_device_options *options)
{
    size_t count = tirc_module_describe(module)->param_count, total_bytes = 0;
    tirc_arg *args = allocate(count, sizeof *args);
    for (size_t i = 0; i < count; i++) {
        tirc_layout layout;
        MUST(tirc_infer_layout(module, &call, i, &layout, &error));
        args[i] = tirc_pointer(
            mmap(NULL, layout.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
        if (args[i].pointer == MAP_FAILED)
            err(EXIT_FAILURE, "cannot map %zu bytes", layout.bytes);
        total_bytes += layout.bytes;
    }
    call.args = args;
    call.arg_count = count;

    tirc_device *device;
    tirc_executable *executable;
    char *text;
    MUST(tirc_device_open(options, &device, &error));
    MUST(tirc_load(module, device, &executable, &error));
    MUST(tirc_launch(executable, &call, &error));
    MUST(tirc_counts(executable, &text, &error));
    tirc_executable_free(executable);
    tirc_device_close(device);
    free(args);
    return json_pack("{so sI}", "counts", parsed(text), "parameter_bytes", (json_int_t)total_bytes);
}

int main(int argc, char **argv)
{
    enum { FIRST_SIZE = 4 };
    if (argc < FIRST_SIZE)
        errx(EXIT_USAGE, "%s", usage);
    const tirc_device_options *simulation = strcmp(argv[1], "tiles") == 0     ? &for_tiles
                                            : strcmp(argv[1], "streams") == 0 ? &for_streams
                                                                              : NULL;
    if (!simulation && strcmp(argv[1], "code") != 0)
        errx(EXIT_USAGE, "%s", usage);
    tirc_setting *sizes = allocate((size_t)argc, sizeof *sizes);
    tirc_call call = {sizeof call, .settings = sizes};
    for (int i = FIRST_SIZE; i < argc; i++)
        sizes[call.setting_count++] = read_size(argv[i]);

    char *source = read_source("/dev/stdin");
    tirc_compile_options options = {sizeof options, .target = argv[2], .lazy = true, .records = "off",
                                    .choices = argv[3]};
    tirc_module *module;
    MUST(tirc_compile(source, strlen(source), &options, &module, &error));
    json_t *report = simulation ? counts(module, call, simulation) : plan_and_code(module, call);
    if (json_dumpf(report, stdout, 0) != 0)
        errx(EXIT_FAILURE, "cannot write the report");
    json_decref(report);
    tirc_module_free(module);
    free(source);
    free(sizes);
    return EXIT_SUCCESS;
}
