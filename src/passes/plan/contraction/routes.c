/* The ways of getting at a product's factors: as they lie, or through a copy that suits the chip better. */
#include "passes/plan/contraction/contraction.h"

#include "base/integer.h"
#include "passes/plan/lasting.h"
#include "passes/plan/model.h"
#include "passes/plan/tiles/unit.h"

#include <math.h>

/* A copy may be so many times larger than what it is made from, or else so small. */
#define MAX_GROWTH 16
#define SMALL_BYTES 32e6
/* One that is kept may not: weights are quantized to save memory. */
#define MAX_LASTING_GROWTH 1.5

static Iters product_iters(Ctx *cx, const Product *product)
{
    return joined_iters(cx, joined_iters(cx, product->batch, product->depth),
                        joined_iters(cx, product->outer[0], product->outer[1]));
}

static Iters by_pace(Planner *p, Iters iters, Expr value, Iters all)
{
    double *paces = NEW_ARRAY(p->cx, double, iters.count);
    for (int i = 0; i < iters.count && iters.count > 1; i++)
        paces[i] = matrix_pace(p, value, all, iters.at[i].var);
    return sorted_by_pace(p->cx, iters, paces);
}

static double least_pace(Planner *p, Iters iters, Expr value, Iters all)
{
    double least = INFINITY;
    EACH (iter, iters)
        least = fmin(least, matrix_pace(p, value, all, iter->var));
    return least;
}

/* Orders the iterators of each axis so that the last is contiguous for whoever needs that most. */
static Contraction *arrange(const Contraction *blank, const Product *product)
{
    Planner *p = blank->planner;
    Ctx *cx = p->cx;
    Expr given = blank->given;
    Contraction *c = ctx_copy(cx, blank, 1, sizeof *c);
    Iters all = product_iters(cx, product);
    int mark = facts_mark(p->host->an);
    assume_iters(cx, p->host->an,
                 joined_iters(cx, product->batch, joined_iters(cx, product->outer[0], product->outer[1])));
    Exprs outputs = flat_exprs(p, output_exprs(cx, product->outputs));
    assume_iters(cx, p->host->an, product->depth);
    const Expr values[2] = {flat_expr(p, product->factors[0]), flat_expr(p, product->factors[1])};
    Expr scales[2];
    for (int i = 0; i < 2; i++)
        scales[i] = product->scales[i] ? flat_expr(p, product->scales[i]) : NULL;
    forget_since(p->host->an, mark);

    MatrixSpace space = {.batch = by_pace(p, product->batch, outputs.at[0], all)};
    bool runs_along_k[2];
    for (int i = 0; i < 2; i++) {
        runs_along_k[i] =
            least_pace(p, product->depth, values[i], all) <= least_pace(p, product->outer[i], values[i], all);
        space.axes[i] = by_pace(p, product->outer[i], runs_along_k[i] ? outputs.at[0] : values[i], all);
        c->extents[i] = simplify(p->host->an, volume(cx, space.axes[i]));
        c->likely_extents[i] = likely_value(p, given, c->extents[i]);
    }
    int leader = runs_along_k[0] == runs_along_k[1] ? c->likely_extents[1] > c->likely_extents[0] : runs_along_k[1];
    Iters depth = product->scale_depth ? product->depth : by_pace(p, product->depth, values[leader], all);
    c->batches = simplify(p->host->an, volume(cx, space.batch));
    c->depth = simplify(p->host->an, volume(cx, depth));
    c->likely_batches = likely_value(p, given, c->batches);
    c->likely_depth = likely_value(p, given, c->depth);
    c->scales.depth = product->scale_depth;
    for (int i = 0; i < 2; i++) {
        MatrixSpace own = {space.batch, {space.axes[i], depth}};
        c->factors[i] = coalesced_matrix(p, c->given, c->trust, own, values[i]);
        c->scales.of[i] = scales[i] ? coalesced_matrix(p, c->given, c->trust, own, scales[i]) : (Matrix){0};
    }
    c->sink = arrange_sink(p, space, outputs, product->sum);
    return c;
}

