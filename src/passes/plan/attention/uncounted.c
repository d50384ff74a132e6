#include "passes/plan/attention/uncounted.h"

#include "passes/plan/attention/linear_test.h"
#include "passes/plan/graph/stage.h"

#include <stdlib.h>

enum { MAX_SLOPE = 1 << 16 };

/* Holds if the condition does for some value of the iterator, and only then unless this clears `is_exact`. */
static Expr for_any_row(Planner *p, Iter row, Expr condition, bool *is_exact)
{
    Ctx *cx = p->cx;
    Exprs clauses = clauses_of(cx, condition);
    VEC(LinearTest) tests = {0};
    PUSH(cx, &tests, (LinearTest){index_constant(cx, -1), -1, 1});
    PUSH(cx, &tests, (LinearTest){mul(cx, row.extent, -1), 1, 1});
    Expr result = boolean(cx, true);
    EACH (clause, clauses) {
        LinearTest test = as_linear_test(p->host, *clause, row.var);
        if (!uses_var(*clause, row.var))
            result = both(cx, result, *clause);
        else if (test.period == 1 && llabs(test.slope) <= MAX_SLOPE && is_always_defined(p->host, test.start))
            PUSH(cx, &tests, test);
        else
            *is_exact = false;
    }
    /* Each lower bound on the row must leave room below each upper one. */
    EACH (lower, tests)
        EACH (upper, tests) {
            if (lower->slope > 0 || upper->slope < 0)
                continue;
            *is_exact &= lower->slope == -1 || upper->slope == 1;
            Expr excess = add(cx, mul(cx, add(cx, lower->start, 1), upper->slope),
                              mul(cx, add(cx, upper->start, 1), -lower->slope));
            result = both(cx, result, less_equal(cx, excess, 0));
        }
    return simplify(p->host->an, result);
}

bool guard_factors(Planner *p, Attention *a)
{
    Ctx *cx = p->cx;
    Analyzer *an = p->host->an;
    int mark = facts_mark(an);
    assume_iters(cx, an, joined_iters(cx, a->depth, (Iters){&a->keys, 1, 0}));
    Expr has_rows = a->counts;
    bool is_exact = true;
    EACH (row, a->rows)
        has_rows = uses_var(has_rows, row->var) ? for_any_row(p, *row, has_rows, &is_exact) : has_rows;
    a->key = zero_unless(cx, has_rows, a->key);
    a->value = zero_unless(cx, has_rows, a->value);
    bool can_read = is_exact || (is_always_defined(p->host, a->key) && is_always_defined(p->host, a->value));
    Expr zero = constant(cx, a->query->type, 0);
    if (!is_always_defined(p->host, a->query))
        a->query = if_then_else(cx, a->is_empty, zero, a->query);
    forget_since(an, mark);
    return can_read || decline(p, "a key that no query counts may be out of bounds");
}

/* Leaves the weight of the row and the key in `held`. */
static Stmt weigh_key(const Softmax *softmax, int row, Expr held)
{
    Ctx *cx = softmax->share->builder->k.cx;
    const Attention *a = &softmax->share->problem->a;
    const Mask *mask = &softmax->share->problem->mask;
    Map values = {0};
    map_put(cx, &values, mask->shaped, replace_var(cx, mask->shape, a->dot, held));
    EACH (limit, mask->limits)
        map_put(cx, &values, limit->test,
                limit->is_upper ? less(cx, a->keys.var, limit->bound) : less_equal(cx, limit->bound, a->keys.var));
    Iter element = new_iter(cx, "element", volume(cx, a->depth));
    Map place = {0};
    place_iters(cx, a->depth, element.var, &place);
    Expr term = substitute(cx, mul(cx, cast(cx, TYPE(F32), a->query), cast(cx, TYPE(F32), a->key)), &place);
    /* A score may round otherwise here than in its tile, and a huge one must not outgrow the peak by that. */
    Expr score = minimum(cx, row_state(softmax, row, ROW_PEAK), substitute(cx, mask->edge, &values));
    return SEQ(
        cx, assign_element(cx, held, constant(cx, held->type, 0)),
        for_loop(cx, LOOP_SERIAL, element.var, element.extent, assign_element(cx, held, add(cx, held, term))),
        assign_element(cx, held, weight_of(cx, a, score, finite_peak(cx, row_state(softmax, row, ROW_REFERENCE)))));
}

Stmt mend_row(const Softmax *softmax, int row)
{
    const Share *share = softmax->share;
    Ctx *cx = share->builder->k.cx;
    const Attention *a = &share->problem->a;
    if (!uses_any_var(a->counts, vars_of(cx, a->rows)))
        return NULL;
    Expr weight = new_register(share->builder, "weight", TYPE(F32));
    Stmts clears = {0}, additions = {0};
    Expr total = NULL;
    for (int i = 0; i < register_count(softmax->mixes); i++) {
        Cell cell = cell_of(softmax, softmax->mixes, i);
        if (cell.row != softmax->rows[row].offset)
            continue;
        Map place = {0};
        Expr column = minimum(cx, add(cx, softmax->first_column, cell.column), share->problem->width - 1);
        place_iters(cx, a->width, simplify(share->builder->k.an, column), &place);
        Expr mix = sum_register(cx, softmax->mixes, i), value = cast(cx, TYPE(F32), substitute(cx, a->value, &place));
        PUSH(cx, &clears, assign_element(cx, mix, constant(cx, mix->type, 0)));
        PUSH(cx, &additions, assign_element(cx, mix, add(cx, mix, mul(cx, weight, value))));
        total = total ? add(cx, total, mix) : mix;
    }
    Expr key = new_index(cx, "key");
    Stmt step = guarded(cx, both(cx, was_visited(share, floordiv(cx, key, share->blocking.keys)), a->counts),
                        SEQ(cx, weigh_key(softmax, row, weight), seq(cx, additions)));
    Map at_key = {0};
    map_put(cx, &at_key, a->keys.var, key);
    step = substitute_stmt(cx, substitute_stmt(cx, step, &at_key), &softmax->rows[row].place);
    Expr is_sound = unary(cx, OP_ISFINITE, row_state(softmax, row, ROW_MASS));
    return guarded(cx, both(cx, both(cx, softmax->rows[row].is_inside, is_sound), unary(cx, OP_ISNAN, total)),
                   SEQ(cx, seq(cx, clears), for_loop(cx, LOOP_SERIAL, key, a->keys.extent, step)));
}
