/* A module that has been rewritten for the host: what the running simulator knows of its kernels. */
#pragma once

#include "base/plan.h"
#include "sim/chips.h"
#include "sim/sim.h"

#include <pthread.h>

typedef struct Thread Thread;
typedef struct Warp Warp;
typedef struct Site Site;

typedef enum { SPACE_GENERIC, SPACE_GLOBAL, SPACE_SHARED, SPACE_LOCAL } Space;

/* A global address is a host address. Shared and local addresses are small, as on the chips, and not null. */
enum { SHARED_BASE = 1024, LOCAL_BASE = 1 << 24 };
/* The shared memory of a cluster's block lies this many times its rank plus one further on. */
enum { CLUSTER_WINDOW = 1 << 18 };

/* What is known of a byte of a workspace. */
enum { BYTE_WRITTEN = 1, BYTE_ARBITRARY = 2 /* the running launch has put there what it read from unwritten memory */ };

/* A range of addresses that accesses must stay within. A launch's regions are the kernel's arguments, its shared
 * buffers, the whole of shared memory, and then the kernel's own: local arrays and constant tables. */
typedef struct {
    uint64_t start, bytes;
    Space space;
    bool is_writable;
    const char *name;
    struct Shadow *shadow; /* of global memory that the launch may write */
    uint8_t *states;       /* for each byte of a workspace */
    bool has_unwritten;
    uint16_t writer; /* the number of a shared buffer, from 1 */
    uint64_t rivals; /* the other shared buffers in the same bytes, as buffer_bits */
    bool is_workspace;
} Region;

enum { ANY_REGION = -1 };

/* The ways to memory. What is written by the generic one needs a fence before the asynchronous one may follow. */
typedef enum { PROXY_GENERIC, PROXY_ASYNC, PROXY_NONE } Proxy;

/* An instruction's use of memory. */
typedef struct {
    int region;
    uint32_t bytes; /* 0 if it varies */
    uint32_t alignment;
    Space space;
    Proxy proxy;
    bool writes, may_be_remote;
    bool is_one_piece; /* even if it is wider than its alignment */
    const char *title; /* of the instruction, unless it is a plain load or store */
    int line;
    int number, counter; /* its place among the kernel's accesses, and its line's among the counts */
} Access;

/* The model of an intrinsic. Its operands and results lie in the thread, end to end, each operand in whole words. */
typedef struct {
    const char *title; /* for people */
    const void *form;
    int variant;

    /* A thread runs it alone, */
    void (*run)(Thread *thread, const Site *site);
    /* or waits until the lanes that it needs are at the same site, and they run it together. With both, `run` does the
     * waiting. A barrier of the whole block has neither. */
    uint64_t (*needs)(const Warp *warp, int lane);
    void (*run_together)(Warp *warp, const Site *site);

    /* For its pointer operands. Only the first may be written. */
    uint32_t bytes, alignment;
    bool writes;
    /* Or each has its own description, which ends with one that has no alignment. The last may lack an operand. */
    const Access *pointers;

    bool needs_clocks; /* it orders or overlaps accesses in a way that epochs cannot express */
} Model;

static inline bool is_barrier(const Model *model)
{
    return !model->run && !model->run_together;
}

enum { MAX_POINTERS = 4 };

/* A call of an intrinsic, or another place where a thread may be stopped. */
struct Site {
    Model model;
    int line, counter;
    bool lacks_fences; /* a barrier that does not order memory */
    Access pointers[MAX_POINTERS];
};

typedef void (*Entry)(Thread *thread, const uint64_t *args);

typedef enum { TIER_QUICK, TIER_OPTIMIZED, TIER_COUNT } Tier;

typedef struct {
    const PlanKernel *plan;
    const Chip *chip;
    VEC(const Access *) accesses;
    VEC(Region) own_regions;
    uint32_t local_bytes;       /* the span of its local arrays */
    size_t frame_bytes;         /* more than its host code can put on the stack */
    uint32_t required_block[3]; /* 0s if it does not say */
    uint32_t min_threads, max_threads;
    uint32_t cluster[3];
    bool needs_clocks;
    KernelCounts counts;
    int instruction_count;
    struct LLVMOpaqueModule *module; /* which it shares with a few others */
    const char *symbol;
    Entry entries[TIER_COUNT];
} Kernel;

static inline int all_shared_region(const Kernel *kernel)
{
    return kernel->plan->args.count + kernel->plan->shared.count;
}

typedef struct {
    Ctx cx; /* owns all of it */
    const Plan *plan;
    SimOptions options;
    pthread_mutex_t lock; /* launches may overlap, and each may compile or add to the counts */
    Kernel *kernels;
    char llvm_error[256]; /* the last that LLVM reported */
} Program;

/* Reads, checks and rewrites LLVM bitcode or text. This and compile_kernel fail through the program's context. */
void load_program(Program *program, Bytes code);
/* Fills kernel->entries[tier]. */
void compile_kernel(Program *program, Kernel *kernel, Tier tier);

/* Runs work on the inner context. If that fails, fails the outer one with the same error. */
void work_within(Ctx *outer, Ctx *inner, void (*work)(Ctx *inner, void *data), void *data);

/* Until the cleanup runs. */
Cleanup *hold_lock(Ctx *cx, pthread_mutex_t *mutex);

/* `cx` is scratch memory. `states` has Region's field of that name for each argument. */
void run_launch(Ctx *cx, Program *program, const Launch *launch, uint8_t *const *states);
/* The kernel's argument, or the parameter that stands in for it. */
PlanArg argument_in_launch(Ctx *cx, const Plan *plan, const Launch *launch, int position);
