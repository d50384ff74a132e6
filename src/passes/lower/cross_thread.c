/* Each thread reduces its own terms into partial results, which a REDUCE then combines. */
#include "passes/analysis/reduction.h"
#include "passes/analysis/space.h"
#include "passes/lower/site.h"

#include "base/integer.h"

typedef struct {
    Site *site;
    Reduction reduction;
    const Reducer *reducer; /* the reduction's, perhaps with positions, and then perhaps with presence */
    bool tracks_presence;
    Exprs partial, empty; /* a thread's tuple, and what it starts as */
} CrossThread;

static Exprs new_thread_vars(Site *site)
{
    Exprs vars = {0};
    EACH (loop, site->threads)
        PUSH(site->kernel->cx, &vars, new_index(site->kernel->cx, (*loop)->loop.var->name));
    return vars;
}

/* Threads past the reduction's extent take part too, so that they get the result. */
static Stmt on_all_threads(Site *site, Exprs vars, Stmt body)
{
    Ctx *cx = site->kernel->cx;
    for (int i = 0; i < vars.count; i++) {
        Stmt loop = site->threads.at[i];
        struct StmtNode node = *bound_loop(cx, loop->loop.axis, vars.at[i], loop->loop.extent, body);
        node.attrs = with_attr(cx, node.attrs, ATTR_ALL_THREADS, (AttrValue){.expr = boolean(cx, true)});
        body = make_stmt(cx, node);
    }
    return in_kept_loops(site, body);
}

/* Each thread's partial results: one tuple for each iteration of the serial loops that are kept. */
static Exprs partial_tuple(Site *site, const Reducer *reducer, const char *name)
{
    Ctx *cx = site->kernel->cx;
    Exprs shape = {0}, indices = {0}, tuple = copy_exprs(cx, reducer->left);
    for (int i = site->kept.count - 1; i >= 0; i--) {
        if (is_bound_loop(site->kept.at[i]))
            continue;
        PUSH(cx, &shape, site->kept.at[i]->loop.extent);
        PUSH(cx, &indices, site->kept.at[i]->loop.var);
    }
    EACH (member, tuple) {
        Buffer buffer = scratch_buffer(cx, format_text(cx, "%s_partial", name), (*member)->type, SCOPE_LOCAL, shape);
        PUSH(cx, &site->anchor->buffers, buffer);
        *member = load(cx, buffer, indices);
    }
    return tuple;
}

/* `data` is two loads: accesses of the first one's buffer go to the second one's element. */
static void point_at(Ctx *cx, Element *element, void *data)
{
    (void)cx;
    const Expr *pair = (const Expr *)data;
    if (element->buffer == pair[0]->buffer)
        *element = (Element){pair[1]->buffer, operands_of(pair[1])};
}

static void check_targets(Site *site, Exprs targets)
{
    Ctx *cx = site->kernel->cx;
    Stmts loops = find_stmts(cx, site->block->body, STMT_FOR);
    EACH (target, targets) {
        bool is_one_element = !is_fragment_scope((*target)->buffer->scope);
        EACH (loop, loops)
            is_one_element &= !uses_var(*target, (*loop)->loop.var);
        if (!is_one_element)
            fail(cx, cx->here, "a block that reduces across threads must update one element of '%s'",
                 (*target)->buffer->name);
        if (expr_reads(site->block->block.predicate, (*target)->buffer))
            fail(cx, cx->here, "a block that reduces across threads cannot be guarded by its own result in '%s'",
                 (*target)->buffer->name);
    }
}

/* Every thread updates its own copy of a private target. It needs the other targets' values for that, so it copies
 * them. */
static Stmt update_mixed(Ctx *cx, Exprs targets, Stmt update, Expr is_first_thread)
{
    EACH (target, targets) {
        if (is_private((*target)->buffer))
            continue;
        Buffer copy = scratch_buffer(cx, (*target)->buffer->name, (*target)->type, SCOPE_LOCAL, (Exprs){0});
        Expr pair[] = {*target, load(cx, copy, (Exprs){0})};
        update = redirect_accesses(cx, update, point_at, (void *)pair);
        Stmt write_back = guarded(cx, is_first_thread, assign_element(cx, pair[0], pair[1]));
        update = SEQ(cx, assign_element(cx, pair[1], pair[0]), update, write_back);
        update = allocate(cx, copy, update);
    }
    return update;
}

