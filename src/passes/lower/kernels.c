/* Divides a function into launches, and decides where each buffer that outlives one of them is kept. */
#include "passes/analysis/injective.h"
#include "passes/analysis/region.h"
#include "passes/lower/grids.h"
#include "passes/lower/passes.h"

enum { MAX_RECOMPUTED_ELEMENTS = 8192 };

typedef struct {
    KernelRewriter base;
    Buffers workspaces;
    Buffers on_chip; /* shared or private, but allocated outside the launches */
    Map moved;       /* buffer -> the same in another scope */
    int host_loops;
    Buffers in_host_loop;
} Splitter;

static Buffer move_to(Splitter *self, Buffer buffer, Scope scope)
{
    Buffer moved = buffer_in_scope(self->base.rw.cx, buffer, scope);
    map_put(self->base.rw.cx, &self->moved, buffer, moved);
    return moved;
}

typedef struct {
    Rewriter rw;
    Splitter *splitter;
    bool in_block;
    Stmts threads; /* the loops around here on threadIdx and vthread */
} Rehomer;

/* Whether the loop's iterations would overwrite one another in a buffer that each allocates. An axis that is bound
 * again inside stands for threads that fill it together. */
static bool needs_copy_for_each(Ctx *cx, Stmt loop, Stmt alloc)
{
    Stmts inner = find_stmts(cx, alloc, STMT_FOR);
    EACH (other, inner)
        if (is_bound_loop(*other) && (*other)->loop.axis == loop->loop.axis)
            return false;
    Accesses accesses = collect_accesses(cx, alloc->body, NULL, alloc->alloc);
    EACH (access, accesses)
        if (access->is_write && !any_uses(access->indices, loop->loop.var))
            return !equals_int(loop->loop.extent, 1);
    return false;
}

static Stmt with_copies_for_threads(Ctx *cx, Stmts threads, Stmt alloc)
{
    EACH (loop, threads) {
        if (!needs_copy_for_each(cx, *loop, alloc))
            continue;
        if (!is_int((*loop)->loop.extent))
            fail(cx, alloc->alloc->loc, "each iteration of %s allocates '%s', so their number must be constant",
                 axis_name((*loop)->loop.axis), alloc->alloc->name);
        Buffer copies = replicated_buffer(cx, alloc->alloc, (*loop)->loop.extent->integer);
        alloc = allocate(cx, copies, select_copy(cx, alloc->body, alloc->alloc, copies, (*loop)->loop.var));
    }
    return alloc;
}

/* A global buffer that is allocated inside a bound loop belongs to that block or thread. */
static Stmt rehome_allocations(Rewriter *rw, Stmt s)
{
    Rehomer inner = *(Rehomer *)rw;
    inner.in_block |= is_grid_loop(s);
    if (is_bound_loop(s) && !is_grid_loop(s))
        PUSH(rw->cx, &inner.threads, s);
    s = rewrite_children(&inner.rw, s);
    if (s->kind != STMT_ALLOC || s->alloc->scope != SCOPE_GLOBAL)
        return s;
    if (!inner.in_block && inner.threads.count == 0) {
        add_buffer(rw->cx, &inner.splitter->workspaces, s->alloc);
        return s->body;
    }
    bool is_one_threads = inner.threads.count && !find_stmt(rw->cx, s->body, is_bound_loop);
    s = is_one_threads ? s : with_copies_for_threads(rw->cx, inner.threads, s);
    move_to(inner.splitter, s->alloc, is_one_threads ? SCOPE_LOCAL : SCOPE_SHARED);
    return s;
}

static Stmt launch(Splitter *self, Stmt s)
{
    Ctx *cx = self->base.rw.cx;
    Buffers used = buffers_of(cx, s);
    if (used.count == 0)
        return nothing(cx);
    check_repeated_headers(cx, s);
    if (self->host_loops)
        EACH (buffer, used)
            add_buffer(cx, &self->in_host_loop, *buffer);
    Rehomer rehomer = {{cx, .stmt = rehome_allocations}, .splitter = self};
    struct StmtNode node = {.kind = STMT_KERNEL, .loc = s->loc, .body = rewrite_stmt(&rehomer.rw, s)};
    node.kernel.shared_bytes = index_constant(cx, 0);
    return make_stmt(cx, node);
}

