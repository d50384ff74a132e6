#include "ir/script/views.h"

#include "ir/walk.h"

typedef VEC(Element) Elements;

const View *as_view(Elaborator *el, Item item)
{
    if (item.kind != ITEM_BUFFER)
        fail_item(el, item, "a buffer");
    return item.view;
}

Item view_item(const View *view)
{
    return (Item){ITEM_BUFFER, .view = view};
}

static View *new_view(Ctx *cx, ViewKind kind, struct BufferNode description)
{
    int rank = description.shape.count;
    if (rank > MAX_RANK)
        fail(cx, cx->here, "a buffer has at most %d dimensions, not %d", MAX_RANK, rank);
    if (description.strides.count && description.strides.count != rank)
        fail(cx, cx->here, "'%s' has %d dimensions but %d strides", description.name, rank, description.strides.count);
    View view = {.kind = kind, .name = description.name, .type = description.type, .shape = description.shape};
    view.strides = buffer_strides(cx, &description);
    view.offset = index_constant(cx, 0);
    return ctx_copy(cx, &view, 1, sizeof(view));
}

const View *owner_view(Elaborator *el, struct BufferNode description)
{
    Ctx *cx = el->cx;
    View *view = new_view(cx, VIEW_OWNER, description);
    int lanes = description.type.lanes;
    if (lanes > 1) {
        Exprs strides = {0};
        EACH (stride, description.strides)
            PUSH(cx, &strides, mul(cx, *stride, lanes));
        if (strides.count)
            PUSH(cx, &strides, constant(cx, TYPE(I32), 1));
        description.strides = strides;
        description.shape = exprs_from(cx, view->shape.at, view->shape.count);
        PUSH(cx, &description.shape, constant(cx, TYPE(I32), lanes));
        description.type.lanes = 1;
    }
    view->buffer = new_buffer(cx, description);
    return view;
}

const View *alias_view(Elaborator *el, const View *of, struct BufferNode description, Expr offset)
{
    Ctx *cx = el->cx;
    View *view = new_view(cx, VIEW_ALIAS, description);
    view->buffer = of->buffer;
    view->offset = cast(cx, TYPE(I64), offset);
    if (type_kind(view->type) == KIND_NONE || type_bytes(view->type) % element_bytes(of->buffer->type) != 0)
        fail(cx, cx->here, "'%s' cannot view the %s elements of '%s' as %s, which is not a whole number of them",
             view->name, type_name(of->buffer->type).text, of->buffer->name, type_name(view->type).text);
    if (of->kind == VIEW_OWNER && same_type(view->type, of->type) && same_exprs(view->shape, of->shape) &&
        same_exprs(view->strides, of->strides) && equals_int(view->offset, 0))
        view->kind = VIEW_OWNER;
    return view;
}

const View *flat_view(Elaborator *el, const View *of, DType type)
{
    Exprs unknown_size = EXPRS(el->cx, index_constant(el->cx, INT64_MAX));
    return alias_view(el, of, (struct BufferNode){.name = of->name, .type = type, .shape = unknown_size},
                      index_constant(el->cx, 0));
}

/* index * scale + shift. A Ramp stays one, and nothing is widened in vain. */
static Expr affine(Ctx *cx, Expr index, Expr scale, Expr shift)
{
    if (index->op == OP_RAMP)
        return ramp(cx, affine(cx, index->args[0], scale, shift), affine(cx, index->args[1], scale, NULL),
                    index->type.lanes);
    if (scale && !equals_int(scale, 1))
        index = mul(cx, index, scale);
    if (!shift || equals_int(shift, 0))
        return index;
    return add(cx, element_bytes(shift->type) < 4 ? cast(cx, TYPE(I32), shift) : shift, index);
}

void check_view_rank(Ctx *cx, const View *view, int count)
{
    if (count != view->shape.count)
        fail(cx, cx->here, "'%s' has %d dimension%s, but is given %d ind%s", view->name, view->shape.count,
             view->shape.count == 1 ? "" : "s", count, count == 1 ? "ex" : "ices");
}

