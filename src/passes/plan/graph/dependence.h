/* What different iterations of serial loops have to do with one another. Loops outside a nest stay in one iteration,
 * and the analyzer knows their ranges. */
#pragma once

#include "passes/analysis/access.h"

typedef struct {
    Kernel *kernel;
    Accesses accesses;
    Buffers written;
} LoopNest;

LoopNest examine_nest(Kernel *k, Stmt s);
/* Whether, whenever they reach one element, `a` is in the same iteration of the loop around both, or an earlier one. */
bool meet_in_order(const LoopNest *nest, const Access *a, const Access *b, Expr var);
/* Whether no two iterations of the loop reach one element of the buffer, unless both only read it. */
bool is_partitioned(const LoopNest *nest, Buffer buffer, Expr var);
/* Whether the loop can become the nest's outermost, and run in any order. */
bool is_independent(const LoopNest *nest, Stmt loop);
