#include "passes/plan/tiles/matrix.h"

#include "base/integer.h"
#include "passes/lower/pack.h"
#include "passes/plan/model.h"
#include "passes/plan/stream/space.h"

#include <math.h>

enum { MAX_RUN_LANES = 32 };

/* NULL if it reads none. */
static Expr main_load(Planner *p, Expr value)
{
    Exprs loads = {0};
    collect_loads(p->cx, value, &loads);
    Expr largest = NULL;
    double most = 0;
    EACH (load, loads) {
        Buffer buffer = (*load)->buffer;
        double bytes = likely_value(p, boolean(p->cx, true), buffer->shape.at[0]) * element_bytes(buffer->type);
        largest = bytes >= most ? *load : largest;
        most = fmax(most, bytes);
    }
    return largest;
}

/* A parameter's last stride is most likely 1, even if it is symbolic. */
static void expect_unit_strides(const Planner *p, Map *values)
{
    EACH (param, p->func->params) {
        Expr last = param->buffer && param->buffer->strides.count ? LAST(param->buffer->strides) : NULL;
        if (last && last->op == OP_VAR)
            map_put(p->cx, values, last, constant(p->cx, last->type, 1));
    }
}

double matrix_pace(Planner *p, Expr value, Iters all, Expr var)
{
    Ctx *cx = p->cx;
    Expr load = main_load(p, value);
    Map strides = {0};
    expect_unit_strides(p, &strides);
    double pace =
        load ? pace_along((LikelySpace){p, boolean(cx, true), all}, substitute(cx, load, &strides), (Iter){.var = var})
             : 0;
    return pace > 0 && pace < UNKNOWN_PACE ? pace : INFINITY;
}

/* Joins the iterators that `uses` allows, rewriting those, and gives each axis one at least. */
static MatrixSpace coalesce_space(Kernel *k, MatrixSpace space, Exprs *uses)
{
    space.batch = coalesce(k, space.batch, uses);
    for (int axis = 0; axis < 2; axis++) {
        space.axes[axis] = coalesce(k, space.axes[axis], uses);
        if (!space.axes[axis].count)
            PUSH(k->cx, &space.axes[axis], new_iter(k->cx, "only", index_constant(k->cx, 1)));
    }
    return space;
}

Sink arrange_sink(Planner *p, MatrixSpace space, Exprs outputs, Expr sum)
{
    Sink sink = {coalesce_space(p->host, space, &outputs), .sum = sum};
    sink.outputs = outputs_from(p->cx, outputs);
    Iters all = space_iters(p->cx, &sink.space);
    sink.contiguous = matrix_pace(p, outputs.at[0], all, LAST(sink.space.axes[ALONG_N]).var) <=
                      matrix_pace(p, outputs.at[0], all, LAST(sink.space.axes[ALONG_M]).var);
    return sink;
}

Iters space_iters(Ctx *cx, const MatrixSpace *space)
{
    return joined_iters(cx, joined_iters(cx, space->batch, space->axes[0]), space->axes[1]);
}

MatrixSpace space_in_runs(Ctx *cx, const MatrixSpace *space, int axis, Run run)
{
    MatrixSpace result = *space;
    result.axes[axis] = copy_iters(cx, space->axes[axis]);
    LAST(result.axes[axis]) = run.runs;
    return result;
}

/* An address may be computed for a position that is not inside, even in an empty space. */
static Iters never_empty(Builder *b, Iters iters)
{
    Iters result = copy_iters(b->k.cx, iters);
    EACH (iter, result)
        iter->extent = simplify(b->k.an, maximum(b->k.cx, iter->extent, 1));
    return result;
}

Map place_in_space(Builder *b, const MatrixSpace *space, Expr batch, const Expr position[2], Expr inside[2])
{
    Ctx *cx = b->k.cx;
    Map place = {0};
    place_iters(cx, never_empty(b, space->batch), batch, &place);
    for (int axis = 0; axis < 2; axis++) {
        Expr at = simplify(b->k.an, position[axis]);
        place_iters(cx, never_empty(b, space->axes[axis]), at, &place);
        inside[axis] = simplify(b->k.an, less(cx, at, volume(cx, space->axes[axis])));
    }
    return place;
}

Expr clamped_position(Builder *b, Expr position, Expr extent)
{
    Ctx *cx = b->k.cx;
    if (prove(b->k.an, less(cx, position, extent)))
        return position;
    return name_index(b, "row", maximum(cx, minimum(cx, position, sub(cx, extent, 1)), 0));
}