static bool share_on_chip_buffer(Ctx *cx, Stmt a, Stmt b)
{
    Buffers of_a = buffers_of(cx, a), of_b = buffers_of(cx, b);
    EACH (buffer, of_a)
        if ((*buffer)->scope != SCOPE_GLOBAL && has_buffer(of_b, *buffer))
            return true;
    return false;
}

/* Neighbours without a grid stay in one launch if they have no threads, or pass values on chip. */
static Stmt split_sequence(Splitter *self, Stmts children)
{
    Ctx *cx = self->base.rw.cx;
    Stmts result = {0};
    for (int first = 0, end = 0; first < children.count; first = end) {
        end = first + 1;
        Stmt group = children.at[first];
        for (int next = end; next < children.count && !find_stmt(cx, group, is_grid_loop); next++) {
            Stmt child = children.at[next];
            if (find_stmt(cx, child, is_grid_loop))
                break;
            bool both_serial = next == end && !find_stmt(cx, SEQ(cx, group, child), is_bound_loop);
            if (both_serial || share_on_chip_buffer(cx, group, child)) {
                end = next + 1;
                group = seq_from(cx, children.at + first, end - first);
            }
        }
        PUSH(cx, &result, end == first + 1 ? rewrite_stmt(&self->base.rw, group) : launch(self, group));
    }
    return seq(cx, result);
}

/* Whether the element gives away the iteration of each such loop from `level` outward. */
static bool is_owned(Kernel *k, const Access *access, const Enclosing *level, bool (*is_owner)(Stmt loop))
{
    Exprs varying = {0}, owners = {0};
    vars_between(k->cx, access->around, NULL, &varying);
    for (; level; level = level->outer)
        if (level->stmt && is_owner(level->stmt))
            PUSH(k->cx, &owners, level->var);
    int mark = assume_all_around(k, access->around);
    bool result = determines(k, access->indices, varying, owners);
    forget_since(k->an, mark);
    return result;
}

static bool keep_to_own_elements(Kernel *k, Accesses accesses, bool (*is_owner)(Stmt loop))
{
    EACH (access, accesses)
        if (!same_exprs(access->indices, accesses.at[0].indices) || !is_owned(k, access, access->around, is_owner))
            return false;
    return true;
}

/* Whether each element that the loop writes is only ever touched by one block, so that blocks may run it on their own.
 */
static bool blocks_are_independent(Kernel *k, Stmt loop)
{
    Ctx *cx = k->cx;
    Stmt nest = loop;
    while (nest->kind == STMT_FOR && !is_grid_loop(nest))
        nest = nest->body;
    if (!is_grid_loop(nest))
        return false;
    Buffers written = footprint(cx, loop).written;
    EACH (buffer, written)
        if ((*buffer)->scope == SCOPE_GLOBAL &&
            !keep_to_own_elements(k, collect_accesses(cx, loop, NULL, *buffer), is_grid_loop))
            return false;
    return true;
}

static Stmt split_loop(Splitter *self, Stmt s)
{
    Ctx *cx = self->base.rw.cx;
    if (!find_stmt(cx, s, is_grid_loop) || blocks_are_independent(self->base.kernel, s))
        return launch(self, s);
    if (s->loop.extent->is_data)
        fail(cx, s->loc, "the extent of a loop around launches cannot come from a buffer");
    self->host_loops++;
    Stmt body = descend(&self->base.rw, s)->body;
    self->host_loops--;
    return for_loop(cx, LOOP_SERIAL, s->loop.var, s->loop.extent, body);
}

typedef struct {
    Rewriter rw;
    Stmt wrapper;
} Wrapper;

static Stmt wrap_kernel_body(Rewriter *rw, Stmt s)
{
    Stmt wrapper = ((Wrapper *)rw)->wrapper;
    if (s->kind != STMT_KERNEL)
        return rewrite_children(rw, s);
    return with_body(rw->cx, s, with_body(rw->cx, wrapper, s->body));
}

