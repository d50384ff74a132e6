/* Proves what the source's blocks are. Their iterators' kinds are claims, which count only as far as the code bears
 * them out. */
#include "passes/analysis/reduction.h"
#include "passes/schedule/touch.h"

static bool is_control(Stmt s)
{
    return s->kind != STMT_SEQ && s->kind != STMT_LET && s->kind != STMT_STORE;
}

typedef struct {
    Exprs allowed;
    bool is_closed;
} Closure;

static bool note_foreign_var(Expr e, void *data)
{
    Closure *closure = data;
    closure->is_closed &= e->op != OP_VAR || find_expr(closure->allowed, e) >= 0;
    return e->var_mask != 0;
}

/* Its own, and those of the blocks around it that it uses. */
static BlockIters used_iters(Ctx *cx, Place block)
{
    BlockIters iters = block->stmt->block.iters;
    iters.capacity = 0;
    Stmt all = SEQ(cx, block->stmt->block.init, block->stmt->body);
    for (Place outer = parent_block(block); outer; outer = parent_block(outer))
        EACH (iter, outer->stmt->block.iters)
            if (stmt_uses_var(cx, all, iter->var))
                PUSH(cx, &iters, *iter);
    return iters;
}

/* Whether what it does follows from these iterators, whose domains follow from the function's sizes. */
static bool is_self_contained(Schedule *sch, Stmt block, BlockIters iters)
{
    Ctx *cx = sch->cx;
    Closure closure = {sizes_of(cx, sch->source), true};
    EACH (iter, iters) {
        visit_expr(iter->domain.extent, note_foreign_var, &closure);
        closure.is_closed &= (iter->kind == ITER_SPATIAL || iter->kind == ITER_REDUCE) && is_signed(iter->var->type) &&
                             equals_int(iter->domain.min, 0) && !iter->binding->is_data &&
                             !iter->domain.extent->is_data;
    }
    EACH (iter, iters)
        PUSH(cx, &closure.allowed, iter->var);
    Stmt all = SEQ(cx, block->block.init, block->body);
    Stmts lets = find_stmts(cx, all, STMT_LET);
    EACH (binding, lets)
        PUSH(cx, &closure.allowed, (*binding)->let.var);
    visit_exprs(cx, all, note_foreign_var, &closure);
    return closure.is_closed && !find_stmt(cx, all, is_control);
}

/* The elements that it stores, as loads; empty if it stores to one buffer twice. */
static Exprs targets_of(Ctx *cx, Stmt s)
{
    Stmts stores = find_stmts(cx, s, STMT_STORE);
    Exprs targets = {0};
    EACH (one, stores)
        PUSH(cx, &targets, load(cx, (*one)->store.buffer, (*one)->store.indices));
    return footprint(cx, s).written.count == stores.count ? targets : (Exprs){0};
}

static bool is_own_element(Schedule *sch, Stmt block, BlockIters iters, Expr target)
{
    Ctx *cx = sch->cx;
    BlockIters spatial = {0};
    EACH (iter, iters) {
        if (iter->kind == ITER_SPATIAL)
            PUSH(cx, &spatial, *iter);
        else if (uses_var(target, iter->var))
            return false;
    }
    Stmts lets = find_stmts(cx, block, STMT_LET);
    EACH (binding, lets)
        if (uses_var(target, (*binding)->let.var))
            return false;
    for (int i = 0; i < target->count; i++)
        if (target->args[i]->is_data || target->args[i]->type.lanes > 1)
            return false;
    focus_on_iters(sch, spatial);
    Space space = iter_space(sch, spatial);
    return !first_undetermined(&space, operands_of(target), space.vars);
}

typedef struct {
    Exprs targets;
    bool reads_target, reads_neighbor;
} SelfReads;

static bool note_self_read(Expr e, void *data)
{
    SelfReads *reads = data;
    EACH (target, reads->targets)
        if (e->op == OP_LOAD && e->buffer == (*target)->buffer)
            *(e == *target ? &reads->reads_target : &reads->reads_neighbor) = true;
    return e->reads_memory;
}

static SelfReads self_reads(Ctx *cx, Stmt s, Exprs targets)
{
    SelfReads reads = {.targets = targets};
    visit_exprs(cx, s, note_self_read, &reads);
    return reads;
}

