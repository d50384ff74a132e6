/* The third device: it runs either vendor's LLVM module on the host. */
#pragma once

#include "runtime/device.h"

/* In one allocation. It is filled at once, and the system would kill the process rather than refuse it. */
#define MAX_SIMULATED_BYTES ((size_t)8 << 30)

/* A zeroed field takes its default. */
typedef struct {
    int workers;       /* host threads; by default one for each core */
    int64_t max_trips; /* loop iterations of a block's threads together, before it counts as hung; by default 2^32 */
    bool is_host_baseline; /* generate code for the oldest x86-64, whatever this host has */
    bool always_optimizes; /* even for launches that are too short to repay it */
    /* What a plan is told. By default 4, so that persistent blocks get several tiles; with either of the next two, as
     * many as the target has. */
    int processors;
    bool counts;
    uint64_t max_blocks; /* of a launch, spread over its grid; the others are skipped */
    /* Called between blocks, on the thread that launches. */
    void (*progress)(void *data, const char *kernel, uint64_t done, uint64_t total);
    void *progress_data;
} SimOptions;

Device *open_simulator(Ctx *cx);
Device *open_simulator_with(Ctx *cx, SimOptions options);

/* Instructions are counted once for a warp. */
#define COUNTERS(X)                               \
    X(SHARED_REQUESTS, "shared_requests")         \
    X(BANK_CONFLICTS, "bank_conflicts")           \
    X(GLOBAL_SECTORS, "global_sectors")           \
    X(GLOBAL_BYTES, "global_bytes_used")          \
    X(MATRIX_INSTRUCTIONS, "matrix_instructions") \
    X(BARRIERS, "barriers")

typedef enum {
#define X(id, name) COUNT_##id,
    COUNTERS(X)
#undef X
        COUNTER_COUNT
} Counter;

typedef struct {
    int line; /* 0 if unknown */
    uint64_t of[COUNTER_COUNT];
} LineCounts;

/* Sums over a kernel's launches, scaled up for the blocks that were skipped. */
typedef struct {
    uint64_t launches, blocks, simulated_blocks;
    VEC(LineCounts) lines;
} KernelCounts;

/* `kernel` is an index in the plan. The lines are in order. Fails unless the options asked for counts. */
KernelCounts simulated_counts(Ctx *cx, DeviceModule *module, int kernel);