static Contraction *with_preparation(const Contraction *c, Preparation preparation, const char *words, double bytes)
{
    Planner *p = c->planner;
    Contraction *result = ctx_copy(p->cx, c, 1, sizeof *c);
    bytes = preparation.is_lasting ? 0 : bytes;
    result->preparations.capacity = 0;
    PUSH(p->cx, &result->preparations, preparation);
    result->route = format_text(p->cx, "%s%s", c->route, words);
    /* A copy that stays in the cache costs little more than the first read of its source. */
    double share = bytes < p->target->hardware.cache_mib * 1e6 / 2 ? 0.5 : 1;
    result->seconds += bytes ? LAUNCH_SECONDS + share * memory_seconds(p->target, bytes, bytes) : 0;
    return result;
}

/* How a copy of a factor lies: with rows of whole vectors along `axis`. */
typedef struct {
    MatrixSpace space;
    Iters stored; /* outermost first */
    Expr value;   /* over them */
} Packing;

static Packing pack_along(const Contraction *c, const Matrix *matrix, int axis)
{
    Ctx *cx = c->planner->cx;
    Analyzer *an = c->planner->host->an;
    Packing packing = {matrix->space, .value = matrix->value};
    int lanes = VECTOR_BYTES / element_bytes(matrix->value->type);
    Iters row = matrix->space.axes[axis];
    Expr length = simplify(an, volume(cx, row));
    if (known_divisor(an, length) % lanes) {
        Iter padded = new_iter(cx, LAST(row).var->name, simplify(an, rounded_up(cx, length, lanes)));
        Map place = {0};
        place_iters(cx, row, padded.var, &place);
        packing.value = if_then_else(cx, less(cx, padded.var, length), substitute(cx, matrix->value, &place),
                                     constant(cx, matrix->value->type, 0));
        packing.space.axes[axis] = (Iters){0};
        PUSH(cx, &packing.space.axes[axis], padded);
    }
    Iters others = joined_iters(cx, matrix->space.batch, matrix->space.axes[1 - axis]);
    packing.stored = joined_iters(cx, iters_used_by(cx, others, matrix->value), packing.space.axes[axis]);
    return packing;
}

static Preparation prepare_packing(Planner *p, const Packing *packing, int side)
{
    Ctx *cx = p->cx;
    Buffer workspace =
        new_workspace(p, side ? "packed_b" : "packed_a", packing->value->type, volume(cx, packing->stored));
    Expr target = load(cx, workspace, EXPRS(cx, linear_position(cx, packing->stored)));
    return (Preparation){"pack", copy_stage(p, packing->stored, target, packing->value), .workspace = workspace};
}

/* NULL if the copy would be too large. */
static const Contraction *packed_route(const Contraction *c, int side, int axis)
{
    Planner *p = c->planner;
    const Matrix *matrix = &c->factors[side];
    Packing packing = pack_along(c, matrix, axis);
    double elements = likely_value(p, c->given, volume(p->cx, packing.stored));
    double bytes = elements * element_bytes(matrix->value->type), source_bytes = matrix_bytes(p, c->given, matrix);
    if (bytes > MAX_GROWTH * source_bytes && bytes > SMALL_BYTES)
        return NULL;
    Preparation preparation = prepare_packing(p, &packing, side);
    preparation.is_lasting = bytes <= MAX_LASTING_GROWTH * source_bytes && is_lasting(p, preparation.stage);
    const char *words = format_text(p->cx, " %c=packed%s", 'a' + side, axis == ALONG_K ? "" : "_across");
    Contraction *result = with_preparation(c, preparation, words, bytes + source_bytes);
    result->factors[side] =
        coalesced_matrix(p, c->given, c->trust, packing.space, preparation.stage->outputs.at[0].target);
    return result;
}

