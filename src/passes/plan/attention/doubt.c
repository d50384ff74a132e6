/* Whether the keys that were left out may have weight after all. */
#include "base/integer.h"
#include "passes/plan/attention/softmax.h"

#include <math.h>

/* So many powers of two below a peak, a weight is 0. */
#define NEGLIGIBLE 150.0

/* The warp reads its rows' queries again, a run in each lane. */
static Stmt doubt_large_queries(const Softmax *softmax)
{
    const Share *share = softmax->share;
    Builder *b = share->builder;
    Ctx *cx = b->k.cx;
    const Matrix *query = &share->problem->query;
    Matrix by_rows = *query;
    by_rows.contiguous = ALONG_K;
    MatrixRun run = plan_matrix_run(b, &by_rows, query->contiguous == ALONG_K ? query->lanes : 1, 1);
    int lanes = b->k.target->warp_lanes, runs = share->problem->depth / run.run.lanes;
    int rows = softmax->row_count * (lanes >> __builtin_popcount((unsigned)softmax->row_lanes));
    Iter round = new_iter(cx, "round", index_constant(cx, ceil_div((int64_t)rows * runs, lanes)));
    assume_iter(cx, b->k.an, round);
    Expr number = add(cx, mul(cx, round.var, lanes), share->lane), inside[2];
    Expr first = add(cx, share->first_row, mul(cx, floordiv(cx, softmax->rows[0].in_tile, rows), rows));
    const Expr position[2] = {add(cx, first, floordiv(cx, number, runs)), floormod(cx, number, runs)};
    Map place = place_in_space(b, &run.space, share->batch, position, inside);
    Expr largest = real_constant(cx, TYPE(F32), 0), doubt = doubt_register(share);
    EACH (value, run.fetch.values)
        largest = larger_of(cx, largest, unary(cx, OP_ABS, cast(cx, TYPE(F32), *value)));
    Stmt look = SEQ(cx, issue_fetch(cx, &run.fetch, boolean(cx, true)),
                    guarded(cx, less(cx, real_constant(cx, TYPE(F32), share->problem->mask.largest_query), largest),
                            assign_element(cx, doubt, constant(cx, doubt->type, 1))));
    return for_loop(cx, LOOP_SERIAL, round.var, round.extent,
                    substitute_stmt(cx, guarded(cx, both(cx, inside[ALONG_OUTER], run.mask), look), &place));
}

Stmt weigh_doubt(const Softmax *softmax)
{
    const Kernel *k = &softmax->share->builder->k;
    Ctx *cx = k->cx;
    const Problem *problem = softmax->share->problem;
    Expr doubts = boolean(cx, false), doubt = doubt_register(softmax->share);
    for (int row = 0; row < softmax->row_count; row++) {
        Expr lead = sub(cx, row_state(softmax, row, ROW_PEAK), real_constant(cx, TYPE(F32), problem->mask.ceiling));
        doubts = either(cx, doubts,
                        both(cx, softmax->rows[row].is_inside,
                             less(cx, lead, real_constant(cx, TYPE(F32), NEGLIGIBLE / problem->a.rate))));
    }
    return SEQ(cx, assign_element(cx, doubt, doubts),
               isfinite(problem->mask.largest_query) ? doubt_large_queries(softmax) : NULL,
               combine_in_warp(cx, larger_of, doubt, k->target->warp_lanes - 1));
}

Stmt share_doubt(const Share *share, Expr warp, int warps, Stmt meet)
{
    Builder *b = share->builder;
    Ctx *cx = b->k.cx;
    Buffer doubts = new_shared(b, "doubts", TYPE(I32), warps, VECTOR_BYTES);
    Expr doubt = doubt_register(share);
    Expr any = doubt;
    for (int i = 0; i < warps; i++)
        any = maximum(cx, any, vector_from(cx, doubts, i, 1));
    return SEQ(cx, guarded(cx, equal(cx, share->lane, 0), assign_element(cx, vector_at(cx, doubts, warp, 1), doubt)),
               meet, assign_element(cx, doubt, any));
}
