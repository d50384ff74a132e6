/* Takes apart the terms of the sums over the keys. Roundings on the way from the exponential are dropped. */
#pragma once

#include "passes/plan/attention/dataflow.h"

/* A term of a sum over the keys: weight * value * scale. */
typedef struct {
    Expr weight, value, scale; /* the last two may be NULL */
    Expr is_kept;              /* the term is 0 otherwise */
    DType rounded_to;          /* the narrowest type that the source keeps the weight in */
    bool is_odd;               /* it is no such thing */
} Weighting;

Weighting read_weighting(const Dataflow *flow, const Visit *scores, Expr key, Expr term);

Expr without_casts(Expr e);
/* The same number, without the widenings that it had. */
Expr as_float32(Ctx *cx, Expr e);
bool is_float_zero(Expr e);
/* Takes a positive constant factor off the expression, if it has one. */
double take_constant(Expr *e);
