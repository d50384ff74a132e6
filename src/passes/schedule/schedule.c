/* A schedule's start, its steps and its result. */
#include "ir/eval/eval.h"
#include "ir/verify.h"
#include "passes/schedule/tree.h"

typedef struct {
    Rewriter rw;
    Schedule *sch;
} Adopter;

/* Gives each loop a variable of its own that counts from 0, and each block an identity. */
static Stmt adopt_stmt(Rewriter *rw, Stmt s)
{
    Ctx *cx = rw->cx;
    s = rewrite_children(rw, s);
    struct StmtNode node = *s;
    if (s->kind == STMT_FOR) {
        node.loop.var = new_var(cx, s->loop.var->name, s->loop.var->type);
        node.loop.min = constant(cx, node.loop.var->type, 0);
        node.body = replace_var_stmt(cx, s->body, s->loop.var, add(cx, node.loop.var, s->loop.min));
        return make_stmt(cx, node);
    }
    if (s->kind != STMT_BLOCK)
        return s;
    BlockTraits traits = {.role = ROLE_OPAQUE};
    EACH (region, s->block.reads)
        add_buffer(cx, &traits.declared_reads, region->buffer);
    node.block.has_regions = false;
    node.block.reads = node.block.writes = (Regions){0};
    return block_with_traits(((Adopter *)rw)->sch, node, traits);
}

static bool starts_from_data(Stmt s)
{
    return s->kind == STMT_FOR && s->loop.min->reads_memory;
}

static void start_analyzer(Schedule *sch)
{
    sch->an = new_analyzer(sch->cx, sch->source);
    sch->lasting_facts = facts_mark(sch->an);
}

Schedule *start_schedule(Ctx *cx, const Func *func, uint64_t seed)
{
    Loc loc = NO_LOC;
    const char *reason = why_no_serial_meaning(cx, func, &loc);
    if (reason)
        fail(cx, loc, "this function cannot be scheduled: %s", reason);
    Stmt unshiftable = find_stmt(cx, func->body, starts_from_data);
    if (unshiftable)
        fail(cx, unshiftable->loc, "this function cannot be scheduled: name this loop's start before the loop");

    Schedule *sch = NEW(cx, Schedule);
    *sch = (Schedule){cx, func, TYPE(I32), .draft = {func->body, .attrs = func->attrs, .random = seed}};
    for (; sch->draft.body->kind == STMT_ALLOC; sch->draft.body = sch->draft.body->body)
        add_root_buffer(sch, sch->draft.body->alloc);
    Stmts loops = find_stmts(cx, func->body, STMT_FOR);
    EACH (loop, loops)
        if ((*loop)->loop.var->type.scalar == SCALAR_I64)
            sch->index_type = TYPE(I64);
    Adopter adopter = {{cx, .stmt = adopt_stmt}, sch};
    sch->draft.body = rewrite_stmt(&adopter.rw, sch->draft.body);
    start_analyzer(sch);
    classify_blocks(sch);
    note_empty_reductions(sch);
    return sch;
}

static Func func_around(const Schedule *sch, Stmt body)
{
    Func func = *sch->source;
    sch->cx->here = func.loc;
    func.body = allocate_all(sch->cx, sch->draft.buffers, body);
    return func;
}

typedef struct {
    Schedule *sch;
    void (*step)(Schedule *sch, void *data);
    void *data;
} Attempt;

static void take_verified_step(Ctx *cx, void *data)
{
    const Attempt *attempt = data;
    Schedule *sch = attempt->sch;
    Stmt before = sch->draft.body;
    attempt->step(sch, attempt->data);
    if (sch->draft.body != before) {
        Func func = func_around(sch, sch->draft.body);
        verify(cx, &func, FORM_BLOCK);
        check_nested_axes(sch);
    }
}

bool try_step(Schedule *sch, void (*step)(Schedule *sch, void *data), void *data)
{
    Draft before = sch->draft;
    if (protect(sch->cx, take_verified_step, &(Attempt){sch, step, data}))
        return true;
    sch->draft = before;
    start_analyzer(sch);
    return false;
}

const Func *scheduled_func(Schedule *sch)
{
    Ctx *cx = sch->cx;
    Stmt body = with_empty_reductions_skipped(sch, sch->draft.body);
    start_analyzer(sch);
    Func func = func_around(sch, with_simple_indices(sch, body));
    func.attrs = with_attr(cx, sch->draft.attrs, "tir.is_scheduled", (AttrValue){.expr = boolean(cx, true)});
    return ctx_copy(cx, &func, 1, sizeof func);
}
