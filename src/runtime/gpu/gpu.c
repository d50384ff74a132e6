#include "runtime/gpu/gpu.h"

#include "base/host.h"
#include "runtime/slots.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { LOAD_LOG_BYTES = 768, KEPT_MAP_BITS = 4 };

typedef struct {
    atomic_bool is_busy;
    TensorMap map; /* of rank 0 while it is empty */
    char encoded[sizeof(EncodedMap)];
} KeptMap;

struct DeviceModule {
    const Plan *plan;
    DriverModule handle;
    char *code;    /* HIP may read it for as long as the module is loaded */
    KeptMap *maps; /* several for each of the plan's, since one kernel serves many layers' weights */
    DriverFunction functions[];
};

bool note_status(Visit *visit, const char *call, DriverStatus status)
{
    if (status != 0 && visit->status == 0) {
        visit->status = status;
        visit->failed_call = call;
    }
    return status == 0;
}

static Visit begin_visit(Device *device)
{
    Visit visit = {.gpu = (Gpu *)device};
    visit.gpu->vendor->enter(&visit);
    return visit;
}

static void leave(Visit *visit)
{
    if (visit->switched)
        visit->gpu->vendor->leave(visit);
    visit->switched = false;
}

static bool fails_in_leaving(Visit *visit)
{
    bool has_succeeded = visit->status == 0;
    leave(visit);
    return has_succeeded && visit->status != 0;
}

void end_visit(Ctx *cx, Visit *visit)
{
    leave(visit);
    if (visit->status == 0)
        return;
    const char *name = visit->gpu->vendor->status_name(visit->gpu, visit->status);
    const char *detail = visit->detail ? visit->detail : "";
    fail(cx, NO_LOC, "%s failed with %s (%d)%s%s", visit->failed_call, name ? name : "an unknown error", visit->status,
         *detail ? ": " : "", detail);
}

/* Freeing what is not in stream order would spoil any graph that is being captured, even by another thread, unless this
 * thread's mode is relaxed. A garbage collector may free at any time. */
typedef struct {
    Visit visit;
    CaptureMode mode; /* the thread's own, meanwhile */
    bool is_relaxed;
} Freeing;

static Freeing begin_freeing(Device *device)
{
    Freeing freeing = {begin_visit(device), .mode = CAPTURE_RELAXED};
    freeing.is_relaxed = freeing.visit.gpu->swap_capture_mode.call(&freeing.mode) == 0;
    return freeing;
}

static void end_freeing(Freeing *freeing)
{
    if (freeing->is_relaxed)
        UNDO(&freeing->visit, freeing->visit.gpu->swap_capture_mode, &freeing->mode);
    leave(&freeing->visit);
}

static void gpu_close(Device *device)
{
    Gpu *gpu = (Gpu *)device;
    if (gpu->pool) {
        Freeing freeing = begin_freeing(device);
        CALL(&freeing.visit, gpu->destroy_pool, gpu->pool);
        end_freeing(&freeing);
    }
    if (gpu->vendor->detach)
        gpu->vendor->detach(gpu);
    if (gpu->library)
        dlclose(gpu->library);
    free(gpu);
}

static bool gpu_runs(const Device *device, const Target *target)
{
    const Gpu *gpu = (const Gpu *)device;
    return gpu->vendor->runs(gpu, target);
}

static void gpu_release(Device *device, DeviceAddress address)
{
    Freeing freeing = begin_freeing(device);
    CALL(&freeing.visit, freeing.visit.gpu->release, address);
    end_freeing(&freeing);
}

static DeviceAddress gpu_allocate(Ctx *cx, Device *device, size_t bytes)
{
    DriverAddress address = 0;
    Visit visit = begin_visit(device);
    CALL(&visit, visit.gpu->allocate, &address, bytes ? bytes : 1); /* CUDA refuses 0 */
    if (fails_in_leaving(&visit))
        gpu_release(device, address);
    end_visit(cx, &visit);
    return address;
}

static void gpu_upload(Ctx *cx, Device *device, DeviceAddress to, const void *from, size_t bytes)
{
    if (bytes == 0)
        return;
    Visit visit = begin_visit(device);
    CALL(&visit, visit.gpu->upload, to, from, bytes);
    /* A copy from pageable memory may return once it is staged, and non-blocking streams would not wait for it. */
    CALL(&visit, visit.gpu->synchronize, NULL);
    end_visit(cx, &visit);
}

