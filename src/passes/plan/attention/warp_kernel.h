/* The engine that every chip has. Each warp has rows of its own, and all share a ring of keys and values. */
#pragma once

#include "passes/plan/attention/problem.h"
#include "passes/plan/tiles/feed_ring.h"

typedef struct {
    const MatrixUnit *units[2];
    /* Which operand the queries and weights are. A unit's sums lie like its B on AMD, and like its A on NVIDIA. */
    int row_axis;
    Blocking blocking;
    int warps, stages;
    bool holds_queries;  /* in registers, rather than in shared memory */
    bool stages_queries; /* those pass through the ring's memory, before the keys */
} WarpTiling;

/* Only a unit that is no matrix instruction needs the weights in shared memory. */
SharedTile warp_tile(const Problem *problem, const WarpTiling *tiling, TileKind kind);
/* Of the unit, that cover the depth or the width. */
int depth_steps(const Problem *problem, const WarpTiling *tiling);
int width_pieces(const Problem *problem, const WarpTiling *tiling);
Stmt build_warp_kernel(Builder *b, const Problem *problem, const void *parameters);
