/* The engine for chips with wgmma. A block stays on its processor and takes tile after tile. One warpgroup fills a
 * ring with the factors, by TMA where it can; two others multiply, and store a tile while the ring fills for the next.
 */
#pragma once

#include "passes/plan/contraction/contraction.h"
#include "passes/plan/tiles/feed.h"
#include "passes/plan/tiles/tile_store.h"

enum {
    CONSUMERS = 2,
    WARPGROUPS = 1 + CONSUMERS,
    EPILOGUE_BYTES = 17 * 1024, /* of shared memory for each consumer */
};

typedef struct {
    const MatrixUnit *unit;
    int tile[2], depth, stages; /* a step takes whole lines of each row */
    /* Each consumer has tiles of its own, and multiplies while the other stores. Else each has half of the rows. */
    bool takes_turns;
    /* Of tiles. The blocks of a cluster that lie side by side along one axis share the loads of the other's factor. */
    int cluster[2];
    bool uses_tma[2];
    int producer_registers, consumer_registers;
} WarpgroupTiling;

static inline int consumer_rows(const WarpgroupTiling *tiling)
{
    return tiling->tile[ALONG_M] / (tiling->takes_turns ? 1 : CONSUMERS);
}

SharedTile warpgroup_ring(const WarpgroupTiling *tiling, int side);
/* False if TMA cannot bring the factor to that unit. */
bool view_of_factor(const Contraction *c, const MatrixUnit *unit, int side, TensorView *view);
Stmt build_warpgroup_kernel(Builder *b, const Contraction *c, const void *parameters);