static void gpu_download(Ctx *cx, Device *device, void *to, DeviceAddress from, size_t bytes)
{
    if (bytes == 0)
        return;
    Visit visit = begin_visit(device);
    CALL(&visit, visit.gpu->download, to, from, bytes);
    end_visit(cx, &visit);
}

static void gpu_give_back(Device *device, DeviceAddress address, void *stream)
{
    Visit visit = begin_visit(device);
    CALL(&visit, visit.gpu->give_back, address, stream);
    leave(&visit);
}

static DeviceAddress gpu_borrow(Ctx *cx, Device *device, size_t bytes, void *stream)
{
    const Gpu *gpu = (const Gpu *)device;
    if (!gpu->pool)
        fail(cx, NO_LOC, "%s cannot allocate in stream order, so the call must bring %zu bytes of workspace",
             device->description, bytes);
    DriverAddress address = 0;
    Visit visit = begin_visit(device);
    CALL(&visit, gpu->borrow, &address, bytes, gpu->pool, stream);
    if (fails_in_leaving(&visit))
        gpu_give_back(device, address, stream);
    end_visit(cx, &visit);
    return address;
}

static void gpu_copy(Ctx *cx, Device *device, DeviceAddress to, DeviceAddress from, size_t bytes, void *stream)
{
    Visit visit = begin_visit(device);
    CALL(&visit, visit.gpu->copy, to, from, bytes, stream);
    end_visit(cx, &visit);
}

static void gpu_unload(Device *device, DeviceModule *module)
{
    if (module->handle) {
        Freeing freeing = begin_freeing(device);
        CALL(&freeing.visit, freeing.visit.gpu->unload, module->handle);
        end_freeing(&freeing);
    }
    free(module->maps);
    free(module->code);
    free(module);
}

static void check_arguments(Ctx *cx, const Gpu *gpu, const PlanKernel *kernel)
{
    if (kernel->args.count > MAX_KERNEL_ARGS)
        fail(cx, kernel->loc, "kernel %s takes %d arguments, and at most %d can be passed", kernel->name,
             kernel->args.count, MAX_KERNEL_ARGS);
    int maps = 0, most_maps = gpu->vendor->encode_map ? MAX_KERNEL_MAPS : 0;
    EACH (arg, kernel->args)
        maps += arg->kind == ARG_TENSOR_MAP;
    if (maps > most_maps)
        fail(cx, kernel->loc, "kernel %s takes %d tensor maps, and at most %d can be passed", kernel->name, maps,
             most_maps);
}

static DeviceModule *new_module(Ctx *cx, Gpu *gpu, const Plan *plan, Bytes code)
{
    EACH (kernel, plan->kernels)
        check_arguments(cx, gpu, kernel);
    DeviceModule *module = heap_zeroed(cx, sizeof(*module) + (size_t)plan->kernels.count * sizeof(DriverFunction));
    size_t map_count = (size_t)plan->tensor_maps.count << KEPT_MAP_BITS;
    module->plan = plan;
    module->code = calloc(1, code.size + 1);
    module->maps = map_count ? calloc(map_count, sizeof(KeptMap)) : NULL;
    if (!module->code || (map_count && !module->maps)) {
        gpu_unload(&gpu->device, module);
        fail(cx, NO_LOC, "out of memory");
    }
    memcpy(module->code, code.at, code.size);
    return module;
}

static DeviceModule *gpu_load(Ctx *cx, Device *device, const Plan *plan, Bytes code)
{
    DeviceModule *module = new_module(cx, (Gpu *)device, plan, code);
    char log[LOAD_LOG_BYTES] = "";
    DriverModule handle = NULL;
    Visit visit = begin_visit(device);
    const GpuVendor *vendor = visit.gpu->vendor;
    visit.detail = log;
    vendor->load(&visit, &handle, module->code, log, sizeof(log) - 1);
    if (visit.status == 0)
        module->handle = handle;
    for (int i = 0; i < plan->kernels.count && visit.status == 0; i++) {
        visit.detail = plan->kernels.at[i].name;
        CALL(&visit, visit.gpu->get_function, &module->functions[i], handle, plan->kernels.at[i].name);
        if (vendor->prepare)
            vendor->prepare(&visit, module->functions[i]);
    }
    leave(&visit);
    if (visit.status != 0) {
        gpu_unload(device, module);
        module = NULL;
    }
    end_visit(cx, &visit);
    return module;
}

