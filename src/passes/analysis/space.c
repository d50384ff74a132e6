#include "passes/analysis/space.h"

static bool varies(const Space *space, Expr e)
{
    return e->is_data || uses_any_var(e, space->vars);
}

static Expr simple(const Space *space, Expr e)
{
    return simplify(space->an, e);
}

static bool holds(const Space *space, Expr condition)
{
    return prove(space->an, condition);
}

static bool are_equal(const Space *space, Expr a, Expr b)
{
    return a == b || prove_equal(space->an, a, b);
}

static bool divides(const Space *space, Expr divisor, Expr e)
{
    return equals_int(simple(space, floormod(space->cx, e, divisor)), 0);
}

/* Linear forms */

static bool is_index_type(DType type)
{
    return same_type(type, TYPE(I32)) || same_type(type, TYPE(I64));
}

static bool is_linear(const Space *space, Expr e)
{
    if (e->is_data || !is_index_type(e->type))
        return false;
    if (e->op == OP_MUL)
        return !varies(space, e->args[0]) || !varies(space, e->args[1]);
    return e->op == OP_ADD || e->op == OP_SUB || (e->op == OP_CAST && is_index_type(e->args[0]->type));
}

static Expr guard_on(const Space *space, Expr e)
{
    EACH (guard, space->guards)
        if ((*guard)->op == OP_LT && (*guard)->args[0] == e && !varies(space, (*guard)->args[1]))
            return *guard;
    return NULL;
}

static void gather_operands(const Space *space, Expr e, Expr scale, Linear *form);

static void gather(const Space *space, Expr e, Expr scale, Linear *form)
{
    Ctx *cx = space->cx;
    if (!varies(space, e)) {
        form->base = add(cx, form->base, mul(cx, e, scale));
        return;
    }
    if (is_linear(space, e) && !guard_on(space, e)) {
        gather_operands(space, e, scale, form);
        return;
    }
    EACH (part, form->parts) {
        if (part->atom == e) {
            part->scale = add(cx, part->scale, scale);
            return;
        }
    }
    PUSH(cx, &form->parts, (Part){e, scale});
}

static void gather_operands(const Space *space, Expr e, Expr scale, Linear *form)
{
    Ctx *cx = space->cx;
    if (e->op == OP_MUL) {
        int factor = varies(space, e->args[0]) ? 1 : 0;
        gather(space, e->args[1 - factor], mul(cx, e->args[factor], scale), form);
        return;
    }
    gather(space, e->args[0], scale, form);
    if (e->op != OP_CAST)
        gather(space, e->args[1], e->op == OP_SUB ? sub(cx, 0, scale) : scale, form);
}

Linear linear_form(const Space *space, Expr e)
{
    Ctx *cx = space->cx;
    Linear form = {.base = constant(cx, e->type, 0)};
    (is_linear(space, e) ? gather_operands : gather)(space, e, constant(cx, e->type, 1), &form);
    return form;
}

/* Hulls */

static Range range_of(const Space *space, Expr e);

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

static Numeral numeral_of(const Space *space, Linear form)
{
    Ctx *cx = space->cx;
    Numeral numeral = {.base = form.base};
    EACH (part, form.parts) {
        Range range = range_of(space, part->atom);
        bool descends = is_int(part->scale) && part->scale->integer < 0;
        if (!range.min || (!is_int(part->scale) && !holds(space, less_equal(cx, 0, part->scale))))
            return (Numeral){0};
        Expr origin = descends ? sub(cx, add(cx, range.min, range.extent), 1) : range.min;
        Expr scale = descends ? sub(cx, 0, part->scale) : part->scale;
        numeral.base = add(cx, numeral.base, mul(cx, origin, part->scale));
        PUSH(cx, &numeral.columns, (Column){part->atom, scale, range.extent, origin, descends});
    }
    return numeral;
}

/* How far the columns can move the sum, leaving one out. */
static Expr swing_of(const Space *space, const Numeral *numeral, const Column *left_out)
{
    Ctx *cx = space->cx;
    Expr swing = constant(cx, numeral->base->type, 0);
    EACH (column, numeral->columns)
        if (column != left_out)
            swing = add(cx, swing, mul(cx, sub(cx, column->extent, 1), column->scale));
    return swing;
}

static Range constant_range(const Space *space, Expr e)
{
    Ctx *cx = space->cx;
    Interval range = is_index_type(e->type) ? bounds(space->an, e) : (Interval){INT64_MIN, INT64_MAX};
    int64_t limit = integer_max(e->type) / 2;
    if (range.low <= -limit || range.high >= limit)
        return (Range){0};
    return (Range){constant(cx, e->type, range.low), constant(cx, e->type, range.high - range.low + 1)};
}

static bool is_digit_op(const Space *space, Expr e)
{
    return (e->op == OP_FLOORDIV || e->op == OP_FLOORMOD) && !varies(space, e->args[1]) &&
           holds(space, less_equal(space->cx, 0, e->args[1]));
}

