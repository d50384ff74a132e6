/* The calls that declare buffers, view them and point into them. */
#include "ir/script/script.h"
#include "ir/script/views.h"
#include "ir/walk.h"

#define PLACEMENT "data strides elem_offset scope align offset_factor buffer_type axis_separators"
#define BUFFER_PARAMETERS "shape dtype " PLACEMENT " annotations first_byte"

/* A string is an expression whose unknown names are new symbols. */
static Expr as_extent(Elaborator *el, Item item)
{
    if (item.kind == ITEM_STRING && !el->declares_symbols) {
        el->declares_symbols = true;
        item = eval(el, parse_expression_text(el->cx, el->names, item.string, el->cx->here));
        el->declares_symbols = false;
    }
    return as_integers(el, &item, 1, TYPE(I32)).at[0];
}

static Exprs extents_argument(Elaborator *el, const Call *call, const char *parameter)
{
    Items items = optional_items(el, call, parameter);
    Exprs extents = {0};
    EACH (extent, items)
        PUSH(el->cx, &extents, as_extent(el, *extent));
    return extents;
}

static Scope as_scope(Elaborator *el, Item item)
{
    const char *name = item.kind == ITEM_NONE ? "" : as_string(el, item);
    Scope scope = SCOPE_GLOBAL;
    if (name[0] && !find_scope(name, &scope))
        fail(el->cx, el->cx->here, UNKNOWN_SCOPE, name);
    return scope;
}

static struct BufferNode describe_buffer(Elaborator *el, const Call *call)
{
    struct BufferNode buffer = {.name = target_name(el, 0), .loc = el->cx->here};
    const char *shape = has_word(call->parameters, "extents") ? "extents" : "shape";
    required_node(el, call, shape);
    buffer.shape = extents_argument(el, call, shape);
    buffer.strides = extents_argument(el, call, "strides");
    buffer.type = optional_dtype(el, call, TYPE(F32));
    buffer.scope = as_scope(el, optional(el, call, "scope"));
    Item first_byte = optional(el, call, "first_byte");
    buffer.offset = first_byte.kind == ITEM_NONE ? NULL : as_expr(el, first_byte);
    Item buffer_type = optional(el, call, "buffer_type");
    if (buffer_type.kind == ITEM_STRING && same_text(buffer_type.string, "auto_broadcast"))
        fail(el->cx, el->cx->here, "buffer_type=\"auto_broadcast\" is not supported");
    return buffer;
}

/* The name that a description leaves open, for the thing described to give it a value; or NULL. */
static const char *open_name(Elaborator *el, Item item)
{
    if (is_expr_item(item))
        return map_get(&el->unbound_symbols, item.expr) ? item.expr->name : NULL;
    if (item.kind != ITEM_STRING)
        return NULL;
    const Node *node = parse_expression_text(el->cx, el->names, item.string, el->cx->here);
    return node->kind == NODE_NAME ? node->text : NULL;
}

static void match_extent(Elaborator *el, Item written, Expr actual, const char *what)
{
    const char *name = open_name(el, written);
    const Item *known = name ? map_get(&el->scope.current, name) : NULL;
    if (name && !(known && known->kind == ITEM_EXPR && known->expr->op == OP_VAR &&
                  !map_get(&el->unbound_symbols, known->expr))) {
        bind_name(el, name, expr_item(actual));
        return;
    }
    Expr expected = written.kind == ITEM_NONE ? actual : as_extent(el, written);
    if (is_int(expected) && is_int(actual) && expected->integer != actual->integer)
        fail(el->cx, el->cx->here, "'%s' declares %s of %s, but it is %s", target_name(el, 0), what,
             print_expr(el->cx, expected), print_expr(el->cx, actual));
}

static void match_extents(Elaborator *el, Item written, Exprs actual, const char *what)
{
    Items items = written.kind == ITEM_NONE ? (Items){0} : spread(el, written);
    if (items.count && items.count != actual.count)
        fail(el->cx, el->cx->here, "'%s' needs %s for each of its %d dimensions", target_name(el, 0), what,
             actual.count);
    for (int i = 0; i < items.count; i++)
        match_extent(el, items.at[i], actual.at[i], what);
}

