/* Puts a barrier wherever one thread of a block may touch what another has touched since the last one. Each goes as far
 * out of loops, and as late, as it can. */
#include "passes/analysis/conflict.h"
#include "passes/analysis/variance.h"
#include "passes/lower/passes.h"

/* Past so many pairs of accesses in a kernel, the rest are taken to conflict, which only costs barriers. */
enum { MAX_COMPARED_PAIRS = 1 << 17 };

/* A statement with its barriers in. */
typedef struct {
    Stmt stmt;
    Accesses head; /* may happen before its first barrier */
    Accesses tail; /* may happen after its last */
    bool syncs;    /* it always runs a barrier */
} Summary;
typedef VEC(Summary) Summaries;

typedef struct {
    Kernel *kernel;
    Buffers written; /* the shared and global buffers that can conflict at all */
    Variance variance;
    int64_t compared_pairs;
} Inserter;

static Summary summarize(Inserter *self, Stmt s, const Enclosing *around);

static void append(Ctx *cx, Accesses *to, Accesses more)
{
    EACH (access, more)
        PUSH(cx, to, *access);
}

static Summary without_barriers(Inserter *self, Stmt s, Accesses accesses)
{
    Accesses kept = {0};
    EACH (access, accesses)
        if (has_buffer(self->written, access->buffer))
            PUSH(self->kernel->cx, &kept, *access);
    return (Summary){s, kept, kept, false};
}

/* Threads that are outside a bound loop are given a length of 0, which is none of their own. */
static Expr length_if_inside(Expr length)
{
    bool is_masked = length->op == OP_SELECT && !length->args[0]->is_data && equals_int(length->args[2], 0);
    return is_masked ? length_if_inside(length->args[1]) : length;
}

/* Threads cannot meet in a loop whose length is each one's own. Binding them was the promise that they need not, in
 * global memory. */
static bool cannot_meet(Inserter *self, const Enclosing *level)
{
    for (; level; level = level->outer) {
        Expr length = level->stmt && level->stmt->kind == STMT_WHILE ? level->condition : level->extent;
        if (length && differs_by_thread(&self->variance, length_if_inside(length)) &&
            (length->is_data || !longest_extent(&self->variance, length)))
            return true;
    }
    return false;
}

static bool is_one_pair_too_many(Inserter *self, const Access *first, const Access *second)
{
    return first->buffer == second->buffer && (first->is_write || second->is_write) &&
           ++self->compared_pairs > MAX_COMPARED_PAIRS;
}

static bool any_conflict(Inserter *self, Accesses earlier, Accesses later, const Enclosing *level, Distance distance)
{
    EACH (first, earlier)
        EACH (second, later)
            if (!(first->buffer->scope == SCOPE_GLOBAL && cannot_meet(self, level)) &&
                (is_one_pair_too_many(self, first, second) ||
                 may_conflict(self->kernel, first, second, level, distance)))
                return true;
    return false;
}

static void precede_with_barrier(Ctx *cx, Summary *part)
{
    Stmt stop = make_stmt(cx, (struct StmtNode){.kind = STMT_BARRIER, .loc = part->stmt->loc});
    *part = (Summary){SEQ(cx, stop, part->stmt), {0}, part->tail, true};
}

static Summary joined(Ctx *cx, Summaries parts)
{
    Summary whole = {0};
    Stmts stmts = {0};
    EACH (part, parts) {
        PUSH(cx, &stmts, part->stmt);
        if (!whole.syncs)
            append(cx, &whole.head, part->head);
        if (part->syncs)
            whole.tail = (Accesses){0};
        append(cx, &whole.tail, part->tail);
        whole.syncs |= part->syncs;
    }
    whole.stmt = seq(cx, stmts);
    return whole;
}

static void separate(Inserter *self, Summaries parts, const Enclosing *level)
{
    Accesses pending = {0};
    EACH (part, parts) {
        if (any_conflict(self, pending, part->head, level, SAME_ITERATION))
            precede_with_barrier(self->kernel->cx, part);
        if (part->syncs)
            pending = (Accesses){0};
        append(self->kernel->cx, &pending, part->tail);
    }
}

/* Allocations are looked through, so that a barrier can go between the statements under them. */
static Summaries summarize_children(Inserter *self, Stmt body, const Enclosing *level, Buffers *allocated)
{
    Ctx *cx = self->kernel->cx;
    for (; body->kind == STMT_ALLOC; body = body->body)
        PUSH(cx, allocated, body->alloc);
    Summaries parts = {0};
    Stmts children = children_of(cx, body);
    EACH (child, children)
        PUSH(cx, &parts, summarize(self, *child, level));
    separate(self, parts, level);
    return parts;
}

static void separate_iterations(Inserter *self, Summaries parts, const Enclosing *loop)
{
    Summary body = joined(self->kernel->cx, parts);
    EACH (part, parts) {
        if (any_conflict(self, body.tail, part->head, loop, body.syncs ? NEXT_ITERATION : LATER_ITERATION))
            precede_with_barrier(self->kernel->cx, part);
        if (part->syncs)
            break;
    }
}

