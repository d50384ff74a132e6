/* The engine that every chip has: a block keeps a tile of sums in registers, and passes the factors through a ring in
 * shared memory. */
#pragma once

#include "passes/plan/contraction/contraction.h"
#include "passes/plan/tiles/feed.h"

typedef struct {
    const MatrixUnit *unit;
    int tile[2], warps[2], depth, stages;
    int scale_depth;  /* after which the sums are scaled, if they are; at most `depth` */
    bool looks_ahead; /* a step's fragments are loaded during the step before */
    bool ping_pongs;  /* half of the warps multiply while the other half moves data */
    int parts;    /* 2 if those halves share each step's depth, and so have twice as large a part of the tile; else 1 */
    int resident; /* blocks on one processor */
} Tiling;

static inline int tiling_warps(const Tiling *tiling)
{
    return tiling->warps[0] * tiling->warps[1] * tiling->parts;
}

static inline int tiling_threads(const Target *target, const Tiling *tiling)
{
    return tiling_warps(tiling) * target->warp_lanes;
}

static inline int warp_pieces(const Tiling *t, int side)
{
    return t->tile[side] / t->warps[side] / t->unit->extents[side];
}

/* Of the unit, for one warp in one tile. */
static inline int tiling_steps(const Tiling *tiling)
{
    return tiling->depth / tiling->unit->depth / tiling->parts;
}

SharedTile ring_of(const Tiling *tiling, int side);
Stmt build_tile_kernel(Builder *b, const Contraction *c, const void *parameters);