/* Takes off the selects that otherwise give 0. */
static Expr unmasked(Ctx *cx, Expr value, Expr *mask)
{
    *mask = boolean(cx, true);
    while (value->op == OP_SELECT && (is_zero(value->args[1]) || is_zero(value->args[2]))) {
        bool keeps_first = is_zero(value->args[2]);
        *mask = both(cx, *mask, keeps_first ? value->args[0] : unary(cx, OP_NOT, value->args[0]));
        value = value->args[keeps_first ? 1 : 2];
    }
    return value;
}

MatrixRun plan_matrix_run(Builder *b, const Matrix *matrix, int most, int slots)
{
    Ctx *cx = b->k.cx;
    MatrixRun result = {.run = split_runs(b, LAST(matrix->space.axes[matrix->contiguous]), most)};
    result.space = space_in_runs(cx, &matrix->space, matrix->contiguous, result.run);
    int mark = facts_mark(b->k.an);
    assume_iters(cx, b->k.an, space_iters(cx, &result.space));
    Expr mask = NULL, value = unmasked(cx, matrix->value, &mask);
    Exprs masks = run_lanes(b, result.run, EXPRS(cx, mask));
    bool is_one_mask = are_same(masks);
    result.mask = is_one_mask ? masks.at[0] : boolean(cx, true);
    result.fetch = plan_fetch(b, run_lanes(b, result.run, EXPRS(cx, is_one_mask ? value : matrix->value)), slots);
    forget_since(b->k.an, mark);

    const Fetch *fetch = &result.fetch;
    Expr first = fetch->values.at[0];
    result.is_copy = is_one_mask && value->op == OP_LOAD && fetch->loads.count == 1 &&
                     fetch->loads.at[0].load->type.lanes == result.run.lanes &&
                     first->args[0] == element_index(fetch->loads.at[0].registers);
    return result;
}

MatrixRun plan_matrix_patch(Builder *b, const Matrix *matrix, const int most[2], int slots)
{
    Ctx *cx = b->k.cx;
    Run rows = split_runs(b, LAST(matrix->space.axes[ALONG_OUTER]), most[ALONG_OUTER]);
    MatrixRun result = {split_runs(b, LAST(matrix->space.axes[ALONG_K]), most[ALONG_K]),
                        space_in_runs(cx, &matrix->space, ALONG_OUTER, rows), .mask = boolean(cx, true)};
    result.space = space_in_runs(cx, &result.space, ALONG_K, result.run);
    int mark = facts_mark(b->k.an);
    assume_iters(cx, b->k.an, space_iters(cx, &result.space));
    result.fetch = plan_fetch(b, run_lanes(b, rows, run_lanes(b, result.run, EXPRS(cx, matrix->value))), slots);
    forget_since(b->k.an, mark);
    return result;
}

/* How many neighbours along the iterator come from the same element. */
static int sharing_along(Planner *p, Expr load, Iters all, Iter iter)
{
    Ctx *cx = p->cx;
    Analyzer *an = p->host->an;
    int count = 1, mark = facts_mark(an);
    assume_iters(cx, an, all);
    for (; load && count < MAX_RUN_LANES && uses_var(load, iter.var); count *= 2) {
        Expr first = mul(cx, iter.var, INT64_C(2) * count);
        if (!prove_equal(an, replace_var(cx, load->args[0], iter.var, first),
                         replace_var(cx, load->args[0], iter.var, add(cx, first, 2 * count - 1))))
            break;
    }
    forget_since(an, mark);
    return count;
}

static int loads_of_buffer(const Fetch *fetch, Buffer buffer)
{
    int count = 0;
    EACH (one, fetch->loads)
        count += one->load->buffer == buffer;
    return count;
}

