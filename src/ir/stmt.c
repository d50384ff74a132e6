#include "ir/walk.h"

#include <string.h>

const char *stored_attr_key(Ctx *cx, const char *key)
{
    const char *prefix = key[0] == 's' ? "s_tir." : "tirx.";
    return strncmp(key, prefix, strlen(prefix)) == 0 ? format_text(cx, "tir.%s", key + strlen(prefix)) : key;
}

const AttrValue *find_attr(Attrs attrs, const char *key)
{
    EACH (attr, attrs)
        if (strcmp(attr->key, key) == 0)
            return &attr->value;
    return NULL;
}

int64_t int_attr(Ctx *cx, Attrs attrs, const char *key, int64_t otherwise)
{
    const AttrValue *value = find_attr(attrs, key);
    if (value && !(value->expr && is_int(value->expr)))
        fail(cx, cx->here, "the annotation \"%s\" must be an integer", key);
    return value ? value->expr->integer : otherwise;
}

Attrs with_attr(Ctx *cx, Attrs attrs, const char *key, AttrValue value)
{
    Attrs result = {0};
    EACH (attr, attrs)
        if (strcmp(attr->key, key) != 0)
            PUSH(cx, &result, *attr);
    PUSH(cx, &result, (Attr){key, value});
    return result;
}

const char *axis_name(Axis axis)
{
    static const char *const names[] = {"blockIdx.x",  "blockIdx.y", "blockIdx.z", "threadIdx.x", "threadIdx.y",
                                        "threadIdx.z", "vthread.x",  "vthread.y",  "vthread.z"};
    return names[axis];
}

static void check_condition(Ctx *cx, Loc loc, Expr condition)
{
    if (!same_type(condition->type, TYPE(BOOL)))
        fail(cx, loc, "a condition must be a bool, not %s", type_name(condition->type).text);
}

static Expr loop_bound(Ctx *cx, const struct StmtNode *node, Expr bound)
{
    if (!is_integer(bound->type) || bound->type.lanes != 1)
        fail(cx, node->loc, "a loop's bounds must be integers, not %s", type_name(bound->type).text);
    return cast(cx, node->loop.var->type, bound);
}

static Expr stored_value(Ctx *cx, const struct StmtNode *node)
{
    DType type = access_type(cx, node->store.buffer, node->store.indices);
    Expr value = node->store.value;
    if (value->type.scalar != type.scalar || (value->type.lanes != 1 && value->type.lanes != type.lanes))
        fail(cx, node->loc, "cannot store %s where '%s' takes %s", type_name(value->type).text,
             node->store.buffer->name, type_name(type).text);
    return cast(cx, type, value);
}

static void count_depth(struct StmtNode *node, Stmt child)
{
    if (child && child->depth >= node->depth)
        node->depth = child->depth + 1;
}

static Stmts flattened(Ctx *cx, Stmts items)
{
    Stmts flat = {0};
    EACH (item, items) {
        if (*item && (*item)->kind != STMT_SEQ)
            PUSH(cx, &flat, *item);
        else if (*item)
            EACH (inner, (*item)->seq)
                PUSH(cx, &flat, *inner);
    }
    flat.capacity = 0;
    return flat;
}

Stmt make_stmt(Ctx *cx, struct StmtNode node)
{
    if (!node.loc.line)
        node.loc = cx->here;
    node.depth = 1;
    node.attrs.capacity = 0;
    count_depth(&node, node.body);
    switch (node.kind) {
    case STMT_SEQ:
        node.seq = flattened(cx, node.seq);
        if (node.seq.count == 1)
            return node.seq.at[0];
        EACH (child, node.seq)
            count_depth(&node, *child);
        break;
    case STMT_FOR:
        node.loop.min = loop_bound(cx, &node, node.loop.min);
        node.loop.extent = loop_bound(cx, &node, node.loop.extent);
        break;
    case STMT_WHILE:
    case STMT_IF:
        check_condition(cx, node.loc, node.branch.condition);
        if (node.branch.otherwise && is_nothing(node.branch.otherwise))
            node.branch.otherwise = NULL;
        count_depth(&node, node.branch.otherwise);
        break;
    case STMT_LET:
        if (!same_type(node.let.var->type, node.let.value->type))
            fail(cx, node.loc, "'%s' is %s, but is given %s", node.let.var->name, type_name(node.let.var->type).text,
                 type_name(node.let.value->type).text);
        break;
    case STMT_STORE:
        node.store.value = stored_value(cx, &node);
        node.store.indices.capacity = 0;
        break;
    case STMT_BLOCK:
        check_condition(cx, node.loc, node.block.predicate);
        count_depth(&node, node.block.init);
        break;
    default: break;
    }
    if (node.depth > MAX_STMT_DEPTH)
        fail(cx, node.loc, "statements and bindings are nested more than %d deep", MAX_STMT_DEPTH);
    return ctx_copy(cx, &node, 1, sizeof node);
}

