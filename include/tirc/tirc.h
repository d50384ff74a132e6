/* tirc compiles TensorIR for GPUs and launches it, in this process. docs/c-api.md is the guide.
 *
 * Errors    A function that can fail returns a status and, unless `error` is NULL, describes the failure there. Handles
 *           and memory that it would have given back are then NULL. Nothing prints, exits or aborts.
 * Structs   Those that start with `struct_size` may grow: zero them and set it to their sizeof. Options may be NULL.
 *           Those that tirc hands out by pointer may grow too, and live as long as the handle that they describe.
 * Ownership Nothing that is passed in is kept, except handles. Functions that free accept NULL.
 * Threads   Different handles may be used at the same time. A module is for one thread at a time; a device and an
 *           executable may be shared.
 * libtirc_rt has the functions that need no compiler or simulator; docs/modules.md lists them. */
#ifndef TIRC_TIRC_H
#define TIRC_TIRC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef DLPACK_DLPACK_H_ /* a program may include its own copy first */
#include <dlpack/dlpack.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define TIRC_API __attribute__((visibility("default")))

typedef struct tirc_module tirc_module;         /* one function, compiled for one target */
typedef struct tirc_device tirc_device;         /* a GPU, or the simulator */
typedef struct tirc_executable tirc_executable; /* a module, loaded on a device */
typedef struct tirc_prepared tirc_prepared;     /* constant buffers, repacked for an executable */

/* Errors ----------------------------------------------------------------------------------------------------------- */

/* Later versions may add failures. */
typedef enum {
    TIRC_OK = 0,
    TIRC_ERROR_USAGE = 1,             /* a NULL handle, an unknown target or option */
    TIRC_ERROR_SOURCE = 2,            /* the function is wrong, or cannot be compiled for the target */
    TIRC_ERROR_ARGUMENT = 3,          /* the arguments do not suit the function; nothing was launched */
    TIRC_ERROR_DEVICE = 4,            /* there is no such device, or it failed */
    TIRC_ERROR_NO_SERIAL_MEANING = 5, /* the evaluator cannot run or judge this function */
    TIRC_ERROR_RECORDS = 6            /* the tuner cannot write its file */
} tirc_status;

typedef struct {
    int line, column; /* counted from 1; 0 if the cause has no place in the source */
    char file[1024];  /* the name that the source was given; empty if no source is concerned */
    char cause[1024];
} tirc_error;

/* Such as "0.1.0". */
TIRC_API const char *tirc_version(void);

/* Frees text and lists that tirc gave back. */
TIRC_API void tirc_free(void *memory);

/* Arguments -------------------------------------------------------------------------------------------------------- */

typedef enum {
    TIRC_ARG_NONE = 0, /* not given here */
    TIRC_ARG_TENSOR = 1,
    TIRC_ARG_POINTER = 2, /* to a buffer that is laid out as declared */
    TIRC_ARG_INT = 3,     /* also for a bool or a float */
    TIRC_ARG_UINT = 4,
    TIRC_ARG_FLOAT = 5
} tirc_arg_kind;

typedef struct {
    tirc_arg_kind kind;
    union {
        const DLTensor *tensor;
        void *pointer;
        int64_t integer;
        uint64_t unsigned_integer;
        double real;
    };
} tirc_arg;

#define TIRC_ARG_MAKER(name, Type, arg_kind, field) \
    static inline tirc_arg name(Type value)         \
    {                                               \
        tirc_arg arg;                               \
        arg.kind = arg_kind;                        \
        arg.field = value;                          \
        return arg;                                 \
    }
TIRC_ARG_MAKER(tirc_tensor, const DLTensor *, TIRC_ARG_TENSOR, tensor)
TIRC_ARG_MAKER(tirc_pointer, void *, TIRC_ARG_POINTER, pointer)
TIRC_ARG_MAKER(tirc_int, int64_t, TIRC_ARG_INT, integer)
TIRC_ARG_MAKER(tirc_uint, uint64_t, TIRC_ARG_UINT, unsigned_integer)
TIRC_ARG_MAKER(tirc_float, double, TIRC_ARG_FLOAT, real)
#undef TIRC_ARG_MAKER

/* The value of a symbolic size, a symbolic stride or a scalar parameter. */
typedef struct {
    const char *name;
    tirc_arg value;
} tirc_setting;

/* One call of a function. Symbolic sizes follow from the tensors' shapes and strides; `settings` gives the rest. */
typedef struct {
    size_t struct_size;
    const tirc_arg *args; /* one for each parameter, in order */
    size_t arg_count;
    const tirc_setting *settings;
    size_t setting_count;
    void *stream; /* a CUstream or hipStream_t; NULL is the default stream */
    /* Device memory, 256-byte aligned, of at least tirc_workspace_size bytes. It is in use until the kernels are done.
     * If it is NULL, what is needed is allocated and freed in stream order. */
    void *workspace;
    size_t workspace_bytes;
    const tirc_prepared *prepared; /* if it is NULL, the launch repacks the constant buffers itself */
} tirc_call;

