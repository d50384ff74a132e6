/* The machine behind the stand-in libraries: two GPUs whose memory is the host's. It aborts, saying why, on a call that
 * breaks the real driver's rules, and on whatever is still held when the process ends. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    DEVICE_COUNT = 2,
    MAX_PARAMS = 64,
    NO_DEVICE = -1,
    COPY_MILLISECONDS = 1,
    PROCESSORS = 114,
    TENSOR_MAP_BYTES = 128
};
enum {
    INJECTED_STATUS = 999,
    STATUS_OUT_OF_MEMORY = 2,
    STATUS_NOT_SUPPORTED = 801,
    STATUS_NOT_FOUND = 500,
    STATUS_INVALID_IMAGE = 200,
    STATUS_INVALID_PTX = 218
};

typedef enum { MEMORY, MODULE, FUNCTION, EVENT, POOL, BLAS_OBJECT } ObjectKind;

typedef struct {
    int count;
    int offsets[MAX_PARAMS], sizes[MAX_PARAMS];
} Signature;

typedef struct Object {
    struct Object *next;
    ObjectKind kind;
    int device;
    char *bytes; /* of memory; for a module, the caller's image */
    size_t size;
    void *stream;          /* in whose order memory was allocated */
    struct Object *module; /* of a function */
    Signature signature;
    int max_dynamic_shared;
    bool is_recorded, is_complete; /* of an event */
    double milliseconds;
    int64_t fields[4]; /* of a BLAS object */
} Object;

typedef struct {
    int device;
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    uint64_t args[MAX_PARAMS]; /* their first 8 bytes */
} RecordedLaunch;

typedef struct {
    /* Set by tests. */
    int capability, max_shared_bytes, static_shared_bytes;
    int cuda_version;
    const char *arch;
    int failing_call; /* counted from 1; 0 for none */
    bool may_leak, lacks_pools;
    bool is_full;      /* there is no memory for a context */
    bool is_capturing; /* a graph, which forbids the calls that wait, or that allocate or free outside the stream */

    /* Read by tests. */
    _Atomic int calls;
    int launches, waits, encoded_maps, copies;
    const char *failed_call;
    RecordedLaunch last_launch;
    int primary_references;
    bool upload_in_flight;
    double milliseconds; /* the GPUs' clock */

    bool is_initialized;
    Object *objects;
} Machine;

extern Machine machine;

/* Several threads may load modules at once. */
typedef struct {
    int current_device; /* of CUDA's current context, or HIP's current device */
    int pushed_contexts;
    int capture_mode;
} ThreadState;

extern _Thread_local ThreadState this_thread;

_Noreturn void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define require(condition, ...) ((condition) ? (void)0 : violation(__VA_ARGS__))

/* Counts a call, and says whether it is the one to fail. */
int next_status(const char *call);
#define MAY_FAIL()             \
    if (next_status(__func__)) \
    return INJECTED_STATUS

Object *create_object(ObjectKind kind);
/* The handle must be a live object of that kind, and of the current device. */
Object *live_object(const void *handle, ObjectKind kind);
void destroy_object(const void *handle, ObjectKind kind);
/* The range must lie within one allocation of the current device. */
void *device_bytes(const void *address, size_t size);

/* What the drivers have in common. `call` is the driver's name for it. Those that give something back do so even when
 * they report a failure. */
#define FORWARD(name, parameters, shared, ...) \
    int name parameters                        \
    {                                          \
        return shared(#name, __VA_ARGS__);     \
    }
int initialize(const char *call, unsigned flags);
int count_devices(const char *call, int *count);
int get_name(const char *call, char *name, int size, int device);
int allocate(const char *call, void **address, size_t size);
int release(const char *call, void *address);
int upload(const char *call, void *to, const void *from, size_t size);
int download(const char *call, void *to, const void *from, size_t size);
int create_pool(const char *call, void **pool, const int *properties);
int set_pool_attribute(const char *call, void *pool, int attribute, const uint64_t *value);
int destroy_pool(const char *call, void *pool);
int allocate_on_stream(const char *call, void **address, size_t size, void *pool, void *stream);
int release_on_stream(const char *call, void *address, void *stream);
int copy_on_stream(const char *call, void *to, const void *from, size_t size);
int unload(const char *call, void *module);
int synchronize(const char *call, void *stream);
int exchange_capture_mode(const char *call, int *mode);
int create_event(const char *call, void **event, unsigned flags);
int record_event(const char *call, void *event);
int await_event(const char *call, void *event);
int elapsed_time(const char *call, float *milliseconds, void *start, void *end);
int destroy_event(const char *call, void *event);

Object *module_from_image(const void *image);
int get_function(const char *call, void **function, void *module, const char *name,
                 bool (*find)(const char *image, const char *name, Signature *signature));
/* `values` points to each argument. */
void run_kernel(const Object *function, RecordedLaunch launch, void *const *values);

/* signatures.c. False if there is no such kernel. */
bool find_ptx_kernel(const char *ptx, const char *name, Signature *signature);
bool find_amd_kernel(const char *code_object, const char *name, Signature *signature);

/* gemm.c: column-major C = op(A) op(B), as BLAS defines it. */
typedef enum { HOST_F16, HOST_BF16, HOST_F32, HOST_I8, HOST_I32, HOST_E4M3 } HostType;

typedef struct {
    HostType input, output;
    bool transposes_a, transposes_b;
    int64_t m, n, k, lda, ldb, ldc;
    const void *a, *b, *alpha, *beta;
    void *c;
} HostGemm;

/* If STAND_IN_WRONG is `who`, one element of the result is left unwritten; with "-value" after it, that one is wrong.
 */
void host_gemm(const char *who, HostGemm gemm, double milliseconds);
/* If STAND_IN_GEMM is "M N K TYPES IS_B_TRANSPOSED IS_A_TRANSPOSED", every kernel is that row-major GEMM. From 0, the
 * types are float16 to float32, int8 to int32, float16 to float16, and float8 to bfloat16. */
void run_kernel_as_gemm(void *const *values);
