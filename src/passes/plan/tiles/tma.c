#include "passes/plan/tiles/tma.h"

#include "passes/plan/tiles/warpgroup.h"

#define MAX_PITCH_BYTES (INT64_C(1) << 40)

static bool is_whole_vectors(Kernel *k, Expr count, Buffer buffer)
{
    return known_divisor(k->an, count) % (VECTOR_BYTES / element_bytes(buffer->type)) == 0;
}

static bool is_never_negative(Analyzer *an, Expr e)
{
    if (e->op == OP_SELECT)
        return is_never_negative(an, e->args[1]) && is_never_negative(an, e->args[2]);
    bool keeps_signs = e->op == OP_MUL || e->op == OP_ADD;
    return bounds(an, e).low >= 0 ||
           (keeps_signs && is_never_negative(an, e->args[0]) && is_never_negative(an, e->args[1]));
}

/* A call whose parameters have negative strides is refused. */
static bool is_valid_pitch(Kernel *k, const Func *func, Expr pitch, Buffer buffer)
{
    int mark = facts_mark(k->an);
    EACH (param, func->params)
        for (int i = 0; param->buffer && i < param->buffer->strides.count; i++)
            assume(k->an, less_equal(k->cx, 0, param->buffer->strides.at[i]));
    bool is_valid = is_never_negative(k->an, pitch) && is_whole_vectors(k, pitch, buffer) &&
                    bounds(k->an, pitch).low < MAX_PITCH_BYTES / element_bytes(buffer->type);
    forget_since(k->an, mark);
    return is_valid;
}

/* A map cannot be empty, but no tile of an empty matrix is ever copied. */
static bool add_map_axis(Kernel *k, TensorView *view, Iter iter, Expr pitch)
{
    Ctx *cx = k->cx;
    if (view->coordinates.count)
        PUSH(cx, &view->map.pitches, pitch);
    PUSH(cx, &view->coordinates, iter.var);
    PUSH(cx, &view->map.extents, simplify(k->an, maximum(cx, iter.extent, 1)));
    return view->coordinates.count <= MAX_TENSOR_RANK && bounds(k->an, iter.extent).low <= MAX_TENSOR_EXTENT;
}

bool as_tensor_view(Kernel *k, const Func *func, const MatrixSpace *space, int contiguous, Expr element,
                    bool is_written, TensorView *view)
{
    StridedView strided;
    if (space->axes[0].count != 1 || space->axes[1].count != 1 || !as_strided_view(k, space, element, &strided))
        return false;
    Buffer buffer = strided.buffer;
    const Expr *strides = strided.strides.at + space->batch.count;
    Iter row = space->axes[contiguous].at[0];
    /* The runtime cannot replace a misaligned view that is written with a copy. A store may write whole vectors. */
    if (is_written && (is_view(k, buffer) || !is_whole_vectors(k, row.extent, buffer)))
        return false;
    Expr pitch = strides[1 - contiguous];
    if (prove(k->an, less(k->cx, pitch, row.extent)))
        return false; /* cuda.h does not provide for rows that overlap */
    if (!equals_int(strides[contiguous], 1) || equals_int(pitch, 0) || !is_valid_pitch(k, func, pitch, buffer) ||
        !is_whole_vectors(k, strided.base, buffer))
        return false;
    *view =
        (TensorView){*space, contiguous, .map = {.buffer = buffer, .is_written = is_written, .offset = strided.base}};
    bool fits = add_map_axis(k, view, row, NULL) && add_map_axis(k, view, space->axes[1 - contiguous].at[0], pitch);
    for (int i = space->batch.count - 1; i >= 0 && fits; i--) {
        pitch = strided.strides.at[i];
        if (!equals_int(pitch, 0) && !equals_int(space->batch.at[i].extent, 1))
            fits = is_valid_pitch(k, func, pitch, buffer) && add_map_axis(k, view, space->batch.at[i], pitch);
    }
    return fits;
}

static int box_rows(const TensorCopy *copy)
{
    return copy->tile->extents[1 - copy->tile->contiguous] / copy->blocks;
}

