#include "passes/plan/contraction/tile_kernel.h"

#include "base/integer.h"
#include "passes/plan/tiles/drain.h"
#include "passes/plan/tiles/feed_ring.h"

typedef struct {
    Builder *builder;
    const Tiling *tiling;
    Assignment work;
    Expr lane, warp[2], part;
    FeedRing ring;
    ScaledSums scaled;
    int steps; /* of the unit, in one tile */
} TileKernel;

typedef struct {
    Fragments of[2];
} FragmentSet;

SharedTile ring_of(const Tiling *tiling, int side)
{
    const MatrixUnit *unit = tiling->unit;
    return lay_out_tile(unit->types[side], (int[]){tiling->tile[side], tiling->depth}, unit->contiguous[side],
                        tiling->stages, !unit->is_opaque);
}

static FragmentSet new_fragment_set(const TileKernel *self)
{
    FragmentSet set;
    for (int side = 0; side < 2; side++)
        set.of[side] = new_fragments(self->builder, self->tiling->unit, side, self->scaled.partial.pieces[side]);
    return set;
}

static Stmt load_step(const TileKernel *self, const FragmentSet *set, Expr number, int step)
{
    Ctx *cx = self->builder->k.cx;
    const Tiling *tiling = self->tiling;
    Stmt loads[2];
    for (int side = 0; side < 2; side++) {
        const Expr first[2] = {mul(cx, self->warp[side], tiling->tile[side] / tiling->warps[side]),
                               mul(cx, add(cx, mul(cx, self->part, self->steps), step), tiling->unit->depth)};
        loads[side] = load_fragments(self->builder, tiling->unit, side, set->of[side], &self->ring.tiles[side],
                                     read_slot(&self->ring, number), first, self->lane);
    }
    return seq_from(cx, loads, 2);
}

static Stmt multiply_step(const TileKernel *self, const FragmentSet *set)
{
    return multiply_fragments(self->builder->k.cx, &self->scaled.partial, set->of[0], set->of[1]);
}

static int runs_in_tile(const Tiling *tiling)
{
    return tiling->depth / tiling->scale_depth;
}

static Expr scale_run(const TileKernel *self, Expr number, int run)
{
    Ctx *cx = self->builder->k.cx;
    return add(cx, mul(cx, walked_tile(&self->ring, number), runs_in_tile(self->tiling)), run);
}

static Stmt start_scales(const TileKernel *self, Expr number, int run)
{
    return load_scales(&self->scaled, scale_run(self, number, run), run,
                       less(self->builder->k.cx, number, self->work.steps));
}

/* After the last step of a run its sums are scaled, and the next tile's scales take the registers. */
static Stmt close_step(const TileKernel *self, Expr number, int step)
{
    Ctx *cx = self->builder->k.cx;
    int each = self->steps / runs_in_tile(self->tiling), run = step / each;
    if ((step + 1) % each)
        return NULL;
    return SEQ(cx, apply_scales(&self->scaled, scale_run(self, number, run), run),
               start_scales(self, add(cx, number, 1), run));
}

static Stmt ring_loop(TileKernel *self, Expr number)
{
    Ctx *cx = self->builder->k.cx;
    const Tiling *tiling = self->tiling;
    Stmts before = {0}, body = {0};
    PUSH(cx, &before, fill_ring(&self->ring));
    for (int run = 0; run < runs_in_tile(tiling); run++)
        PUSH(cx, &before, start_scales(self, index_constant(cx, 0), run));
    FragmentSet sets[2] = {new_fragment_set(self)};
    sets[1] = tiling->looks_ahead ? new_fragment_set(self) : sets[0];
    if (tiling->looks_ahead)
        PUSH(cx, &before, load_step(self, &sets[0], index_constant(cx, 0), 0));

    int mark = facts_mark(self->builder->k.an);
    assume_range(self->builder->k.an, number, index_constant(cx, 0), self->work.steps);
    Expr ahead = add(cx, number, tiles_ahead(&self->ring));
    PUSH(cx, &body, SEQ(cx, start_tiles(&self->ring, ahead), keep_order(&self->builder->k)));
    Stmt turn = turn_ring(&self->ring, ahead);
    for (int step = 0; step < self->steps; step++) {
        bool is_last = step == self->steps - 1;
        if (!tiling->looks_ahead)
            PUSH(cx, &body, load_step(self, &sets[0], number, step));
        else if (is_last)
            PUSH(cx, &body, SEQ(cx, turn, load_step(self, &sets[0], add(cx, number, 1), 0)));
        else
            PUSH(cx, &body, load_step(self, &sets[(step + 1) % 2], number, step + 1));
        PUSH(cx, &body,
             SEQ(cx, multiply_step(self, &sets[step % 2]), close_step(self, number, step),
                 is_last && !tiling->looks_ahead ? turn : keep_order(&self->builder->k)));
    }
    forget_since(self->builder->k.an, mark);
    return SEQ(cx, seq(cx, before), for_loop(cx, LOOP_SERIAL, number, self->work.steps, seq(cx, body)),
               empty_ring(&self->ring));
}

static Stmt set_priority(Ctx *cx, int priority)
{
    return machine_effect(cx, "llvm.amdgcn.s.setprio", EXPRS(cx, constant(cx, TYPE(I16), priority)));
}

