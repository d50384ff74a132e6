/* A block's share of attention: a tile of rows, and the tiles of keys that it visits.
 *
 * It first visits its part of the tiles that show to any of its rows. If a row's peak then leaves doubt that the hidden
 * keys weigh nothing, as when all of them are hidden, one block of the row visits the hidden tiles too. */
#pragma once

#include "passes/plan/attention/problem.h"

typedef struct {
    Builder *builder;
    const Problem *problem;
    Blocking blocking;
    Expr batch, part, first_row;
    Expr lane;
    Map place;    /* of the batch and the part */
    Buffer spans; /* the same in all threads */
} Share;

/* Takes blockIdx.x. */
Share assign_share(Builder *b, const Problem *problem, Blocking blocking, Expr lane);
/* Every warp that takes part in the passes starts with this. */
Stmt find_spans(const Share *share);
/* Maps the iterators to a row of the tile, or to the last row if that one is not inside. */
Map place_row(const Share *share, Expr in_tile, Expr *is_inside);
/* Whether a limit may hide a key of this tile from a row. */
Expr is_edge_tile(const Share *share, Expr tile);

/* One range of tiles. */
typedef struct {
    Expr number, first, count;
    int names;
} Pass;

Pass begin_passes(const Share *share);
/* Whether there can be more than one pass. */
bool may_doubt(const Share *share);
/* `visit` runs for each range that is not empty. After the first, `weigh` sets the doubt register to 0 or 1,
 * alike in all threads of the block. */
Stmt end_passes(const Share *share, const Pass *pass, Stmt visit, Stmt weigh);
Expr doubt_register(const Share *share);
/* After the passes: whether one of them had this tile. */
Expr was_visited(const Share *share, Expr tile);

/* In place, over the lanes whose numbers differ only in `bits`. */
Stmt combine_in_warp(Ctx *cx, Expr (*combine)(Ctx *cx, Expr a, Expr b), Expr element, int bits);
Expr larger_of(Ctx *cx, Expr a, Expr b);
Expr sum_of(Ctx *cx, Expr a, Expr b);
