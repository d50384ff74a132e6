/* A warpgroup's asynchronous products. The order is: pin_sums and pin_fragments of what other instructions have
 * written, begin_products, any number of multiply_*, commit_products, await_products, and pin_sums before the sums are
 * used. In between, nothing else may touch those registers, or ptxas makes every wgmma wait. */
#pragma once

#include "passes/plan/tiles/shared_tile.h"
#include "passes/plan/tiles/warpgroup.h"

enum { WGMMA_ROWS = 64, WGMMA_COLUMNS = 8, MAX_WGMMA_COLUMNS = 256 };

/* A unit whose lanes are the warpgroup's threads, and whose piece is 64 by 8. One instruction covers a whole row of an
 * Accumulator's pieces; with bytes, more than four must be an even number. A's layout is that of two neighbouring
 * pieces of 16-bit sums. Its `contiguous` says how tiles can lie. NULL if the chip has none for these types. */
const MatrixUnit *find_warpgroup_unit(Ctx *cx, const Target *target, const DType types[2], const int contiguous[2]);

/* A factor in shared memory: a swizzled tile without a twist, whose panels have 32 bytes at least. */
typedef struct {
    const SharedTile *tile;
    Expr slot;
    Expr first; /* along its outer axis: a multiple of 8, and of the panel if that axis is contiguous */
} TileFactor;

/* Both take the whole depth of B's tile. Unless `adds`, the sums start anew, and need no clearing or pin. */
Stmt multiply_tiles(Ctx *cx, const Accumulator *accumulator, TileFactor a, TileFactor b, bool adds);
/* `a` has, for each step of the unit's depth, a piece for each row of the accumulator's. */
Stmt multiply_registers(Ctx *cx, const Accumulator *accumulator, Fragments a, TileFactor b, bool adds);

Stmt begin_products(Ctx *cx);
Stmt commit_products(Ctx *cx);
/* Until no more than `pending` of the warp's latest commits are in flight. */
Stmt await_products(Ctx *cx, int pending);
/* The compiler moves no computation or use of these registers across. */
Stmt pin_sums(Ctx *cx, const Accumulator *accumulator);
Stmt pin_fragments(Ctx *cx, Fragments fragments);
