/* Scales that stay the same over runs of k. The unit sums each run without them, and they then multiply that sum. */
#pragma once

#include "passes/plan/tiles/accumulator.h"
#include "passes/plan/tiles/matrix.h"

typedef struct {
    Matrix of[2]; /* each factor's, in float32; the value is NULL if it has none */
    int depth;    /* of the runs, a power of two; 0 if there are no scales */
} Scales;

/* Without scales the whole sums are the partial ones, and loading and applying do nothing. */
typedef struct {
    Builder *builder;
    const Scales *scales;
    Accumulator partial, whole;
    MatrixRun source;
    Iter run;
    int *which[2]; /* for each register, the positions of its scales among the source's values; NULL for none */
} ScaledSums;

ScaledSums new_scaled_sums(Builder *b, const Scales *scales, const MatrixUnit *unit, const int pieces[2]);
/* For a warp whose sums start at `corner`, and are scaled after every `depth`, which divides the scales' own. It makes
 * `slots` sets of registers for the scales. */
void aim_scales(ScaledSums *scaled, const Layout *layout, const Corner *corner, Expr lane, int depth, int slots);
Stmt clear_scaled_sums(const ScaledSums *scaled);
/* `run` counts in that depth, and may lie past the end. */
Stmt load_scales(const ScaledSums *scaled, Expr run, int slot, Expr is_wanted);
/* Adds the partial sums, scaled, to the whole. The second also clears them. */
Stmt add_scaled_sums(const ScaledSums *scaled, Expr run, int slot);
Stmt apply_scales(const ScaledSums *scaled, Expr run, int slot);

/* Of one lane, for each run. */
typedef struct {
    double loads, instructions;
} ScalingCost;

ScalingCost scaling_cost(const Scales *scales, const MatrixUnit *unit, const int pieces[2]);