static Expr view_offset(Ctx *cx, const View *view, Exprs indices)
{
    Expr offset = view->offset;
    check_view_rank(cx, view, indices.count);
    for (int i = 0; i < indices.count; i++) {
        if (i < indices.count - 1 && indices.at[i]->type.lanes > 1)
            fail(cx, cx->here, "only the last index of '%s' may be a vector", view->name);
        offset = affine(cx, indices.at[i], view->strides.at[i], offset);
    }
    return offset;
}

static Exprs indices_in_whole(Ctx *cx, const View *window, Exprs indices)
{
    Exprs outer = exprs_from(cx, window->origin.at, window->origin.count);
    for (int i = 0, at = outer.count - indices.count; i < indices.count; i++, at++)
        outer.at[at] = affine(cx, indices.at[i], NULL, outer.at[at]);
    return outer;
}

const View *window_view(Elaborator *el, const char *name, Window window, int rank)
{
    Ctx *cx = el->cx;
    const View *of = window.view;
    int dropped = window.ranges.count - rank;
    if (dropped < 0)
        fail(cx, cx->here, "'%s' has more dimensions than the region that it matches", name);
    View *view = NEW(cx, View);
    *view = (View){.kind = VIEW_WINDOW,
                   .name = name,
                   .buffer = of->buffer,
                   .type = of->type,
                   .whole = of,
                   .origin = first_indices(cx, of)};
    for (int i = 0; i < window.ranges.count; i++) {
        Range range = window.ranges.at[i];
        view->origin.at[i] = range.min;
        if (i >= dropped) {
            PUSH(cx, &view->shape, range.extent);
            PUSH(cx, &view->strides, of->strides.at[i]);
        } else if (!equals_int(range.extent, 1)) {
            fail(cx, cx->here, "'%s' has %d dimensions, so the region's earlier ones must have extent 1", name, rank);
        }
    }
    view->offset = cast(cx, TYPE(I64), view_offset(cx, of, view->origin));
    if (of->kind == VIEW_WINDOW) {
        view->origin = indices_in_whole(cx, of, view->origin);
        view->whole = of->whole;
    }
    if (is_fragment_scope(of->buffer->scope))
        view->offset_symbol = new_var(cx, format_text(cx, "%s.elem_offset", name), TYPE(I64));
    return view;
}

Item view_attribute(Elaborator *el, const View *view, const char *name)
{
    switch (word_position("shape strides elem_offset data ty", name)) {
    case 0: return exprs_item(el, view->shape);
    case 1: return exprs_item(el, view->strides);
    case 2: return inline_item(view->offset_symbol ? view->offset_symbol : view->offset);
    case 3: return pointer_item(el, view, view->type, index_constant(el->cx, 0));
    case 4: return view_item(view);
    default: fail(el->cx, el->cx->here, "a buffer has no attribute '%s'", name);
    }
}

Exprs first_indices(Ctx *cx, const View *view)
{
    Exprs zeros = {NEW_ARRAY(cx, Expr, view->shape.count), view->shape.count, 0};
    for (int i = 0; i < zeros.count; i++)
        zeros.at[i] = constant(cx, TYPE(I32), 0);
    return zeros;
}

/* Accesses */

Exprs delinearize(Ctx *cx, Exprs shape, Expr position)
{
    Exprs indices = exprs_from(cx, shape.at, shape.count);
    for (int i = shape.count - 1; i >= 0; i--) {
        indices.at[i] = i > 0 ? floormod(cx, position, shape.at[i]) : position;
        position = floordiv(cx, position, shape.at[i]);
    }
    return indices;
}

static Exprs indices_at_offset(Ctx *cx, Buffer buffer, Expr offset)
{
    if (buffer->strides.count == 0)
        return delinearize(cx, buffer->shape, offset);
    Exprs indices = {0};
    int64_t outer = INT64_MAX;
    EACH (stride, buffer->strides) {
        if (!is_int(*stride) || (*stride)->integer > outer || !equals_int(LAST(buffer->strides), 1))
            fail(cx, cx->here, "'%s' can be addressed by offset only if its strides are constants that fall to 1",
                 buffer->name);
        outer = (*stride)->integer;
        PUSH(cx, &indices, floordiv(cx, offset, *stride));
        offset = floormod(cx, offset, *stride);
    }
    return indices;
}

