/* The kernels for maps. */
#pragma once

#include "passes/plan/stream/space.h"

/* The iterators are in the order of the largest target, and the buffers are flat. */
typedef struct {
    LikelySpace space;
    Exprs exprs; /* as from output_exprs */
    Expr target; /* the largest */
    Exprs large; /* accesses */
    double bytes;
} Mapping;

Mapping describe_mapping(LikelySpace space, Exprs exprs);

/* NULL unless a large input is contiguous along another iterator than the target. */
Stmt plan_transpose(const char *role, const Mapping *mapping);
