#include "passes/analysis/exact.h"

#include <math.h>

bool fits_range(Interval range, DType type)
{
    if (is_float(type)) {
        int64_t limit = INT64_C(2) << mantissa_bits(type);
        return range.low >= -limit && range.high <= limit && element_bytes(type) > 1;
    }
    return range.low >= integer_min(type) && range.high <= integer_max(type);
}

bool widens(DType from, DType to)
{
    return is_float(from) && is_float(to) && element_bytes(from) < element_bytes(to);
}

static Interval integer_range(Kernel *k, Expr e)
{
    Interval range = bounds(k->an, e);
    return e->type.scalar == SCALAR_U64 ? (Interval){INT64_MIN, INT64_MAX} : range;
}

bool is_whole(Kernel *k, Expr e, Interval *range)
{
    Interval a = {0}, b = {0};
    if (e->op == OP_FLOAT && fabs(e->real) < INT32_MAX && e->real == floor(e->real))
        *range = (Interval){(int64_t)e->real, (int64_t)e->real};
    else if (e->op == OP_CAST && !is_float(e->args[0]->type))
        *range = integer_range(k, e->args[0]);
    else if ((e->op == OP_ADD || e->op == OP_SUB) && is_whole(k, e->args[0], &a) && is_whole(k, e->args[1], &b))
        *range =
            e->op == OP_ADD ? (Interval){a.low + b.low, a.high + b.high} : (Interval){a.low - b.high, a.high - b.low};
    else
        return false;
    return fits_range(*range, e->type);
}

/* Of a float that is_whole. */
static Expr as_integer(Ctx *cx, Expr e)
{
    if (e->op != OP_ADD && e->op != OP_SUB)
        return cast(cx, TYPE(I32), e->op == OP_CAST ? e->args[0] : e);
    Expr first = as_integer(cx, e->args[0]);
    return binary(cx, e->op, first, as_integer(cx, e->args[1]));
}

Expr exactly_as(Kernel *k, DType type, Expr value)
{
    Ctx *cx = k->cx;
    Interval range = {0};
    if (same_type(value->type, type) || widens(value->type, type))
        return cast(cx, type, value);
    if (value->op == OP_SELECT) {
        Expr first = exactly_as(k, type, value->args[1]), second = exactly_as(k, type, value->args[2]);
        return first && second ? if_then_else(cx, value->args[0], first, second) : NULL;
    }
    if (value->op == OP_FLOAT)
        return is_float(type) && round_float(type, value->real) == value->real ? cast(cx, type, value) : NULL;
    if (value->op == OP_CAST && widens(value->args[0]->type, value->type))
        return exactly_as(k, type, value->args[0]);
    if (is_float(value->type)) {
        if (!is_whole(k, value, &range) || !fits_range(range, type))
            return NULL;
        if (!is_float(type))
            return exactly_as(k, type, as_integer(cx, value));
        Expr first = exactly_as(k, type, value->args[0]),
             second = value->count > 1 ? exactly_as(k, type, value->args[1]) : NULL;
        return first && second              ? binary(cx, value->op, first, second)
               : first && value->count == 1 ? first
                                            : cast(cx, type, value);
    }
    if (!fits_range(integer_range(k, value), type))
        return NULL;
    bool is_extension = value->op == OP_CAST && !is_float(value->args[0]->type) &&
                        fits_range(integer_range(k, value->args[0]), value->type);
    return is_extension ? exactly_as(k, type, value->args[0]) : cast(cx, type, value);
}
