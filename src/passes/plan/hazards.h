/* What must hold before an expression is evaluated where the source does not evaluate it. */
#pragma once

#include "passes/kernel.h"

Expr is_in_bounds(Ctx *cx, Expr element);
/* Whether the analyzer knows each load, divisor and shift in it to be valid, whatever its conditions come to. */
bool is_always_defined(Kernel *k, Expr e);
