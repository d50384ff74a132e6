/* Dictionaries as annotations. */
#include "ir/script/views.h"

enum { MAX_ATTR_DEPTH = 16, MAX_ATTR_VALUES = 1 << 16, MAX_ATTRS = 256 };

static AttrValue attr_value(Elaborator *el, Item item, int depth, int *budget)
{
    AttrValue value = {0};
    if (depth > MAX_ATTR_DEPTH || --*budget < 0)
        fail(el->cx, el->cx->here, "an annotation may hold %d values, nested %d deep", MAX_ATTR_VALUES, MAX_ATTR_DEPTH);
    switch (item.kind) {
    case ITEM_NONE: break;
    case ITEM_STRING: value.string = item.string; break;
    case ITEM_BUFFER: value.string = item.view->name; break;
    case ITEM_TYPE: value.string = type_text(el->cx, item.type); break;
    case ITEM_TUPLE:
    case ITEM_DICT:
        EACH (inner, *item.items)
            PUSH(el->cx, &value.list, attr_value(el, *inner, depth + 1, budget));
        break;
    default: value.expr = as_expr(el, item);
    }
    return value;
}

AttrValue as_attr_value(Elaborator *el, Item item)
{
    int budget = MAX_ATTR_VALUES;
    return attr_value(el, item, 0, &budget);
}

Attrs as_attrs(Elaborator *el, Item item, Attrs attrs)
{
    if (item.kind != ITEM_DICT)
        fail_item(el, item, "a dictionary");
    for (int i = 0; i < item.items->count; i += 2) {
        const char *key = as_string(el, item.items->at[i]);
        attrs = with_attr(el->cx, attrs, stored_attr_key(el->cx, key), as_attr_value(el, item.items->at[i + 1]));
        if (attrs.count > MAX_ATTRS)
            fail(el->cx, el->cx->here, "there are more than %d annotations in one place", MAX_ATTRS);
    }
    return attrs;
}
