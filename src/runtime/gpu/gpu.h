/* The device that CUDA and HIP share, and what each adds to it. */
#pragma once

#include "runtime/device.h"
#include "runtime/gpu/drivers.h"

/* With 8 bytes each, these fill the 4 KiB that both vendors allow. */
enum { MAX_KERNEL_ARGS = 512, MAX_KERNEL_MAPS = 16 };

// NOLINTBEGIN(bugprone-macro-parentheses): these are declarators
#define DECLARE_CALL(field, symbol, parameters) \
    struct {                                    \
        DriverStatus(*call) parameters;         \
        const char *name;                       \
    } field;
#define DECLARE_COMMON_CALL(field, cuda, hip, parameters) DECLARE_CALL(field, cuda, parameters)
// NOLINTEND(bugprone-macro-parentheses)

typedef struct GpuVendor GpuVendor;

/* The first member of each vendor's state. Nothing in it changes once it is open, so threads may share it. */
typedef struct {
    Device device;
    const GpuVendor *vendor;
    void *library;
    int max_shared_bytes;
    DriverPool pool; /* NULL if the device has no stream-ordered allocation */
    COMMON_CALLS(DECLARE_COMMON_CALL)
} Gpu;

/* A series of driver calls. It remembers the first that failed, so that the thread's state can be put back before the
 * failure is raised. */
typedef struct {
    Gpu *gpu;
    DriverStatus status;
    const char *failed_call;
    const char *detail;  /* what else to say of a failure; may be NULL */
    bool switched;       /* the thread's current context or device was another */
    int previous_device; /* for HIP */
} Visit;

/* Returns whether this call succeeded. */
bool note_status(Visit *visit, const char *call, DriverStatus status);

/* CALL is skipped after a failure. UNDO is not. */
#define UNDO(visit, entry, ...) note_status(visit, (entry).name, (entry).call(__VA_ARGS__))
#define CALL(visit, entry, ...) ((void)((visit)->status == 0 && UNDO(visit, entry, __VA_ARGS__)))

/* Leaves, and fails if a call did. */
void end_visit(Ctx *cx, Visit *visit);

struct GpuVendor {
    const char *name;
    DeviceKind kind;
    const char *libraries[5]; /* in order of preference, up to a NULL */
    size_t state_bytes;
    void (*bind)(Ctx *cx, Gpu *gpu);
    /* Sets the device's target, description, processors and limit, and takes nothing on it. */
    void (*identify)(Ctx *cx, Gpu *gpu, int ordinal);
    /* These two may be NULL. The second is also called if the first failed or never ran. */
    void (*attach)(Ctx *cx, Gpu *gpu);
    void (*detach)(Gpu *gpu);
    bool (*runs)(const Gpu *gpu, const Target *target);
    /* NULL if unknown. */
    const char *(*status_name)(const Gpu *gpu, DriverStatus status);

    /* Makes the device current on this thread. leave is called only if enter set `switched`. */
    void (*enter)(Visit *visit);
    void (*leave)(Visit *visit);
    void (*load)(Visit *visit, DriverModule *module, const char *code, char *log, size_t log_bytes);
    /* May be NULL. */
    void (*prepare)(Visit *visit, DriverFunction function);
    /* NULL if the vendor has no tensor maps. */
    void (*encode_map)(Visit *visit, const TensorMap *map, EncodedMap *encoded);
    /* Passes the arguments, in the vendor's way, to launch_function. `maps` are the kernel's, in order. */
    void (*launch)(Visit *visit, DriverFunction function, const Plan *plan, const Launch *launch, EncodedMap *maps);
};

Device *open_gpu(Ctx *cx, const GpuVendor *vendor, int ordinal);
const Target *first_gpu_target(Ctx *cx, const GpuVendor *vendor);
void *driver_symbol(Ctx *cx, const Gpu *gpu, const char *name);
void launch_function(Visit *visit, DriverFunction function, const Launch *launch, void **parameters, void **extra);

#define BIND_CALL(cx, gpu, entry, symbol) \
    (entry).name = (symbol);              \
    (entry).call = (__typeof__((entry).call))driver_symbol(cx, gpu, symbol);
