/* Blocks that share a row's keys each leave a peak, a mass and a mix, which a reduction merges. */
#include "passes/plan/attention/problem.h"

#include <math.h>

enum { PEAK, MASS, MIX, MEMBERS };

Expr weight_of(Ctx *cx, const Attention *a, Expr score, Expr offset)
{
    return unary(cx, OP_EXP2, mul(cx, sub(cx, score, offset), real_constant(cx, TYPE(F32), a->rate)));
}

Expr finite_peak(Ctx *cx, Expr peak)
{
    return if_then_else(cx, equal(cx, peak, real_constant(cx, peak->type, -INFINITY)), constant(cx, peak->type, 0),
                        peak);
}

static Reducer merging_reducer(Ctx *cx, const Attention *a)
{
    Reducer reducer = {0};
    for (int i = 0; i < MEMBERS; i++) {
        PUSH(cx, &reducer.left, new_data_var(cx, "x", TYPE(F32)));
        PUSH(cx, &reducer.right, new_data_var(cx, "y", TYPE(F32)));
    }
    const Expr *x = reducer.left.at, *y = reducer.right.at;
    Expr peak = maximum(cx, x[PEAK], y[PEAK]);
    Expr of_x = weight_of(cx, a, x[PEAK], finite_peak(cx, peak)),
         of_y = weight_of(cx, a, y[PEAK], finite_peak(cx, peak));
    PUSH(cx, &reducer.results, peak);
    for (int i = MASS; i < MEMBERS; i++)
        PUSH(cx, &reducer.results, add(cx, mul(cx, x[i], of_x), mul(cx, y[i], of_y)));
    return reducer;
}

/* A row's own outputs are stored by the first point of its width. */
static Outputs merged_outputs(const Problem *problem, Exprs results)
{
    Ctx *cx = problem->planner->cx;
    const Attention *a = &problem->a;
    Expr peak = maximum(cx, a->least_peak, results.at[PEAK]);
    Expr factor = weight_of(cx, a, results.at[PEAK], replace_var(cx, a->offset, a->peak, peak));
    Map values = {0};
    map_put(cx, &values, a->peak, peak);
    map_put(cx, &values, a->mass, mul(cx, results.at[MASS], factor));
    map_put(cx, &values, a->mix, mul(cx, results.at[MIX], factor));
    Outputs outputs = a->outputs;
    outputs.capacity = 0;
    EACH (output, a->row_outputs)
        PUSH(cx, &outputs,
             (Output){output->target, output->value,
                      both(cx, equal(cx, linear_position(cx, a->width), 0), output->guard)});
    return substitute_outputs(cx, outputs, &values);
}

const Stage *split_keys(Problem *problem, Expr parts, Buffers *workspaces)
{
    static const char *const names[] = {"partial_peaks", "partial_masses", "partial_mixes"};
    Planner *p = problem->planner;
    Ctx *cx = p->cx;
    Attention *a = &problem->a;
    Stage *stage = NEW(cx, Stage);
    *stage = (Stage){STAGE_REDUCTION, p->group.at[0]->name, p->group.at[0]->loc, .condition = boolean(cx, true),
                     .chooser = -1};
    problem->part = new_iter(cx, "part", parts);
    PUSH(cx, &stage->reduced, problem->part);
    Iters rows = joined_iters(cx, a->batch, a->rows);
    stage->spatial = joined_iters(cx, rows, a->width);
    stage->reducer = merging_reducer(cx, a);
    Outputs partials = {0};
    const Expr values[] = {a->peak, a->mass, a->mix};
    for (int i = 0; i < MEMBERS; i++) {
        Iters stored = joined_iters(cx, stage->reduced, i == MIX ? stage->spatial : rows);
        PUSH(cx, workspaces, new_workspace(p, names[i], TYPE(F32), volume(cx, stored)));
        PUSH(cx, &stage->terms,
             load(cx, LAST(*workspaces), EXPRS(cx, simplify(p->host->an, linear_position(cx, stored)))));
        PUSH(cx, &stage->results, new_data_var(cx, values[i]->name, TYPE(F32)));
        PUSH(cx, &stage->identities, real_constant(cx, TYPE(F32), i == PEAK ? -INFINITY : 0));
        PUSH(cx, &partials, (Output){LAST(stage->terms), values[i], boolean(cx, true)});
    }
    stage->inits = stage->identities;
    stage->outputs = merged_outputs(problem, stage->results);

    a->least_peak = stage->identities.at[PEAK];
    a->offset = finite_peak(cx, a->peak);
    a->row_outputs = (Outputs){partials.at, MIX, 0};
    a->outputs = (Outputs){partials.at + MIX, 1, 0};
    return stage;
}
