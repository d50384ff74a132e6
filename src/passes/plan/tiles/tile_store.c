#include "passes/plan/tiles/tile_store.h"

#include "base/integer.h"
#include "passes/lower/pack.h"
#include "passes/plan/model.h"

enum {
    WARP_ROWS = WGMMA_ROWS / WARPGROUP_WARPS,
    WARP_SLOTS = 2,
    PAIR = 2, /* a thread's neighbouring sums */
    LEAST_ROW_BYTES = 32,
    MOST_CHUNK_COLUMNS = 64,
    MATRIX_PAIRS = 4,   /* that one stmatrix takes */
    SHORT_EPILOGUE = 6, /* nodes */
    LONG_EPILOGUE = 10, /* instructions */
};

static bool view_of_sink(Kernel *k, const Func *func, const Sink *sink, TensorView *view)
{
    const Output *output = sink->outputs.at;
    return sink->outputs.count == 1 && equals_int(output->guard, 1) && sink->contiguous == ALONG_N &&
           output->target->type.scalar != SCALAR_BOOL && element_bytes(output->target->type) <= 4 &&
           as_tensor_view(k, func, &sink->space, ALONG_N, output->target, true, view);
}

int stored_chunk_columns(Kernel *k, const Func *func, const Sink *sink, int columns)
{
    int bytes = element_bytes(sink->outputs.at[0].target->type);
    /* A long epilogue needs the registers, and is compiled for each element of a chunk. */
    bool is_long = vector_instructions(k, EXPRS(k->cx, sink->outputs.at[0].value)) > LONG_EPILOGUE;
    int chunk = (int)gcd_i64(columns, min_i64(LINE_BYTES / bytes, MOST_CHUNK_COLUMNS / (is_long ? 2 : 1)));
    return chunk * bytes >= LEAST_ROW_BYTES && view_of_sink(k, func, sink, &(TensorView){0}) ? chunk : 0;
}

TileStore plan_tile_store(Builder *b, const Sink *sink, const Accumulator *accumulator, const Warpgroups *place,
                          int groups, Expr group)
{
    const Func *func = b->planner->func;
    TileStore store = {sink, accumulator, place, group, .chunks = NEW(b->k.cx, SharedTile)};
    int columns = stored_chunk_columns(&b->k, func, sink, accumulator->pieces[ALONG_N] * WGMMA_COLUMNS);
    TensorView view;
    if (!columns || !view_of_sink(&b->k, func, sink, &view))
        fail(b->k.cx, b->k.loc, "internal error: TMA cannot store this result");
    *store.chunks = lay_out_tile(view.map.buffer->type, (int[]){WARP_ROWS, columns}, ALONG_N,
                                 groups * WARPGROUP_WARPS * WARP_SLOTS, true);
    place_tile(b, store.chunks, "staged");
    store.copy = plan_tensor_copy(b, &view, store.chunks, 1);
    return store;
}

/* One chunk of one warp. */
typedef struct {
    Builder *builder;
    const TileStore *store;
    Corner corner;
    Expr slot;
    int pairs;
    Buffer sums;
    Expr first_sum;
    MatrixSpace space; /* in pairs */
    Expr pair_sums[PAIR];
    Fetch fetch;
} WarpChunk;

static void plan_pair(WarpChunk *chunk)
{
    Builder *b = chunk->builder;
    Ctx *cx = b->k.cx;
    const Sink *sink = chunk->store->sink;
    Run run = split_runs(b, LAST(sink->space.axes[ALONG_N]), PAIR);
    chunk->space = space_in_runs(cx, &sink->space, ALONG_N, run);
    int mark = facts_mark(b->k.an);
    assume_iters(cx, b->k.an, space_iters(cx, &chunk->space));
    Exprs values = run_lanes(b, run, EXPRS(cx, sink->outputs.at[0].value));
    for (int i = 0; i < PAIR; i++) {
        chunk->pair_sums[i] = new_data_var(cx, sink->sum->name, sink->sum->type);
        values.at[i] = replace_var(cx, values.at[i], sink->sum, chunk->pair_sums[i]);
    }
    chunk->fetch = plan_fetch(b, values, chunk->pairs);
    forget_since(b->k.an, mark);
}