void launch_function(Visit *visit, DriverFunction function, const Launch *launch, void **parameters, void **extra)
{
    const uint32_t *grid = launch->grid, *block = launch->block;
    CALL(visit, visit->gpu->launch, function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
         launch->shared_bytes, launch->stream, parameters, extra);
}

static void find_encoding(Visit *visit, DeviceModule *module, int index, const TensorMap *map, EncodedMap *encoded)
{
    KeptMap *kept = &module->maps[((size_t)index << KEPT_MAP_BITS) + hash_to_bits(map->address, KEPT_MAP_BITS)];
    bool is_ours = try_to_take(&kept->is_busy);
    if (is_ours && memcmp(&kept->map, map, sizeof *map) == 0) {
        memcpy(encoded, kept->encoded, sizeof *encoded);
    } else {
        visit->gpu->vendor->encode_map(visit, map, encoded);
        if (is_ours && visit->status == 0) {
            kept->map = *map;
            memcpy(kept->encoded, encoded, sizeof *encoded);
        }
    }
    if (is_ours)
        let_go(&kept->is_busy);
}

static void gpu_launch(Ctx *cx, Device *device, DeviceModule *module, const Launch *launch)
{
    const Gpu *gpu = (const Gpu *)device;
    const PlanKernel *kernel = &module->plan->kernels.at[launch->kernel];
    /* The plan fits its target, but a later chip may have less. */
    if (launch->shared_bytes > (uint32_t)gpu->max_shared_bytes)
        fail(cx, kernel->loc, "kernel %s needs %u bytes of shared memory, and %s has %d", kernel->name,
             launch->shared_bytes, device->description, gpu->max_shared_bytes);
    Visit visit = begin_visit(device);
    visit.detail = kernel->name;
    EncodedMap maps[MAX_KERNEL_MAPS], *next_map = maps;
    for (int i = 0; module->maps && i < kernel->args.count; i++)
        if (kernel->args.at[i].kind == ARG_TENSOR_MAP)
            find_encoding(&visit, module, kernel->args.at[i].index, address_pointer(launch->args[i]), next_map++);
    gpu->vendor->launch(&visit, module->functions[launch->kernel], module->plan, launch, maps);
    end_visit(cx, &visit);
}

static void gpu_synchronize(Ctx *cx, Device *device, void *stream)
{
    Visit visit = begin_visit(device);
    CALL(&visit, visit.gpu->synchronize, stream);
    end_visit(cx, &visit);
}

/* The device stays current while `enqueue` runs, so that its launches need not switch. */
static double gpu_time(Ctx *cx, Device *device, void *stream, void (*enqueue)(Ctx *cx, void *data), void *data)
{
    Visit visit = begin_visit(device);
    const Gpu *gpu = visit.gpu;
    DriverEvent events[2];
    int created = 0;
    while (created < 2 && visit.status == 0)
        created += UNDO(&visit, gpu->create_event, &events[created], 0);

    float milliseconds = 0;
    CALL(&visit, gpu->record_event, events[0], stream);
    bool enqueue_failed = visit.status == 0 && !protect(cx, enqueue, data);
    if (!enqueue_failed) {
        CALL(&visit, gpu->record_event, events[1], stream);
        CALL(&visit, gpu->await_event, events[1]);
        CALL(&visit, gpu->elapsed_time, &milliseconds, events[0], events[1]);
    }
    while (created > 0)
        UNDO(&visit, gpu->destroy_event, events[--created]);
    leave(&visit);
    if (enqueue_failed)
        fail_again(cx);
    end_visit(cx, &visit);
    return milliseconds * 1e-3;
}

