/* Follows loads back to the stages that stored them, so that a chain of stages reads as one expression. */
#pragma once

#include "passes/plan/planner.h"

/* A stage at one of its points. */
typedef struct {
    const Stage *stage;
    Exprs point;   /* the values of its spatial iterators */
    Exprs results; /* new variables that stand for a reduction's */
} Visit;

typedef struct {
    Rewriter rw;
    Kernel *kernel;  /* its analyzer knows the ranges of the iterators that the expressions are over */
    Stages stages;   /* the graph's */
    Stages followed; /* loads of what others store stay as they are */
    Iter keys;       /* the analyzer lacks its range, which would tell it that there are some */
    Exprs truths;    /* conditions that hold wherever the expressions are evaluated */
    VEC(const Visit *) visits;
    const Stage *reader;
    bool is_conditional;  /* what is being followed stands in a select, so it may be out of bounds */
    const char *obstacle; /* why a load could not be followed */
} Dataflow;

/* It follows the graph's first stage and all that depend on it or overwrite its results. */
Dataflow new_dataflow(Planner *p);
/* One of the reader's expressions. */
Expr follow_loads(Dataflow *flow, const Stage *reader, Expr e);
/* One of a visited stage's expressions at that point. Its reduced iterators, if given, count like `position`. */
Expr follow_at(Dataflow *flow, const Visit *visit, Expr e, Expr position);
/* As reducer_op, but `if x > best: best = x` is a maximum too. */
Op folding_op(const Stage *stage);
/* The visit of a reduction with this operation whose result `e` uses; NULL unless there is just one. */
const Visit *only_visit(const Dataflow *flow, Op op, Exprs uses);
bool uses_results(const Dataflow *flow, Expr e);
