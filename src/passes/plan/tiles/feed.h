/* A group of threads brings a matrix's tiles to shared memory: by cp.async where it can, and else through registers,
 * computing and transposing on the way. Past the end of ALONG_K a tile holds zeros, and past the end of ALONG_OUTER
 * anything. The matrix is not empty. */
#pragma once

#include "passes/plan/tiles/matrix.h"
#include "passes/plan/tiles/shared_tile.h"

/* How the work is shared out. A thread takes `rows` runs side by side in each round; more than 1 only to transpose. */
typedef struct {
    int lanes, rows, rounds;
    bool is_async, transposes;
    int fastest;         /* the axis that neighbouring threads go along */
    int registers;       /* that a thread holds between the start and the finish */
    double instructions; /* of one thread for one tile */
    int requests;        /* those of them that go to memory */
} FeedShape;

FeedShape shape_feed(const Target *target, const Matrix *matrix, const SharedTile *tile, int threads);

typedef struct {
    Builder *builder;
    const SharedTile *tile;
    FeedShape shape;
    MatrixRun source;
    int along; /* the matrix's contiguous axis */
    Expr thread;
    int threads;
    bool gathers; /* it copies from addresses that it loads */
    /* May be NULL. Its register number is a place along ALONG_K in the tile, and its coordinate what goes there. It
     * keeps runs whole. */
    const Layout *order;
    bool takes_whole_tiles[2]; /* set one while the wanted tiles are known to end within that axis */
    bool finishes_only_wanted; /* finishing any other tile may read out of bounds, or divide by 0 */
    bool leaves_junk;          /* see Predicated */
} Feed;

/* `thread` counts within the group. It may give the tile a twist, so it comes before any other use of that. */
Feed plan_feed(Builder *b, const Matrix *matrix, SharedTile *tile, Expr thread, int threads);
/* Starts the loads, if the tile `is_wanted`. Copies that are asynchronous already write the slot: commit and await
 * them.
 */
Stmt start_feed(Feed *feed, const Corner *corner, Expr slot, Expr is_wanted);
/* Stores what went through registers. Make it after all the starts that it may follow. */
Stmt finish_feed(const Feed *feed, const Corner *corner, Expr slot);
/* Both, into slot 0. Asynchronous copies are committed, but not awaited. */
Stmt feed_once(Feed *feed, const Corner *corner);
