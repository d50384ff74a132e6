#include "passes/lower/passes.h"

#include "ir/script/script.h"

typedef struct {
    KernelRewriter base;
    Map values;  /* variable -> what stands for it */
    Map buffers; /* as allocated -> with plain sizes */
} Normalizer;

static Expr as_index(Ctx *cx, Expr e)
{
    return cast(cx, with_lanes(TYPE(I64), e->type.lanes), e);
}

static void widen_element(Ctx *cx, Element *element, void *data)
{
    Buffer replacement = map_get(&((Normalizer *)data)->buffers, element->buffer);
    Exprs indices = {0};
    EACH (index, element->indices)
        PUSH(cx, &indices, as_index(cx, *index));
    *element = (Element){replacement ? replacement : element->buffer, indices};
}

static Expr replace_leaves(Normalizer *self, Expr e)
{
    Ctx *cx = self->base.rw.cx;
    Expr value = e->op == OP_VAR ? map_get(&self->values, e) : NULL;
    if (e->count == 0 && e->op != OP_LOAD)
        return value ? value : e;
    Exprs operands = {0};
    for (int i = 0; i < e->count; i++)
        PUSH(cx, &operands, replace_leaves(self, e->args[i]));
    if (e->op != OP_LOAD)
        return with_operands(cx, e, operands.at);
    Element element = {e->buffer, operands};
    widen_element(cx, &element, self);
    return load(cx, element.buffer, element.indices);
}

static Expr normalize_expr(Rewriter *rw, Expr e)
{
    return simplify(kernel_of(rw)->an, replace_leaves((Normalizer *)rw, e));
}

static Buffer normalize_buffer(Rewriter *rw, Buffer buffer)
{
    Buffer replacement = map_get(&((Normalizer *)rw)->buffers, buffer);
    return replacement ? replacement : buffer;
}

static Stmt normalize_loop(Normalizer *self, Stmt s)
{
    Rewriter *rw = &self->base.rw;
    Ctx *cx = rw->cx;
    Analyzer *an = kernel_of(rw)->an;
    struct StmtNode node = *s;
    node.loop.kind = s->loop.kind == LOOP_PARALLEL ? LOOP_SERIAL : s->loop.kind;
    node.loop.var = new_index(cx, s->loop.var->name);
    node.loop.min = index_constant(cx, 0);
    node.loop.extent = rewrite_expr(rw, as_index(cx, s->loop.extent));

    if (is_int(node.loop.extent) && node.loop.extent->integer <= 0)
        return for_loop(cx, LOOP_SERIAL, node.loop.var, node.loop.min, nothing(cx));

    /* The start is read once, before the loop can change it. */
    Expr start = rewrite_expr(rw, as_index(cx, s->loop.min));
    Expr first = start->reads_memory ? new_data_var(cx, "start", TYPE(I64)) : start;
    Expr value = equals_int(node.loop.extent, 1) ? first : add(cx, first, node.loop.var);
    map_put(cx, &self->values, s->loop.var, cast(cx, s->loop.var->type, value));
    int mark = facts_mark(an);
    assume_range(an, node.loop.var, node.loop.min, node.loop.extent);
    if (is_signed(s->loop.var->type) && element_bytes(s->loop.var->type) < 8)
        assume(an, less_equal(cx, value, integer_max(s->loop.var->type)));
    node.body = rewrite_stmt(rw, s->body);
    forget_since(an, mark);
    return first == start ? make_stmt(cx, node) : let(cx, first, start, make_stmt(cx, node));
}

static Stmt normalize_block(Normalizer *self, Stmt s)
{
    Rewriter *rw = &self->base.rw;
    Ctx *cx = rw->cx;
    struct StmtNode node = *s;
    node.block.iters = (BlockIters){0};
    Stmts bindings = {0};
    EACH (iter, s->block.iters) {
        BlockIter plain = *iter;
        Expr binding = replace_leaves(self, cast(cx, iter->var->type, iter->binding));
        if (binding->reads_memory && s->block.init)
            fail(cx, s->loc, "the iterator '%s' of a block with T.init() cannot be read from a buffer",
                 iter->var->name);
        if (binding->reads_memory) {
            PUSH(cx, &bindings, let(cx, new_data_var(cx, iter->var->name, binding->type), binding, nothing(cx)));
            binding = LAST(bindings)->let.var;
        }
        plain.binding = simplify(kernel_of(rw)->an, as_index(cx, binding));
        plain.domain.min = rewrite_expr(rw, as_index(cx, iter->domain.min));
        plain.domain.extent = rewrite_expr(rw, as_index(cx, iter->domain.extent));
        map_put(cx, &self->values, iter->var, binding);
        PUSH(cx, &node.block.iters, plain);
    }
    node.block.predicate = rewrite_expr(rw, s->block.predicate);
    /* Only the order of the writes still matters, to buffer_dim_align. */
    node.block.reads = node.block.writes = (Regions){0};
    EACH (region, s->block.writes)
        PUSH(cx, &node.block.writes, (Region){.buffer = normalize_buffer(rw, region->buffer)});
    node.block.init = rewrite_stmt(rw, s->block.init);
    node.body = wrapped_in(cx, bindings, rewrite_stmt(rw, s->body));
    return make_stmt(cx, node);
}

