#include "api/specialize.h"

#include "api/arguments.h"
#include "ir/script/script.h"
#include "ir/walk.h"

#include <inttypes.h>
#include <string.h>

static Expr find_variable(Ctx *cx, const Func *func, const char *name)
{
    EACH (symbol, func->symbols)
        if (strcmp((*symbol)->name, name) == 0)
            return *symbol;
    EACH (param, func->params)
        if (param->var && strcmp(param->var->name, name) == 0)
            return param->var;
    fail(cx, NO_LOC, "%s has no symbolic size or scalar parameter named %s", func->name, name);
}

Map resolve_constants(Ctx *cx, const Func *func, const tirc_setting *constants, size_t count)
{
    Map values = {0};
    for (size_t i = 0; i < count; i++) {
        Expr var = find_variable(cx, func, constants[i].name);
        Argument number = number_argument(constants[i].value);
        int64_t bits = symbol_value(cx, (PlanSymbol){.name = var->name, .type = var->type}, &number);
        Expr value = value_constant(cx, var->type, value_from_bits(var->type, (uint64_t)bits));
        if (map_get(&values, var) && map_get(&values, var) != value)
            fail(cx, NO_LOC, "%s is given two different values", var->name);
        map_put(cx, &values, var, value);
    }
    return values;
}

typedef struct {
    Rewriter rw;
    const Map *constants;
    Map buffers;
} Specializer;

static Expr specialize_expr(Rewriter *rw, Expr e)
{
    Expr value = map_get(((Specializer *)rw)->constants, e);
    if (value || !is_signed(e->type) || (e->op != OP_ADD && e->op != OP_SUB && e->op != OP_MUL))
        return value ? value : rewrite_operands(rw, e);
    /* Folding would wrap, where a launch with these sizes is refused. */
    Exprs operands = rewrite_exprs(rw, operands_of(e));
    Expr result = with_operands(rw->cx, e, operands.at);
    if (is_int(result) && is_int(operands.at[0]) && is_int(operands.at[1]) &&
        binary(rw->cx, e->op, cast(rw->cx, TYPE(I64), operands.at[0]), cast(rw->cx, TYPE(I64), operands.at[1]))
                ->integer != result->integer)
        fail(rw->cx, rw->cx->here, "%s overflows %s: declare the sizes as T.int64()", print_expr(rw->cx, e),
             scalar_name(e->type.scalar));
    return result;
}

static void refuse_negative(Ctx *cx, Buffer buffer, Exprs values, const char *what)
{
    EACH (value, values)
        if (is_int(*value) && (*value)->integer < 0)
            fail(cx, buffer->loc, "%s would have the negative %s %" PRId64, buffer->name, what, (*value)->integer);
}

static Buffer specialize_buffer(Rewriter *rw, Buffer buffer)
{
    Map *buffers = &((Specializer *)rw)->buffers;
    Buffer result = map_get(buffers, buffer);
    if (result)
        return result;
    struct BufferNode node = *buffer;
    node.shape = rewrite_exprs(rw, buffer->shape);
    node.strides = rewrite_exprs(rw, buffer->strides);
    refuse_negative(rw->cx, buffer, node.shape, "extent");
    refuse_negative(rw->cx, buffer, node.strides, "stride");
    bool is_same = same_exprs(node.shape, buffer->shape) && same_exprs(node.strides, buffer->strides);
    result = is_same ? buffer : new_buffer(rw->cx, node);
    map_put(rw->cx, buffers, buffer, result);
    return result;
}

const Func *specialize(Ctx *cx, const Func *func, const Map *constants)
{
    if (!constants->entries.count)
        return func;
    Specializer state = {.rw = {.cx = cx, .expr = specialize_expr, .buffer = specialize_buffer},
                         .constants = constants};
    Func *result = NEW(cx, Func);
    *result = (Func){.name = func->name, .attrs = func->attrs, .loc = func->loc};
    EACH (param, func->params) {
        if (param->buffer)
            PUSH(cx, &result->params, (Param){.buffer = specialize_buffer(&state.rw, param->buffer)});
        else if (!map_get(constants, param->var))
            PUSH(cx, &result->params, *param);
    }
    EACH (symbol, func->symbols)
        if (!map_get(constants, *symbol))
            PUSH(cx, &result->symbols, *symbol);
    result->body = rewrite_stmt(&state.rw, func->body);
    return result;
}

const Func *with_constant_buffers(Ctx *cx, const Func *func, const char *const *names, size_t count)
{
    if (!count)
        return func;
    const AttrValue *marked = find_attr(func->attrs, ATTR_CONSTANT_BUFFERS);
    AttrValue all = marked ? *marked : (AttrValue){0};
    all.list.capacity = 0;
    for (size_t i = 0; i < count; i++)
        PUSH(cx, &all.list, (AttrValue){.string = names[i]});
    Func *result = ctx_copy(cx, func, 1, sizeof *func);
    result->attrs = with_attr(cx, func->attrs, ATTR_CONSTANT_BUFFERS, all);
    return result;
}
