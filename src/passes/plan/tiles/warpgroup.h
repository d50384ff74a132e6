/* Blocks of warpgroups that play different roles, and how their threads meet. For chips with CAP_WGMMA. */
#pragma once

#include "passes/plan/builder.h"

enum { WARP_LANES = 32, WARPGROUP_WARPS = 4, WARPGROUP_THREADS = WARPGROUP_WARPS * WARP_LANES };

/* A thread's place. The assembler knows that a warp agrees on `group` and `warp`, so branch on those. */
typedef struct {
    Expr group, warp, lane; /* the warp within the group */
    Expr thread;            /* within the group */
} Warpgroups;

/* Takes the thread axes. A processor holds one such block. */
Warpgroups launch_warpgroups(Builder *b, int groups);
/* Takes blockIdx.x, for `clusters` of so many `blocks` each. */
typedef struct {
    Expr cluster, rank;
} ClusterPlace;
ClusterPlace launch_clusters(Builder *b, Expr clusters, int blocks);

/* The registers that are left for each thread of one group, if each of the others has `others`. */
int remaining_registers(const Target *target, int groups, int others);
/* setmaxnreg. All groups must run it, with counts that are multiples of 8 and add up to no more than the above. */
Stmt set_registers(const Builder *b, int count);

/* The whole warp comes here, and one lane, always the same, runs the body. */
Stmt in_one_lane(Ctx *cx, Stmt body);
Stmt sync_warp(Ctx *cx);
/* All threads of the cluster meet, and then see what each wrote before. */
Stmt sync_cluster(Ctx *cx);
/* A named barrier, from 1 to 15, of so many threads in all. Some may only arrive, without waiting. */
Stmt sync_named(Ctx *cx, Expr number, int threads);
Stmt arrive_named(Ctx *cx, Expr number, int threads);
/* Must lie between an ordinary write or a cp.async to shared memory and a wgmma or TMA store that reads it. */
Stmt fence_async_proxy(Ctx *cx);

/* A call of llvm.nvvm.`name` for its effect. */
Stmt nvvm_call(Ctx *cx, const char *name, Exprs operands);
