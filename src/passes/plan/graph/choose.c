/* Iterations that overwrite one another leave what one of them stores. Which one is a reduction over their positions.
 */
#include "passes/plan/graph/reading.h"
#include "passes/plan/graph/stage.h"

/* The iteration is the first or the last for which the update's condition holds. */
static void keep_one_store(Ctx *cx, Stage *stage, Update update, Op op, Expr guard)
{
    Expr none = identity_of(cx, op, TYPE(I64));
    fold_by(cx, stage, op, linear_position(cx, stage->reduced), none);
    stage->condition = update.condition;
    Map place = {0};
    place_iters(cx, stage->reduced, stage->results.at[0], &place);
    guard = both(cx, unary(cx, OP_NOT, equal(cx, stage->results.at[0], none)), guard);
    for (int i = 0; i < update.values.count; i++)
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there are as many values as targets
        PUSH(cx, &stage->outputs, (Output){update.targets.at[i], substitute(cx, update.values.at[i], &place), guard});
}

void keep_last_store(Ctx *cx, Stage *stage, Update update)
{
    keep_one_store(cx, stage, update, OP_MAX, boolean(cx, true));
}

bool keep_first_store(Kernel *k, Stage *stage, Update update, Buffers written)
{
    Ctx *cx = k->cx;
    Expr test = update.values.at[0]->op == OP_SELECT ? update.values.at[0]->args[0] : NULL;
    Exprs stored = {0};
    for (int i = 0; i < update.targets.count; i++) {
        Expr value = update.values.at[i];
        if (value->op != OP_SELECT || value->args[0] != test || value->args[2] != update.targets.at[i] ||
            expr_reads_any(value->args[1], written))
            return false;
        PUSH(cx, &stored, value->args[1]);
    }
    Exprs clauses = clauses_of(cx, test);
    Expr is_open = boolean(cx, true), matches = is_open;
    EACH (clause, clauses) {
        Expr *part = expr_reads_any(*clause, written) ? &is_open : &matches;
        *part = both(cx, *part, *clause);
    }
    Expr stays_open = is_open;
    for (int i = 0; i < stored.count; i++)
        stays_open = replace_expr(cx, stays_open, update.targets.at[i], stored.at[i]);

    int mark = facts_mark(k->an);
    assume_iters(cx, k->an, joined_iters(cx, stage->spatial, stage->reduced));
    assume(k->an, update.condition);
    bool holds = !uses_any_var(is_open, vars_of(cx, stage->reduced)) && prove(k->an, unary(cx, OP_NOT, stays_open)) &&
                 is_always_defined(k, matches);
    forget_since(k->an, mark);
    if (holds)
        keep_one_store(cx, stage, (Update){update.targets, stored, both(cx, update.condition, matches)}, OP_MIN,
                       is_open);
    return holds;
}
