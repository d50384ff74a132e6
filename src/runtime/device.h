/* What the runtime needs of a device. CUDA, HIP and the simulator are behind it. Operations fail through the context,
 * except those that give something back, which cannot. */
#pragma once

#include "base/plan.h"

typedef struct Device Device;
typedef struct DeviceModule DeviceModule;

/* For the simulator this is a host pointer. */
typedef uint64_t DeviceAddress;

/* The arguments of cuTensorMapEncodeTiled, innermost axis first. The simulator takes it in place of a CUtensorMap. */
typedef struct {
    DeviceAddress address;
    uint64_t extents[MAX_TENSOR_RANK];
    uint64_t pitches[MAX_TENSOR_RANK - 1]; /* in bytes, of all axes but the first */
    uint32_t box[MAX_TENSOR_RANK];
    uint32_t rank, element_bytes, swizzle_bytes;
} TensorMap;

static inline void *address_pointer(DeviceAddress address)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): DLPack and the drivers hold some addresses as pointers
    return (void *)(uintptr_t)address;
}

typedef struct {
    int kernel; /* its index in the plan */
    uint32_t grid[3], block[3];
    uint32_t shared_bytes;
    /* For each of the kernel's arguments: a pointer or a scalar in the low bytes, and the bytes that the pointer spans.
     * For a tensor map it is the host's address of a TensorMap. */
    const uint64_t *args;
    const int64_t *arg_extents;
    const int64_t *symbols; /* the values of the plan's symbols */
    void *stream;
    const void *run; /* the same for the launches of one run of the plan */
} Launch;

typedef struct {
    void (*close)(Device *device);
    /* Whether code that was compiled for the target runs here. */
    bool (*runs)(const Device *device, const Target *target);

    /* The memory is 256-byte aligned. `bytes` may be 0. */
    DeviceAddress (*allocate)(Ctx *cx, Device *device, size_t bytes);
    void (*release)(Device *device, DeviceAddress address);
    /* These two return when the copy is complete. */
    void (*upload)(Ctx *cx, Device *device, DeviceAddress to, const void *from, size_t bytes);
    void (*download)(Ctx *cx, Device *device, void *to, DeviceAddress from, size_t bytes);

    /* These three take effect in stream order, never wait, and can be captured in a graph. `bytes` is not 0. */
    DeviceAddress (*borrow)(Ctx *cx, Device *device, size_t bytes, void *stream);
    void (*give_back)(Device *device, DeviceAddress address, void *stream);
    void (*copy)(Ctx *cx, Device *device, DeviceAddress to, DeviceAddress from, size_t bytes, void *stream);

    /* `code` is PTX, a code object or LLVM bitcode. The plan outlives the module; the code need not. */
    DeviceModule *(*load)(Ctx *cx, Device *device, const Plan *plan, Bytes code);
    void (*unload)(Device *device, DeviceModule *module);
    void (*launch)(Ctx *cx, Device *device, DeviceModule *module, const Launch *launch);
    /* May be NULL. It follows the last launch of a run that has workspace. */
    void (*end_run)(Device *device, const void *run);
    void (*synchronize)(Ctx *cx, Device *device, void *stream);

    /* The seconds that the device spends on what `enqueue` puts on the stream. NULL for the simulator. */
    double (*time)(Ctx *cx, Device *device, void *stream, void (*enqueue)(Ctx *cx, void *data), void *data);
} DeviceOps;

typedef enum { DEVICE_CUDA, DEVICE_HIP, DEVICE_SIM } DeviceKind;

/* The first member of each implementation's own state. It outlives the context that opened it. */
struct Device {
    const DeviceOps *ops;
    DeviceKind kind;
    const Target *target;  /* the best one for this chip; NULL for the simulator, which runs them all */
    int processors;        /* 0 for as many as the plan's target has */
    char description[160]; /* the chip and its driver, for people */
};

/* These fail, saying why, if there is no driver or no such device. */
Device *open_cuda(Ctx *cx, int ordinal);
Device *open_hip(Ctx *cx, int ordinal);
/* So do these. They make no context, which takes time and device memory, and which a full or exclusive GPU refuses. */
const Target *first_cuda_target(Ctx *cx);
const Target *first_hip_target(Ctx *cx);
