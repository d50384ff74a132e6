#include "passes/plan/contraction/warpgroup_kernel.h"

#include "base/integer.h"
#include "passes/plan/tiles/drain.h"
#include "passes/plan/tiles/pipe.h"

/* Named barriers, one of each kind for each consumer. */
enum { TURN_BARRIER = 1, DRAIN_BARRIER = TURN_BARRIER + CONSUMERS };

typedef struct {
    Builder *builder;
    const Contraction *c;
    const WarpgroupTiling *tiling;
    Warpgroups place;
    Expr consumer; /* which of them */
    ClusterPlace cluster;
    int span[2];          /* the cluster's tile */
    Expr clusters, turns; /* all that are launched, and the tiles that this one takes */
    Expr steps;           /* of every tile */
    SharedTile rings[2];
    TensorCopy copies[2];
    Feed feeds[2];
    bool has_tma, has_async_feed, has_register_feed;
    Pipe pipe;
    Accumulator sums;
    ScaledSums scaled; /* whose whole sums those are */
    TileStore store;   /* without a sink if the drain does that */
} WarpgroupKernel;

SharedTile warpgroup_ring(const WarpgroupTiling *tiling, int side)
{
    const MatrixUnit *unit = tiling->unit;
    return lay_out_tile(unit->types[side], (int[]){tiling->tile[side], tiling->depth}, unit->contiguous[side],
                        tiling->stages, true);
}

bool view_of_factor(const Contraction *c, const MatrixUnit *unit, int side, TensorView *view)
{
    const Matrix *matrix = &c->factors[side];
    return as_tensor_view(c->planner->host, c->planner->func, &matrix->space, unit->contiguous[side], matrix->value,
                          false, view);
}

static int cluster_blocks(const WarpgroupTiling *tiling)
{
    return tiling->cluster[0] * tiling->cluster[1];
}

/* What a block does in one turn. Where the tiles do not fill the last cluster, one lies wholly outside. */
typedef struct {
    Expr number;
    Assignment work;
    Expr first[2];
    Expr first_number; /* in the pipe */
} Turn;

static Expr pipe_number(const WarpgroupKernel *self, Expr turn)
{
    Ctx *cx = self->builder->k.cx;
    int period = 2 * self->tiling->stages;
    return floormod(cx, mul(cx, floormod(cx, turn, period), floormod(cx, self->steps, period)), period);
}

static Turn begin_turn(const WarpgroupKernel *self, Expr turn)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    const WarpgroupTiling *tiling = self->tiling;
    Expr number = bind_index(b, "assignment", add(cx, self->cluster.cluster, mul(cx, turn, self->clusters)),
                             minimum(cx, assignment_count(b, self->c, self->span), INT32_MAX));
    int at_once = b->k.target->hardware.processors / cluster_blocks(tiling);
    Turn result = {turn, .work = assign_tile(b, self->c, self->span, tiling->depth, at_once, number)};
    for (int axis = 0; axis < 2; axis++) {
        result.first[axis] = mul(cx, result.work.tile[axis], self->span[axis]);
        if (tiling->cluster[axis] > 1)
            result.first[axis] = add(cx, result.first[axis], mul(cx, self->cluster.rank, tiling->tile[axis]));
    }
    result.first_number = name_index(b, "first_number", pipe_number(self, turn));
    return result;
}

/* Runs `make` for a variable that counts to the extent, and binds the names that it makes inside the loop. */
static Stmt loop_over(WarpgroupKernel *self, const char *name, Expr extent, const Turn *turn,
                      Stmt (*make)(WarpgroupKernel *self, const Turn *turn, Expr counter))
{
    Builder *b = self->builder;
    Expr counter = new_index(b->k.cx, name);
    int names = b->prelude.count;
    /* The fact outlives the loop, with those of the names, so it must not say that the extent is positive. */
    int64_t most = max_i64(bounds(b->k.an, extent).high, 1);
    assume_range(b->k.an, counter, index_constant(b->k.cx, 0), index_constant(b->k.cx, most));
    Stmt body = make(self, turn, counter);
    return for_loop(b->k.cx, LOOP_SERIAL, counter, extent, with_names_since(b, names, body));
}

/* The producer ------------------------------------------------------------------------------------------------- */

static Stmt in_first_lane(const WarpgroupKernel *self, Stmt body)
{
    Ctx *cx = self->builder->k.cx;
    return guarded(cx, equal(cx, self->place.warp, 0), in_one_lane(cx, body));
}

static bool has_feed(const WarpgroupKernel *self)
{
    return self->has_async_feed || self->has_register_feed;
}