/* The host cannot compute with data, so a binding or condition on data is repeated inside each launch under it. */
static Stmt push_into_launches(Splitter *self, Stmt wrapper)
{
    Ctx *cx = self->base.rw.cx;
    Stmt inner = wrapper->body;
    while (inner->kind == STMT_LET || (inner->kind == STMT_IF && !inner->branch.otherwise))
        inner = inner->body;
    bool has_else = wrapper->kind == STMT_IF && wrapper->branch.otherwise;
    bool is_one_block = is_bound_loop(inner) && !has_else && !has_several_blocks(cx, inner);
    if (is_one_block || !find_stmt(cx, wrapper, is_grid_loop))
        return launch(self, wrapper);
    check_header_is_stable(cx, wrapper, "blocks");

    Stmts launches = {0};
    PUSH(cx, &launches, wrapper->body);
    if (has_else)
        PUSH(cx, &launches, wrapper->branch.otherwise);
    for (int arm = 0; arm < launches.count; arm++) {
        Stmt split = rewrite_stmt(&self->base.rw, launches.at[arm]);
        struct StmtNode node = *wrapper;
        if (has_else) {
            node.branch.otherwise = NULL;
            node.branch.condition = arm ? unary(cx, OP_NOT, node.branch.condition) : node.branch.condition;
        }
        Wrapper repeat = {{cx, .stmt = wrap_kernel_body}, make_stmt(cx, node)};
        launches.at[arm] = rewrite_stmt(&repeat.rw, split);
    }
    return seq(cx, launches);
}

static void refuse_grid_inside(Ctx *cx, Stmt s)
{
    fail(cx, s->loc, "a loop bound to blockIdx cannot stand inside this statement");
}

/* Inside a launch, blocks cannot wait for one another between the iterations of a serial loop. */
static void check_loops_around_grids(Kernel *k, Stmt nest)
{
    Stmts whiles = find_stmts(k->cx, nest, STMT_WHILE), loops = find_stmts(k->cx, nest, STMT_FOR);
    EACH (loop, whiles)
        if (has_several_blocks(k->cx, *loop))
            refuse_grid_inside(k->cx, *loop);
    EACH (loop, loops)
        if (!is_bound_loop(*loop) && !equals_int((*loop)->loop.extent, 1) && find_stmt(k->cx, *loop, is_grid_loop) &&
            !blocks_are_independent(k, *loop))
            fail(k->cx, (*loop)->loc,
                 "different blocks may reach one element in different iterations of this loop: move it outside "
                 "all bound loops, or inside those on blockIdx");
}

static Stmt split_stmt(Rewriter *rw, Stmt s)
{
    Splitter *self = (Splitter *)rw;
    Ctx *cx = rw->cx;
    if (s->kind == STMT_ALLOC) {
        add_buffer(cx, s->alloc->scope == SCOPE_GLOBAL ? &self->workspaces : &self->on_chip, s->alloc);
        return rewrite_stmt(rw, s->body);
    }
    Stmts grids = is_bound_loop(s) ? separate_grids(cx, s) : (Stmts){0};
    if (grids.count)
        return rewrite_stmt(rw, seq(cx, grids));
    if (is_bound_loop(s))
        check_loops_around_grids(self->base.kernel, s);
    if (is_bound_loop(s) || !find_stmt(cx, s, is_bound_loop))
        return launch(self, s);
    switch (s->kind) {
    case STMT_SEQ: return split_sequence(self, s->seq);
    case STMT_FOR: return split_loop(self, s);
    case STMT_LET: return push_into_launches(self, s);
    case STMT_IF: return s->branch.condition->is_data ? push_into_launches(self, s) : descend(rw, s);
    case STMT_BLOCK:
        if (!s->block.init && (s->block.iters.count == 0 || find_stmt(cx, s, is_grid_loop)))
            return rewrite_stmt(rw, guarded(cx, s->block.predicate, s->body));
        break;
    default: break;
    }
    if (find_stmt(cx, s, is_grid_loop))
        refuse_grid_inside(cx, s);
    return launch(self, s);
}

/* Whether one launch's guards may let through what another wrote. Not so for scratch space that blocks or threads each
 * use in full, as nobody's values would be left in it. */
static bool may_show_through(Kernel *k, Stmts kernels, Buffer buffer)
{
    bool is_written = false, has_holes = false;
    EACH (kernel, kernels) {
        Accesses accesses = collect_accesses(k->cx, *kernel, NULL, buffer), writes = writes_among(k->cx, accesses);
        if (!keep_to_own_elements(k, writes, is_private(buffer) ? is_bound_loop : is_grid_loop))
            return false;
        has_holes |= is_written && !is_fresh_whatever_guards(k, accesses);
        is_written |= writes.count > 0;
    }
    return has_holes;
}

