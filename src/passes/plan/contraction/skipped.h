/* Terms that the source skips for some rows or columns, as in a convolution that tests its borders with `if`. A tile
 * multiplies them by 0 instead, which is the same only while the other factor is finite. */
#pragma once

#include "passes/plan/contraction/product.h"

/* Puts the condition into the factors, and sets the product's `must_be_finite`. False, after `decline`, if it cannot.
 */
bool mask_factors(Planner *p, Product *product, Expr condition);

/* Keeps the product from storing anything unless those factors are finite. Gives the flag that tells, or NULL if there
 * is no need for one. */
Buffer guard_with_flag(Planner *p, Product *product);
/* Sets the flag before the product's kernels, and after them does the stage term by term if they could not. */
Stmt with_exact_fallback(Planner *p, const Product *product, Buffer flag, Stmt kernels);
