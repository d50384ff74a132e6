/* Removes blocks, and finds the anchors of their reductions. */
#include "passes/analysis/access.h"
#include "passes/analysis/injective.h"
#include "passes/lower/site.h"

enum { MAX_PARTIAL_RESULTS = 4096 };

typedef struct {
    KernelRewriter base;
    Frame *frame;
} BlockLowerer;

/* Whether some iterator is above its minimum after the loop's first iteration. */
static bool is_past_start(const Site *site, Expr var)
{
    Kernel *k = site->kernel;
    int mark = facts_mark(k->an);
    assume(k->an, less(k->cx, 0, var));
    bool is_past = false;
    EACH (offset, site->offsets)
        is_past = is_past || prove(k->an, less(k->cx, 0, *offset));
    forget_since(k->an, mark);
    return is_past;
}

static Exprs loops_in_offsets(const Site *site)
{
    Kernel *k = site->kernel;
    Exprs vars = {0}, loop_vars = {0};
    EACH (offset, site->offsets)
        collect_vars(k->cx, *offset, &vars);
    EACH (var, vars)
        if (find_expr(k->sizes, *var) < 0 && !(*var)->is_data)
            PUSH(k->cx, &loop_vars, *var);
    return loop_vars;
}

bool starts_at_minimum(const Site *site)
{
    Kernel *k = site->kernel;
    Exprs loop_vars = loops_in_offsets(site);
    EACH (offset, site->offsets)
        if (!prove(k->an, equal(k->cx, with_zeros(k->cx, *offset, loop_vars), 0)) || bounds(k->an, *offset).low < 0)
            return false;
    return true;
}

/* Whether the init runs exactly when these loops are in their first iteration, as far as it depends on them. */
static bool starts_at_zero(Site *site, Exprs vars)
{
    Kernel *k = site->kernel;
    EACH (var, vars)
        if (any_uses(site->spatial, *var) ||
            (!is_past_start(site, *var) && !determines(k, site->offsets, loops_in_offsets(site), EXPRS(k->cx, *var))))
            return false;
    return starts_at_minimum(site);
}

static bool updates_in_place(Ctx *cx, Stmt block)
{
    Footprint used = footprint(cx, block->body);
    return share_a_buffer(used.written, used.read);
}

static bool is_reduce(Stmt s)
{
    return s->kind == STMT_REDUCE;
}

/* Whether a block without an init only gathers each thread's own partial result: the thread's loop starts that anew, or
 * the kernel combines the threads itself. */
static bool stays_in_thread(Ctx *cx, const Frame *frame, const Frame *loop)
{
    Buffers targets = footprint(cx, frame->stmt).written;
    EACH (target, targets)
        if (!is_private(*target) || frame->stmt->block.init)
            return false;
    int stores_outside = -find_stmts(cx, frame->stmt, STMT_STORE).count;
    Stmts stores = find_stmts(cx, loop->stmt, STMT_STORE);
    EACH (s, stores)
        stores_outside += has_buffer(targets, (*s)->store.buffer);
    const Frame *root = loop;
    while (root->outer)
        root = root->outer;
    return stores_outside > 0 || find_stmt(cx, root->stmt, is_reduce);
}

static Site describe(Kernel *k, Frame *frame, Stmt block)
{
    Ctx *cx = k->cx;
    Site site = {k, block, frame, .anchor = frame};
    EACH (iter, block->block.iters) {
        if (iter->kind == ITER_REDUCE)
            PUSH(cx, &site.offsets, simplify(k->an, sub(cx, iter->binding, iter->domain.min)));
        else
            PUSH(cx, &site.spatial, iter->binding);
    }
    Stmts stores = find_stmts(cx, block, STMT_STORE);
    EACH (s, stores)
        EACH (index, (*s)->store.indices)
            PUSH(cx, &site.spatial, *index);
    for (; frame; frame = frame->outer) {
        Stmt loop = frame->stmt;
        if (loop->kind != STMT_FOR || !any_uses(site.offsets, loop->loop.var))
            continue;
        if (is_bound_loop(loop) && updates_in_place(cx, block) && !find_stmt(cx, site.frame->stmt, is_reduce) &&
            !stays_in_thread(cx, site.frame, frame))
            PUSH(cx, &site.threads, loop);
    }
    flatten_chain(cx, OP_AND, block->block.predicate, &site.guards);
    return site;
}

