/* Schedules declare shared and private buffers at their full logical shape. Each is shrunk to the window that one
 * iteration of a loop touches, for the innermost loop that no value of it outlives. */
#include "passes/analysis/region.h"
#include "passes/lower/ownership.h"
#include "passes/lower/passes.h"

#include "base/integer.h"
#include "ir/script/script.h"

typedef struct {
    Rewriter rw;
    Buffer from, to;
    Exprs origin;
    Integers steps;
    Stmt home; /* the loop whose body allocates it */
} Move;

static bool can_hold_allocation(const Enclosing *level)
{
    if (!level->stmt || level->stmt->kind != STMT_FOR)
        return false;
    for (; level; level = level->outer) {
        Stmt s = level->stmt;
        if (s && (is_loop_of_kind(s, LOOP_VECTORIZED) || is_copy_or_mma(s)))
            return false;
    }
    return true;
}

/* NULL for where it is allocated now. */
static const Enclosing *find_home(Kernel *k, Accesses accesses)
{
    const Enclosing *level = level_of(accesses);
    while (level && !(can_hold_allocation(level) && is_fresh(k, accesses, level)))
        level = level->outer;
    return level;
}

static Expr aligned_stride(Kernel *k, Buffer declared, int axis, Expr stride, bool feeds_wmma)
{
    Ctx *cx = k->cx;
    EACH (hint, k->stride_hints)
        if (hint->buffer == declared && hint->axis == axis)
            stride = add(cx, stride, floormod(cx, sub(cx, hint->offset, stride), hint->factor));
    int from_end = declared->shape.count - 1 - axis;
    if (feeds_wmma && from_end > 0 && is_int(stride)) {
        /* Whole matrices are aligned to twice as much as rows. */
        int unit = WMMA_PITCH_BYTES * (from_end > 1 ? 2 : 1) / element_bytes(declared->type);
        if (stride->integer >= unit)
            stride = index_constant(cx, round_up(stride->integer, unit));
    }
    return simplify(k->an, stride);
}

static Exprs padded_strides(Kernel *k, Accesses accesses, Exprs shape)
{
    bool feeds_wmma = false;
    EACH (access, accesses)
        feeds_wmma |= target_has(k->target, CAP_WMMA_F16) && is_in_warp_op(access->around);
    Exprs strides = copy_exprs(k->cx, shape);
    Expr stride = index_constant(k->cx, 1);
    for (int d = shape.count - 1; d >= 0; d--) {
        strides.at[d] = aligned_stride(k, accesses.at[0].buffer, d, stride, feeds_wmma);
        stride = mul(k->cx, strides.at[d], shape.at[d]);
    }
    return strides;
}

/* Tiles of a symbolic size, such as rows of n: the window is as long as the step from one tile to the next. */
static void symbolic_window(Kernel *k, Accesses accesses, int dimension, const Enclosing *home, Range *window)
{
    Ctx *cx = k->cx;
    Expr base = window_base(k, &accesses.at[0], dimension, home);
    Exprs vars = {0};
    collect_vars(cx, base, &vars);
    EACH (var, vars) {
        if (find_expr(k->sizes, *var) >= 0)
            continue;
        Expr step = index_step(k, base, *var);
        bool fits = uses_only(step, k->sizes);
        EACH (access, accesses) {
            int mark = assume_all_around(k, access->around);
            Expr offset = sub(cx, access->indices.at[dimension], base);
            fits = fits && prove(k->an, is_below(cx, offset, step));
            forget_since(k->an, mark);
        }
        if (fits) {
            *window = (Range){base, step};
            return;
        }
    }
}

static Move plan_move(Kernel *k, Accesses accesses)
{
    Ctx *cx = k->cx;
    Buffer buffer = accesses.at[0].buffer;
    const Enclosing *home = find_home(k, accesses);
    Move move = {.from = buffer, .home = home ? home->stmt : NULL};
    struct BufferNode node = *buffer;
    node.shape = (Exprs){0};
    for (int d = 0; d < buffer->shape.count; d++) {
        check_ownership(k, accesses, d, home);
        Window window = hull(k, accesses, d, home);
        Expr declared = buffer->shape.at[d];
        Range kept = {index_constant(cx, 0), declared};
        int64_t step = 1;
        /* Registers cannot be indexed by thread, so they follow the window even if it is no smaller. */
        if (!is_bounded(window.range)) {
            symbolic_window(k, accesses, d, home, &kept);
        } else if (is_private(buffer) || window.range.high - window.range.low < bounds(k->an, declared).high) {
            step = buffer->scope == SCOPE_LOCAL ? common_step(k, accesses, d, window) : 1;
            kept = (Range){add(cx, window.base, window.range.low),
                           index_constant(cx, (window.range.high - window.range.low) / step + 1)};
        }
        PUSH(cx, &move.origin, kept.min);
        PUSH(cx, &move.steps, step);
        PUSH(cx, &node.shape, kept.extent);
        if (is_private(buffer) && !is_int(LAST(node.shape)))
            fail(cx, buffer->loc,
                 "the %s buffer '%s' needs a constant size, but a thread may use all %s of its axis %d",
                 scope_name(buffer->scope), buffer->name, print_expr(cx, declared), d);
    }
    if (buffer->scope == SCOPE_SHARED)
        node.strides = padded_strides(k, accesses, node.shape);
    move.to = buffer->shape.count ? new_buffer(cx, node) : buffer;
    if (has_buffer(k->double_buffered, buffer))
        add_buffer(cx, &k->double_buffered, move.to);
    return move;
}

