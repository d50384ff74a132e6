/* Gives thread loops an order in which one host thread can run them. */
#include "ir/eval/plain.h"
#include "ir/walk.h"

static bool touches(Ctx *cx, Stmt s, Buffer buffer)
{
    Footprint found = footprint(cx, s);
    return has_buffer(found.read, buffer) || has_buffer(found.written, buffer);
}

static bool can_sink_through(Stmt s, Buffer buffer)
{
    switch (s->kind) {
    case STMT_ALLOC: return true;
    case STMT_LET: return !expr_reads(s->let.value, buffer);
    case STMT_IF: return !s->branch.otherwise && !expr_reads(s->branch.condition, buffer);
    default: return is_grid_loop(s) || (is_thread_loop(s) && is_private(buffer));
    }
}

static Stmt allocate_innermost(Ctx *cx, Buffer buffer, Stmt s)
{
    if (can_sink_through(s, buffer))
        return with_body(cx, s, allocate_innermost(cx, buffer, s->body));
    Stmts children = children_of(cx, s);
    int users = 0, user = 0;
    for (int i = 0; children.count > 1 && i < children.count; i++) {
        if (touches(cx, children.at[i], buffer)) {
            users++;
            user = i;
        }
    }
    if (users != 1)
        return allocate(cx, buffer, s);
    Stmt *copy = (Stmt *)ctx_copy(cx, (const void *)children.at, (size_t)children.count, sizeof(Stmt));
    copy[user] = allocate_innermost(cx, buffer, copy[user]);
    return seq_from(cx, copy, children.count);
}

static Stmt sink_allocations(Rewriter *rw, Stmt s)
{
    s = rewrite_children(rw, s);
    return s->kind == STMT_ALLOC && s->alloc->scope != SCOPE_GLOBAL ? allocate_innermost(rw->cx, s->alloc, s->body) : s;
}

/* Whether the threads of `loop` do `s` once between them, rather than once each. */
static bool is_collective(Ctx *cx, Stmt s, Stmt loop)
{
    if (stmt_uses_var(cx, s, loop->loop.var))
        return false;
    bool is_lane = loop->loop.axis == AXIS_THREAD_X;
    if (s->kind == STMT_TILE && s->tile.group != GROUP_THREAD)
        if (is_lane || (s->tile.group == GROUP_BLOCK && loop->loop.axis <= AXIS_THREAD_Z))
            return true;
    Footprint found = footprint(cx, s);
    EACH (buffer, found.written) {
        bool is_filled = (*buffer)->scope == SCOPE_SHARED && !has_buffer(found.read, *buffer);
        if (!is_filled && !(is_lane && is_fragment_scope((*buffer)->scope)))
            return false;
    }
    return true;
}

typedef struct {
    Ctx *cx;
    Stmt loop;
    Buffers reduced; /* across the loop's threads */
    bool is_rebound, has_collective, uses_reduced;
} Survey;

static bool survey_bindings(Stmt s, void *data)
{
    Survey *survey = data;
    survey->is_rebound |= is_thread_loop(s) && s->loop.var == survey->loop->loop.var;
    if (reduces_over(s, survey->loop->loop.var)) {
        Buffers written = footprint(survey->cx, s).written;
        EACH (buffer, written)
            add_buffer(survey->cx, &survey->reduced, *buffer);
    }
    return true;
}

static bool survey_cooperation(Stmt s, void *data)
{
    Survey *survey = data;
    if (s->kind == STMT_STORE || s->kind == STMT_TILE)
        survey->has_collective |= is_collective(survey->cx, s, survey->loop);
    EACH (buffer, survey->reduced) {
        int users = 0;
        for (int i = 0; s->kind == STMT_SEQ && i < s->seq.count; i++)
            users += touches(survey->cx, s->seq.at[i], *buffer);
        survey->uses_reduced |= users > 1 || (s->kind == STMT_ALLOC && s->alloc == *buffer);
    }
    return !reduces_over(s, survey->loop->loop.var);
}

static Survey survey_of(Ctx *cx, Stmt s, Stmt loop)
{
    Survey survey = {cx, .loop = loop};
    visit_stmts(cx, s, survey_bindings, &survey);
    return survey;
}

/* Whether the threads of `loop` meet somewhere inside `s`, so that they cannot run it one after another. */
static bool has_meeting(Ctx *cx, Stmt s, Stmt loop)
{
    Survey survey = survey_of(cx, s, loop);
    if (survey.is_rebound)
        return true;
    if (equals_int(loop->loop.extent, 1) || is_collective(cx, s, loop))
        return false;
    visit_stmts(cx, s, survey_cooperation, &survey);
    return survey.has_collective || survey.uses_reduced;
}