static const View *parameter_view(Elaborator *el, const Call *call)
{
    const View *view = owner_view(el, describe_buffer(el, call));
    match_extent(el, optional(el, call, "elem_offset"), view->offset, "an elem_offset");
    Exprs vars = {0};
    EACH (extent, view->buffer->shape)
        collect_vars(el->cx, *extent, &vars);
    EACH (stride, view->buffer->strides)
        collect_vars(el->cx, *stride, &vars);
    EACH (var, vars)
        map_put(el->cx, &el->unbound_symbols, *var, NULL);
    return view;
}

static Item match_parameter(Elaborator *el, const Call *call, Param *param)
{
    if (param->buffer)
        fail(el->cx, el->cx->here, "this parameter is already the buffer '%s'", param->buffer->name);
    const View *view = parameter_view(el, call);
    param->buffer = view->buffer;
    return view_item(view);
}

static Item match_region(Elaborator *el, const Call *call, Window window)
{
    Ctx *cx = el->cx;
    Item shape = optional(el, call, "shape");
    int rank = shape.kind == ITEM_NONE ? window.ranges.count : spread(el, shape).count;
    const View *view = window_view(el, target_name(el, 0), window, rank);
    DType type = optional_dtype(el, call, view->type);
    if (!same_type(type, view->type))
        fail(cx, cx->here, "'%s' is %s, but the region that it matches is %s", view->name, type_name(type).text,
             type_name(view->type).text);
    match_extents(el, shape, view->shape, "an extent");
    match_extents(el, optional(el, call, "strides"), view->strides, "a stride");
    match_extent(el, optional(el, call, "elem_offset"), view_attribute(el, view, "elem_offset").expr, "an elem_offset");
    return view_item(view);
}

static Item call_match_buffer(Elaborator *el, const Call *call)
{
    const Node *source = required_node(el, call, "param");
    Item whole = source->kind == NODE_SUBSCRIPT ? NO_ITEM : eval(el, source);
    return whole.kind == ITEM_HANDLE ? match_parameter(el, call, whole.param)
                                     : match_region(el, call, eval_window(el, source));
}

static const View *allocate_view(Elaborator *el, const Call *call)
{
    const View *view = owner_view(el, describe_buffer(el, call));
    struct StmtNode alloc = {.kind = STMT_ALLOC, .loc = el->cx->here, .attrs = annotations_of(el, call)};
    alloc.alloc = view->buffer;
    if (same_text(call->name, "alloc_buffer") || same_text(call->name, "sblock_alloc_buffer"))
        allocate_in_block(el, alloc, call->name[0] == 's');
    else
        open_stmt(el, alloc);
    return view;
}

static Item call_declare_buffer(Elaborator *el, const Call *call)
{
    Ctx *cx = el->cx;
    Item data = optional(el, call, "data");
    if (data.kind == ITEM_HANDLE)
        return match_parameter(el, call, data.param);
    if (data.kind == ITEM_NONE)
        return view_item(allocate_view(el, call));
    const Pointer *pointer = as_pointer(el, data);
    struct BufferNode description = describe_buffer(el, call);
    if (!equals_int(pointer->offset, 0) && type_bytes(pointer->type) != type_bytes(description.type))
        fail(cx, cx->here, "a pointer into the middle of a buffer cannot change its element size");
    Item offset = optional(el, call, "elem_offset");
    Expr start = offset.kind == ITEM_NONE ? pointer->offset : add(cx, pointer->offset, as_extent(el, offset));
    return view_item(alias_view(el, pointer->view, description, start));
}

static Item call_buffer(Elaborator *el, const Call *call)
{
    if (el->func && !el->frame && el->head.usage == USE_VALUE)
        return view_item(parameter_view(el, call));
    if (call->usage == USE_VALUE || !optional_node(call, "data"))
        fail(el->cx, el->cx->here,
             "T.Buffer is a parameter's type, or with data= a view; allocate with T.alloc_buffer");
    return call_declare_buffer(el, call);
}

static Item call_allocate(Elaborator *el, const Call *call)
{
    return view_attribute(el, allocate_view(el, call), "data");
}

