#include "passes/plan/hazards.h"

Expr is_in_bounds(Ctx *cx, Expr element)
{
    Expr all = boolean(cx, true);
    for (int d = 0; d < element->count; d++)
        all = both(cx, all, is_below(cx, element->args[d], element->buffer->shape.at[d]));
    return all;
}

/* Of the operation alone. */
static Expr is_valid(Ctx *cx, Expr e)
{
    if (is_division(e->op))
        return unary(cx, OP_NOT, equal(cx, e->args[1], 0));
    if (e->op == OP_SHL || e->op == OP_SHR)
        return is_below(cx, e->args[1], constant(cx, e->type, INT64_C(8) * element_bytes(e->type)));
    return e->op == OP_LOAD ? is_in_bounds(cx, e) : boolean(cx, true);
}

Expr is_defined(Ctx *cx, Expr e)
{
    Expr all = boolean(cx, true);
    for (int i = 0; i < e->count; i++) {
        Expr operand = is_defined(cx, e->args[i]);
        if (is_lazy_operand(e, i) && !equals_int(operand, 1))
            operand = either(cx, e->op == OP_OR || i == 2 ? e->args[0] : unary(cx, OP_NOT, e->args[0]), operand);
        all = both(cx, all, operand);
    }
    return both(cx, all, is_valid(cx, e));
}

bool is_always_defined(Kernel *k, Expr e)
{
    for (int i = 0; i < e->count; i++)
        if (!is_always_defined(k, e->args[i]))
            return false;
    if (e->op == OP_LOAD && is_view(k, e->buffer))
        return false;
    return prove(k->an, is_division(e->op) ? less(k->cx, 0, e->args[1]) : is_valid(k->cx, e));
}

static bool is_uint64(Expr e)
{
    return e->type.scalar == SCALAR_U64;
}

bool may_overflow_on_host(Expr e)
{
    return has_part(e, is_uint64);
}
