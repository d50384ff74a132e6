/* The chips. Passes ask for capabilities and limits, never for names. */
#pragma once

#include "base/ctx.h"

typedef enum { VENDOR_NVIDIA, VENDOR_AMD } Vendor;

typedef enum {
    CAP_DP4A = 1 << 0,
    CAP_WMMA_F16 = 1 << 1,  /* NVIDIA's wmma, from Volta */
    CAP_WMMA_INT8 = 1 << 2, /* Turing; also mma.sync m16n8k8 */
    CAP_WMMA_BF16 = 1 << 3, /* Ampere; also mma.sync m16n8k16 */
    CAP_CP_ASYNC = 1 << 4,
    CAP_DOT4 = 1 << 5, /* sdot4 and udot4 */
    CAP_SUDOT4 = 1 << 6,
    CAP_MFMA = 1 << 7,
    CAP_MFMA_BF16 = 1 << 8, /* the .1k forms */
    CAP_MFMA_I8_K16 = 1 << 9,
    CAP_MFMA_I8_K32 = 1 << 10,
    CAP_WMMA_RDNA3 = 1 << 11,
    CAP_WMMA_RDNA4 = 1 << 12,
    CAP_CONVERT_FLOAT8 = 1 << 13, /* e4m3fn and e5m2, to and from float32 */
    CAP_CONVERT_FLOAT8_FNUZ = 1 << 14,
    CAP_LDMATRIX = 1 << 15,
    CAP_MMA_FLOAT8 = 1 << 16,
    CAP_WGMMA = 1 << 17, /* with TMA, clusters and setmaxnreg */
    CAP_MFMA_FLOAT8 = 1 << 18,
    CAP_MFMA_FLOAT8_FNUZ = 1 << 19,
    CAP_MFMA_DEEP = 1 << 20, /* twice the k of gfx942's */
    CAP_BUFFER_LOADS = 1 << 21,
    CAP_UNIFIED_REGISTERS = 1 << 22, /* MFMA's accumulators come out of the same 512 registers as all else */
    CAP_BFLOAT16_PAIRS = 1 << 26,    /* sums and products of two at once */
} Capability;

/* What the planner's model takes a typical chip of the kind to be. These steer choices, and never decide what is legal.
 */
typedef struct {
    int processors;       /* SMs or CUs */
    int chiplets;         /* among which consecutive blocks are dealt out, each with a cache of its own */
    double gigahertz;     /* under load */
    int matrix_macs;      /* dense float16 multiply-adds a clock, for one processor; 0 without matrix units */
    int scalar_macs;      /* float32 */
    int gigabytes;        /* a second, from device memory */
    int cache_mib;        /* the last level */
    int shared_kib;       /* of one processor */
    int registers_kib;    /* of one processor */
    int resident_threads; /* on one processor */
} Hardware;

typedef struct {
    const char *name;     /* also LLVM's name for the processor */
    const char *features; /* LLVM's feature string */
    Vendor vendor;
    int warp_lanes;
    uint32_t capabilities;
    int max_shared_bytes; /* for one block, after opting in */
    int max_threads;      /* in one block */
    int max_block[3];
    int max_local_bytes; /* for one thread */
    Hardware hardware;
} Target;

int target_count(void);
const Target *target_at(int index);
/* NULL if unknown. */
const Target *find_target(const char *name);

static inline bool target_has(const Target *target, uint32_t capabilities)
{
    return (target->capabilities & capabilities) == capabilities;
}

/* The most blocks that one launch takes along an axis, with so many threads along it. */
int64_t max_grid_extent(const Target *target, int axis, int64_t threads);
