/* Evaluates expressions. */
#include "ir/script/views.h"

enum { MAX_DOTS = 8 };

static Item eval_name(Elaborator *el, const char *name)
{
    const Item *item = find_name(el, name);
    if (item)
        return item->kind == ITEM_MUTABLE ? expr_item(load_view(el, item->view, (Exprs){0})) : *item;
    int position = word_position("False True None", name);
    if (position >= 0)
        return position == 2 ? NO_ITEM : bool_item(position);
    if (!el->declares_symbols &&
        has_word("dict enumerate eval getattr list map reversed sorted str sum tuple zip", name))
        fail_metaprogramming(el->cx, el->cx->here, format_text(el->cx, "'%s'", name));
    if (!el->declares_symbols)
        fail(el->cx, el->cx->here, "'%s' is not defined", name);
    bind_name(el, name, (Item){ITEM_NEW_SYMBOL, .type = TYPE(I32)});
    return eval_name(el, name);
}

static const char *dotted_name(Elaborator *el, const Node *node, int dots)
{
    if (node->kind == NODE_NAME)
        return map_get(&el->scope.current, node->text) ? NULL : node->text;
    const char *prefix =
        node->kind == NODE_ATTRIBUTE && dots < MAX_DOTS ? dotted_name(el, node->kids.at[0], dots + 1) : NULL;
    return prefix ? format_text(el->cx, "%s.%s", prefix, node->text) : NULL;
}

const char *builtin_name(Elaborator *el, const Node *node)
{
    const char *const prefixes[] = {el->alias, "T.", "tir.", "tirx.", "tvm.tir.", "tvm.tirx.", "typing."};
    const char *dotted = dotted_name(el, node, 0);
    for (int i = 0; dotted && i < COUNT_OF(prefixes); i++)
        if (after_prefix(dotted, prefixes[i]))
            return after_prefix(dotted, prefixes[i]);
    return dotted && has_word("range min max abs len float TypeVar", dotted) ? dotted : NULL;
}

static Item eval_attribute(Elaborator *el, const Node *node)
{
    const char *name = builtin_name(el, node);
    DType type = TYPE(VOID);
    if (name && !parse_type(name, &type))
        fail(el->cx, node->loc, "T.%s is not supported here", name);
    if (name)
        return (Item){ITEM_TYPE, .type = type};
    Item object = eval(el, node->kids.at[0]);
    if (same_text(node->text, "dtype"))
        return string_item(
            type_text(el->cx, object.kind == ITEM_BUFFER ? object.view->type : as_expr(el, object)->type));
    return view_attribute(el, as_view(el, object), node->text);
}

static Item eval_subscript(Elaborator *el, const Node *node)
{
    Item object = eval(el, node->kids.at[0]);
    if (object.kind != ITEM_TUPLE) {
        const View *view = as_view(el, object);
        return expr_item(load_view(el, view, eval_indices(el, view, node)));
    }
    int64_t count = object.items->count;
    int64_t position = node->kids.count == 2 ? as_constant(el, eval(el, node->kids.at[1])) : count;
    if (position < -count || position >= count)
        fail(el->cx, node->loc, "this index is outside a list of %lld", (long long)count);
    return object.items->at[position < 0 ? position + count : position];
}

static Item eval_number(Elaborator *el, Number number)
{
    if (number.is_real)
        return real_item(number.real);
    if (number.integer > INT64_MAX)
        return expr_item(value_constant(el->cx, TYPE(U64), (Value){.integer = (int64_t)number.integer}));
    return int_item((int64_t)number.integer);
}

static Item eval_unary(Elaborator *el, const Node *node)
{
    const Node *kid = node->kids.at[0];
    if (node->text[0] == '-' && kid->kind == NODE_NUMBER && kid->number.integer > INT64_MAX) {
        if (kid->number.integer != (uint64_t)INT64_MIN)
            fail(el->cx, node->loc, "this constant does not fit in int64");
        return int_item(INT64_MIN);
    }
    Item operand = eval(el, kid);
    switch (node->text[0]) {
    case '+': return operand;
    case '-': return negate(el, operand);
    case '~': return apply_unary(el, OP_BIT_NOT, operand);
    default: return apply_unary(el, OP_NOT, operand);
    }
}

static Item eval_binary(Elaborator *el, const Node *node)
{
    Item left = eval(el, node->kids.at[0]);
    Item right = eval(el, node->kids.at[1]);
    bool swaps = node->infix->swaps;
    return apply_binary(el, node->infix->op, swaps ? right : left, swaps ? left : right);
}

static Item eval_ternary(Elaborator *el, const Node *node)
{
    Item condition = eval(el, node->kids.at[0]);
    if (condition.kind == ITEM_BOOL || condition.kind == ITEM_INT)
        return eval(el, node->kids.at[condition.integer ? 1 : 2]);
    Item if_true = eval(el, node->kids.at[1]);
    return expr_item(choose(el, condition, if_true, eval(el, node->kids.at[2])));
}

static Item eval_collection(Elaborator *el, const Node *node)
{
    Items *items = NEW(el->cx, Items);
    *items = eval_all(el, node->kids);
    return (Item){node->kind == NODE_DICT ? ITEM_DICT : ITEM_TUPLE, .items = items};
}

static Item eval_node(Elaborator *el, const Node *node)
{
    switch (node->kind) {
    case NODE_NAME: return eval_name(el, node->text);
    case NODE_NUMBER: return eval_number(el, node->number);
    case NODE_STRING: return string_item(node->text);
    case NODE_TUPLE:
    case NODE_DICT: return eval_collection(el, node);
    case NODE_ATTRIBUTE: return eval_attribute(el, node);
    case NODE_CALL: return eval_call(el, node);
    case NODE_SUBSCRIPT: return eval_subscript(el, node);
    case NODE_UNARY: return eval_unary(el, node);
    case NODE_BINARY: return eval_binary(el, node);
    case NODE_TERNARY: return eval_ternary(el, node);
    case NODE_LAMBDA: return (Item){ITEM_LAMBDA, .lambda = node};
    case NODE_KEYWORD:
    case NODE_SLICE: break;
    }
    fail(el->cx, node->loc, "only a buffer can be sliced");
}

Item eval(Elaborator *el, const Node *node)
{
    Loc outer = el->cx->here;
    if (++el->depth > MAX_EVAL_DEPTH)
        fail(el->cx, node->loc, "this expression is more than %d operations deep", MAX_EXPR_DEPTH);
    el->cx->here = node->loc;
    Item item = eval_node(el, node);
    el->cx->here = outer;
    el->depth--;
    return item;
}

Items eval_all(Elaborator *el, Nodes nodes)
{
    Items items = {NEW_ARRAY(el->cx, Item, nodes.count), nodes.count, 0};
    for (int i = 0; i < nodes.count; i++)
        items.at[i] = eval(el, nodes.at[i]);
    return items;
}

DType eval_annotation(Elaborator *el, const Node *node)
{
    Item type = eval(el, node);
    return type.kind == ITEM_NEW_SYMBOL ? type.type : as_type(el, type);
}

Item eval_head(Elaborator *el, const Node *node, const Node *target, Usage usage)
{
    el->head = (Head){node, target, usage};
    return eval(el, node);
}

const char *target_name(const Elaborator *el, int position)
{
    const Node *target = el->head.target;
    if (target && target->kind == NODE_TUPLE)
        target = position < target->kids.count ? target->kids.at[position] : NULL;
    return target && target->kind == NODE_NAME ? target->text : "v";
}
