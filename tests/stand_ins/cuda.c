#include "stand_ins/machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A CUdevice is not its ordinal here, so that a mix-up shows. */
enum { FIRST_DEVICE = 40, MAX_DEPTH = 8 };

typedef struct {
    int ordinal;
} Context;

static Context primaries[DEVICE_COUNT] = {{0}, {1}}, own_contexts[DEVICE_COUNT] = {{0}, {1}};
static _Thread_local Context *stack[MAX_DEPTH + 1];

static int ordinal_of(int device)
{
    require(device >= FIRST_DEVICE && device < FIRST_DEVICE + DEVICE_COUNT, "%d is no CUdevice", device);
    return device - FIRST_DEVICE;
}

static void make_current(Context *context)
{
    stack[this_thread.pushed_contexts] = context;
    this_thread.current_device = context ? context->ordinal : NO_DEVICE;
}

/* For tests: the host program creates a context of its own. */
void stand_in_use_own_context(int ordinal)
{
    make_current(&own_contexts[ordinal]);
}

/* For cuBLAS's stand-in: the CUDA runtime makes the primary context current, and leaves it so. */
void stand_in_start_runtime(void)
{
    if (!stack[this_thread.pushed_contexts])
        make_current(&primaries[0]);
}

FORWARD(cuInit, (unsigned flags), initialize, flags)
FORWARD(cuDeviceGetCount, (int *count), count_devices, count)
FORWARD(cuDeviceGetName, (char *name, int size, int device), get_name, name, size, ordinal_of(device))
FORWARD(cuMemAlloc_v2, (void **address, size_t size), allocate, address, size)
FORWARD(cuMemFree_v2, (void *address), release, address)
FORWARD(cuMemcpyHtoD_v2, (void *to, const void *from, size_t size), upload, to, from, size)
FORWARD(cuMemcpyDtoH_v2, (void *to, const void *from, size_t size), download, to, from, size)
FORWARD(cuMemPoolCreate, (void **pool, const int *properties), create_pool, pool, properties)
FORWARD(cuMemPoolSetAttribute, (void *pool, int attribute, uint64_t *value), set_pool_attribute, pool, attribute, value)
FORWARD(cuMemPoolDestroy, (void *pool), destroy_pool, pool)
FORWARD(cuMemAllocFromPoolAsync, (void **address, size_t size, void *pool, void *stream), allocate_on_stream, address,
        size, pool, stream)
FORWARD(cuMemFreeAsync, (void *address, void *stream), release_on_stream, address, stream)
FORWARD(cuMemcpyDtoDAsync_v2, (void *to, void *from, size_t size, __attribute__((unused)) void *stream), copy_on_stream,
        to, from, size)
FORWARD(cuModuleGetFunction, (void **out, void *module, const char *name), get_function, out, module, name,
        find_ptx_kernel)
FORWARD(cuModuleUnload, (void *module), unload, module)
FORWARD(cuStreamSynchronize, (void *stream), synchronize, stream)
FORWARD(cuThreadExchangeStreamCaptureMode, (int *mode), exchange_capture_mode, mode)
FORWARD(cuEventCreate, (void **event, unsigned flags), create_event, event, flags)
FORWARD(cuEventRecord, (void *event, __attribute__((unused)) void *stream), record_event, event)
FORWARD(cuEventSynchronize, (void *event), await_event, event)
FORWARD(cuEventElapsedTime, (float *milliseconds, void *start, void *end), elapsed_time, milliseconds, start, end)
FORWARD(cuEventDestroy_v2, (void *event), destroy_event, event)

int cuGetErrorName(int status, const char **name)
{
    switch (status) {
    case INJECTED_STATUS: *name = "CUDA_ERROR_UNKNOWN"; return 0;
    case STATUS_INVALID_PTX: *name = "CUDA_ERROR_INVALID_PTX"; return 0;
    default: *name = NULL; return 1;
    }
}

int cuDriverGetVersion(int *version)
{
    *version = machine.cuda_version;
    return next_status(__func__);
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = FIRST_DEVICE + ordinal;
    ordinal_of(*device);
    return next_status(__func__);
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    ordinal_of(device);
    switch (attribute) {
    case 16: *value = PROCESSORS; break;
    case 75: *value = machine.capability / 10; break;
    case 76: *value = machine.capability % 10; break;
    case 97: *value = machine.max_shared_bytes; break;
    default: violation("device attribute %d", attribute);
    }
    return next_status(__func__);
}

