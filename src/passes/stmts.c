#include "passes/stmts.h"

bool is_block_axis(Axis axis)
{
    return axis <= AXIS_BLOCK_Z;
}

bool is_thread_axis(Axis axis)
{
    return axis >= AXIS_THREAD_X && axis <= AXIS_THREAD_Z;
}

bool is_tile(Stmt s, TileOp op)
{
    return s->kind == STMT_TILE && s->tile.op == op;
}

bool is_warp_op(Stmt s)
{
    return is_copy_or_mma(s) && s->tile.group == GROUP_WARP;
}

bool is_block_copy(Stmt s)
{
    return is_tile(s, TILE_COPY) && s->tile.group == GROUP_BLOCK;
}

bool is_loop_of_kind(Stmt s, LoopKind kind)
{
    return s->kind == STMT_FOR && s->loop.kind == kind;
}

Expr control_of(Stmt s)
{
    switch (s->kind) {
    case STMT_FOR: return s->loop.extent;
    case STMT_WHILE:
    case STMT_IF: return s->branch.condition;
    case STMT_BLOCK: return s->block.predicate;
    default: return NULL;
    }
}

Exprs sizes_of(Ctx *cx, const Func *func)
{
    Exprs sizes = exprs_from(cx, func->symbols.at, func->symbols.count);
    EACH (param, func->params)
        if (param->var)
            PUSH(cx, &sizes, param->var);
    return sizes;
}

Expr element_index(Expr element)
{
    return element->args[0]->op == OP_RAMP ? element->args[0]->args[0] : element->args[0];
}

Expr element_address(Ctx *cx, Expr element)
{
    return address_of(cx, element->buffer, EXPRS(cx, element_index(element)));
}

Stmt assign_element(Ctx *cx, Expr element, Expr value)
{
    return store(cx, element->buffer, operands_of(element), cast(cx, element->type, value));
}

Stmt assign_elements(Ctx *cx, Exprs elements, Exprs values)
{
    Stmts stores = {0};
    for (int i = 0; i < elements.count; i++)
        PUSH(cx, &stores, assign_element(cx, elements.at[i], values.at[i]));
    return seq(cx, stores);
}

Stmt machine_effect(Ctx *cx, const char *intrinsic, Exprs operands)
{
    return evaluate(cx, machine(cx, TYPE(VOID), intrinsic, operands));
}

Stmt named_block(Ctx *cx, const char *name, Attrs attrs, Stmt body)
{
    struct StmtNode node = {.kind = STMT_BLOCK, .attrs = attrs, .body = body};
    node.block.name = name;
    node.block.predicate = boolean(cx, true);
    return make_stmt(cx, node);
}

Stmt allocate_all(Ctx *cx, Buffers buffers, Stmt body)
{
    for (int i = buffers.count - 1; i >= 0; i--)
        body = allocate(cx, buffers.at[i], body);
    return body;
}

Stmt loop_nest(Ctx *cx, Exprs vars, Exprs extents, Stmt body)
{
    for (int i = vars.count - 1; i >= 0; i--)
        body = for_loop(cx, LOOP_SERIAL, vars.at[i], extents.at[i], body);
    return body;
}

Stmt wrapped_in(Ctx *cx, Stmts wrappers, Stmt body)
{
    EACH (wrapper, wrappers)
        body = with_body(cx, *wrapper, body);
    return body;
}

Stmt with_link(Ctx *cx, Stmt s, Stmt link, Stmt replacement)
{
    return s == link ? replacement : with_body(cx, s, with_link(cx, s->body, link, replacement));
}

Integers integer_list(Ctx *cx, const AttrValue *value, const char *key)
{
    Integers integers = {0};
    EACH (item, value->list)
        if (item->expr && is_int(item->expr))
            PUSH(cx, &integers, item->expr->integer);
    if (value->expr || value->string || integers.count != value->list.count)
        fail(cx, cx->here, "the annotation \"%s\" must be a list of integers", key);
    return integers;
}

AttrValue integer_list_attr(Ctx *cx, const int64_t *items, int count)
{
    AttrValue value = {0};
    for (int i = 0; i < count; i++)
        PUSH(cx, &value.list, (AttrValue){.expr = constant(cx, TYPE(I32), items[i])});
    return value;
}
