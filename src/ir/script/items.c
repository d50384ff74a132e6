/* Items, and their conversion to what a construct needs. */
#include "ir/script/views.h"

Item int_item(int64_t value)
{
    return (Item){ITEM_INT, .integer = value};
}

Item bool_item(bool value)
{
    return (Item){ITEM_BOOL, .integer = value};
}

Item real_item(double value)
{
    return (Item){ITEM_REAL, .real = value};
}

Item string_item(const char *string)
{
    return (Item){ITEM_STRING, .string = string};
}

const char *type_text(Ctx *cx, DType type)
{
    return format_text(cx, "%s", type_name(type).text);
}

Item expr_item(Expr e)
{
    return (Item){ITEM_EXPR, .expr = e};
}

Item inline_item(Expr e)
{
    return (Item){ITEM_INLINE, .expr = e};
}

Item tuple_item(Elaborator *el, Items items)
{
    return (Item){ITEM_TUPLE, .items = ctx_copy(el->cx, &items, 1, sizeof(items))};
}

Item exprs_item(Elaborator *el, Exprs list)
{
    Items items = {0};
    EACH (e, list)
        PUSH(el->cx, &items, inline_item(*e));
    return tuple_item(el, items);
}

Items spread(Elaborator *el, Item item)
{
    return item.kind == ITEM_TUPLE ? *item.items : (Items){ctx_copy(el->cx, &item, 1, sizeof(item)), 1, 0};
}

Exprs as_exprs(Elaborator *el, Items items)
{
    Exprs list = {0};
    EACH (item, items)
        PUSH(el->cx, &list, as_expr(el, *item));
    return list;
}

bool is_python_number(Item item)
{
    return item.kind == ITEM_INT || item.kind == ITEM_REAL;
}

bool is_expr_item(Item item)
{
    return item.kind == ITEM_EXPR || item.kind == ITEM_INLINE;
}

static const char *describe(Ctx *cx, Item item)
{
    switch (item.kind) {
    case ITEM_NONE: return "None";
    case ITEM_BOOL: return "a bool";
    case ITEM_INT: return "an integer";
    case ITEM_REAL: return "a float";
    case ITEM_STRING: return format_text(cx, "the string \"%.60s\"", item.string);
    case ITEM_TUPLE: return "a list";
    case ITEM_DICT: return "a dictionary";
    case ITEM_TYPE: return "a type";
    case ITEM_EXPR:
    case ITEM_INLINE: return format_text(cx, "an expression of type %s", type_name(item.expr->type).text);
    case ITEM_NEW_SYMBOL: return "a variable that has no name";
    case ITEM_BUFFER:
    case ITEM_MUTABLE: return format_text(cx, "the buffer '%s'", item.view->name);
    case ITEM_HANDLE: return "a T.handle";
    case ITEM_POINTER: return "a pointer";
    case ITEM_THREAD: return "a thread axis that is not launched here";
    case ITEM_LAMBDA: return "a lambda";
    case ITEM_REDUCER: break;
    }
    return "a reducer";
}

void fail_item(Elaborator *el, Item item, const char *wanted)
{
    fail(el->cx, el->cx->here, "expected %s, not %s", wanted, describe(el->cx, item));
}

static DType literal_type(int64_t value)
{
    return value == (int32_t)value ? TYPE(I32) : TYPE(I64);
}

Expr as_expr(Elaborator *el, Item item)
{
    switch (item.kind) {
    case ITEM_BOOL: return boolean(el->cx, item.integer);
    case ITEM_INT: return constant(el->cx, literal_type(item.integer), item.integer);
    case ITEM_REAL: return real_constant(el->cx, TYPE(F32), item.real);
    case ITEM_EXPR:
    case ITEM_INLINE: return item.expr;
    case ITEM_POINTER: return pointer_address(el, item.pointer);
    default: fail_item(el, item, "a value");
    }
}

Expr as_expr_like(Elaborator *el, Item item, DType type)
{
    if (item.kind == ITEM_INT)
        return constant(el->cx, type, item.integer);
    return item.kind == ITEM_REAL ? real_constant(el->cx, type, item.real) : as_expr(el, item);
}

Expr as_converted(Elaborator *el, Item item, DType type)
{
    return cast(el->cx, type, as_expr_like(el, item, type));
}

Expr as_condition(Elaborator *el, Item item)
{
    Expr e = as_expr(el, item);
    return is_integer(e->type) ? binary(el->cx, OP_NE, e, 0) : e;
}

static DType integer_type_of(Elaborator *el, const Item *items, int count, DType otherwise)
{
    DType type = TYPE(VOID);
    for (int i = 0; i < count; i++) {
        bool is_small_literal = items[i].kind == ITEM_INT && items[i].integer == (int32_t)items[i].integer;
        DType own = as_expr(el, items[i])->type;
        if (!is_integer(own) || own.lanes != 1)
            fail_item(el, items[i], "an integer");
        if (!is_small_literal && element_bytes(own) > element_bytes(type))
            type = own;
    }
    type = type.scalar == SCALAR_VOID ? otherwise : type;
    for (int i = 0; i < count; i++)
        if (items[i].kind == ITEM_INT && wrap_integer(type, items[i].integer) != items[i].integer)
            type = element_bytes(type) < 4 ? TYPE(I32) : TYPE(I64);
    return type;
}

static Exprs all_converted(Elaborator *el, const Item *items, int count, DType type)
{
    Exprs list = {0};
    for (int i = 0; i < count; i++)
        PUSH(el->cx, &list, as_converted(el, items[i], type));
    return list;
}

Exprs as_integers(Elaborator *el, const Item *items, int count, DType otherwise)
{
    return all_converted(el, items, count, integer_type_of(el, items, count, otherwise));
}

static bool is_always_within(Item item, DType type)
{
    if (item.kind == ITEM_INT)
        return item.integer >= integer_min(type);
    return integer_min(item.expr->type) >= integer_min(type) && integer_max(item.expr->type) <= integer_max(type);
}

Exprs as_bounds(Elaborator *el, const Item *items, int count, DType otherwise)
{
    if (!is_integer(otherwise) || otherwise.lanes != 1)
        fail(el->cx, el->cx->here, "expected an integer type, not %s", type_name(otherwise).text);
    DType type = integer_type_of(el, items, count, otherwise);
    if (element_bytes(type) < 4)
        type = TYPE(I32);
    for (int i = 0; i < count; i++)
        if (!is_always_within(items[i], type))
            type = TYPE(I64);
    return all_converted(el, items, count, type);
}

int64_t as_constant(Elaborator *el, Item item)
{
    if (item.kind == ITEM_INT || item.kind == ITEM_BOOL)
        return item.integer;
    if (!is_expr_item(item) || !is_int(item.expr))
        fail_item(el, item, "a constant integer");
    return item.expr->integer;
}

int as_count(Elaborator *el, Item item, int most)
{
    int64_t count = as_constant(el, item);
    if (count < 0 || count > most)
        fail(el->cx, el->cx->here, "expected a number from 0 to %d, not %lld", most, (long long)count);
    return (int)count;
}

const char *as_string(Elaborator *el, Item item)
{
    if (item.kind != ITEM_STRING)
        fail_item(el, item, "a string");
    return item.string;
}

DType as_type(Elaborator *el, Item item)
{
    DType type = TYPE(VOID);
    if (item.kind == ITEM_TYPE)
        return item.type;
    if (item.kind != ITEM_STRING)
        fail_item(el, item, "a type");
    if (!parse_type(item.string, &type))
        fail(el->cx, el->cx->here, "the type \"%.60s\" is not supported", item.string);
    return type;
}
