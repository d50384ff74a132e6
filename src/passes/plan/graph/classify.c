/* Proves from its accesses that a nest is a map or a reduction. A failure here says why it is opaque. */
#include "passes/plan/graph/dependence.h"
#include "passes/plan/graph/reading.h"
#include "passes/plan/graph/stage.h"

enum { MAX_READ_SIZE = 1 << 14 };

typedef struct {
    Kernel *kernel;
    Stmt nest;
    Stage stage;
    Iters iters;
    Map renamed; /* other nests may have the same loop variables */
    Update update;
    bool may_search; /* as for gather_terms */
} Classifier;

static bool is_loop(Stmt s)
{
    return s->kind == STMT_FOR;
}

static bool is_irregular(Stmt s)
{
    return s->kind == STMT_WHILE || s->kind == STMT_ALLOC;
}

/* Takes out the loops, and leaves what one iteration does. */
static Stmt without_loops(Classifier *self, Stmt s, Buffers written)
{
    Ctx *cx = self->kernel->cx;
    if (!find_stmt(cx, s, is_loop))
        return s;
    if (s->kind == STMT_SEQ || (s->kind == STMT_IF && s->branch.otherwise))
        fail(cx, NO_LOC, "its statements depend on one another across iterations");
    if (s->kind == STMT_FOR) {
        if (!is_size(self->kernel, s->loop.extent))
            fail(cx, NO_LOC, "the extent of the loop over '%s' is not known before the launch", s->loop.var->name);
        PUSH(cx, &self->iters, new_iter(cx, s->loop.var->name, s->loop.extent));
        map_put(cx, &self->renamed, s->loop.var, LAST(self->iters).var);
        return without_loops(self, s->body, written);
    }
    if (s->kind != STMT_BLOCK && expr_reads_any(s->kind == STMT_IF ? s->branch.condition : s->let.value, written))
        fail(cx, NO_LOC, "a loop in it changes a value that was read before the loop");
    return with_body(cx, s, without_loops(self, s->body, written));
}

static void require_plain(Ctx *cx, Expr e, Exprs targets)
{
    if (e->size > MAX_READ_SIZE)
        fail(cx, NO_LOC, "its expressions are too large");
    EACH (target, targets)
        if (reads_beside(e, *target))
            fail(cx, NO_LOC, "it reads other elements of '%s' than the one that it writes", (*target)->buffer->name);
}

static void require_own_elements(Ctx *cx, Update update, Buffers written)
{
    if (update.targets.count != written.count)
        fail(cx, NO_LOC, "one iteration writes several elements of a buffer");
    require_plain(cx, update.condition, update.targets);
    for (int i = 0; i < update.targets.count; i++) {
        Expr target = update.targets.at[i];
        require_plain(cx, update.values.at[i], update.targets);
        for (int d = 0; d < target->count; d++)
            if (expr_reads_any(target->args[d], written))
                fail(cx, NO_LOC, "it writes what an index of '%s' is read from", target->buffer->name);
    }
}

static bool is_vector(Expr e)
{
    return e->type.lanes > 1;
}

/* Spatial iterators are in the order of the first target's dimensions. */
static void sort_iters(Classifier *self)
{
    Ctx *cx = self->kernel->cx;
    Exprs targets = self->update.targets;
    Expr first = targets.at[0];
    self->stage.spatial = self->stage.reduced = (Iters){0};
    for (int d = 0; d <= first->count; d++) {
        Exprs later = {(Expr *)first->args + d, first->count - d, 0};
        EACH (iter, self->iters)
            if (any_uses(targets, iter->var) && !any_uses(later, iter->var) &&
                (d == 0 || uses_var(first->args[d - 1], iter->var)))
                PUSH(cx, &self->stage.spatial, *iter);
    }
    EACH (iter, self->iters)
        if (!any_uses(targets, iter->var))
            PUSH(cx, &self->stage.reduced, *iter);
}

