/* How the accesses of a space of iterators move through memory. The answers are estimates, which only steer choices. */
#pragma once

#include "passes/plan/planner.h"

#define UNKNOWN_PACE 1e15 /* of an access that jumps about */

typedef struct {
    Planner *planner;
    Expr given; /* the condition on sizes under which the space is planned */
    Iters iters;
} LikelySpace;

double likely_volume(LikelySpace space, Iters iters);
/* The elements by which an access of a flat buffer moves with each step: 0 if it stays, 1/8 if it takes eight. */
double pace_along(LikelySpace space, Expr access, Iter iter);
/* The steps that it takes to move at all; 0 if it never does. */
int steps_to_move(LikelySpace space, Expr access, Iter iter);
/* `iters` with those that the access ignores first, and then from the greatest pace to the least. */
Iters in_memory_order(LikelySpace space, Iters iters, Expr access);

/* That they touch. The accesses of one buffer are taken to overlap. */
double total_bytes(LikelySpace space, Exprs accesses);
/* The first of those that touch the most; NULL if there is none. */
Expr largest_access(LikelySpace space, Exprs accesses);
/* Those that touch about as much as that one. */
Exprs large_accesses(LikelySpace space, Exprs accesses);
/* The steps of `iter` in which the fastest of the accesses that are contiguous or closely interleaved along it covers
 * one vector; 1 if none is. */
int vector_steps(LikelySpace space, Exprs accesses, Iter iter);

/* The most steps of `iter`, up to `most`, in which each run of the access starts at a multiple of its length. */
int aligned_steps(Kernel *k, Expr access, Iter iter, int most);
/* The index at the first step of `iter`. */
Expr index_at_start(Kernel *k, Expr access, Iter iter);

/* The iterators with neighbours merged wherever `uses`, which are rewritten, allow it. */
Iters coalesced(LikelySpace space, Iters iters, Exprs *uses);
/* The space's iterators, with each that an index divides by a factor of its extent split into quotient and remainder.
 */
Iters split_at_divisions(LikelySpace space, Exprs *uses);
