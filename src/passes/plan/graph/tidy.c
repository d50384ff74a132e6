/* Finds the space that a nest is really over. */
#include "passes/plan/graph/reading.h"
#include "passes/plan/graph/stage.h"

typedef struct {
    Kernel *kernel;
    Iters iters;
    int target_count;
    Exprs uses; /* the targets first, and last the condition under which any of them matters */
    bool keeps_order;
} Tidier;

static Exprs targets_of(const Tidier *self)
{
    return (Exprs){self->uses.at, self->target_count, 0};
}

static void simplify_uses(Tidier *self)
{
    Kernel *k = self->kernel;
    int mark = facts_mark(k->an);
    assume_iters(k->cx, k->an, self->iters);
    self->uses = simplify_all(k->cx, k->an, self->uses);
    forget_since(k->an, mark);
}

static void remove_iter(Tidier *self, int position)
{
    self->iters.count--;
    for (int i = position; i < self->iters.count; i++)
        self->iters.at[i] = self->iters.at[i + 1];
}

static void replace_iter(Tidier *self, Expr var, Expr value)
{
    EACH (use, self->uses)
        *use = replace_var(self->kernel->cx, *use, var, value);
}

/* Removes an iterator that the condition holds at its first or last value. */
static bool pin_iter(Tidier *self, int position)
{
    Kernel *k = self->kernel;
    Ctx *cx = k->cx;
    Iter iter = self->iters.at[position];
    bool is_single = equals_int(iter.extent, 1);
    if (!is_single && !uses_var(LAST(self->uses), iter.var))
        return false;
    int mark = facts_mark(k->an);
    assume_iters(cx, k->an, self->iters);
    assume(k->an, LAST(self->uses));
    Expr value = index_constant(cx, 0);
    if (!is_single && !prove(k->an, less_equal(cx, iter.var, value))) {
        value = sub(cx, iter.extent, 1);
        value = prove(k->an, less_equal(cx, value, iter.var)) ? value : NULL;
    }
    forget_since(k->an, mark);
    if (!value)
        return false;
    replace_iter(self, iter.var, value);
    LAST(self->uses) = both(cx, less(cx, 0, iter.extent), LAST(self->uses));
    remove_iter(self, position);
    return true;
}

/* Makes a clause `iterator < size` into the extent. */
static bool shorten_iter(Tidier *self, int position)
{
    Kernel *k = self->kernel;
    Ctx *cx = k->cx;
    Iter *iter = &self->iters.at[position];
    Exprs clauses = clauses_of(cx, LAST(self->uses));
    EACH (clause, clauses) {
        Expr e = *clause;
        if ((e->op != OP_LT && e->op != OP_LE) || e->is_data || !same_type(e->args[0]->type, TYPE(I64)) ||
            !uses_var(e, iter->var))
            continue;
        Expr limit = simplify(k->an, add(cx, sub(cx, e->args[1], e->args[0]), iter->var));
        if (!is_size(k, limit) || may_overflow_on_host(limit))
            continue;
        /* A caller may pass the largest number for no limit, and one more would overflow. */
        if (e->op == OP_LE && bounds(k->an, e->args[1]).high == INT64_MAX)
            limit = minimum(cx, limit, iter->extent);
        limit = simplify(k->an, add(cx, limit, e->op == OP_LE));
        bool is_shorter = prove(k->an, less_equal(cx, limit, iter->extent));
        limit = at_least_zero(k, is_shorter ? limit : simplify(k->an, minimum(cx, limit, iter->extent)));
        if (equals_int(limit, 0) || equals_int(limit, 1))
            continue;
        iter->extent = limit;
        LAST(self->uses) = replace_expr(cx, LAST(self->uses), e, boolean(cx, true));
        return true;
    }
    return false;
}

typedef struct {
    Expr outer, inner;
    bool are_summed;
} SumFinder;

static bool note_sum(Expr e, void *data)
{
    SumFinder *finder = data;
    if (!uses_var(e, finder->outer) || !uses_var(e, finder->inner))
        return false;
    finder->are_summed |= e->op == OP_ADD && !e->is_data;
    return true;
}

static bool merge_into_iter(Tidier *self, int position)
{
    Kernel *k = self->kernel;
    Iter inner = self->iters.at[position];
    for (int i = 0; i < self->iters.count; i++) {
        Iter outer = self->iters.at[i];
        if (i == position || (i != position - 1 && self->keeps_order) ||
            any_uses(targets_of(self), outer.var) != any_uses(targets_of(self), inner.var))
            continue;
        SumFinder finder = {outer.var, inner.var, false};
        EACH (use, self->uses)
            visit_expr(*use, note_sum, &finder);
        if (!finder.are_summed)
            continue;
        Iters merged = coalesce(k, (Iters){(Iter[]){outer, inner}, 2, 0}, &self->uses);
        if (merged.count == 1) {
            self->iters.at[position] = merged.at[0];
            remove_iter(self, i);
            return true;
        }
    }
    return false;
}

typedef struct {
    Kernel *kernel;
    Iter iter;
    Expr divisor;
    bool is_used_whole;
} DigitFinder;

