/* Where in a space the runs lie that a thread has in flight together. */
#pragma once

#include "passes/plan/fetch.h"

/* The runs lie `stride` apart. */
typedef struct {
    Iters iters;
    int count;
    Expr stride;
    Map step; /* the stride's digits, if finding a position's would take a division by a symbolic size */
} Slots;

bool has_symbolic_digits(Iters iters);
/* Maps the variables to the digits of the position, each of which is computed once. */
void name_digits(Builder *b, Iters iters, Expr position, Map *place);
Slots new_slots(Builder *b, Iters iters, int count, Expr stride);
/* For the runs from position `first` on that are in the space: all the loads, each after `before`, and then all the
 * work. `before` may be NULL; it and the work may use the fetch's slot. */
Stmt fill_slots(Builder *b, const Slots *slots, Expr first, Stmt before, FetchedOutputs work);
