/* Which types hold a value without rounding or wrapping it. */
#pragma once

#include "passes/kernel.h"

/* Whether the type holds every integer of the range. */
bool fits_range(Interval range, DType type);
/* Whether every value of the one float type is one of the other. */
bool widens(DType from, DType to);
/* Whether it is a float that always holds a small integer, which `*range` then bounds. */
bool is_whole(Kernel *k, Expr e, Interval *range);
/* The same value in another type; NULL if that is not known to hold it exactly. */
Expr exactly_as(Kernel *k, DType type, Expr value);
