/* Finds the builtin that a call names, and hands it its arguments. */
#include "ir/script/elaborate.h"

#include <string.h>

static const Builtin *find_builtin(Call *call)
{
    static const Builtin *const tables[] = {block_builtins, loop_builtins, value_builtins,   buffer_builtins,
                                            tile_builtins,  wmma_builtins, external_builtins};
    for (int i = 0; i < COUNT_OF(tables); i++)
        for (const Builtin *builtin = tables[i]; builtin->names; builtin++) {
            call->variant = word_position(builtin->names, call->name);
            if (call->variant >= 0)
                return builtin;
        }
    return NULL;
}

static Op find_operation(const char *name)
{
    static const struct {
        const char *names;
        Op op;
    } aliases[] = {
        {"FloorDiv indexdiv", OP_FLOORDIV},
        {"FloorMod indexmod", OP_FLOORMOD},
        {"Mod", OP_TRUNCMOD},
        {"Min", OP_MIN},
        {"Max", OP_MAX},
        {"fabs", OP_ABS},
        {"nearbyint", OP_ROUND},
        {"power", OP_POW},
        {"div", OP_DIV},
        {"all", OP_AND},
        {"any", OP_OR},
    };
    for (Op op = 0; op < OP_COUNT; op++)
        if (op_info(op)->takes != TAKES_SPECIAL && same_text(op_info(op)->name, name))
            return op;
    for (int i = 0; i < COUNT_OF(aliases); i++)
        if (has_word(aliases[i].names, name))
            return aliases[i].op;
    return OP_COUNT;
}

static void split_arguments(Elaborator *el, const Node *node, Call *call)
{
    int first_keyword = 1;
    while (first_keyword < node->kids.count && node->kids.at[first_keyword]->kind != NODE_KEYWORD)
        first_keyword++;
    call->positional = (Nodes){node->kids.at + 1, first_keyword - 1, 0};
    call->keywords = (Nodes){node->kids.at + first_keyword, node->kids.count - first_keyword, 0};
    EACH (keyword, call->keywords)
        if ((*keyword)->kind != NODE_KEYWORD)
            fail(el->cx, (*keyword)->loc, "an argument without a name follows one with a name");
}

static const char *spelling(Ctx *cx, const Call *call)
{
    return call->name[0] == '.' || same_text(call->name, "range") ? call->name : format_text(cx, "T.%s", call->name);
}

static void accept_parameters(Elaborator *el, Call *call, const char *parameters)
{
    Ctx *cx = el->cx;
    int most = parameters[0] != '\0';
    for (const char *at = parameters; *at; at++)
        most += *at == ' ';
    call->parameters = parameters;
    if (call->positional.count > most && !strchr(parameters, '*'))
        fail(cx, cx->here, "%s takes at most %d arguments, not %d", spelling(cx, call), most, call->positional.count);
    EACH (keyword, call->keywords) {
        const char *name = (*keyword)->text;
        int position = word_position(parameters, name);
        /* Older dialects repeat the result's type on most calls. */
        if (position < 0 && !has_word("dtype span", name))
            fail(cx, (*keyword)->loc, "%s has no argument '%s'", spelling(cx, call), name);
        bool is_repeated = position >= 0 && position < call->positional.count && !same_text(name, "dtype");
        for (Node **earlier = call->keywords.at; earlier != keyword; earlier++)
            is_repeated |= (*earlier)->text == name;
        if (is_repeated)
            fail(cx, (*keyword)->loc, "%s is given '%s' twice", spelling(cx, call), name);
    }
}

static void check_usage(Elaborator *el, const Node *node, const Call *call, Usage usage)
{
    static const char *const places[] = {
        [USE_STATEMENT] = "as a statement of a kernel", [USE_WITH] = "after 'with'", [USE_FOR] = "after 'for ... in'"};
    if (usage != USE_VALUE && usage != call->usage && !(usage == USE_STATEMENT && call->usage == USE_WITH))
        fail(el->cx, node->loc, "%s can only stand %s", spelling(el->cx, call), places[usage]);
}

