#include "ir/eval/number.h"

#include <float.h>

Format format_of(DType type)
{
    if (!is_float(type))
        return (Format){.type = type, .spare_bits = type.scalar == SCALAR_BOOL ? 63 : 64 - element_bytes(type) * 8};
    int spare_bits = 52 - mantissa_bits(type);
    /* The evaluator's own float64 arithmetic errs as much as the device's, and is only trusted on short significands.
     */
    return (Format){.type = type,
                    .unit = spare_bits ? ldexp(0.5, -mantissa_bits(type)) : DBL_EPSILON,
                    .smallest = float_from_bits(type, 1),
                    .smallest_normal = float_from_bits(type, UINT64_C(1) << mantissa_bits(type)),
                    .largest = float_max(type),
                    .spare_bits = spare_bits,
                    .exact_mask = (UINT64_C(1) << (spare_bits ? spare_bits : 26)) - 1};
}

typedef struct {
    double low, high;
} Span;

static Span span_of(Number x)
{
    double value = x.value.real;
    if (isinf(value) && x.error != 0)
        return value > 0 ? (Span){x.error, value} : (Span){value, -x.error};
    return (Span){value - x.error, value + x.error};
}

static Span joined(Span a, Span b)
{
    return (Span){fmin(a.low, b.low), fmax(a.high, b.high)};
}

static bool holds_zero(Span span)
{
    return span.low <= 0 && span.high >= 0;
}

static Number may_have_overflowed(Span span, double largest)
{
    if (holds_zero(span))
        return UNKNOWN;
    return (Number){{.real = copysign(INFINITY, span.low)}, fmin(fmin(fabs(span.low), fabs(span.high)), largest)};
}

static Number covering(double center, Span span)
{
    if (span.low == span.high)
        return (Number){{.real = center}, 0};
    if (isinf(span.low) || isinf(span.high))
        return may_have_overflowed(span, DBL_MAX);
    return (Number){{.real = center}, fmax(span.high - center, center - span.low)};
}

static double clamped(double value, double limit)
{
    return fmax(-limit, fmin(value, limit));
}

/* Rounds a result that lies in `span`. With `may_stay_wide`, the device need not round it, so it need not overflow. */
static Number rounded(const Format *format, double center, Span span, bool may_stay_wide)
{
    double low = round_float(format->type, span.low), high = round_float(format->type, span.high);
    if (isinf(low) || isinf(high)) {
        if (low == high && (!may_stay_wide || isinf(fmin(fabs(span.low), fabs(span.high)))))
            return (Number){{.real = low}, 0};
        return may_have_overflowed(joined(span, (Span){low, high}), format->largest);
    }
    if (element_bytes(format->type) == 1) { /* float8 saturates */
        center = clamped(center, format->largest);
        span = (Span){clamped(span.low, format->largest), clamped(span.high, format->largest)};
    }
    Number result = covering(center, span);
    if (result.error != 0 || !is_representable(format, center))
        result.error += format->unit * fabs(center) + format->unit * result.error + format->smallest;
    return result;
}

/* The error of a math function, in units in the last place of float32 or float64: twice what OpenCL allows most of
 * them. 0 for an operation that is rounded correctly. */
static double library_ulps(Op op)
{
    switch (op) {
    case OP_ERF:
    case OP_POW: return 16;
    case OP_DIV:
    case OP_SQRT: return 3;
    case OP_FMOD:
    case OP_COPYSIGN:
    case OP_LDEXP: return 0;
    default: return op > OP_SQRT ? 10 : 0;
    }
}

/* A narrow type's function may be built of a few steps in that type, and tiny results may be flushed. */
static Span with_library_error(Op op, const Format *format, Span span)
{
    bool is_narrow = is_narrow_float(format->type), is_basic = op == OP_DIV || op == OP_SQRT;
    double relative = library_ulps(op) * (format->spare_bits ? FLT_EPSILON : DBL_EPSILON);
    relative += is_narrow && element_bytes(format->type) > 1 ? (is_basic ? 1 : 3) * format->unit : 0;
    double absolute = is_basic ? 0 : element_bytes(format->type) > 1 ? format->smallest_normal : 0;
    return (Span){isinf(span.low) ? span.low : span.low - relative * fabs(span.low) - absolute,
                  isinf(span.high) ? span.high : span.high + relative * fabs(span.high) + absolute};
}

static double apply_in_float64(Op op, const Value *operands)
{
    Value result;
    apply_op(op, TYPE(F64), operands, &result);
    return op_info(op)->gives_bool ? (double)result.integer : result.real;
}

/* The results at the operands' ends, and at 0 between them, where abs, cosh and pow turn. False if one is NaN. */
static bool span_of_corners(Op op, const Number *operands, Value *point, int first, Span *span)
{
    if (first == op_info(op)->arity) {
        double value = apply_in_float64(op, point);
        *span = joined(*span, (Span){value, value});
        return !isnan(value);
    }
    Span ends = span_of(operands[first]);
    double samples[] = {operands[first].error == 0 ? operands[first].value.real : ends.low, ends.high, 0};
    for (int i = 0; i < (operands[first].error == 0 ? 1 : holds_zero(ends) ? 3 : 2); i++) {
        point[first].real = samples[i];
        if (!span_of_corners(op, operands, point, first + 1, span))
            return false;
    }
    return true;
}

