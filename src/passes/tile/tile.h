/* The lowering of tile ops. Each takes a kernel's body after its threads are bound. */
#pragma once

#include "passes/kernel.h"

/* Shares each block-wide TILE_COPY out among the threads. */
Stmt lower_block_copies(Kernel *k, Stmt body);
/* Turns each LOOP_RING into a prologue, a steady state and an epilogue over ring buffers. Buffers are compacted. */
Stmt lower_rings(Kernel *k, Stmt body);
/* Turns each REDUCE into shuffles and exchanges through shared memory, which still lack their barriers. */
Stmt lower_reductions(Kernel *k, Stmt body);
/* Checks the warps' tile ops, and routes through shared memory those that the chip's instructions cannot do directly.
 */
Stmt stage_fragments(Kernel *k, Stmt body);
/* Turns fragments into registers, and the warps' tile ops into machine operations. */
Stmt lower_fragments(Kernel *k, Stmt body);
/* Turns a thread's TILE_MMA into OP_DOT4, and every other tile op of one thread into its loops. */
Stmt lower_thread_tiles(Kernel *k, Stmt body);
/* Turns OP_DOT4 into machine operations. */
Stmt lower_dot_products(Kernel *k, Stmt body);
/* Turns TILE_ASYNC and RING into machine operations. Buffers are flat and vectorized. */
Stmt lower_async_copies(Kernel *k, Stmt body);

/* Whether no two threads or iterations write one shared element, which cp.async leaves undefined. */
bool writes_shared_once(Kernel *k, Stmt s);
/* cp.async between two loads of 4, 8 or 16 bytes. Unless it `is_wanted`, it reads nothing and writes zeros. */
Stmt async_copy(Ctx *cx, Expr to, Expr from, Expr is_wanted);
Stmt commit_async_copies(Ctx *cx);
/* Until no more than `pending` of the thread's latest commits are in flight. */
Stmt await_async_copies(Ctx *cx, int pending);