/* What the init reads, and the block's results. */
static Footprint init_footprint(const Site *site)
{
    Ctx *cx = site->kernel->cx;
    return (Footprint){footprint(cx, with_body(cx, site->block, nothing(cx))).read, footprint(cx, site->block).written};
}

/* Whether the other children of a sequence leave the block's results, and what its init reads, alone. */
static bool siblings_ignore(Site *site, Stmt sequence, Stmt own)
{
    Ctx *cx = site->kernel->cx;
    Footprint moved = init_footprint(site);
    EACH (child, sequence->seq)
        if (*child != own && footprints_clash(moved, footprint(cx, *child)))
            return false;
    return true;
}

static int64_t partial_results(Stmts kept)
{
    int64_t count = 1;
    EACH (loop, kept) {
        Expr extent = (*loop)->loop.extent;
        if (!is_bound_loop(*loop))
            count *=
                is_int(extent) && extent->integer <= MAX_PARTIAL_RESULTS ? extent->integer : MAX_PARTIAL_RESULTS + 1;
    }
    return count;
}

/* Whether an instance may read another's result, and so would see when that one's init runs. */
static bool reads_other_results(Ctx *cx, Stmt block)
{
    Footprint of_init = footprint(cx, with_body(cx, block, nothing(cx)));
    Buffers written = footprint(cx, block).written;
    EACH (buffer, written) {
        Accesses accesses =
            footprint_has(of_init, *buffer) ? collect_accesses(cx, block, NULL, *buffer) : (Accesses){0};
        EACH (access, accesses) {
            bool is_own = false;
            EACH (write, accesses)
                is_own |= write->is_write && same_exprs(write->indices, access->indices);
            if (!is_own)
                return true;
        }
    }
    return false;
}

/* Whether an extent or a guard would see when the block's init runs. */
static bool reads_results(const Site *site, Expr e)
{
    return e->reads_memory && expr_reads_any(e, footprint(site->kernel->cx, site->block).written);
}

/* Whether each iteration of the serial loops that are kept starts elements of its own. */
static bool starts_each_once(const Site *site)
{
    Ctx *cx = site->kernel->cx;
    Stmt init = site->block->block.init;
    Exprs vars = {0};
    EACH (loop, site->kept)
        if (!is_bound_loop(*loop))
            PUSH(cx, &vars, (*loop)->loop.var);
    if (!init || find_stmts(cx, init, STMT_FOR).count)
        return !init || determines(site->kernel, site->spatial, vars, vars);
    Stmts stores = find_stmts(cx, init, STMT_STORE);
    EACH (s, stores)
        if (!determines(site->kernel, (*s)->store.indices, vars, vars))
            return false;
    return true;
}

static bool leave_loop(Site *site, Stmt loop)
{
    Ctx *cx = site->kernel->cx;
    Expr var = loop->loop.var, extent = loop->loop.extent;
    if (find_expr(site->left, var) >= 0 || equals_int(extent, 1))
        return true;
    if ((extent->is_data && !any_uses(site->offsets, var)) || reads_results(site, extent))
        return false;
    EACH (inner, site->kept)
        if (uses_var((*inner)->loop.extent, var))
            return false;
    EACH (thread, site->threads)
        if (uses_var((*thread)->loop.extent, var))
            return false;
    if (!any_uses(site->offsets, var)) {
        PUSH(cx, &site->kept, loop);
        if (is_bound_loop(loop))
            return !is_block_axis(loop->loop.axis);
        return any_uses(site->spatial, var) && starts_each_once(site) && !reads_other_results(cx, site->block) &&
               (!site->threads.count || partial_results(site->kept) <= MAX_PARTIAL_RESULTS);
    }
    PUSH(cx, &site->left, var);
    PUSH(cx, &site->guards, less(cx, 0, extent));
    return !is_bound_loop(loop) && starts_at_zero(site, site->left);
}

/* Tries to move the anchor out of one more statement. */
static bool leave(Site *site, Stmt s, Stmt from)
{
    Ctx *cx = site->kernel->cx;
    switch (s->kind) {
    case STMT_FOR: return leave_loop(site, s);
    case STMT_SEQ: return siblings_ignore(site, s, from);
    case STMT_TILE: return s->tile.op == TILE_STAGE;
    case STMT_ALLOC: return !footprint_has(init_footprint(site), s->alloc);
    case STMT_IF:
    case STMT_BLOCK: {
        Expr condition = control_of(s);
        flatten_chain(cx, OP_AND, condition, &site->guards);
        return from == s->body && !condition->is_data && (s->kind == STMT_IF || !s->block.init);
    }
    default: return false;
    }
}