/* `around` holds the thread loops, and the guards and reduction marks inside them, that are still to be put around the
 * statement. */
static Stmt distribute(Ctx *cx, Stmt s, Stmts around);

static bool any_meeting(Ctx *cx, Stmt s, Stmts around)
{
    EACH (header, around)
        if (is_thread_loop(*header) && has_meeting(cx, s, *header))
            return true;
    return false;
}

static bool varies_by_thread(Expr e, Stmts around)
{
    EACH (header, around)
        if (is_thread_loop(*header) && uses_var(e, (*header)->loop.var))
            return true;
    return false;
}

/* An expression under a guard that has moved inward must not be evaluated ahead of it. */
static bool can_stay_outside(Expr e, Stmts around)
{
    EACH (header, around)
        if ((*header)->kind == STMT_IF && e->reads_memory)
            return false;
    return !varies_by_thread(e, around);
}

static Stmts with_header(Ctx *cx, Stmts around, Stmt header)
{
    Stmts result = {0};
    bool replaces = false;
    EACH (outer, around) {
        bool is_same_axis = is_thread_loop(header) && is_thread_loop(*outer) && (*outer)->loop.var == header->loop.var;
        PUSH(cx, &result, is_same_axis ? header : *outer);
        replaces |= is_same_axis;
    }
    if (!replaces)
        PUSH(cx, &result, header);
    return result;
}

static Stmt distribute_nested(Rewriter *rw, Stmt s)
{
    return is_thread_loop(s) ? distribute(rw->cx, s, (Stmts){0}) : rewrite_children(rw, s);
}

typedef struct {
    Rewriter rw;
    Buffers shared;
} Lifter;

/* A shared buffer is the whole block's, even if each thread comes to its allocation. */
static Stmt lift_shared(Rewriter *rw, Stmt s)
{
    if (is_grid_loop(s))
        return s;
    s = rewrite_children(rw, s);
    if (s->kind != STMT_ALLOC || s->alloc->scope != SCOPE_SHARED)
        return s;
    EACH (extent, s->alloc->shape)
        if (!is_int(*extent))
            return s;
    PUSH(rw->cx, &((Lifter *)rw)->shared, s->alloc);
    return s->body;
}

static Stmt enclose(Ctx *cx, Stmt s, Stmts around)
{
    s = rewrite_stmt(&(Rewriter){cx, .stmt = distribute_nested}, s);
    Lifter lifter = {{cx, .stmt = lift_shared}, {0}};
    s = rewrite_stmt(&lifter.rw, s);
    for (int i = around.count - 1; i >= 0; i--) {
        Stmt header = around.at[i];
        bool is_needless = is_thread_loop(header) && is_int(header->loop.extent) &&
                           (header->loop.extent->integer == 1 ? !stmt_uses_var(cx, s, header->loop.var)
                                                              : is_collective(cx, s, header));
        if (!is_needless)
            s = with_body(cx, header, s);
    }
    EACH (buffer, lifter.shared)
        s = allocate(cx, *buffer, s);
    return s;
}

typedef struct {
    Buffer from, to;
    Exprs threads;
} Expansion;

static void add_thread_indices(Ctx *cx, Element *element, void *data)
{
    const Expansion *expansion = data;
    if (element->buffer != expansion->from)
        return;
    Exprs indices = exprs_from(cx, expansion->threads.at, expansion->threads.count);
    EACH (index, element->indices)
        PUSH(cx, &indices, *index);
    *element = (Element){expansion->to, indices};
}

static Expr most_threads(Ctx *cx, Stmt s, Stmt loop)
{
    Expr most = loop->loop.extent;
    Stmts loops = find_stmts(cx, s, STMT_FOR);
    EACH (inner, loops)
        if ((*inner)->loop.var == loop->loop.var)
            most = maximum(cx, most, (*inner)->loop.extent);
    if (!is_int(most))
        fail(cx, loop->loc, CANNOT_JUDGE "the number of threads along %s varies", axis_name(loop->loop.axis));
    return cast(cx, TYPE(I64), most);
}