static Stmt ping_pong_turn(TileKernel *self, Expr number, Expr ahead)
{
    Ctx *cx = self->builder->k.cx;
    Stmts loads = {0}, products = {0};
    for (int step = 0; step < self->steps; step++) {
        FragmentSet set = new_fragment_set(self);
        PUSH(cx, &loads, load_step(self, &set, number, step));
        PUSH(cx, &products, multiply_step(self, &set));
    }
    Stmt start = start_tiles(&self->ring, ahead);
    Stmt meet = SEQ(cx, keep_order(&self->builder->k), barrier(cx), keep_order(&self->builder->k));
    return SEQ(cx, seq(cx, loads), finish_tiles(&self->ring, add(cx, number, 1)), start, meet, set_priority(cx, 1),
               seq(cx, products), set_priority(cx, 0), meet);
}

/* Each SIMD has one wave of either half. The second half runs one barrier behind, so in each interval one wave has the
 * matrix unit and the other has the memory. A tile is written two and three intervals before the first half reads it.
 * The loop takes both slots in each round, so that their offsets are constants. */
static Stmt ping_pong_loop(TileKernel *self, Expr pair, Expr is_late)
{
    Ctx *cx = self->builder->k.cx;
    Analyzer *an = self->builder->k.an;
    Expr zero = index_constant(cx, 0), one = index_constant(cx, 1), pairs = ceil_quotient(cx, self->work.steps, 2);
    Stmt first = start_tiles(&self->ring, zero), second = start_tiles(&self->ring, one);
    Stmt before =
        SEQ(cx, first, finish_tiles(&self->ring, zero), second, barrier(cx), guarded(cx, is_late, barrier(cx)));
    int mark = facts_mark(an);
    assume_range(an, pair, zero, pairs);
    /* Where the last round loads its tiles again, one bound serves both. */
    Expr next = add(cx, pair, 1);
    if (repeats_last_tile(&self->ring) && known_divisor(an, self->work.steps) % 2 == 0)
        next = minimum(cx, next, sub(cx, pairs, 1));
    Stmt turns[2];
    for (int slot = 0; slot < 2; slot++) {
        Expr number = add(cx, mul(cx, pair, 2), slot);
        self->ring.known_slot = index_constant(cx, slot);
        turns[slot] = guarded(cx, slot ? less(cx, number, self->work.steps) : boolean(cx, true),
                              ping_pong_turn(self, number, add(cx, mul(cx, next, 2), slot)));
    }
    forget_since(an, mark);
    return SEQ(cx, before, for_loop(cx, LOOP_SERIAL, pair, pairs, seq_from(cx, turns, 2)),
               guarded(cx, unary(cx, OP_NOT, is_late), barrier(cx)));
}

Stmt build_tile_kernel(Builder *b, const Contraction *c, const void *parameters)
{
    Ctx *cx = b->k.cx;
    const Tiling *tiling = parameters;
    const Target *target = b->k.target;
    int threads = tiling_threads(target, tiling), pieces[2];
    Expr block = launch_along(b, AXIS_BLOCK_X, assignment_count(b, c, tiling->tile));
    Expr thread = launch_along(b, AXIS_THREAD_X, index_constant(cx, threads)),
         warp = floormod(cx, floordiv(cx, thread, target->warp_lanes), (int64_t)tiling->warps[0] * tiling->warps[1]);
    want_resident_blocks(b, tiling->resident);
    TileKernel self = {
        b,
        tiling,
        assign_tile(b, c, tiling->tile, tiling->depth, tiling->resident * target->hardware.processors, block),
        floormod(cx, thread, target->warp_lanes),
        {floordiv(cx, warp, tiling->warps[1]), floormod(cx, warp, tiling->warps[1])},
        floordiv(cx, thread, threads / tiling->parts),
        .steps = tiling_steps(tiling)};
    for (int side = 0; side < 2; side++) {
        pieces[side] = warp_pieces(tiling, side);
        self.ring.tiles[side] = ring_of(tiling, side);
        self.ring.corners[side] = (Corner){self.work.batch, {mul(cx, self.work.tile[side], tiling->tile[side])}};
        self.ring.walked[side] = ALONG_K;
    }
    self.ring.first = self.work.first_step;
    self.ring.count = self.work.steps;
    plan_feed_ring(b, &self.ring, (const Matrix *[]){&c->factors[0], &c->factors[1]},
                   (const char *[]){"a_tiles", "b_tiles"}, thread, threads);
    self.scaled = new_scaled_sums(b, &c->scales, tiling->unit, pieces);
    Corner corner = {self.work.sink_batch,
                     {mul(cx, self.work.tile[0], tiling->tile[0]), mul(cx, self.work.tile[1], tiling->tile[1])}};
    Corner own = {.batch = self.work.batch};
    for (int side = 0; side < 2; side++)
        own.first[side] =
            add(cx, corner.first[side], mul(cx, self.warp[side], tiling->tile[side] / tiling->warps[side]));
    Layout layout = warp_layout(cx, &self.scaled.partial);
    aim_scales(&self.scaled, &layout, &own, self.lane, tiling->scale_depth, runs_in_tile(tiling));

    Expr number = new_index(cx, "k_tile");
    Stmt loop = tiling->ping_pongs ? ping_pong_loop(&self, number, less_equal(cx, threads / 2, thread))
                                   : ring_loop(&self, number);
    Drain drain = {&self.scaled.whole,
                   {tiling->warps[0], tiling->warps[1]},
                   {self.warp[0], self.warp[1]},
                   self.lane,
                   thread,
                   barrier(cx),
                   .bytes = b->shared_top / tiling->parts,
                   .parts = tiling->parts,
                   .part = self.part};
    b->shared_top = 0;
    return SEQ(cx, clear_scaled_sums(&self.scaled), guarded(cx, less(cx, 0, self.work.steps), loop),
               settle_sums(cx, &self.scaled.partial), drain_tile(b, &c->sink, &drain, &corner));
}