/* No kernel runs, so the map holds only the address of the tensor's last byte, for tests. */
int cuTensorMapEncodeTiled(void *map, int type, uint32_t rank, void *tensor, const uint64_t *extents,
                           const uint64_t *pitches, const uint32_t *box, const uint32_t *steps, int interleave,
                           int swizzle, int promotion, int fill)
{
    require((uintptr_t)map % 64 == 0, "a misaligned tensor map");
    static const unsigned type_bytes[] = {1, 2, 4, 4, 8};
    require(rank >= 1 && rank <= 5 && type >= 0 && type <= 4 && !interleave && promotion <= 3 && !fill,
            "a tensor that is not plain");
    require((uintptr_t)tensor % 16 == 0, "a misaligned tensor");
    unsigned row_bytes = box[0] * type_bytes[type];
    require(swizzle >= 0 && swizzle <= 3 && row_bytes % 16 == 0 && (!swizzle || row_bytes <= 16U << swizzle),
            "rows of %u bytes with the swizzle %d", row_bytes, swizzle);
    uint64_t bytes = extents[0] * type_bytes[type];
    for (uint32_t axis = 0; axis < rank; axis++) {
        require(extents[axis] > 0 && box[axis] > 0 && box[axis] <= 256 && steps[axis] == 1, "axis %u of a map", axis);
        require(!axis || pitches[axis - 1] % 16 == 0, "a pitch that is no multiple of 16");
        bytes += axis ? (extents[axis] - 1) * pitches[axis - 1] : 0;
    }
    *(char **)map = (char *)device_bytes(tensor, bytes) + bytes - 1;
    machine.encoded_maps++;
    return next_status(__func__);
}

int cuDevicePrimaryCtxRetain(Context **context, int device)
{
    MAY_FAIL();
    if (machine.is_full)
        return STATUS_OUT_OF_MEMORY;
    *context = &primaries[ordinal_of(device)];
    machine.primary_references++;
    return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
    ordinal_of(device);
    require(machine.primary_references-- > 0, "the primary context was released too often");
    return next_status(__func__);
}

int cuCtxGetCurrent(Context **context)
{
    MAY_FAIL();
    *context = stack[this_thread.pushed_contexts];
    return 0;
}

int cuCtxGetDevice(int *device)
{
    require(this_thread.current_device != NO_DEVICE, "no context is current");
    *device = FIRST_DEVICE + this_thread.current_device;
    return next_status(__func__);
}

int cuCtxPushCurrent_v2(Context *context)
{
    MAY_FAIL();
    require(machine.primary_references > 0 || context == &own_contexts[context->ordinal], "the context is not alive");
    require(this_thread.pushed_contexts < MAX_DEPTH, "too many contexts are pushed");
    this_thread.pushed_contexts++;
    make_current(context);
    return 0;
}

int cuCtxPopCurrent_v2(Context **context)
{
    require(this_thread.pushed_contexts > 0, "the caller's context was popped");
    *context = stack[this_thread.pushed_contexts--];
    make_current(stack[this_thread.pushed_contexts]);
    return next_status(__func__);
}

static bool is_for_this_chip(const char *ptx)
{
    const char *target = strstr(ptx, ".target sm_");
    if (!target)
        return false;
    char *suffix;
    long needed = strtol(target + strlen(".target sm_"), &suffix, 10);
    return *suffix == 'a' ? machine.capability == needed : machine.capability >= needed;
}

int cuModuleLoadDataEx(void **module, const char *ptx, unsigned count, const int *options, void **values)
{
    MAY_FAIL();
    if (is_for_this_chip(ptx)) {
        *module = module_from_image(ptx);
        return 0;
    }
    void *given[7] = {0};
    for (unsigned i = 0; i < count; i++) {
        require(options[i] == 5 || options[i] == 6, "JIT option %d", options[i]);
        given[options[i]] = values[i];
    }
    if (given[5])
        snprintf(given[5], (size_t)given[6], "ptxas fatal: 100%%s not PTX for this chip");
    return STATUS_INVALID_PTX;
}

int cuFuncGetAttribute(int *value, int attribute, void *function)
{
    live_object(function, FUNCTION);
    require(attribute == 1, "function attribute %d", attribute);
    *value = machine.static_shared_bytes;
    return next_status(__func__);
}

int cuFuncSetAttribute(void *function, int attribute, int value)
{
    require(attribute == 8, "function attribute %d", attribute);
    require(value + machine.static_shared_bytes <= machine.max_shared_bytes, "opted in to %d bytes", value);
    live_object(function, FUNCTION)->max_dynamic_shared = value;
    return next_status(__func__);
}

int cuLaunchKernel(void *handle, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, void *stream, void **values, void **extra)
{
    MAY_FAIL();
    const Object *function = live_object(handle, FUNCTION);
    require(!extra && (values || function->signature.count == 0), "the arguments are not in kernelParams");
    require(shared <= (unsigned)function->max_dynamic_shared, "%u shared bytes without opting in", shared);
    require(bz <= 64, "a block %u deep", bz);
    run_kernel(function, (RecordedLaunch){0, {gx, gy, gz}, {bx, by, bz}, shared, stream, {0}}, values);
    return 0;
}