static bool is_plainly_multiple(Expr e, int factor)
{
    switch (e->op) {
    case OP_INT: return e->integer % factor == 0;
    case OP_ADD:
    case OP_SUB: return is_plainly_multiple(e->args[0], factor) && is_plainly_multiple(e->args[1], factor);
    case OP_MUL: return is_plainly_multiple(e->args[0], factor) || is_plainly_multiple(e->args[1], factor);
    default: return false;
    }
}

static bool stays_in_a_row(Buffer buffer, Expr offsets)
{
    int lanes = offsets->type.lanes;
    if (offsets->op != OP_RAMP || !equals_int(offsets->args[1], 1) || buffer->shape.count == 0 || buffer->strides.count)
        return false;
    return is_plainly_multiple(offsets->args[0], lanes) && is_plainly_multiple(LAST(buffer->shape), lanes);
}

static void resolve_offsets(Ctx *cx, Buffer buffer, Expr offsets, Elements *parts)
{
    int lanes = offsets->type.lanes;
    if (lanes == 1 || (buffer->shape.count == 1 && buffer->strides.count == 0)) {
        PUSH(cx, parts, (Element){buffer, indices_at_offset(cx, buffer, offsets)});
    } else if (stays_in_a_row(buffer, offsets)) {
        Exprs indices = indices_at_offset(cx, buffer, offsets->args[0]);
        LAST(indices) = ramp(cx, LAST(indices), offsets->args[1], lanes);
        PUSH(cx, parts, (Element){buffer, indices});
    } else {
        for (int lane = 0; lane < lanes; lane++)
            resolve_offsets(cx, buffer, slice(cx, offsets, lane, 1), parts);
    }
}

/* Appends the accesses whose lanes, end to end, are this one. */
static void resolve(Ctx *cx, const View *view, Exprs indices, Elements *parts)
{
    check_view_rank(cx, view, indices.count);
    int width = type_bytes(view->type) / element_bytes(view->buffer->type);
    indices = exprs_from(cx, indices.at, indices.count);
    if (view->kind == VIEW_WINDOW) {
        resolve(cx, view->whole, indices_in_whole(cx, view, indices), parts);
    } else if (width > 1 && indices.count > 0 && LAST(indices)->type.lanes > 1) {
        Expr vector = LAST(indices);
        for (int lane = 0; lane < vector->type.lanes; lane++) {
            LAST(indices) = slice(cx, vector, lane, 1);
            resolve(cx, view, indices, parts);
        }
    } else if (view->kind == VIEW_ALIAS) {
        Expr first = view_offset(cx, view, indices);
        Expr offsets =
            width > 1 ? ramp(cx, mul(cx, first, index_constant(cx, width)), index_constant(cx, 1), width) : first;
        resolve_offsets(cx, view->buffer, offsets, parts);
    } else {
        if (width > 1)
            PUSH(cx, &indices, ramp(cx, constant(cx, TYPE(I32), 0), constant(cx, TYPE(I32), 1), width));
        PUSH(cx, parts, (Element){view->buffer, indices});
    }
}

static DType viewed_type(Ctx *cx, const View *view, Exprs indices)
{
    int lanes = view->type.lanes * (indices.count ? LAST(indices)->type.lanes : 1);
    if (lanes > MAX_LANES)
        fail(cx, cx->here, "a vector has 1 to %d lanes, not %d", MAX_LANES, lanes);
    return with_lanes(view->type, lanes);
}

Expr load_view(Elaborator *el, const View *view, Exprs indices)
{
    Ctx *cx = el->cx;
    DType type = viewed_type(cx, view, indices);
    Elements parts = {0};
    Exprs loads = {0};
    resolve(cx, view, indices, &parts);
    EACH (part, parts)
        PUSH(cx, &loads, load(cx, part->buffer, part->indices));
    return reinterpret(cx, type, concat(cx, loads));
}

