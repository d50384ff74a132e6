/* Keys that the source skips, as in `for j in range(i + 1)`. A tile gives them the weight 0 instead, which is the same
 * only where they can be read, and while their values are finite. */
#pragma once

#include "passes/plan/attention/softmax.h"

/* Makes the queries, keys and values 0 where the source may not read them. False, after `decline`, if it cannot. */
bool guard_factors(Planner *p, Attention *a);

/* After the last tile. A value that another row counts may have made this row's mixes NaN; then the thread sums them
 * again, key by key. NULL if all rows count the same keys. */
Stmt mend_row(const Softmax *softmax, int row);
