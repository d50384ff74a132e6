/* Takes a score apart into the limits that hide keys from a row, and what is left between them. */
#pragma once

#include "passes/plan/attention/attention.h"

typedef struct {
    Expr test;     /* a data variable: whether the key is on the side that shows */
    Expr bound;    /* int64, over the batch and the row */
    bool is_upper; /* the keys below the bound show, rather than those from it on */
    bool skips;    /* the hidden scores are known to be at most the mask's ceiling */
} Limit;

typedef struct {
    VEC(Limit) limits; /* the first is the end of the keys */
    Expr shaped;       /* a data variable, which the next two are over */
    Expr shape;        /* its value, over the dot product alone */
    Expr edge;         /* the score, over the tests */
    Expr open, gain;   /* the score is their product where all tests hold; the gain is the same for a whole call */
    double ceiling;
    double largest_query; /* with a larger one, the ceiling does not hold */
    Expr is_empty;        /* over the batch and the row */
} Mask;

/* The expressions are flat. False after `decline`. */
bool read_mask(Planner *p, const Attention *a, Mask *mask);
