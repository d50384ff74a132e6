#include "passes/plan/tiles/pipe.h"

typedef enum { FULL, EMPTY } BarrierKind;

Expr pipe_slot(Ctx *cx, const Pipe *pipe, Expr number)
{
    return floormod(cx, number, pipe->slots);
}

static Expr barrier_of(Ctx *cx, const Pipe *pipe, BarrierKind kind, Expr number)
{
    return address_of(cx, pipe->barriers, EXPRS(cx, add(cx, pipe_slot(cx, pipe, number), (int64_t)kind * pipe->slots)));
}

Expr full_barrier(Ctx *cx, const Pipe *pipe, Expr number)
{
    return barrier_of(cx, pipe, FULL, number);
}

static Expr word(Ctx *cx, int64_t value)
{
    return constant(cx, TYPE(I32), value);
}

Pipe new_pipe(Builder *b, int slots, int blocks, int commits, int warps)
{
    Ctx *cx = b->k.cx;
    Pipe pipe = {new_shared(b, "mbarriers", TYPE(U64), INT64_C(2) * slots, sizeof(uint64_t)), slots, .blocks = blocks};
    /* LLVM may compute a block's address in every lane, so each has a rank that exists. */
    pipe.peer = name_index(b, "peer", floormod(cx, b->k.index[AXIS_THREAD_X], blocks));
    Expr slot = new_index(cx, "slot");
    Stmt inits[2];
    for (BarrierKind kind = FULL; kind <= EMPTY; kind++)
        inits[kind] =
            nvvm_call(cx, "mbarrier.init.shared",
                      EXPRS(cx, barrier_of(cx, &pipe, kind, slot), word(cx, kind ? warps * blocks : commits)));
    pipe.setup = for_loop(cx, LOOP_SERIAL, slot, index_constant(cx, slots), seq_from(cx, inits, 2));
    return pipe;
}

Stmt open_pipes(Ctx *cx, const Warpgroups *place, int blocks, Stmt setups)
{
    Stmt publish = nvvm_call(cx, "fence.mbarrier_init.release.cluster", (Exprs){0});
    Expr is_first = both(cx, equal(cx, place->group, 0), equal(cx, place->warp, 0));
    Stmt meet = blocks == 1 ? barrier(cx) : sync_cluster(cx);
    return SEQ(cx, guarded(cx, is_first, in_one_lane(cx, SEQ(cx, setups, publish))), meet);
}

/* An mbarrier starts as if a phase of parity 1 had just ended, which makes the slots free at first. */
static Stmt await_barrier(Ctx *cx, const Pipe *pipe, BarrierKind kind, Expr number)
{
    Expr parity = cast(cx, TYPE(I32), floormod(cx, add(cx, floordiv(cx, number, pipe->slots), (int)kind), 2));
    Expr has_ended = machine(cx, TYPE(BOOL), "llvm.nvvm.mbarrier.try.wait.parity.scope.cta.space.cta",
                             EXPRS(cx, barrier_of(cx, pipe, kind, number), parity));
    return make_stmt(
        cx,
        (struct StmtNode){.kind = STMT_WHILE, .branch.condition = unary(cx, OP_NOT, has_ended), .body = nothing(cx)});
}

Stmt acquire_slot(Ctx *cx, const Pipe *pipe, Expr number)
{
    return await_barrier(cx, pipe, EMPTY, number);
}

Stmt await_slot(Ctx *cx, const Pipe *pipe, Expr number)
{
    return await_barrier(cx, pipe, FULL, number);
}

Stmt commit_bytes(Ctx *cx, const Pipe *pipe, Expr number, int64_t bytes)
{
    return nvvm_call(cx, "mbarrier.arrive.expect.tx.scope.cta.space.cta",
                     EXPRS(cx, full_barrier(cx, pipe, number), word(cx, bytes)));
}

static Stmt arrive_here(Ctx *cx, Expr barrier)
{
    return nvvm_call(cx, "mbarrier.arrive.scope.cta.space.cta", EXPRS(cx, barrier, word(cx, 1)));
}

Stmt commit_stores_to_slot(Ctx *cx, const Pipe *pipe, Expr number)
{
    return arrive_here(cx, full_barrier(cx, pipe, number));
}

Stmt commit_copies_to_slot(Ctx *cx, const Pipe *pipe, Expr number)
{
    return nvvm_call(cx, "cp.async.mbarrier.arrive.noinc.shared", EXPRS(cx, full_barrier(cx, pipe, number)));
}

Stmt close_pipe(Ctx *cx, const Pipe *pipe, Expr next_number)
{
    Expr slot = new_index(cx, "slot");
    return for_loop(cx, LOOP_SERIAL, slot, index_constant(cx, pipe->blocks > 1 ? pipe->slots : 0),
                    acquire_slot(cx, pipe, add(cx, next_number, slot)));
}

/* A release publishes no writes, so it keeps PTX's default scope. The cluster's would cost a fence of all memory. */
Stmt release_slot(Ctx *cx, const Pipe *pipe, Expr number, Expr lane)
{
    Expr own = barrier_of(cx, pipe, EMPTY, number);
    if (pipe->blocks == 1)
        return guarded(cx, equal(cx, lane, 0), arrive_here(cx, own));
    Expr of_block =
        machine(cx, TYPE(POINTER), "llvm.nvvm.mapa.shared.cluster", EXPRS(cx, own, cast(cx, TYPE(I32), pipe->peer)));
    return guarded(cx, less(cx, lane, pipe->blocks),
                   nvvm_call(cx, "mbarrier.arrive.scope.cta.space.cluster", EXPRS(cx, of_block, word(cx, 1))));
}
