/* A map with inputs that are contiguous along another iterator than its target. A block reads a tile of each along that
 * iterator into shared memory, and then does the map along the target's. */
#include "base/integer.h"
#include "passes/lower/pack.h"
#include "passes/plan/fetch.h"
#include "passes/plan/model.h"
#include "passes/plan/stream/cost.h"
#include "passes/plan/stream/map.h"
#include "passes/plan/stream/slots.h"
#include "passes/plan/stream/variants.h"

#include <math.h>

enum { BANKS = LINE_BYTES / WORD_BYTES, MAX_TURNED = 4, MAX_CELL = 8, MAX_SIDE = 1024, MAX_SLOTS = 16 };
enum { READING, WRITING, SIDES };

typedef struct {
    Mapping mapping;
    Iter along[SIDES];
    Iter cell;    /* a short innermost iterator that both sides share, so that its elements move as one */
    Exprs turned; /* the loads that go through shared memory */
    double points, extents[SIDES]; /* as the model expects them */
    double instructions;           /* for each point */
} Transpose;

typedef struct {
    int threads;
    int size[SIDES];
} Tile;

typedef struct {
    Run run;        /* within the tile */
    int neighbours; /* how many threads in a row take the runs of one line */
} Side;

static bool is_turned(const Transpose *t, Expr load)
{
    LikelySpace space = t->mapping.space;
    double cell = (double)t->cell.extent->integer;
    return find_expr(t->mapping.large, load) >= 0 && !load->args[0]->is_data &&
           (cell == 1 || pace_along(space, load, t->cell) == 1) && pace_along(space, load, t->along[READING]) == cell &&
           pace_along(space, load, t->along[WRITING]) > cell;
}

/* The target's side is the last of `iters`. */
static bool find_turned(Transpose *t, Iters iters)
{
    Ctx *cx = t->mapping.space.planner->cx;
    Exprs values = {0};
    Outputs outputs = outputs_from(cx, t->mapping.exprs);
    EACH (output, outputs)
        PUSH(cx, &values, output->value);
    Exprs loads = global_loads(cx, values);
    t->along[WRITING] = LAST(iters);
    t->turned = (Exprs){0};
    for (int i = iters.count - 2; i >= 0 && t->turned.count == 0; i--) {
        t->along[READING] = iters.at[i];
        EACH (load, loads)
            if (is_turned(t, *load))
                PUSH(cx, &t->turned, *load);
    }
    return t->turned.count > 0 && t->turned.count <= MAX_TURNED;
}

static bool find_sides(Transpose *t, Mapping mapping)
{
    Ctx *cx = mapping.space.planner->cx;
    Iters iters = mapping.space.iters;
    *t = (Transpose){.mapping = mapping, .cell = new_iter(cx, "cell", index_constant(cx, 1))};
    if (find_turned(t, iters))
        return true;
    t->cell = iters.at[--iters.count];
    return iters.count >= SIDES && is_int(t->cell.extent) && t->cell.extent->integer <= MAX_CELL &&
           t->cell.extent->integer * element_bytes(mapping.target->type) <= VECTOR_BYTES && find_turned(t, iters);
}

static Expr side_access(const Transpose *t, int side)
{
    return side == READING ? t->turned.at[0] : t->mapping.target;
}

static int side_bytes(const Transpose *t, int side)
{
    return element_bytes(side_access(t, side)->type) * (int)t->cell.extent->integer;
}

static int side_lanes(Builder *b, const Transpose *t, int side)
{
    Ctx *cx = b->k.cx;
    int cell = (int)t->cell.extent->integer;
    if (!is_power_of_two(cell) || pace_along(t->mapping.space, side_access(t, side), t->along[side]) != cell)
        return 1;
    Expr first = replace_var(cx, side_access(t, side), t->cell.var, index_constant(cx, 0));
    int elements = aligned_steps(&b->k, first, t->along[side], VECTOR_BYTES / element_bytes(first->type));
    return split_runs(b, t->along[side], elements / cell).lanes;
}

static double tile_seconds(Builder *b, const Transpose *t, Tile tile, const int *lanes)
{
    int elements = tile.size[READING] * tile.size[WRITING];
    Effort effort = {t->points, tile.threads, 32, .waits = 2.5};
    for (int side = 0; side < SIDES; side++) {
        double extent = t->extents[side];
        int slots = elements / lanes[side] / tile.threads;
        /* A row of the tile spans all banks, if the space has so much. */
        double least = fmin(fmin(extent, BANKS * lanes[side]), (double)LINE_BYTES / side_bytes(t, side));
        if (tile.size[side] < fmax(least, lanes[side]) || tile.size[side] >= 2 * extent || slots == 0 ||
            slots > MAX_SLOTS)
            return INFINITY;
        effort.blocks *= ceil(extent / tile.size[side]) / extent;

        double piece = tile.size[side] < extent ? tile.size[side] * side_bytes(t, side) : 2 * LINE_BYTES;
        effort.bytes += t->mapping.bytes / SIDES * piece_overhead(piece);

        effort.code += slots * (8 + (side == WRITING) * lanes[side] * (1 + t->instructions));
    }
    EACH (load, t->turned)
        effort.shared_bytes += 2 * t->cell.extent->integer * elements * element_bytes((*load)->type);
    effort.instructions = effort.code;
    return predicted_seconds(b, effort);
}