/* Each thread gets a part of the buffer. The lanes of a fragment share theirs, as do the threads of a reduction. */
static Stmt distribute_allocation(Ctx *cx, Buffer buffer, Stmt body, Stmts around)
{
    struct BufferNode expanded = *buffer;
    expanded.shape = (Exprs){0};
    Expansion expansion = {.from = buffer};
    EACH (header, around) {
        Stmt loop = *header;
        if (!is_thread_loop(loop) || buffer->scope == SCOPE_SHARED ||
            (is_fragment_scope(buffer->scope) && loop->loop.axis == AXIS_THREAD_X) ||
            has_buffer(survey_of(cx, body, loop).reduced, buffer))
            continue;
        Expr count = most_threads(cx, body, loop);
        if (equals_int(count, 1))
            continue;
        PUSH(cx, &expanded.shape, count);
        PUSH(cx, &expansion.threads, loop->loop.var);
    }
    EACH (extent, buffer->shape)
        PUSH(cx, &expanded.shape, *extent);
    expansion.to = new_buffer(cx, expanded);
    return allocate(cx, expansion.to,
                    distribute(cx, redirect_accesses(cx, body, add_thread_indices, &expansion), around));
}

/* Keeps each thread's `value` in a buffer, which `body` reads in place of `var`. */
static Stmt distribute_binding(Ctx *cx, Expr var, Expr value, Stmt body, Stmts around)
{
    Buffer saved = new_buffer(cx, (struct BufferNode){.name = var->name, .type = var->type, .scope = SCOPE_LOCAL});
    body = replace_var_stmt(cx, body, var, load(cx, saved, (Exprs){0}));
    return distribute_allocation(cx, saved, SEQ(cx, store(cx, saved, (Exprs){0}, value), body), around);
}

static Stmt distribute_branch(Ctx *cx, Stmt s, Stmts around)
{
    Expr condition = s->branch.condition;
    Stmt otherwise = s->branch.otherwise ? s->branch.otherwise : nothing(cx);
    if (can_stay_outside(condition, around)) {
        Stmt body = distribute(cx, s->body, around);
        return if_else(cx, condition, body, distribute(cx, otherwise, around));
    }
    /* The condition will be evaluated many times, so what it reads must not change meanwhile. */
    if (expr_reads_any(condition, footprint(cx, s).written)) {
        Expr var = new_data_var(cx, "condition", TYPE(BOOL));
        return distribute_binding(cx, var, condition, if_else(cx, var, s->body, otherwise), around);
    }
    Stmt body = distribute(cx, s->body, with_header(cx, around, guarded(cx, condition, s->body)));
    Stmt opposite = guarded(cx, unary(cx, OP_NOT, condition), otherwise);
    return SEQ(cx, body, distribute(cx, otherwise, with_header(cx, around, opposite)));
}

/* Neighbors in which no threads meet stay in one loop. */
static Stmt distribute_sequence(Ctx *cx, Stmt s, Stmts around)
{
    Stmts parts = {0}, run = {0};
    EACH (child, s->seq) {
        Stmt longer = SEQ(cx, seq(cx, run), *child);
        if (run.count && any_meeting(cx, longer, around)) {
            PUSH(cx, &parts, distribute(cx, seq(cx, run), around));
            run = (Stmts){0};
        }
        PUSH(cx, &run, *child);
    }
    PUSH(cx, &parts, distribute(cx, seq(cx, run), around));
    return seq(cx, parts);
}

static Stmt distribute(Ctx *cx, Stmt s, Stmts around)
{
    if (is_nothing(s))
        return s;
    if (is_thread_loop(s) && !varies_by_thread(s->loop.extent, around))
        return distribute(cx, s->body, with_header(cx, around, s));
    if (!any_meeting(cx, s, around))
        return enclose(cx, s, around);
    switch (s->kind) {
    case STMT_SEQ: return distribute_sequence(cx, s, around);
    case STMT_IF: return distribute_branch(cx, s, around);
    case STMT_ALLOC: return distribute_allocation(cx, s->alloc, s->body, around);
    case STMT_BLOCK:
    case STMT_TILE: return distribute(cx, s->body, with_header(cx, around, s));
    case STMT_LET:
        if (!can_stay_outside(s->let.value, around))
            return distribute_binding(cx, s->let.var, s->let.value, s->body, around);
        break;
    default:
        if (varies_by_thread(s->kind == STMT_FOR ? s->loop.extent : s->branch.condition, around))
            fail(cx, s->loc, CANNOT_JUDGE "threads cooperate in a loop whose length differs among them");
    }
    return with_body(cx, s, distribute(cx, s->body, around));
}

Stmt serialize_threads(Ctx *cx, Stmt s)
{
    s = rewrite_stmt(&(Rewriter){cx, .stmt = sink_allocations}, s);
    return rewrite_stmt(&(Rewriter){cx, .stmt = distribute_nested}, s);
}
