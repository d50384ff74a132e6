/* How large a float expression can be. */
#pragma once

#include "ir/expr.h"

/* While `var` is finite and at most `reach` in magnitude, and what is loaded is finite. With `ignores_unknowns`, it is
 * the value when all that it cannot bound is 0. */
double largest_value(Expr e, Expr var, double reach, bool ignores_unknowns);