static Tile choose_tile(Builder *b, const Transpose *t, const int *lanes)
{
    Ctx *cx = b->k.cx;
    Candidates candidates = {0};
    for (int threads = 128; threads <= 256; threads *= 2) {
        for (int reading = 1; reading <= MAX_SIDE; reading *= 2) {
            for (int writing = 1; writing <= MAX_SIDE; writing *= 2) {
                Tile tile = {threads, {reading, writing}};
                add_candidate(cx, &candidates, tile_seconds(b, t, tile, lanes), &tile, sizeof tile,
                              "tile=%dx%d threads=%d", reading, writing, threads);
            }
        }
    }
    if (candidates.count == 0)
        return (Tile){128, {VECTOR_BYTES, VECTOR_BYTES}};
    const Candidate *chosen = decide(b->planner, b->k.name, t->mapping.space.given, candidates);
    add_note(b, "settings", "%s", chosen->settings);
    return *(const Tile *)chosen->parameters;
}

static Side describe_side(Ctx *cx, const Transpose *t, int side, int size, int lanes)
{
    const char *name = t->along[side].var->name;
    Iter whole = new_iter(cx, name, index_constant(cx, size));
    Run run = {whole, new_iter(cx, name, index_constant(cx, size / lanes)), lanes};
    int neighbours = (int)min_i64(size / lanes, BANKS);
    while (neighbours > 1 && neighbours * lanes * side_bytes(t, side) > LINE_BYTES)
        neighbours /= 2;
    return (Side){run, neighbours};
}

/* The rows of each written run are followed by a gap, so that neighbouring threads read from different banks. */
static Expr shared_element(Builder *b, Expr load, const Side *sides, Iter cell)
{
    Ctx *cx = b->k.cx;
    Run reading = sides[READING].run, writing = sides[WRITING].run;
    int bytes = element_bytes(load->type);
    int64_t gap = ceil_div(min_i64(max_i64(LINE_BYTES / sides[WRITING].neighbours, WORD_BYTES), VECTOR_BYTES), bytes);
    int64_t pitch = reading.whole.extent->integer * cell.extent->integer;
    gap = gap < pitch * writing.lanes ? gap : 0;
    int64_t count = writing.runs.extent->integer * (pitch * writing.lanes + gap);
    Expr row = add(cx, mul(cx, writing.whole.var, pitch), mul(cx, floordiv(cx, writing.whole.var, writing.lanes), gap));
    return vector_at(cx, new_shared(b, load->buffer->name, load->type, count, VECTOR_BYTES),
                     add(cx, row, add(cx, mul(cx, reading.whole.var, cell.extent), cell.var)), 1);
}

/* The block does the outputs over the whole tile, in runs along one side. */
static Stmt cover_tile(Builder *b, Side side, Iter across, Iter cell, Exprs exprs, Expr is_inside)
{
    Ctx *cx = b->k.cx;
    Expr runs = side.run.runs.extent, thread = b->k.index[AXIS_THREAD_X];
    int64_t threads = b->k.extent[AXIS_THREAD_X]->integer, items = runs->integer * across.extent->integer;
    int slots = (int)ceil_div(items, threads), mark = facts_mark(b->k.an);
    assume_iters(cx, b->k.an, (Iters){(Iter[]){across, side.run.runs}, 2, 0});
    is_inside = run_lanes(b, side.run, EXPRS(cx, is_inside)).at[0];
    Exprs cells = {0};
    for (int64_t i = 0; i < cell.extent->integer; i++)
        EACH (e, exprs)
            PUSH(cx, &cells, replace_var(cx, *e, cell.var, index_constant(cx, i)));
    FetchedOutputs outputs = fetch_outputs(b, exprs.count / OUTPUT_EXPRS, run_lanes(b, side.run, cells), slots);
    forget_since(b->k.an, mark);

    Expr slot = outputs.fetch.slot, item = add(cx, mul(cx, slot, threads), thread);
    Expr line = floordiv(cx, item, side.neighbours);
    Map place = {0};
    map_put(cx, &place, across.var, floormod(cx, line, across.extent));
    map_put(cx, &place, side.run.runs.var,
            add(cx, mul(cx, floordiv(cx, line, across.extent), side.neighbours), floormod(cx, item, side.neighbours)));
    is_inside = both(cx, less(cx, item, items), is_inside);
    Stmt loads =
        for_loop(cx, LOOP_UNROLLED, slot, index_constant(cx, slots), issue_early_fetch(b, &outputs.fetch, is_inside));
    Stmt stores = for_loop(cx, LOOP_UNROLLED, slot, index_constant(cx, slots), guarded(cx, is_inside, outputs.stores));
    return substitute_stmt(cx, SEQ(cx, loads, stores), &place);
}