static bool note_digit(Expr e, void *data)
{
    DigitFinder *finder = data;
    Kernel *k = finder->kernel;
    finder->is_used_whole |= e == finder->iter.var;
    if ((e->op != OP_FLOORDIV && e->op != OP_FLOORMOD) || e->args[0] != finder->iter.var || !is_size(k, e->args[1]))
        return uses_var(e, finder->iter.var);
    if (!finder->divisor && e->op == OP_FLOORMOD && e->args[1] != finder->iter.extent &&
        prove(k->an, less_equal(k->cx, 0, e->args[1])) &&
        equals_int(simplify(k->an, floormod(k->cx, finder->iter.extent, e->args[1])), 0))
        finder->divisor = e->args[1];
    return false;
}

Iters digits_of(Kernel *k, Iter whole, Exprs uses)
{
    Ctx *cx = k->cx;
    DigitFinder finder = {k, whole, NULL, false};
    EACH (use, uses)
        visit_expr(*use, note_digit, &finder);
    Expr count =
        finder.divisor && !finder.is_used_whole ? simplify(k->an, floordiv(cx, whole.extent, finder.divisor)) : NULL;
    Iters digits = {0};
    /* A divisor that is a size may be 0, so the quotient must have cancelled. */
    if (!count || (!is_int(finder.divisor) && count->op == OP_FLOORDIV))
        return digits;
    PUSH(cx, &digits, new_iter(cx, whole.var->name, count));
    PUSH(cx, &digits, new_iter(cx, whole.var->name, finder.divisor));
    return digits;
}

static bool split_iter(Tidier *self, int position)
{
    Ctx *cx = self->kernel->cx;
    Iter whole = self->iters.at[position];
    Iters digits = digits_of(self->kernel, whole, self->uses);
    if (!digits.count)
        return false;
    Iter outer = digits.at[0], inner = digits.at[1];
    replace_iter(self, whole.var, linear_position(cx, digits));
    PUSH(cx, &self->iters, inner);
    for (int i = self->iters.count - 1; i > position; i--)
        self->iters.at[i] = self->iters.at[i - 1];
    self->iters.at[position] = outer;
    self->iters.at[position + 1] = inner;
    return true;
}

static void apply_everywhere(Tidier *self, bool (*step)(Tidier *self, int position))
{
    enum { MAX_STEPS = 64 };
    for (int i = 0, steps = 0; i < self->iters.count && steps < MAX_STEPS; i++) {
        if (step(self, i)) {
            simplify_uses(self);
            steps++;
            i = -1;
        }
    }
}

void tidy_iters(Kernel *k, Iters *iters, Update *update, bool keeps_order)
{
    Ctx *cx = k->cx;
    int count = update->targets.count;
    Tidier self = {k, *iters, count, .uses = exprs_from(cx, update->targets.at, count)};
    self.keeps_order = keeps_order;
    EACH (value, update->values)
        PUSH(cx, &self.uses, *value);
    PUSH(cx, &self.uses, update->condition);
    simplify_uses(&self);
    apply_everywhere(&self, merge_into_iter);
    apply_everywhere(&self, shorten_iter);
    apply_everywhere(&self, split_iter);
    apply_everywhere(&self, pin_iter);
    *iters = self.iters;
    *update = (Update){targets_of(&self), {self.uses.at + count, count, 0}, LAST(self.uses)};
}

/* After fusion ----------------------------------------------------------------------------------------------------- */

/* Rejoins the loops of a tiling, and rewrites the fields. The last of these is the condition. */
static Iters untiled(Kernel *k, Iters iters, Expr **fields, int count, bool keeps_order)
{
    Tidier self = {k, copy_iters(k->cx, iters), .keeps_order = keeps_order};
    self.uses = (Exprs){NEW_ARRAY(k->cx, Expr, count), count, 0};
    for (int i = 0; i < count; i++)
        self.uses.at[i] = *fields[i];
    apply_everywhere(&self, merge_into_iter);
    apply_everywhere(&self, shorten_iter);
    for (int i = 0; i < count; i++)
        *fields[i] = self.uses.at[i];
    return self.iters;
}

const Stage *tidied_stage(Kernel *k, const Stage *fused)
{
    Ctx *cx = k->cx;
    Stage stage = *fused;
    stage.outputs = copy_outputs(cx, stage.outputs);
    stage.inits = copy_exprs(cx, stage.inits);
    stage.terms = copy_exprs(cx, stage.terms);
    VEC(Expr *) fields = {0};
    EACH (term, stage.terms)
        PUSH(cx, &fields, term);
    if (stage.kind == STAGE_REDUCTION) {
        PUSH(cx, &fields, &stage.condition);
        stage.reduced = untiled(k, stage.reduced, fields.at, fields.count, stage.chooser >= 0);
    }
    Expr guard = stage.outputs.at[0].guard;
    EACH (init, stage.inits)
        PUSH(cx, &fields, init);
    EACH (output, stage.outputs) {
        guard = output->guard == guard ? guard : boolean(cx, true);
        PUSH(cx, &fields, &output->target);
        PUSH(cx, &fields, &output->value);
        PUSH(cx, &fields, &output->guard);
    }
    PUSH(cx, &fields, &guard);
    stage.spatial = untiled(k, stage.spatial, fields.at, fields.count, false);
    return simplified_stage(k, &stage);
}
