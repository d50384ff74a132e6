/* Linear forms, ranges and digits. */
#include "passes/analysis/numeral.h"

/* Linear forms */

static bool is_index_type(DType type)
{
    return same_type(type, TYPE(I32)) || same_type(type, TYPE(I64));
}

bool is_linear_in(const Space *space, Expr e)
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
    if (is_linear_in(space, e) && !guard_on(space, e)) {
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
    (is_linear_in(space, e) ? gather_operands : gather)(space, e, constant(cx, e->type, 1), &form);
    return form;
}

/* Hulls */

Numeral numeral_of(const Space *space, Linear form)
{
    Ctx *cx = space->cx;
    Numeral numeral = {.base = form.base};
    EACH (part, form.parts) {
        Range range = guarded_range(space, part->atom);
        bool descends = is_int(part->scale) && part->scale->integer < 0;
        if (!range.min || (!is_int(part->scale) && !prove(space->an, less_equal(cx, 0, part->scale))))
            return (Numeral){0};
        Expr origin = descends ? sub(cx, add(cx, range.min, range.extent), 1) : range.min;
        Expr scale = descends ? sub(cx, 0, part->scale) : part->scale;
        numeral.base = add(cx, numeral.base, mul(cx, origin, part->scale));
        PUSH(cx, &numeral.columns, (Column){part->atom, scale, range.extent, origin, descends});
    }
    return numeral;
}

Expr swing_of(const Space *space, const Numeral *numeral, const Column *left_out)
{
    Ctx *cx = space->cx;
    Expr swing = constant(cx, numeral->base->type, 0);
    EACH (column, numeral->columns)
        if (column != left_out)
            swing = add(cx, swing, mul(cx, sub(cx, column->extent, 1), column->scale));
    return swing;
}

/* A wider one tells only of the type, and a loop over it would take for ever. */
enum { WIDEST_CONSTANT_RANGE = 1 << 20 };

static Range constant_range(const Space *space, Expr e)
{
    Ctx *cx = space->cx;
    Interval range = is_index_type(e->type) ? bounds(space->an, e) : (Interval){INT64_MIN, INT64_MAX};
    int64_t limit = integer_max(e->type) / 2;
    if (range.low <= -limit || range.high >= limit || range.high - range.low >= WIDEST_CONSTANT_RANGE)
        return (Range){0};
    return (Range){constant(cx, e->type, range.low), constant(cx, e->type, range.high - range.low + 1)};
}

static bool is_digit_op(const Space *space, Expr e)
{
    return (e->op == OP_FLOORDIV || e->op == OP_FLOORMOD) && !varies(space, e->args[1]) &&
           prove(space->an, less_equal(space->cx, 0, e->args[1]));
}

static Range digit_range(const Space *space, Expr e)
{
    Ctx *cx = space->cx;
    Expr divisor = e->args[1];
    Range whole = guarded_range(space, e->args[0]), all = {constant(cx, e->type, 0), divisor};
    if (!whole.min)
        return e->op == OP_FLOORMOD ? all : whole;
    Expr first = floordiv(cx, whole.min, divisor);
    Expr last = floordiv(cx, add(cx, whole.min, sub(cx, whole.extent, 1)), divisor);
    Expr count = simplify(space->an, add(cx, sub(cx, last, first), 1));
    if (e->op == OP_FLOORMOD)
        return equals_int(count, 1) ? (Range){floormod(cx, whole.min, divisor), whole.extent} : all;
    if (!is_int(count) && is_int(whole.extent) && is_int(divisor))
        count = add(cx, floordiv(cx, sub(cx, add(cx, whole.extent, divisor), 2), divisor), 1);
    return (Range){first, count};
}

Range unguarded_range(const Space *space, Expr e)
{
    Ctx *cx = space->cx;
    if (!varies(space, e))
        return (Range){e, constant(cx, e->type, 1)};
    int position = find_expr(space->vars, e);
    if (position >= 0 && !varies(space, space->extents.at[position]))
        return (Range){constant(cx, e->type, 0), space->extents.at[position]};
    if (is_digit_op(space, e))
        return digit_range(space, e);
    if (!is_linear_in(space, e))
        return constant_range(space, e);
    Numeral numeral = numeral_of(space, linear_form(space, e));
    return numeral.base ? (Range){numeral.base, simplify(space->an, add(cx, swing_of(space, &numeral, NULL), 1))}
                        : (Range){0};
}

Expr cutting_guard(const Space *space, Expr e, Range range)
{
    Expr guard = guard_on(space, e);
    bool cuts = guard && range.min && equals_int(range.min, 0) &&
                prove(space->an, less_equal(space->cx, guard->args[1], range.extent));
    return cuts ? guard : NULL;
}

Range guarded_range(const Space *space, Expr e)
{
    Range range = unguarded_range(space, e);
    Expr guard = cutting_guard(space, e, range);
    return guard ? (Range){range.min, guard->args[1]} : range;
}

Range index_hull(const Space *space, Expr e)
{
    if (e->type.lanes > 1)
        return (Range){0};
    Range range = guarded_range(space, e);
    if (!range.min || !equals_int(range.extent, 1)) {
        Range other = guarded_range(space, simplify(space->an, e));
        if (!range.min || (other.min && prove(space->an, less(space->cx, other.extent, range.extent))))
            range = other;
    }
    return range.min ? (Range){simplify(space->an, range.min), simplify(space->an, range.extent)} : range;
}

/* Digits */

Digit digit_of(const Space *space, Expr e)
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

/* Guards */

bool hold_at_zero_if_ever(Ctx *cx, Analyzer *an, Exprs clauses, Exprs vars)
{
    EACH (clause, clauses) {
        Expr first = with_zeros(cx, *clause, vars);
        if (first == *clause || prove(an, first))
            continue;
        if (((*clause)->op != OP_LT && (*clause)->op != OP_LE) || !is_signed((*clause)->args[0]->type))
            return false;
        for (int side = 0; side < 2; side++) {
            Expr now = (*clause)->args[side], then = with_zeros(cx, now, vars);
            if (now != then && !prove(an, side ? less_equal(cx, now, then) : less_equal(cx, then, now)))
                return false;
        }
    }
    return true;
}
