/* The ring buffer. At time t, a part with lag s runs iteration t - s. A buffer that passes values between lags becomes
 * a ring of slots: iteration i acquires slot i % depth, an asynchronous producer commits it, its consumers wait for it,
 * and the last of them releases it. Acquiring and releasing cost nothing here: they are the barriers that the slots'
 * accesses imply. */
#include "passes/analysis/region.h"
#include "passes/tile/tile.h"

#include "base/integer.h"

#include <stdlib.h>

enum { MAX_REGISTER_SLOTS = 8 };

typedef struct {
    Stmt stmt;
    Footprint used;
    int64_t lag, order;
    int position; /* in the source */
    bool is_async;
} Part;

typedef struct {
    Kernel *kernel;
    Stmt loop;
    VEC(Part) parts;
    Stmts bindings; /* in front of the stages, innermost last; each part repeats them */
    Buffers own;    /* allocated anew by each iteration */
    int64_t max_lag;
    int64_t period; /* the iterations after which the slots of registers repeat */
} Ring;

/* A lowered ring. The buffers are allocated around all three. */
typedef struct {
    Stmt phases[3];
    Buffers buffers;
} Phases;

static Phases lower_ring(Rewriter *rw, Stmt loop);

static bool is_ring(Stmt s)
{
    return is_loop_of_kind(s, LOOP_RING);
}

/* Splits a stage that holds a ring into that ring's phases. What stands beside the ring joins the first or the last. */
static Phases phases_of(Rewriter *rw, Stmt body)
{
    Ctx *cx = rw->cx;
    if (is_ring(body))
        return lower_ring(rw, body);
    if (body->kind == STMT_ALLOC) {
        Phases inner = phases_of(rw, body->body);
        PUSH(cx, &inner.buffers, body->alloc);
        return inner;
    }
    for (int i = 0; body->kind == STMT_SEQ && i < body->seq.count; i++) {
        if (!find_stmt(cx, body->seq.at[i], is_ring))
            continue;
        Phases inner = phases_of(rw, body->seq.at[i]);
        inner.phases[0] = SEQ(cx, rewrite_stmt(rw, seq_from(cx, body->seq.at, i)), inner.phases[0]);
        Stmt after = rewrite_stmt(rw, seq_from(cx, body->seq.at + i + 1, body->seq.count - i - 1));
        inner.phases[2] = SEQ(cx, inner.phases[2], after);
        return inner;
    }
    return (Phases){{nothing(cx), rewrite_stmt(rw, body), nothing(cx)}, {0}};
}

static Integers stage_attr(Ctx *cx, Stmt stage, const char *key, int count)
{
    const AttrValue *value = find_attr(stage->attrs, key);
    Integers list = value ? integer_list(cx, value, key) : (Integers){0};
    if (count ? list.count != count : list.count != 1 && list.count != 3)
        fail(cx, stage->loc, "a stage needs \"lag\", \"order\" and \"async\", with one entry each or three");
    return list;
}

static void add_parts(Rewriter *rw, Ring *ring, Stmt stage)
{
    Ctx *cx = rw->cx;
    Integers lags = stage_attr(cx, stage, "lag", 0);
    Integers order = stage_attr(cx, stage, "order", lags.count);
    Integers async = stage_attr(cx, stage, "async", lags.count);
    Phases split = lags.count == 3 ? phases_of(rw, stage->body) : (Phases){{rewrite_stmt(rw, stage->body)}, {0}};
    EACH (buffer, split.buffers)
        PUSH(cx, &ring->own, *buffer);
    for (int i = 0; i < lags.count; i++) {
        if (lags.at[i] < 0 || lags.at[i] > MAX_LAG)
            fail(cx, stage->loc, "a stage lags by 0 to %d iterations", MAX_LAG);
        Stmt part = simplify_stmt(ring->kernel->an, split.phases[i]);
        for (int b = ring->bindings.count - 1; b >= 0; b--)
            part = stmt_uses_var(cx, part, ring->bindings.at[b]->let.var) ? with_body(cx, ring->bindings.at[b], part)
                                                                          : part;
        PUSH(cx, &ring->parts,
             (Part){part, footprint(cx, part), lags.at[i], order.at[i], ring->parts.count, async.at[i] != 0});
        ring->max_lag = max_i64(ring->max_lag, lags.at[i]);
    }
}

