/* Attention: a product, a softmax along one of its axes, and a second product that sums over that axis. */
#pragma once

#include "passes/plan/planner.h"

/* For each row of each batch, over the keys that count:
 *
 *     dot    = the sum over `depth` of query * key
 *     peak   = the largest of least_peak and the scores
 *     weight = 2 ^ ((score - offset) * rate)
 *     mass   = the sum of the weights
 *     mix    = the sum of weight * value
 *
 * Heads that share their keys and values are rows of one batch. Buffers have their dimensions. */
typedef struct {
    Iters batch, rows, depth, width;
    Iter keys;
    /* These have one type, which the weights may be rounded to. They are 0 where the source may not read them. */
    Expr query, key, value;
    Expr counts;               /* over the batch, the row and the key */
    Expr dot, peak, mass, mix; /* float32 data variables */
    Expr is_empty;             /* a data variable: no key counts */
    Expr score;                /* over `dot` */
    Expr least_peak, offset;   /* the second is over `peak` and `is_empty` */
    double rate;
    Outputs outputs;     /* of `peak`, `mass`, `mix` and `is_empty` */
    Outputs row_outputs; /* without `mix` and the width */
} Attention;

/* Reads the attention whose scores the group's one stage sums, and makes its stages the group. They need not be next to
 * one another. False if there is none, after `decline` if it nearly is. */
bool read_attention(Planner *p, Attention *attention);
