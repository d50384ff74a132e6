/* The mbarriers that pass the slots of a ring from a producer to consumers and back. Both sides count the tiles that
 * go through it, from 0 and without a gap, and give that `number`; only its remainder by 2 * slots matters.
 *
 * The producer acquires a slot, fills it and commits it. A consumer waits for it, reads it and releases it. */
#pragma once

#include "passes/plan/tiles/warpgroup.h"

typedef struct {
    Buffer barriers;
    int slots;
    int blocks; /* of the cluster. With more than 1, a slot is free once all of them have released it. */
    Expr peer;  /* the block that this lane sends releases to */
    Stmt setup;
} Pipe;

/* For each tile, threads commit so many times in all, and so many `warps` of each block release it. Make pipes after
 * the tiles, which need more alignment. */
Pipe new_pipe(Builder *b, int slots, int blocks, int commits, int warps);
/* The kernel starts with this, in all threads. `setups` are those of its pipes. */
Stmt open_pipes(Ctx *cx, const Warpgroups *place, int blocks, Stmt setups);

Expr pipe_slot(Ctx *cx, const Pipe *pipe, Expr number);
/* The address of the mbarrier that TMA loads of this tile signal. */
Expr full_barrier(Ctx *cx, const Pipe *pipe, Expr number);

Stmt acquire_slot(Ctx *cx, const Pipe *pipe, Expr number);
/* Each of these is one commit: of TMA loads, which bring so many bytes from all blocks; of the thread's stores; of its
 * cp.async copies, which need no wait. After the last two, a consumer's wgmma needs fence_async_proxy. */
Stmt commit_bytes(Ctx *cx, const Pipe *pipe, Expr number, int64_t bytes);
Stmt commit_stores_to_slot(Ctx *cx, const Pipe *pipe, Expr number);
Stmt commit_copies_to_slot(Ctx *cx, const Pipe *pipe, Expr number);
/* A producer in a cluster ends with this, so that its block outlives the releases that others send it. */
Stmt close_pipe(Ctx *cx, const Pipe *pipe, Expr next_number);

Stmt await_slot(Ctx *cx, const Pipe *pipe, Expr number);
/* By a whole warp, after the wait for its wgmmas. If its lanes have read the slot themselves, sync_warp comes first. */
Stmt release_slot(Ctx *cx, const Pipe *pipe, Expr number, Expr lane);
