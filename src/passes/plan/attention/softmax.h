/* The online softmax, on a tile of scores in the registers where a product left them.
 *
 * A row's weights are taken relative to a reference that follows its peak only when that has grown by much, so the
 * mixes seldom need scaling. */
#pragma once

#include "passes/plan/attention/share.h"
#include "passes/plan/tiles/drain.h"

enum { MAX_THREAD_ROWS = 8 };

/* Where one of an accumulator's registers lies, from the thread's first. */
typedef struct {
    int row, column;
} Cell;

/* One of the rows that a thread has a part of. */
typedef struct {
    int offset; /* from the thread's first */
    Expr in_tile, is_inside;
    Map place;
} ThreadRow;

typedef struct {
    const Share *share;
    const Accumulator *scores, *mixes; /* whose rows lie alike */
    int row_axis;
    Expr first_key;    /* the thread's, in a tile */
    Expr first_column; /* the thread's, among the mixes */
    int row_lanes;     /* the bits in which the lanes of one row differ */
    Cell *cells;       /* of the scores */
    int row_count;
    ThreadRow rows[MAX_THREAD_ROWS];
    Buffer state;
} Softmax;

/* What is kept for each row. */
typedef enum {
    ROW_PEAK,
    ROW_MASS,
    ROW_REFERENCE,
    ROW_LIMIT,
    ROW_SHIFT,
    ROW_SLOPE,
    ROW_SHRINK,
    ROW_STATE_COUNT
} RowState;

Expr row_state(const Softmax *softmax, int row, RowState which);

Cell cell_of(const Softmax *softmax, const Accumulator *accumulator, int number);
Exprs registers_in_row(const Softmax *softmax, const Accumulator *accumulator, int row);
Expr sum_register(Ctx *cx, const Accumulator *accumulator, int number);

/* `first_row` is the warp's in the tile, and `lane` what the unit's layouts count. */
Softmax plan_softmax(const Share *share, const Accumulator *scores, const Accumulator *mixes, int row_axis,
                     Expr first_row, Expr lane);
Stmt start_softmax(const Softmax *softmax);
/* Turns the dot products with this tile of keys into weights, in place. Taking it for an edge tile is always right, and
 * makes less code. */
Stmt weigh_scores(const Softmax *softmax, Expr tile, bool as_edge);
/* After that, and before the weights are mixed in. */
Stmt shrink_mixes(const Softmax *softmax);
/* Where the registers of a piece of the weights' operand lie, at one step along the keys. */
Cell *operand_cells(const Softmax *softmax, const MatrixUnit *unit, int piece, int step);
/* These weights as one vector. */
Expr packed_weights(const Softmax *softmax, DType type, const Cell *cells, int count);
/* Sets the doubt register, in each warp, to whether one of its rows may have weight among the hidden keys. */
Stmt weigh_doubt(const Softmax *softmax);
/* Joins the doubts of so many warps, through shared memory from the builder's shared_top on. */
Stmt share_doubt(const Share *share, Expr warp, int warps, Stmt meet);

/* Stores the outputs, through shared memory from the builder's shared_top on. The drain's warps have the tile's rows
 * from `first_row` on. */
Stmt finish_softmax(const Softmax *softmax, const Drain *drain, Expr first_row);
