#include "runtime/gpu/gpu.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Gpu gpu;
    int device;
    int capability; /* 86 for 8.6 */
    int release;    /* of the driver: 124 for CUDA 12.4 */
    CudaContext context;
    bool retains_primary;
    CUDA_CALLS(DECLARE_CALL)
    TENSOR_MAP_CALL(DECLARE_CALL)
} Cuda;

static void cuda_bind(Ctx *cx, Gpu *gpu)
{
    Cuda *cuda = (Cuda *)gpu;
#define X(field, symbol, parameters) BIND_CALL(cx, gpu, cuda->field, #symbol)
    CUDA_CALLS(X)
    if (dlsym(gpu->library, "cuTensorMapEncodeTiled")) {
        TENSOR_MAP_CALL(X)
    }
#undef X
}

static long target_capability(const Target *target, char **suffix)
{
    return strtol(target->name + strlen("sm_"), suffix, 10);
}

/* PTX runs on every later chip, unless its target has a suffix, as sm_90a does. */
static bool chip_runs(const Gpu *gpu, const Target *target)
{
    if (target->vendor != VENDOR_NVIDIA)
        return false;
    char *suffix;
    long needed = target_capability(target, &suffix);
    int capability = ((const Cuda *)gpu)->capability;
    return *suffix ? capability == needed : capability >= needed;
}

/* The first that reads the target's PTX. PTX 7.0 came with CUDA 11.0, and they kept step but for CUDA 12.6. */
static int needed_release(const Target *target)
{
    int ptx = (int)strtol(target->features + strlen("+ptx"), NULL, 10);
    return ptx + 40 + (ptx > 85 && ptx < 90);
}

static bool cuda_runs(const Gpu *gpu, const Target *target)
{
    return chip_runs(gpu, target) && ((const Cuda *)gpu)->release >= needed_release(target);
}

static const Target *newest_target(const Gpu *gpu, bool (*runs)(const Gpu *gpu, const Target *target))
{
    const Target *best = NULL;
    for (int i = 0; i < target_count(); i++) {
        const Target *target = target_at(i);
        if (runs(gpu, target) && (!best || target_capability(target, NULL) > target_capability(best, NULL)))
            best = target;
    }
    return best;
}

/* The caller's context if it is on this device, else the primary one, which the CUDA runtime shares. */
static void cuda_attach(Ctx *cx, Gpu *gpu)
{
    Cuda *cuda = (Cuda *)gpu;
    Visit visit = {.gpu = gpu};
    int current_device = -1;
    CALL(&visit, cuda->get_context, &cuda->context);
    if (cuda->context)
        CALL(&visit, cuda->get_context_device, &current_device);
    if (visit.status == 0 && current_device != cuda->device)
        cuda->retains_primary = UNDO(&visit, cuda->retain_primary, &cuda->context, cuda->device);
    end_visit(cx, &visit);
}

static void cuda_identify(Ctx *cx, Gpu *gpu, int ordinal)
{
    Cuda *cuda = (Cuda *)gpu;
    char name[96] = "";
    int version = 0, major = 0, minor = 0;
    Visit visit = {.gpu = gpu};
    CALL(&visit, gpu->get_version, &version);
    CALL(&visit, cuda->get_device, &cuda->device, ordinal);
    CALL(&visit, gpu->get_name, name, sizeof(name) - 1, cuda->device);
    CALL(&visit, cuda->get_attribute, &gpu->device.processors, CUDA_PROCESSORS, cuda->device);
    CALL(&visit, cuda->get_attribute, &major, CUDA_CAPABILITY_MAJOR, cuda->device);
    CALL(&visit, cuda->get_attribute, &minor, CUDA_CAPABILITY_MINOR, cuda->device);
    CALL(&visit, cuda->get_attribute, &gpu->max_shared_bytes, CUDA_MAX_SHARED_OPT_IN, cuda->device);
    end_visit(cx, &visit);

    cuda->capability = major * 10 + minor;
    cuda->release = version / 1000 * 10 + version % 1000 / 10;
    gpu->device.target = newest_target(gpu, cuda_runs);
    const Target *own = newest_target(gpu, chip_runs);
    const char *lack = own == gpu->device.target ? ""
                                                 : format_text(cx, "; %s needs %d.%d", own->name,
                                                               needed_release(own) / 10, needed_release(own) % 10);
    snprintf(gpu->device.description, sizeof(gpu->device.description), "%s (sm_%d, CUDA %d.%d%s)", name,
             cuda->capability, version / 1000, version % 1000 / 10, lack);
    if (!gpu->device.target)
        fail(cx, NO_LOC, "%s is older than every target of tirc", gpu->device.description);
}

