/* The steps that compute. run_operation and run_cast do everything; the others are short cuts for common operands. */
#include "base/integer.h"
#include "ir/eval/machine.h"

static void run_operation(Machine *m, const Step *step)
{
    Number operands[] = {*step->in[0], *step->in[1], *step->in[2]};
    if (apply_to_numbers(step->op, step->format, m->is_exact, operands, step->out))
        return;
    if (m->at.doubt.error == 0 && (step->op == OP_SHL || step->op == OP_SHR))
        fail(m->cx, step->loc, "a shift of %s by %lld bits is undefined", scalar_name(step->format->type.scalar),
             (long long)operands[1].value.integer);
    if (m->at.doubt.error == 0)
        fail(m->cx, step->loc, "an integer is divided by zero");
    *step->out = UNKNOWN;
}

static void run_reordered(Machine *m, const Step *step)
{
    run_operation(m, step);
    *step->out = allow_reordering(step->op, step->format, *step->in[0], *step->in[1], *step->out);
}

/* `result` is in terms of the operands a and b, and applies when they are exact and `condition` holds. */
#define INTEGER_STEP(name, condition, result)                                   \
    static void name(Machine *m, const Step *step)                              \
    {                                                                           \
        int64_t a = step->in[0]->value.integer, b = step->in[1]->value.integer; \
        if (step->in[0]->error + step->in[1]->error == 0 && (condition))        \
            *step->out = (Number){{.integer = (result)}, 0};                    \
        else                                                                    \
            run_operation(m, step);                                             \
    }

INTEGER_STEP(add_signed, true, wrapped(step->format, (uint64_t)a + (uint64_t)b, true))
INTEGER_STEP(subtract_signed, true, wrapped(step->format, (uint64_t)a - (uint64_t)b, true))
INTEGER_STEP(multiply_signed, true, wrapped(step->format, (uint64_t)a *(uint64_t)b, true))
INTEGER_STEP(divide_signed, b > 0, is_power_of_two(b) ? a >> __builtin_ctzll((uint64_t)b) : floor_div(a, b))
INTEGER_STEP(remainder_signed, b > 0, is_power_of_two(b) ? a &(b - 1) : floor_mod(a, b))
INTEGER_STEP(less_signed, true, a < b)
INTEGER_STEP(less_equal_signed, true, a <= b)
INTEGER_STEP(equal_integers, true, a == b)
INTEGER_STEP(and_integers, true, a &b)
INTEGER_STEP(shift_natural_right, a >= 0 && b >= 0 && b < 64 - step->format->spare_bits, a >> b)

static Run *integer_step(Op op, DType type)
{
    static Run *const of_signed[OP_COUNT] = {[OP_ADD] = add_signed,           [OP_SUB] = subtract_signed,
                                             [OP_MUL] = multiply_signed,      [OP_FLOORDIV] = divide_signed,
                                             [OP_LT] = less_signed,           [OP_LE] = less_equal_signed,
                                             [OP_FLOORMOD] = remainder_signed};
    static Run *const of_any[OP_COUNT] = {
        [OP_EQ] = equal_integers, [OP_BIT_AND] = and_integers, [OP_SHR] = shift_natural_right};
    return is_signed(type) && of_signed[op] ? of_signed[op] : of_any[op];
}

/* To nearest even. False outside the type's normal range. */
static inline bool round_normal(const Format *format, double value, Number *result)
{
    if (!(fabs(value) <= format->largest &&
          (fabs(value) >= format->smallest_normal || (value == 0 && !signbit(value)))))
        return false;
    uint64_t bits = double_bits(value), spare = (UINT64_C(1) << format->spare_bits) - 1;
    bits += spare / 2 + (bits >> format->spare_bits & spare & 1);
    *result = (Number){{.integer = (int64_t)(bits & ~spare)}, 0};
    return true;
}