Matrix measure_matrix(Planner *p, Expr given, Trust trust, MatrixSpace space, Expr value)
{
    Ctx *cx = p->cx;
    Matrix matrix = {space, value, .contiguous = ALONG_K};
    Iters all = space_iters(cx, &space);
    double paces[2];
    for (int axis = 0; axis < 2; axis++)
        paces[axis] = matrix_pace(p, value, all, LAST(space.axes[axis]).var);
    matrix.contiguous = paces[ALONG_OUTER] < paces[ALONG_K] ? ALONG_OUTER : ALONG_K;
    Expr load = main_load(p, value);
    int source_bytes = load ? element_bytes(load->type) : 0, own_bytes = element_bytes(value->type);
    matrix.bytes =
        source_bytes * fmin(fmax(paces[matrix.contiguous], 1.0 / MAX_RUN_LANES), SECTOR_BYTES / fmax(source_bytes, 1));

    Builder *trial = start_kernel(p, "trial", given, trust);
    int most = (int)fmin(VECTOR_BYTES / fmin(load ? matrix.bytes : own_bytes, own_bytes), MAX_RUN_LANES);
    bool has_words_across =
        matrix.contiguous == ALONG_OUTER && paces[ALONG_OUTER] == 1 && source_bytes >= 4 && value->op != OP_LOAD;
    int fields = has_words_across ? sharing_along(p, load, all, LAST(space.axes[ALONG_K])) : 1;
    matrix.abreast = fields >= 4 ? VECTOR_BYTES / source_bytes : 1;
    if (matrix.abreast > 1) {
        matrix.contiguous = ALONG_K;
        matrix.bytes = (double)source_bytes / fields;
        most = fields;
    }
    MatrixRun run = plan_matrix_run(trial, &matrix, most, 1);
    /* Narrow loads are better spread over neighbouring threads. */
    int pieces = load ? loads_of_buffer(&run.fetch, load->buffer) : 0;
    if (pieces > 1 && widest_load(&run.fetch) < VECTOR_BYTES)
        run = plan_matrix_run(trial, &matrix, (int)max_i64(run.run.lanes / pieces, 1), 1);

    matrix.lanes = run.run.lanes;
    matrix.like_rows = paces[ALONG_OUTER] < 1 ? sharing_along(p, load, all, LAST(space.axes[ALONG_OUTER])) : 1;
    matrix.load_bytes = widest_load(&run.fetch);
    matrix.run_registers = fetch_registers(&run.fetch);
    matrix.is_copy = run.is_copy;
    int decoding = 3 * (all.count - space.batch.count - 2) + (equals_int(run.mask, 1) ? 0 : 3);
    double stores = ceil((double)matrix.lanes * own_bytes / VECTOR_BYTES);
    matrix.instructions =
        (2.0 * run.fetch.loads.count + decoding + stores) / matrix.lanes +
        vector_instructions(&trial->k, EXPRS(cx, pack_lanes(&trial->k, run.fetch.values))) / matrix.lanes;
    return matrix;
}

Matrix coalesced_matrix(Planner *p, Expr given, Trust trust, MatrixSpace space, Expr value)
{
    Exprs uses = EXPRS(p->cx, value);
    space = coalesce_space(p->host, space, &uses);
    return measure_matrix(p, given, trust, space, uses.at[0]);
}

bool is_vector_copy(const Matrix *matrix)
{
    return matrix->is_copy && matrix->load_bytes == VECTOR_BYTES;
}

bool has_costly_runs(const Matrix *matrix)
{
    return matrix->space.axes[0].count + matrix->space.axes[1].count > 2 || !matrix->is_copy;
}

static bool is_gather(Expr e)
{
    return e->op == OP_LOAD && e->args[0]->is_data;
}

bool is_gathered(const Matrix *matrix)
{
    return has_part(matrix->value, is_gather);
}

double matrix_bytes(Planner *p, Expr given, const Matrix *matrix)
{
    Exprs loads = {0};
    collect_loads(p->cx, matrix->value, &loads);
    Iters all = space_iters(p->cx, &matrix->space);
    double bytes = 0;
    EACH (load, loads) {
        Iters used = iters_used_by(p->cx, all, *load);
        bytes += element_bytes((*load)->type) * fmin(likely_value(p, given, volume(p->cx, used)),
                                                     likely_value(p, given, (*load)->buffer->shape.at[0]));
    }
    return bytes;
}

bool as_strided_view(Kernel *k, const MatrixSpace *space, Expr element, StridedView *view)
{
    Ctx *cx = k->cx;
    if (element->op != OP_LOAD)
        return false;
    *view = (StridedView){element->buffer, element->args[0], {0}};
    Iters all = space_iters(cx, space);
    EACH (iter, all) {
        PUSH(cx, &view->strides, stride_along(k, element->args[0], iter->var));
        if (!LAST(view->strides))
            return false;
        view->base = replace_var(cx, view->base, iter->var, index_constant(cx, 0));
    }
    view->base = simplify(k->an, view->base);
    return is_size(k, view->base);
}
