#include "passes/analysis/injective.h"

#include "base/integer.h"
#include "passes/analysis/region.h"

#include <stdlib.h>

/* The part of `whole` from place value `low` up to `high`. */
typedef struct {
    Expr whole;
    int64_t low, high;
} Digit;

/* What follows from knowing some expressions' values. */
typedef struct {
    Kernel *kernel;
    Exprs varying, known;
    Exprs mixtures; /* known values of a ^ b, while neither operand is known */
    VEC(Digit) digits;
} Decoder;

static void learn(Decoder *self, Expr e);
static Sum varying_part(Decoder *self, Expr e);

static Digit as_digit(Expr e)
{
    bool divides = (e->op == OP_FLOORDIV || e->op == OP_FLOORMOD) && is_int(e->args[1]) && e->args[1]->integer > 0;
    if (!divides)
        return (Digit){e, 1, INT64_MAX};
    Digit digit = as_digit(e->args[0]);
    int64_t place = 0;
    if (__builtin_mul_overflow(digit.low, e->args[1]->integer, &place) ||
        (digit.high != INT64_MAX && digit.high % place)) {
        digit = (Digit){e->args[0], 1, INT64_MAX};
        place = e->args[1]->integer;
    }
    *(e->op == OP_FLOORDIV ? &digit.low : &digit.high) = place;
    return digit;
}

static void learn_digit(Decoder *self, Digit digit)
{
    PUSH(self->kernel->cx, &self->digits, digit);
    int64_t reached = 1;
    for (int round = 0; round < self->digits.count; round++)
        EACH (other, self->digits)
            if (other->whole == digit.whole && other->low == reached)
                reached = other->high;
    Interval range = bounds(self->kernel->an, digit.whole);
    if (!is_bounded(range) || range.high - range.low >= reached)
        range = bounds(self->kernel->an, sum_expr(self->kernel->cx, varying_part(self, digit.whole)));
    if (reached == INT64_MAX || (is_bounded(range) && range.high - range.low < reached))
        learn(self, digit.whole);
}

static void learn_atom(Decoder *self, Expr atom)
{
    Ctx *cx = self->kernel->cx;
    if (find_expr(self->known, atom) >= 0)
        return;
    PUSH(cx, &self->known, atom);
    if (atom->op == OP_CAST && is_integer(atom->args[0]->type) &&
        element_bytes(atom->args[0]->type) <= element_bytes(atom->type))
        learn_atom(self, atom->args[0]);
    if (atom->op == OP_BIT_XOR)
        PUSH(cx, &self->mixtures, atom);
    if (atom->op != OP_FLOORDIV && atom->op != OP_FLOORMOD)
        return;
    Digit digit = as_digit(atom);
    Expr partner = binary(cx, atom->op == OP_FLOORDIV ? OP_FLOORMOD : OP_FLOORDIV, atom->args[0], atom->args[1]);
    if (digit.whole != atom)
        learn_digit(self, digit);
    else if (find_expr(self->known, partner) >= 0 && !uses_any_var(atom->args[1], self->varying))
        learn(self, atom->args[0]);
}

static Sum varying_part(Decoder *self, Expr e)
{
    Sum sum = as_sum(self->kernel->cx, e);
    Sum part = {.type = sum.type};
    EACH (term, sum.terms)
        if (varies_with(term->atom, self->varying))
            PUSH(self->kernel->cx, &part.terms, *term);
    return part;
}

/* How far the terms with coefficients up to `limit` can move the sum, leaving one out; INT64_MAX if unknown. */
static int64_t swing(Kernel *k, Sum sum, int64_t limit, const Term *left_out)
{
    int64_t total = 0;
    EACH (term, sum.terms) {
        if (term == left_out || llabs(term->coefficient) > limit)
            continue;
        Interval range = bounds(k->an, term->atom);
        int64_t own = 0;
        if (!is_bounded(range) || __builtin_mul_overflow(range.high - range.low, llabs(term->coefficient), &own) ||
            __builtin_add_overflow(total, own, &total))
            return INT64_MAX;
    }
    return total;
}

/* Splits high * pitch + low, where the pitch is symbolic but stays the same. */
static bool learn_symbolic_radix(Decoder *self, Sum sum, Expr pitch)
{
    Kernel *k = self->kernel;
    Ctx *cx = k->cx;
    Expr high = index_constant(cx, 0), low = high;
    int64_t step = 0;
    EACH (term, sum.terms) {
        Exprs factors = {0};
        flatten_chain(cx, OP_MUL, term->atom, &factors);
        int at = find_expr(factors, pitch);
        Expr rest = index_constant(cx, term->coefficient);
        for (int i = 0; i < factors.count; i++)
            rest = i == at ? rest : mul(cx, rest, factors.at[i]);
        step = at < 0 ? step : gcd_i64(step, term->coefficient);
        *(at < 0 ? &low : &high) = add(cx, at < 0 ? low : high, rest);
    }
    if (!prove(k->an, is_below(cx, low, mul(cx, pitch, step))))
        return false;
    learn(self, simplify(k->an, high));
    learn(self, simplify(k->an, low));
    return true;
}

