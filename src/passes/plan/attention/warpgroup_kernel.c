#include "passes/plan/attention/warpgroup_kernel.h"

#include "base/integer.h"
#include "passes/plan/attention/softmax.h"
#include "passes/plan/tiles/feed.h"
#include "passes/plan/tiles/pipe.h"
#include "passes/tile/tile.h"

/* Named barriers. The last two kinds have one for each consumer. */
enum { QUERY_BARRIER = 1, DOUBT_BARRIER = 2, TURN_BARRIER = 4, DRAIN_BARRIER = 8 };

typedef struct {
    Builder *builder;
    const Problem *problem;
    const GroupTiling *tiling;
    Warpgroups place;
    Expr consumer; /* which of them */
    Share share;
    SharedTile tiles[QUERY_TILE + 1];
    TensorCopy copies[2];
    Feed feeds[2];
    Pipe pipes[2];
    Expr passed; /* a register: the pipes' number for the first tile of a pass */
    Accumulator sums[2];
    Fragments weights;
    Softmax softmax;
    Stmt share_doubt;
} GroupKernel;

/* A pass as the pipes count it. Its tiles go from the last to the first. */
typedef struct {
    Pass pass;
    Expr base;
} Flow;

SharedTile group_tile(const Problem *problem, const GroupTiling *tiling, TileKind kind)
{
    const Matrix *matrices[] = {&problem->key, &problem->value, &problem->query};
    int depth = (int)round_up(problem->depth, tiling->unit->depth), keys = tiling->blocking.keys;
    const int extents[][2] = {
        {keys, depth}, {(int)round_up(problem->width, tiling->unit->depth), keys}, {tiling->blocking.rows, depth}};
    return lay_out_tile(tiling->unit->types[0], extents[kind],
                        kind == QUERY_TILE ? ALONG_K : matrices[kind]->contiguous,
                        kind == QUERY_TILE ? 1 : tiling->stages, true);
}

static Flow begin_flow(const GroupKernel *self)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    Flow flow = {.pass = begin_passes(&self->share)};
    Expr period = index_constant(cx, INT64_C(2) * self->tiling->stages);
    flow.base = may_doubt(&self->share) ? bind_index(b, "passed", cast(cx, TYPE(I64), self->passed), period)
                                        : index_constant(cx, 0);
    return flow;
}

static Stmt end_flow(const GroupKernel *self, const Flow *flow, Stmt visit, Stmt weigh)
{
    Ctx *cx = self->builder->k.cx;
    Expr passed = floormod(cx, add(cx, flow->base, flow->pass.count), INT64_C(2) * self->tiling->stages);
    return SEQ(cx, assign_element(cx, self->passed, index_constant(cx, 0)),
               end_passes(&self->share, &flow->pass, SEQ(cx, visit, assign_element(cx, self->passed, passed)),
                          SEQ(cx, weigh, self->share_doubt)));
}

static Expr tile_of(Ctx *cx, const Flow *flow, Expr number)
{
    return sub(cx, add(cx, flow->pass.first, sub(cx, flow->pass.count, 1)), number);
}

static Expr count_to(Builder *b, Expr extent)
{
    Expr number = new_index(b->k.cx, "number");
    assume_range(b->k.an, number, index_constant(b->k.cx, 0), extent);
    return number;
}

/* The producer --------------------------------------------------------------------------------------------------- */

/* Only a pass's first tile can be ragged. */
static Stmt produce_tile(GroupKernel *self, TileKind kind, const Flow *flow, Expr number)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    const Pipe *pipe = &self->pipes[kind];
    Expr in_pipe = add(cx, flow->base, number), slot = pipe_slot(cx, pipe, in_pipe), zero = index_constant(cx, 0);
    Corner corner = {self->share.batch, {zero, zero}};
    corner.first[key_axis(kind)] = mul(cx, tile_of(cx, flow, number), self->tiling->blocking.keys);
    self->feeds[kind].takes_whole_tiles[key_axis(kind)] = !equals_int(number, 0);
    if (!self->tiling->uses_tma)
        return SEQ(cx, acquire_slot(cx, pipe, in_pipe),
                   start_feed(&self->feeds[kind], &corner, slot, boolean(cx, true)),
                   commit_copies_to_slot(cx, pipe, slot));
    const TensorCopy *copy = &self->copies[kind];
    return SEQ(cx, acquire_slot(cx, pipe, in_pipe), commit_bytes(cx, pipe, slot, copied_bytes(copy)),
               load_tensor_tile(b, copy, &corner, slot, full_barrier(cx, pipe, slot), zero));
}

