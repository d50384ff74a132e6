/* The engine for chips with wgmma and TMA. One warpgroup brings keys and values, and each of a few warpgroups has 64
 * rows.
 */
#pragma once

#include "passes/plan/attention/problem.h"
#include "passes/plan/tiles/tma.h"
#include "passes/plan/tiles/wgmma.h"

typedef struct {
    const MatrixUnit *unit;
    Blocking blocking;
    int consumers, stages;
    bool takes_turns; /* one consumer multiplies while the others exponentiate */
    int producer_registers, consumer_registers;
    int64_t drain_bytes; /* for each consumer */
    bool uses_tma;       /* else the whole producer copies with cp.async */
    TensorView views[2]; /* of the keys and the values */
} GroupTiling;

SharedTile group_tile(const Problem *problem, const GroupTiling *tiling, TileKind kind);
Stmt build_group_kernel(Builder *b, const Problem *problem, const void *parameters);
