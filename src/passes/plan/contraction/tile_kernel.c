#include "passes/plan/contraction/tile_kernel.h"

#include "base/integer.h"
#include "passes/plan/tiles/drain.h"
#include "passes/tile/tile.h"

typedef struct {
    Builder *builder;
    const Tiling *tiling;
    Assignment work;
    Expr lane, warp[2];
    SharedTile rings[2];
    Feed feeds[2];
    Accumulator accumulator;
    int steps; /* of the unit, in one tile */
    bool is_async;
    Buffer slots; /* the one that is read and the one that is written, which a remainder would cost more to find */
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

typedef enum { READ_SLOT, WRITTEN_SLOT } SlotUse;

static Expr slot_register(const TileKernel *self, SlotUse use)
{
    return vector_at(self->builder->k.cx, self->slots, index_constant(self->builder->k.cx, use), 1);
}

static Expr slot_of(const TileKernel *self, SlotUse use, Expr number)
{
    Ctx *cx = self->builder->k.cx;
    return is_int(number) ? number : cast(cx, TYPE(I64), slot_register(self, use));
}

/* The slot that was read is the next to be written. */
static Stmt advance_slots(const TileKernel *self)
{
    Ctx *cx = self->builder->k.cx;
    Expr read = slot_register(self, READ_SLOT), zero = constant(cx, read->type, 0);
    Expr next = self->tiling->stages == 2
                    ? binary(cx, OP_BIT_XOR, read, 1)
                    : if_then_else(cx, equal(cx, read, self->tiling->stages - 1), zero, add(cx, read, 1));
    return SEQ(cx, assign_element(cx, slot_register(self, WRITTEN_SLOT), read), assign_element(cx, read, next));
}

/* The block's tiles along k are numbered from the end, so that only the first can be ragged, and the loop need not
 * look. */
static Corner aim_feed(TileKernel *self, int side, Expr number)
{
    Ctx *cx = self->builder->k.cx;
    Expr step = sub(cx, add(cx, self->work.first_step, sub(cx, self->work.steps, 1)), number);
    /* An unwanted tile's position may be negative, which would make taking it apart slower. */
    if (self->feeds[side].source.space.axes[ALONG_K].count > 1)
        step = maximum(cx, step, 0);
    self->feeds[side].takes_whole_tiles = !equals_int(number, 0);
    return (Corner){self->work.batch,
                    {mul(cx, self->work.tile[side], self->tiling->tile[side]), mul(cx, step, self->tiling->depth)}};
}

/* Past the last tile, this loads nothing. */
static Stmt start_tile(TileKernel *self, Expr number)
{
    Ctx *cx = self->builder->k.cx;
    Expr is_wanted = equals_int(number, 0) ? boolean(cx, true) : less(cx, number, self->work.steps);
    Stmt starts[2];
    for (int side = 0; side < 2; side++) {
        Corner corner = aim_feed(self, side, number);
        starts[side] = start_feed(&self->feeds[side], &corner, slot_of(self, WRITTEN_SLOT, number), is_wanted);
    }
    return SEQ(cx, starts[0], starts[1], self->is_async ? commit_async_copies(cx) : NULL);
}

static Stmt finish_tile(TileKernel *self, Expr number)
{
    Stmt finishes[2];
    for (int side = 0; side < 2; side++) {
        Corner corner = aim_feed(self, side, number);
        finishes[side] = finish_feed(&self->feeds[side], &corner, slot_of(self, WRITTEN_SLOT, number));
    }
    return seq_from(self->builder->k.cx, finishes, 2);
}

/* After this, all threads may read the oldest tile that is under way, and none reads the one before. */
static Stmt publish_tile(const TileKernel *self)
{
    Ctx *cx = self->builder->k.cx;
    return SEQ(cx, self->is_async ? await_async_copies(cx, self->tiling->stages - 2) : NULL, barrier(cx));
}

static FragmentSet new_fragment_set(const TileKernel *self)
{
    FragmentSet set;
    for (int side = 0; side < 2; side++)
        set.of[side] = new_fragments(self->builder, self->tiling->unit, side, self->accumulator.pieces[side]);
    return set;
}

static Stmt load_step(const TileKernel *self, const FragmentSet *set, Expr number, int step)
{
    Ctx *cx = self->builder->k.cx;
    const Tiling *tiling = self->tiling;
    Stmt loads[2];
    for (int side = 0; side < 2; side++) {
        const Expr first[2] = {mul(cx, self->warp[side], tiling->tile[side] / tiling->warps[side]),
                               index_constant(cx, (int64_t)step * tiling->unit->depth)};
        loads[side] = load_fragments(self->builder, tiling->unit, side, set->of[side], &self->rings[side],
                                     slot_of(self, READ_SLOT, number), first, self->lane);
    }
    return seq_from(cx, loads, 2);
}

static Stmt multiply_step(const TileKernel *self, const FragmentSet *set)
{
    return multiply_fragments(self->builder->k.cx, &self->accumulator, set->of[0], set->of[1]);
}

/* Keeps LLVM's scheduler from moving anything across. It would sink a load to its use, to save registers. */
static Stmt keep_order(const TileKernel *self)
{
    Ctx *cx = self->builder->k.cx;
    if (self->builder->k.target->vendor != VENDOR_AMD)
        return NULL;
    return evaluate(cx, machine(cx, TYPE(VOID), "llvm.amdgcn.sched.barrier", EXPRS(cx, constant(cx, TYPE(I32), 0))));
}

static Stmt ring_loop(TileKernel *self, Expr number)
{
    Ctx *cx = self->builder->k.cx;
    const Tiling *tiling = self->tiling;
    Stmts before = {0}, body = {0};
    for (int64_t early = 0; early < tiling->stages - 1; early++) {
        PUSH(cx, &before, start_tile(self, index_constant(cx, early)));
        PUSH(cx, &before, finish_tile(self, index_constant(cx, early)));
    }
    PUSH(cx, &before, publish_tile(self));
    FragmentSet sets[2] = {new_fragment_set(self)};
    sets[1] = tiling->looks_ahead ? new_fragment_set(self) : sets[0];
    if (tiling->looks_ahead)
        PUSH(cx, &before, load_step(self, &sets[0], index_constant(cx, 0), 0));

    int mark = facts_mark(self->builder->k.an);
    assume_range(self->builder->k.an, number, index_constant(cx, 0), self->work.steps);
    Expr ahead = add(cx, number, tiling->stages - 1);
    PUSH(cx, &body, SEQ(cx, start_tile(self, ahead), keep_order(self)));
    Stmt turn = SEQ(cx, keep_order(self), finish_tile(self, ahead), publish_tile(self), advance_slots(self));
    for (int step = 0; step < self->steps; step++) {
        bool is_last = step == self->steps - 1;
        if (!tiling->looks_ahead)
            PUSH(cx, &body, load_step(self, &sets[0], number, step));
        else if (is_last)
            PUSH(cx, &body, SEQ(cx, turn, load_step(self, &sets[0], add(cx, number, 1), 0)));
        else
            PUSH(cx, &body, load_step(self, &sets[(step + 1) % 2], number, step + 1));
        PUSH(cx, &body, SEQ(cx, multiply_step(self, &sets[step % 2]), is_last && !tiling->looks_ahead ? turn : NULL));
    }
    forget_since(self->builder->k.an, mark);
    return SEQ(cx, seq(cx, before), for_loop(cx, LOOP_SERIAL, number, self->work.steps, seq(cx, body)),
               self->is_async ? await_async_copies(cx, 0) : NULL);
}

static Stmt set_priority(Ctx *cx, int priority)
{
    return evaluate(cx, machine(cx, TYPE(VOID), "llvm.amdgcn.s.setprio", EXPRS(cx, constant(cx, TYPE(I16), priority))));
}

/* Each SIMD has one wave of either half. The second half runs one barrier behind, so in each interval one wave has the
 * matrix unit and the other has the memory. A tile is written two and three intervals before the first half reads it.
 */
static Stmt ping_pong_loop(TileKernel *self, Expr number, Expr is_late)
{
    Ctx *cx = self->builder->k.cx;
    Expr zero = index_constant(cx, 0), one = index_constant(cx, 1);
    Stmt first = start_tile(self, zero), second = start_tile(self, one);
    Stmt before = SEQ(cx, first, finish_tile(self, zero), second, barrier(cx), guarded(cx, is_late, barrier(cx)));
    int mark = facts_mark(self->builder->k.an);
    assume_range(self->builder->k.an, number, zero, self->work.steps);
    Stmts loads = {0}, products = {0};
    for (int step = 0; step < self->steps; step++) {
        FragmentSet set = new_fragment_set(self);
        PUSH(cx, &loads, load_step(self, &set, number, step));
        PUSH(cx, &products, multiply_step(self, &set));
    }
    Stmt start = start_tile(self, add(cx, number, 2)), meet = SEQ(cx, keep_order(self), barrier(cx), keep_order(self));
    Stmt body = SEQ(cx, seq(cx, loads), finish_tile(self, add(cx, number, 1)), start, advance_slots(self), meet,
                    set_priority(cx, 1), seq(cx, products), set_priority(cx, 0), meet);
    forget_since(self->builder->k.an, mark);
    return SEQ(cx, before, for_loop(cx, LOOP_SERIAL, number, self->work.steps, body),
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
         warp = floordiv(cx, thread, target->warp_lanes);
    want_resident_blocks(b, tiling->resident);
    TileKernel self = {
        b,
        tiling,
        assign_tile(b, c, tiling->tile, tiling->depth, tiling->resident * target->hardware.processors, block),
        floormod(cx, thread, target->warp_lanes),
        {floordiv(cx, warp, tiling->warps[1]), floormod(cx, warp, tiling->warps[1])},
        .steps = tiling->depth / tiling->unit->depth};
    for (int side = 0; side < 2; side++) {
        pieces[side] = tiling->tile[side] / tiling->warps[side] / tiling->unit->extents[side];
        self.rings[side] = ring_of(tiling, side);
        place_tile(b, &self.rings[side], side ? "b_tiles" : "a_tiles");
        self.feeds[side] = plan_feed(b, &c->factors[side], &self.rings[side], thread, threads);
        self.is_async |= self.feeds[side].shape.is_async;
    }
    self.accumulator = new_accumulator(b, tiling->unit, pieces);

    self.slots = new_registers(b, "slots", TYPE(I32), 2);
    Exprs first_slots = EXPRS(cx, constant(cx, TYPE(I32), 0), constant(cx, TYPE(I32), tiling->stages - 1));
    Stmt reset = assign_elements(cx, EXPRS(cx, slot_register(&self, READ_SLOT), slot_register(&self, WRITTEN_SLOT)),
                                 first_slots);

    Expr number = new_index(cx, "k_tile");
    Stmt loop = tiling->ping_pongs ? ping_pong_loop(&self, number, less_equal(cx, threads / 2, thread))
                                   : ring_loop(&self, number);
    Drain drain = {&self.accumulator,
                   {tiling->warps[0], tiling->warps[1]},
                   {self.warp[0], self.warp[1]},
                   self.lane,
                   thread,
                   barrier(cx),
                   b->shared_top};
    b->shared_top = 0;
    Corner corner = {self.work.sink_batch,
                     {mul(cx, self.work.tile[0], tiling->tile[0]), mul(cx, self.work.tile[1], tiling->tile[1])}};
    return SEQ(cx, reset, clear_sums(cx, &self.accumulator), guarded(cx, less(cx, 0, self.work.steps), loop),
               settle_sums(cx, &self.accumulator), drain_tile(b, &c->sink, &drain, &corner));
}
