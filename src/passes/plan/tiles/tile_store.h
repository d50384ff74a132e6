/* A warpgroup's epilogue by TMA. Each warp computes the sink's values in its registers, writes them to shared memory a
 * chunk at a time, and goes on while they are stored. No warp waits for another. */
#pragma once

#include "passes/plan/tiles/tma.h"
#include "passes/plan/tiles/wgmma.h"

typedef struct {
    const Sink *sink;
    const Accumulator *accumulator;
    const Warpgroups *place;
    Expr group; /* among those that store */
    SharedTile *chunks;
    TensorCopy copy;
} TileStore;

/* Whether the first output is the sum in some type, which takes no registers and may be computed outside the sink. */
bool only_converts(const Sink *sink);
/* The columns of a chunk, for tiles so wide; 0 if TMA cannot store this sink. */
int stored_chunk_columns(Kernel *k, const Func *func, const Sink *sink, int columns);
TileStore plan_tile_store(Builder *b, const Sink *sink, const Accumulator *accumulator, const Warpgroups *place,
                          int groups, Expr group);
/* `earlier` counts the tiles that the group has stored. After the last, await_tensor_stores(0) must follow. */
Stmt store_tile(Builder *b, const TileStore *store, const Corner *corner, Expr earlier);
