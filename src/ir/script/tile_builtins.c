/* T.tile.*, kernels, and TVM's cross-thread reduction, which becomes a T.tile.reduce. */
#include "ir/script/spellings.h"
#include "ir/script/views.h"

static Item call_tile(Elaborator *el, const Call *call)
{
    Item name = optional(el, call, "group");
    int group = name.kind == ITEM_NONE ? GROUP_BLOCK : word_position(GROUP_SPELLINGS, as_string(el, name));
    if (group < 0)
        fail_item(el, name, "\"thread\", \"warp\" or \"block\"");
    open_stmt(el, (struct StmtNode){.kind = STMT_TILE,
                                    .attrs = annotations_of(el, call),
                                    .tile = {(TileOp)call->variant, (Group)group}});
    return NO_ITEM;
}

static Item call_commit(Elaborator *el, const Call *call)
{
    (void)call;
    emit(el, make_stmt(el->cx, (struct StmtNode){.kind = STMT_RING, .ring.step = RING_COMMIT}));
    return NO_ITEM;
}

static Item call_wait(Elaborator *el, const Call *call)
{
    struct StmtNode node = {.kind = STMT_RING, .ring.step = RING_WAIT};
    node.ring.pending = as_count(el, required(el, call, "pending"), INT32_MAX);
    eval_regions(el, rest_nodes(call), &node.ring.completed);
    emit(el, make_stmt(el->cx, node));
    return NO_ITEM;
}

static Buffers buffers_argument(Elaborator *el, const Call *call, const char *parameter)
{
    Items items = optional_items(el, call, parameter);
    Buffers buffers = {0};
    EACH (item, items) {
        if (as_view(el, *item)->kind != VIEW_OWNER)
            fail_item(el, *item, "a whole buffer");
        PUSH(el->cx, &buffers, item->view->buffer);
    }
    return buffers;
}

static Exprs as_variables(Elaborator *el, Items items)
{
    Exprs vars = {0};
    EACH (item, items) {
        Expr var = as_expr(el, *item);
        if (var->op == OP_VAR)
            PUSH(el->cx, &vars, var);
        else if (!equals_int(var, 0)) /* what TVM leaves of an axis of extent 1 */
            fail_item(el, *item, "a variable");
    }
    return vars;
}

static Item call_kernel(Elaborator *el, const Call *call)
{
    struct StmtNode node = {.kind = STMT_KERNEL};
    node.kernel.name = as_string(el, required(el, call, "name"));
    node.kernel.buffers = buffers_argument(el, call, "buffers");
    node.kernel.scalars = as_variables(el, optional_items(el, call, "scalars"));
    Item bytes = optional(el, call, "shared_bytes");
    node.kernel.shared_bytes = bytes.kind == ITEM_NONE ? index_constant(el->cx, 0) : as_expr_like(el, bytes, TYPE(I64));
    el->frame->kernel = open_stmt(el, node)->node;
    return NO_ITEM;
}

static Item call_tensor_map(Elaborator *el, const Call *call)
{
    if (!el->frame->kernel)
        fail(el->cx, el->cx->here, "T.tensor_map belongs inside a T.kernel");
    Buffers buffers = buffers_argument(el, call, "buffer");
    if (buffers.count != 1)
        fail(el->cx, el->cx->here, "T.tensor_map describes one buffer");
    KernelMap map = {.var = new_var(el->cx, target_name(el, 0), TYPE(POINTER)), .buffer = buffers.at[0]};
    map.offset = as_expr(el, required(el, call, "offset"));
    map.extents = as_exprs(el, optional_items(el, call, "extents"));
    map.pitches = as_exprs(el, optional_items(el, call, "pitches"));
    map.box = as_exprs(el, optional_items(el, call, "box"));
    map.swizzle_bytes = as_count(el, required(el, call, "swizzle_bytes"), INT32_MAX);
    map.is_written = as_count(el, required(el, call, "is_written"), 1);
    PUSH(el->cx, &el->frame->kernel->kernel.maps, map);
    return expr_item(map.var);
}

/* Reductions */

static const Reducer *elaborate_reducer(Elaborator *el, Item combiner, Buffers values)
{
    Ctx *cx = el->cx;
    int count = values.count;
    if (combiner.kind != ITEM_LAMBDA)
        fail_item(el, combiner, "a lambda");
    Nodes kids = combiner.lambda->kids;
    if (count == 0 || kids.count - 1 != 2 * count)
        fail(cx, combiner.lambda->loc, "a reducer of %d values takes %d parameters, not %d", count, 2 * count,
             kids.count - 1);
    Reducer *reducer = NEW(cx, Reducer);
    int mark = el->scope.hidden.count;
    for (int i = 0; i < 2 * count; i++) {
        Exprs *side = i < count ? &reducer->left : &reducer->right;
        PUSH(cx, side, new_data_var(cx, kids.at[i]->text, values.at[i % count]->type));
        bind_name(el, kids.at[i]->text, expr_item(LAST(*side)));
    }
    Items results = spread(el, eval(el, LAST(kids)));
    scoped_unwind(cx, &el->scope, mark);
    if (results.count != count)
        fail(cx, combiner.lambda->loc, "a reducer of %d values must give as many, not %d", count, results.count);
    for (int i = 0; i < count; i++)
        PUSH(cx, &reducer->results, as_converted(el, results.at[i], values.at[i]->type));
    return reducer;
}

