/* Operators: Python's between Python's numbers, and TVM's as soon as an expression takes part. */
#include "base/integer.h"
#include "ir/script/elaborate.h"

#include <math.h>

static bool is_comparison(Op op)
{
    return op == OP_EQ || op == OP_NE || op == OP_LT || op == OP_LE;
}

static bool power_overflows(int64_t base, int64_t exponent, int64_t *result)
{
    *result = 1;
    for (; exponent > 0; exponent /= 2)
        if ((exponent % 2 && __builtin_mul_overflow(*result, base, result)) ||
            (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
            return true;
    return false;
}

/* None where the operation is not Python's own. */
static Item python_integers(Ctx *cx, Op op, int64_t a, int64_t b)
{
    Value result = {0};
    bool overflows = false;
    switch (op) {
    case OP_ADD: overflows = __builtin_add_overflow(a, b, &result.integer); break;
    case OP_SUB: overflows = __builtin_sub_overflow(a, b, &result.integer); break;
    case OP_MUL: overflows = __builtin_mul_overflow(a, b, &result.integer); break;
    case OP_POW: overflows = power_overflows(a, b, &result.integer); break;
    case OP_AND: return int_item(a ? b : a);
    case OP_OR: return int_item(a ? a : b);
    default:
        if (op_info(op)->takes == TAKES_FLOATS)
            return NO_ITEM;
        if (!apply_op(op, TYPE(I64), (Value[]){{a}, {b}}, &result))
            fail(cx, cx->here, op == OP_SHL || op == OP_SHR ? "a shift must be by 0 to 63 bits" : "division by zero");
        overflows =
            (op == OP_SHL && (b == 63 ? a != 0 : floor_div(result.integer, (int64_t)(1ULL << (uint64_t)b)) != a)) ||
            (op == OP_FLOORDIV && a == INT64_MIN && b == -1);
    }
    if (overflows)
        fail(cx, cx->here, "this constant does not fit in int64");
    return is_comparison(op) ? bool_item(result.integer) : int_item(result.integer);
}

/* Python takes the exact remainder first, so 1.0 // 0.1 is 9.0. */
static Item python_floor_division(Op op, double a, double b)
{
    double rest = fmod(a, b);
    bool borrows = rest != 0 && (rest < 0) != (b < 0);
    if (op == OP_FLOORMOD)
        return real_item(borrows ? rest + b : copysign(rest, b));
    return real_item(copysign(round((a - rest) / b) - borrows, a / b));
}

static Item python_numbers(Elaborator *el, Op op, Item a, Item b)
{
    if (a.kind == ITEM_INT && b.kind == ITEM_INT && op != OP_DIV && !(op == OP_POW && b.integer < 0))
        return python_integers(el->cx, op, a.integer, b.integer);
    Expr left = as_expr_like(el, a, TYPE(F64)), right = as_expr_like(el, b, TYPE(F64));
    bool floors = op == OP_FLOORDIV || op == OP_FLOORMOD;
    if ((op == OP_DIV || floors) && right->real == 0)
        fail(el->cx, el->cx->here, "division by zero");
    if (floors)
        return python_floor_division(op, left->real, right->real);
    Expr result = apply_binary(el, op, expr_item(left), expr_item(right)).expr;
    return is_comparison(op) ? bool_item(result->integer) : real_item(result->real);
}

/* TVM makes a literal int32 or float32 and then promotes both sides, but keeps a literal's digits when it widens. */
static Expr literal_beside(Elaborator *el, Item literal, DType other)
{
    bool takes_other = literal.kind == ITEM_INT ? is_float(other) : other.scalar == SCALAR_F64;
    return takes_other ? as_expr_like(el, literal, with_lanes(other, 1)) : as_expr(el, literal);
}

/* Whether the number is within the type's range. */
static bool can_hold(DType type, Item number)
{
    if (!is_float(type))
        return number.kind == ITEM_INT && number.integer >= integer_min(type) && number.integer <= integer_max(type);
    double value = number.kind == ITEM_INT ? (double)number.integer : number.real;
    if (element_bytes(type) == 1)
        return isnan(value) || fabs(value) <= float_max(type);
    return isinf(value) || !isinf(round_float(type, value));
}

/* In a comparison a literal takes the other side's type, if that can hold it. */
static Expr literal_compared(Elaborator *el, Item literal, DType other)
{
    if (can_hold(other, literal))
        return as_expr_like(el, literal, with_lanes(other, 1));
    if (literal.kind == ITEM_REAL || is_float(other))
        return as_expr_like(el, literal, can_hold(TYPE(F32), literal) ? TYPE(F32) : TYPE(F64));
    if (other.scalar == SCALAR_U64)
        fail(el->cx, el->cx->here, "a uint64 cannot be compared with a negative number; cast it first");
    return as_expr_like(el, literal, TYPE(I64));
}

/* TVM's bitwise operations do not widen a narrow integer for a literal's sake, so q << 4 drops an int8's upper bits. */
static Expr literal_as_bits(Elaborator *el, Item literal, DType other)
{
    bool takes_other = is_integer(other) && element_bytes(other) < 4 && can_hold(other, literal);
    return takes_other ? as_expr_like(el, literal, with_lanes(other, 1)) : literal_beside(el, literal, other);
}

typedef Expr LiteralRule(Elaborator *el, Item literal, DType other);

static LiteralRule *literal_rule(Op op, Item a, Item b)
{
    if (is_comparison(op))
        return literal_compared;
    if (op != OP_SHL && op != OP_SHR)
        return op_info(op)->takes == TAKES_BITS ? literal_as_bits : literal_beside;
    /* A shift by the narrow type's whole width has no meaning in that type. */
    bool needs_room = is_expr_item(a) && b.kind == ITEM_INT && b.integer / 8 >= element_bytes(a.expr->type);
    return needs_room ? literal_beside : literal_as_bits;
}

static void match_with(Elaborator *el, Item a, Item b, Expr matched[2], LiteralRule *type_literal)
{
    matched[0] = as_expr(el, a);
    matched[1] = as_expr(el, b);
    if (is_python_number(a) && !is_python_number(b))
        matched[0] = type_literal(el, a, matched[1]->type);
    if (is_python_number(b) && !is_python_number(a))
        matched[1] = type_literal(el, b, matched[0]->type);
}

static Item python_constants(Elaborator *el, Op op, Item a, Item b)
{
    if (is_python_number(a) && is_python_number(b))
        return python_numbers(el, op, a, b);
    if (a.kind == ITEM_STRING && b.kind == ITEM_STRING && (op == OP_EQ || op == OP_NE))
        return bool_item(same_text(a.string, b.string) == (op == OP_EQ));
    if ((a.kind == ITEM_STRING || a.kind == ITEM_TUPLE) && (op == OP_ADD || op == OP_MUL || op == OP_FLOORMOD))
        fail_metaprogramming(el->cx, el->cx->here, "building a string or a list");
    if (a.kind == ITEM_BOOL && b.kind == ITEM_BOOL && (op == OP_AND || op == OP_OR))
        return bool_item(op == OP_AND ? a.integer && b.integer : a.integer || b.integer);
    return NO_ITEM;
}

Item apply_binary(Elaborator *el, Op op, Item a, Item b)
{
    Ctx *cx = el->cx;
    Item folded = python_constants(el, op, a, b);
    if (folded.kind != ITEM_NONE)
        return folded;
    Expr operands[3] = {0};
    match_with(el, a, b, operands, literal_rule(op, a, b));
    bool has_float = is_float(operands[0]->type) || is_float(operands[1]->type);
    if (op == OP_DIV && !has_float)
        fail(cx, cx->here, "'/' between integers is ambiguous; use // or T.truncdiv, or cast to a float");
    if (has_float && (op == OP_FLOORDIV || op == OP_FLOORMOD)) {
        Expr quotient = unary(cx, OP_FLOOR, operation(cx, OP_DIV, operands));
        return expr_item(op == OP_FLOORDIV ? quotient : sub(cx, operands[0], mul(cx, quotient, operands[1])));
    }
    return expr_item(operation(cx, has_float && op == OP_TRUNCMOD ? OP_FMOD : op, operands));
}

Item apply_unary(Elaborator *el, Op op, Item a)
{
    Ctx *cx = el->cx;
    if (op == OP_NOT)
        return a.kind == ITEM_BOOL || a.kind == ITEM_INT ? bool_item(!a.integer)
                                                         : expr_item(unary(cx, op, as_condition(el, a)));
    if (op == OP_BIT_NOT && a.kind == ITEM_INT)
        return int_item((int64_t)~(uint64_t)a.integer);
    Expr e = as_expr(el, a);
    if (op == OP_CLZ)
        return expr_item(cast(cx, with_lanes(TYPE(I32), e->type.lanes), unary(cx, op, e)));
    if (is_float(e->type) || op_info(op)->takes != TAKES_FLOATS)
        return expr_item(unary(cx, op, e));
    bool rounds = op == OP_FLOOR || op == OP_CEIL || op == OP_TRUNC || op == OP_ROUND;
    return expr_item(rounds ? e : unary(cx, op, cast(cx, with_lanes(TYPE(F32), e->type.lanes), e)));
}

Item negate(Elaborator *el, Item a)
{
    if (is_python_number(a))
        return python_numbers(el, OP_MUL, a, int_item(-1));
    return expr_item(mul(el->cx, as_expr(el, a), -1));
}

Expr choose(Elaborator *el, Item condition, Item if_true, Item if_false)
{
    Expr arms[2];
    match_with(el, if_true, if_false, arms, literal_beside);
    return if_then_else(el->cx, as_condition(el, condition), arms[0], arms[1]);
}

/* A sum of terms with constant factors, which wrap. */
typedef struct {
    Map factors; /* a term to its uint64_t */
    uint64_t constant;
} Sum;

static void add_terms(Ctx *cx, Sum *sum, Expr e, uint64_t factor)
{
    if (is_int(e)) {
        sum->constant += factor * (uint64_t)e->integer;
    } else if (e->op == OP_ADD || e->op == OP_SUB) {
        add_terms(cx, sum, e->args[0], factor);
        add_terms(cx, sum, e->args[1], e->op == OP_ADD ? factor : 0 - factor);
    } else if (e->op == OP_MUL && (is_int(e->args[0]) || is_int(e->args[1]))) {
        int scale = is_int(e->args[1]);
        add_terms(cx, sum, e->args[1 - scale], factor * (uint64_t)e->args[scale]->integer);
    } else {
        uint64_t *total = map_get(&sum->factors, e);
        if (!total) {
            total = NEW(cx, uint64_t);
            map_put(cx, &sum->factors, e, total);
        }
        *total += factor;
    }
}

Range range_between(Ctx *cx, Expr start, Expr stop)
{
    enum { MAX_CANCELLED_SIZE = 4096 };
    if (stop->op == OP_ADD && stop->args[0] == start)
        return (Range){start, stop->args[1]};
    Expr extent = sub(cx, stop, start);
    if (equals_int(start, 0) || extent->size > MAX_CANCELLED_SIZE)
        return (Range){start, extent};
    Sum sum = {0};
    add_terms(cx, &sum, extent, 1);
    EACH (term, sum.factors.entries)
        if (*(const uint64_t *)term->value != 0)
            return (Range){start, extent};
    return (Range){start, constant(cx, extent->type, (int64_t)sum.constant)};
}
