/* The time of a kernel whose blocks each take a tile of the sums, and go along k in steps. */
#pragma once

#include "passes/plan/contraction/contraction.h"
#include "passes/plan/model.h"

/* What one block does in one step, in clocks. */
typedef struct {
    Demands demands;
    double latency; /* the least that a step can take, for the loads to arrive */
    double barrier;
} StepCost;

typedef struct {
    int tile[2], depth, warps, resident;
    bool ping_pongs, looks_ahead;
    StepCost step;
    double traffic_seconds, sink_bytes; /* the contraction's */
} BlockCost;

/* The cache's bandwidth that a row of a tile takes. */
double row_traffic(const Matrix *matrix, int elements);
double tile_total(const Contraction *c, const int tile[2]);
double predict_blocks(const Contraction *c, const BlockCost *cost, int splits);
/* Puts the offer, with a copy of its parameters, among the `count` best if it is one. These are in order, and the
 * unused have no engine. */
void keep_if_good(Offer *best, int count, Offer offer, size_t parameter_bytes);
/* Moves those to the offers. */
void take_kept(Offer *best, int count, Offers *offers);
