#include "stand_ins/parallel_cuda.h"

#include <stddef.h>
#include <string.h>

static int contexts[] = {0, 1};
static _Thread_local int *current, *pushed_over;
static _Thread_local ThreadsLaunch latest;

ThreadsLaunch latest_launch(void)
{
    return latest;
}

#define DOES(name, parameters, ...) \
    int name parameters             \
    {                               \
        __VA_ARGS__;                \
        return 0;                   \
    }
#define SUCCEEDS(name) DOES(name, (void), (void)0)
#define GIVES(name, Type, value) DOES(name, (__typeof__(Type) *result), *result = (value))

// clang-format off
SUCCEEDS(cuInit) SUCCEEDS(cuDeviceGetName) SUCCEEDS(cuGetErrorName) SUCCEEDS(cuDevicePrimaryCtxRelease_v2)
SUCCEEDS(cuMemAlloc_v2) SUCCEEDS(cuMemFree_v2) SUCCEEDS(cuMemcpyHtoD_v2) SUCCEEDS(cuMemcpyDtoH_v2)
SUCCEEDS(cuMemPoolSetAttribute) SUCCEEDS(cuMemPoolDestroy) SUCCEEDS(cuMemcpyDtoDAsync_v2) SUCCEEDS(cuStreamSynchronize)
SUCCEEDS(cuModuleUnload) SUCCEEDS(cuFuncGetAttribute) SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuEventCreate)
SUCCEEDS(cuEventRecord) SUCCEEDS(cuEventSynchronize) SUCCEEDS(cuEventElapsedTime) SUCCEEDS(cuEventDestroy_v2)
SUCCEEDS(cuThreadExchangeStreamCaptureMode)
GIVES(cuDriverGetVersion, int, 12080)
GIVES(cuDeviceGetCount, int, 2)
GIVES(cuCtxGetCurrent, int *, current)
GIVES(cuCtxGetDevice, int, *current)
GIVES(cuMemPoolCreate, int *, current)
GIVES(cuModuleLoadDataEx, int *, current)
GIVES(cuModuleGetFunction, int *, current)
DOES(cuDeviceGet, (int *device, int ordinal), *device = ordinal)
DOES(cuDeviceGetAttribute, (int *value, int key), *value = key == 75 ? 9 : key == 76 ? 0 : key == 16 ? 132 : 227 << 10)
DOES(cuDevicePrimaryCtxRetain, (int **context, int device), *context = &contexts[device])
DOES(cuCtxSetCurrent, (int *context), current = context)
DOES(cuCtxPushCurrent_v2, (int *context), pushed_over = current, current = context)
DOES(cuCtxPopCurrent_v2, (int **context), *context = current, current = pushed_over)
DOES(cuMemAllocFromPoolAsync, (uint64_t *address), *address = UINT64_C(1) << 46, latest.borrowed++)
DOES(cuMemFreeAsync, (void), latest.borrowed--)
    // clang-format on

    int cuTensorMapEncodeTiled(void *map, int type, unsigned rank, void *tensor)
{
    (void)type, (void)rank;
    memcpy(memset(map, 0, 128), (void *)&tensor, sizeof tensor);
    return 0;
}

int cuLaunchKernel(const int *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, void *stream, void **values)
{
    enum { INVALID_HANDLE = 400 };
    (void)bx, (void)by, (void)bz, (void)shared;
    latest = (ThreadsLaunch){*current, stream, gx * gy * gz, .borrowed = latest.borrowed};
    for (int i = 0; i < 2; i++)
        memcpy(&latest.first_args[i], values[i], sizeof(uint64_t));
    return function == current ? 0 : INVALID_HANDLE;
}