static Stmt update_targets(const CrossThread *self, Exprs total, Exprs threads)
{
    Ctx *cx = self->site->kernel->cx;
    Exprs targets = self->reduction.targets;
    Expr first_runs = first_instance_runs(self->site);
    Expr has_total = self->tracks_presence ? LAST(total) : first_runs;
    total.count = targets.count;
    Stmt combine = guarded(cx, has_total, store_combined(cx, &self->reduction.reducer, targets, targets, total));
    Stmt update = SEQ(cx, initialization(self->site), combine);
    Expr is_first_thread = boolean(cx, true);
    EACH (thread, threads)
        is_first_thread = both(cx, is_first_thread, equal(cx, *thread, 0));
    int private_targets = 0;
    EACH (target, targets)
        private_targets += is_private((*target)->buffer);
    if (private_targets == 0 || private_targets == targets.count)
        return private_targets ? update : guarded(cx, is_first_thread, update);
    return guarded(cx, either(cx, first_runs, has_total), update_mixed(cx, targets, update, is_first_thread));
}

static Stmt combine_partials(const CrossThread *self)
{
    Site *site = self->site;
    Ctx *cx = site->kernel->cx;
    struct StmtNode reduce = {.kind = STMT_REDUCE, .reduce = {self->reducer, .over = new_thread_vars(site)}};
    /* Lanes that only mirror others must not count twice. */
    Expr contributes = boolean(cx, true);
    for (int i = 0; i < site->threads.count; i++)
        if (is_int(site->threads.at[i]->loop.extent))
            contributes = both(cx, contributes, less(cx, reduce.reduce.over.at[i], site->threads.at[i]->loop.extent));
    Exprs own = copy_exprs(cx, self->partial), total = copy_exprs(cx, own);
    for (int i = 0; i < own.count; i++) {
        PUSH(cx, &reduce.reduce.values, scratch_buffer(cx, "total", own.at[i]->type, SCOPE_LOCAL, (Exprs){0}));
        total.at[i] = load(cx, LAST(reduce.reduce.values), (Exprs){0});
        own.at[i] = if_then_else(cx, contributes, own.at[i], self->empty.at[i]);
    }
    Stmt steps = SEQ(cx, assign_elements(cx, total, own), make_stmt(cx, reduce),
                     update_targets(self, total, reduce.reduce.over));
    return on_all_threads(site, reduce.reduce.over, allocate_all(cx, reduce.reduce.values, steps));
}

/* Whether a later thread starts the reduction anew, as it would in the serial order, when the other loops are in their
 * first iteration, or in their last. */
static bool restarts(const Site *site, Stmt loop, bool at_end)
{
    Ctx *cx = site->kernel->cx;
    int64_t threads =
        is_int(loop->loop.extent) ? min_i64(loop->loop.extent->integer, site->kernel->target->max_threads) : 0;
    Expr is_first = boolean(cx, true);
    EACH (offset, site->offsets)
        is_first = both(cx, is_first, equal(cx, *offset, 0));
    for (const Frame *frame = site->frame; frame; frame = frame->outer) {
        Stmt s = frame->stmt;
        if (at_end && (s->kind == STMT_IF || s->kind == STMT_BLOCK))
            is_first = both(cx, is_first, control_of(s));
        if (s->kind == STMT_FOR && s != loop)
            is_first = replace_var(cx, is_first, s->loop.var,
                                   at_end ? sub(cx, s->loop.extent, 1) : constant(cx, s->loop.var->type, 0));
    }
    for (int64_t thread = 1; thread < threads; thread++)
        if (equals_int(replace_var(cx, is_first, loop->loop.var, index_constant(cx, thread)), 1))
            return true;
    return false;
}

/* Whether a loop that only repeats the block stands inside this one. It would run the init again between two terms. */
static bool repeats_inside(const Site *site, Stmt outer)
{
    for (const Frame *frame = site->frame; frame->stmt != outer; frame = frame->outer) {
        Stmt s = frame->stmt;
        if (s->kind == STMT_FOR && !is_bound_loop(s) && !equals_int(s->loop.extent, 1) &&
            !any_uses(site->offsets, s->loop.var) && !any_uses(site->spatial, s->loop.var))
            return true;
    }
    return false;
}

static void check_threads(Site *site)
{
    Ctx *cx = site->kernel->cx;
    EACH (loop, site->threads) {
        if (!is_thread_axis((*loop)->loop.axis))
            fail(cx, (*loop)->loc,
                 "the reduction of block \"%s\" cannot be bound to %s: only the threads of one block can combine "
                 "results",
                 site->block->block.name, axis_name((*loop)->loop.axis));
        if (any_uses(site->spatial, (*loop)->loop.var))
            fail(cx, (*loop)->loc,
                 "'%s' picks both the element and the term of block \"%s\": bind these to different axes",
                 (*loop)->loop.var->name, site->block->block.name);
        if (site->block->block.init && (!starts_at_minimum(site) || restarts(site, *loop, false) ||
                                        restarts(site, *loop, true) || repeats_inside(site, *loop)))
            fail(cx, cx->here,
                 "a reduction across threads must start in thread 0, and give each thread terms of its own");
        PUSH(cx, &site->left, (*loop)->loop.var);
    }
}