static Range digit_range(const Space *space, Expr e)
{
    Ctx *cx = space->cx;
    Expr divisor = e->args[1];
    Range whole = range_of(space, e->args[0]), all = {constant(cx, e->type, 0), divisor};
    if (!whole.min)
        return e->op == OP_FLOORMOD ? all : whole;
    Expr first = floordiv(cx, whole.min, divisor);
    Expr last = floordiv(cx, add(cx, whole.min, sub(cx, whole.extent, 1)), divisor);
    Expr count = simple(space, add(cx, sub(cx, last, first), 1));
    if (e->op == OP_FLOORMOD)
        return equals_int(count, 1) ? (Range){floormod(cx, whole.min, divisor), whole.extent} : all;
    if (!is_int(count) && is_int(whole.extent) && is_int(divisor))
        count = add(cx, floordiv(cx, sub(cx, add(cx, whole.extent, divisor), 2), divisor), 1);
    return (Range){first, count};
}

static Range unguarded_range(const Space *space, Expr e)
{
    Ctx *cx = space->cx;
    if (!varies(space, e))
        return (Range){e, constant(cx, e->type, 1)};
    int position = find_expr(space->vars, e);
    if (position >= 0 && !varies(space, space->extents.at[position]))
        return (Range){constant(cx, e->type, 0), space->extents.at[position]};
    if (is_digit_op(space, e))
        return digit_range(space, e);
    if (!is_linear(space, e))
        return constant_range(space, e);
    Numeral numeral = numeral_of(space, linear_form(space, e));
    return numeral.base ? (Range){numeral.base, simple(space, add(cx, swing_of(space, &numeral, NULL), 1))}
                        : (Range){0};
}

/* The guard that cuts the range short, if any. */
static Expr cutting_guard(const Space *space, Expr e, Range range)
{
    Expr guard = guard_on(space, e);
    bool cuts = guard && range.min && equals_int(range.min, 0) &&
                holds(space, less_equal(space->cx, guard->args[1], range.extent));
    return cuts ? guard : NULL;
}

static Range range_of(const Space *space, Expr e)
{
    Range range = unguarded_range(space, e);
    Expr guard = cutting_guard(space, e, range);
    return guard ? (Range){range.min, guard->args[1]} : range;
}

Range index_hull(const Space *space, Expr e)
{
    if (e->type.lanes > 1)
        return (Range){0};
    Range range = range_of(space, e);
    if (!range.min || !equals_int(range.extent, 1)) {
        Range other = range_of(space, simple(space, e));
        if (!range.min || (other.min && holds(space, less(space->cx, other.extent, range.extent))))
            range = other;
    }
    return range.min ? (Range){simple(space, range.min), simple(space, range.extent)} : range;
}

/* Digits */

/* The part of `whole` from place value `low` up to `high`, which is NULL for all that is above. */
typedef struct {
    Expr whole, low, high;
} Digit;
typedef VEC(Digit) Digits;

static Digit digit_of(const Space *space, Expr e)
{
    Ctx *cx = space->cx;
    Expr one = constant(cx, e->type, 1);
    if (!is_digit_op(space, e))
        return (Digit){e, one, NULL};
    Digit digit = guard_on(space, e->args[0]) ? (Digit){e->args[0], one, NULL} : digit_of(space, e->args[0]);
    Expr place = mul(cx, digit.low, e->args[1]);
    if (digit.high && !divides(space, place, digit.high)) {
        digit = (Digit){e->args[0], one, NULL};
        place = e->args[1];
    }
    *(e->op == OP_FLOORDIV ? &digit.low : &digit.high) = place;
    return digit;
}

/* Boxes */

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
    Range whole = digit.whole == e ? unguarded_range(space, e) : range_of(space, digit.whole);
    if (!whole.min)
        return false;
    bool stays_below = digit.high && holds(space, less_equal(space->cx, whole.extent, digit.high));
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
    return is_linear(space, e) ? sum_fills_range(self, e) : digit_fills_range(self, e);
}

static bool fills_as_written(const Space *space, Exprs indices, Range *box, Exprs *unused)
{
    Filler self = {.space = space};
    for (int i = 0; i < indices.count; i++) {
        if (indices.at[i]->type.lanes > 1 || !fills_range(&self, indices.at[i]))
            return false;
        box[i] = range_of(space, indices.at[i]);
        box[i] = (Range){simple(space, box[i].min), simple(space, box[i].extent)};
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

/* Inverses */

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
        } else if (holds(space, less(cx, swing_of(space, &numeral, &numeral.columns.at[i]), column.scale))) {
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
    Range range = range_of(space, digit.whole);
    if (range.min && holds(space, less_equal(cx, range.extent, reached))) {
        Expr offset = divides(space, reached, range.min) ? sum : floormod(cx, sub(cx, sum, range.min), reached);
        learn(self, digit.whole, add(cx, range.min, offset));
    }
}

static void learn(Decoder *self, Expr e, Expr value)
{
    const Space *space = self->space;
    if (!varies(space, e) || e->type.lanes > 1)
        return;
    if (is_linear(space, e)) {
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
        if (pins && holds(space, less_equal(cx, 0, (*guard)->args[0])))
            learn(&self, (*guard)->args[0], constant(cx, (*guard)->args[0]->type, 0));
    }
    /* What one index tells may open another; and simplifying may bring digits together. */
    for (int pass = 0; pass < 3 && first_unknown(&self.known, used); pass++)
        for (int i = 0; i < indices.count && i < values.count; i++)
            learn(&self, pass < 2 ? indices.at[i] : simple(space, indices.at[i]), values.at[i]);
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
