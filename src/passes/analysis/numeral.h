/* Index expressions as numbers in mixed radix: what the hulls, boxes and inverses of space.h have in common. */
#pragma once

#include "passes/analysis/space.h"

static inline bool varies(const Space *space, Expr e)
{
    return varies_with(e, space->vars);
}

static inline bool are_equal(const Space *space, Expr a, Expr b)
{
    return a == b || prove_equal(space->an, a, b);
}

static inline bool divides(const Space *space, Expr divisor, Expr e)
{
    return equals_int(simplify(space->an, floormod(space->cx, e, divisor)), 0);
}

/* Whether linear_form takes it apart. */
bool is_linear_in(const Space *space, Expr e);

/* A part seen as scale * digit, where the scale is not negative and the digit is in [0, extent). */
typedef struct {
    Expr atom, scale, extent;
    Expr origin; /* the atom's value where the digit is 0 */
    bool descends;
} Column;

typedef struct {
    Expr base; /* NULL if some atom has no range */
    VEC(Column) columns;
} Numeral;

/* The part of `whole` from place value `low` up to `high`, which is NULL for all that is above. */
typedef struct {
    Expr whole, low, high;
} Digit;
typedef VEC(Digit) Digits;

Numeral numeral_of(const Space *space, Linear form);
/* How far the columns can move the sum, leaving one out. */
Expr swing_of(const Space *space, const Numeral *numeral, const Column *left_out);
Digit digit_of(const Space *space, Expr e);

/* The `min` of these is NULL if none is known. The first leaves out a guard on the expression itself. */
Range unguarded_range(const Space *space, Expr e);
Range guarded_range(const Space *space, Expr e);
/* The guard that cuts the range short, if any. */
Expr cutting_guard(const Space *space, Expr e, Range range);
