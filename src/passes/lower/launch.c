/* Closes a kernel: its grid, its arguments and its shared buffers. */
#include "passes/lower/passes.h"

typedef struct {
    Rewriter rw;
    Buffers shared;
    Exprs bound, used;
} Inventory;

static Expr note_vars(Rewriter *rw, Expr e)
{
    collect_vars(rw->cx, e, &((Inventory *)rw)->used);
    return e;
}

static Stmt take_stock(Rewriter *rw, Stmt s)
{
    Inventory *self = (Inventory *)rw;
    if (s->kind == STMT_FOR || s->kind == STMT_LET)
        PUSH(rw->cx, &self->bound, s->kind == STMT_FOR ? s->loop.var : s->let.var);
    s = rewrite_children(rw, s);
    if (s->kind != STMT_ALLOC || s->alloc->scope != SCOPE_SHARED)
        return s;
    add_buffer(rw->cx, &self->shared, s->alloc);
    note_vars(rw, s->alloc->offset);
    note_vars(rw, s->alloc->shape.at[0]);
    return s->body;
}

static Stmt as_kernel(Kernel *k, Stmt body)
{
    Ctx *cx = k->cx;
    Inventory stock = {.rw = {cx, take_stock, note_vars, NULL}};
    struct StmtNode node = {
        .kind = STMT_KERNEL, .loc = k->loc, .attrs = k->attrs, .body = rewrite_stmt(&stock.rw, body)};
    node.kernel.name = k->name;
    node.kernel.shared = stock.shared;
    node.kernel.shared_bytes = k->shared_bytes;
    node.kernel.maps = k->maps;
    EACH (map, k->maps)
        PUSH(cx, &stock.bound, map->var);
    Footprint used = footprint(cx, make_stmt(cx, node));
    EACH (entry, k->flat_buffers->entries) {
        Buffer buffer = entry->value;
        if (buffer->scope == SCOPE_GLOBAL && footprint_has(used, buffer))
            PUSH(cx, &node.kernel.buffers, buffer);
    }
    EACH (var, stock.used)
        if (find_expr(stock.bound, *var) < 0)
            PUSH(cx, &node.kernel.scalars, *var);
    return make_stmt(cx, node);
}

/* An axis that may be longer than a launch can be is covered by several, each told where it starts. */
Stmt finish_kernel(Kernel *k, Stmt body)
{
    Ctx *cx = k->cx;
    Expr zero = index_constant(cx, 0);
    Stmts host_loops = {0};
    for (Axis axis = AXIS_BLOCK_X; axis <= AXIS_BLOCK_Z; axis++) {
        Expr extent = k->extent[axis], threads = k->extent[AXIS_THREAD_X + axis];
        int64_t limit = max_grid_extent(k->target, axis, is_int(threads) ? threads->integer : k->target->max_threads);
        if ((axis == AXIS_BLOCK_X && k->fits_one_grid) || bounds(k->an, extent).high <= limit)
            continue;
        Expr launch = new_index(cx, format_text(cx, "%s_launch", k->index[axis]->name));
        Expr launches = simplify(k->an, ceil_quotient(cx, extent, limit));
        PUSH(cx, &host_loops, for_loop(cx, LOOP_SERIAL, launch, launches, nothing(cx)));
        assume_range(k->an, launch, zero, launches);
        Expr first = mul(cx, launch, limit);
        Expr own = new_index(cx, k->index[axis]->name);
        body = let(cx, k->index[axis], add(cx, first, own), body);
        k->index[axis] = own;
        k->extent[axis] = minimum(cx, sub(cx, extent, first), limit);
    }
    return wrapped_in(cx, host_loops, as_kernel(k, narrow_indices(k, with_axis_loops(k, body))));
}
