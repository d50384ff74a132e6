#include "passes/analysis/reducer.h"

#include <math.h>

Exprs apply_reducer(Ctx *cx, const Reducer *reducer, Exprs left, Exprs right)
{
    Map values = {0};
    for (int i = 0; i < left.count; i++) {
        map_put(cx, &values, reducer->left.at[i], cast(cx, reducer->left.at[i]->type, left.at[i]));
        map_put(cx, &values, reducer->right.at[i], cast(cx, reducer->right.at[i]->type, right.at[i]));
    }
    return substitute_all(cx, reducer->results, &values);
}

static Stmt bind_all(Ctx *cx, Exprs vars, Exprs values, Stmt body)
{
    for (int i = vars.count - 1; i >= 0; i--)
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there are as many values as variables
        body = let(cx, vars.at[i], values.at[i], body);
    return body;
}

static Exprs vars_like(Ctx *cx, Exprs values, const char *name)
{
    Exprs vars = copy_exprs(cx, values);
    EACH (var, vars)
        *var = new_var_like(cx, name, *var);
    return vars;
}

Stmt store_combined(Ctx *cx, const Reducer *reducer, Exprs targets, Exprs left, Exprs right)
{
    if (targets.count == 1)
        return assign_element(cx, targets.at[0], apply_reducer(cx, reducer, left, right).at[0]);
    Exprs x = vars_like(cx, left, "x"), y = vars_like(cx, right, "y");
    return bind_all(cx, x, left,
                    bind_all(cx, y, right, assign_elements(cx, targets, apply_reducer(cx, reducer, x, y))));
}

/* Whether swapping the operands never changes a bit of the result. */
static bool is_symmetric(Ctx *cx, const Reducer *reducer)
{
    for (int i = 0; i < reducer->results.count; i++) {
        Expr e = reducer->results.at[i];
        if (!identity_of(cx, e->op, e->type) || orders_nans(e) || e->args[0] != reducer->left.at[i] ||
            e->args[1] != reducer->right.at[i])
            return false;
    }
    return true;
}

Stmt combine_lanes(Ctx *cx, const Reducer *reducer, Exprs values, Expr rank, int64_t distance, int64_t lane_stride,
                   Expr members)
{
    Expr is_lower =
        is_symmetric(cx, reducer) ? boolean(cx, true) : equal(cx, floormod(cx, floordiv(cx, rank, distance), 2), 0);
    Exprs others = vars_like(cx, values, "other"), shuffled = {0}, left = {0}, right = {0};
    for (int i = 0; i < values.count; i++) {
        PUSH(cx, &shuffled, shuffle_xor(cx, values.at[i], constant(cx, TYPE(I32), distance * lane_stride), members));
        PUSH(cx, &left, if_then_else(cx, is_lower, values.at[i], others.at[i]));
        PUSH(cx, &right, if_then_else(cx, is_lower, others.at[i], values.at[i]));
    }
    return bind_all(cx, others, shuffled, store_combined(cx, reducer, values, left, right));
}

static Reducer with_member(Ctx *cx, const Reducer *reducer, const char *name, DType type)
{
    Reducer wider = *reducer;
    wider.left.capacity = wider.right.capacity = 0;
    wider.results = (Exprs){0};
    PUSH(cx, &wider.left, new_data_var(cx, name, type));
    PUSH(cx, &wider.right, new_data_var(cx, name, type));
    return wider;
}

Reducer with_presence(Ctx *cx, const Reducer *reducer)
{
    Reducer wider = with_member(cx, reducer, "present", TYPE(BOOL));
    Expr has_left = LAST(wider.left), has_right = LAST(wider.right);
    for (int i = 0; i < reducer->results.count; i++) {
        Expr with_left = if_then_else(cx, has_right, reducer->results.at[i], reducer->left.at[i]);
        PUSH(cx, &wider.results, if_then_else(cx, has_left, with_left, reducer->right.at[i]));
    }
    PUSH(cx, &wider.results, either(cx, has_left, has_right));
    return wider;
}

Reducer with_positions(Ctx *cx, const Reducer *reducer, int chooser)
{
    Reducer wider = with_member(cx, reducer, "position", TYPE(I64));
    Expr choice = reducer->results.at[chooser];
    bool true_takes_left = choice->args[1] == reducer->left.at[chooser];
    wider.results = copy_exprs(cx, reducer->results);
    PUSH(cx, &wider.results,
         if_then_else(cx, choice->args[0], LAST(true_takes_left ? wider.left : wider.right),
                      LAST(true_takes_left ? wider.right : wider.left)));
    Exprs swapped = apply_reducer(cx, &wider, wider.right, wider.left);
    for (int i = 0; i < swapped.count; i++)
        wider.results.at[i] =
            if_then_else(cx, less(cx, LAST(wider.right), LAST(wider.left)), swapped.at[i], wider.results.at[i]);
    return wider;
}

Expr identity_of(Ctx *cx, Op op, DType type)
{
    switch (op) {
    case OP_ADD: return real_constant(cx, type, -0.0);
    case OP_OR:
    case OP_BIT_OR:
    case OP_BIT_XOR: return constant(cx, type, 0);
    case OP_MUL: return constant(cx, type, 1);
    case OP_AND:
    case OP_BIT_AND: return constant(cx, type, -1);
    case OP_MIN: return real_constant(cx, type, INFINITY);
    case OP_MAX: return type.scalar == SCALAR_BOOL ? constant(cx, type, 0) : real_constant(cx, type, -INFINITY);
    default: return NULL;
    }
}

bool orders_nans(Expr e)
{
    return is_float(e->type) && (e->op == OP_MIN || e->op == OP_MAX);
}
