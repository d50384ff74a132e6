#include "passes/plan/tiles/scales.h"

#include "passes/plan/tiles/predicated.h"

#include <math.h>

/* Adds the scales of the lane's rows or columns to `values`, and gives the position there of each register's. */
static int *add_lane_scales(Builder *b, const Matrix *matrix, const Layout *layout, int axis, const Corner *corner,
                            Expr lane, Expr k, Exprs *values)
{
    Ctx *cx = b->k.cx;
    int count = layout_count(layout, HELD_BY_REGISTER), start = values->count;
    int *which = NEW_ARRAY(cx, int, count);
    Expr zero = index_constant(cx, 0);
    Expr first = add(cx, corner->first[axis], layout_coordinate(cx, layout, axis, zero, lane));
    Exprs offsets = {0};
    for (int i = 0; i < count; i++) {
        Expr offset = layout_coordinate(cx, layout, axis, index_constant(cx, i), zero), inside[2];
        if (find_expr(offsets, offset) < 0) {
            Expr row = clamped_position(b, add(cx, first, offset), volume(cx, matrix->space.axes[ALONG_OUTER]));
            Map place = place_in_space(b, &matrix->space, corner->batch, (Expr[]){row, k}, inside);
            PUSH(cx, values, simplify(b->k.an, substitute(cx, matrix->value, &place)));
            PUSH(cx, &offsets, offset);
        }
        which[i] = start + find_expr(offsets, offset);
    }
    return which;
}

ScaledSums new_scaled_sums(Builder *b, const Scales *scales, const MatrixUnit *unit, const int pieces[2])
{
    ScaledSums scaled = {b, scales, .partial = new_accumulator(b, unit, pieces)};
    scaled.whole = scaled.partial;
    if (scales->depth)
        scaled.whole.sums = new_registers(b, "scaled_sums", TYPE(F32), register_count(&scaled.partial));
    return scaled;
}

void aim_scales(ScaledSums *scaled, const Layout *layout, const Corner *corner, Expr lane, int depth, int slots)
{
    Builder *b = scaled->builder;
    Ctx *cx = b->k.cx;
    const Matrix *of = scaled->scales->of;
    if (!scaled->scales->depth)
        return;
    scaled->run = new_iter(cx, "run", ceil_quotient(cx, volume(cx, of[!of[0].value].space.axes[ALONG_K]), depth));
    assume(b->k.an, less_equal(cx, 0, scaled->run.var));
    Exprs values = {0};
    for (int axis = 0; axis < 2; axis++)
        if (of[axis].value)
            scaled->which[axis] =
                add_lane_scales(b, &of[axis], layout, axis, corner, lane, mul(cx, scaled->run.var, depth), &values);
    scaled->source = (MatrixRun){.mask = boolean(cx, true), .fetch = plan_fetch(b, values, slots)};
}

Stmt clear_scaled_sums(const ScaledSums *scaled)
{
    Ctx *cx = scaled->builder->k.cx;
    return SEQ(cx, clear_sums(cx, &scaled->whole), scaled->scales->depth ? clear_sums(cx, &scaled->partial) : NULL);
}

static Map place_run(const ScaledSums *scaled, Expr run, int slot, Expr *is_inside)
{
    Kernel *k = &scaled->builder->k;
    Map place = {0};
    map_put(k->cx, &place, scaled->run.var, simplify(k->an, run));
    map_put(k->cx, &place, scaled->source.fetch.slot, index_constant(k->cx, slot));
    *is_inside = simplify(k->an, less(k->cx, run, scaled->run.extent));
    return place;
}

Stmt load_scales(const ScaledSums *scaled, Expr run, int slot, Expr is_wanted)
{
    if (!scaled->scales->depth)
        return nothing(scaled->builder->k.cx);
    Expr is_inside = NULL;
    Map place = place_run(scaled, run, slot, &is_inside);
    return issue_predicated(scaled->builder, &scaled->source, &place, both(scaled->builder->k.cx, is_wanted, is_inside))
        .issue;
}

Stmt add_scaled_sums(const ScaledSums *scaled, Expr run, int slot)
{
    Ctx *cx = scaled->builder->k.cx;
    if (!scaled->scales->depth)
        return nothing(scaled->builder->k.cx);
    Expr is_inside = NULL;
    Map place = place_run(scaled, run, slot, &is_inside);
    Exprs values = substitute_all(cx, scaled->source.fetch.values, &place);
    Exprs names = copy_exprs(cx, values);
    EACH (name, names)
        *name = new_data_var(cx, "scale", TYPE(F32));
    int each = scaled->partial.unit->registers[OPERAND_C];
    Stmts steps = {0};
    for (int first = 0; first < register_count(&scaled->whole); first += each) {
        Expr partial = vector_from(cx, scaled->partial.sums, first, each);
        Expr sums = vector_from(cx, scaled->whole.sums, first, each);
        Exprs factors = {0};
        for (int i = first; i < first + each; i++) {
            Expr a = scaled->which[0] ? names.at[scaled->which[0][i]] : NULL;
            Expr b = scaled->which[1] ? names.at[scaled->which[1][i]] : NULL;
            PUSH(cx, &factors, a && b ? mul(cx, a, b) : a ? a : b);
        }
        PUSH(cx, &steps,
             assign_element(cx, sums,
                            operation(cx, OP_FMA, (Expr[]){cast(cx, sums->type, partial), concat(cx, factors), sums})));
    }
    Stmt body = seq(cx, steps);
    for (int i = 0; i < values.count; i++)
        body = let(cx, names.at[i], if_then_else(cx, is_inside, values.at[i], constant(cx, TYPE(F32), 0)), body);
    return body;
}

Stmt apply_scales(const ScaledSums *scaled, Expr run, int slot)
{
    Ctx *cx = scaled->builder->k.cx;
    return SEQ(cx, add_scaled_sums(scaled, run, slot), scaled->scales->depth ? clear_sums(cx, &scaled->partial) : NULL);
}

ScalingCost scaling_cost(const Scales *scales, const MatrixUnit *unit, const int pieces[2])
{
    ScalingCost cost = {0};
    if (!scales->depth)
        return cost;
    double sums = pieces[0] * pieces[1] * unit->registers[OPERAND_C], products = 1;
    for (int axis = 0; axis < 2; axis++) {
        int own = pieces[axis] * unit_spread(unit, OPERAND_C, HELD_BY_REGISTER, axis);
        const Matrix *matrix = &scales->of[axis];
        double loads = matrix->value ? ceil((double)own / matrix->like_rows) : 0;
        cost.loads += loads;
        products *= loads;
    }
    cost.instructions = 3 * cost.loads + products + sums * (is_float(unit->types[OPERAND_C]) ? 1 : 3);
    return cost;
}
