#include "passes/plan/tiles/feed_ring.h"

#include "passes/tile/tile.h"

typedef enum { READ_SLOT, WRITTEN_SLOT } SlotUse;

void plan_feed_ring(Builder *b, FeedRing *ring, const Matrix *const matrices[2], const char *const names[2],
                    Expr thread, int threads)
{
    ring->builder = b;
    for (int side = 0; side < 2; side++) {
        place_tile(b, &ring->tiles[side], names[side]);
        ring->feeds[side] = plan_feed(b, matrices[side], &ring->tiles[side], thread, threads);
        ring->is_async |= ring->feeds[side].shape.is_async;
    }
    ring->slots = new_registers(b, "slots", TYPE(I32), 2);
}

static int slot_count(const FeedRing *ring)
{
    return ring->tiles[0].slots;
}

int tiles_ahead(const FeedRing *ring)
{
    return slot_count(ring) > 1 ? slot_count(ring) - 1 : 1;
}

static Expr slot_register(const FeedRing *ring, SlotUse use)
{
    return vector_from(ring->builder->k.cx, ring->slots, use, 1);
}

static Expr slot_of(const FeedRing *ring, SlotUse use, Expr number)
{
    Ctx *cx = ring->builder->k.cx;
    if (slot_count(ring) == 1)
        return index_constant(cx, 0);
    if (ring->known_slot)
        return floormod(cx, sub(cx, ring->known_slot, use == WRITTEN_SLOT), slot_count(ring));
    return is_int(number) ? number : cast(cx, TYPE(I64), slot_register(ring, use));
}

Expr read_slot(const FeedRing *ring, Expr number)
{
    return slot_of(ring, READ_SLOT, number);
}

static Stmt reset_slots(const FeedRing *ring)
{
    Ctx *cx = ring->builder->k.cx;
    return assign_elements(cx, EXPRS(cx, slot_register(ring, READ_SLOT), slot_register(ring, WRITTEN_SLOT)),
                           EXPRS(cx, constant(cx, TYPE(I32), 0), constant(cx, TYPE(I32), slot_count(ring) - 1)));
}

/* The slot that was read is the next to be written. */
static Stmt advance_slots(const FeedRing *ring)
{
    Ctx *cx = ring->builder->k.cx;
    Expr read = slot_register(ring, READ_SLOT), zero = constant(cx, read->type, 0);
    Expr next = slot_count(ring) == 2 ? binary(cx, OP_BIT_XOR, read, 1)
                                      : if_then_else(cx, equal(cx, read, slot_count(ring) - 1), zero, add(cx, read, 1));
    return SEQ(cx, assign_element(cx, slot_register(ring, WRITTEN_SLOT), read), assign_element(cx, read, next));
}

Expr walked_tile(const FeedRing *ring, Expr number)
{
    Ctx *cx = ring->builder->k.cx;
    return sub(cx, add(cx, ring->first, sub(cx, ring->count, 1)), number);
}

bool repeats_last_tile(const FeedRing *ring)
{
    enum { LONG_LOOP = 16 };
    return target_has(ring->builder->k.target, CAP_BUFFER_LOADS) &&
           bounds(ring->builder->k.an, ring->count).low >= LONG_LOOP;
}

static Corner aim_feed(FeedRing *ring, int side, Expr number)
{
    Ctx *cx = ring->builder->k.cx;
    int axis = ring->walked[side];
    Expr tile = walked_tile(ring, number);
    /* An unwanted tile's position may be negative, which would make taking it apart slower. */
    if (ring->feeds[side].source.space.axes[axis].count > 1 || repeats_last_tile(ring))
        tile = maximum(cx, tile, 0);
    ring->feeds[side].takes_whole_tiles[axis] = !equals_int(number, 0);
    Corner corner = ring->corners[side];
    corner.first[axis] = mul(cx, tile, ring->tiles[side].extents[axis]);
    return corner;
}

static Expr is_tile_wanted(const FeedRing *ring, Expr number)
{
    Ctx *cx = ring->builder->k.cx;
    return equals_int(number, 0) || repeats_last_tile(ring) ? boolean(cx, true) : less(cx, number, ring->count);
}

/* Under one branch, the runs of a tile can share the loads that their addresses come from. */
Stmt start_tiles(FeedRing *ring, Expr number)
{
    Ctx *cx = ring->builder->k.cx;
    Expr is_wanted = is_tile_wanted(ring, number);
    bool branches = (ring->feeds[0].gathers || ring->feeds[1].gathers) && !equals_int(is_wanted, 1);
    Stmt starts[2];
    for (int side = 0; side < 2; side++) {
        Corner corner = aim_feed(ring, side, number);
        starts[side] = start_feed(&ring->feeds[side], &corner, slot_of(ring, WRITTEN_SLOT, number),
                                  branches ? boolean(cx, true) : is_wanted);
    }
    Stmt start = seq_from(cx, starts, 2);
    return SEQ(cx, branches ? guarded(cx, is_wanted, start) : start, ring->is_async ? commit_async_copies(cx) : NULL);
}

Stmt finish_tiles(FeedRing *ring, Expr number)
{
    Stmt finishes[2];
    for (int side = 0; side < 2; side++) {
        Corner corner = aim_feed(ring, side, number);
        finishes[side] = finish_feed(&ring->feeds[side], &corner, slot_of(ring, WRITTEN_SLOT, number));
        if (ring->feeds[side].finishes_only_wanted)
            finishes[side] = guarded(ring->builder->k.cx, is_tile_wanted(ring, number), finishes[side]);
    }
    return seq_from(ring->builder->k.cx, finishes, 2);
}

/* After this, all threads may read the oldest tile that is under way, and none reads the one before. */
static Stmt publish_tiles(const FeedRing *ring)
{
    Ctx *cx = ring->builder->k.cx;
    return SEQ(cx, ring->is_async ? await_async_copies(cx, slot_count(ring) - 2) : NULL, barrier(cx));
}

Stmt fill_ring(FeedRing *ring)
{
    Ctx *cx = ring->builder->k.cx;
    Stmts steps = {0};
    for (int early = 0; early < tiles_ahead(ring); early++) {
        PUSH(cx, &steps, start_tiles(ring, index_constant(cx, early)));
        PUSH(cx, &steps, finish_tiles(ring, index_constant(cx, early)));
    }
    return SEQ(cx, reset_slots(ring), seq(cx, steps), publish_tiles(ring));
}

Stmt turn_ring(FeedRing *ring, Expr ahead)
{
    Ctx *cx = ring->builder->k.cx;
    return SEQ(cx, keep_order(&ring->builder->k), slot_count(ring) == 1 ? barrier(cx) : NULL, finish_tiles(ring, ahead),
               publish_tiles(ring), advance_slots(ring));
}

Stmt empty_ring(const FeedRing *ring)
{
    return ring->is_async ? await_async_copies(ring->builder->k.cx, 0) : NULL;
}