static bool guards_a_thread(Site *site, Stmt s)
{
    Expr condition = control_of(s);
    EACH (loop, site->threads)
        if (condition && uses_var(condition, (*loop)->loop.var))
            return true;
    return false;
}

void find_anchor(Site *site)
{
    Site trial = *site;
    bool is_stuck = false;
    for (Frame *inner = site->anchor, *frame = inner->outer; frame; inner = frame, frame = frame->outer) {
        int loops_left = trial.left.count;
        is_stuck = is_stuck || !leave(&trial, frame->stmt, inner->stmt);
        bool must_leave = guards_a_thread(site, frame->stmt);
        if (is_stuck && must_leave)
            fail(site->kernel->cx, frame->stmt->loc,
                 "this keeps some threads out of a reduction across threads: use T.where");
        trial.anchor = frame;
        if (!is_stuck && (must_leave || trial.left.count > loops_left))
            *site = trial;
    }
}

Stmt in_kept_loops(const Site *site, Stmt body)
{
    EACH (loop, site->kept) {
        struct StmtNode node = **loop;
        node.body = body;
        node.attrs = (Attrs){0};
        node.loop.kind = node.loop.kind == LOOP_RING ? LOOP_SERIAL : node.loop.kind;
        body = make_stmt(site->kernel->cx, node);
    }
    return body;
}

Expr first_instance_runs(const Site *site)
{
    Ctx *cx = site->kernel->cx;
    Expr runs = boolean(cx, true);
    for (int i = site->guards.count - 1; i >= 0; i--)
        if (!site->guards.at[i]->is_data)
            runs = both(cx, runs, with_zeros(cx, site->guards.at[i], site->left));
    EACH (guard, site->guards)
        if ((*guard)->is_data)
            runs = both(cx, runs, with_zeros(cx, *guard, site->left));
    return runs;
}

Stmt initialization(const Site *site)
{
    Ctx *cx = site->kernel->cx;
    Stmt init = site->block->block.init;
    if (!init)
        return NULL;
    Expr is_first = first_instance_runs(site);
    EACH (offset, site->offsets)
        is_first = both(cx, is_first, equal(cx, with_zeros(cx, *offset, site->left), 0));
    EACH (var, site->left)
        init = replace_var_stmt(cx, init, *var, index_constant(cx, 0));
    return guarded(cx, is_first, init);
}

static Stmt lower_block(Kernel *k, Frame *frame, Stmt block)
{
    Ctx *cx = k->cx;
    Site site = describe(k, frame, block);
    if (site.threads.count)
        return guarded(cx, block->block.predicate, reduce_across_threads(&site));
    if (block->block.init && !reads_results(&site, block->block.predicate))
        find_anchor(&site);
    if (site.anchor != frame) {
        PUSH(cx, &site.anchor->before, in_kept_loops(&site, initialization(&site)));
        return guarded(cx, block->block.predicate, block->body);
    }
    site.guards.count = 0;
    return guarded(cx, block->block.predicate, SEQ(cx, initialization(&site), block->body));
}

static Stmt lower_stmt(Rewriter *rw, Stmt s)
{
    BlockLowerer *self = (BlockLowerer *)rw;
    Ctx *cx = rw->cx;
    Frame frame = {self->frame, .stmt = s};
    self->frame = &frame;
    /* Guards are not assumed: what is proved here is used outside them. */
    Stmt result = s->kind == STMT_FOR ? descend(rw, s) : rewrite_children(rw, s);
    if (s->kind == STMT_BLOCK)
        result = lower_block(kernel_of(rw), &frame, result);
    self->frame = frame.outer;
    if (frame.before.count)
        result = allocate_all(cx, frame.buffers, SEQ(cx, seq(cx, frame.before), result, seq(cx, frame.after)));
    return result;
}

Stmt lower_blocks(Kernel *k, Stmt body)
{
    BlockLowerer self = {.base = {{k->cx, .stmt = lower_stmt}, k}};
    return rewrite_stmt(&self.base.rw, body);
}
