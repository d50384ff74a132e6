/* Scales that the source applies in float32, and that stay the same over runs of the terms. Left in the factors, they
 * would keep these from the matrix units. */
#pragma once

#include "passes/plan/contraction/product.h"

/* Reads the float32 factors of the stage's terms as two narrow ones and such scales. Sets all of the product but its
 * sum and outputs. */
bool separate_scales(Planner *p, const Stage *stage, Exprs factors, Product *product);
