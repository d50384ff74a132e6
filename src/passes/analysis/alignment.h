/* How wide an access may be. What the answer relies on is noted in the kernel. */
#pragma once

#include "passes/kernel.h"

/* The largest power of two up to `most` that the kernel may take to divide `e`. */
int trusted_divisor(Kernel *k, Expr e, int most);
/* How many of the `count` neighbours from `first` on one access of the flat buffer can reach. */
int access_lanes(Kernel *k, Buffer buffer, Expr first, int count);
/* The condition that all its wishes come true. */
Expr wished_sizes(const Kernel *k);