/* Compiling -------------------------------------------------------------------------------------------------------- */

typedef enum { TIRC_VENDOR_NVIDIA = 0, TIRC_VENDOR_AMD = 1 } tirc_vendor;

typedef struct {
    size_t struct_size;
    const char *name;
    tirc_vendor vendor;
    int warp_lanes, max_threads, max_shared_bytes;
} tirc_target_info;

/* Describes target number `index`, counted from 0. False if there is none. */
TIRC_API bool tirc_target_at(size_t index, tirc_target_info *info);

/* The dotted paths of the functions in TVMScript source, ending with NULL. Free the list with one tirc_free. */
TIRC_API tirc_status tirc_list_functions(const char *source, size_t size, char ***names, tirc_error *error);

typedef struct {
    size_t struct_size;
    const char *file;     /* what errors call the source; it is never opened */
    const char *function; /* a name or dotted path; NULL if the source has only one */
    const char *target;   /* NULL for the first GPU's, or sm_80 if there is none */
    /* These become constants. A scalar parameter among them is no longer a parameter. */
    const tirc_setting *constants;
    size_t constant_count;
    /* Only parse and verify now. Lowering and code generation happen, and may fail, when something first needs them. */
    bool lazy;
    /* Lines of `DECISION: SETTINGS`, as tirc_explain lists them, for the planner to follow. One that names no decision
     * or no candidate is TIRC_ERROR_ARGUMENT. May be NULL. */
    const char *choices;
    /* The folder of the cache; NULL for TIRC_CACHE's, or else tirc's under the XDG cache folder. */
    const char *cache_folder;
    bool no_cache; /* as TIRC_CACHE=off: neither read nor write it */
    /* The file of tuning records, or "off". NULL for TIRC_RECORDS's, or else tirc's under the XDG data folder. */
    const char *records;
    /* If this is a GPU, only the records of its chip are followed. Otherwise it is those of the chip that the function
     * was last tuned on. The module does not keep it. */
    const tirc_device *device;
    /* The names of buffer parameters that hold the same in every call, beside those of the function's attribute
     * "tirc.constant_buffers". See tirc_prepare. */
    const char *const *constant_buffers;
    size_t constant_buffer_count;
} tirc_compile_options;

TIRC_API tirc_status tirc_compile(const char *source, size_t size, const tirc_compile_options *options,
                                  tirc_module **module, tirc_error *error);
TIRC_API void tirc_module_free(tirc_module *module);

typedef struct {
    const char *name;
    const char *type_name; /* such as "float16" */
    DLDataType dtype;
    bool is_buffer, is_read, is_written;
    int rank;
    const int64_t *shape; /* -1 for an extent that depends on the call */
} tirc_param_info;

typedef struct {
    const char *name, *target;
    bool is_scheduled;
    size_t param_count;
    const tirc_param_info *const *params;
    size_t symbol_count;
    const char *const *symbols; /* the symbolic sizes and strides that are not parameters */
    bool is_from_cache;         /* its code for the driver was found there */
} tirc_module_info;

TIRC_API const tirc_module_info *tirc_module_describe(const tirc_module *module);

typedef enum {
    TIRC_FORMAT_TIR = 0,     /* block form, as TVMScript */
    TIRC_FORMAT_LOWERED = 1, /* thread form, as TVMScript */
    TIRC_FORMAT_LLVM = 2,
    TIRC_FORMAT_PTX = 3,    /* NVIDIA only */
    TIRC_FORMAT_ASM = 4,    /* the target's text: PTX or AMDGCN */
    TIRC_FORMAT_HSACO = 5,  /* AMD only: a linked code object */
    TIRC_FORMAT_TRACE = 6,  /* the steps that tirc_schedule has taken, with their decisions */
    TIRC_FORMAT_MODULE = 7, /* as tirc_save */
    TIRC_FORMAT_SOURCE = 8  /* as TIRC_FORMAT_TIR, but before the planner has fused it */
} tirc_format;

/* A NUL follows the last byte, and `size` may be NULL. Free `*bytes` with tirc_free. */
TIRC_API tirc_status tirc_emit(tirc_module *module, tirc_format format, char **bytes, size_t *size, tirc_error *error);

/* The next two take a call that is incomplete: it may be NULL or have no args, any arg may be TIRC_ARG_NONE, and
 * tensors need no data. A tensor without strides gives only its shape. Strides that nothing gives are made compact. */

enum { TIRC_MAX_RANK = 16 };

typedef struct {
    int rank;
    int64_t shape[TIRC_MAX_RANK], strides[TIRC_MAX_RANK]; /* in elements */
    size_t bytes;                                         /* from the first element through the last */
} tirc_layout;

