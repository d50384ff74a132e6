#include "ir/equal.h"

#include <string.h>

/* Which variable or buffer on one side stands for which on the other. */
typedef struct {
    Ctx *cx;
    Map forward, backward;
} Pairing;

static bool pair(Pairing *p, const void *a, const void *b)
{
    map_put(p->cx, &p->forward, a, b);
    map_put(p->cx, &p->backward, b, a);
    return true;
}

static bool are_paired(const Pairing *p, const void *a, const void *b)
{
    const void *for_a = map_get(&p->forward, a), *for_b = map_get(&p->backward, b);
    return for_a || for_b ? for_a == b && for_b == a : a == b;
}

/* Defines whether two lists have one length, and `matches` holds for each pair of their items. */
#define DEFINE_LIST_MATCH(name, List, matches)   \
    static bool name(Pairing *p, List a, List b) \
    {                                            \
        if (a.count != b.count)                  \
            return false;                        \
        for (int i = 0; i < a.count; i++)        \
            if (!matches(p, a.at[i], b.at[i]))   \
                return false;                    \
        return true;                             \
    }

static bool match_expr(Pairing *p, Expr a, Expr b);
static bool match_stmt(Pairing *p, Stmt a, Stmt b);

DEFINE_LIST_MATCH(match_exprs, Exprs, match_expr)
DEFINE_LIST_MATCH(match_stmts, Stmts, match_stmt)
DEFINE_LIST_MATCH(match_buffers, Buffers, are_paired)

static bool match_expr(Pairing *p, Expr a, Expr b)
{
    if (!a || !b)
        return a == b;
    if (a->op != b->op || !same_type(a->type, b->type))
        return false;
    bool same_head = true;
    switch (a->op) {
    case OP_INT:
    case OP_FLOAT: return a == b;
    case OP_VAR: return are_paired(p, a, b);
    case OP_LOAD:
    case OP_ADDRESS: same_head = are_paired(p, a->buffer, b->buffer); break;
    case OP_SLICE: same_head = a->integer == b->integer; break;
    case OP_MACHINE: same_head = strcmp(a->name, b->name) == 0; break;
    default: break;
    }
    return same_head && match_exprs(p, operands_of(a), operands_of(b));
}

/* For bounds and sizes, whose constants have no type that matters. */
static bool match_number(Pairing *p, Expr a, Expr b)
{
    return a && b && is_int(a) && is_int(b) ? a->integer == b->integer : match_expr(p, a, b);
}

static bool match_range(Pairing *p, Range a, Range b)
{
    return match_number(p, a.min, b.min) && match_number(p, a.extent, b.extent);
}

static bool match_region(Pairing *p, Region a, Region b)
{
    bool same = are_paired(p, a.buffer, b.buffer) && a.ranges.count == b.ranges.count;
    for (int i = 0; same && i < a.ranges.count; i++)
        same = match_range(p, a.ranges.at[i], b.ranges.at[i]);
    return same;
}

static bool match_attr_value(Pairing *p, AttrValue a, AttrValue b)
{
    if (a.string || b.string)
        return a.string && b.string && strcmp(a.string, b.string) == 0;
    bool same = match_expr(p, a.expr, b.expr) && a.list.count == b.list.count;
    for (int i = 0; same && i < a.list.count; i++)
        same = match_attr_value(p, a.list.at[i], b.list.at[i]);
    return same;
}

static bool match_attrs(Pairing *p, Attrs a, Attrs b)
{
    EACH (attr, a) {
        const AttrValue *other = find_attr(b, attr->key);
        if (!other || !match_attr_value(p, attr->value, *other))
            return false;
    }
    return a.count == b.count;
}

static bool bind_var(Pairing *p, Expr a, Expr b)
{
    return same_type(a->type, b->type) && pair(p, a, b);
}

static bool bind_buffer(Pairing *p, Buffer a, Buffer b)
{
    return same_type(a->type, b->type) && a->scope == b->scope && match_exprs(p, a->shape, b->shape) &&
           match_exprs(p, a->strides, b->strides) && match_expr(p, a->offset, b->offset) && pair(p, a, b);
}

static bool bind_iter(Pairing *p, BlockIter a, BlockIter b)
{
    return a.kind == b.kind && match_range(p, a.domain, b.domain) && match_expr(p, a.binding, b.binding) &&
           bind_var(p, a.var, b.var);
}

DEFINE_LIST_MATCH(match_regions, Regions, match_region)
DEFINE_LIST_MATCH(bind_vars, Exprs, bind_var)
DEFINE_LIST_MATCH(bind_buffers, Buffers, bind_buffer)
DEFINE_LIST_MATCH(bind_iters, BlockIters, bind_iter)

static bool match_block(Pairing *p, Stmt a, Stmt b)
{
    return strcmp(a->block.name, b->block.name) == 0 && match_expr(p, a->block.predicate, b->block.predicate) &&
           bind_iters(p, a->block.iters, b->block.iters) && a->block.has_regions == b->block.has_regions &&
           match_regions(p, a->block.reads, b->block.reads) && match_regions(p, a->block.writes, b->block.writes) &&
           match_stmt(p, a->block.init, b->block.init);
}

