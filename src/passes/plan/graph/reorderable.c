/* What trying a reducer on small numbers does not show. */
#include "passes/analysis/exact.h"
#include "passes/plan/graph/reading.h"

#include <math.h>

static bool is_integer_arithmetic(Expr e)
{
    return is_integer(e->type) && (e->op == OP_ADD || e->op == OP_SUB || e->op == OP_MUL || e->op == OP_SHL);
}

/* Whether a result that may have wrapped is divided or compared. Small numbers do not show that order matters then. */
static bool examines_overflow(Expr e)
{
    for (int i = 0; i < e->count; i++) {
        bool passes_it_on = is_integer_arithmetic(e) || e->op == OP_SELECT;
        if (examines_overflow(e->args[i]) || (is_integer_arithmetic(e->args[i]) && !passes_it_on))
            return true;
    }
    return false;
}

/* Whether it is one of its operands, or their size. */
static bool loses_nothing(Expr e)
{
    if (e->op == OP_CAST)
        return widens(e->args[0]->type, e->type) && loses_nothing(e->args[0]);
    bool picks = e->op == OP_SELECT || e->op == OP_MIN || e->op == OP_MAX || e->op == OP_ABS;
    for (int i = e->op == OP_SELECT; i < e->count; i++)
        picks = picks && loses_nothing(e->args[i]);
    return picks || !e->count || e->type.scalar == SCALAR_BOOL;
}

/* Whether a step in the function may fall between two numbers that were tried, as in `if x > best * 1.001`. */
static bool hides_a_step(Expr e)
{
    bool compares = is_comparison(e->op) || e->op == OP_MIN || e->op == OP_MAX;
    bool rounds = (e->op >= OP_FLOOR && e->op <= OP_ROUND) ||
                  (e->op == OP_CAST && is_float(e->args[0]->type) && !is_float(e->type));
    for (int i = 0; i < e->count; i++)
        if (hides_a_step(e->args[i]) || ((compares || rounds) && !loses_nothing(e->args[i])))
            return true;
    return false;
}

bool is_reorderable(const Reducer *reducer)
{
    EACH (result, reducer->results)
        if (examines_overflow(*result) || hides_a_step(*result))
            return false;
    return true;
}

static bool ignores_nan(Ctx *cx, const Reducer *reducer, int member)
{
    for (int number = -1; number <= 1; number++) {
        Exprs left = {0}, right = {0};
        EACH (var, reducer->left) {
            PUSH(cx, &left, constant(cx, (*var)->type, 2 * number + 1));
            PUSH(cx, &right,
                 right.count == member ? real_constant(cx, (*var)->type, NAN) : constant(cx, (*var)->type, 2));
        }
        if (!same_exprs(apply_reducer(cx, reducer, left, right), left))
            return false;
    }
    return true;
}

/* `if x > best` passes over a NaN, but a partial result that started from one would keep it. */
void skip_ignored_nans(Ctx *cx, Reduction *reduction)
{
    for (int i = 0; i < reduction->inputs.count && !reduction->identities.count; i++)
        if (is_float(reduction->inputs.at[i]->type) && ignores_nan(cx, &reduction->reducer, i))
            reduction->condition =
                both(cx, reduction->condition, unary(cx, OP_NOT, unary(cx, OP_ISNAN, reduction->inputs.at[i])));
}