static void cuda_detach(Gpu *gpu)
{
    const Cuda *cuda = (const Cuda *)gpu;
    Visit visit = {.gpu = gpu};
    if (cuda->retains_primary)
        CALL(&visit, cuda->release_primary, cuda->device);
}

static const char *cuda_status_name(const Gpu *gpu, DriverStatus status)
{
    const char *name;
    return ((const Cuda *)gpu)->get_error_name.call(status, &name) == 0 ? name : NULL;
}

static void cuda_enter(Visit *visit)
{
    const Cuda *cuda = (const Cuda *)visit->gpu;
    CudaContext current;
    if (UNDO(visit, cuda->get_context, &current) && current != cuda->context)
        visit->switched = UNDO(visit, cuda->push_context, cuda->context);
}

static void cuda_leave(Visit *visit)
{
    CudaContext popped;
    UNDO(visit, ((const Cuda *)visit->gpu)->pop_context, &popped);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the driver writes the log
static void cuda_load(Visit *visit, DriverModule *module, const char *code, char *log, size_t log_bytes)
{
    CudaJitOption options[] = {CUDA_JIT_ERROR_LOG, CUDA_JIT_ERROR_LOG_BYTES};
    void *values[] = {log, (void *)log_bytes}; // NOLINT(performance-no-int-to-ptr): how the driver takes numbers
    CALL(visit, ((const Cuda *)visit->gpu)->load, module, code, COUNT_OF(options), options, values);
}

/* Dynamic shared memory beyond 48 KiB must be asked for. Asking once for all there is keeps launches free of state. */
static void cuda_prepare(Visit *visit, DriverFunction function)
{
    const Cuda *cuda = (const Cuda *)visit->gpu;
    int static_bytes = 0;
    CALL(visit, cuda->get_function_attribute, &static_bytes, CUDA_STATIC_SHARED, function);
    CALL(visit, cuda->set_function_attribute, function, CUDA_MAX_DYNAMIC_SHARED,
         cuda->gpu.max_shared_bytes - static_bytes);
}

static void cuda_encode_map(Visit *visit, const TensorMap *map, EncodedMap *encoded)
{
    static const uint32_t steps[MAX_TENSOR_RANK] = {1, 1, 1, 1, 1};
    static const MapType types[] = {
        [1] = MAP_OF_1_BYTE, [2] = MAP_OF_2_BYTES, [4] = MAP_OF_4_BYTES, [8] = MAP_OF_8_BYTES};
    static const MapSwizzle swizzles[] = {
        [0] = MAP_NO_SWIZZLE, [32] = MAP_SWIZZLE_32, [64] = MAP_SWIZZLE_64, [128] = MAP_SWIZZLE_128};
    const Cuda *cuda = (const Cuda *)visit->gpu;
    if (cuda->encode_map.call)
        CALL(visit, cuda->encode_map, encoded, types[map->element_bytes], map->rank, address_pointer(map->address),
             map->extents, map->pitches, map->box, steps, MAP_NOT_INTERLEAVED, swizzles[map->swizzle_bytes],
             MAP_PROMOTION_128, MAP_FILLS_ZEROS);
    else
        note_status(visit, "cuTensorMapEncodeTiled, which needs CUDA 12,", DRIVER_NOT_SUPPORTED);
}

static void cuda_launch(Visit *visit, DriverFunction function, const Plan *plan, const Launch *launch, EncodedMap *maps)
{
    void *parameters[MAX_KERNEL_ARGS];
    const PlanKernel *kernel = &plan->kernels.at[launch->kernel];
    for (int i = 0; i < kernel->args.count; i++)
        parameters[i] = kernel->args.at[i].kind == ARG_TENSOR_MAP ? (void *)maps++ : (void *)&launch->args[i];
    launch_function(visit, function, launch, kernel->args.count ? parameters : NULL, NULL);
}

static const GpuVendor cuda_vendor = {
    .name = "CUDA",
    .kind = DEVICE_CUDA,
    .libraries = {"libcuda.so.1"},
    .state_bytes = sizeof(Cuda),
    .bind = cuda_bind,
    .identify = cuda_identify,
    .attach = cuda_attach,
    .detach = cuda_detach,
    .runs = cuda_runs,
    .status_name = cuda_status_name,
    .enter = cuda_enter,
    .leave = cuda_leave,
    .load = cuda_load,
    .prepare = cuda_prepare,
    .encode_map = cuda_encode_map,
    .launch = cuda_launch,
};

Device *open_cuda(Ctx *cx, int ordinal)
{
    return open_gpu(cx, &cuda_vendor, ordinal);
}

const Target *first_cuda_target(Ctx *cx)
{
    return first_gpu_target(cx, &cuda_vendor);
}
