/* Assignments, which name a value, declare a local variable or store. */
#include "ir/script/views.h"

/* What an annotation says: `x: T.float32`, `x: T.let[T.float32]`, `x: T.let` or `x: T.data[T.int32]`. */
typedef struct {
    bool is_present, has_type, is_immutable, is_data;
    DType type;
} Declared;

static Declared read_annotation(Elaborator *el, const Node *node)
{
    Declared declared = {.is_present = node != NULL};
    if (!node)
        return declared;
    bool has_argument = node->kind == NODE_SUBSCRIPT && node->kids.count == 2;
    const char *name = builtin_name(el, has_argument ? node->kids.at[0] : node);
    declared.is_data = name && same_text(name, "data");
    declared.is_immutable = declared.is_data || (name && same_text(name, "let"));
    declared.has_type = has_argument || !declared.is_immutable;
    if (declared.has_type)
        declared.type = eval_annotation(el, has_argument && declared.is_immutable ? node->kids.at[1] : node);
    return declared;
}

static void declare_scalar(Elaborator *el, const Node *target, Item item, Declared declared)
{
    Expr value = declared.has_type ? as_converted(el, item, declared.type) : as_expr(el, item);
    if (target->is_reassigned && declared.is_immutable)
        fail(el->cx, target->loc, "'%s' is a T.let, but is assigned again", target->text);
    if (!target->is_reassigned) {
        bind_name(el, target->text, expr_item(open_let(el, target->text, value, value->is_data || declared.is_data)));
        return;
    }
    const View *view = owner_view(
        el, (struct BufferNode){.name = target->text, .type = value->type, .scope = SCOPE_LOCAL, .loc = target->loc});
    open_stmt(el, (struct StmtNode){.kind = STMT_ALLOC, .alloc = view->buffer});
    emit(el, store_view(el, view, (Exprs){0}, expr_item(value)));
    bind_name(el, target->text, (Item){ITEM_MUTABLE, .view = view});
}

static const Item *mutable_named(const Elaborator *el, const Node *target)
{
    const Item *known = target->reassigns ? map_get(&el->scope.current, target->text) : NULL;
    return known && known->kind == ITEM_MUTABLE ? known : NULL;
}

static void reassign(Elaborator *el, const View *scalar, Item item)
{
    /* After `total = 0`, Python would let `total += x` make it a float. */
    if (is_float(as_expr(el, item)->type) && !is_float(scalar->type))
        fail(el->cx, el->cx->here, "'%s' is %s from its first value, but is given a float; cast one of the two",
             scalar->name, type_name(scalar->type).text);
    emit(el, store_view(el, scalar, (Exprs){0}, item));
}

/* find_reassignments cannot know which branch is kept, so this would hide the name instead of changing its value. */
static void refuse_changing_from_kept_branch(Elaborator *el, const Node *target)
{
    const Frame *home = map_get(&el->from_kept_branches, map_get(&el->scope.current, target->text));
    if (home && home != el->frame)
        fail(el->cx, target->loc,
             "'%s' is first assigned inside an `if`; to change it here, assign it before that `if`", target->text);
}

static void assign_name(Elaborator *el, const Node *target, Item item, Declared declared)
{
    const Item *known = mutable_named(el, target);
    bool is_literal = is_python_number(item) || item.kind == ITEM_BOOL;
    bool is_scalar = is_literal || is_expr_item(item) || declared.is_immutable;
    if (is_keyword(target->text))
        fail(el->cx, target->loc, "cannot assign to %s", target->text);
    if (!known && (is_literal || item.kind == ITEM_EXPR) && !declared.is_present)
        refuse_changing_from_kept_branch(el, target);
    if (known && is_scalar)
        reassign(el, known->view, item);
    else if (el->frame && is_scalar && (item.kind == ITEM_EXPR || declared.is_present || target->is_reassigned))
        declare_scalar(el, target, item, declared);
    else if (target->is_reassigned)
        fail(el->cx, target->loc, "'%s' is assigned again, which only a number can be", target->text);
    else
        bind_name(el, target->text, item);
}

static Items unpack(Elaborator *el, const Node *target, Item item)
{
    Items items = spread(el, item);
    if (items.count != target->kids.count)
        fail(el->cx, target->loc, "%d names are given %d value%s", target->kids.count, items.count,
             items.count == 1 ? "" : "s");
    return items;
}

/* Reads memory now, before the stores of the same statement change it. */
static Item snapshot(Elaborator *el, const Node *target, Item item)
{
    if (target->kind == NODE_TUPLE) {
        Items items = unpack(el, target, item), values = {0};
        for (int i = 0; i < items.count; i++)
            PUSH(el->cx, &values, snapshot(el, target->kids.at[i], items.at[i]));
        return tuple_item(el, values);
    }
    if (!is_expr_item(item) || !item.expr->reads_memory)
        return item;
    return expr_item(open_let(el, "value", item.expr, true));
}

static bool stores_to(const Elaborator *el, const Node *target)
{
    bool stores = target->kind == NODE_SUBSCRIPT || mutable_named(el, target);
    for (int i = 0; target->kind == NODE_TUPLE && i < target->kids.count; i++)
        stores |= stores_to(el, target->kids.at[i]);
    return stores;
}

static void assign(Elaborator *el, const Node *target, Item item, Declared declared)
{
    if (target->kind == NODE_NAME) {
        assign_name(el, target, item, declared);
    } else if (target->kind == NODE_TUPLE) {
        Items items = unpack(el, target, item);
        for (int i = 0; i < items.count; i++)
            assign(el, target->kids.at[i], items.at[i], declared);
    } else if (target->kind == NODE_SUBSCRIPT && el->frame) {
        emit(el, store_subscript(el, target, item));
    } else {
        fail(el->cx, target->loc, "only a name or a buffer's element can be assigned to");
    }
}

/* In `a, b = f(), g()` each call is a statement's head. */
static Item eval_assigned(Elaborator *el, const Node *value, const Node *target)
{
    if (value->kind != NODE_TUPLE || target->kind != NODE_TUPLE || value->kids.count != target->kids.count)
        return eval_head(el, value, target, USE_STATEMENT);
    Items items = {0};
    for (int i = 0; i < value->kids.count; i++)
        PUSH(el->cx, &items, eval_assigned(el, value->kids.at[i], target->kids.at[i]));
    return tuple_item(el, items);
}

void elaborate_assignment(Elaborator *el, const Line *line)
{
    const Node *first = line->targets.at[0];
    if (line->kind == LINE_UPDATE && first->kind == NODE_NAME && !mutable_named(el, first)) {
        eval(el, first);
        fail(el->cx, first->loc, "'%s' cannot be changed: only a buffer or an assigned scalar can", first->text);
    }
    Declared declared = read_annotation(el, line->annotation);
    Item item = eval_assigned(el, line->value, first);
    bool stores_several = line->targets.count > 1 || (first->kind == NODE_TUPLE && stores_to(el, first));
    for (int i = 0; el->frame && stores_several && i < line->targets.count; i++)
        item = snapshot(el, line->targets.at[i], item);
    EACH (target, line->targets)
        assign(el, *target, item, declared);
}

void bind_target(Elaborator *el, const Node *target, Item item)
{
    if (target->kind == NODE_NAME) {
        bind_name(el, target->text, item);
    } else if (target->kind == NODE_TUPLE) {
        Items items = unpack(el, target, item);
        for (int i = 0; i < items.count; i++)
            bind_target(el, target->kids.at[i], items.at[i]);
    } else {
        fail(el->cx, target->loc, "expected a name");
    }
}
