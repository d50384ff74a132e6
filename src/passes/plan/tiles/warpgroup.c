#include "passes/plan/tiles/warpgroup.h"

#include "passes/plan/model.h"

Warpgroups launch_warpgroups(Builder *b, int groups)
{
    Ctx *cx = b->k.cx;
    Expr lane = launch_along(b, AXIS_THREAD_X, index_constant(cx, WARP_LANES));
    Expr row = launch_along(b, AXIS_THREAD_Y, index_constant(cx, (int64_t)groups * WARPGROUP_WARPS));
    set_kernel_number(b, ATTR_UNIFORM_WARPS, 1);
    want_resident_blocks(b, 1);
    Expr warp = floormod(cx, row, WARPGROUP_WARPS);
    return (Warpgroups){floordiv(cx, row, WARPGROUP_WARPS), warp, lane, add(cx, mul(cx, warp, WARP_LANES), lane)};
}

ClusterPlace launch_clusters(Builder *b, Expr clusters, int blocks)
{
    Ctx *cx = b->k.cx;
    Expr block = launch_along(b, AXIS_BLOCK_X, mul(cx, clusters, blocks));
    if (blocks > 1)
        set_kernel_number(b, ATTR_CLUSTER_BLOCKS, blocks);
    return (ClusterPlace){floordiv(cx, block, blocks), floormod(cx, block, blocks)};
}

/* A kernel that has a setmaxnreg starts with all that its launch bounds allow, and its groups trade only those. */
int remaining_registers(const Target *target, int groups, int others)
{
    return groups * register_limit(target, groups * WARPGROUP_THREADS) - (groups - 1) * others;
}

Stmt nvvm_call(Ctx *cx, const char *name, Exprs operands)
{
    return machine_effect(cx, format_text(cx, "llvm.nvvm.%s", name), operands);
}

Stmt set_registers(const Builder *b, int count)
{
    Ctx *cx = b->k.cx;
    bool grows = count >= register_limit(b->k.target, (int)thread_count(&b->k, "setmaxnreg"));
    return nvvm_call(cx, grows ? "setmaxnreg.inc.sync.aligned.u32" : "setmaxnreg.dec.sync.aligned.u32",
                     EXPRS(cx, constant(cx, TYPE(I32), count)));
}

Stmt in_one_lane(Ctx *cx, Stmt body)
{
    return guarded(cx, machine(cx, TYPE(BOOL), "elect", (Exprs){0}), body);
}

Stmt sync_warp(Ctx *cx)
{
    return nvvm_call(cx, "bar.warp.sync", EXPRS(cx, constant(cx, TYPE(I32), -1)));
}

Stmt sync_cluster(Ctx *cx)
{
    return SEQ(cx, nvvm_call(cx, "barrier.cluster.arrive", (Exprs){0}),
               nvvm_call(cx, "barrier.cluster.wait", (Exprs){0}));
}

static Stmt named_barrier(Ctx *cx, const char *name, Expr number, int threads)
{
    return nvvm_call(cx, name, EXPRS(cx, cast(cx, TYPE(I32), number), constant(cx, TYPE(I32), threads)));
}

Stmt sync_named(Ctx *cx, Expr number, int threads)
{
    return named_barrier(cx, "barrier.cta.sync.aligned.count", number, threads);
}

Stmt arrive_named(Ctx *cx, Expr number, int threads)
{
    return named_barrier(cx, "barrier.cta.arrive.aligned.count", number, threads);
}

Stmt fence_async_proxy(Ctx *cx)
{
    return nvvm_call(cx, "fence.proxy.async.shared_cta", (Exprs){0});
}