static Stmt produce_both(GroupKernel *self, const Flow *flow, Expr number)
{
    Stmt keys = produce_tile(self, KEY_TILE, flow, number);
    return SEQ(self->builder->k.cx, keys, produce_tile(self, VALUE_TILE, flow, number));
}

static int producer_warps(const GroupKernel *self)
{
    return self->tiling->uses_tma ? 1 : WARPGROUP_WARPS;
}

static Stmt produce(GroupKernel *self)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    Flow flow = begin_flow(self);
    Stmt first = self->tiling->uses_tma ? NULL : produce_both(self, &flow, index_constant(cx, 0));
    int mark = facts_mark(b->k.an);
    Expr later = sub(cx, flow.pass.count, first != NULL), number = count_to(b, later);
    Stmt loop = SEQ(
        cx, first, for_loop(cx, LOOP_SERIAL, number, later, produce_both(self, &flow, add(cx, number, first != NULL))));
    forget_since(b->k.an, mark);
    Stmt visit = self->tiling->uses_tma ? SEQ(cx, in_one_lane(cx, loop), sync_warp(cx))
                                        : SEQ(cx, loop, nvvm_call(cx, "cp.async.wait.all", (Exprs){0}));
    return SEQ(cx, set_registers(b, self->tiling->producer_registers),
               guarded(cx, less(cx, self->place.warp, producer_warps(self)),
                       SEQ(cx, find_spans(&self->share), end_flow(self, &flow, visit, NULL))));
}

/* The consumers -------------------------------------------------------------------------------------------------- */

static int consumer_threads(const GroupKernel *self)
{
    return self->tiling->consumers * WARPGROUP_THREADS;
}

static Stmt bring_queries(GroupKernel *self)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    SharedTile *tile = &self->tiles[QUERY_TILE];
    Expr thread = add(cx, mul(cx, self->consumer, WARPGROUP_THREADS), self->place.thread), zero = index_constant(cx, 0);
    Feed feed = plan_feed(b, &self->problem->query, tile, thread, consumer_threads(self));
    tile->twist = tile->twisted = 0; /* wgmma could not follow one */
    return SEQ(cx, feed_once(&feed, &(Corner){self->share.batch, {self->share.first_row, zero}}),
               feed.shape.is_async ? await_async_copies(cx, 0) : NULL, fence_async_proxy(cx),
               sync_named(cx, index_constant(cx, QUERY_BARRIER), consumer_threads(self)));
}

static TileFactor ring_factor(const GroupKernel *self, TileKind kind, Expr in_pipe)
{
    Ctx *cx = self->builder->k.cx;
    return (TileFactor){&self->tiles[kind], pipe_slot(cx, &self->pipes[kind], in_pipe), index_constant(cx, 0)};
}

static Stmt begin_reading(const GroupKernel *self)
{
    Ctx *cx = self->builder->k.cx;
    return SEQ(cx, self->tiling->uses_tma ? NULL : fence_async_proxy(cx), begin_products(cx));
}

static Stmt start_scores(const GroupKernel *self, Expr in_pipe)
{
    Ctx *cx = self->builder->k.cx;
    TileFactor queries = {&self->tiles[QUERY_TILE], index_constant(cx, 0), mul(cx, self->consumer, WGMMA_ROWS)};
    return SEQ(cx, begin_reading(self),
               multiply_tiles(cx, &self->sums[OF_SCORES], queries, ring_factor(self, KEY_TILE, in_pipe), false),
               commit_products(cx));
}

static Stmt start_mixes(const GroupKernel *self, Expr in_pipe)
{
    Ctx *cx = self->builder->k.cx;
    return SEQ(
        cx, await_slot(cx, &self->pipes[VALUE_TILE], in_pipe), begin_reading(self),
        multiply_registers(cx, &self->sums[OF_MIXES], self->weights, ring_factor(self, VALUE_TILE, in_pipe), true),
        commit_products(cx));
}

static Stmt await_product(const GroupKernel *self, ProductKind kind, Expr in_pipe)
{
    Ctx *cx = self->builder->k.cx;
    return SEQ(cx, await_products(cx, 0), pin_sums(cx, &self->sums[kind]),
               release_slot(cx, &self->pipes[kind], in_pipe, self->place.lane));
}