/* A sum gives away its atoms if it is a number in mixed radix. */
static void learn(Decoder *self, Expr e)
{
    Sum sum = varying_part(self, e);
    EACH (term, sum.terms) {
        Exprs factors = {0};
        flatten_chain(self->kernel->cx, OP_MUL, term->atom, &factors);
        EACH (factor, factors)
            if (!varies_with(*factor, self->varying) && learn_symbolic_radix(self, sum, *factor))
                return;
    }
    EACH (term, sum.terms)
        if (swing(self->kernel, sum, llabs(term->coefficient), term) >= llabs(term->coefficient))
            return;
    EACH (term, sum.terms)
        learn_atom(self, term->atom);
}

/* Packs the indices tightly into one number, in which the halves of an uneven split meet again. */
static void learn_packed(Decoder *self, Exprs indices, bool reversed)
{
    Kernel *k = self->kernel;
    Expr packed = index_constant(k->cx, 0);
    for (int i = 0; i < indices.count; i++) {
        Expr index = sum_expr(k->cx, varying_part(self, indices.at[reversed ? indices.count - 1 - i : i]));
        Interval range = bounds(k->an, index);
        if (is_bounded(range) && is_bounded(bounds(k->an, packed)) && range.high - range.low < 1 << 14)
            packed = add(k->cx, mul(k->cx, packed, range.high - range.low + 1), index);
        else
            packed = index;
    }
    learn(self, simplify(k->an, packed));
}

static bool is_known(Decoder *self, Expr e)
{
    if (find_expr(self->known, e) >= 0 || !varies_with(e, self->varying))
        return true;
    for (int i = 0; i < e->count; i++)
        if (!is_known(self, e->args[i]))
            return false;
    return e->count && e->op != OP_LOAD;
}

/* A swizzle is undone by whichever operand is known. */
static void learn_mixtures(Decoder *self)
{
    for (int i = 0; i < self->mixtures.count; i++) {
        Expr sides[2];
        for (int side = 0; side < 2; side++)
            sides[side] =
                simplify(self->kernel->an, cast(self->kernel->cx, TYPE(I64), self->mixtures.at[i]->args[side]));
        for (int side = 0; side < 2; side++)
            if (is_known(self, sides[side]))
                learn(self, sides[1 - side]);
    }
}

static bool knows_all(Decoder *self, Exprs wanted)
{
    EACH (var, wanted) {
        Interval range = bounds(self->kernel->an, *var);
        if (range.low < range.high && find_expr(self->known, *var) < 0)
            return false;
    }
    return true;
}

static Exprs unknown_among(Decoder *self, Exprs vars)
{
    Exprs unknown = {0};
    EACH (var, vars)
        if (find_expr(self->known, *var) < 0)
            PUSH(self->kernel->cx, &unknown, *var);
    return unknown;
}

bool determines(Kernel *k, Exprs indices, Exprs varying, Exprs wanted)
{
    Decoder self = {k, .varying = varying};
    EACH (index, indices)
        learn(&self, *index);
    learn_mixtures(&self);
    for (int reversed = 0; reversed < 2 && !knows_all(&self, wanted); reversed++)
        learn_packed(&self, indices, reversed);
    if (knows_all(&self, wanted))
        return true;
    /* With the row known, a rotated column gives itself away. */
    Exprs unknown = unknown_among(&self, varying);
    return unknown.count < varying.count && determines(k, indices, unknown, unknown_among(&self, wanted));
}

bool equal_only_if(Kernel *k, Expr a, Expr b, Expr x, Expr y, int64_t extent)
{
    Ctx *cx = k->cx;
    if (a->is_data || b->is_data)
        return false;
    /* The difference is period * (anything) + step * (x - y) + small. */
    Sum difference = as_sum(cx, simplify(k->an, sub(cx, a, b)));
    int64_t step = 0, opposite = 0, period = 0;
    EACH (term, difference.terms) {
        step += term->atom == x ? term->coefficient : 0;
        opposite -= term->atom == y ? term->coefficient : 0;
    }
    if (step == 0 || step != opposite || llabs(step) > INT32_MAX)
        return false;
    step = llabs(step);
    Sum small = {.type = difference.type};
    EACH (term, difference.terms) {
        if (llabs(term->coefficient) > step)
            period = gcd_i64(period, term->coefficient);
        else if (term->atom != x && term->atom != y)
            PUSH(cx, &small.terms, *term);
    }
    small.constant = period ? difference.constant % period : difference.constant;
    Interval range = bounds(k->an, sum_expr(cx, small));
    return range.low > -step && range.high < step && (period == 0 || period >= step * extent);
}
