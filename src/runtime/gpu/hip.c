#include "base/integer.h"
#include "runtime/gpu/gpu.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    Gpu gpu;
    int ordinal;
    int arch_offset;
    HipGetErrorName *get_error_name;
    HIP_CALLS(DECLARE_CALL)
} Hip;

static void hip_bind(Ctx *cx, Gpu *gpu)
{
    Hip *hip = (Hip *)gpu;
#define X(field, symbol, parameters) BIND_CALL(cx, gpu, hip->field, #symbol)
    HIP_CALLS(X)
#undef X
    hip->get_error_name = (HipGetErrorName *)driver_symbol(cx, gpu, "hipGetErrorName");

    const char *renamed = "hipGetDevicePropertiesR0600";
    hip->arch_offset = HIP_ARCH_OFFSET;
    if (dlsym(gpu->library, renamed)) {
        BIND_CALL(cx, gpu, hip->get_properties, renamed)
        hip->arch_offset = HIP_ARCH_OFFSET_R0600;
    }
}

static void hip_identify(Ctx *cx, Gpu *gpu, int ordinal)
{
    Hip *hip = (Hip *)gpu;
    HipProperties *properties = NEW(cx, HipProperties);
    char name[96] = "";
    int version = 0;
    Visit visit = {.gpu = gpu};
    CALL(&visit, gpu->get_version, &version);
    CALL(&visit, gpu->get_name, name, sizeof(name) - 1, ordinal);
    CALL(&visit, hip->get_attribute, &gpu->device.processors, HIP_PROCESSORS, ordinal);
    CALL(&visit, hip->get_properties, properties, ordinal);
    end_visit(cx, &visit);

    /* Features follow the chip, as in "gfx90a:sramecc+:xnack-". tirc's code objects take either setting. */
    char *arch = properties->bytes + hip->arch_offset;
    arch[HIP_ARCH_BYTES - 1] = '\0';
    arch[strcspn(arch, ":")] = '\0';
    snprintf(gpu->device.description, sizeof(gpu->device.description), "%s (%.16s, HIP %d.%d)", name, arch,
             version / 10000000, version / 100000 % 100);
    gpu->device.target = find_target(arch);
    if (!gpu->device.target || gpu->device.target->vendor != VENDOR_AMD)
        fail(cx, NO_LOC, "tirc has no target for %s", gpu->device.description);
    gpu->max_shared_bytes = gpu->device.target->max_shared_bytes;
    /* On RDNA, HIP counts work-group processors, which are two CUs each. */
    if (gpu->device.target->warp_lanes == 32)
        gpu->device.processors *= 2;
    hip->ordinal = ordinal;
}

/* A code object is machine code for one chip. */
static bool hip_runs(const Gpu *gpu, const Target *target)
{
    return target == gpu->device.target;
}

static const char *hip_status_name(const Gpu *gpu, DriverStatus status)
{
    return ((const Hip *)gpu)->get_error_name(status);
}

static void hip_enter(Visit *visit)
{
    const Hip *hip = (const Hip *)visit->gpu;
    if (UNDO(visit, hip->get_device, &visit->previous_device) && visit->previous_device != hip->ordinal)
        visit->switched = UNDO(visit, hip->set_device, hip->ordinal);
}

static void hip_leave(Visit *visit)
{
    UNDO(visit, ((const Hip *)visit->gpu)->set_device, visit->previous_device);
}

// NOLINTNEXTLINE(readability-non-const-parameter): CUDA's counterpart writes the log
static void hip_load(Visit *visit, DriverModule *module, const char *code, char *log, size_t log_bytes)
{
    (void)log;
    (void)log_bytes;
    CALL(visit, ((const Hip *)visit->gpu)->load, module, code);
}

/* HIP 5.2 takes the arguments only as one buffer, in which each is aligned to its size. */
static void hip_launch(Visit *visit, DriverFunction function, const Plan *plan, const Launch *launch, EncodedMap *maps)
{
    (void)maps;
    _Alignas(16) char buffer[MAX_KERNEL_ARGS * sizeof(uint64_t)];
    size_t used = 0;
    const PlanKernel *kernel = &plan->kernels.at[launch->kernel];
    for (int i = 0; i < kernel->args.count; i++) {
        PlanArg arg = kernel->args.at[i];
        int bytes = type_bytes(arg.kind == ARG_SYMBOL ? plan->symbols.at[arg.index].type : TYPE(POINTER));
        used = (size_t)round_up((int64_t)used, bytes);
        memcpy(buffer + used, &launch->args[i], (size_t)bytes);
        used += (size_t)bytes;
    }
    void *extra[] = {HIP_ARGUMENT_BUFFER, buffer, HIP_ARGUMENT_BYTES, &used, HIP_ARGUMENTS_END};
    launch_function(visit, function, launch, NULL, used ? extra : NULL);
}

static const GpuVendor hip_vendor = {
    .name = "HIP",
    .kind = DEVICE_HIP,
    .libraries = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "/opt/rocm/lib/libamdhip64.so"},
    .state_bytes = sizeof(Hip),
    .bind = hip_bind,
    .identify = hip_identify,
    .runs = hip_runs,
    .status_name = hip_status_name,
    .enter = hip_enter,
    .leave = hip_leave,
    .load = hip_load,
    .launch = hip_launch,
};

Device *open_hip(Ctx *cx, int ordinal)
{
    return open_gpu(cx, &hip_vendor, ordinal);
}

const Target *first_hip_target(Ctx *cx)
{
    return first_gpu_target(cx, &hip_vendor);
}
