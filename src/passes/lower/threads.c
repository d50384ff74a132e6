/* All loops on an axis stand for the same threads. The axis is as long as the longest of them; what is in a shorter one
 * is guarded, and what is in none of them runs once, or on every thread if it only writes private buffers. */
#include "passes/analysis/reducer.h"
#include "passes/lower/passes.h"

#include "base/integer.h"
#include "passes/lower/handover.h"
#include "passes/lower/races.h"

#include <inttypes.h>

enum { MAX_VIRTUAL_THREADS = 256 };
/* A greater limit on an extent that varies tells only of its type, and nearly all of the launch would be idle. */
enum { MAX_VARYING_EXTENT = 1 << 20 };

typedef struct {
    KernelRewriter base;
    Expr limit[AXIS_COUNT]; /* the extent of the innermost loop on the axis, or NULL */
} Binder;

static Expr launch_extent(Kernel *k, Stmt loop, Exprs inner_vars, bool is_outermost)
{
    Expr extent = loop->loop.extent;
    if (varies_with(extent, inner_vars)) {
        int64_t largest = bounds(k->an, extent).high;
        if (largest > MAX_VARYING_EXTENT)
            fail(k->cx, loop->loc, "the extent of %s must be known before the launch", axis_name(loop->loop.axis));
        extent = index_constant(k->cx, largest);
    }
    /* An empty loop must not cancel what stands beside it. */
    return is_outermost && !equals_int(extent, 0) ? extent : maximum(k->cx, extent, 1);
}

static void measure_axes(Kernel *k, Stmt body)
{
    Ctx *cx = k->cx;
    Stmts loops = find_stmts(cx, body, STMT_FOR);
    Exprs inner_vars = {0};
    Stmt outermost = body;
    int mark = facts_mark(k->an);
    EACH (loop, loops) {
        while (outermost->kind == STMT_ALLOC)
            outermost = outermost->body;
        if (is_bound_loop(*loop)) {
            Expr *extent = &k->extent[(*loop)->loop.axis];
            Expr own = launch_extent(k, *loop, inner_vars, *loop == outermost);
            *extent = simplify(k->an, *extent && *extent != own ? maximum(cx, *extent, own) : own);
        }
        outermost = *loop == outermost ? outermost->body : outermost;
        PUSH(cx, &inner_vars, (*loop)->loop.var);
        /* A constant, since a symbolic range would tell the loops beside this one that it is not empty. */
        Expr longest = index_constant(cx, max_i64(bounds(k->an, (*loop)->loop.extent).high, 1));
        if (longest->integer <= MAX_VARYING_EXTENT)
            assume_range(k->an, (*loop)->loop.var, index_constant(cx, 0), longest);
    }
    forget_since(k->an, mark);
    for (Axis axis = 0; axis < AXIS_COUNT; axis++)
        if (!k->extent[axis])
            k->extent[axis] = index_constant(cx, 1);
    k->needs_whole_warps = k->needs_whole_warps || find_stmt(cx, body, is_warp_op);
    if (k->needs_whole_warps) {
        int64_t lanes = min_i64(constant_extent(k, AXIS_THREAD_X, "a matrix instruction"), INT32_MAX);
        k->extent[AXIS_THREAD_X] = index_constant(cx, round_up(max_i64(lanes, 1), k->target->warp_lanes));
    }
}

static void check_limits(Kernel *k)
{
    const Target *target = k->target;
    int64_t threads = 1, virtual_threads = 1;
    for (int i = 0; i < 3; i++) {
        Expr extent = k->extent[AXIS_THREAD_X + i];
        if (is_int(extent) && extent->integer > target->max_block[i])
            fail(k->cx, k->loc, "too many threads: %s has %" PRId64 ", but %s allows %d", axis_name(AXIS_THREAD_X + i),
                 extent->integer, target->name, target->max_block[i]);
        threads *= is_int(extent) ? max_i64(extent->integer, 1) : 1;
        virtual_threads *= min_i64(constant_extent(k, AXIS_VTHREAD_X + i, "a virtual thread"), MAX_VIRTUAL_THREADS + 1);
    }
    if (threads > target->max_threads)
        fail(k->cx, k->loc,
             "too many threads: a block has %" PRId64 " (%" PRId64 " along threadIdx.x), but %s allows %d", threads,
             bounds(k->an, k->extent[AXIS_THREAD_X]).high, target->name, target->max_threads);
    if (virtual_threads > MAX_VIRTUAL_THREADS)
        fail(k->cx, k->loc, "a thread can stand for at most %d virtual threads", MAX_VIRTUAL_THREADS);
}

