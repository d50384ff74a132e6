/* The builder's calls that give sizes, buffers and expressions. */
#include "api/builder.h"

#include <string.h>

static tirc_buffer as_buffer_handle(tirc_expr handle)
{
    return (tirc_buffer){handle.origin, handle.bits};
}

/* Settings and constants find it by this name, so the script must be able to keep it. */
static const char *exact_name(tirc_builder *b, const char *name)
{
    if (!same_text(declare_name(&b->signature, name, name), name))
        fail(&b->cx, b->cx.here, "the name \"%.60s\" is taken, reserved or not an identifier", name);
    return name;
}

static Item declare_size(tirc_builder *b, const Item *args)
{
    Expr size = new_var(&b->cx, exact_name(b, args[0].string), TYPE(I64));
    PUSH(&b->cx, &b->el.func->symbols, size);
    return expr_item(size);
}

tirc_expr tirc_size(tirc_builder *builder, const char *name)
{
    return BUILD(builder, declare_size, PASS_TEXT(name));
}

static Item declare_scalar_param(tirc_builder *b, const Item *args)
{
    Expr var = scalar_parameter(&b->el, exact_name(b, args[0].string), as_type(&b->el, args[1]));
    PUSH(&b->cx, &b->el.func->params, (Param){.var = var});
    return expr_item(var);
}

tirc_expr tirc_scalar_param(tirc_builder *builder, const char *name, const char *type)
{
    return BUILD(builder, declare_scalar_param, PASS_TEXT(name), PASS_TEXT(type));
}

static Item declare_buffer_param(tirc_builder *b, const Item *args)
{
    const char *name = declare_name(&b->signature, args[0].string, args[0].string);
    Frame *body = b->el.frame;
    b->el.frame = NULL; /* as in a signature */
    Item buffer = call_as_script(b, name, "Buffer", USE_VALUE, ITEMS(args[2], args[1], NO_ITEM, args[3]));
    b->el.frame = body;
    PUSH(&b->cx, &b->el.func->params, (Param){.buffer = buffer.view->buffer});
    return buffer;
}

tirc_buffer tirc_buffer_param(tirc_builder *builder, const char *name, const char *type, tirc_exprs shape)
{
    return as_buffer_handle(BUILD(builder, declare_buffer_param, PASS_TEXT(name), PASS_TEXT(type), PASS_LIST(shape)));
}

tirc_buffer tirc_strided_param(tirc_builder *builder, const char *name, const char *type, tirc_exprs shape,
                               tirc_exprs strides)
{
    return as_buffer_handle(
        BUILD(builder, declare_buffer_param, PASS_TEXT(name), PASS_TEXT(type), PASS_LIST(shape), PASS_LIST(strides)));
}

static Item declare_intermediate(tirc_builder *b, const Item *args)
{
    Items description = ITEMS(args[2], args[1], NO_ITEM, NO_ITEM, NO_ITEM, args[3]);
    return call_as_script(b, args[0].string, "alloc_buffer", USE_STATEMENT, description);
}

tirc_buffer tirc_intermediate(tirc_builder *builder, const char *name, const char *type, tirc_exprs shape,
                              const char *memory)
{
    return as_buffer_handle(
        BUILD(builder, declare_intermediate, PASS_TEXT(name), PASS_TEXT(type), PASS_LIST(shape), PASS_TEXT(memory)));
}

static Item read_buffer(tirc_builder *b, const Item *args)
{
    const View *view = as_view(&b->el, args[0]);
    return expr_item(load_view(&b->el, view, as_indices(&b->el, view, *args[1].items)));
}

tirc_expr tirc_read(tirc_builder *builder, tirc_buffer buffer, tirc_exprs indices)
{
    return BUILD(builder, read_buffer, PASS_BUFFER(buffer), PASS_LIST(indices));
}

static Item apply_symbol(tirc_builder *b, const Item *args)
{
    const Operator *infix = operator_spelled(args[0].string, strlen(args[0].string));
    if (!infix)
        fail(&b->cx, b->cx.here, "\"%.60s\" is not an operator", args[0].string);
    return apply_binary(&b->el, infix->op, args[1 + infix->swaps], args[2 - infix->swaps]);
}

tirc_expr tirc_infix(tirc_builder *builder, tirc_expr left, const char *symbol, tirc_expr right)
{
    return BUILD(builder, apply_symbol, PASS_TEXT(symbol), PASS_EXPR(left), PASS_EXPR(right));
}

/* The operands are a list, or the arguments that follow the function's name. */
static Item apply_function(tirc_builder *b, const Item *args)
{
    Items operands = args[2].kind == ITEM_NONE ? spread(&b->el, args[1]) : (Items){(Item *)args + 1, 2, 0};
    Item value = call_as_script(b, NULL, args[0].string, USE_VALUE, operands);
    if (!is_expr_item(value) && !is_python_number(value) && value.kind != ITEM_BOOL)
        fail_item(&b->el, value, "a function that gives a value");
    return value;
}

tirc_expr tirc_apply(tirc_builder *builder, const char *function, tirc_exprs operands)
{
    return BUILD(builder, apply_function, PASS_TEXT(function), PASS_LIST(operands));
}

tirc_expr tirc_cast(tirc_builder *builder, const char *type, tirc_expr value)
{
    return BUILD(builder, apply_function, PASS_TEXT("Cast"), PASS_TEXT(type), PASS_EXPR(value));
}

tirc_expr tirc_reinterpret(tirc_builder *builder, const char *type, tirc_expr value)
{
    return BUILD(builder, apply_function, PASS_TEXT("reinterpret"), PASS_TEXT(type), PASS_EXPR(value));
}

tirc_expr tirc_lowest(tirc_builder *builder, const char *type)
{
    return BUILD(builder, apply_function, PASS_TEXT("min_value"), PASS_TEXT(type));
}

tirc_expr tirc_highest(tirc_builder *builder, const char *type)
{
    return BUILD(builder, apply_function, PASS_TEXT("max_value"), PASS_TEXT(type));
}
