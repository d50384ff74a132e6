#include "passes/plan/contraction/scaled.h"

#include "passes/analysis/exact.h"
#include "passes/plan/tiles/unit.h"

/* Every chip has a unit as shallow as the first, and sums of float8 stay accurate over the second. */
enum { LEAST_SCALE_DEPTH = 32, MOST_SCALE_DEPTH = 128 };

/* The longest aligned runs along the iterator over which the value stays the same; 0 if they are too short to use. */
static int steady_run(Planner *p, const Stage *stage, Expr value, Iter iter)
{
    Ctx *cx = p->cx;
    Analyzer *an = p->host->an;
    for (int run = MOST_SCALE_DEPTH; run >= LEAST_SCALE_DEPTH; run /= 2) {
        Iter within = new_iter(cx, "within", index_constant(cx, run));
        int mark = facts_mark(an);
        assume_iter(cx, an, within);
        Expr moved = simplify(an, replace_var(cx, value, iter.var, add(cx, mul(cx, iter.var, run), within.var)));
        forget_since(an, mark);
        if (!uses_var(moved, within.var) && (stage->reduced.count == 1 || known_divisor(an, iter.extent) % run == 0))
            return run;
    }
    return 0;
}

static bool narrow_scaled(Planner *p, Expr factors[2])
{
    Expr bytes[2];
    for (int i = 0; i < 2; i++)
        bytes[i] = exactly_as(p->host, TYPE(I8), factors[i]);
    for (int i = 0; bytes[0] && bytes[1] && i < 2; i++)
        factors[i] = bytes[i];
    if (!(bytes[0] && bytes[1]) && !narrow_floats(p, factors))
        return false;
    const DType types[2] = {factors[0]->type, factors[1]->type};
    return !find_units(p->cx, p->target, types, (int[]){ALONG_K, ALONG_K}).at[0].is_opaque;
}

/* Reads the factors as two narrow ones, and scales that are steady along the reduced iterator at this position. */
static bool read_scaled_along(Planner *p, const Stage *stage, Exprs factors, int position, Product *product)
{
    Ctx *cx = p->cx;
    Iters reduced = stage->reduced;
    Iter last = reduced.at[position];
    *product = (Product){.scale_depth = MOST_SCALE_DEPTH};
    for (int i = 0; i < reduced.count; i++)
        if (i != position)
            PUSH(cx, &product->depth, reduced.at[i]);
    PUSH(cx, &product->depth, last);
    Exprs scales = {0}, varying = {0};
    EACH (factor, factors) {
        int run = steady_run(p, stage, *factor, last);
        PUSH(cx, run ? &scales : &varying, *factor);
        product->scale_depth = run && run < product->scale_depth ? run : product->scale_depth;
    }
    if (varying.count != 2)
        return false;
    for (int i = 0; i < 2; i++)
        product->factors[i] = varying.at[i];
    if (!sort_product_iters(p, stage->spatial, product))
        return false;
    EACH (scale, scales) {
        int side = uses_any_var(*scale, vars_of(cx, product->outer[1]));
        if (side && uses_any_var(*scale, vars_of(cx, product->outer[0])))
            return false;
        product->scales[side] = product->scales[side] ? mul(cx, product->scales[side], *scale) : *scale;
    }
    return narrow_scaled(p, product->factors);
}

bool separate_scales(Planner *p, const Stage *stage, Exprs factors, Product *product)
{
    int mark = facts_mark(p->host->an);
    assume_iters(p->cx, p->host->an, joined_iters(p->cx, stage->spatial, stage->reduced));
    bool is_read = false;
    for (int i = stage->reduced.count - 1; i >= 0 && factors.count > 2 && !is_read; i--)
        is_read = read_scaled_along(p, stage, factors, i, product);
    forget_since(p->host->an, mark);
    return is_read;
}