bool adds_terms_once(Schedule *sch, const Touch *instances, bool may_start_over)
{
    Ctx *cx = sch->cx;
    BlockIters iters = instances->place->stmt->block.iters;
    Exprs spatial = {0};
    for (int i = 0; i < iters.count; i++)
        if (iters.at[i].kind == ITER_SPATIAL)
            PUSH(cx, &spatial, instances->indices.at[i]);
    Places loops = loops_between(cx, NULL, instances->place), inner = {0};
    EACH (loop, loops) {
        if (reduces_along(instances, *loop) && any_uses(spatial, (*loop)->stmt->loop.var))
            return false;
        if (!may_start_over || inner.count || reduces_along(instances, *loop))
            PUSH(cx, &inner, *loop);
    }
    focus_on(sch, instances->place);
    Space space = loop_space(sch, inner, instances->guards);
    EACH (term, instances->reduced)
        if (!equals_int(simplify(sch->an, with_zeros(cx, *term, space.vars)), 0))
            return false;
    return !first_undetermined(&space, instances->indices, space.vars);
}

/* Whether an element that gets any term gets the first, with which the init runs. */
static bool starts_with_init(Schedule *sch, const Touch *instances)
{
    Ctx *cx = sch->cx;
    Places loops = loops_between(cx, NULL, instances->place);
    Exprs clauses = copy_exprs(cx, instances->guards), reduced = {0};
    EACH (loop, loops) {
        PUSH(cx, &clauses, less(cx, (*loop)->stmt->loop.var, (*loop)->extent));
        if (reduces_along(instances, *loop))
            PUSH(cx, &reduced, (*loop)->stmt->loop.var);
    }
    focus_on(sch, instances->place);
    return hold_at_zero_if_ever(cx, sch->an, clauses, reduced);
}

static Role role_of(Schedule *sch, const Touch *instances)
{
    Ctx *cx = sch->cx;
    Stmt block = instances->place->stmt, init = block->block.init;
    int reduced = iter_bindings(cx, block->block.iters, ITER_REDUCE).count;
    Exprs targets = targets_of(cx, block->body);
    BlockIters iters = used_iters(cx, instances->place);
    if (!targets.count || instances->reduced.count != reduced || !is_self_contained(sch, block, iters))
        return ROLE_OPAQUE;
    EACH (target, targets)
        if (!is_own_element(sch, block, iters, *target))
            return ROLE_OPAQUE;
    SelfReads reads = self_reads(cx, block->body, targets);
    if (!reads.reads_neighbor && !reads.reads_target)
        return reduced || init ? ROLE_OPAQUE : ROLE_MAP;
    if (reads.reads_neighbor || !adds_terms_once(sch, instances, true))
        return ROLE_OPAQUE;
    if (!init)
        return reduced ? ROLE_UPDATE : ROLE_OPAQUE;
    reads = self_reads(cx, init, targets);
    bool starts_afresh = same_exprs(targets_of(cx, init), targets) && !reads.reads_neighbor && !reads.reads_target;
    EACH (iter, block->block.iters)
        starts_afresh &= iter->kind == ITER_SPATIAL || !stmt_uses_var(cx, init, iter->var);
    return starts_afresh && starts_with_init(sch, instances) ? ROLE_REDUCTION : ROLE_OPAQUE;
}

/* Fails unless the body is a reducer that also breaks ties the same way in either order. */
static void require_commuting(Ctx *cx, void *data)
{
    if (recognize_reduction(cx, *(Stmt *)data).chooser >= 0)
        fail(cx, NO_LOC, "the order of its terms matters");
}

static bool runs_whole_domain(Schedule *sch, const Touch *instances)
{
    Space domain = iter_space(sch, instances->place->stmt->block.iters);
    return domain.vars.count <= MAX_RANK && writes_all(sch, instances, domain.extents);
}

/* Whether new loops, made in the iterators' order, would give the terms in the order that they have. */
static bool follows_iterators(Ctx *cx, const Touch *instances)
{
    Loops vars = loop_vars(cx, loops_between(cx, NULL, instances->place));
    int previous = -1;
    EACH (term, instances->reduced) {
        if (find_expr(vars, *term) <= previous)
            return false;
        previous = find_expr(vars, *term);
    }
    return true;
}

void classify_blocks(Schedule *sch)
{
    Ctx *cx = sch->cx;
    Stmts blocks = find_stmts(cx, sch->draft.body, STMT_BLOCK);
    EACH (block, blocks) {
        BlockTraits *traits = map_get(&sch->traits, (*block)->block.name);
        Touch instances = instances_of(sch, block_place(sch, traits->block));
        traits->role = role_of(sch, &instances);
        if (traits->role == ROLE_OPAQUE)
            continue;
        Stmt body = (*block)->body;
        traits->commutes = traits->role != ROLE_MAP && protect(cx, require_commuting, (void *)&body);
        instances.traits.is_partial = true; /* until the opposite is proved */
        traits->is_partial = used_iters(cx, instances.place).count > (*block)->block.iters.count ||
                             !runs_whole_domain(sch, &instances) ||
                             (!traits->commutes && !follows_iterators(cx, &instances));
    }
}