static Expr divides(Planner *p, int64_t divisor, Expr e)
{
    return simplify(p->host->an, equal(p->cx, floormod(p->cx, e, divisor), 0));
}

/* The element in whichever of the two the call uses. Its strides are written as multiples of a vector. */
static Expr stand_in_element(Planner *p, const Preparation *preparation, const Packing *packing,
                             const StridedView *view, Iters all)
{
    Ctx *cx = p->cx;
    int lanes = VECTOR_BYTES / element_bytes(view->buffer->type);
    Expr packed = preparation->stage->outputs.at[0].target->args[0], zero = index_constant(cx, 0);
    Expr vectors = if_then_else(cx, preparation->is_param, floordiv(cx, view->base, lanes), zero);
    for (int i = 0; i < all.count; i++) {
        if (!uses_var(packed, all.at[i].var) || all.at[i].var == LAST(packing->stored).var)
            continue;
        Expr own = floordiv(cx, view->strides.at[i], lanes);
        Expr other = simplify(p->host->an, floordiv(cx, stride_along(p->host, packed, all.at[i].var), lanes));
        int mark = facts_mark(p->host->an);
        assume(p->host->an, preparation->is_param);
        bool is_compact = prove_equal(p->host->an, own, other);
        forget_since(p->host->an, mark);
        vectors = add(cx, vectors,
                      mul(cx, all.at[i].var, is_compact ? other : if_then_else(cx, preparation->is_param, own, other)));
    }
    return load(cx, preparation->workspace,
                EXPRS(cx, simplify(p->host->an, add(cx, mul(cx, vectors, lanes), LAST(packing->stored).var))));
}

static const Preparation *share_stand_in(const Contraction *c, const Preparation *preparation)
{
    EACH (other, *c->stand_ins)
        if (other->is_param == preparation->is_param && copy_alike(c->planner->cx, preparation->stage, other->stage))
            return other;
    PUSH(c->planner->cx, c->stand_ins, *preparation);
    return &LAST(*c->stand_ins);
}

/* A parameter whose rows are whole vectors only for some sizes is packed in the other calls, so that one kernel serves
 * them all. Gives `c` itself where that does not apply. */
static const Contraction *with_stand_in(const Contraction *c, int side)
{
    Planner *p = c->planner;
    Ctx *cx = p->cx;
    const Matrix *matrix = &c->factors[side];
    Iters row = matrix->space.axes[matrix->contiguous], all = space_iters(cx, &matrix->space);
    StridedView view;
    if (row.count != 1 || !as_strided_view(p->host, &matrix->space, matrix->value, &view) ||
        !has_buffer(p->host->params, view.buffer))
        return c;
    int lanes = VECTOR_BYTES / element_bytes(view.buffer->type);
    Expr is_param = both(cx, divides(p, lanes, row.at[0].extent), divides(p, lanes, view.base));
    for (int i = 0; i < all.count; i++)
        is_param = both(cx, is_param,
                        all.at[i].var == row.at[0].var ? equal(cx, view.strides.at[i], 1)
                                                       : divides(p, lanes, view.strides.at[i]));
    is_param = simplify(p->host->an, is_param);
    if (is_int(is_param))
        return c;

    Packing packing = pack_along(c, matrix, matrix->contiguous);
    Preparation preparation = prepare_packing(p, &packing, side);
    preparation.param = view.buffer;
    preparation.is_param = both(cx, is_param, equal(cx, misalignment_of(p, view.buffer), 0));
    const Preparation *shared = share_stand_in(c, &preparation);
    preparation.workspace = shared->workspace;
    Contraction *result = with_preparation(c, *shared, "", 0);
    Expr element = stand_in_element(p, &preparation, &packing, &view, all);
    result->factors[side] = measure_matrix(p, c->given, c->trust, packing.space, element);
    return result;
}

