/* After the last tile: the rows' totals, and the outputs. */
#include "passes/plan/attention/uncounted.h"

#include <math.h>

/* The peak and the mass become the source's, and ROW_SHRINK what the mixes still lack. */
static Stmt settle_row(const Softmax *softmax, int row)
{
    Ctx *cx = softmax->share->builder->k.cx;
    const Attention *a = &softmax->share->problem->a;
    const Map *place = &softmax->rows[row].place;
    Expr peak = row_state(softmax, row, ROW_PEAK), mass = row_state(softmax, row, ROW_MASS);
    Expr factor = row_state(softmax, row, ROW_SHRINK);
    Expr offset = replace_var(cx, substitute(cx, a->offset, place), a->peak, peak);
    return SEQ(cx, combine_in_warp(cx, sum_of, mass, softmax->row_lanes),
               assign_element(cx, peak, maximum(cx, substitute(cx, a->least_peak, place), peak)),
               assign_element(cx, factor, weight_of(cx, a, row_state(softmax, row, ROW_REFERENCE), offset)),
               assign_element(cx, mass, mul(cx, mass, factor)));
}

static Expr in_row(const Softmax *softmax, int row, Expr e)
{
    Ctx *cx = softmax->share->builder->k.cx;
    const Attention *a = &softmax->share->problem->a;
    e = replace_var(cx, substitute(cx, e, &softmax->rows[row].place), a->peak, row_state(softmax, row, ROW_PEAK));
    return replace_var(cx, e, a->mass, row_state(softmax, row, ROW_MASS));
}

static Stmt store_row_outputs(const Softmax *softmax, int row)
{
    Ctx *cx = softmax->share->builder->k.cx;
    Exprs exprs = output_exprs(cx, softmax->share->problem->a.row_outputs);
    EACH (e, exprs)
        *e = in_row(softmax, row, *e);
    Stage stage = {STAGE_MAP, .loc = cx->here, .outputs = outputs_from(cx, exprs)};
    return guarded(cx, both(cx, equal(cx, softmax->first_key, 0), softmax->rows[row].is_inside),
                   point_code(cx, &stage));
}

/* A row's elements share the reciprocal of its mass. */
static Expr with_reciprocals(Ctx *cx, Expr e, const Attention *a)
{
    if (!uses_var(e, a->mix) || !e->count)
        return e;
    Expr *operands = NEW_ARRAY(cx, Expr, e->count);
    for (int i = 0; i < e->count; i++)
        operands[i] = with_reciprocals(cx, e->args[i], a);
    if (e->op == OP_DIV && same_type(e->type, TYPE(F32)) && uses_var(operands[1], a->mass) &&
        !uses_var(operands[1], a->mix))
        return mul(cx, operands[0], binary(cx, OP_DIV, constant(cx, e->type, 1), operands[1]));
    return with_operands(cx, e, operands);
}

static bool uses_totals(const Attention *a, Expr e)
{
    return uses_var(e, a->mix) || uses_var(e, a->mass) || uses_var(e, a->peak);
}

/* The smallest float32 part of `e` that holds all its uses of the totals; NULL if there is none. */
static Expr normalized_part(const Attention *a, Expr e)
{
    Expr only = NULL;
    int count = 0;
    for (int i = 0; i < e->count; i++) {
        count += uses_totals(a, e->args[i]) && e->args[i] != only;
        only = uses_totals(a, e->args[i]) ? e->args[i] : only;
    }
    Expr inner = count == 1 && e->op != OP_SELECT ? normalized_part(a, only) : NULL;
    return inner ? inner : is_float(e->type) && element_bytes(e->type) <= 4 ? e : NULL;
}

