#include "passes/plan/hazards.h"

Expr is_in_bounds(Ctx *cx, Expr element)
{
    Expr all = boolean(cx, true);
    for (int d = 0; d < element->count; d++)
        all = both(cx, all, is_below(cx, element->args[d], element->buffer->shape.at[d]));
    return all;
}

/* Of the operation alone. */
static bool is_valid(Kernel *k, Expr e)
{
    Ctx *cx = k->cx;
    if (is_division(e->op))
        return prove(k->an, less(cx, 0, e->args[1]));
    if (e->op == OP_SHL || e->op == OP_SHR)
        return prove(k->an, is_below(cx, e->args[1], constant(cx, e->type, INT64_C(8) * element_bytes(e->type))));
    return e->op != OP_LOAD || (!is_view(k, e->buffer) && prove(k->an, is_in_bounds(cx, e)));
}

bool is_always_defined(Kernel *k, Expr e)
{
    for (int i = 0; i < e->count; i++)
        if (!is_always_defined(k, e->args[i]))
            return false;
    return is_valid(k, e);
}