static void create_axis_vars(Kernel *k)
{
    static const char *const names[AXIS_COUNT] = {"bx", "by", "bz", "tx", "ty", "tz", "vx", "vy", "vz"};
    Expr zero = index_constant(k->cx, 0);
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
        k->index[axis] = equals_int(k->extent[axis], 1) ? zero : new_index(k->cx, names[axis]);
        if (k->index[axis] == zero)
            continue;
        assume_range(k->an, k->index[axis], zero, k->extent[axis]);
        if (is_thread_axis(axis))
            assume(k->an, less(k->cx, k->index[axis], k->target->max_threads));
    }
}

static bool involves_other_threads(Stmt s)
{
    return is_bound_loop(s) || s->kind == STMT_BARRIER || s->kind == STMT_REDUCE ||
           (s->kind == STMT_TILE && s->tile.group != GROUP_THREAD);
}

/* The widest scope that the statement writes. False if its writes need different guards. */
static bool written_scope(Ctx *cx, Stmt s, Scope *scope)
{
    Buffers written = footprint(cx, s).written;
    for (int i = 0; i < written.count; i++) {
        Scope own = is_private(written.at[i]) ? SCOPE_LOCAL : written.at[i]->scope;
        if (i > 0 && own != *scope)
            return false;
        *scope = own;
    }
    return true;
}

/* A loop over only some lanes of a warp is mirrored on the others, so that all of them have the private values that a
 * matrix instruction may need. */
static bool is_mirrored(const Kernel *k, Axis axis, Expr extent)
{
    return k->needs_whole_warps && axis == AXIS_THREAD_X && is_int(extent) && extent->integer > 0 &&
           extent->integer < k->target->warp_lanes;
}

static Expr axis_guard(Binder *self, Stmt s, Scope scope, Axis axis)
{
    Kernel *k = self->base.kernel;
    Ctx *cx = k->cx;
    Expr limit = self->limit[axis];
    if (limit && scope == SCOPE_LOCAL && is_mirrored(k, axis, limit))
        limit = NULL;
    if (!limit && is_shared_along(scope, axis))
        limit = index_constant(cx, 1);
    if (is_block_copy(s) && is_thread_axis(axis) && !stmt_uses_var(cx, s, k->index[axis]))
        limit = NULL;
    if (limit && is_warp_op(s) && axis == AXIS_THREAD_X)
        limit = rounded_up(cx, limit, k->target->warp_lanes);
    return limit ? simplify(k->an, less(cx, k->index[axis], limit)) : boolean(cx, true);
}

static Expr guard_of(Binder *self, Stmt s, Scope scope)
{
    Expr guard = boolean(self->base.rw.cx, true);
    for (Axis axis = 0; axis < AXIS_COUNT; axis++)
        guard = both(self->base.rw.cx, guard, axis_guard(self, s, scope, axis));
    return guard;
}

/* Threads that are outside a loop pass through the statements around a barrier too, and must not load on the way. */
static Expr load_if_inside(Rewriter *rw, Expr e)
{
    Ctx *cx = rw->cx;
    return e->reads_memory ? zero_unless(cx, guard_of((Binder *)rw, nothing(cx), SCOPE_LOCAL), e) : e;
}