/* Whether some launch reads what another one left in the buffer. */
static bool outlives_launch(Splitter *self, Stmts kernels, Buffer buffer)
{
    Kernel *k = self->base.kernel;
    int users = has_buffer(self->in_host_loop, buffer);
    EACH (kernel, kernels)
        users += has_buffer(buffers_of(k->cx, *kernel), buffer);
    EACH (kernel, kernels)
        if (users > 1 && !is_fresh(k, collect_accesses(k->cx, *kernel, NULL, buffer), NULL))
            return true;
    return users > 1 && !is_fragment_scope(buffer->scope) && may_show_through(k, kernels, buffer);
}

/* The scope for a workspace whose elements several threads or blocks compute, each for its own use, as with a halo. In
 * global memory they would race. */
static Scope scope_for_recomputed(Kernel *k, Stmts kernels, Buffer buffer)
{
    Stmt user = NULL;
    EACH (kernel, kernels) {
        if (!has_buffer(buffers_of(k->cx, *kernel), buffer))
            continue;
        if (user)
            return SCOPE_GLOBAL;
        user = *kernel;
    }
    Accesses accesses = user ? collect_accesses(k->cx, user, NULL, buffer) : (Accesses){0};
    const Enclosing *level = accesses.count ? level_of(accesses) : NULL;
    while (level && !(level->stmt && is_bound_loop(level->stmt)))
        level = level->outer;
    if (!level)
        return SCOPE_GLOBAL;
    bool is_one_threads = !is_grid_loop(level->stmt);
    EACH (access, accesses)
        for (const Enclosing *inner = access->around; inner != level; inner = inner->outer)
            is_one_threads &= !(inner->stmt && is_bound_loop(inner->stmt));
    bool overlaps = false;
    EACH (access, accesses)
        overlaps |= access->is_write && !is_owned(k, access, level, is_one_threads ? is_bound_loop : is_grid_loop);
    if (!overlaps || hull_volume(k, accesses, level) > MAX_RECOMPUTED_ELEMENTS || !is_fresh(k, accesses, level))
        return SCOPE_GLOBAL;
    return is_one_threads ? SCOPE_LOCAL : SCOPE_SHARED;
}

static Stmt allocate_on_chip(Rewriter *rw, Stmt s)
{
    Splitter *self = (Splitter *)rw;
    if (s->kind != STMT_KERNEL)
        return rewrite_children(rw, s);
    Buffers used = buffers_of(rw->cx, s), own = {0};
    EACH (buffer, self->on_chip)
        if (has_buffer(used, *buffer))
            PUSH(rw->cx, &own, *buffer);
    return with_body(rw->cx, s, allocate_all(rw->cx, own, s->body));
}

Stmt split_kernels(Kernel *k, Stmt body)
{
    Ctx *cx = k->cx;
    Splitter self = {.base = {{cx, .stmt = split_stmt}, k}};
    body = rewrite_stmt(&self.base.rw, body);
    Stmts kernels = find_stmts(cx, body, STMT_KERNEL);
    EACH (buffer, self.on_chip) {
        if (!outlives_launch(&self, kernels, *buffer))
            continue;
        if (is_fragment_scope((*buffer)->scope))
            fail(cx, (*buffer)->loc, "the fragments of '%s' cannot pass from one launch to another", (*buffer)->name);
        PUSH(cx, &self.workspaces, move_to(&self, *buffer, SCOPE_GLOBAL));
    }
    Buffers workspaces = {0};
    EACH (buffer, self.workspaces) {
        Scope scope = has_buffer(self.in_host_loop, *buffer) ? SCOPE_GLOBAL : scope_for_recomputed(k, kernels, *buffer);
        PUSH(cx, scope == SCOPE_GLOBAL ? &workspaces : &self.on_chip,
             scope == SCOPE_GLOBAL ? *buffer : move_to(&self, *buffer, scope));
    }

    self.base.rw.stmt = allocate_on_chip;
    return allocate_all(cx, workspaces, rewrite_stmt(&self.base.rw, replace_buffers(cx, body, &self.moved)));
}