/* How buffer parameter number `param` is laid out in this call. */
TIRC_API tirc_status tirc_infer_layout(tirc_module *module, const tirc_call *call, size_t param, tirc_layout *layout,
                                       tirc_error *error);

/* What this call would launch and what the planner decided for it, as JSON. Where the call leaves sizes open, it has
 * all that may be launched, with formulas for numbers. Free `*json` with tirc_free. */
TIRC_API tirc_status tirc_explain(tirc_module *module, const tirc_call *call, char **json, tirc_error *error);

/* Scheduling ------------------------------------------------------------------------------------------------------- */

typedef struct {
    size_t struct_size;
    const char *file; /* what errors call the trace; it is never opened */
    uint64_t seed;    /* for sampling steps without a decision; only a module's first call sets it */
} tirc_schedule_options;

/* Takes the steps of a trace, as docs/scheduling.md describes. The module was compiled with `lazy`, and nothing has
 * needed its code yet. A later call goes on from there, and may use the names that earlier ones assigned. A step that
 * is refused changes nothing, and the steps before it stay. The evaluator keeps running the unscheduled function. */
TIRC_API tirc_status tirc_schedule(tirc_module *module, const char *trace, size_t size,
                                   const tirc_schedule_options *options, tirc_error *error);

/* Devices ---------------------------------------------------------------------------------------------------------- */

typedef enum {
    TIRC_DEVICE_AUTO = 0, /* a GPU if there is one, else the simulator */
    TIRC_DEVICE_CUDA = 1,
    TIRC_DEVICE_HIP = 2,
    TIRC_DEVICE_SIM = 3
} tirc_device_kind;

typedef struct {
    size_t struct_size;
    tirc_device_kind kind;
    int ordinal;
    const char *target; /* if given, the device must run code for it */
    /* The rest is for the simulator; a GPU ignores it. */
    bool counts;         /* for tirc_counts; it slows the simulation */
    uint64_t max_blocks; /* if not 0, a launch runs only so many of its blocks, and its results are incomplete */
    /* Called between blocks, on the thread that launches. */
    void (*progress)(void *data, const char *kernel, uint64_t done, uint64_t total);
    void *progress_data;
    int processors; /* that kernels are told of; 0 for 4, or with `counts` or `max_blocks` for the target's */
} tirc_device_options;

typedef struct {
    tirc_device_kind kind;   /* never TIRC_DEVICE_AUTO */
    const char *description; /* for people */
    const char *target;      /* the one that was asked for, else the chip's best; the simulator's is sm_80 */
    DLDevice dlpack;         /* what tensors in its memory say; the simulator's memory is the host's */
} tirc_device_info;

/* The simulator refuses a larger allocation or workspace. */
#define TIRC_MAX_SIMULATED_BYTES ((size_t)8 << 30)

/* For CUDA it takes the calling thread's current context if that is on the device, and else the primary one. */
TIRC_API tirc_status tirc_device_open(const tirc_device_options *options, tirc_device **device, tirc_error *error);
/* Free its memory and its executables first. */
TIRC_API void tirc_device_close(tirc_device *device);
TIRC_API const tirc_device_info *tirc_device_describe(const tirc_device *device);

/* For programs that have no device memory of their own. It is 256-byte aligned. Copies are complete on return. */
TIRC_API tirc_status tirc_allocate(tirc_device *device, size_t bytes, void **memory, tirc_error *error);
TIRC_API void tirc_deallocate(tirc_device *device, void *memory);
TIRC_API tirc_status tirc_upload(tirc_device *device, void *to, const void *from, size_t bytes, tirc_error *error);
TIRC_API tirc_status tirc_download(tirc_device *device, void *to, const void *from, size_t bytes, tirc_error *error);
/* Within the device. This one takes effect in stream order, and does not wait. */
TIRC_API tirc_status tirc_copy(tirc_device *device, void *to, const void *from, size_t bytes, void *stream,
                               tirc_error *error);
TIRC_API tirc_status tirc_synchronize(tirc_device *device, void *stream, tirc_error *error);

/* The seconds that a GPU spends on what `enqueue` puts on the stream. A failure of `enqueue` is passed on; the error
 * that it is given is never NULL. */
TIRC_API tirc_status tirc_time(tirc_device *device, void *stream, tirc_status (*enqueue)(void *data, tirc_error *error),
                               void *data, double *seconds, tirc_error *error);

/* Saved modules ---------------------------------------------------------------------------------------------------- */

/* Saves one function, compiled for `count` different targets, in the format of docs/modules.md. Free `*bytes` with
 * tirc_free. */
TIRC_API tirc_status tirc_save(tirc_module *const *modules, size_t count, char **bytes, size_t *size,
                               tirc_error *error);

