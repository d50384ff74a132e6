/* What must hold before an expression is evaluated where the source does not evaluate it. */
#pragma once

#include "passes/kernel.h"

Expr is_in_bounds(Ctx *cx, Expr element);
/* The condition that each load, divisor and shift that the expression comes to is valid. It is itself always valid. */
Expr is_defined(Ctx *cx, Expr e);
/* Whether the analyzer knows each load, divisor and shift in it to be valid, whatever its conditions come to. */
bool is_always_defined(Kernel *k, Expr e);
/* The host refuses a call in which a uint64 passes int64, where a device would go on. */
bool may_overflow_on_host(Expr e);