/* Whether the operation may jump somewhere within its operands' errors, where the corners do not show it. */
static bool may_jump(Op op, const Number *operands, Span results)
{
    Span first = span_of(operands[0]);
    double spread = results.high - results.low;
    switch (op) {
    case OP_COPYSIGN:
    case OP_DIV: return operands[1].error != 0 && holds_zero(span_of(operands[1]));
    case OP_TAN: return operands[0].error > 1 || cos(first.low) * cos(first.high) <= 0;
    case OP_POW: return operands[1].error != 0 && signbit(first.low); /* an odd power keeps the sign */
    case OP_ATAN2: return spread > 1;
    case OP_FMOD: {
        double x = fabs(operands[0].value.real), y = fabs(operands[1].value.real);
        double least = fmax(x - operands[0].error, 0) / (y + operands[1].error);
        double most = (x + operands[0].error) / fmax(y - operands[1].error, 0);
        return floor(least * (1 - 4 * DBL_EPSILON)) != floor(most * (1 + 4 * DBL_EPSILON));
    }
    case OP_EQ:
    case OP_NE: return first.low <= span_of(operands[1]).high && span_of(operands[1]).low <= first.high;
    default: return op == OP_NEXTAFTER;
    }
}

static Number apply_to_floats(Op op, const Format *format, const Number *operands, const Value *values, bool are_exact)
{
    double center = with_zero_of(format, apply_in_float64(op, values));
    Span span = {center, center};
    if (op == OP_COPYSIGN && isnan(values[1].real)) /* a NaN's sign is the device's choice */
        return UNKNOWN;
    if (!are_exact) {
        bool has_nan = false;
        for (int i = 0; i < op_info(op)->arity; i++)
            has_nan |= isnan(values[i].real);
        if (has_nan && isnan(center) && op != OP_POW && op != OP_HYPOT) /* these ignore NaN beside 1 or infinity */
            return (Number){{.real = center}, 0};
        if (isnan(center) || !span_of_corners(op, operands, (Value[3]){0}, 0, &span) || may_jump(op, operands, span))
            return UNKNOWN;
        if (op == OP_SIN || op == OP_COS)
            span = (Span){center - operands[0].error, center + operands[0].error};
    }
    if (op_info(op)->gives_bool)
        return (Number){{.integer = (int64_t)center}, span.high - span.low};
    if (isnan(center))
        return (Number){{.real = center}, 0};
    if (library_ulps(op) != 0)
        return rounded(format, center, with_library_error(op, format, span), false);
    /* A product that overflows float64 here need not in a fused multiply-add. */
    if (op == OP_MUL && isinf(center) && span.low == span.high && isfinite(values[0].real) && isfinite(values[1].real))
        return may_have_overflowed(span, format->largest);
    bool rounds = op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_FMA || op == OP_LDEXP;
    return rounds ? rounded(format, center, span, true) : covering(center, span);
}

static double as_real(DType type, Value value)
{
    return cast_value(TYPE(F64), type, value).real;
}

/* Exact where float64 could not tell the two apart. */
static double integer_distance(DType type, Value a, Value b)
{
    uint64_t x = (uint64_t)a.integer, y = (uint64_t)b.integer;
    return (double)((is_signed(type) ? a.integer < b.integer : x < y) ? y - x : x - y);
}

/* An inexact integer must not be near wrapping. */
static Number unless_wrapping(DType type, double exact, Value value, double error)
{
    bool fits = exact - error >= (double)integer_min(type) && exact + error <= (double)integer_max(type);
    return fits ? (Number){value, error} : UNKNOWN;
}

static Number apply_to_inexact_integers(Op op, DType type, const Number *operands, Value result)
{
    if (op != OP_ADD && op != OP_SUB && op != OP_MIN && op != OP_MAX)
        return UNKNOWN;
    double a = as_real(type, operands[0].value), b = as_real(type, operands[1].value);
    if (op == OP_MIN || op == OP_MAX)
        return (Number){result, fmax(operands[0].error, operands[1].error)};
    return unless_wrapping(type, op == OP_ADD ? a + b : a - b, result, operands[0].error + operands[1].error);
}

bool apply_to_numbers(Op op, const Format *format, bool is_exact, const Number *operands, Number *result)
{
    Value values[3] = {0};
    double errors = 0;
    for (int i = 0; i < op_info(op)->arity; i++) {
        if (is_unwritten(operands[i])) {
            *result = operands[i];
            return true;
        }
        values[i] = operands[i].value;
        errors = fmax(errors, operands[i].error);
    }
    *result = UNKNOWN;
    if (errors == INFINITY)
        return true;
    if (is_float(format->type) && !is_exact && (op != OP_NEXTAFTER || errors != 0)) {
        *result = apply_to_floats(op, format, operands, values, errors == 0);
        return true;
    }
    Value value;
    bool is_defined = apply_op(op, format->type, values, &value);
    *result = errors == 0 ? (Number){value, 0} : apply_to_inexact_integers(op, format->type, operands, value);
    return is_defined || errors != 0;
}