static void name_callee(Elaborator *el, const Node *callee, Call *call)
{
    call->name = builtin_name(el, callee);
    if (call->name)
        return;
    call->self = eval(el, callee->kind == NODE_ATTRIBUTE ? callee->kids.at[0] : callee);
    if (call->self.kind == ITEM_STRING || call->self.kind == ITEM_TUPLE || call->self.kind == ITEM_DICT)
        fail_metaprogramming(el->cx, callee->loc, "a method of a string, a list or a dictionary");
    if (callee->kind == NODE_ATTRIBUTE)
        call->name = format_text(el->cx, ".%s", callee->text);
    else if (call->self.kind == ITEM_TYPE)
        call->name = type_text(el->cx, call->self.type);
    else
        fail(el->cx, callee->loc, "calling a Python function is metaprogramming, which tirc does not run");
}

static _Noreturn void fail_unknown(Ctx *cx, const Call *call)
{
    if (after_prefix(call->name, "ptx") || after_prefix(call->name, "cuda") || after_prefix(call->name, "metal"))
        fail(cx, cx->here, "T.%s is a raw intrinsic, which tirc does not accept", call->name);
    fail(cx, cx->here, "%s is not supported", spelling(cx, call));
}

Item eval_call(Elaborator *el, const Node *node)
{
    Call call = {.usage = el->head.call == node && el->frame ? el->head.usage : USE_VALUE};
    DType type = TYPE(VOID);
    name_callee(el, node->kids.at[0], &call);
    split_arguments(el, node, &call);
    if (parse_type(call.name, &type)) {
        accept_parameters(el, &call, type.scalar == SCALAR_POINTER ? "dtype storage_scope" : "expr is_size_var");
        return construct_value(el, &call, type);
    }
    const Builtin *builtin = find_builtin(&call);
    if (builtin) {
        check_usage(el, node, &call, builtin->usage);
        accept_parameters(el, &call, builtin->parameters);
        return builtin->run(el, &call);
    }
    Op op = find_operation(call.name);
    if (op == OP_COUNT)
        fail_unknown(el->cx, &call);
    accept_parameters(el, &call, "*");
    return call_operation(el, &call, op);
}

const Node *optional_node(const Call *call, const char *parameter)
{
    int position = word_position(call->parameters, parameter);
    const Node *node = position >= 0 && position < call->positional.count ? call->positional.at[position] : NULL;
    EACH (keyword, call->keywords)
        if (!node && same_text((*keyword)->text, parameter))
            node = (*keyword)->kids.at[0];
    return node && node->kind == NODE_NAME && same_text(node->text, "None") ? NULL : node;
}

const Node *required_node(Elaborator *el, const Call *call, const char *parameter)
{
    const Node *node = optional_node(call, parameter);
    if (!node)
        fail(el->cx, el->cx->here, "%s needs its argument '%s'", spelling(el->cx, call), parameter);
    return node;
}

Item optional(Elaborator *el, const Call *call, const char *parameter)
{
    const Node *node = optional_node(call, parameter);
    return node ? eval(el, node) : NO_ITEM;
}

Item required(Elaborator *el, const Call *call, const char *parameter)
{
    return eval(el, required_node(el, call, parameter));
}

Items optional_items(Elaborator *el, const Call *call, const char *parameter)
{
    Item item = optional(el, call, parameter);
    return item.kind == ITEM_NONE ? (Items){0} : spread(el, item);
}

DType optional_dtype(Elaborator *el, const Call *call, DType otherwise)
{
    Item type = optional(el, call, "dtype");
    return type.kind == ITEM_NONE ? otherwise : as_type(el, type);
}

Nodes rest_nodes(const Call *call)
{
    int first = word_position(call->parameters, "*");
    return first < call->positional.count ? (Nodes){call->positional.at + first, call->positional.count - first, 0}
                                          : (Nodes){0};
}

Items rest_items(Elaborator *el, const Call *call)
{
    return eval_all(el, rest_nodes(call));
}

Attrs annotations_of(Elaborator *el, const Call *call)
{
    Item annotations = optional(el, call, "annotations");
    return annotations.kind == ITEM_NONE ? (Attrs){0} : as_attrs(el, annotations, (Attrs){0});
}
