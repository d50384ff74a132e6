#include "runtime/gpu/drivers.h"
#include "support/vendor_headers.h"

#include <cuda.h>
#include <cudaTypedefs.h>

SAME_VALUE(0, CUDA_SUCCESS);
SAME_VALUE(0, CU_EVENT_DEFAULT);
SAME_VALUE(DRIVER_NOT_SUPPORTED, CUDA_ERROR_NOT_SUPPORTED);
SAME_VALUE(CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME_VALUE(POOL_PINNED, CU_MEM_ALLOCATION_TYPE_PINNED);
SAME_VALUE(POOL_ON_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE);
SAME_VALUE(POOL_RELEASE_THRESHOLD, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
SAME_VALUE(offsetof(PoolProperties, location_type), offsetof(CUmemPoolProps, location.type));
SAME_VALUE(offsetof(PoolProperties, ordinal), offsetof(CUmemPoolProps, location.id));
SAME_VALUE(_Alignof(EncodedMap) % _Alignof(CUtensorMap), 0);
SAME_VALUE(MAP_OF_1_BYTE, CU_TENSOR_MAP_DATA_TYPE_UINT8);
SAME_VALUE(MAP_OF_2_BYTES, CU_TENSOR_MAP_DATA_TYPE_UINT16);
SAME_VALUE(MAP_OF_4_BYTES, CU_TENSOR_MAP_DATA_TYPE_UINT32);
SAME_VALUE(MAP_OF_8_BYTES, CU_TENSOR_MAP_DATA_TYPE_UINT64);
SAME_VALUE(MAP_NOT_INTERLEAVED, CU_TENSOR_MAP_INTERLEAVE_NONE);
SAME_VALUE(MAP_NO_SWIZZLE, CU_TENSOR_MAP_SWIZZLE_NONE);
SAME_VALUE(MAP_SWIZZLE_32, CU_TENSOR_MAP_SWIZZLE_32B);
SAME_VALUE(MAP_SWIZZLE_64, CU_TENSOR_MAP_SWIZZLE_64B);
SAME_VALUE(MAP_SWIZZLE_128, CU_TENSOR_MAP_SWIZZLE_128B);
SAME_VALUE(MAP_PROMOTION_128, CU_TENSOR_MAP_L2_PROMOTION_L2_128B);
SAME_VALUE(MAP_FILLS_ZEROS, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
SAME_VALUE(CUDA_PROCESSORS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
SAME_VALUE(CUDA_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME_VALUE(CUDA_CAPABILITY_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
SAME_VALUE(CUDA_MAX_SHARED_OPT_IN, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
SAME_VALUE(CUDA_STATIC_SHARED, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
SAME_VALUE(CUDA_MAX_DYNAMIC_SHARED, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
SAME_VALUE(CUDA_JIT_ERROR_LOG, CU_JIT_ERROR_LOG_BUFFER);
SAME_VALUE(CUDA_JIT_ERROR_LOG_BYTES, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);

SAME_SIZE(DriverStatus, CUresult);
SAME_SIZE(DriverAddress, CUdeviceptr);
SAME_SIZE(DriverModule, CUmodule);
SAME_SIZE(DriverFunction, CUfunction);
SAME_SIZE(DriverStream, CUstream);
SAME_SIZE(DriverEvent, CUevent);
SAME_SIZE(CudaContext, CUcontext);
SAME_SIZE(CudaDeviceAttribute, CUdevice_attribute);
SAME_SIZE(CudaFunctionAttribute, CUfunction_attribute);
SAME_SIZE(CudaJitOption, CUjit_option);
SAME_SIZE(CaptureMode, CUstreamCaptureMode);
SAME_SIZE(DriverPool, CUmemoryPool);
SAME_SIZE(PoolProperties, CUmemPoolProps);
SAME_SIZE(PoolAttribute, CUmemPool_attribute);
SAME_SIZE(EncodedMap, CUtensorMap);
SAME_SIZE(MapType, CUtensorMapDataType);
SAME_SIZE(MapInterleave, CUtensorMapInterleave);
SAME_SIZE(MapSwizzle, CUtensorMapSwizzle);
SAME_SIZE(MapPromotion, CUtensorMapL2promotion);
SAME_SIZE(MapFill, CUtensorMapFloatOOBfill);
#define CaptureMode CUstreamCaptureMode
#define DriverPool CUmemoryPool
#define PoolProperties CUmemPoolProps
#define PoolAttribute CUmemPool_attribute
#define EncodedMap CUtensorMap
#define MapType CUtensorMapDataType
#define MapInterleave CUtensorMapInterleave
#define MapSwizzle CUtensorMapSwizzle
#define MapPromotion CUtensorMapL2promotion
#define MapFill CUtensorMapFloatOOBfill
#define DriverStatus CUresult
#define DriverAddress CUdeviceptr
#define DriverModule CUmodule
#define DriverFunction CUfunction
#define DriverStream CUstream
#define DriverEvent CUevent
#define CudaContext CUcontext
#define CudaDeviceAttribute CUdevice_attribute
#define CudaFunctionAttribute CUfunction_attribute
#define CudaJitOption CUjit_option

/* The first version is used on purpose. CUDA 13 declares it only as this type. */
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
extern __typeof__(*(PFN_cuEventElapsedTime_v2000)NULL) cuEventElapsedTime;
#endif

#define COMMON(field, cuda, hip, parameters) SAME_CALL(CUresult, cuda, #cuda, parameters)
#define OWN(field, symbol, parameters) SAME_CALL(CUresult, symbol, #symbol, parameters)
COMMON_CALLS(COMMON)
CUDA_CALLS(OWN)
TENSOR_MAP_CALL(OWN)