static bool match_reduce(Pairing *p, Stmt a, Stmt b)
{
    const Reducer *x = a->reduce.reducer, *y = b->reduce.reducer;
    return match_buffers(p, a->reduce.values, b->reduce.values) && match_exprs(p, a->reduce.over, b->reduce.over) &&
           bind_vars(p, x->left, y->left) && bind_vars(p, x->right, y->right) && match_exprs(p, x->results, y->results);
}

static bool bind_map(Pairing *p, KernelMap a, KernelMap b)
{
    return are_paired(p, a.buffer, b.buffer) && a.is_written == b.is_written && a.swizzle_bytes == b.swizzle_bytes &&
           match_expr(p, a.offset, b.offset) && match_exprs(p, a.extents, b.extents) &&
           match_exprs(p, a.pitches, b.pitches) && match_exprs(p, a.box, b.box) && bind_var(p, a.var, b.var);
}

DEFINE_LIST_MATCH(bind_maps, KernelMaps, bind_map)

static bool match_kernel(Pairing *p, Stmt a, Stmt b)
{
    Expr none = index_constant(p->cx, 0);
    return strcmp(a->kernel.name, b->kernel.name) == 0 && match_buffers(p, a->kernel.buffers, b->kernel.buffers) &&
           match_exprs(p, a->kernel.scalars, b->kernel.scalars) && bind_maps(p, a->kernel.maps, b->kernel.maps) &&
           bind_buffers(p, a->kernel.shared, b->kernel.shared) &&
           match_number(p, a->kernel.shared_bytes ? a->kernel.shared_bytes : none,
                        b->kernel.shared_bytes ? b->kernel.shared_bytes : none);
}

/* All but the annotations and the body. */
static bool match_header(Pairing *p, Stmt a, Stmt b)
{
    switch (a->kind) {
    case STMT_SEQ: return match_stmts(p, a->seq, b->seq);
    case STMT_FOR:
        return a->loop.kind == b->loop.kind && (a->loop.kind != LOOP_BOUND || a->loop.axis == b->loop.axis) &&
               match_expr(p, a->loop.min, b->loop.min) && match_expr(p, a->loop.extent, b->loop.extent) &&
               bind_var(p, a->loop.var, b->loop.var);
    case STMT_WHILE:
    case STMT_IF:
        return match_expr(p, a->branch.condition, b->branch.condition) &&
               match_stmt(p, a->branch.otherwise, b->branch.otherwise);
    case STMT_LET:
        return a->let.var->is_data == b->let.var->is_data && match_expr(p, a->let.value, b->let.value) &&
               bind_var(p, a->let.var, b->let.var);
    case STMT_ALLOC: return bind_buffer(p, a->alloc, b->alloc);
    case STMT_STORE:
        return are_paired(p, a->store.buffer, b->store.buffer) && match_exprs(p, a->store.indices, b->store.indices) &&
               match_expr(p, a->store.value, b->store.value);
    case STMT_EVAL: return match_expr(p, a->eval, b->eval);
    case STMT_BLOCK: return match_block(p, a, b);
    case STMT_TILE: return a->tile.op == b->tile.op && a->tile.group == b->tile.group;
    case STMT_REDUCE: return match_reduce(p, a, b);
    case STMT_RING:
        return a->ring.step == b->ring.step && a->ring.pending == b->ring.pending &&
               match_regions(p, a->ring.completed, b->ring.completed);
    case STMT_KERNEL: return match_kernel(p, a, b);
    case STMT_BARRIER: break;
    }
    return true;
}

static bool match_stmt(Pairing *p, Stmt a, Stmt b)
{
    if (!a || !b)
        return a == b;
    return a->kind == b->kind && match_header(p, a, b) && match_attrs(p, a->attrs, b->attrs) &&
           match_stmt(p, a->body, b->body);
}

/* Symbols have no order of their own, so they pair up where they stand alone. */
static void pair_symbols(Pairing *p, Exprs a, Exprs b)
{
    for (int i = 0; i < a.count && i < b.count; i++)
        if (a.at[i]->op == OP_VAR && b.at[i]->op == OP_VAR && !map_get(&p->forward, a.at[i]) &&
            !map_get(&p->backward, b.at[i]))
            pair(p, a.at[i], b.at[i]);
}

bool same_func(Ctx *cx, const Func *a, const Func *b)
{
    Pairing p = {.cx = cx};
    if (a->params.count != b->params.count || a->symbols.count != b->symbols.count)
        return false;
    for (int i = 0; i < a->params.count; i++) {
        Param x = a->params.at[i], y = b->params.at[i];
        if (!x.var != !y.var || (x.var && !bind_var(&p, x.var, y.var)))
            return false;
    }
    for (int i = 0; i < a->params.count; i++) {
        Buffer x = a->params.at[i].buffer, y = b->params.at[i].buffer;
        if (x) {
            pair_symbols(&p, x->shape, y->shape);
            pair_symbols(&p, x->strides, y->strides);
        }
    }
    pair_symbols(&p, a->symbols, b->symbols);
    for (int i = 0; i < a->params.count; i++)
        if (a->params.at[i].buffer && !bind_buffer(&p, a->params.at[i].buffer, b->params.at[i].buffer))
            return false;
    return match_attrs(&p, a->attrs, b->attrs) && match_stmt(&p, a->body, b->body);
}