/* If the outputs take the totals only through one value that needs no more than the row, the mixes become that. */
static Stmt normalize_in_registers(const Softmax *softmax, Exprs *outputs, Expr sum)
{
    Ctx *cx = softmax->share->builder->k.cx;
    const Attention *a = &softmax->share->problem->a;
    Expr part = NULL;
    EACH (e, *outputs)
        part = !part && uses_var(*e, a->mix) ? normalized_part(a, *e) : part;
    if (!part || uses_any_var(part, vars_of(cx, a->width)))
        return NULL;
    Exprs rest = {0};
    EACH (e, *outputs) {
        PUSH(cx, &rest, replace_expr(cx, *e, part, cast(cx, part->type, sum)));
        bool is_guarded = (e - outputs->at) % OUTPUT_EXPRS == OUTPUT_GUARD && !equals_int(*e, 1);
        if (uses_totals(a, LAST(rest)) || (is_guarded && part->reads_memory))
            return NULL;
    }
    *outputs = rest;
    Stmts steps = {0};
    for (int row = 0; row < softmax->row_count; row++) {
        Expr value = in_row(softmax, row, part);
        Exprs mixes = registers_in_row(softmax, softmax->mixes, row);
        EACH (mix, mixes)
            PUSH(cx, &steps,
                 assign_element(cx, *mix,
                                replace_var(cx, value, a->mix, mul(cx, *mix, row_state(softmax, row, ROW_SHRINK)))));
    }
    return seq(cx, steps);
}

/* Otherwise the drain's threads read the rows' totals from shared memory. */
static Stmt publish_totals(const Softmax *softmax, Exprs *outputs, Expr sum)
{
    static const RowState kept[] = {ROW_PEAK, ROW_MASS, ROW_SHRINK};
    const Share *share = softmax->share;
    Ctx *cx = share->builder->k.cx;
    const Attention *a = &share->problem->a;
    Expr in_tile = floormod(cx, linear_position(cx, a->rows), share->blocking.rows);
    Stmts stores = {0};
    Map values = {0};
    for (int i = 0; i < COUNT_OF(kept); i++) {
        Buffer totals = new_shared(share->builder, "totals", TYPE(F32), share->blocking.rows, VECTOR_BYTES);
        for (int row = 0; row < softmax->row_count; row++)
            PUSH(cx, &stores,
                 assign_element(cx, vector_at(cx, totals, softmax->rows[row].in_tile, 1),
                                row_state(softmax, row, kept[i])));
        Expr total = vector_at(cx, totals, in_tile, 1);
        map_put(cx, &values, (Expr[]){a->peak, a->mass, a->mix}[i],
                kept[i] == ROW_SHRINK ? mul(cx, sum, total) : total);
    }
    *outputs = substitute_all(cx, *outputs, &values);
    return guarded(cx, equal(cx, softmax->first_key, 0), seq(cx, stores));
}

Stmt finish_softmax(const Softmax *softmax, const Drain *drain, Expr first_row)
{
    const Share *share = softmax->share;
    Builder *b = share->builder;
    Ctx *cx = b->k.cx;
    const Attention *a = &share->problem->a;
    Stmts steps = {0};
    for (int row = 0; row < softmax->row_count; row++)
        PUSH(cx, &steps, SEQ(cx, mend_row(softmax, row), settle_row(softmax, row), store_row_outputs(softmax, row)));

    Exprs outputs = output_exprs(cx, a->outputs);
    EACH (e, outputs)
        *e = with_reciprocals(cx, replace_var(cx, *e, share->problem->part.var, share->part), a);
    Expr sum = new_data_var(cx, "mix", TYPE(F32));
    Stmt normalize = normalize_in_registers(softmax, &outputs, sum);
    PUSH(cx, &steps, normalize ? normalize : SEQ(cx, drain->barrier, publish_totals(softmax, &outputs, sum)));

    MatrixSpace space = {.batch = a->batch};
    space.axes[softmax->row_axis] = a->rows;
    space.axes[1 - softmax->row_axis] = a->width;
    Sink sink = arrange_sink(b->planner, space, outputs, sum);
    Corner corner = {share->batch, {index_constant(cx, 0), index_constant(cx, 0)}};
    corner.first[softmax->row_axis] = add(cx, share->first_row, first_row);
    return SEQ(cx, seq(cx, steps), drain_tile(b, &sink, drain, &corner));
}
