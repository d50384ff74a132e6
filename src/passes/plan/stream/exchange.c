#include "passes/plan/stream/exchange.h"

#include "base/integer.h"
#include "passes/analysis/reducer.h"
#include "passes/plan/tiles/warpgroup.h"

typedef struct {
    Builder *builder;
    Team team;
    const Reducer *reducer;
    const Exprs *tuples;
    int count;
    int64_t threads, warp;
} Exchange;

/* Among `size` neighbouring ranks, which is at most `most`, whose lanes lie `stride` apart. */
static Stmt shuffle_among(const Exchange *x, Expr size, int64_t most, int64_t stride)
{
    Ctx *cx = x->builder->k.cx;
    Stmts steps = {0};
    for (int64_t distance = 1; distance < most; distance *= 2) {
        Stmts all = {0};
        for (int i = 0; i < x->count; i++)
            PUSH(cx, &all,
                 combine_lanes(cx, x->reducer, x->tuples[i], x->team.rank, distance, stride,
                               constant(cx, TYPE(U32), -1)));
        PUSH(cx, &steps, guarded(cx, less(cx, distance, size), seq(cx, all)));
    }
    return seq(cx, steps);
}

static Buffers new_partials(const Exchange *x, int64_t places)
{
    Buffers partials = {0};
    EACH (member, x->tuples[0])
        PUSH(x->builder->k.cx, &partials, new_shared(x->builder, "partials", (*member)->type, x->count * places, 8));
    return partials;
}

typedef enum { PUBLISH, TAKE, TAKE_IN } Transfer;

static Stmt transfer(const Exchange *x, Transfer kind, Buffers partials, Expr place)
{
    Ctx *cx = x->builder->k.cx;
    Stmts all = {0};
    for (int i = 0; i < x->count; i++) {
        Exprs own = x->tuples[i], shared = {0};
        EACH (buffer, partials)
            PUSH(cx, &shared,
                 vector_at(cx, *buffer, add(cx, place, i * ((*buffer)->shape.at[0]->integer / x->count)), 1));
        PUSH(cx, &all,
             kind == PUBLISH ? assign_elements(cx, shared, own)
             : kind == TAKE  ? assign_elements(cx, own, shared)
                             : store_combined(cx, x->reducer, own, own, shared));
    }
    return seq(cx, all);
}

/* Each warp of the team reads the warps' totals into its lanes, and shuffles again. */
static Stmt exchange_along(const Exchange *x)
{
    Ctx *cx = x->builder->k.cx;
    Stmt in_warp = shuffle_among(x, x->team.size, x->warp, 1);
    Expr is_wide = less(cx, x->warp, x->team.size), warps = floordiv(cx, x->team.size, x->warp);
    if (equals_int(is_wide, 0))
        return in_warp;
    Buffers partials = new_partials(x, x->threads / x->warp);
    Expr thread = x->builder->k.index[AXIS_THREAD_X];
    Stmt publish = transfer(x, PUBLISH, partials, floordiv(cx, thread, x->warp));
    Expr part = binary(cx, OP_BIT_AND, thread, sub(cx, warps, 1));
    Stmt take = transfer(x, TAKE, partials, add(cx, mul(cx, x->team.number, warps), part));
    Stmt between = SEQ(cx, guarded(cx, equal(cx, floormod(cx, thread, x->warp), 0), publish), barrier(cx), take,
                       shuffle_among(x, warps, x->threads / x->warp, 1));
    return SEQ(cx, in_warp, guarded(cx, is_wide, between));
}

static Stmt exchange_across(const Exchange *x, Expr needs_total)
{
    Ctx *cx = x->builder->k.cx;
    int64_t size = x->team.size->integer, teams = x->threads / size;
    int64_t in_warp = min_i64(max_i64(x->warp / teams, 1), size), parts = size / in_warp;
    Stmt shuffles = shuffle_among(x, x->team.size, in_warp, teams);
    if (parts == 1)
        return shuffles;
    Buffers partials = new_partials(x, parts * teams);
    Expr own = add(cx, mul(cx, floordiv(cx, x->team.rank, in_warp), teams), x->team.number);
    Stmt publish = guarded(cx, equal(cx, floormod(cx, x->team.rank, in_warp), 0), transfer(x, PUBLISH, partials, own));
    Expr part = new_index(cx, "part");
    Stmt next = transfer(x, TAKE_IN, partials, add(cx, mul(cx, add(cx, part, 1), teams), x->team.number));
    Stmt gather = SEQ(cx, transfer(x, TAKE, partials, x->team.number),
                      for_loop(cx, LOOP_SERIAL, part, index_constant(cx, parts - 1), next));
    return SEQ(cx, shuffles, publish, barrier(cx), guarded(cx, needs_total, gather));
}

Stmt exchange_in_cluster(Builder *b, Team team, int blocks, const Reducer *reducer, Exprs tuple, Buffers *workspaces)
{
    Ctx *cx = b->k.cx;
    Exchange x = {b, team, reducer, &tuple, .count = 1};
    Expr block = b->k.index[AXIS_BLOCK_X];
    Expr peer = add(cx, mul(cx, floordiv(cx, block, blocks), blocks), floormod(cx, team.rank, blocks));
    Exprs own = {0}, others = {0};
    EACH (member, tuple) {
        PUSH(cx, workspaces, new_workspace(b->planner, "partials", (*member)->type, b->k.extent[AXIS_BLOCK_X]));
        PUSH(cx, &own, vector_at(cx, LAST(*workspaces), block, 1));
        PUSH(cx, &others, vector_at(cx, LAST(*workspaces), peer, 1));
    }
    return SEQ(cx, guarded(cx, equal(cx, team.rank, 0), assign_elements(cx, own, tuple)), sync_cluster(cx),
               assign_elements(cx, tuple, others), shuffle_among(&x, index_constant(cx, blocks), blocks, 1));
}

Stmt exchange_in_team(Builder *b, Team team, const Reducer *reducer, const Exprs *tuples, int count, Expr needs_total)
{
    Exchange x = {b, team, reducer, tuples, count, b->k.extent[AXIS_THREAD_X]->integer, b->k.target->warp_lanes};
    return team.is_across ? exchange_across(&x, needs_total) : exchange_along(&x);
}
