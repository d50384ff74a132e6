/* Converts quantized numbers a word at a time, to the bits that converting each on its own would give. */
#pragma once

#include "passes/kernel.h"

/* The vector of these scalars; NULL unless all are fields of words, or float8, on their way to a wider type. It is
 * cheapest where each word of the result has its lanes from the same places in the parts of one word. */
Expr unpack_lanes(Kernel *k, Exprs lanes);