Number cast_number(const Format *to, const Format *from, Number x)
{
    if (from->type.scalar == SCALAR_BOOL && is_unknown(x))
        x = (Number){.error = 1};
    if (is_unwritten(x) || is_unknown(x))
        return x;
    Value value = cast_value(to->type, from->type, x.value);
    if (x.error == 0)
        return (Number){value, 0};
    double center = as_real(from->type, x.value);
    Span span = span_of((Number){{.real = center}, x.error});
    if (is_float(to->type))
        return rounded(to, center, span, false);
    if (to->type.scalar == SCALAR_BOOL)
        return (Number){value, holds_zero(span)};
    if (!is_float(from->type))
        return unless_wrapping(to->type, center, value, x.error);
    Span whole = {as_real(to->type, cast_value(to->type, TYPE(F64), (Value){.real = span.low})),
                  as_real(to->type, cast_value(to->type, TYPE(F64), (Value){.real = span.high}))};
    return (Number){value, covering(as_real(to->type, value), whole).error};
}

Number either_number(DType type, Number a, Number b)
{
    if (!(a.error < INFINITY && b.error < INFINITY))
        return UNKNOWN;
    if (!is_float(type))
        return (Number){a.value, fmax(a.error, integer_distance(type, a.value, b.value) + b.error)};
    if (isnan(a.value.real) || isnan(b.value.real))
        return isnan(a.value.real) && isnan(b.value.real) ? a : UNKNOWN;
    return covering(a.value.real, joined(span_of(a), span_of(b)));
}

Number allow_reordering(Op op, const Format *format, Number a, Number b, Number result)
{
    if (is_unwritten(result))
        return result;
    if (op == OP_MIN || op == OP_MAX)
        return isnan(a.value.real) || isnan(b.value.real) ? UNKNOWN : result;
    if (isfinite(result.value.real))
        result.error += 2 * format->unit * fabs(a.value.real) + 2 * format->unit * fabs(b.value.real);
    return result;
}

/* Each addition may truncate; and the partial sums of another order, at most the sum of the magnitudes, round at
 * random. */
static double wide_sum_error(const Tally *tally)
{
    return 2 * tally->partial_magnitudes + 4 * sqrt(tally->count) * tally->term_magnitudes;
}

/* Roundings are random, on partial sums like these or like a random walk's. */
double rounded_squares(const Tally *tally)
{
    return tally->partial_squares + tally->count * tally->term_squares / 2;
}

static double random_rounding(const Tally *tally)
{
    return 3 * sqrt(rounded_squares(tally));
}

/* The more the terms agree in sign, the more the roundings may agree too. So do those of terms that repeat, which shows
 * in the serial sum. */
double rounding_drift(const Format *format, double total, const Tally *tally)
{
    double magnitudes = tally->term_magnitudes - fabs(tally->start);
    double agreement = magnitudes > 0 ? fmin(fabs(total - tally->start) / magnitudes, 1) : 0;
    double seen = is_narrow_float(format->type) ? fabs(tally->serial - total) / format->unit : 0;
    return fmax(agreement * agreement * tally->partial_magnitudes, 2 * seen - random_rounding(tally));
}

static double narrow_sum_error(const Format *format, double total, const Tally *tally)
{
    return random_rounding(tally) + rounding_drift(format, total, tally);
}

/* Terms that cancel here may pile up in another order: all of one sign, or as far as a random walk goes. */
static bool may_overflow_on_the_way(const Format *format, double total, const Tally *tally)
{
    double cancelled = fmin((tally->term_magnitudes - fabs(total)) / 2, 4 * sqrt(tally->term_squares));
    return cancelled > format->unit * fabs(total) && fabs(total) + cancelled > format->largest;
}

Number finish_sum(const Format *format, Number sum, const Tally *tally)
{
    double total = sum.value.real;
    if (may_overflow_on_the_way(format, total, tally))
        return UNKNOWN;
    double own = is_narrow_float(format->type) ? narrow_sum_error(format, total, tally) : wide_sum_error(tally);
    sum.error += format->unit * (own + sum.error);
    if (fabs(total) + sum.error <= format->largest)
        return sum;
    return isfinite(sum.error) ? rounded(format, total, span_of(sum), true) : UNKNOWN;
}

double error_ratio(DType type, Number expected, Value actual)
{
    if (!is_float(type))
        return expected.value.integer == actual.integer
                   ? 0
                   : integer_distance(type, expected.value, actual) / expected.error;
    double value = expected.value.real;
    if (value == actual.real || (isnan(value) && isnan(actual.real)))
        return 0;
    if (isinf(value))
        return actual.real >= span_of(expected).low && actual.real <= span_of(expected).high ? 0 : INFINITY;
    return isnan(value - actual.real) ? INFINITY : fabs(value - actual.real) / expected.error;
}
