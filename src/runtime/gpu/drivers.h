/* What tirc uses of the CUDA driver and of HIP, declared here so that neither is needed to build it.
 * tests/runtime/gpu checks every line against the vendors' headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef int DriverStatus; /* 0 is success */
typedef uint64_t DriverAddress;
typedef const void *DriverSource;
typedef void *DriverModule;
typedef void *DriverFunction;
typedef void *DriverStream;
typedef void *DriverEvent;
typedef void *DriverPool;

enum { DRIVER_NOT_SUPPORTED = 801 };

enum { POOL_PINNED = 1, POOL_ON_DEVICE = 1 };
typedef struct {
    _Alignas(8) int allocation_type;
    int handle_types, location_type, ordinal;
    char zeros[72];
} PoolProperties;
typedef enum { POOL_RELEASE_THRESHOLD = 4 } PoolAttribute;
typedef enum { CAPTURE_RELAXED = 2 } CaptureMode;

/* The calls that are alike in both: our name, CUDA's, HIP's, the parameters. cuEventElapsedTime has a _v2 only from
 * CUDA 12.8, and every driver keeps the first version. */
#define COMMON_CALLS(X)                                                                                             \
    X(init, cuInit, hipInit, (unsigned))                                                                            \
    X(get_version, cuDriverGetVersion, hipRuntimeGetVersion, (int *))                                               \
    X(count_devices, cuDeviceGetCount, hipGetDeviceCount, (int *))                                                  \
    X(get_name, cuDeviceGetName, hipDeviceGetName, (char *, int, int))                                              \
    X(allocate, cuMemAlloc_v2, hipMalloc, (DriverAddress *, size_t))                                                \
    X(release, cuMemFree_v2, hipFree, (DriverAddress))                                                              \
    X(upload, cuMemcpyHtoD_v2, hipMemcpyHtoD, (DriverAddress, DriverSource, size_t))                                \
    X(download, cuMemcpyDtoH_v2, hipMemcpyDtoH, (void *, DriverAddress, size_t))                                    \
    X(create_pool, cuMemPoolCreate, hipMemPoolCreate, (DriverPool *, const PoolProperties *))                       \
    X(set_pool_attribute, cuMemPoolSetAttribute, hipMemPoolSetAttribute, (DriverPool, PoolAttribute, void *))       \
    X(destroy_pool, cuMemPoolDestroy, hipMemPoolDestroy, (DriverPool))                                              \
    X(borrow, cuMemAllocFromPoolAsync, hipMallocFromPoolAsync, (DriverAddress *, size_t, DriverPool, DriverStream)) \
    X(give_back, cuMemFreeAsync, hipFreeAsync, (DriverAddress, DriverStream))                                       \
    X(copy, cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync, (DriverAddress, DriverAddress, size_t, DriverStream))         \
    X(get_function, cuModuleGetFunction, hipModuleGetFunction, (DriverFunction *, DriverModule, const char *))      \
    X(unload, cuModuleUnload, hipModuleUnload, (DriverModule))                                                      \
    X(launch, cuLaunchKernel, hipModuleLaunchKernel,                                                                \
      (DriverFunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, DriverStream, void **, \
       void **))                                                                                                    \
    X(synchronize, cuStreamSynchronize, hipStreamSynchronize, (DriverStream))                                       \
    X(swap_capture_mode, cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode, (CaptureMode *))    \
    X(create_event, cuEventCreate, hipEventCreateWithFlags, (DriverEvent *, unsigned))                              \
    X(record_event, cuEventRecord, hipEventRecord, (DriverEvent, DriverStream))                                     \
    X(await_event, cuEventSynchronize, hipEventSynchronize, (DriverEvent))                                          \
    X(elapsed_time, cuEventElapsedTime, hipEventElapsedTime, (float *, DriverEvent, DriverEvent))                   \
    X(destroy_event, cuEventDestroy_v2, hipEventDestroy, (DriverEvent))

typedef void *CudaContext;

