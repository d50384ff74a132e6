/* Folds integer operations on ramps and broadcasts into one of them. The operands are already simplified. */
#include "ir/arith/analyzer.h"

/* The lanes are base + lane * stride. */
typedef struct {
    Expr base, stride;
} Line;

static bool as_line(Ctx *cx, Expr e, Line *line)
{
    if (e->op != OP_RAMP && e->op != OP_BROADCAST)
        return false;
    *line = (Line){e->args[0], e->op == OP_RAMP ? e->args[1] : constant(cx, e->args[0]->type, 0)};
    return true;
}

/* In int64, since the distance between lanes may not fit their type. */
static Line widened(Ctx *cx, Line line)
{
    Expr base = cast(cx, TYPE(I64), line.base);
    return (Line){base, cast(cx, TYPE(I64), line.stride)};
}

static Expr last_lane(Ctx *cx, Line line, int lanes)
{
    Line wide = widened(cx, line);
    return add(cx, wide.base, mul(cx, wide.stride, lanes - 1));
}

static Expr combined_stride(Ctx *cx, Op op, Line a, Line b)
{
    if (op != OP_MUL)
        return binary(cx, op, a.stride, b.stride);
    return equals_int(b.stride, 0) ? mul(cx, a.stride, b.base) : mul(cx, a.base, b.stride);
}

static Expr fold_uniform(Analyzer *an, Expr e)
{
    Expr scalars[2] = {0};
    for (int i = 0; i < e->count; i++) {
        if (e->args[i]->op != OP_BROADCAST)
            return NULL;
        scalars[i] = e->args[i]->args[0];
    }
    return broadcast(an->cx, simplify(an, operation(an->cx, e->op, scalars)), e->type.lanes);
}

static Expr fold_cast(Analyzer *an, Expr e)
{
    Expr operand = e->args[0];
    DType scalar = with_lanes(e->type, 1);
    if (operand->op != OP_RAMP || !is_signed(e->type) || !is_index_value(operand))
        return NULL;
    if (element_bytes(e->type) < element_bytes(operand->type) &&
        !(fits_type(expr_range(an, operand), scalar) && fits_type(expr_range(an, operand->args[1]), scalar)))
        return NULL;
    Expr base = cast(an->cx, scalar, operand->args[0]);
    return ramp(an->cx, base, cast(an->cx, scalar, operand->args[1]), e->type.lanes);
}

static Expr fold_linear(Analyzer *an, Expr e, Line a, Line b)
{
    Ctx *cx = an->cx;
    if (e->op == OP_MUL && !equals_int(a.stride, 0) && !equals_int(b.stride, 0))
        return NULL;
    if (is_index_value(e) && e->type.scalar != SCALAR_I64) {
        Line wide = widened(cx, a);
        if (!fits_type(bounds(an, combined_stride(cx, e->op, wide, widened(cx, b))), e->type))
            return NULL;
    }
    Expr stride = combined_stride(cx, e->op, a, b);
    Expr base = binary(cx, e->op, a.base, b.base);
    /* What wraps must not become index arithmetic. */
    if (e->is_data && (!base->is_data || !(is_int(stride) || stride->is_data)))
        return NULL;
    return ramp(cx, base, stride, e->type.lanes);
}

static Expr fold_division(Analyzer *an, Expr e, Line a, Expr divisor)
{
    Ctx *cx = an->cx;
    Expr base = binary(cx, e->op, a.base, divisor);
    Expr zero = constant(cx, base->type, 0);
    if (prove_equal(an, floormod(cx, a.stride, divisor), zero))
        return ramp(cx, base, e->op == OP_FLOORDIV ? floordiv(cx, a.stride, divisor) : zero, e->type.lanes);
    Expr first_quotient = floordiv(cx, a.base, divisor);
    if (prove_equal(an, first_quotient, floordiv(cx, last_lane(cx, a, e->type.lanes), divisor)))
        return ramp(cx, base, e->op == OP_FLOORDIV ? zero : a.stride, e->type.lanes);
    return NULL;
}

/* The lanes between two that agree also do. */
static Expr fold_order(Analyzer *an, Expr e, Line a, Line b)
{
    Ctx *cx = an->cx;
    int lanes = e->type.lanes;
    Expr first = simplify(an, binary(cx, e->op, a.base, b.base));
    Expr last_a = last_lane(cx, a, lanes);
    Expr last = simplify(an, binary(cx, e->op, last_a, last_lane(cx, b, lanes)));
    return first == last ? broadcast(cx, first, lanes) : NULL;
}

static Expr fold_lines(Analyzer *an, Expr e)
{
    Line a, b;
    if (e->count != 2 || !as_line(an->cx, e->args[0], &a) || !as_line(an->cx, e->args[1], &b))
        return NULL;
    if (is_ring_op(e->op))
        return fold_linear(an, e, a, b);
    if (!is_index_value(e->args[0]) || e->is_data)
        return NULL;
    if (e->op == OP_FLOORDIV || e->op == OP_FLOORMOD)
        return equals_int(b.stride, 0) ? fold_division(an, e, a, b.base) : NULL;
    return e->op == OP_LT || e->op == OP_LE ? fold_order(an, e, a, b) : NULL;
}

Expr fold_lanes(Analyzer *an, Expr e)
{
    if (e->op == OP_RAMP)
        return equals_int(e->args[1], 0) ? broadcast(an->cx, e->args[0], e->type.lanes) : NULL;
    if (e->op == OP_CAST)
        return fold_cast(an, e);
    if (op_info(e->op)->takes == TAKES_SPECIAL || is_float(e->args[0]->type))
        return NULL;
    Expr uniform = fold_uniform(an, e);
    return uniform ? uniform : fold_lines(an, e);
}