/* A reduction always spans whole axes. Threads that are outside its loops take part with nothing. */
static Stmt bind_reduce(Binder *self, Stmt s)
{
    Kernel *k = self->base.kernel;
    Ctx *cx = k->cx;
    struct StmtNode node = *s;
    node.reduce.over = (Exprs){0};
    Expr is_inside = boolean(cx, true);
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
        if (!any_uses(s->reduce.over, k->index[axis]))
            continue;
        if (!is_thread_axis(axis))
            fail(cx, s->loc, "only the threads of one block can combine results, not those along %s", axis_name(axis));
        PUSH(cx, &node.reduce.over, k->index[axis]);
        is_inside = both(cx, is_inside, simplify(k->an, less(cx, k->index[axis], self->limit[axis])));
    }
    if (equals_int(is_inside, 1))
        return make_stmt(cx, node);
    Reducer wider = with_presence(cx, s->reduce.reducer);
    Buffer present = scratch_buffer(cx, "present", TYPE(BOOL), SCOPE_LOCAL, (Exprs){0});
    node.reduce.reducer = ctx_copy(cx, &wider, 1, sizeof wider);
    node.reduce.values.capacity = 0;
    PUSH(cx, &node.reduce.values, present);
    return allocate(cx, present, SEQ(cx, store(cx, present, (Exprs){0}, is_inside), make_stmt(cx, node)));
}

static Stmt bind_stmt(Rewriter *rw, Stmt s)
{
    Binder inner = *(Binder *)rw;
    Ctx *cx = rw->cx;
    if (is_bound_loop(s)) {
        inner.limit[s->loop.axis] = s->loop.extent;
        Stmt body = rewrite_stmt(&inner.base.rw, s->body);
        if (!find_attr(s->attrs, ATTR_UNROLL_STEPS))
            return body;
        struct StmtNode pragma = *for_loop(cx, LOOP_SERIAL, s->loop.var, index_constant(cx, 1), body);
        pragma.attrs = s->attrs;
        return make_stmt(cx, pragma);
    }
    Scope scope = SCOPE_LOCAL;
    bool is_whole = is_warp_op(s) || is_block_copy(s) || !find_stmt(cx, s, involves_other_threads);
    if (is_whole && written_scope(cx, s, &scope))
        return guarded(cx, guard_of(&inner, s, scope), s);
    if (s->kind == STMT_REDUCE)
        return bind_reduce(&inner, s);
    inner.base.rw.expr = load_if_inside;
    s = rewrite_header(&inner.base.rw, s);
    return s->kind == STMT_FOR ? descend(rw, s) : rewrite_children(rw, s);
}

static Stmt stretch_loops(Rewriter *rw, Stmt s)
{
    s = rewrite_children(rw, s);
    if (!is_bound_loop(s) || !find_attr(s->attrs, ATTR_ALL_THREADS))
        return s;
    return bound_loop(rw->cx, s->loop.axis, s->loop.var, kernel_of(rw)->extent[s->loop.axis], s->body);
}

Stmt bind_threads(Kernel *k, Stmt body)
{
    Ctx *cx = k->cx;
    measure_axes(k, body);
    check_limits(k);
    create_axis_vars(k);
    body = rewrite_with(k, body, stretch_loops);
    Map axis_of = {0};
    Stmts loops = find_stmts(cx, body, STMT_FOR);
    EACH (loop, loops) {
        Expr index = k->index[(*loop)->loop.axis], extent = (*loop)->loop.extent;
        if (is_bound_loop(*loop))
            map_put(cx, &axis_of, (*loop)->loop.var,
                    is_mirrored(k, (*loop)->loop.axis, extent) ? floormod(cx, index, extent) : index);
    }
    body = substitute_stmt(cx, body, &axis_of);

    check_races(k, body);
    check_handovers(k, body);
    Binder self = {.base = {{cx, .stmt = bind_stmt}, k}};
    return rewrite_stmt(&self.base.rw, body);
}

Stmt with_axis_loops(Kernel *k, Stmt body)
{
    static const Axis inside_out[] = {AXIS_VTHREAD_X, AXIS_VTHREAD_Y, AXIS_VTHREAD_Z, AXIS_THREAD_X, AXIS_THREAD_Y,
                                      AXIS_THREAD_Z,  AXIS_BLOCK_X,   AXIS_BLOCK_Y,   AXIS_BLOCK_Z};
    for (int i = 0; i < COUNT_OF(inside_out); i++) {
        Axis axis = inside_out[i];
        if (k->index[axis] && !is_int(k->index[axis]))
            body = bound_loop(k->cx, axis, k->index[axis], k->extent[axis], body);
    }
    return body;
}