/* Makes the weights and the mixes ready for their product. */
static Stmt hand_over_weights(const GroupKernel *self)
{
    Ctx *cx = self->builder->k.cx;
    const MatrixUnit *unit = self->tiling->unit;
    int each = unit->registers[OPERAND_A];
    Stmts stores = {0};
    for (int step = 0; step < self->weights.pieces; step++)
        PUSH(cx, &stores,
             assign_element(cx, vector_from(cx, self->weights.registers, (int64_t)step * each, each),
                            packed_weights(&self->softmax, unit->types[OPERAND_A],
                                           operand_cells(&self->softmax, unit, 0, step), each)));
    return SEQ(cx, seq(cx, stores), shrink_mixes(&self->softmax), pin_fragments(cx, self->weights),
               pin_sums(cx, &self->sums[OF_MIXES]));
}

static Stmt await_turn(const GroupKernel *self)
{
    Ctx *cx = self->builder->k.cx;
    return self->tiling->takes_turns ? sync_named(cx, add(cx, self->consumer, TURN_BARRIER), 2 * WARPGROUP_THREADS)
                                     : NULL;
}

static Stmt pass_turn(const GroupKernel *self)
{
    Ctx *cx = self->builder->k.cx;
    Expr next = floormod(cx, add(cx, self->consumer, 1), self->tiling->consumers);
    return self->tiling->takes_turns ? arrive_named(cx, add(cx, next, TURN_BARRIER), 2 * WARPGROUP_THREADS) : NULL;
}

/* No mass is negative. Asking makes the release depend on all weights, which ptxas would otherwise compute only after
 * the wait that follows. */
static Stmt release_keys_after_softmax(const GroupKernel *self, Expr in_pipe)
{
    Ctx *cx = self->builder->k.cx;
    Expr masses = row_state(&self->softmax, 0, ROW_MASS);
    for (int row = 1; row < self->softmax.row_count; row++)
        masses = add(cx, masses, row_state(&self->softmax, row, ROW_MASS));
    Expr lane = add(cx, cast(cx, TYPE(I32), self->place.lane), cast(cx, TYPE(I32), less(cx, masses, 0)));
    return release_slot(cx, &self->pipes[KEY_TILE], in_pipe, lane);
}

/* A tile's softmax runs while the tile before is mixed in. */
static Stmt visit_tiles(GroupKernel *self, const Flow *flow)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    const Pipe *keys = &self->pipes[KEY_TILE];
    Expr later = sub(cx, flow->pass.count, 1), last = add(cx, flow->base, maximum(cx, later, 0));
    Stmt first =
        SEQ(cx, await_slot(cx, keys, flow->base), start_scores(self, flow->base),
            await_product(self, OF_SCORES, flow->base),
            weigh_scores(&self->softmax, tile_of(cx, flow, index_constant(cx, 0)), true), hand_over_weights(self));

    int mark = facts_mark(b->k.an);
    Expr number = count_to(b, later), before = add(cx, flow->base, number), in_pipe = add(cx, before, 1);
    Stmt start = SEQ(cx, await_slot(cx, keys, in_pipe), await_turn(self), start_scores(self, in_pipe),
                     start_mixes(self, before), pass_turn(self));
    Stmt weigh = weigh_scores(&self->softmax, tile_of(cx, flow, add(cx, number, 1)), false);
    Stmt body =
        SEQ(cx, start, await_products(cx, 1), pin_sums(cx, &self->sums[OF_SCORES]), weigh,
            release_keys_after_softmax(self, in_pipe), await_product(self, OF_MIXES, before), hand_over_weights(self));
    forget_since(b->k.an, mark);

    return SEQ(cx, first, for_loop(cx, LOOP_SERIAL, number, later, body), start_mixes(self, last),
               await_product(self, OF_MIXES, last));
}

/* One turn goes round through all passes. Given anew in each, it could arrive at a barrier that still has the last. */
static Stmt taking_turns(const GroupKernel *self, Stmt passes)
{
    Ctx *cx = self->builder->k.cx;
    if (!self->tiling->takes_turns)
        return passes;
    return SEQ(cx, guarded(cx, equal(cx, self->consumer, self->tiling->consumers - 1), pass_turn(self)), passes,
               guarded(cx, equal(cx, self->consumer, 0), await_turn(self)));
}

