#include "runtime/gpu/drivers.h"
#include "support/test.h"
#include "support/vendor_headers.h"

#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>

SAME_VALUE(0, hipSuccess);
SAME_VALUE(0, hipEventDefault);
SAME_VALUE(DRIVER_NOT_SUPPORTED, hipErrorNotSupported);
SAME_VALUE(CAPTURE_RELAXED, hipStreamCaptureModeRelaxed);
SAME_VALUE(POOL_PINNED, hipMemAllocationTypePinned);
SAME_VALUE(POOL_ON_DEVICE, hipMemLocationTypeDevice);
SAME_VALUE(POOL_RELEASE_THRESHOLD, hipMemPoolAttrReleaseThreshold);
SAME_VALUE(offsetof(PoolProperties, location_type), offsetof(hipMemPoolProps, location.type));
SAME_VALUE(offsetof(PoolProperties, ordinal), offsetof(hipMemPoolProps, location.id));
SAME_VALUE(HIP_PROCESSORS, hipDeviceAttributeMultiprocessorCount);
SAME_VALUE(HIP_ARCH_BYTES, sizeof(((hipDeviceProp_t *)NULL)->gcnArchName));
SAME_VALUE(HIP_VERSION / 10000000, HIP_VERSION_MAJOR);
SAME_VALUE(HIP_VERSION / 100000 % 100, HIP_VERSION_MINOR);
_Static_assert(sizeof(HipProperties) >= sizeof(hipDeviceProp_t), "hipDeviceProp_t does not fit");
_Static_assert(_Alignof(HipProperties) >= _Alignof(hipDeviceProp_t), "hipDeviceProp_t needs more alignment");

#if HIP_VERSION_MAJOR >= 6
SAME_VALUE(HIP_ARCH_OFFSET_R0600, offsetof(hipDeviceProp_tR0600, gcnArchName));
#undef hipGetDeviceProperties
extern __typeof__(hipGetDevicePropertiesR0600) hipGetDeviceProperties;
#else
SAME_VALUE(HIP_ARCH_OFFSET, offsetof(hipDeviceProp_t, gcnArchName));
#endif

SAME_SIZE(DriverStatus, hipError_t);
SAME_SIZE(DriverAddress, hipDeviceptr_t);
SAME_SIZE(DriverModule, hipModule_t);
SAME_SIZE(DriverFunction, hipFunction_t);
SAME_SIZE(DriverStream, hipStream_t);
SAME_SIZE(DriverEvent, hipEvent_t);
SAME_SIZE(CaptureMode, hipStreamCaptureMode);
SAME_SIZE(DriverPool, hipMemPool_t);
SAME_SIZE(PoolProperties, hipMemPoolProps);
SAME_SIZE(PoolAttribute, hipMemPoolAttr);
SAME_SIZE(HipDeviceAttribute, hipDeviceAttribute_t);
#define CaptureMode hipStreamCaptureMode
#define DriverPool hipMemPool_t
#define PoolProperties hipMemPoolProps
#define PoolAttribute hipMemPoolAttr
#define HipDeviceAttribute hipDeviceAttribute_t
#define DriverAddress hipDeviceptr_t
#define DriverModule hipModule_t
#define DriverFunction hipFunction_t
#define DriverStream hipStream_t
#define DriverEvent hipEvent_t
#define HipProperties hipDeviceProp_t
/* Older versions lack the const. */
#define DriverSource \
    __typeof__(_Generic(hipMemcpyHtoD, hipError_t (*)(void *, void *, size_t): NULL, default: (const void *)NULL))

#define COMMON(field, cuda, hip, parameters) SAME_CALL(hipError_t, hip, #hip, parameters)
#define OWN(field, symbol, parameters) SAME_CALL(hipError_t, symbol, #symbol, parameters)
COMMON_CALLS(COMMON)
HIP_CALLS(OWN)
SAME_CALL(const char *, hipGetErrorName, "hipGetErrorName", (hipError_t))

/* Pointers are not constants that the compiler can compare. */
TEST(hip_launch_markers_match_the_header)
{
    ck_assert_ptr_eq(HIP_ARGUMENT_BUFFER, HIP_LAUNCH_PARAM_BUFFER_POINTER);
    ck_assert_ptr_eq(HIP_ARGUMENT_BYTES, HIP_LAUNCH_PARAM_BUFFER_SIZE);
    ck_assert_ptr_eq(HIP_ARGUMENTS_END, HIP_LAUNCH_PARAM_END);
}
