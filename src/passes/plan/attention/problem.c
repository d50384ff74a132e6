#include "passes/plan/attention/problem.h"

#include "base/integer.h"
#include "passes/plan/model.h"

#include <math.h>

int padded_head(DType type, int elements)
{
    int line = LINE_BYTES / element_bytes(type), padded = VECTOR_BYTES;
    while (padded < elements && padded < line)
        padded *= 2;
    return (int)round_up(elements, padded);
}

int weight_operand(Planner *p, DType type)
{
    const MatrixUnit *unit = plain_unit(p->cx, p->target, type);
    return unit->instruction && layout_run(&unit->layouts[OPERAND_C], ALONG_N) == 1 ? OPERAND_B : OPERAND_A;
}

int score_loads(const Problem *problem)
{
    Exprs loads = {0};
    collect_loads(problem->planner->cx, problem->mask.open, &loads);
    int count = 0;
    EACH (load, loads)
        count += uses_var(*load, problem->a.keys.var);
    return count;
}

double score_instructions(const Problem *problem)
{
    enum { OF_SOFTMAX = 5 };
    return OF_SOFTMAX + fmin(problem->mask.shape->size + problem->mask.open->size - 2, 40);
}

/* Those that the masks depend on go outermost, so that a tile's rows see nearly the same keys. */
static Iters ordered_rows(Ctx *cx, const Attention *a, const Mask *mask)
{
    Iters parts[2] = {{0}, {0}};
    EACH (iter, a->rows) {
        bool is_outer = !is_int(iter->extent);
        EACH (limit, mask->limits)
            is_outer |= uses_var(limit->bound, iter->var);
        PUSH(cx, &parts[!is_outer], *iter);
    }
    return joined_iters(cx, parts[0], parts[1]);
}

static Outputs flat_outputs(const Problem *problem, Outputs outputs)
{
    Planner *p = problem->planner;
    Exprs exprs = output_exprs(p->cx, outputs);
    EACH (e, exprs)
        *e = simplify(p->host->an, replace_var(p->cx, flat_expr(p, *e), problem->a.is_empty, problem->mask.is_empty));
    return outputs_from(p->cx, exprs);
}

bool read_problem(Planner *p, const Attention *attention, Problem *problem)
{
    Ctx *cx = p->cx;
    Analyzer *an = p->host->an;
    Expr depth = volume(cx, attention->depth), width = volume(cx, attention->width);
    if (!is_int(depth) || !is_int(width))
        return decline(p, "the size of a head is not a constant");
    if (depth->integer > LARGEST_HEAD || width->integer > LARGEST_HEAD)
        return decline(p, "a head has more than %d elements", LARGEST_HEAD);
    *problem = (Problem){p, .a = *attention, .depth = (int)depth->integer, .width = (int)width->integer,
                         .part = new_iter(cx, "part", index_constant(cx, 1))};
    if (!read_mask(p, attention, &problem->mask))
        return false;
    Attention *a = &problem->a;
    a->rows = ordered_rows(cx, a, &problem->mask);
    problem->batches = simplify(an, volume(cx, a->batch));
    problem->rows = simplify(an, volume(cx, a->rows));
    int mark = facts_mark(an);
    assume_iters(cx, an, joined_iters(cx, joined_iters(cx, a->batch, a->rows), joined_iters(cx, a->depth, a->width)));
    a->outputs = flat_outputs(problem, a->outputs);
    a->row_outputs = flat_outputs(problem, a->row_outputs);
    a->least_peak = flat_expr(p, a->least_peak);
    a->offset = replace_var(cx, flat_expr(p, a->offset), a->is_empty, problem->mask.is_empty);
    a->query = replace_var(cx, flat_expr(p, a->query), a->is_empty, problem->mask.is_empty);
    assume_iter(cx, an, a->keys);
    a->counts = flat_expr(p, a->counts);
    a->key = flat_expr(p, a->key);
    a->value = flat_expr(p, a->value);
    forget_since(an, mark);
    return true;
}

static Matrix head_matrix(const Problem *problem, Iters outer, Iters inner, Expr value)
{
    MatrixSpace space = {problem->a.batch, {outer, inner}};
    return coalesced_matrix(problem->planner, problem->given, problem->trust, space, value);
}

/* A limit that moves with the row hides about half of the square at the end. */
static double shown_share(const Problem *problem)
{
    Planner *p = problem->planner;
    double share = 1;
    EACH (limit, problem->mask.limits) {
        double queries = 1;
        EACH (iter, problem->a.rows)
            queries *= uses_var(limit->bound, iter->var) ? likely_value(p, problem->typical, iter->extent) : 1;
        share *= limit->skips ? 1 - fmin(queries / problem->likely_keys, 1) / 2 : 1;
    }
    return share;
}

void pack_cached(Problem *problem)
{
    Planner *p = problem->planner;
    Ctx *cx = p->cx;
    Attention *a = &problem->a;
    Matrix *matrices[] = {&problem->key, &problem->value};
    Iters keys = {0};
    PUSH(cx, &keys, a->keys);
    for (int i = 0; i < COUNT_OF(matrices); i++) {
        Iters head = i ? a->width : a->depth, stored = joined_iters(cx, joined_iters(cx, a->batch, keys), head);
        Expr value = i ? a->value : a->key;
        if (is_vector_copy(matrices[i]) || is_gathered(matrices[i]) ||
            (i ? problem->width : problem->depth) * element_bytes(value->type) % VECTOR_BYTES)
            continue;
        Buffer workspace = new_workspace(p, i ? "packed_values" : "packed_keys", value->type, volume(cx, stored));
        Expr element = load(cx, workspace, EXPRS(cx, simplify(p->host->an, linear_position(cx, stored))));
        PUSH(cx, &problem->preparations,
             (Preparation){"pack", copy_stage(p, stored, element, value), .workspace = workspace});
        *matrices[i] = i ? head_matrix(problem, head, keys, element) : head_matrix(problem, keys, head, element);
    }
}

Problem measured_problem(const Problem *source, Expr given, Expr typical, Trust trust)
{
    Problem problem = *source;
    Planner *p = problem.planner;
    const Attention *a = &problem.a;
    problem.given = given;
    problem.typical = typical;
    problem.trust = trust;
    Iters keys = {0};
    PUSH(p->cx, &keys, a->keys);
    problem.query = head_matrix(&problem, a->rows, a->depth, a->query);
    problem.key = head_matrix(&problem, keys, a->depth, a->key);
    problem.value = head_matrix(&problem, a->width, keys, a->value);
    /* Reordered values keep no more keys together than the sums do. */
    if (problem.value.contiguous == ALONG_K && weight_operand(p, a->value->type) == OPERAND_B) {
        const MatrixUnit *unit = plain_unit(p->cx, p->target, a->value->type);
        problem.value.lanes = (int)min_i64(problem.value.lanes, layout_run(&unit->layouts[OPERAND_C], ALONG_M));
    }
    problem.likely_batches = likely_value(p, typical, problem.batches);
    problem.likely_rows = likely_value(p, typical, problem.rows);
    problem.likely_keys = likely_value(p, typical, a->keys.extent);
    problem.likely_share = shown_share(&problem);
    return problem;
}
