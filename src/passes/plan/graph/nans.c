/* Reductions that pass over NaN. */
#include "passes/plan/graph/reading.h"

#include <math.h>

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
