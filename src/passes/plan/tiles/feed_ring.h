/* Two feeds pass a range of tiles through rings in shared memory, in step. The tiles are numbered from the range's end,
 * so that only the first can be ragged, and a loop need not look. */
#pragma once

#include "passes/plan/tiles/feed.h"

typedef struct {
    /* The tiles have as many slots. With one slot, neither feed may be asynchronous. */
    SharedTile tiles[2];
    Corner corners[2];
    int walked[2];     /* the axis along which the tiles follow one another, whatever the corner says */
    Expr first, count; /* the range, in tiles; it is not empty */

    Builder *builder;
    Feed feeds[2];
    bool is_async;
    Expr known_slot; /* may be NULL: the constant slot that is read, in a loop that is unrolled over the ring */
    Buffer slots;    /* the one that is read and the one that is written, which a remainder would cost more to find */
} FeedRing;

/* Places the tiles, which are laid out, and plans the feeds. */
void plan_feed_ring(Builder *b, FeedRing *ring, const Matrix *const matrices[2], const char *const names[2],
                    Expr thread, int threads);
/* Where along its axis the tile with this number is, in tiles. */
Expr walked_tile(const FeedRing *ring, Expr number);
/* Where a resource would have to be switched off in each round of a long loop, it is cheaper to load a tile again. */
bool repeats_last_tile(const FeedRing *ring);
/* How many tiles are under way while one is read. */
int tiles_ahead(const FeedRing *ring);
/* Of the tile that is read. `number` matters only if it is constant, before the loop. */
Expr read_slot(const FeedRing *ring, Expr number);

/* A loop that knows its slots is made of these. Past the last tile, starting loads nothing of use. */
Stmt start_tiles(FeedRing *ring, Expr number);
Stmt finish_tiles(FeedRing *ring, Expr number);

/* Or of these. After the first, tile 0 may be read. Each round starts the tile that is tiles_ahead, and turns the ring
 * to it once all reads of its own are made. */
Stmt fill_ring(FeedRing *ring);
Stmt turn_ring(FeedRing *ring, Expr ahead);
Stmt empty_ring(const FeedRing *ring);