static void rebase(Ctx *cx, Element *element, void *data)
{
    const Move *move = data;
    if (element->buffer != move->from)
        return;
    Exprs indices = {0};
    for (int d = 0; d < element->indices.count; d++)
        PUSH(cx, &indices, floordiv(cx, sub(cx, element->indices.at[d], move->origin.at[d]), move->steps.at[d]));
    *element = (Element){move->to, indices};
}

static Stmt moved_in(Move *move, Stmt body)
{
    return allocate(move->rw.cx, move->to, redirect_accesses(move->rw.cx, body, rebase, move));
}

static Stmt move_home(Rewriter *rw, Stmt s)
{
    Move *move = (Move *)rw;
    return s == move->home ? with_body(rw->cx, s, moved_in(move, s->body)) : rewrite_children(rw, s);
}

static void linearize(Ctx *cx, Element *element, void *data)
{
    const Buffer *pair = (const Buffer *)data;
    if (element->buffer == pair[0])
        *element = (Element){pair[1], EXPRS(cx, flat_offset(cx, pair[0], element->indices))};
}

static bool is_remainder(Expr e)
{
    return e->op == OP_FLOORMOD;
}

/* A run of a fused loop crosses rows, and has a smaller window in the flat buffer than in any box. */
static Stmt flat_if_smaller(Kernel *k, Stmt s, Accesses accesses)
{
    Ctx *cx = k->cx;
    Buffer buffer = s->alloc;
    bool may_gain = false;
    EACH (index, accesses.at[0].indices)
        may_gain |= has_part(*index, is_remainder);
    EACH (hint, k->stride_hints)
        may_gain &= hint->buffer != buffer;
    EACH (access, accesses)
        may_gain &= !is_in_warp_op(access->around) && !(access->around && access->around->var && !access->around->stmt);
    if (!may_gain || buffer->shape.count < 2)
        return s;
    struct BufferNode node = *buffer;
    node.shape = EXPRS(cx, buffer_span(cx, buffer));
    Buffer pair[] = {buffer, new_buffer(cx, node)};
    Stmt body = redirect_accesses(cx, s->body, linearize, (void *)pair);
    Accesses flat = collect_accesses(cx, body, NULL, pair[1]);
    if (hull_volume(k, flat, level_of(flat)) >= hull_volume(k, accesses, level_of(accesses)))
        return s;
    if (has_buffer(k->double_buffered, buffer))
        add_buffer(cx, &k->double_buffered, pair[1]);
    return allocate(cx, pair[1], body);
}

/* Each lane of a vectorized loop gets a copy of what the loop allocates. */
static Stmt allocate_for_lanes(Ctx *cx, Stmt loop)
{
    Stmt inner = loop->body;
    Expr lanes = loop->loop.extent;
    if (inner->kind != STMT_ALLOC || inner->alloc->scope != SCOPE_LOCAL || !is_int(lanes) ||
        lanes->integer > MAX_LANES || inner->alloc->shape.count >= MAX_RANK / 2 ||
        find_stmts(cx, inner, STMT_REDUCE).count)
        return loop;
    Buffer copies = replicated_buffer(cx, inner->alloc, lanes->integer);
    Stmt body = select_copy(cx, inner->body, inner->alloc, copies, loop->loop.var);
    return allocate(cx, copies, allocate_for_lanes(cx, with_body(cx, loop, body)));
}

static Stmt compact_stmt(Rewriter *rw, Stmt s)
{
    Kernel *k = kernel_of(rw);
    Ctx *cx = rw->cx;
    s = descend(rw, s);
    if (is_loop_of_kind(s, LOOP_VECTORIZED))
        return allocate_for_lanes(cx, s);
    if (s->kind != STMT_ALLOC)
        return s;
    Accesses accesses = collect_accesses(cx, s->body, NULL, s->alloc);
    if (accesses.count == 0)
        return s->body;
    check_broadcast(k, s->body, accesses);
    Stmt chosen = flat_if_smaller(k, s, accesses);
    Move move = plan_move(k, chosen == s ? accesses : collect_accesses(cx, chosen->body, NULL, chosen->alloc));
    move.rw = (Rewriter){cx, .stmt = move_home};
    return move.home ? rewrite_stmt(&move.rw, chosen->body) : moved_in(&move, chosen->body);
}

Stmt compact_buffers(Kernel *k, Stmt body)
{
    return rewrite_with(k, body, compact_stmt);
}
