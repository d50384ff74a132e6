/* In the source one thread may read what another wrote to a local buffer, and one block another's shared buffer. On a
 * chip they cannot, so these refuse it. The accesses are all those of one buffer. */
#pragma once

#include "passes/analysis/region.h"

/* Where the indices show it. */
void check_ownership(Kernel *k, Accesses accesses, int dimension, const Enclosing *home);
/* Where only some threads store a value, and it is the same for all or another thread writes it to global memory. */
void check_broadcast(Kernel *k, Stmt body, Accesses accesses);