static const DeviceOps gpu_ops = {
    .close = gpu_close,
    .runs = gpu_runs,
    .allocate = gpu_allocate,
    .release = gpu_release,
    .upload = gpu_upload,
    .download = gpu_download,
    .borrow = gpu_borrow,
    .give_back = gpu_give_back,
    .copy = gpu_copy,
    .load = gpu_load,
    .unload = gpu_unload,
    .launch = gpu_launch,
    .synchronize = gpu_synchronize,
    .time = gpu_time,
};

/* A version that the host has already loaded comes first, since its pointers and streams belong to that one. Drivers
 * start threads, so they are never unmapped. */
static void *open_driver(Ctx *cx, const GpuVendor *vendor)
{
    static const int modes[] = {RTLD_NOLOAD, 0};
    const char *reason = NULL;
    for (int i = 0; i < COUNT_OF(modes); i++) {
        for (const char *const *name = vendor->libraries; *name; name++) {
            void *library = dlopen(*name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE | modes[i]);
            if (library)
                return library;
            const char *error = dlerror();
            if (modes[i] != RTLD_NOLOAD && error)
                reason = reason ? format_text(cx, "%s; %s", reason, error) : format_text(cx, "%s", error);
        }
    }
    fail(cx, NO_LOC, "no %s driver: %s", vendor->name, reason ? reason : "it cannot be loaded");
}

void *driver_symbol(Ctx *cx, const Gpu *gpu, const char *name)
{
    void *symbol = dlsym(gpu->library, name);
    if (!symbol)
        fail(cx, NO_LOC, "the %s driver lacks %s", gpu->vendor->name, name);
    return symbol;
}

static void close_half_open(void *device)
{
    gpu_close(device);
}

/* The default pool returns its memory to the system at each synchronization, and is not ours to configure. */
static void create_pool(Ctx *cx, Gpu *gpu, int ordinal)
{
    PoolProperties properties = {.allocation_type = POOL_PINNED, .location_type = POOL_ON_DEVICE, .ordinal = ordinal};
    uint64_t kept_bytes = UINT64_MAX;
    DriverPool pool = NULL;
    Visit visit = begin_visit(&gpu->device);
    CALL(&visit, gpu->create_pool, &pool, &properties);
    if (visit.status == DRIVER_NOT_SUPPORTED) {
        visit.status = 0;
    } else if (visit.status == 0) {
        gpu->pool = pool;
        CALL(&visit, gpu->set_pool_attribute, pool, POOL_RELEASE_THRESHOLD, &kept_bytes);
    }
    end_visit(cx, &visit);
}

/* `*closing` is the cleanup that closes it. */
static Gpu *identify_gpu(Ctx *cx, const GpuVendor *vendor, int ordinal, Cleanup **closing)
{
    Gpu *gpu = heap_zeroed(cx, vendor->state_bytes);
    *gpu = (Gpu){.device = {.ops = &gpu_ops, .kind = vendor->kind}, .vendor = vendor};
    *closing = defer(cx, close_half_open, gpu);
    gpu->library = open_driver(cx, vendor);
#define X(field, cuda, hip, parameters) BIND_CALL(cx, gpu, gpu->field, vendor->kind == DEVICE_CUDA ? #cuda : #hip)
    COMMON_CALLS(X)
#undef X
    vendor->bind(cx, gpu);

    int count = 0;
    Visit visit = {.gpu = gpu};
    CALL(&visit, gpu->init, 0);
    CALL(&visit, gpu->count_devices, &count);
    end_visit(cx, &visit);
    if (ordinal < 0 || ordinal >= count)
        fail(cx, NO_LOC, "there is no %s device %d: the driver has %d", vendor->name, ordinal, count);
    vendor->identify(cx, gpu, ordinal);
    return gpu;
}

Device *open_gpu(Ctx *cx, const GpuVendor *vendor, int ordinal)
{
    Cleanup *closing = NULL;
    Gpu *gpu = identify_gpu(cx, vendor, ordinal, &closing);
    if (vendor->attach)
        vendor->attach(cx, gpu);
    create_pool(cx, gpu, ordinal);
    cleanup_cancel(closing);
    return &gpu->device;
}

const Target *first_gpu_target(Ctx *cx, const GpuVendor *vendor)
{
    Cleanup *closing = NULL;
    const Target *target = identify_gpu(cx, vendor, 0, &closing)->device.target;
    cleanup_now(closing);
    return target;
}