/* Loads into registers start before the wait for the slot. */
static Stmt produce_step(WarpgroupKernel *self, const Turn *turn, Expr step)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    const Pipe *pipe = &self->pipe;
    Expr number = add(cx, turn->first_number, step), slot = name_index(b, "slot", pipe_slot(cx, pipe, number));
    Expr depth = mul(cx, add(cx, turn->work.first_step, step), self->tiling->depth);
    Stmts early = {0}, by_tma = {0}, copies = {0}, stores = {0};
    int64_t bytes = 0;
    for (int side = 0; side < 2; side++) {
        Corner corner = {turn->work.batch, {turn->first[side], depth}};
        Feed *feed = &self->feeds[side];
        if (self->tiling->uses_tma[side]) {
            bytes += copied_bytes(&self->copies[side]);
            PUSH(cx, &by_tma,
                 load_tensor_tile(b, &self->copies[side], &corner, slot, full_barrier(cx, pipe, slot),
                                  self->cluster.rank));
            continue;
        }
        Stmts *starts = feed->shape.is_async ? &copies : &early;
        PUSH(cx, starts, start_feed(feed, &corner, slot, boolean(cx, true)));
        PUSH(cx, &stores, finish_feed(feed, &corner, slot));
    }
    Stmt loads = self->has_tma ? SEQ(cx, commit_bytes(cx, pipe, slot, bytes), seq(cx, by_tma)) : NULL;
    return SEQ(cx, seq(cx, early), acquire_slot(cx, pipe, number),
               loads && has_feed(self) ? in_first_lane(self, loads) : loads, seq(cx, copies),
               self->has_async_feed ? commit_copies_to_slot(cx, pipe, slot) : NULL, seq(cx, stores),
               self->has_register_feed ? commit_stores_to_slot(cx, pipe, slot) : NULL);
}

static Stmt produce_tile(WarpgroupKernel *self, const Turn *none, Expr number)
{
    (void)none;
    Turn turn = begin_turn(self, number);
    return loop_over(self, "step", self->steps, &turn, produce_step);
}

static Stmt producer_role(WarpgroupKernel *self)
{
    Ctx *cx = self->builder->k.cx;
    Stmt work = SEQ(cx, loop_over(self, "turn", self->turns, NULL, produce_tile),
                    close_pipe(cx, &self->pipe, pipe_number(self, self->turns)),
                    self->has_async_feed ? nvvm_call(cx, "cp.async.wait.all", (Exprs){0}) : NULL);
    return SEQ(cx, set_registers(self->builder, self->tiling->producer_registers),
               has_feed(self) ? work : in_first_lane(self, work));
}

/* The consumers ------------------------------------------------------------------------------------------------ */

static Expr first_own_row(const WarpgroupKernel *self)
{
    return mul(self->builder->k.cx, self->consumer, self->tiling->takes_turns ? 0 : consumer_rows(self->tiling));
}

/* A consumer that takes turns starts when the other has seen its last slot, which also keeps it from taking an earlier
 * round of the ring for its own. */
static Stmt await_turn(const WarpgroupKernel *self, const Turn *turn)
{
    Ctx *cx = self->builder->k.cx;
    return guarded(cx, both(cx, boolean(cx, self->tiling->takes_turns), less(cx, 0, turn->number)),
                   sync_named(cx, add(cx, self->consumer, TURN_BARRIER), CONSUMERS * WARPGROUP_THREADS));
}

static Stmt pass_turn(const WarpgroupKernel *self, const Turn *turn, Expr step)
{
    Ctx *cx = self->builder->k.cx;
    Expr is_due = both(cx, equal(cx, add(cx, step, 1), self->steps), less(cx, add(cx, turn->number, 1), self->turns));
    return guarded(cx, both(cx, boolean(cx, self->tiling->takes_turns), is_due),
                   arrive_named(cx, sub(cx, TURN_BARRIER + 1, self->consumer), CONSUMERS * WARPGROUP_THREADS));
}

static Stmt start_products(const WarpgroupKernel *self, const Accumulator *sums, const Turn *turn, Expr step, bool adds)
{
    Ctx *cx = self->builder->k.cx;
    Expr number = add(cx, turn->first_number, step);
    Expr slot = name_index(self->builder, "slot", pipe_slot(cx, &self->pipe, number));
    TileFactor a = {&self->rings[0], slot, first_own_row(self)}, b = {&self->rings[1], slot, index_constant(cx, 0)};
    return SEQ(cx, await_slot(cx, &self->pipe, number), has_feed(self) ? fence_async_proxy(cx) : NULL,
               begin_products(cx), multiply_tiles(cx, sums, a, b, adds), commit_products(cx),
               pass_turn(self, turn, step));
}

/* Of the last of so many steps. */
static Stmt release_last(const WarpgroupKernel *self, const Turn *turn, Expr steps)
{
    Ctx *cx = self->builder->k.cx;
    Expr number = add(cx, add(cx, turn->first_number, steps), self->tiling->stages - 1);
    return guarded(cx, less(cx, 0, steps), release_slot(cx, &self->pipe, number, self->place.lane));
}

