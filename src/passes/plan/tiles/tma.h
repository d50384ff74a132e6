/* Copies of whole tiles between global and shared memory, which one thread starts. What lies outside the matrix is
 * loaded as zeros, and is not stored. */
#pragma once

#include "passes/plan/tiles/matrix.h"
#include "passes/plan/tiles/shared_tile.h"

/* A batch of matrices as TMA sees it. */
typedef struct {
    MatrixSpace space;
    int contiguous;
    KernelMap map;     /* still without a box */
    Exprs coordinates; /* over the space's iterators */
} TensorView;

/* `element` is a matrix's value or a sink's target. False unless it is one strided load, with one iterator along each
 * axis, whose rows are contiguous and known to be aligned to 16 bytes. */
bool as_tensor_view(Kernel *k, const Func *func, const MatrixSpace *space, int contiguous, Expr element,
                    bool is_written, TensorView *view);

typedef struct {
    TensorView view;
    const SharedTile *tile;
    int blocks; /* each of so many in the cluster loads its part of the tile for all of them */
} TensorCopy;

/* Gives the kernel a tensor map. The tile is swizzled, has the view's contiguous axis, and is at most 256 rows long
 * for each block. Its panels have 32 bytes at least, and a block's part has whole eights of rows. */
TensorCopy plan_tensor_copy(Builder *b, const TensorView *view, const SharedTile *tile, int blocks);
/* What the loads of one tile bring to each block. */
int64_t copied_bytes(const TensorCopy *copy);

/* For one thread, once, before the first copy. */
Stmt prefetch_map(Ctx *cx, const TensorCopy *copy);
/* `barrier` is an mbarrier's address, and `rank` the block's in its cluster. */
Stmt load_tensor_tile(Builder *b, const TensorCopy *copy, const Corner *corner, Expr slot, Expr barrier, Expr rank);
/* Starts a group of stores. */
Stmt store_tensor_tile(Builder *b, const TensorCopy *copy, const Corner *corner, Expr slot);
/* Until no more than `pending` of the thread's latest groups still read their tiles. It must not end before all have.
 */
Stmt await_tensor_stores(Ctx *cx, int pending);
