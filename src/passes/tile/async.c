/* cp.async. A store that it cannot do stays an ordinary one, which completes even sooner. */
#include "passes/analysis/access.h"
#include "passes/analysis/injective.h"
#include "passes/tile/tile.h"

typedef struct {
    KernelRewriter base;
    bool is_async;
} AsyncLowerer;

Stmt async_copy(Ctx *cx, Expr to, Expr from, Expr is_wanted)
{
    int bytes = type_bytes(from->type);
    Exprs operands = EXPRS(cx, element_address(cx, to), element_address(cx, from));
    bool may_clear = !equals_int(is_wanted, 1);
    if (may_clear)
        PUSH(cx, &operands, if_then_else(cx, is_wanted, constant(cx, TYPE(I32), bytes), constant(cx, TYPE(I32), 0)));
    /* Only whole 16 bytes may bypass L1. */
    const char *name = format_text(cx, "llvm.nvvm.cp.async.%s.shared.global.%d%s", bytes == VECTOR_BYTES ? "cg" : "ca",
                                   bytes, may_clear ? ".s" : "");
    return machine_effect(cx, name, operands);
}

Stmt commit_async_copies(Ctx *cx)
{
    return machine_effect(cx, "llvm.nvvm.cp.async.commit.group", (Exprs){0});
}

Stmt await_async_copies(Ctx *cx, int pending)
{
    Exprs operands = EXPRS(cx, constant(cx, TYPE(I32), pending));
    return machine_effect(cx, "llvm.nvvm.cp.async.wait.group", operands);
}

bool writes_shared_once(Kernel *k, Stmt s)
{
    Ctx *cx = k->cx;
    Accesses accesses = collect_accesses(cx, s, NULL, NULL);
    bool is_once = true;
    EACH (access, accesses) {
        if (!access->is_write || access->buffer->scope != SCOPE_SHARED)
            continue;
        Exprs vars = axis_vars(k, AXIS_THREAD_X, AXIS_THREAD_Z);
        vars_between(cx, access->around, NULL, &vars);
        int mark = assume_all_around(k, access->around);
        is_once &= determines(k, access->indices, vars, vars);
        forget_since(k->an, mark);
    }
    return is_once;
}

/* Whether the value, or one of the values that it chooses between, is a whole load from global memory. */
static bool has_plain_load(Expr value)
{
    if (value->op == OP_SELECT && value->args[0]->type.lanes == 1)
        return has_plain_load(value->args[1]) || has_plain_load(value->args[2]);
    return value->op == OP_LOAD && value->buffer->scope == SCOPE_GLOBAL;
}

static Stmt async_store(Ctx *cx, Stmt s, Expr value)
{
    int bytes = type_bytes(value->type);
    if (s->store.buffer->scope != SCOPE_SHARED || bytes < 4 || !has_plain_load(value))
        return store(cx, s->store.buffer, s->store.indices, value);
    if (value->op == OP_SELECT) {
        Stmt if_true = async_store(cx, s, value->args[1]);
        return if_else(cx, value->args[0], if_true, async_store(cx, s, value->args[2]));
    }
    return async_copy(cx, load(cx, s->store.buffer, s->store.indices), value, boolean(cx, true));
}

static Stmt lower_stmt(Rewriter *rw, Stmt s)
{
    AsyncLowerer inner = *(AsyncLowerer *)rw;
    Ctx *cx = rw->cx;
    if (s->kind == STMT_RING)
        return s->ring.step == RING_COMMIT ? commit_async_copies(cx) : await_async_copies(cx, s->ring.pending);
    if (s->kind == STMT_STORE && inner.is_async)
        return async_store(cx, s, s->store.value);
    inner.is_async |= is_tile(s, TILE_ASYNC);
    s = rewrite_children(&inner.base.rw, s);
    return is_tile(s, TILE_ASYNC) ? s->body : s;
}

Stmt lower_async_copies(Kernel *k, Stmt body)
{
    AsyncLowerer self = {{{k->cx, .stmt = lower_stmt}, k}, false};
    return rewrite_stmt(&self.base.rw, body);
}