typedef enum {
    CUDA_PROCESSORS = 16,
    CUDA_CAPABILITY_MAJOR = 75,
    CUDA_CAPABILITY_MINOR = 76,
    CUDA_MAX_SHARED_OPT_IN = 97
} CudaDeviceAttribute;
typedef enum { CUDA_STATIC_SHARED = 1, CUDA_MAX_DYNAMIC_SHARED = 8 } CudaFunctionAttribute;
typedef enum { CUDA_JIT_ERROR_LOG = 5, CUDA_JIT_ERROR_LOG_BYTES = 6 } CudaJitOption;

#define CUDA_CALLS(X)                                                                               \
    X(get_error_name, cuGetErrorName, (DriverStatus, const char **))                                \
    X(get_device, cuDeviceGet, (int *, int))                                                        \
    X(get_attribute, cuDeviceGetAttribute, (int *, CudaDeviceAttribute, int))                       \
    X(retain_primary, cuDevicePrimaryCtxRetain, (CudaContext *, int))                               \
    X(release_primary, cuDevicePrimaryCtxRelease_v2, (int))                                         \
    X(get_context, cuCtxGetCurrent, (CudaContext *))                                                \
    X(get_context_device, cuCtxGetDevice, (int *))                                                  \
    X(push_context, cuCtxPushCurrent_v2, (CudaContext))                                             \
    X(pop_context, cuCtxPopCurrent_v2, (CudaContext *))                                             \
    X(load, cuModuleLoadDataEx, (DriverModule *, const void *, unsigned, CudaJitOption *, void **)) \
    X(get_function_attribute, cuFuncGetAttribute, (int *, CudaFunctionAttribute, DriverFunction))   \
    X(set_function_attribute, cuFuncSetAttribute, (DriverFunction, CudaFunctionAttribute, int))

typedef struct {
    _Alignas(128) char bytes[128];
} EncodedMap;
typedef enum { MAP_OF_1_BYTE = 0, MAP_OF_2_BYTES = 1, MAP_OF_4_BYTES = 2, MAP_OF_8_BYTES = 4 } MapType;
typedef enum { MAP_NOT_INTERLEAVED } MapInterleave;
typedef enum { MAP_NO_SWIZZLE, MAP_SWIZZLE_32, MAP_SWIZZLE_64, MAP_SWIZZLE_128 } MapSwizzle;
typedef enum { MAP_PROMOTION_128 = 2 } MapPromotion;
typedef enum { MAP_FILLS_ZEROS } MapFill;

/* Drivers have it from CUDA 12. */
#define TENSOR_MAP_CALL(X)                                                                            \
    X(encode_map, cuTensorMapEncodeTiled,                                                             \
      (EncodedMap *, MapType, uint32_t, void *, const uint64_t *, const uint64_t *, const uint32_t *, \
       const uint32_t *, MapInterleave, MapSwizzle, MapPromotion, MapFill))

/* hipDeviceProp_t, of which only gcnArchName is read. ROCm 6 moved that, and gave the function a new name. */
typedef struct {
    _Alignas(8) char bytes[4096];
} HipProperties;

enum { HIP_ARCH_OFFSET = 396, HIP_ARCH_OFFSET_R0600 = 1160, HIP_ARCH_BYTES = 256 };

#define HIP_ARGUMENT_BUFFER ((void *)1)
#define HIP_ARGUMENT_BYTES ((void *)2)
#define HIP_ARGUMENTS_END ((void *)3)

typedef const char *HipGetErrorName(DriverStatus);

typedef enum { HIP_PROCESSORS = 63 } HipDeviceAttribute;

#define HIP_CALLS(X)                                                          \
    X(get_device, hipGetDevice, (int *))                                      \
    X(get_attribute, hipDeviceGetAttribute, (int *, HipDeviceAttribute, int)) \
    X(set_device, hipSetDevice, (int))                                        \
    X(get_properties, hipGetDeviceProperties, (HipProperties *, int))         \
    X(load, hipModuleLoadData, (DriverModule *, const void *))