/* Whether the two parts may reach one element of the buffer, one of them to write it, in any iterations. */
static bool depend(Ring *ring, const Part *a, const Part *b, Buffer buffer)
{
    Kernel *k = ring->kernel;
    if (!footprint_has(a->used, buffer) || !footprint_has(b->used, buffer) ||
        !(has_buffer(a->used.written, buffer) || has_buffer(b->used.written, buffer)))
        return false;
    Accesses of_a = collect_accesses(k->cx, a->stmt, NULL, buffer),
             of_b = collect_accesses(k->cx, b->stmt, NULL, buffer);
    for (int d = 0; d < buffer->shape.count; d++) {
        Window x = hull(k, of_a, d, NULL), y = hull(k, of_b, d, NULL);
        bool stand_still = x.base == y.base && equals_int(x.base, 0);
        if (stand_still && (x.range.high < y.range.low || y.range.high < x.range.low))
            return false;
    }
    return true;
}

/* Whether `first` of some iteration still runs before `second` of `iterations` later. */
static bool stays_before(const Part *first, const Part *second, int64_t iterations)
{
    return first->lag < second->lag + iterations ||
           (first->lag == second->lag + iterations && first->order < second->order);
}

/* Fails if the annotations put a consumer before its producer. False if they might reorder different iterations. */
static bool keeps_dependences(Ring *ring)
{
    bool keeps = true;
    EACH (a, ring->parts) {
        for (const Part *b = a + 1; b != a_end; b++) {
            Buffers written = footprint(ring->kernel->cx, SEQ(ring->kernel->cx, a->stmt, b->stmt)).written;
            EACH (buffer, written) {
                bool is_own = has_buffer(ring->own, *buffer);
                if ((stays_before(a, b, 0) && (is_own || stays_before(b, a, 1))) || !depend(ring, a, b, *buffer))
                    continue;
                if (is_own)
                    fail(ring->kernel->cx, ring->loop->loc,
                         "the pipeline runs child %d before child %d, but both use '%s' in the "
                         "other order",
                         b->position, a->position, (*buffer)->name);
                keeps = false;
            }
        }
    }
    return keeps;
}

/* A part may run asynchronously if it only fills shared slots, from memory that stays as it is, for later parts to wait
 * on. */
static bool can_be_async(Ring *ring, const Part *part)
{
    Ctx *cx = ring->kernel->cx;
    if (share_a_buffer(part->used.read, footprint(cx, ring->loop).written))
        return false;
    EACH (buffer, part->used.written) {
        bool is_consumed = false;
        EACH (other, ring->parts)
            is_consumed |= other->position > part->position && footprint_has(other->used, *buffer);
        if ((*buffer)->scope != SCOPE_SHARED || !has_buffer(ring->own, *buffer) || !is_consumed)
            return false;
    }
    return target_has(ring->kernel->target, CAP_CP_ASYNC) &&
           part->used.written.count == find_stmts(cx, part->stmt, STMT_STORE).count;
}

/* The fewest slots with which an iteration never overwrites what an earlier one still uses. */
static int64_t slots_needed(Ring *ring, Buffer buffer)
{
    int64_t slots = 1;
    EACH (early, ring->parts) {
        EACH (late, ring->parts) {
            int64_t distance = late->lag - early->lag;
            if (distance <= 0 || !depend(ring, early, late, buffer))
                continue;
            bool can_do_with_one = distance == 1 && late->order < early->order && !early->is_async &&
                                   !has_buffer(ring->kernel->double_buffered, buffer);
            slots = max_i64(slots, can_do_with_one ? 1 : distance + 1);
        }
    }
    return slots;
}