Stmt with_body(Ctx *cx, Stmt s, Stmt body)
{
    struct StmtNode node = *s;
    node.body = body;
    return body == s->body ? s : make_stmt(cx, node);
}

Stmt nothing(Ctx *cx)
{
    return seq(cx, (Stmts){0});
}

bool is_nothing(Stmt s)
{
    return s->kind == STMT_SEQ && s->seq.count == 0;
}

Stmt seq_from(Ctx *cx, const Stmt *items, int count)
{
    return seq(cx, (Stmts){(Stmt *)items, count, 0});
}

Stmt seq(Ctx *cx, Stmts items)
{
    return make_stmt(cx, (struct StmtNode){.kind = STMT_SEQ, .seq = items});
}

Stmts children_of(Ctx *cx, Stmt s)
{
    return s->kind == STMT_SEQ ? s->seq : (Stmts){(Stmt *)ctx_copy(cx, (const void *)&s, 1, sizeof(Stmt)), 1, 0};
}

static Stmt loop_from_zero(Ctx *cx, LoopKind kind, Axis axis, Expr var, Expr extent, Stmt body)
{
    Expr zero = constant(cx, var->type, 0);
    return make_stmt(cx, (struct StmtNode){.kind = STMT_FOR, .body = body, .loop = {kind, axis, var, zero, extent}});
}

Stmt for_loop(Ctx *cx, LoopKind kind, Expr var, Expr extent, Stmt body)
{
    return loop_from_zero(cx, kind, AXIS_BLOCK_X, var, extent, body);
}

Stmt bound_loop(Ctx *cx, Axis axis, Expr var, Expr extent, Stmt body)
{
    return loop_from_zero(cx, LOOP_BOUND, axis, var, extent, body);
}

Stmt if_else(Ctx *cx, Expr condition, Stmt body, Stmt otherwise)
{
    check_condition(cx, cx->here, condition);
    if (is_int(condition))
        return condition->integer ? body : otherwise ? otherwise : nothing(cx);
    return make_stmt(cx, (struct StmtNode){.kind = STMT_IF, .body = body, .branch = {condition, otherwise}});
}

Stmt guarded(Ctx *cx, Expr condition, Stmt body)
{
    return if_else(cx, condition, body, NULL);
}

Stmt let(Ctx *cx, Expr var, Expr value, Stmt body)
{
    return make_stmt(cx, (struct StmtNode){.kind = STMT_LET, .body = body, .let = {var, value, false}});
}

Stmt allocate(Ctx *cx, Buffer buffer, Stmt body)
{
    return make_stmt(cx, (struct StmtNode){.kind = STMT_ALLOC, .body = body, .alloc = buffer});
}

Stmt store(Ctx *cx, Buffer buffer, Exprs indices, Expr value)
{
    return make_stmt(cx, (struct StmtNode){.kind = STMT_STORE, .store = {buffer, indices, value}});
}

Stmt evaluate(Ctx *cx, Expr call)
{
    return make_stmt(cx, (struct StmtNode){.kind = STMT_EVAL, .eval = call});
}

Stmt tile(Ctx *cx, TileOp op, Group group, Stmt body)
{
    return make_stmt(cx, (struct StmtNode){.kind = STMT_TILE, .body = body, .tile = {op, group}});
}

Stmt barrier(Ctx *cx)
{
    return make_stmt(cx, (struct StmtNode){.kind = STMT_BARRIER});
}

bool is_bound_loop(Stmt s)
{
    return s->kind == STMT_FOR && s->loop.kind == LOOP_BOUND;
}

bool is_grid_loop(Stmt s)
{
    return is_bound_loop(s) && s->loop.axis <= AXIS_BLOCK_Z;
}

bool is_barrier(Stmt s)
{
    return s->kind == STMT_BARRIER;
}

bool is_copy_or_mma(Stmt s)
{
    return s->kind == STMT_TILE && (s->tile.op == TILE_COPY || s->tile.op == TILE_MMA);
}

bool is_scheduled(Ctx *cx, const Func *func)
{
    return int_attr(cx, func->attrs, "tir.is_scheduled", 0) || find_stmt(cx, func->body, is_bound_loop);
}
