/* Which point of a space reaches an element. */
#pragma once

#include "passes/plan/graph/graph.h"

typedef struct {
    bool is_known; /* at most one point does, and this is it */
    Map point;     /* each iterator's value */
    Expr exists;   /* whether it is in the space and reaches the element */
} Preimage;

/* `wanted` are indices over other variables than the space's. Nothing is simplified. */
Preimage preimage_of(Kernel *k, Iters iters, Expr element, Exprs wanted);

/* The same for an output's target, worked out once for any element of its buffer. */
typedef struct {
    Exprs element; /* variables */
    Preimage source;
} Inverse;

Inverse invert_output(Kernel *k, const Stage *stage, Expr target);
/* Whether several points may have this target, and only the guard picks the one that stores. */
bool may_share_target(Kernel *k, const Stage *stage, const Output *output);
/* An expression over the stage's iterators, at the point that has this target. */
Expr at_element(Ctx *cx, const Inverse *inverse, Expr e, Expr element);
/* Whether there is such a point, given that the element is in its buffer. */
Expr reaches(Ctx *cx, const Inverse *inverse, Expr element);
/* Whether the later output stores to every element that the earlier one does. */
bool overwrites(Kernel *k, const Stage *later, const Output *by, const Stage *earlier, const Output *output);
