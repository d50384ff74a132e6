/* A reduction with no terms never runs its init, and so leaves a parameter as it was. A step that moves the init or the
 * store out of the reduction's loops must keep that. */
#include "passes/schedule/touch.h"

/* Adds that its reduction loops run, where they may be shorter than the iterators' domains, as in a triangle. */
static Expr with_loops_running(Schedule *sch, Stmt block, Expr condition)
{
    Ctx *cx = sch->cx;
    Touch instances = instances_of(sch, block_place(sch, traits_of(sch, block)->block));
    BlockIters iters = instances.place->stmt->block.iters;
    Exprs spatial = iter_bindings(cx, iters, ITER_SPATIAL);
    Places loops = loops_between(cx, NULL, instances.place);
    EACH (loop, loops) {
        if (!reduces_along(&instances, *loop) || any_uses(spatial, (*loop)->stmt->loop.var))
            continue;
        focus_on(sch, (*loop)->outer);
        assume(sch->an, condition);
        condition = require_clause(sch, condition, less(cx, 0, (*loop)->extent));
    }
    return condition;
}

/* As far as it does not follow from the loops outside the reduction. */
static Expr has_terms(Schedule *sch, Stmt block)
{
    Ctx *cx = sch->cx;
    Exprs terms = iter_bindings(cx, block->block.iters, ITER_REDUCE);
    Places loops = loops_between(cx, NULL, block_place(sch, traits_of(sch, block)->block));
    int outside = 0;
    while (outside < loops.count && !any_uses(terms, loops.at[outside]->stmt->loop.var))
        outside++;
    focus_on(sch, outside ? loops.at[outside - 1] : NULL);
    Expr condition = boolean(cx, true);
    EACH (iter, block->block.iters)
        if (iter->kind == ITER_REDUCE)
            condition = require_clause(sch, condition, less(cx, 0, iter->domain.extent));
    return with_loops_running(sch, block, condition);
}

static bool depends_only_on_call(Schedule *sch, Expr e)
{
    return !e->reads_memory && uses_only(e, sizes_of(sch->cx, sch->source));
}

static bool is_only_writer(Schedule *sch, Stmt block, Buffer buffer)
{
    Touches touches = touches_of(sch, buffer);
    EACH (touch, touches)
        if (touch->is_write && !is_by(touch, traits_of(sch, block)->block))
            return false;
    return true;
}

void note_empty_reductions(Schedule *sch)
{
    Ctx *cx = sch->cx;
    Stmts blocks = find_stmts(cx, sch->draft.body, STMT_BLOCK);
    EACH (block, blocks) {
        if (traits_of(sch, *block)->role != ROLE_REDUCTION)
            continue;
        Expr condition = has_terms(sch, *block);
        if (equals_int(condition, 1) || !depends_only_on_call(sch, condition))
            continue;
        Buffers written = footprint(cx, *block).written;
        EACH (buffer, written)
            if (is_param(sch, *buffer) && is_only_writer(sch, *block, *buffer))
                map_put(cx, &sch->written_if, *buffer, condition);
    }
}

Expr guard_against_no_terms(Schedule *sch, Stmt block)
{
    Buffers written = footprint(sch->cx, block).written;
    EACH (buffer, written)
        if (is_param(sch, *buffer) && !map_get(&sch->written_if, *buffer))
            return has_terms(sch, block);
    return boolean(sch->cx, true);
}

void require_copyable_results(Schedule *sch, Stmt block)
{
    if (!equals_int(guard_against_no_terms(sch, block), 1))
        refuse(sch, "block \"%s\" may have no terms, and must then leave its output as it is", block->block.name);
}

typedef struct {
    Rewriter rw;
    Schedule *sch;
} Guarder;

static Stmt guard_stmt(Rewriter *rw, Stmt s)
{
    Schedule *sch = ((Guarder *)rw)->sch;
    Ctx *cx = rw->cx;
    if (s->kind != STMT_BLOCK)
        return rewrite_children(rw, s);
    Buffers written = footprint(cx, s).written;
    if (written.count > 1 && find_stmts(cx, s, STMT_BLOCK).count > 1)
        return rewrite_children(rw, s);
    struct StmtNode node = *s;
    EACH (buffer, written) {
        Expr condition = map_get(&sch->written_if, *buffer);
        if (condition && condition != has_terms(sch, s))
            node.block.predicate = both(cx, s->block.predicate, condition);
    }
    return make_stmt(cx, node);
}

Stmt with_empty_reductions_skipped(Schedule *sch, Stmt body)
{
    return sch->written_if.entries.count ? rewrite_stmt(&(Guarder){{sch->cx, .stmt = guard_stmt}, sch}.rw, body) : body;
}
