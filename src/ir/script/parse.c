/* The parser's entry points, and a function's signature. */
#include "ir/script/script.h"
#include "ir/script/views.h"

/* Whether it is `T.int64()`, or a tuple of such. */
static bool is_new_symbol(Elaborator *el, const Node *value)
{
    if (value->kind == NODE_TUPLE) {
        EACH (kid, value->kids)
            if (!is_new_symbol(el, *kid))
                return false;
        return value->kids.count > 0;
    }
    const char *name = value->kind == NODE_CALL ? builtin_name(el, value->kids.at[0]) : NULL;
    DType type = TYPE(VOID);
    if (name && parse_type(name, &type))
        return value->kids.count == 1 ||
               (value->kids.at[1]->kind == NODE_KEYWORD && same_text(value->kids.at[1]->text, "is_size_var"));
    return name && has_word("Var SizeVar var", name);
}

/* The signature may quote symbols that the body declares, so those lines come first. Gives the other lines. */
static Lines declare_symbols(Elaborator *el, Lines body)
{
    Lines rest = {0};
    EACH (line, body) {
        el->cx->here = (*line)->loc;
        if ((*line)->kind == LINE_ASSIGN && is_new_symbol(el, (*line)->value))
            elaborate_assignment(el, *line);
        else
            PUSH(el->cx, &rest, *line);
    }
    return rest;
}

static bool is_buffer_type(Elaborator *el, const Node *annotation)
{
    bool has_arguments = annotation->kind == NODE_CALL || annotation->kind == NODE_SUBSCRIPT;
    const char *callee = builtin_name(el, has_arguments ? annotation->kids.at[0] : annotation);
    if (callee && same_text(callee, "Buffer") && !has_arguments)
        fail(el->cx, annotation->loc, "T.Buffer needs a shape and a type, as in T.Buffer((128, 64), \"float32\")");
    return callee && same_text(callee, "Buffer");
}

/* T.Buffer[...] is an older spelling of the call. */
static Item declare_buffer(Elaborator *el, const Line *line, Param *param)
{
    line->annotation->kind = NODE_CALL;
    Item item = eval_head(el, line->annotation, line->targets.at[0], USE_VALUE);
    param->buffer = item.view->buffer;
    return item;
}

Expr scalar_parameter(Elaborator *el, const char *name, DType type)
{
    if (type.lanes != 1 || type_kind(type) == KIND_NONE)
        fail(el->cx, el->cx->here, "the parameter '%s' must be a buffer or a scalar, not %s", name,
             type_name(type).text);
    return is_float(type) ? new_data_var(el->cx, name, type) : new_var(el->cx, name, type);
}

static Item declare_scalar_or_handle(Elaborator *el, const Line *line, Param *param)
{
    const char *name = line->targets.at[0]->text;
    DType type = eval_annotation(el, line->annotation);
    if (type.scalar == SCALAR_POINTER)
        return (Item){ITEM_HANDLE, .param = param};
    param->var = scalar_parameter(el, name, type);
    return expr_item(param->var);
}

static void declare_params(Elaborator *el, Lines params)
{
    Map seen = {0};
    EACH (line, params) {
        const char *name = (*line)->targets.at[0]->text;
        if (map_get(&seen, name))
            fail(el->cx, (*line)->loc, "two parameters are named '%s'", name);
        map_put(el->cx, &seen, name, name);
        PUSH(el->cx, &el->func->params, (Param){0});
    }
    /* Scalars first, since any buffer's shape may use them; buffers' names last, since they may hide T or a constant.
     */
    Item *items = NEW_ARRAY(el->cx, Item, params.count);
    for (int i = 0; i < params.count; i++) {
        el->cx->here = params.at[i]->loc;
        if (!is_buffer_type(el, params.at[i]->annotation))
            items[i] = declare_scalar_or_handle(el, params.at[i], &el->func->params.at[i]);
        if (items[i].kind == ITEM_EXPR)
            bind_name(el, params.at[i]->targets.at[0]->text, items[i]);
    }
    for (int i = 0; i < params.count; i++)
        if (items[i].kind == ITEM_NONE)
            items[i] = declare_buffer(el, params.at[i], &el->func->params.at[i]);
    for (int i = 0; i < params.count; i++)
        bind_name(el, params.at[i]->targets.at[0]->text, items[i]);
}

static void finish_signature(Elaborator *el, Lines params)
{
    Func *func = el->func;
    for (int i = 0; i < params.count; i++)
        if (!func->params.at[i].buffer && !func->params.at[i].var)
            fail(el->cx, params.at[i]->loc, "the parameter '%s' is a T.handle that no T.match_buffer describes",
                 params.at[i]->targets.at[0]->text);
    EACH (symbol, el->symbols)
        if (!map_get(&el->unbound_symbols, *symbol))
            PUSH(el->cx, &func->symbols, *symbol);
}

static const Func *elaborate_function(Elaborator *el, Definition definition)
{
    Func *func = el->func = NEW(el->cx, Func);
    *func = (Func){.name = definition.name, .loc = definition.loc};
    EACH (name, definition.type_params)
        bind_name(el, (*name)->text, (Item){ITEM_NEW_SYMBOL, .type = TYPE(I64)});
    find_reassignments(el, definition.body);
    Lines body = declare_symbols(el, definition.body);
    declare_params(el, definition.params);

    Frame *frame = NEW(el->cx, Frame);
    push_frame(el, frame);
    open_root_block(el);
    elaborate_lines(el, body);
    el->cx->here = definition.loc;
    func->body = close_root_block(el, frame->block, pop_frame(el));
    finish_signature(el, definition.params);
    return func;
}

const Func *parse_script(Ctx *cx, Bytes source, const char *name)
{
    NameTable names = {0};
    const FoundFunction *found = pick_function(cx, find_functions(cx, &names, source), name);
    Elaborator el = {.cx = cx, .names = &names, .alias = found->alias, .outside = found->from};
    Loc here = cx->here;
    const Func *func = elaborate_function(&el, parse_definition(cx, &names, found->start));
    cx->here = here;
    return func;
}

Names list_functions(Ctx *cx, Bytes source)
{
    FoundFunctions functions = find_functions(cx, &(NameTable){0}, source);
    Names paths = {0};
    EACH (function, functions)
        PUSH(cx, &paths, function->path);
    return paths;
}

Expr parse_expr(Ctx *cx, const char *source, Exprs vars)
{
    NameTable names = {0};
    Elaborator el = {.cx = cx, .names = &names, .alias = "T."};
    EACH (var, vars)
        bind_name(&el, intern_name(cx, &names, (*var)->name), expr_item(*var));
    return as_expr(&el, eval(&el, parse_expression_text(cx, &names, source, (Loc){1, 1})));
}