static void locate_pair(const WarpChunk *chunk, int pair, Expr in_chunk[2])
{
    Ctx *cx = chunk->builder->k.cx;
    const Layout *layout = &chunk->store->accumulator->unit->layouts[OPERAND_C];
    Expr number = index_constant(cx, (int64_t)pair % 2 * PAIR), lane = chunk->store->place->lane;
    in_chunk[ALONG_M] = layout_coordinate(cx, layout, ALONG_M, number, lane);
    in_chunk[ALONG_N] =
        add(cx, layout_coordinate(cx, layout, ALONG_N, number, lane), (int64_t)pair / 2 * WGMMA_COLUMNS);
}

bool only_converts(const Sink *sink)
{
    Expr value = sink->outputs.at[0].value;
    while (value->op == OP_CAST)
        value = value->args[0];
    return value == sink->sum;
}

/* Appends the loads that it needs. */
static Expr pair_value(const WarpChunk *chunk, int pair, Stmts *loads)
{
    Builder *b = chunk->builder;
    Ctx *cx = b->k.cx;
    Expr position[2], inside[2];
    locate_pair(chunk, pair, position);
    position[ALONG_M] = add(cx, chunk->corner.first[ALONG_M], position[ALONG_M]);
    position[ALONG_N] = floordiv(cx, add(cx, chunk->corner.first[ALONG_N], position[ALONG_N]), PAIR);
    Expr is_inside = boolean(cx, true);
    Map place = {0};
    if (!only_converts(chunk->store->sink)) {
        place = place_in_space(b, &chunk->space, chunk->corner.batch, position, inside);
        is_inside = both(cx, inside[0], inside[1]);
    }
    map_put(cx, &place, chunk->fetch.slot, index_constant(cx, pair));
    for (int i = 0; i < PAIR; i++)
        map_put(cx, &place, chunk->pair_sums[i],
                vector_at(cx, chunk->sums, add(cx, chunk->first_sum, pair * PAIR + i), 1));
    PUSH(cx, loads, substitute_stmt(cx, issue_fetch(cx, &chunk->fetch, is_inside), &place));
    Expr value = cast(cx, with_lanes(chunk->store->chunks->type, PAIR),
                      pack_lanes(&b->k, substitute_all(cx, chunk->fetch.values, &place)));
    return zero_unless(cx, is_inside, value);
}

/* Sixteen lanes give the rows of two 8x8 matrices, and the others those of the two beside them. */
static Stmt write_matrices(const WarpChunk *chunk, int first_pair, Exprs values)
{
    Ctx *cx = chunk->builder->k.cx;
    Expr lane = chunk->store->place->lane;
    const Expr position[2] = {floormod(cx, lane, WARP_ROWS),
                              mul(cx, add(cx, floordiv(cx, lane, WARP_ROWS), first_pair / 2), WGMMA_COLUMNS)};
    Exprs operands =
        EXPRS(cx, element_address(cx, tile_element(chunk->builder, chunk->store->chunks, chunk->slot, position, 1)));
    for (int i = 0; i < MATRIX_PAIRS; i++)
        PUSH(cx, &operands, values.at[first_pair + i]);
    return nvvm_call(cx, "stmatrix.sync.aligned.m8n8.x4.b16.p3", operands);
}

static Stmt write_pair(const WarpChunk *chunk, int pair, Expr value)
{
    Expr position[2];
    locate_pair(chunk, pair, position);
    return assign_element(chunk->builder->k.cx,
                          tile_element(chunk->builder, chunk->store->chunks, chunk->slot, position, PAIR), value);
}

