/* The terms of a sum may come in any order, and packed weights are cheapest to convert in one that pairs the fields of
 * a word's two halves. */
#pragma once

#include "passes/kernel.h"

typedef struct {
    int distance; /* in the run, between the neighbours in a word */
    double instructions;
} RunOrder;

/* For scalars that are runs of `run`, one after another, and are packed `lanes` at a time. */
RunOrder cheapest_order(Kernel *k, Exprs scalars, int run, int lanes);
/* Which of the scalars goes to this place. */
int reordered(DType type, int distance, int place);
Exprs pack_in_order(Kernel *k, Exprs scalars, int distance, int lanes);
