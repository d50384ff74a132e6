/* Solves indices for their variables. */
#include "passes/analysis/numeral.h"

typedef struct {
    const Space *space;
    Map known; /* expression -> its value */
    Digits digits;
    Exprs digit_values;
} Decoder;

static void learn(Decoder *self, Expr e, Expr value);

/* Takes off the most significant column for as long as the others together stay below its scale. */
static void learn_sum(Decoder *self, Expr e, Expr value)
{
    const Space *space = self->space;
    Ctx *cx = space->cx;
    Linear form = linear_form(space, e), unknown = {.base = form.base};
    EACH (part, form.parts) {
        Expr known = map_get(&self->known, part->atom);
        if (known && part->atom->op == OP_VAR)
            unknown.base = add(cx, unknown.base, mul(cx, known, part->scale));
        else
            PUSH(cx, &unknown.parts, *part);
    }
    Numeral numeral = numeral_of(space, unknown);
    Expr rest = numeral.base ? sub(cx, value, numeral.base) : NULL;
    for (int i = 0; i < numeral.columns.count; i++) {
        Column column = numeral.columns.at[i];
        if (equals_int(column.extent, 1)) {
            learn(self, column.atom, column.origin);
        } else if (prove(space->an, less(cx, swing_of(space, &numeral, &numeral.columns.at[i]), column.scale))) {
            learn(self, column.atom,
                  binary(cx, column.descends ? OP_SUB : OP_ADD, column.origin, floordiv(cx, rest, column.scale)));
            rest = floormod(cx, rest, column.scale);
        } else {
            continue;
        }
        numeral.columns.at[i] = LAST(numeral.columns);
        numeral.columns.count--;
        i = -1;
    }
}

/* Once its digits join up, the whole is known. */
static void learn_digit(Decoder *self, Digit digit, Expr value)
{
    const Space *space = self->space;
    Ctx *cx = space->cx;
    PUSH(cx, &self->digits, digit);
    PUSH(cx, &self->digit_values, value);
    Expr reached = constant(cx, digit.whole->type, 1), sum = constant(cx, digit.whole->type, 0);
    for (int round = 0; round < self->digits.count; round++) {
        for (int i = 0; reached && i < self->digits.count; i++) {
            Digit other = self->digits.at[i];
            if (other.whole == digit.whole && are_equal(space, other.low, reached)) {
                sum = add(cx, mul(cx, self->digit_values.at[i], other.low), sum);
                reached = other.high;
            }
        }
    }
    if (!reached) {
        learn(self, digit.whole, sum);
        return;
    }
    Range range = guarded_range(space, digit.whole);
    if (range.min && prove(space->an, less_equal(cx, range.extent, reached))) {
        Expr offset = divides(space, reached, range.min) ? sum : floormod(cx, sub(cx, sum, range.min), reached);
        learn(self, digit.whole, add(cx, range.min, offset));
    }
}

static void learn(Decoder *self, Expr e, Expr value)
{
    const Space *space = self->space;
    if (!varies(space, e) || e->type.lanes > 1)
        return;
    if (is_linear_in(space, e)) {
        learn_sum(self, e, value);
        return;
    }
    if (map_get(&self->known, e))
        return;
    map_put(space->cx, &self->known, e, cast(space->cx, e->type, value));
    Digit digit = digit_of(space, e);
    if (digit.whole != e && !(digit.high && are_equal(space, digit.low, digit.high)))
        learn_digit(self, digit, value);
}

Expr first_unknown(const Map *inverse, Exprs wanted)
{
    EACH (var, wanted)
        if (!map_get(inverse, *var))
            return *var;
    return NULL;
}

Map invert_indices(const Space *space, Exprs indices, Exprs values)
{
    Ctx *cx = space->cx;
    Decoder self = {.space = space};
    Exprs used = {0};
    for (int i = 0; i < space->vars.count; i++) {
        Expr var = space->vars.at[i];
        if (equals_int(space->extents.at[i], 1))
            map_put(cx, &self.known, var, constant(cx, var->type, 0));
        else if (any_uses(indices, var))
            PUSH(cx, &used, var);
    }
    EACH (guard, space->guards) {
        bool pins = (*guard)->op == OP_LT && equals_int((*guard)->args[1], 1) && !(*guard)->is_data;
        if (pins && prove(space->an, less_equal(cx, 0, (*guard)->args[0])))
            learn(&self, (*guard)->args[0], constant(cx, (*guard)->args[0]->type, 0));
    }
    /* What one index tells may open another; and simplifying may bring digits together. */
    for (int pass = 0; pass < 3 && first_unknown(&self.known, used); pass++)
        for (int i = 0; i < indices.count && i < values.count; i++)
            learn(&self, pass < 2 ? indices.at[i] : simplify(space->an, indices.at[i]), values.at[i]);
    Map inverse = {0};
    EACH (var, space->vars)
        if (map_get(&self.known, *var))
            map_put(cx, &inverse, *var, map_get(&self.known, *var));
    return inverse;
}

Exprs index_stand_ins(Ctx *cx, Exprs indices)
{
    Exprs stand_ins = {0};
    EACH (index, indices)
        PUSH(cx, &stand_ins, new_var(cx, "element", with_lanes((*index)->type, 1)));
    return stand_ins;
}

Expr first_undetermined(const Space *space, Exprs indices, Exprs wanted)
{
    Map inverse = invert_indices(space, indices, index_stand_ins(space->cx, indices));
    return first_unknown(&inverse, wanted);
}
