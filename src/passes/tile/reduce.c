/* A reduction across threads. Lanes combine by shuffles as far as whole, aligned runs of them reach; what is left is
 * exchanged through shared memory. The lower thread is always the left operand, so that every thread gets the same
 * bits. */
#include "passes/analysis/reducer.h"
#include "passes/tile/tile.h"

#include "base/integer.h"

/* So many partial results are combined by one thread. */
enum { FAN_IN = 32 };

static const char USER[] = "a reduction across threads";

typedef struct {
    Kernel *kernel;
    const Reducer *reducer;
    Exprs values;
    Expr rank, group; /* of the thread within its group, and of the group */
    int64_t size, groups;
    int64_t run, lane_stride; /* the lowest `run` ranks are lanes so far apart */
} Reduce;

static Reduce describe(Kernel *k, Stmt s)
{
    Ctx *cx = k->cx;
    Expr zero = index_constant(cx, 0);
    Reduce r = {k, s->reduce.reducer, .rank = zero, .group = zero, .size = 1, .groups = 1, .run = 1, .lane_stride = 1};
    EACH (value, s->reduce.values)
        PUSH(cx, &r.values, load(cx, *value, (Exprs){0}));
    for (Axis axis = AXIS_THREAD_X; axis <= AXIS_THREAD_Z; axis++) {
        int64_t extent = constant_extent(k, axis, USER);
        if (find_expr(s->reduce.over, k->index[axis]) < 0) {
            r.group = add(cx, r.group, mul(cx, k->index[axis], r.groups));
            r.groups *= extent;
            r.lane_stride *= r.size == 1 ? extent : 1;
            continue;
        }
        r.rank = add(cx, r.rank, mul(cx, k->index[axis], r.size));
        r.size *= extent;
        if (r.groups == r.lane_stride)
            r.run = r.size;
    }
    int lanes = k->target->warp_lanes;
    r.run = lanes % r.lane_stride ? 1 : gcd_i64(r.run, lanes / r.lane_stride);
    return r;
}

/* The last warp of a block may lack lanes. */
static Expr existing_lanes(Kernel *k)
{
    Ctx *cx = k->cx;
    int64_t threads = thread_count(k, USER);
    Expr all = constant(cx, TYPE(U32), -1);
    if (threads % 32 == 0)
        return all;
    Expr in_whole_warp = less(cx, thread_number(k, USER), threads - threads % 32);
    return if_then_else(cx, in_whole_warp, all, constant(cx, TYPE(U32), (INT64_C(1) << threads % 32) - 1));
}

static Exprs slot(const Reduce *r, Buffers exchange, Expr position)
{
    Ctx *cx = r->kernel->cx;
    Exprs tuple = copy_exprs(cx, r->values);
    for (int i = 0; i < exchange.count; i++)
        tuple.at[i] = load(cx, exchange.at[i], EXPRS(cx, r->group, position));
    return tuple;
}

/* Combines up to FAN_IN of the `count` slots, from `first` on. */
static Stmt gather(const Reduce *r, Buffers exchange, Expr first, int64_t count)
{
    Ctx *cx = r->kernel->cx;
    Expr step = new_index(cx, "peer");
    Expr position = add(cx, add(cx, first, step), 1);
    Stmt next = store_combined(cx, r->reducer, r->values, r->values, slot(r, exchange, position));
    Expr steps = index_constant(cx, min_i64(count, FAN_IN) - 1);
    Stmt rest = for_loop(cx, LOOP_UNROLLED, step, steps, guarded(cx, less(cx, position, count), next));
    return SEQ(cx, assign_elements(cx, r->values, slot(r, exchange, first)), rest);
}

/* The threads that pass `holds_one` have partial result `position` of `count`. */
static Stmt exchange_partials(const Reduce *r, Expr holds_one, Expr position, int64_t count)
{
    Ctx *cx = r->kernel->cx;
    Buffers exchange = {0};
    Exprs shape = EXPRS(cx, index_constant(cx, r->groups), index_constant(cx, count));
    EACH (value, r->values)
        PUSH(cx, &exchange, scratch_buffer(cx, "partials", (*value)->type, SCOPE_SHARED, shape));
    Stmt publish = guarded(cx, holds_one, assign_elements(cx, slot(r, exchange, position), r->values));
    if (count <= FAN_IN)
        return allocate_all(cx, exchange, SEQ(cx, publish, gather(r, exchange, index_constant(cx, 0), count)));
    int64_t fewer = ceil_div(count, FAN_IN);
    Expr gathers = less(cx, r->rank, fewer);
    Stmt shrink = guarded(cx, gathers, gather(r, exchange, mul(cx, r->rank, FAN_IN), count));
    return SEQ(cx, allocate_all(cx, exchange, SEQ(cx, publish, shrink)), exchange_partials(r, gathers, r->rank, fewer));
}

static Stmt lower_reduce(Rewriter *rw, Stmt s)
{
    Ctx *cx = rw->cx;
    if (s->kind != STMT_REDUCE)
        return rewrite_children(rw, s);
    Reduce r = describe(kernel_of(rw), s);
    Stmts steps = {0};
    for (int64_t distance = 1; distance < r.run; distance *= 2)
        PUSH(cx, &steps,
             combine_lanes(cx, r.reducer, r.values, r.rank, distance, r.lane_stride, existing_lanes(r.kernel)));
    if (r.run < r.size) {
        Expr leads_run = equal(cx, floormod(cx, r.rank, r.run), 0);
        PUSH(cx, &steps, exchange_partials(&r, leads_run, floordiv(cx, r.rank, r.run), r.size / r.run));
    }
    return seq(cx, steps);
}

Stmt lower_reductions(Kernel *k, Stmt body)
{
    return rewrite_with(k, body, lower_reduce);
}
