/* Values that carry a bound on how far a correct device may be from them. docs/checking.md gives the model. */
#pragma once

#include "ir/value.h"

#include <float.h>
#include <math.h>

/* An error of 0 means exact, and an infinite one that nothing is known. A float that may have overflowed is infinite,
 * and its error is the least magnitude that it may have. What came from memory that was never written has an error of
 * NaN, and the buffer's number as its value. */
typedef struct {
    Value value;
    double error;
} Number;

#define UNKNOWN ((Number){.error = INFINITY})

static inline bool is_unwritten(Number x)
{
    return isnan(x.error);
}

static inline bool is_unknown(Number x)
{
    return x.error == INFINITY;
}

/* What the hot paths need of a type. */
typedef struct {
    DType type;
    double unit; /* the largest relative error of one rounding */
    double smallest, smallest_normal, largest;
    int spare_bits;      /* of a double's significand or of an int64, which the type lacks */
    uint64_t exact_mask; /* a double with none of these bits is taken to be a value of the type */
} Format;

Format format_of(DType type);

static inline bool is_narrow_float(DType type)
{
    return is_float(type) && element_bytes(type) < 4;
}

static inline int64_t wrapped(const Format *format, uint64_t value, bool has_sign)
{
    value <<= format->spare_bits;
    return has_sign ? (int64_t)value >> format->spare_bits : (int64_t)(value >> format->spare_bits);
}

static inline uint64_t double_bits(double value)
{
    return (uint64_t)(Value){.real = value}.integer;
}

static inline bool is_representable(const Format *format, double value)
{
    return !(double_bits(value) & format->exact_mask) && (fabs(value) >= format->smallest_normal || value == 0);
}

/* Some types have no -0. */
static inline double with_zero_of(const Format *format, double value)
{
    return value == 0 ? round_float(format->type, value) : value;
}

/* Adds the error of one rounding to the error that `value` carries. False if the result is not plainly finite. */
static inline bool round_within(const Format *format, double value, double carried, Number *result)
{
    double reach = fabs(value) + carried;
    if (!(reach <= format->largest))
        return false;
    result->value.real = with_zero_of(format, value);
    result->error =
        carried == 0 && is_representable(format, value) ? 0 : carried + format->unit * reach + format->smallest;
    return true;
}

static inline double product_error(Number a, Number b)
{
    return fabs(a.value.real) * b.error + (fabs(b.value.real) + b.error) * a.error;
}

/* These take any operands. With `is_exact`, floats are rounded as their type says instead. */
bool apply_to_numbers(Op op, const Format *format, bool is_exact, const Number *operands, Number *result);
Number cast_number(const Format *to, const Format *from, Number x);
/* One of the two, and it is not known which. */
Number either_number(DType type, Number a, Number b);
/* The result of a step of a reduction whose steps a device may take in another order. */
Number allow_reordering(Op op, const Format *format, Number a, Number b, Number result);

/* What the error of a sum depends on. The sum's Number holds only the errors that its terms brought. */
typedef struct {
    double count, start;
    double term_magnitudes, term_squares;
    double partial_magnitudes, partial_squares;
    double serial; /* of a narrow sum: what rounding at each step has made of it */
} Tally;

/* To nearest even, as if the type's range had no ends. */
static inline double with_precision_of(const Format *format, double value)
{
    uint64_t bits = double_bits(value);
    bits += format->exact_mask / 2 + (bits >> format->spare_bits & 1);
    return (Value){.integer = (int64_t)(bits & ~format->exact_mask)}.real;
}

/* False, with nothing changed, if the result is not plainly finite. */
static inline bool add_term(const Format *format, Number *sum, Tally *tally, Number term)
{
    double before = sum->value.real, after = before + term.value.real, carried = sum->error + term.error;
    if (!(fabs(after) + carried <= format->largest))
        return false;
    if (tally->count == 0)
        *tally = (Tally){
            .start = before, .term_magnitudes = fabs(before), .term_squares = before * before, .serial = before};
    tally->count++;
    tally->term_magnitudes += fabs(term.value.real);
    tally->term_squares += term.value.real * term.value.real;
    tally->partial_magnitudes += fabs(after);
    tally->partial_squares += after * after;
    if (format->unit > FLT_EPSILON)
        tally->serial = with_precision_of(format, tally->serial + with_precision_of(format, term.value.real));
    *sum = (Number){{.real = after}, carried};
    return true;
}

/* The two parts of a narrow sum's own error, in units of rounding: one adds in squares, and one directly. */
double rounded_squares(const Tally *tally);
double rounding_drift(const Format *format, double total, const Tally *tally);
Number finish_sum(const Format *format, Number sum, const Tally *tally);

/* How far `actual` is from `expected`, over the error allowed: at most 1 is right. */
double error_ratio(DType type, Number expected, Value actual);