TensorCopy plan_tensor_copy(Builder *b, const TensorView *view, const SharedTile *tile, int blocks)
{
    Ctx *cx = b->k.cx;
    TensorCopy copy = {*view, tile, blocks};
    KernelMap *map = &copy.view.map;
    map->var = new_var(cx, format_text(cx, "%s_map", map->buffer->name), TYPE(POINTER));
    map->swizzle_bytes = tile->panel * element_bytes(tile->type);
    for (int axis = 0; axis < map->extents.count; axis++)
        PUSH(cx, &map->box, index_constant(cx, axis == 0 ? tile->panel : axis == 1 ? box_rows(&copy) : 1));
    require_alignment(&b->k, map->buffer, VECTOR_BYTES);
    PUSH(cx, &b->k.maps, *map);
    return copy;
}

int64_t copied_bytes(const TensorCopy *copy)
{
    return (int64_t)copy->tile->extents[0] * copy->tile->extents[1] * element_bytes(copy->tile->type);
}

Stmt prefetch_map(Ctx *cx, const TensorCopy *copy)
{
    return nvvm_call(cx, "prefetch.tensormap.p0", EXPRS(cx, copy->view.map.var));
}

/* One instruction moves one panel's rows from `row` on. This appends the map and the coordinates. */
static void locate_box(Builder *b, const TensorCopy *copy, const Corner *corner, int panel, Expr row, Exprs *operands)
{
    Ctx *cx = b->k.cx;
    int along = copy->view.contiguous;
    Expr position[2], inside[2];
    position[along] = add(cx, corner->first[along], (int64_t)panel * copy->tile->panel);
    position[1 - along] = add(cx, corner->first[1 - along], row);
    Map place = place_in_space(b, &copy->view.space, corner->batch, position, inside);
    PUSH(cx, operands, copy->view.map.var);
    EACH (coordinate, copy->view.coordinates)
        PUSH(cx, operands, cast(cx, TYPE(I32), substitute(cx, *coordinate, &place)));
}

static Expr box_address(Ctx *cx, const SharedTile *tile, Expr slot, int panel, Expr row)
{
    Expr first = add(cx, mul(cx, slot, tile->slot_stride), mul(cx, row, tile->pitch));
    return address_of(cx, tile->buffer, EXPRS(cx, add(cx, first, (int64_t)panel * tile->panel_stride)));
}

static int panel_count(const SharedTile *tile)
{
    return tile->extents[tile->contiguous] / tile->panel;
}

static Stmt copy_box(Ctx *cx, const TensorCopy *copy, const char *direction, Exprs operands, Exprs options)
{
    return nvvm_call(cx, format_text(cx, "cp.async.bulk.tensor.%s.tile.%dd", direction, copy->view.coordinates.count),
                     joined_exprs(cx, operands, options));
}

Stmt load_tensor_tile(Builder *b, const TensorCopy *copy, const Corner *corner, Expr slot, Expr barrier, Expr rank)
{
    Ctx *cx = b->k.cx;
    Expr row = copy->blocks > 1 ? mul(cx, rank, box_rows(copy)) : index_constant(cx, 0);
    /* The blocks to send to, a cache hint, whether to heed each of these, and a mode of later chips. */
    Exprs options = EXPRS(cx, constant(cx, TYPE(I16), (1 << copy->blocks) - 1), index_constant(cx, 0),
                          boolean(cx, copy->blocks > 1), boolean(cx, false), constant(cx, TYPE(I32), 0));
    Stmts loads = {0};
    for (int panel = 0; panel < panel_count(copy->tile); panel++) {
        Exprs operands = EXPRS(cx, box_address(cx, copy->tile, slot, panel, row), barrier);
        locate_box(b, copy, corner, panel, row, &operands);
        PUSH(cx, &loads, copy_box(cx, copy, "g2s", operands, options));
    }
    return seq(cx, loads);
}

Stmt store_tensor_tile(Builder *b, const TensorCopy *copy, const Corner *corner, Expr slot)
{
    Ctx *cx = b->k.cx;
    Expr zero = index_constant(cx, 0);
    Stmts stores = {0};
    for (int panel = 0; panel < panel_count(copy->tile); panel++) {
        Exprs operands = EXPRS(cx, box_address(cx, copy->tile, slot, panel, zero));
        locate_box(b, copy, corner, panel, zero, &operands);
        PUSH(cx, &stores, copy_box(cx, copy, "s2g", operands, EXPRS(cx, zero, boolean(cx, false))));
    }
    return SEQ(cx, seq(cx, stores), nvvm_call(cx, "cp.async.bulk.commit.group", (Exprs){0}));
}

Stmt await_tensor_stores(Ctx *cx, int pending)
{
    return nvvm_call(cx, "cp.async.bulk.wait.group.read", EXPRS(cx, constant(cx, TYPE(I32), pending)));
}
