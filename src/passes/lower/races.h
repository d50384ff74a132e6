/* Stores in which the iterations of a bound loop would overwrite one another. */
#pragma once

#include "passes/kernel.h"

/* Whether the threads along the axis all reach the same copy of a buffer. */
bool is_shared_along(Scope scope, Axis axis);
/* Refuses those that plainly do. The bound loops are still there, but their variables have become the axes'. */
void check_races(Kernel *k, Stmt body);
