/* Recognises a reduction as a batch of matrix products. */
#pragma once

#include "passes/plan/planner.h"

/* Its buffers have their dimensions. An iterator belongs to the outer axis of the one factor that uses it, and else to
 * the batch. */
typedef struct {
    Iters batch, outer[2], depth;
    Expr factors[2]; /* in the narrowest types that hold them exactly and that the chip multiplies */
    /* Unless scale_depth is 0, the factors are also multiplied by these, in float32, which stay the same over runs of
     * so many along `depth`, in its order. One may be NULL. */
    Expr scales[2];
    int scale_depth;
    Expr sum;               /* a data variable: float32 or int32, or wider */
    Outputs outputs;        /* of the sum */
    bool must_be_finite[2]; /* see skipped.h */
} Product;

/* False if it is none, after `decline` if it is a sum of products. */
bool read_product_stage(Planner *p, const Stage *stage, Product *product);
/* The same of a sum, without sorting its spatial iterators. */
bool read_factors(Planner *p, const Stage *stage, Product *product);
/* A sum in which an iterator that the terms divide, as in h // 4, has become two. */
Stage with_groups_split(Planner *p, const Stage *stage);
/* Sorts the iterators by the product's factors. False unless each of those has one of its own, or the one that has
 * is of weights under a byte. */
bool sort_product_iters(Planner *p, Iters spatial, Product *product);
/* Gives both in the narrowest float types that hold them and that the matrix units take, if there are such. */
bool narrow_floats(Planner *p, Expr factors[2]);
