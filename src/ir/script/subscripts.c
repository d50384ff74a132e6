/* What a script writes between a buffer's brackets, as indices, windows and regions. */
#include "ir/script/views.h"

static Expr extent_at(Ctx *cx, const View *view, int dimension)
{
    if (dimension >= view->shape.count)
        fail(cx, cx->here, "'%s' has %d dimension%s, but is given more indices", view->name, view->shape.count,
             view->shape.count == 1 ? "" : "s");
    return view->shape.at[dimension];
}

static void push_indices(Elaborator *el, const View *view, Items items, Exprs *indices)
{
    EACH (item, items) {
        DType type = extent_at(el->cx, view, indices->count)->type;
        Expr index = item->kind == ITEM_INT ? as_integers(el, item, 1, type).at[0] : as_expr(el, *item);
        if (!is_integer(index->type))
            fail_item(el, *item, "an integer index");
        PUSH(el->cx, indices, index);
    }
}

Exprs as_indices(Elaborator *el, const View *view, Items items)
{
    Exprs indices = {0};
    push_indices(el, view, items, &indices);
    return indices;
}

static Range eval_slice(Elaborator *el, const Node *slice_node, Expr extent)
{
    const Node *start = slice_node->kids.at[0], *stop = slice_node->kids.at[1];
    Item bounds[2] = {start ? eval(el, start) : int_item(0)};
    bounds[1] = stop ? eval(el, stop) : expr_item(extent);
    Exprs ends = as_integers(el, bounds, 2, extent->type);
    return range_between(el->cx, ends.at[0], ends.at[1]);
}

static Expr eval_ramp(Elaborator *el, const Node *slice_node, Expr extent)
{
    Range range = eval_slice(el, slice_node, extent);
    int step = slice_node->kids.at[2] ? as_count(el, eval(el, slice_node->kids.at[2]), INT32_MAX) : 1;
    int64_t length = is_int(range.extent) ? range.extent->integer : 0;
    if (length < 1 || step < 1 || (length - 1) / step >= MAX_LANES)
        fail(el->cx, slice_node->loc, "a slice that is loaded or stored needs a constant length from 1 to %d",
             MAX_LANES);
    return ramp(el->cx, range.min, constant(el->cx, range.min->type, step), (int)((length - 1) / step) + 1);
}

Exprs eval_indices(Elaborator *el, const View *view, const Node *subscript)
{
    Exprs indices = {0};
    for (int i = 1; i < subscript->kids.count; i++) {
        const Node *index = subscript->kids.at[i];
        if (index->kind == NODE_SLICE)
            PUSH(el->cx, &indices, eval_ramp(el, index, extent_at(el->cx, view, indices.count)));
        else
            push_indices(el, view, spread(el, eval(el, index)), &indices);
    }
    return indices;
}

static Window whole_window(Ctx *cx, const View *view)
{
    Window window = {.view = view};
    EACH (extent, view->shape)
        PUSH(cx, &window.ranges, (Range){constant(cx, (*extent)->type, 0), *extent});
    return window;
}

Window eval_window(Elaborator *el, const Node *node)
{
    Ctx *cx = el->cx;
    if (node->kind != NODE_SUBSCRIPT)
        return whole_window(cx, as_view(el, eval(el, node)));
    Window window = {.view = as_view(el, eval(el, node->kids.at[0]))};
    Exprs starts = {0};
    for (int i = 1; i < node->kids.count; i++) {
        const Node *index = node->kids.at[i];
        if (index->kind == NODE_SLICE) {
            if (index->kids.at[2])
                fail(cx, index->loc, "a region's slice cannot have a step");
            PUSH(cx, &window.ranges, eval_slice(el, index, extent_at(cx, window.view, starts.count)));
            PUSH(cx, &starts, LAST(window.ranges).min);
        } else {
            push_indices(el, window.view, spread(el, eval(el, index)), &starts);
        }
        EACH (start, starts)
            if (start - starts.at >= window.ranges.count)
                PUSH(cx, &window.ranges, range_of_index(cx, *start));
    }
    check_view_rank(cx, window.view, starts.count);
    return window;
}

void eval_regions(Elaborator *el, Nodes nodes, Regions *regions)
{
    EACH (node, nodes) {
        const Item *named = (*node)->kind == NODE_NAME ? find_name(el, (*node)->text) : NULL;
        if ((*node)->kind == NODE_TUPLE)
            eval_regions(el, (*node)->kids, regions);
        else if (named && named->kind == ITEM_MUTABLE)
            PUSH(el->cx, regions, (Region){.buffer = named->view->buffer});
        else
            PUSH(el->cx, regions, region_of_window(el->cx, eval_window(el, *node)));
    }
}

Stmt store_subscript(Elaborator *el, const Node *subscript, Item value)
{
    const View *view = as_view(el, eval(el, subscript->kids.at[0]));
    return store_view(el, view, eval_indices(el, view, subscript), value);
}
