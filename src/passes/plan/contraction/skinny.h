/* The engine for products with one short side, whose time is that of reading the other, the weights. These are the
 * instruction's A, and go from global memory straight into its fragments: a lane takes whichever rows and whichever
 * stretch of k make its loads whole vectors. */
#pragma once

#include "passes/plan/contraction/contraction.h"

enum { WEIGHTS = OPERAND_A, ACTIVATIONS = OPERAND_B };

/* What each lane takes of one factor in a step. */
typedef struct {
    int rows;
    bool has_neighbours; /* for its rows; else the next lane has the next row */
    int patch[2];        /* the most that one fetch covers */
} LaneShare;

typedef struct {
    const MatrixUnit *unit; /* one instruction deep */
    LaneShare shares[2];
    int run;      /* of k, that a lane takes in a step */
    int warps[2]; /* along ALONG_OUTER of the weights, and ALONG_K */
    int stages;   /* steps whose loads are under way */
    int resident; /* blocks on one processor */
} Skinny;

/* Of the unit, for one warp along the side. */
static inline int piece_count(const Skinny *skinny, int side)
{
    return skinny->shares[side].rows / unit_spread(skinny->unit, side, HELD_BY_REGISTER, ALONG_OUTER);
}

/* The extents of a block's tile, and how deep one of its steps is. */
void skinny_extents(const Skinny *skinny, int tile[2], int *depth);

Stmt build_skinny_kernel(Builder *b, const Contraction *c, const void *parameters);
