/* The value of an integer expression as a simplified sum. Conversions that keep the value disappear into it. */
#include "base/integer.h"
#include "ir/arith/analyzer.h"

#include <stdlib.h>

bool has_sum(Expr e)
{
    return is_integer(e->type) && e->type.lanes == 1 && e->type.scalar != SCALAR_U64;
}

bool is_exact_sum(Analyzer *an, Sum sum)
{
    Term first = term_at(sum, 0);
    bool is_one_value = sum.terms.count == 1 && !sum.constant && first.coefficient == 1 && first.atom->op != OP_MUL;
    return !sum.is_lost && (!holds_data(sum) || is_one_value || is_small_sum(an, sum));
}

static bool stays_in_type(Analyzer *an, Sum sum, DType type)
{
    return is_exact_sum(an, sum) && (fits_type(rough_range(an, sum), type) || fits_type(sum_range(an, sum), type));
}

/* int64 data wraps, but its terms without data do not, so each of them must be small or have been there before. */
static bool regroups_safely(Analyzer *an, Sum sum, Op op, Sum a, Sum b)
{
    if (!holds_data(sum) && sum.terms.count + (sum.constant != 0) > 1)
        return false;
    EACH (term, sum.terms) {
        int64_t size = llabs(term->coefficient);
        bool is_old = op != OP_MUL &&
                      (llabs(coefficient_of(a, term->atom)) == size || llabs(coefficient_of(b, term->atom)) == size);
        if (!term->atom->is_data && !is_old && !is_small_sum(an, term_sum(an->cx, *term)))
            return false;
    }
    return true;
}

static Sum ring_value(Analyzer *an, Expr e)
{
    Sum a = normal_sum(an, e->args[0]);
    Sum b = normal_sum(an, e->args[1]);
    /* Multiplying out would only add work. */
    if (e->op == OP_MUL && holds_data(a) && holds_data(b))
        return lost_sum();
    Sum sum = combine_sums(an->cx, e->op, a, b);
    if (a.terms.count && b.terms.count)
        sum = join_digits(an, sum);
    bool is_valid = is_index_value(e) || stays_in_type(an, sum, e->type) ||
                    (e->type.scalar == SCALAR_I64 && regroups_safely(an, sum, e->op, a, b));
    return is_valid ? sum : lost_sum();
}

static Sum division_value(Analyzer *an, Expr e)
{
    Sum a = normal_sum(an, e->args[0]);
    Sum b = normal_sum(an, e->args[1]);
    /* The lowest value wraps when it is divided by -1. */
    if (!is_exact_sum(an, a) || !is_exact_sum(an, b) || (e->is_data && !is_nonnegative(an, b)))
        return lost_sum();
    /* Divisors get multiplied together, and nothing says that unsigned ones are small. */
    if (!is_signed(e->type) && !is_constant_sum(b))
        return lost_sum();
    return join_digits(an, divide_sums(an, e->op, a, b));
}

/* Shifts and masks by constants, of index arithmetic that is not negative. */
static Sum bits_value(Analyzer *an, Expr e)
{
    if (!is_index_value(e))
        return lost_sum();
    Sum x = normal_sum(an, e->args[0]);
    Sum by = normal_sum(an, e->args[1]);
    if (!is_constant_sum(by) || by.constant < 0 || !is_nonnegative(an, x))
        return lost_sum();
    if (e->op == OP_BIT_AND) {
        int64_t unit = by.constant ? by.constant & -by.constant : 1;
        int64_t radix = by.constant / unit + 1;
        if (!is_power_of_two(radix))
            return lost_sum();
        Sum digit =
            divide_sums(an, OP_FLOORMOD, divide_sums(an, OP_FLOORDIV, x, constant_sum(unit)), constant_sum(radix));
        return multiply_sums(an->cx, digit, constant_sum(unit));
    }
    if (by.constant >= min_i64((int64_t)element_bytes(e->type) * 8, 63))
        return lost_sum();
    Sum power = constant_sum(INT64_C(1) << by.constant);
    if (e->op == OP_SHR)
        return divide_sums(an, OP_FLOORDIV, x, power);
    Sum product = multiply_sums(an->cx, x, power);
    return stays_in_type(an, product, e->type) ? product : lost_sum();
}

static Sum opaque(Ctx *cx, Expr e)
{
    return is_int(e) ? constant_sum(e->integer) : atom_sum(cx, cast(cx, TYPE(I64), e));
}

static Sum cast_sum(Analyzer *an, Expr e)
{
    Expr operand = e->args[0];
    if (operand->type.scalar == SCALAR_BOOL)
        return opaque(an->cx, simplify(an, operand));
    if (!has_sum(operand))
        return lost_sum();
    Sum sum = normal_sum(an, operand);
    bool widens =
        integer_min(e->type) <= integer_min(operand->type) && integer_max(e->type) >= integer_max(operand->type);
    return widens || stays_in_type(an, sum, e->type) ? sum : lost_sum();
}

static Sum widened_choice(Analyzer *an, Expr e)
{
    if (!is_index_value(e) || e->type.scalar == SCALAR_I64)
        return lost_sum();
    Expr a = cast(an->cx, TYPE(I64), e->args[0]);
    return normal_sum(an, binary(an->cx, e->op, a, cast(an->cx, TYPE(I64), e->args[1])));
}

/* Lost for what cannot be taken apart. */
static Sum structural_value(Analyzer *an, Expr e)
{
    switch (e->op) {
    case OP_ADD:
    case OP_SUB:
    case OP_MUL: return ring_value(an, e);
    case OP_FLOORDIV:
    case OP_FLOORMOD: return division_value(an, e);
    case OP_SHL:
    case OP_SHR:
    case OP_BIT_AND: return bits_value(an, e);
    case OP_CAST: return cast_sum(an, e);
    case OP_MIN:
    case OP_MAX: return widened_choice(an, e);
    default: return lost_sum();
    }
}

Sum normal_sum(Analyzer *an, Expr e)
{
    if (is_int(e))
        return opaque(an->cx, e);
    Memo *memo = memo_of(an, e);
    if (memo->has_value)
        return memo->value;
    if (!begin_step(an, e->size))
        return opaque(an->cx, e);
    Sum value = e->has_effects ? lost_sum() : structural_value(an, e);
    if (value.is_lost) {
        Expr simple = simplify_parts(an, e);
        value = simple->op != e->op || e->op == OP_VAR ? (simple == e ? opaque(an->cx, e) : normal_sum(an, simple))
                                                       : opaque(an->cx, simple);
    }
    end_step(an);
    memo = memo_of(an, e);
    memo->has_value = true;
    memo->value = value;
    return value;
}

Sum difference_of(Analyzer *an, Expr comparison)
{
    if (!has_sum(comparison->args[0]) || comparison->has_effects)
        return lost_sum();
    Sum left = normal_sum(an, comparison->args[0]);
    Sum right = normal_sum(an, comparison->args[1]);
    if (!is_exact_sum(an, left) || !is_exact_sum(an, right))
        return lost_sum();
    return join_digits(an, subtract_sums(an->cx, right, left));
}