static void add_factor_routes(const Contraction *c, int side, Routes *routes)
{
    Planner *p = c->planner;
    const Contraction *direct = with_stand_in(c, side);
    PUSH(p->cx, routes, direct);
    const Matrix *matrix = &direct->factors[side];
    const DType types[2] = {c->factors[0].value->type, c->factors[1].value->type};
    bool reads_across =
        find_units(p->cx, p->target, types, (int[]){ALONG_OUTER, ALONG_OUTER}).at[0].contiguous[side] == ALONG_OUTER;
    int axis = reads_across ? matrix->contiguous : ALONG_K;
    const Contraction *packed =
        is_vector_copy(matrix) && axis == matrix->contiguous ? NULL : packed_route(c, side, axis);
    if (packed)
        PUSH(p->cx, routes, packed);
}

static void add_routes(const Contraction *c, Routes *routes)
{
    Routes halfway = {0};
    add_factor_routes(c, 0, &halfway);
    EACH (route, halfway)
        add_factor_routes(*route, 1, routes);
}

/* A dimension, other than the last, that a summed iterator runs along in whole vectors: a convolution's channels. */
static int channel_dimension(Planner *p, const Product *product, Expr element)
{
    int lanes = VECTOR_BYTES / element_bytes(element->type);
    for (int d = 0; d < element->count - 1; d++)
        EACH (iter, product->depth) {
            Expr step = stride_along(p->host, element->args[d], iter->var);
            if (step && equals_int(step, 1) && known_divisor(p->host->an, iter->extent) % lanes == 0)
                return d;
        }
    return -1;
}

static Exprs with_last(Ctx *cx, Exprs list, int position)
{
    Exprs result = {0};
    for (int i = 0; i < list.count; i++)
        PUSH(cx, &result, list.at[i == list.count - 1 ? position : i + (i >= position)]);
    return result;
}

/* A window that slides along the contiguous dimension is never aligned. With the channels last it always is, and the
 * copy is no larger than the image. */
static void add_channels_last_routes(const Product *product, const Contraction *c, int side, Routes *routes)
{
    Planner *p = c->planner;
    Ctx *cx = p->cx;
    Exprs loads = {0};
    collect_loads(cx, product->factors[side], &loads);
    int channels = loads.count == 1 ? channel_dimension(p, product, loads.at[0]) : -1;
    if (channels < 0 || c->factors[side].load_bytes == VECTOR_BYTES)
        return;
    Buffer image = loads.at[0]->buffer;
    Iters all = {0};
    EACH (extent, image->shape)
        PUSH(cx, &all, new_iter(cx, "i", cast(cx, TYPE(I64), *extent)));
    Buffer turned =
        scratch_buffer(cx, "channels_last", image->type, SCOPE_GLOBAL, with_last(cx, image->shape, channels));
    const Stage *copy = copy_stage(p, all, load(cx, turned, with_last(cx, vars_of(cx, all), channels)),
                                   load(cx, image, vars_of(cx, all)));
    Product other = *product;
    other.factors[side] = replace_expr(cx, product->factors[side], loads.at[0],
                                       load(cx, turned, with_last(cx, operands_of(loads.at[0]), channels)));
    Preparation preparation = {"transpose", flat_stage(p, copy), .workspace = flat_buffer(p->host, turned)};
    preparation.is_lasting = is_lasting(p, preparation.stage);
    double bytes = 2 * likely_value(p, c->given, volume(cx, all)) * element_bytes(image->type);
    add_routes(
        with_preparation(arrange(c, &other), preparation, format_text(cx, " %c=channels_last", 'a' + side), bytes),
        routes);
}

Routes find_routes(Planner *p, const Product *product, Expr given, Trust trust, Preparations *stand_ins)
{
    Routes routes = {0};
    const Contraction *c =
        arrange(&(Contraction){p, given, trust, .splits = 1, .stand_ins = stand_ins, .route = ""}, product);
    add_routes(c, &routes);
    for (int side = 0; side < 2; side++)
        add_channels_last_routes(product, c, side, &routes);
    return routes;
}