static Stmt consume(GroupKernel *self)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    const GroupTiling *tiling = self->tiling;
    for (ProductKind kind = OF_SCORES; kind <= OF_MIXES; kind++)
        self->sums[kind] =
            new_accumulator(b, tiling->unit, (int[]){1, self->tiles[kind].extents[ALONG_OUTER] / WGMMA_COLUMNS});
    self->weights = new_fragments(b, tiling->unit, OPERAND_A, tiling->blocking.keys / tiling->unit->depth);
    Expr first_row = mul(cx, self->consumer, WGMMA_ROWS), zero = index_constant(cx, 0);
    self->softmax = plan_softmax(&self->share, &self->sums[OF_SCORES], &self->sums[OF_MIXES], ALONG_M, first_row,
                                 self->place.thread);
    Stmt queries = bring_queries(self);
    Flow flow = begin_flow(self);
    Stmt visit = visit_tiles(self, &flow);
    Stmt passes = end_flow(self, &flow, visit, may_doubt(&self->share) ? weigh_doubt(&self->softmax) : NULL);
    Drain drain = {&self->sums[OF_MIXES],  {1, 1},
                   {zero, zero},           self->place.thread,
                   self->place.thread,     sync_named(cx, add(cx, self->consumer, DRAIN_BARRIER), WARPGROUP_THREADS),
                   tiling->drain_bytes,    tiling->consumers,
                   .group = self->consumer};
    return SEQ(cx, set_registers(b, tiling->consumer_registers), queries, find_spans(&self->share),
               start_softmax(&self->softmax), taking_turns(self, passes),
               finish_softmax(&self->softmax, &drain, first_row));
}

Stmt build_group_kernel(Builder *b, const Problem *problem, const void *parameters)
{
    static const char *const names[] = {"keys", "values", "queries"};
    Ctx *cx = b->k.cx;
    const GroupTiling *tiling = parameters;
    GroupKernel self = {b, problem, tiling, .place = launch_warpgroups(b, tiling->consumers + 1)};
    self.consumer =
        bind_index(b, "consumer", maximum(cx, sub(cx, self.place.group, 1), 0), index_constant(cx, tiling->consumers));
    self.share = assign_share(b, problem, tiling->blocking, self.place.lane);
    self.passed = new_register(b, "passed", TYPE(I32));
    for (TileKind kind = KEY_TILE; kind <= QUERY_TILE; kind++) {
        self.tiles[kind] = group_tile(problem, tiling, kind);
        place_tile(b, &self.tiles[kind], names[kind]);
    }
    Stmts setups = {0};
    for (TileKind kind = KEY_TILE; kind <= VALUE_TILE; kind++) {
        self.pipes[kind] = new_pipe(b, tiling->stages, 1, tiling->uses_tma ? 1 : WARPGROUP_THREADS,
                                    tiling->consumers * WARPGROUP_WARPS);
        if (tiling->uses_tma)
            self.copies[kind] = plan_tensor_copy(b, &tiling->views[kind], &self.tiles[kind], 1);
        else
            self.feeds[kind] = plan_feed(b, kind == KEY_TILE ? &problem->key : &problem->value, &self.tiles[kind],
                                         self.place.thread, WARPGROUP_THREADS);
        PUSH(cx, &setups,
             SEQ(cx, tiling->uses_tma ? prefetch_map(cx, &self.copies[kind]) : NULL, self.pipes[kind].setup));
    }
    /* The producer has no doubt of its own, but must learn of the others'. */
    int idle = WARPGROUP_WARPS - producer_warps(&self), warps = (tiling->consumers + 1) * WARPGROUP_WARPS - idle;
    Expr warp = maximum(cx, add(cx, mul(cx, self.place.group, WARPGROUP_WARPS), sub(cx, self.place.warp, idle)), 0);
    if (may_doubt(&self.share))
        self.share_doubt = share_doubt(&self.share, warp, warps,
                                       sync_named(cx, index_constant(cx, DOUBT_BARRIER), warps * WARP_LANES));
    Stmt producer = produce(&self), consumer = consume(&self);
    return SEQ(cx, open_pipes(cx, &self.place, 1, seq(cx, setups)),
               if_else(cx, equal(cx, self.place.group, 0), producer, consumer));
}