static Item call_kernel_buffer(Elaborator *el, const Call *call)
{
    if (!el->frame->kernel)
        fail(el->cx, el->cx->here, "T.kernel_buffer belongs inside a T.kernel");
    const View *view = owner_view(el, describe_buffer(el, call));
    PUSH(el->cx, &el->frame->kernel->kernel.shared, view->buffer);
    return view_item(view);
}

static Item call_address_of(Elaborator *el, const Call *call)
{
    const Node *node = required_node(el, call, "obj");
    const View *view = as_view(el, eval(el, node->kind == NODE_SUBSCRIPT ? node->kids.at[0] : node));
    return node->kind == NODE_SUBSCRIPT ? element_pointer(el, view, eval_indices(el, view, node))
                                        : pointer_item(el, view, view->type, view->offset);
}

static Item call_tvm_access_ptr(Elaborator *el, const Call *call)
{
    DType type = as_type(el, required(el, call, "ptype"));
    const Pointer *data = as_pointer(el, required(el, call, "data"));
    if (!equals_int(data->offset, 0))
        fail(el->cx, el->cx->here, "T.tvm_access_ptr takes a buffer's .data");
    return pointer_item(el, data->view, type, as_extent(el, required(el, call, "offset")));
}

static Item call_access_ptr(Elaborator *el, const Call *call)
{
    const View *view = as_view(el, call->self);
    Item offset = optional(el, call, "offset"), lanes = optional(el, call, "content_lanes");
    if (lanes.kind != ITEM_NONE && as_constant(el, lanes) != 1)
        fail(el->cx, el->cx->here, "access_ptr with content_lanes is not supported");
    return pointer_item(el, view, view->type,
                        offset.kind == ITEM_NONE ? view->offset : add(el->cx, view->offset, as_extent(el, offset)));
}

/* The indices of as many elements from `begin` as fill this type. */
static Exprs vector_indices(Elaborator *el, const Call *call, DType type)
{
    const View *view = as_view(el, call->self);
    Exprs indices = as_indices(el, view, spread(el, required(el, call, "begin")));
    int count = type.lanes / view->type.lanes;
    if (type.scalar != view->type.scalar || type.lanes % view->type.lanes != 0 || (count > 1 && indices.count == 0))
        fail(el->cx, el->cx->here, "'%s' holds %s, which does not make up a %s", view->name, type_name(view->type).text,
             type_name(type).text);
    if (count > 1)
        LAST(indices) = ramp(el->cx, LAST(indices), constant(el->cx, LAST(indices)->type, 1), count);
    return indices;
}

static Item call_vload(Elaborator *el, const Call *call)
{
    const View *view = as_view(el, call->self);
    return expr_item(load_view(el, view, vector_indices(el, call, optional_dtype(el, call, view->type))));
}

static Item call_vstore(Elaborator *el, const Call *call)
{
    const View *view = as_view(el, call->self);
    Expr value = as_expr_like(el, required(el, call, "value"), view->type);
    emit(el, store_view(el, view, vector_indices(el, call, value->type), expr_item(value)));
    return NO_ITEM;
}

const Builtin buffer_builtins[] = {
    {"Buffer", BUFFER_PARAMETERS, USE_VALUE, call_buffer},
    {"match_buffer", "param shape dtype " PLACEMENT, USE_STATEMENT, call_match_buffer},
    {"alloc_buffer sblock_alloc_buffer decl_buffer", BUFFER_PARAMETERS, USE_STATEMENT, call_declare_buffer},
    {"allocate", "extents dtype scope condition annotations", USE_STATEMENT, call_allocate},
    {"kernel_buffer", BUFFER_PARAMETERS, USE_STATEMENT, call_kernel_buffer},
    {"address_of", "obj", USE_VALUE, call_address_of},
    {"tvm_access_ptr", "ptype data offset extent rw_mask", USE_VALUE, call_tvm_access_ptr},
    {".access_ptr", "access_mask ptr_type content_lanes offset extent", USE_VALUE, call_access_ptr},
    {".vload", "begin dtype", USE_VALUE, call_vload},
    {".vstore", "begin value", USE_STATEMENT, call_vstore},
    {0},
};
