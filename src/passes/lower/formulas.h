/* Arithmetic on sizes, as the launch plan holds it. */
#pragma once

#include "passes/kernel.h"

const Formula *binary_formula(Ctx *cx, FormulaOp op, const Formula *left, const Formula *right);
/* `symbols` are the plan's variables, in order. Fails at cx->here if the host cannot compute it. */
const Formula *formula_of(Kernel *k, Exprs symbols, Expr e);
