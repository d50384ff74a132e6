/* Attention as its kernels see it, and the engines that offer kernels for it. */
#pragma once

#include "passes/plan/attention/mask.h"
#include "passes/plan/contraction/contraction.h"

typedef struct {
    Planner *planner;
    Expr given;
    Expr typical; /* of those calls, the ones that the model thinks of */
    Trust trust;
    Attention a; /* over flat buffers */
    Mask mask;
    /* The keys are the outer axis of the second, and the depth of the third. */
    Matrix query, key, value;
    Expr batches, rows;
    int depth, width;
    double likely_batches, likely_rows, likely_keys;
    double likely_share; /* of all scores, those in tiles that are not skipped */

    Preparations preparations; /* that compute the keys and values ahead */

    /* So many blocks share a row's keys, and the outputs are over this iterator too. Its extent is 1 otherwise. */
    Iter part;
} Problem;

enum { LARGEST_HEAD = 512, EXPS_PER_CLOCK = 16 /* of one processor */ };

/* All but the matrices and the likely sizes. False after `decline`. */
bool read_problem(Planner *p, const Attention *attention, Problem *problem);
Problem measured_problem(const Problem *source, Expr given, Expr typical, Trust trust);

/* Makes the keys and values that are computed, or cannot be read in vectors, copies in workspace. It leaves gathers
 * alone, since a copy of all their pages could be any size. */
void pack_cached(Problem *problem);

/* What a tile holds of a head, so that its rows are whole lines or divide one. */
int padded_head(DType type, int elements);
/* The operand of the chip's warp-wide unit that lies like its sums. */
int weight_operand(Planner *p, DType type);
/* For each score, between the limits. */
int score_loads(const Problem *problem);
double score_instructions(const Problem *problem);

/* Each product reads the ring with its own number. */
typedef enum { OF_SCORES, OF_MIXES } ProductKind;
typedef enum { KEY_TILE, VALUE_TILE, QUERY_TILE, WEIGHT_TILE } TileKind;

static inline int key_axis(TileKind kind)
{
    return kind == KEY_TILE ? ALONG_OUTER : ALONG_K;
}

/* What every engine has to choose. */
typedef struct {
    int rows, keys; /* of a tile of scores */
    int resident;   /* blocks on one processor */
} Blocking;

typedef struct {
    /* Launches the builder's kernel, and gives its body. */
    Stmt (*build)(Builder *b, const Problem *problem, const void *parameters);
    const void *parameters;
    const char *settings;
    Blocking blocking;
    double tile_clocks;  /* for one tile of each of a processor's resident blocks */
    double alone_clocks; /* for a tile of a block that has the processor to itself */
    double end_clocks;   /* what a block takes besides its tiles */
} Proposal;
typedef VEC(Proposal) Proposals;

void propose_warp_kernels(const Problem *problem, Proposals *proposals);
void propose_warpgroup_kernels(const Problem *problem, Proposals *proposals);

/* Gives each of `parts` blocks outputs of its own, in these workspaces, and the stage that merges them. */
const Stage *split_keys(Problem *problem, Expr parts, Buffers *workspaces);
/* 2 ^ ((score - offset) * rate) */
Expr weight_of(Ctx *cx, const Attention *a, Expr score, Expr offset);
/* A peak that can be subtracted from scores that are all -infinity. */
Expr finite_peak(Ctx *cx, Expr peak);