/* The clauses that are the same for all of a point's terms. */
static Expr point_condition(Classifier *self)
{
    Ctx *cx = self->kernel->cx;
    Exprs clauses = clauses_of(cx, self->update.condition), reduced = vars_of(cx, self->stage.reduced);
    Expr condition = boolean(cx, true);
    EACH (clause, clauses)
        if (!varies_with(*clause, reduced))
            condition = both(cx, condition, *clause);
    return condition;
}

/* Sorts the iterators, and gives one whose iterations may write the same element, or NULL. */
static const Iter *find_collision(Classifier *self)
{
    Kernel *k = self->kernel;
    Ctx *cx = k->cx;
    sort_iters(self);
    Expr condition = point_condition(self);
    EACH (target, self->update.targets) {
        Stmt mark = assign_element(cx, *target, constant(cx, (*target)->type, 0));
        LoopNest nest = examine_nest(k, in_loops(cx, self->stage.spatial, guarded(cx, condition, mark)));
        EACH (iter, self->stage.spatial)
            if (!is_partitioned(&nest, (*target)->buffer, iter->var))
                return iter;
    }
    return NULL;
}

/* Tidies the iterators and sorts them. True if they have lost their order. */
static bool separate_points(Classifier *self, bool accumulates, bool keeps_order)
{
    Kernel *k = self->kernel;
    tidy_iters(k, &self->iters, &self->update, keeps_order);
    const Iter *collision = find_collision(self);
    if (collision && accumulates) {
        gather_terms(k, &self->iters, &self->update, self->may_search);
        tidy_iters(k, &self->iters, &self->update, keeps_order);
    }
    if (collision && (!accumulates || find_collision(self)))
        fail(k->cx, NO_LOC, "several iterations of '%s' may write one element of '%s'", collision->var->name,
             self->update.targets.at[0]->buffer->name);
    return collision;
}

/* Whether the source reads or writes the target on every path to this value. On another, it may be out of bounds. */
static bool always_touches(Expr value, Expr target)
{
    if (value->op != OP_SELECT)
        return value != target;
    return always_loads(value->args[0], target) ||
           (always_touches(value->args[1], target) && always_touches(value->args[2], target));
}

/* A store of the old value is no store. */
static Output guarded_output(Ctx *cx, Expr target, Expr value, Expr guard)
{
    while (value->op == OP_SELECT && (value->args[1] == target || value->args[2] == target)) {
        bool is_taken = value->args[2] == target;
        guard = both(cx, guard, is_taken ? value->args[0] : unary(cx, OP_NOT, value->args[0]));
        value = value->args[is_taken ? 1 : 2];
    }
    return (Output){target, value, always_touches(value, target) ? guard : both(cx, guard, is_defined(cx, target))};
}

static bool overwrites_itself(const Classifier *self)
{
    EACH (iter, self->stage.reduced)
        if (any_uses(self->update.values, iter->var) || uses_var(self->update.condition, iter->var))
            return true;
    return false;
}

static void finish_map(Classifier *self)
{
    Ctx *cx = self->kernel->cx;
    Update update = self->update;
    Expr guard = boolean(cx, true);
    EACH (iter, self->stage.reduced)
        guard = both(cx, guard, less(cx, 0, iter->extent));
    self->stage.kind = STAGE_MAP;
    self->stage.reduced = (Iters){0};
    for (int i = 0; i < update.targets.count; i++) {
        Output output =
            guarded_output(cx, update.targets.at[i], update.values.at[i], both(cx, guard, update.condition));
        if (output.value != output.target)
            PUSH(cx, &self->stage.outputs, output);
    }
}