/* A saved module starts with these bytes, and no source does. */
#define TIRC_MODULE_MAGIC "\x89tirc\r\n"

/* With neither `device` nor `target`, the first of the saved targets is taken. */
typedef struct {
    size_t struct_size;
    const char *file;          /* what errors call the saved module; it is never opened */
    const tirc_device *device; /* take the newest target that it runs */
    const char *target;        /* take this one */
} tirc_open_options;

/* A damaged module is TIRC_ERROR_SOURCE, and one without code for the device or target TIRC_ERROR_DEVICE. */
TIRC_API tirc_status tirc_module_open(const void *bytes, size_t size, const tirc_open_options *options,
                                      tirc_module **module, tirc_error *error);

/* Launching -------------------------------------------------------------------------------------------------------- */

/* The module and the device must outlive the executable. */
TIRC_API tirc_status tirc_load(tirc_module *module, tirc_device *device, tirc_executable **executable,
                               tirc_error *error);
TIRC_API void tirc_executable_free(tirc_executable *executable);

/* Repacks the call's constant buffers where the kernels gain from it, into device memory that `*prepared` owns, and
 * waits until that is done. Other args may be TIRC_ARG_NONE. A launch that brings the result must pass the same
 * constant buffers, unchanged. The executable must outlive it, and it must outlive the kernels that use it. Threads may
 * share it. */
TIRC_API tirc_status tirc_prepare(const tirc_executable *executable, const tirc_call *call, tirc_prepared **prepared,
                                  tirc_error *error);
TIRC_API void tirc_prepared_free(tirc_prepared *prepared);

/* The workspace that this call needs. It may be incomplete, as for tirc_infer_layout; data that it does not give is
 * taken to be aligned. */
TIRC_API tirc_status tirc_workspace_size(const tirc_executable *executable, const tirc_call *call, size_t *bytes,
                                         tirc_error *error);

/* Checks the arguments, then puts the function's kernels on the call's stream. On a GPU it never waits, allocates only
 * workspace that the call does not bring, and can be captured in a graph. */
TIRC_API tirc_status tirc_launch(const tirc_executable *executable, const tirc_call *call, tirc_error *error);

/* What a simulator that counts has seen in all launches so far, as JSON. Free `*json` with tirc_free. */
TIRC_API tirc_status tirc_counts(const tirc_executable *executable, char **json, tirc_error *error);

/* Tuning ----------------------------------------------------------------------------------------------------------- */

typedef struct {
    size_t tried, untried; /* candidates; how many a trace has left is not known */
    double elapsed_seconds;
    double untuned_seconds, best_seconds; /* of a call; 0 unless it has passed its check */
} tirc_tune_progress;

typedef struct {
    size_t struct_size;
    double seconds; /* 0 for 10 */
    int jobs;       /* candidates that are compiled at once; 0 for one a core. At most 16 are used */
    /* Called between candidates, on the calling thread. False ends the search, and what was found is kept. */
    bool (*progress)(void *data, const tirc_tune_progress *progress);
    void *progress_data;
} tirc_tune_options;

/* Checks and times the planner's candidates, or other draws of the trace's samples, and records the best for later
 * compilations; so too for this module, if nothing has needed its code yet. docs/tuning.md has the method and the JSON.
 * The call may be incomplete, as for tirc_infer_layout. Its tensors' data is copied, and the rest is random. If
 * `device` is NULL or the simulator, this only lists the candidates. Free `*json` with tirc_free. */
TIRC_API tirc_status tirc_tune(tirc_module *module, tirc_device *device, const tirc_call *call,
                               const tirc_tune_options *options, char **json, tirc_error *error);

/* Checking: these calls' buffers are in host memory ---------------------------------------------------------------- */

/* Fills buffer parameter number `param` with seeded random data. Values that serve as indices are in range. */
TIRC_API tirc_status tirc_fill_random(tirc_module *module, const tirc_call *call, size_t param, uint64_t seed,
                                      tirc_error *error);

/* Runs the function serially, in place. This defines its meaning. */
TIRC_API tirc_status tirc_evaluate(tirc_module *module, const tirc_call *call, tirc_error *error);

typedef struct {
    size_t struct_size;
    int64_t checked, total; /* output elements; fewer are checked if that was a sample */
    int64_t wrong;
    double worst_ratio;    /* the largest error, over the error that was allowed there */
    char first_wrong[512]; /* for people */
} tirc_verdict;

/* Judges what a device computed. `before` is the call as it was before the launch, and `after` the same call with the
 * results. A mismatch is not a failure: see verdict->wrong. */
TIRC_API tirc_status tirc_check(tirc_module *module, const tirc_call *before, const tirc_call *after,
                                tirc_verdict *verdict, tirc_error *error);

#ifdef __cplusplus
}
#endif

#endif
