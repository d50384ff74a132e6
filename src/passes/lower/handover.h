/* Values that a local buffer carries from one thread loop to a later one. */
#pragma once

#include "passes/kernel.h"

/* Refuses a read that follows the thread in another way than the write before it, and so finds another thread's
 * element. The bound loops are still there, but their variables have become the axes'. */
void check_handovers(Kernel *k, Stmt body);
