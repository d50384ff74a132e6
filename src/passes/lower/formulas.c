#include "passes/lower/formulas.h"

#include "ir/script/script.h"
#include "passes/analysis/exact.h"

const Formula *binary_formula(Ctx *cx, FormulaOp op, const Formula *left, const Formula *right)
{
    return ctx_copy(cx, &(Formula){op, 0, left, right}, 1, sizeof(Formula));
}

static const Formula *leaf(Ctx *cx, FormulaOp op, int64_t value)
{
    return ctx_copy(cx, &(Formula){op, value, NULL, NULL}, 1, sizeof(Formula));
}

static Expr towards_zero(Ctx *cx, Op op, Expr a, Expr b)
{
    Expr size = floordiv(cx, unary(cx, OP_ABS, a), unary(cx, OP_ABS, b));
    Expr quotient = if_then_else(cx, equal(cx, less(cx, a, 0), less(cx, b, 0)), size, sub(cx, 0, size));
    return op == OP_TRUNCDIV ? quotient : sub(cx, a, mul(cx, quotient, b));
}

/* The same value in terms of what a formula has; NULL if there is no such thing. */
static Expr in_simpler_terms(Kernel *k, Expr e)
{
    Ctx *cx = k->cx;
    Expr args[3] = {0};
    for (int i = 0; i < e->count && i < 3; i++) {
        if (is_float(e->args[i]->type) || e->args[i]->type.lanes > 1)
            return NULL;
        args[i] = cast(cx, TYPE(I64), e->args[i]);
    }
    bool by_constant = e->count == 2 && is_host_shift(args[1]);
    switch (e->op) {
    case OP_NOT: return sub(cx, 1, args[0]);
    case OP_AND: return mul(cx, args[0], args[1]);
    case OP_OR: return maximum(cx, args[0], args[1]);
    case OP_NE: return unary(cx, OP_NOT, equal(cx, args[0], args[1]));
    case OP_LE: return unary(cx, OP_NOT, less(cx, args[1], args[0]));
    case OP_ABS: return maximum(cx, args[0], sub(cx, 0, args[0]));
    case OP_SELECT: return add(cx, args[2], mul(cx, args[0], sub(cx, args[1], args[2])));
    case OP_SHL: return by_constant ? mul(cx, args[0], INT64_C(1) << args[1]->integer) : NULL;
    case OP_SHR: return by_constant ? floordiv(cx, args[0], INT64_C(1) << args[1]->integer) : NULL;
    case OP_TRUNCDIV:
    case OP_TRUNCMOD:
        if (bounds(k->an, args[0]).low < 0 || bounds(k->an, args[1]).low < 0)
            return towards_zero(cx, e->op, args[0], args[1]);
        return binary(cx, e->op == OP_TRUNCDIV ? OP_FLOORDIV : OP_FLOORMOD, args[0], args[1]);
    default: return NULL;
    }
}

static const Formula *with_constant(Ctx *cx, FormulaOp op, const Formula *left, int64_t right)
{
    return binary_formula(cx, op, left, leaf(cx, FORMULA_CONSTANT, right));
}

static const Formula *wrapped_to(Ctx *cx, DType type, const Formula *value)
{
    int64_t modulus = INT64_C(1) << 8 * element_bytes(type), least = integer_min(type);
    value = with_constant(cx, FORMULA_MOD, value, modulus);
    if (!least)
        return value;
    value = with_constant(cx, FORMULA_MOD, with_constant(cx, FORMULA_SUB, value, least), modulus);
    return with_constant(cx, FORMULA_ADD, value, least);
}

/* It has the low 32 bits of a product of two uint32, which whole might not fit. */
static const Formula *low_product(Ctx *cx, const Formula *a, const Formula *b)
{
    enum { HALF = 1 << 16 };
    const Formula *low = binary_formula(cx, FORMULA_MUL, a, with_constant(cx, FORMULA_MOD, b, HALF));
    const Formula *high = binary_formula(cx, FORMULA_MUL, a, with_constant(cx, FORMULA_DIV, b, HALF));
    high = with_constant(cx, FORMULA_MUL, with_constant(cx, FORMULA_MOD, high, HALF), HALF);
    return binary_formula(cx, FORMULA_ADD, low, high);
}

/* Formulas compute in int64. Signed arithmetic must fit its own type, and the rest wraps. */
static bool needs_wrapping(Kernel *k, Expr e)
{
    if (!is_integer(e->type) || element_bytes(e->type) == 8)
        return false;
    if (e->op == OP_CAST)
        return !fits_range(bounds(k->an, e->args[0]), e->type);
    return !is_signed(e->type) && (e->op == OP_ADD || e->op == OP_SUB || e->op == OP_MUL || e->op == OP_SHL);
}

/* A uint64 from 2^63 on would pass for negative, so the formula overflows there, and the call is refused. */
static const Formula *unless_negative(Ctx *cx, const Formula *value)
{
    const Formula *is_negative = with_constant(cx, FORMULA_LESS, value, 0);
    return binary_formula(cx, FORMULA_ADD, value, with_constant(cx, FORMULA_MUL, is_negative, INT64_MIN));
}

static const Formula *unwrapped_formula(Kernel *k, Exprs symbols, Expr e)
{
    static const FormulaOp direct[OP_COUNT] = {
        [OP_ADD] = FORMULA_ADD,      [OP_SUB] = FORMULA_SUB,      [OP_MUL] = FORMULA_MUL,
        [OP_FLOORDIV] = FORMULA_DIV, [OP_FLOORMOD] = FORMULA_MOD, [OP_MIN] = FORMULA_MIN,
        [OP_MAX] = FORMULA_MAX,      [OP_LT] = FORMULA_LESS,      [OP_EQ] = FORMULA_EQUAL,
    };
    Ctx *cx = k->cx;
    if (is_int(e))
        return leaf(cx, FORMULA_CONSTANT, e->integer);
    if (e->op == OP_VAR && !is_float(e->type) && find_expr(symbols, e) >= 0)
        return leaf(cx, FORMULA_SYMBOL, find_expr(symbols, e));
    bool on_integers = e->count && !is_float(e->args[0]->type) && !is_float(e->type);
    if (on_integers && e->op == OP_CAST && element_bytes(e->type) >= 4)
        return formula_of(k, symbols, e->args[0]);
    if (e->op == OP_MUL && e->type.scalar == SCALAR_U32)
        return low_product(cx, formula_of(k, symbols, e->args[0]), formula_of(k, symbols, e->args[1]));
    if (on_integers && direct[e->op])
        return binary_formula(cx, direct[e->op], formula_of(k, symbols, e->args[0]),
                              formula_of(k, symbols, e->args[1]));
    Expr simpler = in_simpler_terms(k, e);
    if (!simpler)
        fail(cx, cx->here, "the host must compute %s before the launch, but can only do plain integer arithmetic",
             print_expr(cx, e));
    return formula_of(k, symbols, simpler);
}

const Formula *formula_of(Kernel *k, Exprs symbols, Expr e)
{
    const Formula *value = unwrapped_formula(k, symbols, e);
    if (e->type.scalar == SCALAR_U64 && bounds(k->an, cast(k->cx, TYPE(I64), e)).low < 0)
        return unless_negative(k->cx, value);
    return needs_wrapping(k, e) ? wrapped_to(k->cx, e->type, value) : value;
}
