/* The calls that open a block and fill in its header. */
#include "ir/script/spellings.h"
#include "ir/script/views.h"
#include "ir/walk.h"

struct OpenBlock {
    const Frame *frame;
    struct StmtNode *node; /* NULL for the implied root */
    uint32_t last_outer_id;
    bool is_oldest_dialect; /* T.block, where T.alloc_buffer means the block's buffer */
    bool has_reads, has_writes;
    VEC(struct StmtNode) buffers;
};

static OpenBlock *open_block(Elaborator *el)
{
    OpenBlock *block = NEW(el->cx, OpenBlock);
    *block = (OpenBlock){.frame = el->frame, .last_outer_id = el->cx->last_id};
    el->frame->block = block;
    return block;
}

void open_root_block(Elaborator *el)
{
    open_block(el);
}

static Stmt with_block_buffers(Ctx *cx, const OpenBlock *block, Stmt body)
{
    for (int i = block->buffers.count - 1; i >= 0; i--) {
        block->buffers.at[i].body = body;
        body = make_stmt(cx, block->buffers.at[i]);
    }
    return body;
}

Stmt close_root_block(Elaborator *el, OpenBlock *root, Stmt body)
{
    body = with_block_buffers(el->cx, root, body);
    if (body->kind != STMT_BLOCK || body->block.iters.count > 0 || body->block.init ||
        !equals_int(body->block.predicate, 1) || (body->attrs.count > 0 && !same_text(body->block.name, "root")))
        return body;
    EACH (attr, body->attrs)
        el->func->attrs = with_attr(el->cx, el->func->attrs, attr->key, attr->value);
    return body->body;
}

static bool is_known_at_start(Elaborator *el, const OpenBlock *block, Exprs extents)
{
    Exprs vars = {0};
    EACH (extent, extents) {
        collect_vars(el->cx, *extent, &vars);
        if ((*extent)->reads_memory)
            return false;
    }
    EACH (var, vars)
        if ((*var)->id > block->last_outer_id)
            return false;
    return true;
}

void allocate_in_block(Elaborator *el, struct StmtNode alloc, bool says_block)
{
    OpenBlock *block = el->frame->block;
    bool is_at_start = el->frame == block->frame && el->frame->stmts.count == 0;
    if ((says_block || block->is_oldest_dialect) && !is_at_start && is_known_at_start(el, block, alloc.alloc->shape) &&
        is_known_at_start(el, block, alloc.alloc->strides))
        PUSH(el->cx, &block->buffers, alloc);
    else
        open_stmt(el, alloc);
}

static Stmt close_block(Elaborator *el, struct StmtNode *node, Stmt body)
{
    const OpenBlock *block = el->frame->block;
    node->block.has_regions = block->has_reads && block->has_writes;
    if (!node->block.has_regions)
        node->block.reads = node->block.writes = (Regions){0};
    node->body = with_block_buffers(el->cx, block, body);
    return make_stmt(el->cx, *node);
}

static Item call_block(Elaborator *el, const Call *call)
{
    Item name = optional(el, call, "name");
    struct StmtNode node = {.kind = STMT_BLOCK, .block.predicate = boolean(el->cx, true)};
    node.block.name = name.kind == ITEM_NONE ? "" : as_string(el, name);
    Opening *opening = open_stmt(el, node);
    opening->close = close_block;
    OpenBlock *block = open_block(el);
    block->node = opening->node;
    block->is_oldest_dialect = same_text(call->name, "block");
    return NO_ITEM;
}

static struct StmtNode *block_of(Elaborator *el, const Call *call, const Frame *frame)
{
    if (!frame->block->node || frame->block->frame != frame)
        fail(el->cx, el->cx->here, "T.%s belongs directly inside a T.sblock", call->name);
    return frame->block->node;
}

/* A header speaks of what is around the block, even through a name that an iterator has taken over. */
static Expr around_block(Ctx *cx, const struct StmtNode *node, Expr e)
{
    EACH (iter, node->block.iters)
        if (uses_var(e, iter->var))
            e = replace_var(cx, e, iter->var, iter->binding);
    return e;
}

static Expr add_iter(Elaborator *el, const Call *call, BlockIter iter, int position)
{
    enum { MAX_ITERS = 256 };
    Ctx *cx = el->cx;
    struct StmtNode *node = block_of(el, call, el->frame);
    if (node->block.iters.count == MAX_ITERS)
        fail(cx, cx->here, "a block has at most %d iterators", MAX_ITERS);
    iter.binding = around_block(cx, node, iter.binding);
    iter.var = (iter.binding->is_data ? new_data_var : new_var)(cx, target_name(el, position), iter.binding->type);
    PUSH(cx, &node->block.iters, iter);
    map_put(cx, &el->ranges, iter.var, ctx_copy(cx, &iter.domain, 1, sizeof(Range)));
    return iter.var;
}