static _Noreturn void refuse_ties(const Site *site)
{
    fail(site->kernel->cx, site->block->loc,
         "the threads of block \"%s\" cannot tell which of two equal terms came first in these loops: break ties by "
         "their position",
         site->block->block.name);
}

/* Whether the threads combine their results in each round of a loop that stands inside one of their own. */
static bool takes_turns(const Site *site)
{
    bool has_rounds = false;
    for (const Frame *frame = site->anchor->outer; frame; frame = frame->outer) {
        Stmt loop = frame->stmt;
        if (loop->kind != STMT_FOR)
            continue;
        if (has_rounds && find_expr(site->left, loop->loop.var) >= 0)
            return true;
        has_rounds |=
            !is_bound_loop(loop) && !equals_int(loop->loop.extent, 1) && any_uses(site->offsets, loop->loop.var);
    }
    return false;
}

/* A number that grows with the instance's place in the serial order of the loops that were left. */
static Expr serial_position(const Site *site)
{
    Ctx *cx = site->kernel->cx;
    Expr position = index_constant(cx, 0), place = index_constant(cx, 1);
    for (const Frame *frame = site->frame; frame; frame = frame->outer) {
        Stmt loop = frame->stmt;
        if (loop->kind != STMT_FOR || find_expr(site->left, loop->loop.var) < 0)
            continue;
        position = add(cx, position, mul(cx, loop->loop.var, place));
        Expr extent = loop->loop.extent;
        if (uses_any_var(extent, site->left)) {
            if (bounds(site->kernel->an, place).high > INT32_MAX)
                refuse_ties(site);
            extent = index_constant(cx, min_i64(bounds(site->kernel->an, extent).high, INT32_MAX));
        }
        place = mul(cx, place, extent);
    }
    return position;
}

static void choose_reducer(CrossThread *self)
{
    Ctx *cx = self->site->kernel->cx;
    Reduction *reduction = &self->reduction;
    Reducer reducer = reduction->reducer;
    if (reduction->chooser >= 0) {
        if (takes_turns(self->site))
            refuse_ties(self->site);
        reducer = with_positions(cx, &reducer, reduction->chooser);
        PUSH(cx, &reduction->inputs, serial_position(self->site));
    }
    self->tracks_presence = !reduction->identities.count ||
                            !hold_at_zero_if_ever(cx, self->site->kernel->an, self->site->guards, self->site->left);
    if (self->tracks_presence)
        reducer = with_presence(cx, &reducer);
    self->reducer = ctx_copy(cx, &reducer, 1, sizeof reducer);
    self->partial = partial_tuple(self->site, self->reducer, reduction->targets.at[0]->buffer->name);
    self->empty = copy_exprs(cx, reducer.left);
    for (int i = 0; i < self->empty.count; i++)
        self->empty.at[i] =
            i < reduction->identities.count ? reduction->identities.at[i] : constant(cx, self->empty.at[i]->type, 0);
}

Stmt reduce_across_threads(Site *site)
{
    Ctx *cx = site->kernel->cx;
    check_threads(site);
    CrossThread self = {site, recognize_reduction(cx, site->block->body), .reducer = NULL};
    bool runs_its_body = self.reduction.inputs.count == 0;
    check_targets(site, self.reduction.targets);
    find_anchor(site);
    choose_reducer(&self);
    PUSH(cx, &site->anchor->before,
         on_all_threads(site, new_thread_vars(site), assign_elements(cx, self.partial, self.empty)));
    PUSH(cx, &site->anchor->after, combine_partials(&self));

    if (runs_its_body) {
        Expr pair[] = {self.reduction.targets.at[0], self.partial.at[0]};
        Stmt body = redirect_accesses(cx, site->block->body, point_at, (void *)pair);
        return SEQ(cx, body, self.tracks_presence ? assign_element(cx, LAST(self.partial), boolean(cx, true)) : NULL);
    }
    if (self.tracks_presence)
        PUSH(cx, &self.reduction.inputs, boolean(cx, true));
    return guarded(cx, self.reduction.condition,
                   store_combined(cx, self.reducer, self.partial, self.partial, self.reduction.inputs));
}