static bool takes_one_step(const WarpgroupKernel *self)
{
    return equals_int(self->steps, 1) && !self->sums.unit->keeps_short_sums;
}

/* A step's products run while the next are started. */
static Stmt overlapped_step(WarpgroupKernel *self, const Turn *turn, Expr step)
{
    Ctx *cx = self->builder->k.cx;
    return SEQ(cx, start_products(self, &self->sums, turn, step, !takes_one_step(self)), await_products(cx, 1),
               release_last(self, turn, step));
}

/* The instruction's sums are shorter than float32, so each step has its own, which are then added. */
static Stmt promoted_step(WarpgroupKernel *self, const Turn *turn, Expr step)
{
    Ctx *cx = self->builder->k.cx;
    Accumulator part = new_accumulator(self->builder, self->sums.unit, self->sums.pieces);
    Expr number = add(cx, turn->first_number, step);
    Stmts additions = {0};
    for (int m = 0; m < part.pieces[ALONG_M]; m++)
        for (int n = 0; n < part.pieces[ALONG_N]; n++) {
            Expr total = piece_sums(cx, &self->sums, m, n);
            PUSH(cx, &additions, assign_element(cx, total, add(cx, total, piece_sums(cx, &part, m, n))));
        }
    return SEQ(cx, start_products(self, &part, turn, step, false), await_products(cx, 0), pin_sums(cx, &part),
               release_slot(cx, &self->pipe, number, self->place.lane), seq(cx, additions));
}

/* The scales are on their way while the step is multiplied. */
static Stmt scaled_step(WarpgroupKernel *self, const Turn *turn, Expr step)
{
    Ctx *cx = self->builder->k.cx;
    const ScaledSums *scaled = &self->scaled;
    Expr number = add(cx, turn->first_number, step), run = add(cx, turn->work.first_step, step);
    return SEQ(cx, load_scales(scaled, run, 0, boolean(cx, true)),
               start_products(self, &scaled->partial, turn, step, false), await_products(cx, 0),
               pin_sums(cx, &scaled->partial), release_slot(cx, &self->pipe, number, self->place.lane),
               add_scaled_sums(scaled, run, 0));
}

static Stmt send_sums(const WarpgroupKernel *self, const Turn *turn, Expr earlier)
{
    Ctx *cx = self->builder->k.cx;
    Corner corner = {turn->work.sink_batch, {add(cx, turn->first[ALONG_M], first_own_row(self)), turn->first[ALONG_N]}};
    if (self->store.sink)
        return store_tile(self->builder, &self->store, &corner, earlier);
    Expr zero = index_constant(cx, 0);
    Drain drain = {&self->sums,
                   {1, 1},
                   {zero, zero},
                   self->place.thread,
                   self->place.thread,
                   sync_named(cx, add(cx, self->consumer, DRAIN_BARRIER), WARPGROUP_THREADS),
                   EPILOGUE_BYTES,
                   CONSUMERS,
                   .group = self->consumer};
    return drain_tile(self->builder, &self->c->sink, &drain, &corner);
}

static Stmt consume_tile(WarpgroupKernel *self, const Turn *none, Expr earlier)
{
    (void)none;
    Ctx *cx = self->builder->k.cx;
    bool takes_turns = self->tiling->takes_turns, promotes = self->sums.unit->keeps_short_sums;
    Expr number = takes_turns ? add(cx, mul(cx, earlier, CONSUMERS), self->consumer) : earlier;
    Turn turn = begin_turn(self, number);
    Corner corner = {turn.work.batch, {add(cx, turn.first[ALONG_M], first_own_row(self)), turn.first[ALONG_N]}};
    Layout layout = warp_layout(cx, &self->sums);
    aim_scales(&self->scaled, &layout, &corner, self->place.thread, self->tiling->depth, 1);
    Stmt loop = loop_over(self, "step", self->steps, &turn,
                          self->c->scales.depth ? scaled_step
                          : promotes            ? promoted_step
                                                : overlapped_step);
    if (!promotes)
        loop = SEQ(cx, loop, await_products(cx, 0), pin_sums(cx, &self->sums), release_last(self, &turn, self->steps));
    /* Any branch between the loop and the wait can make ptxas serialize the products. */
    return SEQ(cx, takes_one_step(self) ? NULL : clear_sums(cx, &self->sums),
               guarded(cx, less(cx, 0, self->steps), SEQ(cx, await_turn(self, &turn), loop)),
               send_sums(self, &turn, earlier));
}

static Stmt consumer_role(WarpgroupKernel *self)
{
    Ctx *cx = self->builder->k.cx;
    Expr tiles =
        self->tiling->takes_turns ? ceil_quotient(cx, sub(cx, self->turns, self->consumer), CONSUMERS) : self->turns;
    return SEQ(cx, set_registers(self->builder, self->tiling->consumer_registers),
               loop_over(self, "turn", tiles, NULL, consume_tile),
               self->store.sink ? await_tensor_stores(cx, 0) : NULL);
}

