/* Comparisons that are linear in one iterator. Their other terms may be loaded, and are taken not to overflow. */
#pragma once

#include "passes/plan/planner.h"

/* It holds where start + slope * (var // period) < 0. */
typedef struct {
    Expr start; /* int64; NULL if the expression is no such test */
    int64_t slope, period;
} LinearTest;

bool compares_wide_integers(Expr e);
LinearTest as_linear_test(Kernel *k, Expr e, Expr var);