static Stmt reduce_stmt(Elaborator *el, Item combiner, Buffers values, Exprs over)
{
    return make_stmt(el->cx, (struct StmtNode){.kind = STMT_REDUCE,
                                               .reduce = {elaborate_reducer(el, combiner, values), values, over}});
}

static Item call_reduce(Elaborator *el, const Call *call)
{
    Item combiner = required(el, call, "combiner");
    Buffers values = buffers_argument(el, call, "values");
    emit(el, reduce_stmt(el, combiner, values, as_variables(el, optional_items(el, call, "over"))));
    return NO_ITEM;
}

static Item call_comm_reducer(Elaborator *el, const Call *call)
{
    Items *parts = NEW(el->cx, Items);
    PUSH(el->cx, parts, required(el, call, "combiner"));
    Items identities = spread(el, required(el, call, "identity"));
    EACH (identity, identities)
        PUSH(el->cx, parts, *identity);
    return (Item){ITEM_REDUCER, .items = parts};
}

static Stmt store_result(Elaborator *el, const Node *destination, Expr value)
{
    if (destination->kind == NODE_SUBSCRIPT)
        return store_subscript(el, destination, expr_item(value));
    const Pointer *pointer = as_pointer(el, eval(el, destination));
    return store_view(el, flat_view(el, pointer->view, pointer->type), EXPRS(el->cx, pointer->offset),
                      expr_item(value));
}

/* The arguments are the count, the values, a condition, the destinations and the thread variables. */
static Item call_allreduce(Elaborator *el, const Call *call)
{
    Ctx *cx = el->cx;
    const Items *reducer = el->frame->reducer;
    if (!reducer)
        fail(cx, cx->here,
             "T.tvm_thread_allreduce needs a T.attr(T.comm_reducer(...), \"reduce_scope\", ...) around it");
    int count = reducer->count - 1;
    Nodes args = rest_nodes(call);
    if (as_constant(el, required(el, call, "count")) != count || args.count < 2 * count + 1)
        fail(cx, cx->here, "the reducer combines %d values, so this needs as many values and destinations", count);
    Item condition = eval(el, args.at[count]);
    Buffers partials = {0};
    Stmts before = {0}, after = {0};
    for (int i = 0; i < count; i++) {
        Expr value = as_expr(el, eval(el, args.at[i]));
        Expr identity = as_converted(el, reducer->at[1 + i], value->type);
        if (value->type.lanes != 1)
            fail_item(el, expr_item(value), "a scalar to reduce");
        Buffer partial = new_buffer(
            cx, (struct BufferNode){.name = "partial", .type = value->type, .scope = SCOPE_LOCAL, .loc = cx->here});
        PUSH(cx, &partials, partial);
        PUSH(cx, &before, store(cx, partial, (Exprs){0}, choose(el, condition, expr_item(value), expr_item(identity))));
        PUSH(cx, &after, store_result(el, args.at[count + 1 + i], load(cx, partial, (Exprs){0})));
    }
    int first_thread = 2 * count + 1;
    Exprs over = as_variables(el, eval_all(el, (Nodes){args.at + first_thread, args.count - first_thread, 0}));
    Stmt reduce = reduce_stmt(el, reducer->at[0], partials, over);
    Stmt body = SEQ(cx, seq(cx, before), over.count ? reduce : NULL, seq(cx, after));
    for (int i = partials.count - 1; i >= 0; i--)
        body = allocate(cx, partials.at[i], body);
    emit(el, body);
    return NO_ITEM;
}

const Builtin tile_builtins[] = {
    {TILE_SPELLINGS, "group annotations", USE_WITH, call_tile},
    {"tile.commit", "", USE_STATEMENT, call_commit},
    {"tile.wait", "pending *", USE_STATEMENT, call_wait},
    {"tile.reduce", "combiner values over", USE_STATEMENT, call_reduce},
    {"kernel", "name buffers scalars shared_bytes", USE_WITH, call_kernel},
    {"tensor_map", "buffer offset extents pitches box swizzle_bytes is_written", USE_STATEMENT, call_tensor_map},
    {"comm_reducer", "combiner identity", USE_VALUE, call_comm_reducer},
    {"tvm_thread_allreduce", "count *", USE_STATEMENT, call_allreduce},
    {0},
};
