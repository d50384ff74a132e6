/* Which elements a group of accesses spans, and whether they see only values that they wrote themselves. */
#pragma once

#include "passes/analysis/access.h"

/* The indices base + range along one dimension. */
typedef struct {
    Expr base;
    Interval range;
} Window;

bool is_bounded(Interval range);

/* The smallest window found that holds all the accesses, for any one iteration of what is at and around `level`. It
 * spans the block's threads if the buffer is shared. The analyzer knows what holds around the accesses' outermost
 * level. */
Window hull(Kernel *k, Accesses accesses, int dimension, const Enclosing *level);
/* The elements in the hulls of all dimensions; infinite if one has no bound. */
double hull_volume(Kernel *k, Accesses accesses, const Enclosing *level);
/* The part of the access's index that stays the same in one iteration of `level`. */
Expr window_base(Kernel *k, const Access *access, int dimension, const Enclosing *level);
/* How far the index moves when the variable grows by one. */
Expr index_step(Kernel *k, Expr index, Expr var);
/* The largest step by which all the accesses move within the window, which is bounded. */
int64_t common_step(Kernel *k, Accesses accesses, int dimension, Window window);

/* Whether the access stays in the window. */
bool is_within(Kernel *k, const Access *access, int dimension, Window window, const Enclosing *level);

/* Whether the accesses, of one buffer and all inside `level`, read only what was written in the same iteration of it.
 */
bool is_fresh(Kernel *k, Accesses accesses, const Enclosing *level);
/* The same for a whole launch, in a buffer that may hold values already: no guard on a write is then harmless. */
bool is_fresh_whatever_guards(Kernel *k, Accesses accesses);