static void make_slots(Ring *ring, Buffer *buffer)
{
    Ctx *cx = ring->kernel->cx;
    int64_t depth = slots_needed(ring, *buffer);
    if (depth == 1 && (*buffer)->scope != SCOPE_SHARED)
        return;
    Buffer slots = replicated_buffer(cx, *buffer, depth);
    if (is_private(slots))
        ring->period = min_i64(ring->period / gcd_i64(ring->period, depth) * depth, MAX_REGISTER_SLOTS);
    EACH (part, ring->parts) {
        if (!footprint_has(part->used, *buffer))
            continue;
        part->stmt = select_copy(cx, part->stmt, *buffer, slots, floormod(cx, ring->loop->loop.var, depth));
        part->used = footprint(cx, part->stmt);
    }
    *buffer = slots;
}

static int compare_order(const void *a, const void *b)
{
    const Part *x = a, *y = b;
    return x->order != y->order ? (x->order > y->order) - (x->order < y->order) : x->position - y->position;
}

static Region slot_region(Ring *ring, Buffer slots, Expr iteration)
{
    Ctx *cx = ring->kernel->cx;
    Region region = {slots, {0}};
    PUSH(cx, &region.ranges, (Range){floormod(cx, iteration, slots->shape.at[0]), index_constant(cx, 1)});
    for (int d = 1; d < slots->shape.count; d++)
        PUSH(cx, &region.ranges, (Range){index_constant(cx, 0), slots->shape.at[d]});
    return region;
}

/* Each asynchronous part commits at every time, even with nothing to copy, so the commits in between can be counted. */
static Stmt wait_for_producers(Ring *ring, const Part *consumer, Expr iteration)
{
    Ctx *cx = ring->kernel->cx;
    struct StmtNode wait = {.kind = STMT_RING, .ring = {RING_WAIT, INT32_MAX, {0}}};
    EACH (producer, ring->parts) {
        if (!producer->is_async || producer->position >= consumer->position)
            continue;
        int64_t later_commits = 0;
        EACH (other, ring->parts)
            if (other->is_async)
                later_commits += consumer->lag - producer->lag + (other < consumer) - (other <= producer);
        EACH (slots, producer->used.written) {
            if (!footprint_has(consumer->used, *slots))
                continue;
            wait.ring.pending = (int)max_i64(min_i64(wait.ring.pending, later_commits), 0);
            PUSH(cx, &wait.ring.completed, slot_region(ring, *slots, iteration));
        }
    }
    return wait.ring.completed.count ? make_stmt(cx, wait) : NULL;
}

static Stmt at_time(Ring *ring, Expr time)
{
    Ctx *cx = ring->kernel->cx;
    Stmts steps = {0};
    EACH (part, ring->parts) {
        Expr iteration = sub(cx, time, part->lag);
        Expr exists = is_below(cx, iteration, ring->loop->loop.extent);
        Stmt work = replace_var_stmt(cx, part->stmt, ring->loop->loop.var, iteration);
        work = part->is_async ? tile(cx, TILE_ASYNC, GROUP_THREAD, work) : work;
        PUSH(cx, &steps, guarded(cx, exists, SEQ(cx, wait_for_producers(ring, part, iteration), work)));
        if (part->is_async)
            PUSH(cx, &steps, make_stmt(cx, (struct StmtNode){.kind = STMT_RING, .ring.step = RING_COMMIT}));
    }
    return seq(cx, steps);
}

static Stmt ramp_phase(Ring *ring, Expr start)
{
    Ctx *cx = ring->kernel->cx;
    Stmts times = {0};
    for (int64_t t = 0; t < ring->max_lag; t++)
        PUSH(cx, &times, at_time(ring, add(cx, start, t)));
    return seq(cx, times);
}