/* What the value adds to the target, on whichever path; NULL if it does anything else. */
static Expr addend_of(Ctx *cx, Expr value, Expr target)
{
    Expr none = identity_of(cx, OP_ADD, value->type);
    if (value == target)
        return none;
    if (value->op == OP_SELECT && !expr_reads(value->args[0], target->buffer)) {
        Expr first = addend_of(cx, value->args[1], target), second = addend_of(cx, value->args[2], target);
        return first && second ? if_then_else(cx, value->args[0], first, second) : NULL;
    }
    if (value->op != OP_ADD && value->op != OP_SUB)
        return NULL;
    int own = value->op == OP_ADD && !expr_reads(value->args[0], target->buffer);
    Expr earlier = addend_of(cx, value->args[own], target), term = value->args[1 - own];
    term = value->op == OP_SUB ? mul(cx, term, constant(cx, term->type, -1)) : term;
    return !earlier ? NULL : earlier == none ? term : add(cx, earlier, term);
}

static void widen_narrow_sums(Ctx *cx, Reduction *reduction)
{
    Reducer *reducer = &reduction->reducer;
    for (int i = 0; i < reducer->results.count; i++) {
        Expr result = reducer->results.at[i];
        if (!is_float(result->type) || element_bytes(result->type) >= 4 ||
            result != add(cx, reducer->left.at[i], reducer->right.at[i]) || !reduction->identities.count)
            continue;
        reducer->left.at[i] = new_data_var(cx, "x", TYPE(F32));
        reducer->right.at[i] = new_data_var(cx, "y", TYPE(F32));
        reducer->results.at[i] = add(cx, reducer->left.at[i], reducer->right.at[i]);
        reduction->inputs.at[i] = cast(cx, TYPE(F32), reduction->inputs.at[i]);
        reduction->identities.at[i] = identity_of(cx, OP_ADD, TYPE(F32));
    }
}

/* A point without terms writes back what it found, so its target must exist. */
static Expr reduction_guard(Classifier *self, Expr target)
{
    Ctx *cx = self->kernel->cx;
    Update update = self->update;
    Expr guard = point_condition(self);
    if (guard == update.condition && !any_is_data(operands_of(target)) &&
        always_touches(update.values.at[find_expr(update.targets, target)], target))
        return guard;
    return both(cx, guard, is_defined(cx, target));
}

/* The source passes over some terms because of the result so far, as in `found or A[k]`, and those need not exist. */
static void guard_lazy_terms(Classifier *self, Reduction *reduction)
{
    Kernel *k = self->kernel;
    Ctx *cx = k->cx;
    int mark = facts_mark(k->an);
    assume_iters(cx, k->an, self->iters);
    assume(k->an, self->update.condition);
    for (int i = 0; i < reduction->inputs.count; i++) {
        Expr term = reduction->inputs.at[i];
        bool is_certain = false;
        EACH (result, reduction->reducer.results)
            is_certain |= always_loads(*result, reduction->reducer.right.at[i]);
        if (is_certain || is_always_defined(k, term))
            continue;
        reduction->inputs.at[i] = zero_unless(cx, is_defined(cx, term), term);
        reduction->condition = replace_expr(cx, reduction->condition, term, reduction->inputs.at[i]);
    }
    forget_since(k->an, mark);
}

static void finish_reduction(Classifier *self, bool has_lost_order)
{
    Ctx *cx = self->kernel->cx;
    Update update = self->update;
    Stage *stage = &self->stage;
    update.values = copy_exprs(cx, update.values);
    for (int i = 0; i < update.values.count; i++) {
        Expr addend = addend_of(cx, update.values.at[i], update.targets.at[i]);
        update.values.at[i] = addend ? add(cx, update.targets.at[i], addend) : update.values.at[i];
    }
    Reduction reduction;
    if (!match_reduction(cx, update, &reduction) || (has_lost_order && reduction.chooser >= 0))
        fail(cx, NO_LOC, "its update of '%s' is not associative and commutative", update.targets.at[0]->buffer->name);
    guard_lazy_terms(self, &reduction);
    widen_narrow_sums(cx, &reduction);
    stage->kind = STAGE_REDUCTION;
    stage->reducer = reduction.reducer;
    stage->terms = reduction.inputs;
    stage->identities = reduction.identities;
    stage->condition = reduction.condition;
    stage->chooser = reduction.chooser;
    for (int i = 0; i < reduction.targets.count; i++) {
        Expr target = reduction.targets.at[i], guard = reduction_guard(self, target);
        DType type = reduction.reducer.left.at[i]->type;
        PUSH(cx, &stage->results, new_data_var(cx, target->buffer->name, type));
        PUSH(cx, &stage->inits, if_then_else(cx, guard, cast(cx, type, target), constant(cx, type, 0)));
        PUSH(cx, &stage->outputs, (Output){target, cast(cx, target->type, LAST(stage->results)), guard});
    }
}

