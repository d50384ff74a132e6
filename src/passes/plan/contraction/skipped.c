#include "passes/plan/contraction/skipped.h"

#include "passes/plan/fetch.h"
#include "passes/plan/graph/stage.h"

enum { FALLBACK_THREADS = 256, FALLBACK_BLOCKS_EACH = 4 };

static Iters factor_iters(Ctx *cx, const Product *product, int side)
{
    return joined_iters(cx, joined_iters(cx, product->batch, product->outer[side]), product->depth);
}

static bool can_evaluate(Planner *p, const Product *product, int side, Expr mask)
{
    int mark = facts_mark(p->host->an);
    assume_iters(p->cx, p->host->an, factor_iters(p->cx, product, side));
    bool is_defined = is_always_defined(p->host, mask);
    assume(p->host->an, mask);
    is_defined = is_defined && is_always_defined(p->host, product->factors[side]);
    forget_since(p->host->an, mark);
    return is_defined;
}

bool mask_factors(Planner *p, Product *product, Expr condition)
{
    Ctx *cx = p->cx;
    Exprs clauses = clauses_of(cx, condition);
    Expr masks[2] = {boolean(cx, true), boolean(cx, true)};
    bool is_exposed[2] = {false, false};
    EACH (clause, clauses) {
        bool uses[2];
        for (int side = 0; side < 2; side++)
            uses[side] = uses_any_var(*clause, vars_of(cx, product->outer[side]));
        if (uses[0] && uses[1])
            return decline(p, "which terms count depends on both the row and the column");
        for (int side = 0; side < 2; side++) {
            is_exposed[side] |= uses[1 - side];
            masks[side] = uses[1 - side] ? masks[side] : both(cx, masks[side], *clause);
        }
    }
    for (int side = 0; side < 2; side++) {
        if (is_exposed[side] && !can_evaluate(p, product, side, masks[side]))
            return decline(p, "a factor may be out of bounds in the terms that are skipped");
        product->factors[side] = zero_unless(cx, masks[side], product->factors[side]);
        product->must_be_finite[side] = is_exposed[side] && is_float(product->factors[side]->type);
    }
    return true;
}

static Expr flag_element(Ctx *cx, Buffer flag, int side)
{
    return load(cx, flag, EXPRS(cx, index_constant(cx, side)));
}

static Expr are_finite(Ctx *cx, const Product *product, Buffer flag)
{
    Expr all = boolean(cx, true);
    for (int side = 0; side < 2; side++)
        all = product->must_be_finite[side] ? both(cx, all, equal(cx, flag_element(cx, flag, side), 0)) : all;
    return all;
}

Buffer guard_with_flag(Planner *p, Product *product)
{
    Ctx *cx = p->cx;
    if (!product->must_be_finite[0] && !product->must_be_finite[1])
        return NULL;
    Buffer flag = scratch_buffer(cx, "is_not_finite", TYPE(I32), SCOPE_GLOBAL, EXPRS(cx, index_constant(cx, 2)));
    EACH (output, product->outputs)
        output->guard = both(cx, are_finite(cx, product, flag), output->guard);
    return flag;
}

static Stmt set_flag(Planner *p, const Product *product, Buffer flag, int side)
{
    Ctx *cx = p->cx;
    Expr value = cast(cx, TYPE(F32), product->factors[side]);
    value = element_bytes(product->factors[side]->type) > 4 ? product->factors[side] : value;
    Iters used = iters_used_by(cx, factor_iters(cx, product, side), value);
    Stage *stage = reduction_stage(p, (Iters){0}, used,
                                   cast(cx, TYPE(I32), unary(cx, OP_NOT, unary(cx, OP_ISFINITE, value))), OP_BIT_OR);
    stage->outputs = outputs_from(cx, EXPRS(cx, flag_element(cx, flag, side), stage->results.at[0], boolean(cx, true)));
    return plan_lone_reduction(p, "scan", boolean(cx, true), flat_stage(p, stage));
}

/* Few blocks, since nearly always they only read the flag. */
static Stmt term_by_term(Planner *p, const Stage *stage, Expr is_needed)
{
    Ctx *cx = p->cx;
    Builder *b = start_kernel(p, "exact", boolean(cx, true), TRUST_NOTHING);
    Expr blocks = mul(cx, processor_count(p), FALLBACK_BLOCKS_EACH), threads = mul(cx, blocks, FALLBACK_THREADS);
    Expr first = mul(cx, launch_along(b, AXIS_BLOCK_X, blocks), FALLBACK_THREADS);
    first = add(cx, first, launch_along(b, AXIS_THREAD_X, index_constant(cx, FALLBACK_THREADS)));
    Expr sum = new_register(b, "sum", stage->results.at[0]->type);

    Stmt body = guarded(cx, stage->condition, assign_element(cx, sum, add(cx, sum, stage->terms.at[0])));
    body = in_loops(cx, stage->reduced, body);
    Stmt stores = store_outputs(b, stage->outputs.count, output_exprs(cx, stage->outputs));
    body = SEQ(cx, assign_element(cx, sum, stage->inits.at[0]), body, let(cx, stage->results.at[0], sum, stores));

    Expr round = new_index(cx, "round"), position = add(cx, mul(cx, round, threads), first),
         points = volume(cx, stage->spatial);
    Map place = {0};
    place_iters(cx, stage->spatial, position, &place);
    body = guarded(cx, less(cx, position, points), substitute_stmt(cx, body, &place));
    Expr rounds = floordiv(cx, add(cx, points, sub(cx, threads, 1)), threads);
    return close_kernel(b, guarded(cx, is_needed, for_loop(cx, LOOP_SERIAL, round, rounds, body)));
}

Stmt with_exact_fallback(Planner *p, const Product *product, Buffer flag, Stmt kernels)
{
    Ctx *cx = p->cx;
    Stmt scans[2] = {NULL, NULL};
    for (int side = 0; side < 2; side++)
        scans[side] = product->must_be_finite[side] ? set_flag(p, product, flag, side) : NULL;
    Stmt exact =
        term_by_term(p, flat_stage(p, p->group.at[0]), flat_expr(p, unary(cx, OP_NOT, are_finite(cx, product, flag))));
    return allocate(cx, flat_buffer(p->host, flag), SEQ(cx, scans[0], scans[1], kernels, exact));
}
