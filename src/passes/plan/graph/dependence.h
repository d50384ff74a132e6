/* What different iterations of serial loops have to do with one another. Loops outside a nest stay in one iteration,
 * and the analyzer knows their ranges. */
#pragma once

#include "passes/analysis/access.h"

typedef struct {
    Kernel *kernel;
    Accesses accesses;
    Buffers written;
} Nest;

Nest examine_nest(Kernel *k, Stmt s);
/* Whether the loop around both accesses is in the same iteration whenever they reach one element. */
bool meet_in_one_iteration(const Nest *nest, const Access *a, const Access *b, Expr var);
/* The same, or `a` is in an earlier one. */
bool meet_in_order(const Nest *nest, const Access *a, const Access *b, Expr var);
/* Whether no two iterations of the loop reach one element of the buffer, unless both only read it. */
bool is_partitioned(const Nest *nest, Buffer buffer, Expr var);
/* Whether the loop can become the nest's outermost, and run in any order. */
bool is_independent(const Nest *nest, Stmt loop);