/* Registers cannot be indexed, so the loop is unrolled until their slots come round again. */
static Stmt steady_phase(Ring *ring, Expr count)
{
    Ctx *cx = ring->kernel->cx;

    Expr round = new_index(cx, ring->loop->loop.var->name);
    Stmts times = {0};
    for (int64_t i = 0; i < ring->period; i++) {
        Expr step = add(cx, mul(cx, round, ring->period), i);
        PUSH(cx, &times, guarded(cx, less(cx, step, count), at_time(ring, add(cx, step, ring->max_lag))));
    }
    Expr rounds = ceil_quotient(cx, count, ring->period);
    struct StmtNode node = *for_loop(cx, LOOP_SERIAL, round, rounds, seq(cx, times));
    node.attrs = ring->loop->attrs;
    return make_stmt(cx, node);
}

static Phases unpipelined(Ctx *cx, Stmt loop, Stmt body)
{
    struct StmtNode node = *with_body(cx, loop, body);
    node.loop.kind = LOOP_SERIAL;
    return (Phases){{nothing(cx), make_stmt(cx, node), nothing(cx)}, {0}};
}

static Phases pipelined(Rewriter *rw, Stmt loop)
{
    Ctx *cx = rw->cx;
    Ring ring = {kernel_of(rw), loop, .period = 1};
    Stmt body = loop->body;
    Buffers changing = footprint(cx, loop).written;
    for (; body->kind == STMT_ALLOC || (body->kind == STMT_LET && !expr_reads_any(body->let.value, changing));
         body = body->body) {
        if (body->kind == STMT_LET)
            PUSH(cx, &ring.bindings, body);
        else
            PUSH(cx, &ring.own, body->alloc);
    }
    Stmts stages = children_of(cx, body);
    EACH (stage, stages)
        if (!is_tile(*stage, TILE_STAGE) || loop->loop.extent->reads_memory)
            return unpipelined(cx, loop, rewrite_stmt(rw, loop->body));
    EACH (stage, stages)
        add_parts(rw, &ring, *stage);
    if (ring.parts.count == 0 || !keeps_dependences(&ring))
        return unpipelined(cx, loop, rewrite_stmt(rw, loop->body));

    EACH (part, ring.parts)
        part->is_async = part->is_async && can_be_async(&ring, part) && writes_shared_once(ring.kernel, part->stmt);
    EACH (buffer, ring.own)
        make_slots(&ring, buffer);
    qsort(ring.parts.at, (size_t)ring.parts.count, sizeof(Part), compare_order);
    Stmt prologue = ramp_phase(&ring, index_constant(cx, 0));
    /* An epilogue would not know which registers hold its slots, so the loop goes on through it. */
    if (ring.period > 1 && !is_int(loop->loop.extent))
        return (Phases){{prologue, steady_phase(&ring, loop->loop.extent), nothing(cx)}, ring.own};
    Stmt steady = steady_phase(&ring, sub(cx, loop->loop.extent, ring.max_lag));
    return (Phases){{prologue, steady, ramp_phase(&ring, maximum(cx, loop->loop.extent, ring.max_lag))}, ring.own};
}

static Phases lower_ring(Rewriter *rw, Stmt loop)
{
    Analyzer *an = kernel_of(rw)->an;
    int mark = facts_mark(an);
    assume_inside(an, loop);
    Phases phases = pipelined(rw, loop);
    forget_since(an, mark);
    return phases;
}

static Stmt lower_stmt(Rewriter *rw, Stmt s)
{
    if (is_tile(s, TILE_STAGE))
        return rewrite_stmt(rw, s->body);
    if (!is_ring(s))
        return descend(rw, s);
    Phases lowered = lower_ring(rw, s);
    return allocate_all(rw->cx, lowered.buffers, seq_from(rw->cx, lowered.phases, 3));
}

Stmt lower_rings(Kernel *k, Stmt body)
{
    return rewrite_with(k, body, lower_stmt);
}