/* The whole ---------------------------------------------------------------------------------------------------- */

/* No cluster waits for another, so it does no harm if fewer are resident. */
static void launch_persistent(WarpgroupKernel *self)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    const Contraction *c = self->c;
    int blocks = cluster_blocks(self->tiling);
    Expr count = assignment_count(b, c, self->span);
    Expr clusters = minimum(cx, count, maximum(cx, floordiv(cx, processor_count(b->planner), blocks), 1));
    /* Tiles are counted in 32 bits. A call that has more is refused for its grid, as by the other engine. */
    Expr excess = mul(cx, floordiv(cx, count, INT32_MAX), INT64_C(1) << 31);
    self->cluster = launch_clusters(b, add(cx, clusters, excess), blocks);
    self->place = launch_warpgroups(b, WARPGROUPS);
    self->consumer =
        bind_index(b, "consumer", maximum(cx, sub(cx, self->place.group, 1), 0), index_constant(cx, CONSUMERS));
    self->clusters = name_index(b, "clusters", maximum(cx, minimum(cx, clusters, INT32_MAX - 1), 1));
    Expr after = maximum(cx, sub(cx, minimum(cx, count, INT32_MAX - 1), add(cx, self->cluster.cluster, 1)), 0);
    self->turns = name_index(b, "turns", add(cx, floordiv(cx, after, self->clusters), 1));

    /* Every part of a split takes as many steps, and finds zeros beyond the end. */
    int depth = self->tiling->depth;
    Expr steps = ceil_quotient(cx, ceil_quotient(cx, c->depth, depth), c->splits);
    bool is_bounded = self->tiling->uses_tma[0] || self->tiling->uses_tma[1];
    self->steps = name_index(b, "steps", is_bounded ? minimum(cx, steps, MAX_TENSOR_EXTENT / depth + 1) : steps);
}

static void plan_factor(WarpgroupKernel *self, int side)
{
    Builder *b = self->builder;
    SharedTile *ring = &self->rings[side];
    *ring = warpgroup_ring(self->tiling, side);
    place_tile(b, ring, side ? "b_tiles" : "a_tiles");
    TensorView view;
    if (view_of_factor(self->c, self->tiling->unit, side, &view)) {
        self->copies[side] = plan_tensor_copy(b, &view, ring, self->tiling->cluster[1 - side]);
        self->has_tma = true;
        return;
    }
    self->feeds[side] = plan_feed(b, &self->c->factors[side], ring, self->place.thread, WARPGROUP_THREADS);
    ring->twist = ring->twisted = 0; /* wgmma could not follow one */
    *(self->feeds[side].shape.is_async ? &self->has_async_feed : &self->has_register_feed) = true;
}

Stmt build_warpgroup_kernel(Builder *b, const Contraction *c, const void *parameters)
{
    Ctx *cx = b->k.cx;
    const WarpgroupTiling *tiling = parameters;
    WarpgroupKernel self = {b, c, tiling,
                            .span = {tiling->tile[0] * tiling->cluster[0], tiling->tile[1] * tiling->cluster[1]}};
    launch_persistent(&self);
    Stmts setups = {0};
    for (int side = 0; side < 2; side++) {
        plan_factor(&self, side);
        if (tiling->uses_tma[side])
            PUSH(cx, &setups, prefetch_map(cx, &self.copies[side]));
    }
    self.scaled = new_scaled_sums(b, &c->scales, tiling->unit,
                                  (int[]){consumer_rows(tiling) / WGMMA_ROWS, tiling->tile[ALONG_N] / WGMMA_COLUMNS});
    self.sums = self.scaled.whole;
    if (stored_chunk_columns(&b->k, c->planner->func, &c->sink, tiling->tile[ALONG_N])) {
        self.store = plan_tile_store(b, &c->sink, &self.sums, &self.place, CONSUMERS, self.consumer);
        PUSH(cx, &setups, prefetch_map(cx, &self.store.copy));
    }
    int commits = self.has_tma + (self.has_async_feed + self.has_register_feed) * WARPGROUP_THREADS;
    self.pipe = new_pipe(b, tiling->stages, cluster_blocks(tiling), commits,
                         WARPGROUP_WARPS * (tiling->takes_turns ? 1 : CONSUMERS));
    Stmt start = open_pipes(cx, &self.place, self.pipe.blocks, SEQ(cx, seq(cx, setups), self.pipe.setup));
    Stmt produce = producer_role(&self), consume = consumer_role(&self);
    return SEQ(cx, start, if_else(cx, equal(cx, self.place.group, 0), produce, consume));
}