static Item call_axis(Elaborator *el, const Call *call)
{
    Items domain = spread(el, required(el, call, "dom"));
    if (domain.count != 1 && domain.count != 2)
        fail(el->cx, el->cx->here, "an iterator's domain is an extent, or a start and a stop");
    Item start = domain.count == 2 ? domain.at[0] : int_item(0);
    Item type = optional(el, call, "dtype");
    Item parts[] = {start, LAST(domain), required(el, call, "binding"), start};
    if (type.kind != ITEM_NONE)
        parts[3] = expr_item(constant(el->cx, as_type(el, type), 0));
    Exprs at = as_bounds(el, parts, COUNT_OF(parts), TYPE(I32));
    BlockIter iter = {.kind = (IterKind)call->variant, .binding = at.at[2]};
    iter.domain = range_between(el->cx, at.at[0], at.at[1]);
    return inline_item(add_iter(el, call, iter, 0));
}

static Item call_remap(Elaborator *el, const Call *call)
{
    Ctx *cx = el->cx;
    const char *kinds = as_string(el, required(el, call, "kinds")), *kind = kinds;
    Items bindings = spread(el, required(el, call, "bindings"));
    Exprs vars = {0};
    for (; vars.count < bindings.count && (*kind == 'S' || *kind == 'R'); kind++) {
        Expr binding = as_expr(el, bindings.at[vars.count]);
        const Range *domain = map_get(&el->ranges, binding);
        if (!domain)
            fail(cx, cx->here, "T.axis.remap takes variables of loops that step by 1; use T.axis.spatial or .reduce");
        BlockIter iter = {*kind == 'S' ? ITER_SPATIAL : ITER_REDUCE, NULL, *domain, binding};
        PUSH(cx, &vars, add_iter(el, call, iter, vars.count));
    }
    if (*kind || vars.count != bindings.count)
        fail(cx, cx->here, "T.axis.remap needs an S or an R for each of its %d variables, not \"%.60s\"",
             bindings.count, kinds);
    return vars.count == 1 ? inline_item(vars.at[0]) : exprs_item(el, vars);
}

static Item call_where(Elaborator *el, const Call *call)
{
    struct StmtNode *node = block_of(el, call, el->frame);
    Expr predicate = around_block(el->cx, node, as_condition(el, required(el, call, "predicate")));
    node->block.predicate = both(el->cx, node->block.predicate, predicate);
    return NO_ITEM;
}

static Item call_regions(Elaborator *el, const Call *call)
{
    OpenBlock *block = el->frame->block;
    bool reads = same_text(call->name, "reads");
    if (block->node) { /* the root's regions say nothing */
        eval_regions(el, rest_nodes(call), reads ? &block->node->block.reads : &block->node->block.writes);
        *(reads ? &block->has_reads : &block->has_writes) = true;
    }
    return NO_ITEM;
}

static Item call_attrs(Elaborator *el, const Call *call)
{
    struct StmtNode *node = same_text(call->name, "func_attr") ? NULL : el->frame->block->node;
    Attrs *attrs = node ? &node->attrs : &el->func->attrs;
    *attrs = as_attrs(el, required(el, call, "attrs"), *attrs);
    return NO_ITEM;
}

static Stmt close_init(Elaborator *el, struct StmtNode *node, Stmt body)
{
    struct StmtNode *block = el->frame->block->node;
    if (block->block.init)
        fail(el->cx, node->loc, "a block has only one T.init");
    block->block.init = body;
    return nothing(el->cx);
}

static Item call_init(Elaborator *el, const Call *call)
{
    block_of(el, call, el->frame->parent);
    open_stmt(el, (struct StmtNode){0})->close = close_init;
    return NO_ITEM;
}

const Builtin block_builtins[] = {
    {"sblock block", "name", USE_WITH, call_block},
    {ITER_SPELLINGS, "dom binding dtype", USE_STATEMENT, call_axis},
    {"axis.S axis.R", "dom binding dtype", USE_STATEMENT, call_axis},
    {"axis.remap", "kinds bindings dtype", USE_STATEMENT, call_remap},
    {"where", "predicate", USE_STATEMENT, call_where},
    {"reads writes", "*", USE_STATEMENT, call_regions},
    {"sblock_attr block_attr func_attr", "attrs", USE_STATEMENT, call_attrs},
    {"init", "", USE_WITH, call_init},
    {0},
};