/* Declared strides are dropped: the layout of an intermediate buffer is the compiler's. */
static void normalize_allocation(Normalizer *self, Buffer buffer)
{
    Ctx *cx = self->base.rw.cx;
    struct BufferNode node = *buffer;
    node.shape = node.strides = (Exprs){0};
    EACH (declared, buffer->shape) {
        Expr extent = rewrite_expr(&self->base.rw, as_index(cx, *declared));
        if (!uses_only(extent, self->base.kernel->sizes)) {
            int64_t largest = bounds(self->base.kernel->an, extent).high;
            if (largest > INT32_MAX)
                fail(cx, cx->here, "the extent %s of '%s' changes as the function runs", print_expr(cx, *declared),
                     buffer->name);
            extent = index_constant(cx, largest);
        }
        PUSH(cx, &node.shape, extent);
    }
    map_put(cx, &self->buffers, buffer, new_buffer(cx, node));
}

/* Two arms that store to one element are one store, which later passes see is unconditional. */
static Stmt merge_arms(Ctx *cx, Stmt s)
{
    Stmt first = s->body, second = s->branch.otherwise;
    if (!second || first->kind != STMT_STORE || second->kind != STMT_STORE ||
        first->store.buffer != second->store.buffer || !same_exprs(first->store.indices, second->store.indices))
        return s;
    Expr value = if_then_else(cx, s->branch.condition, first->store.value, second->store.value);
    return store(cx, first->store.buffer, first->store.indices, value);
}

static Stmt normalize_store(Normalizer *self, Stmt s)
{
    Rewriter *rw = &self->base.rw;
    Element element = {s->store.buffer, s->store.indices};
    widen_element(rw->cx, &element, self);
    return store(rw->cx, element.buffer, rewrite_exprs(rw, element.indices), rewrite_expr(rw, s->store.value));
}

static Stmt normalize_reduce(Normalizer *self, Stmt s)
{
    Ctx *cx = self->base.rw.cx;
    struct StmtNode node = *rewrite_children(&self->base.rw, s);
    Exprs over = {0};
    EACH (axis, node.reduce.over)
        collect_vars(cx, *axis, &over);
    node.reduce.over = over;
    return make_stmt(cx, node);
}

static Stmt normalize_stmt(Rewriter *rw, Stmt s)
{
    Normalizer *self = (Normalizer *)rw;
    switch (s->kind) {
    case STMT_FOR: return normalize_loop(self, s);
    case STMT_BLOCK: return normalize_block(self, s);
    case STMT_STORE: return normalize_store(self, s);
    case STMT_REDUCE: return normalize_reduce(self, s);
    case STMT_IF: return merge_arms(rw->cx, rewrite_children(rw, s));
    case STMT_ALLOC: normalize_allocation(self, s->alloc); break;
    case STMT_LET:
        if (s->let.value->is_data || is_float(s->let.var->type)) {
            Expr var = new_data_var(rw->cx, s->let.var->name, s->let.var->type);
            Expr value = rewrite_expr(rw, s->let.value);
            map_put(rw->cx, &self->values, s->let.var, var);
            return let(rw->cx, var, value, rewrite_stmt(rw, s->body));
        }
        map_put(rw->cx, &self->values, s->let.var, rewrite_expr(rw, s->let.value));
        return rewrite_stmt(rw, s->body);
    default: break;
    }
    return rewrite_children(rw, s);
}

Stmt normalize(Kernel *k, Stmt body)
{
    Normalizer self = {.base = {{k->cx, normalize_stmt, normalize_expr, normalize_buffer}, k}};
    return rewrite_stmt(&self.base.rw, body);
}
