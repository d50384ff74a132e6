/* A copy by the whole block: consecutive threads take consecutive vectors. */
#include "passes/analysis/access.h"
#include "passes/tile/tile.h"

typedef struct {
    KernelRewriter base;
    const Enclosing *around;
} Distributor;

/* Threads that differ along the axis can share the work if all of them reach the copy and agree on what it is. */
static bool can_share(Distributor *self, Stmt copy, Expr thread)
{
    Ctx *cx = self->base.rw.cx;
    Buffers read = footprint(cx, copy).read;
    for (const Enclosing *level = self->around; level; level = level->outer) {
        Expr header = level->condition ? level->condition : level->extent;
        if (level->stmt && level->stmt->kind == STMT_LET && stmt_uses_var(cx, copy, level->var))
            header = level->stmt->let.value;
        if (header && (header->is_data || uses_var(header, thread)))
            return false;
    }
    EACH (buffer, read)
        if (is_private(*buffer))
            return false;
    return !stmt_uses_var(cx, copy, thread);
}

static Stmt distribute(Distributor *self, Stmt copy)
{
    Kernel *k = self->base.kernel;
    Ctx *cx = k->cx;
    Expr thread = index_constant(cx, 0), threads = index_constant(cx, 1);
    for (Axis axis = AXIS_THREAD_X; axis <= AXIS_THREAD_Z; axis++) {
        if (!can_share(self, copy, k->index[axis]))
            continue;
        thread = add(cx, thread, mul(cx, k->index[axis], threads));
        threads = mul(cx, threads, k->extent[axis]);
    }

    /* The nest is one loop over all its elements. */
    Stmts loops = {0};
    Stmt body = copy->body;
    Expr elements = index_constant(cx, 1);
    Exprs outer_vars = {0};
    for (; body->kind == STMT_FOR && !uses_any_var(body->loop.extent, outer_vars); body = body->body) {
        PUSH(cx, &loops, body);
        PUSH(cx, &outer_vars, body->loop.var);
        elements = mul(cx, elements, maximum(cx, body->loop.extent, 0));
    }
    int64_t lanes = int_attr(cx, copy->attrs, "vector", 1);
    if (lanes < 1 || lanes > MAX_LANES)
        fail(cx, copy->loc, "a copy's vectors have 1 to %d lanes", MAX_LANES);
    Expr round = new_index(cx, "round");
    Expr lane = new_index(cx, "lane");
    Expr element = add(cx, mul(cx, add(cx, mul(cx, round, threads), thread), lanes), lane);
    Expr rest = element;
    for (int i = loops.count - 1; i >= 0; i--) {
        Expr extent = loops.at[i]->loop.extent;
        body = replace_var_stmt(cx, body, loops.at[i]->loop.var, i ? floormod(cx, rest, extent) : rest);
        rest = floordiv(cx, rest, extent);
    }
    Expr each_round = mul(cx, threads, lanes);
    Expr rounds = floordiv(cx, add(cx, elements, sub(cx, each_round, 1)), each_round);
    body =
        for_loop(cx, LOOP_VECTORIZED, lane, index_constant(cx, lanes), guarded(cx, less(cx, element, elements), body));
    return for_loop(cx, LOOP_SERIAL, round, rounds, body);
}

static Stmt lower_copy(Rewriter *rw, Stmt s)
{
    Distributor inner = *(Distributor *)rw;
    if (is_block_copy(s))
        return distribute(&inner, s);
    inner.around = enclose(rw->cx, inner.around, s);
    return rewrite_children(&inner.base.rw, s);
}

Stmt lower_block_copies(Kernel *k, Stmt body)
{
    Distributor self = {{{k->cx, .stmt = lower_copy}, k}, NULL};
    return rewrite_stmt(&self.base.rw, body);
}