static Stmt send_chunk(const WarpChunk *chunk)
{
    Builder *b = chunk->builder;
    Ctx *cx = b->k.cx;
    Stmts loads = {0}, writes = {0};
    Exprs values = {0};
    for (int pair = 0; pair < chunk->pairs; pair++) {
        Expr value = pair_value(chunk, pair, &loads);
        PUSH(cx, &values, value);
    }
    bool by_matrices = element_bytes(chunk->store->chunks->type) == 2;
    for (int pair = 0; pair < chunk->pairs; pair += by_matrices ? MATRIX_PAIRS : 1)
        PUSH(cx, &writes, by_matrices ? write_matrices(chunk, pair, values) : write_pair(chunk, pair, values.at[pair]));
    return SEQ(cx, seq(cx, loads), await_tensor_stores(cx, WARP_SLOTS - 1), sync_warp(cx), seq(cx, writes),
               fence_async_proxy(cx), sync_warp(cx),
               in_one_lane(cx, store_tensor_tile(b, &chunk->store->copy, &chunk->corner, chunk->slot)));
}

/* Registers cannot be indexed, so each chunk's are moved to the same ones, and a long epilogue is compiled once. */
static Stmt take_sums(const WarpChunk *chunk, Expr number, int count)
{
    Ctx *cx = chunk->builder->k.cx;
    int lanes = chunk->pairs * PAIR;
    Stmt choice = NULL;
    for (int64_t i = count - 1; i >= 0; i--) {
        Stmt move = assign_element(cx, vector_from(cx, chunk->sums, 0, lanes),
                                   vector_from(cx, chunk->store->accumulator->sums, i * lanes, lanes));
        choice = choice ? if_else(cx, equal(cx, number, i), move, choice) : move;
    }
    return choice;
}

Stmt store_tile(Builder *b, const TileStore *store, const Corner *corner, Expr earlier)
{
    Ctx *cx = b->k.cx;
    const Accumulator *accumulator = store->accumulator;
    int columns = store->chunks->extents[ALONG_N], in_row = accumulator->pieces[ALONG_N] * WGMMA_COLUMNS / columns;
    int count = accumulator->pieces[ALONG_M] * in_row;
    Iter number = new_iter(cx, "chunk", index_constant(cx, count));
    Expr row = add(cx, mul(cx, floordiv(cx, number.var, in_row), WGMMA_ROWS), mul(cx, store->place->warp, WARP_ROWS));
    Expr warp = add(cx, mul(cx, store->group, WARPGROUP_WARPS), store->place->warp);
    WarpChunk chunk = {
        b, store,
        (Corner){corner->batch,
                 {add(cx, corner->first[ALONG_M], row),
                  add(cx, corner->first[ALONG_N], mul(cx, floormod(cx, number.var, in_row), columns))}},
        add(cx, mul(cx, warp, WARP_SLOTS), floormod(cx, add(cx, mul(cx, earlier, count), number.var), WARP_SLOTS)),
        .pairs = columns * WARP_ROWS / WARP_LANES / PAIR};
    plan_pair(&chunk);
    bool is_short = store->sink->outputs.at[0].value->size <= SHORT_EPILOGUE && !chunk.fetch.loads.count;
    int sums = chunk.pairs * PAIR;
    chunk.sums = is_short ? accumulator->sums : new_registers(b, "chunk", accumulator->sums->type, sums);
    chunk.first_sum = mul(cx, number.var, is_short ? sums : 0);
    int mark = facts_mark(b->k.an);
    assume_iter(cx, b->k.an, number);
    Stmt body = SEQ(cx, is_short ? NULL : take_sums(&chunk, number.var, count), send_chunk(&chunk));
    forget_since(b->k.an, mark);
    return for_loop(cx, is_short ? LOOP_UNROLLED : LOOP_SERIAL, number.var, number.extent, body);
}