Stmt store_view(Elaborator *el, const View *view, Exprs indices, Item value)
{
    Ctx *cx = el->cx;
    DType type = viewed_type(cx, view, indices);
    Elements parts = {0};
    resolve(cx, view, indices, &parts);
    Expr bits = reinterpret(cx, with_lanes(view->buffer->type, type_bytes(type) / element_bytes(view->buffer->type)),
                            as_converted(el, value, type));
    /* An earlier part must not change what a later one reads. */
    Expr whole = parts.count > 1 && bits->reads_memory ? new_data_var(cx, "stored", bits->type) : bits;
    Stmts stores = {0};
    int lanes = bits->type.lanes / parts.count;
    EACH (part, parts)
        PUSH(cx, &stores, store(cx, part->buffer, part->indices, slice(cx, whole, stores.count * lanes, lanes)));
    return whole == bits ? seq(cx, stores) : let(cx, whole, bits, seq(cx, stores));
}

/* Regions */

Range range_of_index(Ctx *cx, Expr index)
{
    if (index->type.lanes == 1)
        return (Range){index, constant(cx, index->type, 1)};
    if (index->op != OP_RAMP)
        fail(cx, cx->here, "a region's index is a scalar, a slice or a T.Ramp");
    return (Range){index->args[0], add(cx, mul(cx, index->args[1], index->type.lanes - 1), 1)};
}

static Window window_in_whole(Ctx *cx, Window window)
{
    const View *view = window.view;
    Window outer = {.view = view->whole};
    int dropped = view->origin.count - window.ranges.count;
    for (int i = 0; i < dropped; i++)
        PUSH(cx, &outer.ranges, range_of_index(cx, view->origin.at[i]));
    EACH (range, window.ranges) {
        Expr min = affine(cx, range->min, NULL, view->origin.at[outer.ranges.count]);
        PUSH(cx, &outer.ranges, (Range){min, cast(cx, min->type, range->extent)});
    }
    return outer;
}

Region region_of_window(Ctx *cx, Window window)
{
    if (window.view->kind == VIEW_WINDOW)
        window = window_in_whole(cx, window);
    Region region = {.buffer = window.view->buffer};
    /* What an alias covers is not a box of its buffer, so it counts as all of it. */
    if (window.view->kind == VIEW_OWNER)
        EACH (range, window.ranges)
            PUSH(cx, &region.ranges, *range);
    while (region.ranges.count < region.buffer->shape.count) {
        Expr extent = region.buffer->shape.at[region.ranges.count];
        PUSH(cx, &region.ranges, (Range){constant(cx, extent->type, 0), extent});
    }
    return region;
}

/* Pointers */

Item pointer_item(Elaborator *el, const View *view, DType type, Expr offset)
{
    Pointer *pointer = NEW(el->cx, Pointer);
    *pointer = (Pointer){.view = view, .type = type, .offset = cast(el->cx, TYPE(I64), offset)};
    pointer->is_exact = same_type(type, view->type) && pointer->offset == view->offset;
    pointer->indices = first_indices(el->cx, view);
    return (Item){ITEM_POINTER, .pointer = pointer};
}

Item element_pointer(Elaborator *el, const View *view, Exprs indices)
{
    Pointer *pointer = NEW(el->cx, Pointer);
    *pointer = (Pointer){view, view->type, slice(el->cx, view_offset(el->cx, view, indices), 0, 1), true, indices};
    return (Item){ITEM_POINTER, .pointer = pointer};
}

const Pointer *as_pointer(Elaborator *el, Item item)
{
    if (item.kind != ITEM_POINTER)
        fail_item(el, item, "a pointer, such as a buffer's .data");
    return item.pointer;
}

Expr pointer_address(Elaborator *el, const Pointer *pointer)
{
    Elements parts = {0};
    if (pointer->is_exact)
        resolve(el->cx, pointer->view, pointer->indices, &parts);
    else
        resolve(el->cx, flat_view(el, pointer->view, pointer->type), EXPRS(el->cx, pointer->offset), &parts);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every access has a part
    return address_of(el->cx, parts.at[0].buffer, parts.at[0].indices);
}