static void read_accumulation(Classifier *self, Buffers written)
{
    /* Only a choice among the terms can tell their order. */
    bool may_choose = written.count > 1 || self->update.values.at[0]->op == OP_SELECT;
    bool has_lost_order = separate_points(self, true, may_choose);
    if (!self->stage.reduced.count)
        finish_map(self);
    else if (has_lost_order || !keep_first_store(self->kernel, &self->stage, self->update, written))
        finish_reduction(self, has_lost_order);
}

/* Tiles can be put together across other loops only if the order of the iterations does not matter. */
static void read_stores(Classifier *self)
{
    Ctx *cx = self->kernel->cx;
    Classifier untidied = *self;
    untidied.iters = copy_iters(cx, self->iters);
    separate_points(self, false, false);
    if (!overwrites_itself(self)) {
        finish_map(self);
        return;
    }
    *self = untidied;
    separate_points(self, false, true);
    keep_last_store(cx, &self->stage, self->update);
}

static void classify(Ctx *cx, void *data)
{
    Classifier *self = data;
    if (stmt_has_part(cx, self->nest, is_vector))
        fail(cx, NO_LOC, "it spells out vectors");
    Stmt irregular = find_stmt(cx, self->nest, is_irregular);
    if (irregular)
        fail(cx, NO_LOC, irregular->kind == STMT_WHILE ? "it has a while loop" : "it works in a buffer of its own");
    Buffers written = footprint(cx, self->nest).written;
    self->update = trace_update(cx, substitute_stmt(cx, without_loops(self, self->nest, written), &self->renamed));
    require_own_elements(cx, self->update, written);
    bool accumulates = false;
    EACH (value, self->update.values)
        accumulates |= expr_reads_any(*value, written);
    if (accumulates)
        read_accumulation(self, written);
    else
        read_stores(self);
    self->stage = *simplified_stage(self->kernel, &self->stage);
}

static bool is_store(Stmt s)
{
    return s->kind == STMT_STORE;
}

static const Stage *read_nest(Kernel *k, Stmt nest, bool may_search)
{
    Ctx *cx = k->cx;
    Stmt first = find_stmt(cx, nest, is_store);
    if (!first)
        return NULL;
    Stmts blocks = find_stmts(cx, nest, STMT_BLOCK);
    const Stage opaque = {STAGE_OPAQUE, blocks.count ? LAST(blocks)->block.name : first->store.buffer->name,
                          blocks.count ? LAST(blocks)->loc : first->loc, .chooser = -1};
    Classifier self = {k, nest, .stage = opaque, .may_search = may_search};
    int mark = facts_mark(k->an);
    cx->here = opaque.loc;
    if (!protect(cx, classify, &self)) {
        forget_since(k->an, mark);
        self.stage = opaque;
        self.stage.source = nest;
        self.stage.obstacle = format_text(cx, "%s", cx->error);
    }
    bool is_idle = self.stage.kind != STAGE_OPAQUE && self.stage.outputs.count == 0;
    EACH (iter, self.iters)
        is_idle |= equals_int(iter->extent, 0);
    return is_idle ? NULL : ctx_copy(cx, &self.stage, 1, sizeof self.stage);
}

const Stage *read_stage(Kernel *k, Stmt nest)
{
    return read_nest(k, nest, false);
}

const Stage *as_search(Kernel *k, const Stage *opaque)
{
    const Stage *stage = read_nest(k, opaque->source, true);
    return stage && stage->kind == STAGE_REDUCTION ? stage : NULL;
}
