/* Proves that indices take every value of a box. */
#include "passes/analysis/numeral.h"

typedef struct {
    const Space *space;
    Digits taken;
    Exprs used_guards;
} Filler;

static bool fills_range(Filler *self, Expr e);

/* The columns must count without gaps or repeats. */
static bool sum_fills_range(Filler *self, Expr e)
{
    const Space *space = self->space;
    Ctx *cx = space->cx;
    Numeral numeral = numeral_of(space, linear_form(space, e));
    if (!numeral.base)
        return false;
    Expr reached = constant(cx, e->type, 1);
    for (int round = 0; round < numeral.columns.count; round++) {
        Column *next = NULL;
        EACH (column, numeral.columns)
            if (!next && column->atom && equals_int(column->extent, 1))
                next = column;
        EACH (column, numeral.columns)
            if (!next && column->atom && are_equal(space, column->scale, reached))
                next = column;
        if (!next || !fills_range(self, next->atom))
            return false;
        reached = mul(cx, reached, next->extent);
        next->atom = NULL;
    }
    return true;
}

static bool digit_fills_range(Filler *self, Expr e)
{
    const Space *space = self->space;
    Digit digit = digit_of(space, e);
    bool is_new = true;
    EACH (other, self->taken) {
        if (other->whole != digit.whole)
            continue;
        is_new = false;
        if (!(other->high && divides(space, other->high, digit.low)) &&
            !(digit.high && divides(space, digit.high, other->low)))
            return false;
    }
    Range whole = digit.whole == e ? unguarded_range(space, e) : guarded_range(space, digit.whole);
    if (!whole.min)
        return false;
    bool stays_below = digit.high && prove(space->an, less_equal(space->cx, whole.extent, digit.high));
    Expr unit = digit.high ? digit.high : digit.low;
    if (!divides(space, unit, whole.min) || !divides(space, stays_below ? digit.low : unit, whole.extent))
        return false;
    bool is_var = find_expr(space->vars, digit.whole) >= 0;
    if (is_var ? varies(space, space->extents.at[find_expr(space->vars, digit.whole)]) : digit.whole == e)
        return false;
    if (is_new && !is_var && !fills_range(self, digit.whole))
        return false;
    PUSH(space->cx, &self->taken, digit);
    return true;
}

static bool fills_range(Filler *self, Expr e)
{
    const Space *space = self->space;
    if (!varies(space, e))
        return true;
    Range range = unguarded_range(space, e);
    Expr guard = cutting_guard(space, e, range);
    if (guard)
        PUSH(space->cx, &self->used_guards, guard);
    if (range.min && equals_int(range.extent, 1))
        return true;
    return is_linear_in(space, e) ? sum_fills_range(self, e) : digit_fills_range(self, e);
}

static bool fills_as_written(const Space *space, Exprs indices, Range *box, Exprs *unused)
{
    Filler self = {.space = space};
    for (int i = 0; i < indices.count; i++) {
        if (indices.at[i]->type.lanes > 1 || !fills_range(&self, indices.at[i]))
            return false;
        box[i] = guarded_range(space, indices.at[i]);
        box[i] = (Range){simplify(space->an, box[i].min), simplify(space->an, box[i].extent)};
    }
    EACH (guard, space->guards)
        if (find_expr(self.used_guards, *guard) < 0)
            PUSH(space->cx, unused, *guard);
    return true;
}

bool fills_box(const Space *space, Exprs indices, Range *box, Exprs *unused)
{
    return fills_as_written(space, indices, box, unused) ||
           fills_as_written(space, simplify_all(space->cx, space->an, indices), box, unused);
}
