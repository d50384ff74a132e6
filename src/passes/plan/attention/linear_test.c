#include "passes/plan/attention/linear_test.h"

typedef struct {
    Kernel *kernel;
    Expr var;
    Expr step; /* the variable, or that over a constant */
} SlopeFinder;

static bool is_wide_signed(Expr e)
{
    return is_signed(e->type) && element_bytes(e->type) >= 4;
}

/* How far the expression moves with each step. False if that is not constant. */
static bool find_slope(SlopeFinder *self, Expr e, int64_t *slope)
{
    Expr var = self->var;
    int64_t a = 0, b = 0;
    *slope = 0;
    if (!uses_var(e, var))
        return true;
    if (!is_wide_signed(e))
        return false;
    if (e == var || (e->op == OP_FLOORDIV && is_int(e->args[1]) && e->args[1]->integer > 0 &&
                     simplify(self->kernel->an, cast(self->kernel->cx, var->type, e->args[0])) == var)) {
        self->step = self->step ? self->step : e;
        *slope = 1;
        return self->step == e;
    }
    if (e->op == OP_CAST)
        return find_slope(self, e->args[0], slope);
    if ((e->op != OP_ADD && e->op != OP_SUB && e->op != OP_MUL) || !find_slope(self, e->args[0], &a) ||
        !find_slope(self, e->args[1], &b))
        return false;
    if (e->op != OP_MUL)
        return !(e->op == OP_ADD ? __builtin_add_overflow(a, b, slope) : __builtin_sub_overflow(a, b, slope));
    Expr factor = e->args[is_int(e->args[1])];
    return is_int(factor) && !__builtin_mul_overflow(a + b, factor->integer, slope);
}

bool compares_wide_integers(Expr e)
{
    return (e->op == OP_LT || e->op == OP_LE) && is_wide_signed(e->args[0]);
}

LinearTest as_linear_test(Kernel *k, Expr e, Expr var)
{
    Ctx *cx = k->cx;
    SlopeFinder finder = {k, var, NULL};
    int64_t slopes[2], slope = 0;
    if (!compares_wide_integers(e) || !find_slope(&finder, e->args[0], &slopes[0]) ||
        !find_slope(&finder, e->args[1], &slopes[1]) || __builtin_sub_overflow(slopes[0], slopes[1], &slope) ||
        !slope || slope == INT64_MIN)
        return (LinearTest){0};
    Expr sides[2];
    for (int i = 0; i < 2; i++)
        sides[i] = cast(cx, TYPE(I64), replace_var(cx, e->args[i], var, index_constant(cx, 0)));
    return (LinearTest){sub(cx, sub(cx, sides[0], sides[1]), e->op == OP_LE), slope,
                        finder.step->count ? finder.step->args[1]->integer : 1};
}
