/* Times on the first GPU, from C: source to the end of the first launch, and one launch beside a bare cuLaunchKernel.
 */
#include "support.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A batch is short enough for the driver's queue. */
enum { BATCHES = 101, BATCH = 200, MAX_PARAMS = 8 };

typedef struct {
    tirc_device *device;
    tirc_module *module;
    tirc_executable *executable;
    tirc_layout layouts[MAX_PARAMS];
    DLTensor tensors[MAX_PARAMS];
    tirc_arg args[MAX_PARAMS];
    tirc_call call;
    void *bare_function;
    int (*bare_launch)(void *function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned shared,
                       void *stream, void **values, void **extra);
} Run;

static double wall_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void make_arguments(Run *run)
{
    const tirc_module_info *info = tirc_module_describe(run->module);
    if (info->param_count > MAX_PARAMS)
        errx(EXIT_USAGE, "%s has more than %d parameters", info->name, MAX_PARAMS);
    for (size_t i = 0; i < info->param_count; i++) {
        tirc_layout *layout = &run->layouts[i];
        MUST(tirc_infer_layout(run->module, NULL, i, layout, &error));
        run->tensors[i] = (DLTensor){.device = tirc_device_describe(run->device)->dlpack,
                                     .ndim = layout->rank,
                                     .dtype = info->params[i]->dtype,
                                     .shape = layout->shape,
                                     .strides = layout->strides};
        MUST(tirc_allocate(run->device, layout->bytes, &run->tensors[i].data, &error));
        run->args[i] = tirc_tensor(&run->tensors[i]);
    }
    run->call = (tirc_call){sizeof run->call, .args = run->args, .arg_count = info->param_count};
}

/* Opening the device and allocating are left out. */
static double first_launch(Run *run, const char *path)
{
    char *source = read_source(path);
    tirc_compile_options options = {sizeof options, path, .target = tirc_device_describe(run->device)->target};
    double start = wall_seconds();
    MUST(tirc_compile(source, strlen(source), &options, &run->module, &error));
    MUST(tirc_load(run->module, run->device, &run->executable, &error));
    double loading = wall_seconds() - start;
    free(source);
    make_arguments(run);
    start = wall_seconds();
    MUST(tirc_launch(run->executable, &run->call, &error));
    MUST(tirc_synchronize(run->device, NULL, &error));
    return loading + wall_seconds() - start;
}

static void launch_with_tirc(const Run *run)
{
    MUST(tirc_launch(run->executable, &run->call, &error));
}

static void launch_bare(const Run *run)
{
    const void *values[] = {&run->tensors[0].data, &run->tensors[1].data, &run->tensors[2].data};
    if (run->bare_launch(run->bare_function, 1, 1, 1, 32, 1, 1, 0, NULL, (void **)values, NULL) != 0)
        errx(EXIT_FAILURE, "cuLaunchKernel failed");
}

static double batch_seconds(const Run *run, void (*launch)(const Run *run))
{
    double start = wall_seconds();
    for (int i = 0; i < BATCH; i++)
        launch(run);
    double seconds = (wall_seconds() - start) / BATCH;
    MUST(tirc_synchronize(run->device, NULL, &error));
    return seconds;
}

#define DRIVER(name, parameters, ...)                           \
    if (((int(*) parameters)dlsym(driver, #name))(__VA_ARGS__)) \
    errx(EXIT_FAILURE, #name " failed")

/* Both launch in a context that is current, as in a program that uses CUDA itself. */
static void compare_launches(Run *run)
{
    static const char empty_kernel[] =
        ".version 6.0\n.target sm_61\n.address_size 64\n"
        ".visible .entry empty(\n\t.param .u64 a,\n\t.param .u64 b,\n\t.param .u64 c\n)\n"
        "{\n\tret;\n}\n";
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context = NULL, *module = NULL;
    int chip = 0;
    DRIVER(cuDeviceGet, (int *, int), &chip, 0);
    DRIVER(cuDevicePrimaryCtxRetain, (void **, int), &context, chip);
    DRIVER(cuCtxPushCurrent_v2, (void *), context);
    DRIVER(cuModuleLoadDataEx, (void **, const char *, unsigned, int *, void **), &module, empty_kernel, 0, NULL, NULL);
    DRIVER(cuModuleGetFunction, (void **, void *, const char *), &run->bare_function, module, "empty");
    run->bare_launch = dlsym(driver, "cuLaunchKernel");

    double ours[BATCHES], bare[BATCHES];
    for (int i = 0; i < BATCHES; i++) {
        ours[i] = batch_seconds(run, launch_with_tirc);
        bare[i] = batch_seconds(run, launch_bare);
    }
    printf("%.3f us a launch from C, %.3f us for a bare cuLaunchKernel, on %s\n", median(ours, BATCHES) * 1e6,
           median(bare, BATCHES) * 1e6, tirc_device_describe(run->device)->description);

    DRIVER(cuModuleUnload, (void *), module);
    DRIVER(cuCtxPopCurrent_v2, (void **), &context);
    DRIVER(cuDevicePrimaryCtxRelease_v2, (int), chip);
    dlclose(driver);
}

int main(int argc, char **argv)
{
    if (argc != 3 || (strcmp(argv[1], "first") != 0 && strcmp(argv[1], "each") != 0))
        errx(EXIT_USAGE,
             "usage: bench-launch first|each FILE\nFILE holds one function of buffers with constant shapes.");
    bool is_first = strcmp(argv[1], "first") == 0;
    Run run = {0};
    tirc_device_options options = {sizeof options, .kind = is_first ? TIRC_DEVICE_AUTO : TIRC_DEVICE_CUDA};
    MUST(tirc_device_open(&options, &run.device, &error));
    if (tirc_device_describe(run.device)->kind == TIRC_DEVICE_SIM)
        errx(EXIT_FAILURE, "there is no GPU");

    double seconds = first_launch(&run, argv[2]);
    if (is_first)
        printf("%.2f ms\n", seconds * 1e3);
    else
        compare_launches(&run);

    for (size_t i = 0; i < run.call.arg_count; i++)
        tirc_deallocate(run.device, run.tensors[i].data);
    tirc_executable_free(run.executable);
    tirc_module_free(run.module);
    tirc_device_close(run.device);
    return EXIT_SUCCESS;
}