/* `result` and `carried`, the error that it takes from the operands, are in terms of the operands a and b. */
#define FLOAT_STEPS(name, result, carried)                                            \
    static void name##_exactly(Machine *m, const Step *step)                          \
    {                                                                                 \
        Number a = *step->in[0], b = *step->in[1];                                    \
        if (a.error + b.error != 0 || !round_normal(step->format, result, step->out)) \
            run_operation(m, step);                                                   \
    }                                                                                 \
    static void name##_with_error(Machine *m, const Step *step)                       \
    {                                                                                 \
        Number a = *step->in[0], b = *step->in[1];                                    \
        if (!round_within(step->format, result, carried, step->out))                  \
            run_operation(m, step);                                                   \
    }

FLOAT_STEPS(add, a.value.real + b.value.real, a.error + b.error)
FLOAT_STEPS(subtract, a.value.real - b.value.real, a.error + b.error)
FLOAT_STEPS(multiply, (a.value.real * b.value.real), product_error(a, b))

static Run *float_step(Op op, bool is_exact)
{
    switch (op) {
    case OP_ADD: return is_exact ? add_exactly : add_with_error;
    case OP_SUB: return is_exact ? subtract_exactly : subtract_with_error;
    case OP_MUL: return is_exact ? multiply_exactly : multiply_with_error;
    default: return NULL;
    }
}

Run *operation_step(const Machine *m, Op op, DType type, bool in_reduction)
{
    bool is_associative = op == OP_ADD || op == OP_SUB || op == OP_MIN || op == OP_MAX;
    if (is_float(type) && in_reduction && is_associative && !m->is_exact)
        return run_reordered;
    Run *short_cut = is_float(type) ? float_step(op, m->is_exact) : integer_step(op, type);
    return short_cut ? short_cut : run_operation;
}

static void run_cast(Machine *m, const Step *step)
{
    (void)m;
    *step->out = cast_number(step->format, step->from, *step->in[0]);
}

#define CAST_STEP(name, condition)                   \
    static void name(Machine *m, const Step *step)   \
    {                                                \
        Value a = step->in[0]->value;                \
        if (step->in[0]->error != 0 || !(condition)) \
            run_cast(m, step);                       \
    }

static inline bool set_integer(Number *out, int64_t value)
{
    *out = (Number){{.integer = value}, 0};
    return true;
}

CAST_STEP(cast_to_signed, set_integer(step->out, wrapped(step->format, (uint64_t)a.integer, true)))
CAST_STEP(cast_to_unsigned, set_integer(step->out, wrapped(step->format, (uint64_t)a.integer, false)))
CAST_STEP(cast_small_to_float,
          a.integer == (int32_t)a.integer && round_normal(step->format, (double)a.integer, step->out))
CAST_STEP(cast_between_floats, round_normal(step->format, a.real, step->out))

static bool holds_every_value(DType to, DType from)
{
    if (is_float(to) != is_float(from) || element_bytes(to) <= element_bytes(from))
        return false;
    return is_float(to) || is_signed(to) || !is_signed(from);
}

Run *cast_step(DType to, DType from)
{
    if (holds_every_value(to, from))
        return NULL;
    if (is_float(to))
        return is_float(from) ? cast_between_floats : from.scalar == SCALAR_U64 ? run_cast : cast_small_to_float;
    if (is_float(from) || !is_integer(to))
        return run_cast;
    return is_signed(to) ? cast_to_signed : cast_to_unsigned;
}

void run_reinterpret(Machine *m, const Step *step)
{
    Number x = *step->in[0];
    bool has_many_encodings = !m->is_exact && is_float(step->from->type) && isnan(x.value.real);
    if (is_unwritten(x))
        *step->out = x;
    else if (x.error != 0 || has_many_encodings)
        *step->out = UNKNOWN;
    else
        *step->out = (Number){value_from_bits(step->format->type, value_to_bits(step->from->type, x.value)), 0};
}