/* Maps the iterators to the block's tile and the place in it, and tells whether that place is in the space. */
static Expr place_tile(Builder *b, const Transpose *t, const Side *sides, Map *place)
{
    Ctx *cx = b->k.cx;
    Iters tiles = copy_iters(cx, t->mapping.space.iters);
    tiles.count -= LAST(tiles).var == t->cell.var;
    EACH (iter, tiles)
        for (int side = 0; side < SIDES; side++)
            if (iter->var == t->along[side].var)
                iter->extent = ceil_quotient(cx, iter->extent, sides[side].run.whole.extent->integer);
    name_digits(b, tiles, launch_along(b, AXIS_BLOCK_X, volume(cx, tiles)), place);
    Expr is_inside = boolean(cx, true);
    for (int side = 0; side < SIDES; side++) {
        Iter whole = t->along[side], part = sides[side].run.whole;
        Expr position = add(cx, mul(cx, (Expr)map_get(place, whole.var), part.extent), part.var);
        map_put(cx, place, whole.var, position);
        is_inside = both(cx, is_inside, less(cx, position, whole.extent));
    }
    return is_inside;
}

static Stmt plan_transpose_variant(Variant *variant, const void *work)
{
    Builder *b = start_variant_kernel(variant);
    Ctx *cx = b->k.cx;
    const Transpose *t = work;
    int lanes[SIDES];
    for (int side = 0; side < SIDES; side++)
        lanes[side] = side_lanes(b, t, side);
    Tile tile = choose_tile(b, t, lanes);
    add_note(b, "vector", "%d elements read and %d written, turned in shared memory", lanes[READING], lanes[WRITING]);
    Side sides[SIDES];
    for (int side = 0; side < SIDES; side++)
        sides[side] = describe_side(cx, t, side, tile.size[side], lanes[side]);

    Outputs copies = {0};
    Exprs exprs = copy_exprs(cx, t->mapping.exprs);
    Exprs conditions = load_conditions(b, guarded_values(cx, outputs_from(cx, exprs)), t->turned);
    Exprs in_indices = global_loads(cx, operands_at(cx, global_loads(cx, exprs), 0));
    for (int i = 0; i < t->turned.count; i++) {
        /* The tile has zeros where the condition fails, and the condition says nothing of the uses in indices. */
        if (!conditions.at[i] || (!equals_int(conditions.at[i], 1) && find_expr(in_indices, t->turned.at[i]) >= 0))
            continue;
        Expr turned = t->turned.at[i], element = shared_element(b, turned, sides, t->cell);
        Expr value = zero_unless(cx, conditions.at[i], turned);
        PUSH(cx, &copies, (Output){element, value, boolean(cx, true)});
        for (int j = OUTPUT_VALUE; j < exprs.count; j += OUTPUT_EXPRS)
            exprs.at[j] = replace_expr(cx, exprs.at[j], turned, element);
    }
    Map place = {0};
    Expr is_inside = place_tile(b, t, sides, &place);
    launch_along(b, AXIS_THREAD_X, index_constant(cx, tile.threads));
    Exprs copying = substitute_all(cx, output_exprs(cx, copies), &place);
    Stmt read =
        copies.count ? cover_tile(b, sides[READING], sides[WRITING].run.whole, t->cell, copying, is_inside) : NULL;
    Stmt write =
        cover_tile(b, sides[WRITING], sides[READING].run.whole, t->cell, substitute_all(cx, exprs, &place), is_inside);
    return close_variant_kernel(variant, b, SEQ(cx, read, barrier(cx), write));
}

Stmt plan_transpose(const char *role, const Mapping *mapping)
{
    LikelySpace space = mapping->space;
    Transpose t;
    if (!find_sides(&t, *mapping)) {
        Exprs exprs = mapping->exprs;
        space.iters = split_at_divisions(space, &exprs);
        if (space.iters.count == mapping->space.iters.count || !find_sides(&t, describe_mapping(space, exprs)))
            return NULL;
    }
    t.points = likely_volume(space, space.iters) / (double)t.cell.extent->integer;
    for (int side = 0; side < SIDES; side++)
        t.extents[side] = likely_value(space.planner, space.given, t.along[side].extent);
    t.instructions = instructions_in(space.planner->cx, t.mapping.exprs) * (double)t.cell.extent->integer;
    return plan_variants(space.planner, role, space.given, plan_transpose_variant, &t);
}