static Summary summarize_body(Inserter *self, Stmt body, const Enclosing *level, bool repeats)
{
    Kernel *k = self->kernel;
    Buffers allocated = {0};
    Summaries parts = summarize_children(self, body, level, &allocated);
    if (repeats)
        separate_iterations(self, parts, level);
    Summary summary = joined(k->cx, parts);
    summary.stmt = allocate_all(k->cx, allocated, summary.stmt);
    return summary;
}

static Summary summarize_inside(Inserter *self, Stmt body, const Enclosing *level, const Enclosing *around,
                                bool repeats)
{
    int mark = facts_mark(self->kernel->an);
    assume_between(self->kernel, level, around, NULL);
    Summary summary = summarize_body(self, body, level, repeats);
    forget_since(self->kernel->an, mark);
    return summary;
}

/* The header runs first, then the body, then the other arm: different threads may take both. */
static Summary summarize_compound(Inserter *self, Stmt s, const Enclosing *around)
{
    Kernel *k = self->kernel;
    Ctx *cx = k->cx;
    bool repeats = s->kind == STMT_WHILE || (s->kind == STMT_FOR && bounds(k->an, s->loop.extent).high > 1);
    bool always_runs =
        s->kind == STMT_FOR ? prove(k->an, less(cx, 0, s->loop.extent)) : s->kind != STMT_IF && s->kind != STMT_WHILE;
    Summaries parts = {0};
    PUSH(cx, &parts, without_barriers(self, nothing(cx), header_accesses(cx, s, around)));
    PUSH(cx, &parts, summarize_inside(self, s->body, enclose(cx, around, s), around, repeats));
    if (s->kind == STMT_IF && s->branch.otherwise) {
        const Enclosing *level = enclose_condition(cx, around, unary(cx, OP_NOT, s->branch.condition));
        PUSH(cx, &parts, summarize_inside(self, s->branch.otherwise, level, around, false));
    }
    for (int i = 1; i < parts.count; i++) {
        for (int earlier = 0; earlier < i; earlier++)
            if (any_conflict(self, parts.at[earlier].tail, parts.at[i].head, around, SAME_ITERATION))
                precede_with_barrier(cx, &parts.at[i]);
        parts.at[i].syncs &= always_runs;
    }
    struct StmtNode node = *s;
    node.body = parts.at[1].stmt;
    if (s->kind == STMT_WHILE && any_conflict(self, parts.at[1].tail, parts.at[0].head, around, SAME_ITERATION))
        node.body = SEQ(cx, node.body, barrier(cx));
    if (parts.count > 2)
        node.branch.otherwise = parts.at[2].stmt;
    Summary summary = joined(cx, parts);
    summary.stmt = make_stmt(cx, node);
    return summary;
}

/* Copies land at their wait, as far as other threads can tell. */
static Summary summarize_wait(Inserter *self, Stmt s, const Enclosing *around)
{
    Ctx *cx = self->kernel->cx;
    Summary summary = {.stmt = s};
    EACH (region, s->ring.completed) {
        Access landed = {region->buffer, .is_write = true, .around = around, .loc = s->loc};
        EACH (range, region->ranges)
            PUSH(cx, &landed.indices, equals_int(range->extent, 1) ? range->min : new_data_var(cx, "any", TYPE(I64)));
        PUSH(cx, &summary.tail, landed);
    }
    return summary;
}

static Summary summarize(Inserter *self, Stmt s, const Enclosing *around)
{
    Ctx *cx = self->kernel->cx;
    if (s->kind == STMT_BARRIER)
        return (Summary){s, .syncs = true};
    if (s->kind == STMT_RING)
        return summarize_wait(self, s, around);
    if (s->kind == STMT_SEQ || s->kind == STMT_ALLOC)
        return summarize_body(self, s, around, false);
    if (!s->body || is_copy_or_mma(s))
        return without_barriers(self, s, collect_accesses(cx, s, around, NULL));
    Summary summary = summarize_compound(self, s, around);
    if (is_tile(s, TILE_ASYNC))
        summary.tail.count = 0;
    return summary;
}

Stmt insert_barriers(Kernel *k, Stmt body)
{
    Inserter self = {k, .variance = find_variance(k, body)};
    Buffers written = footprint(k->cx, body).written;
    EACH (buffer, written)
        if (!is_private(*buffer))
            PUSH(k->cx, &self.written, *buffer);
    /* Even a lone thread marks where shared memory changes hands, or LLVM drops stores that the simulator looks for. */
    bool needs_none = axis_vars(k, AXIS_THREAD_X, AXIS_THREAD_Z).count == 0 && equals_int(k->shared_bytes, 0);
    return needs_none ? body : summarize(&self, body, NULL).stmt;
}
