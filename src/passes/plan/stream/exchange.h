/* Combines what the threads of a team have gathered. */
#pragma once

#include "passes/plan/builder.h"

typedef struct {
    bool is_across; /* as in Teams */
    Expr size;      /* constant if it is across */
    Expr rank, number;
} Team;

/* In place, each of `tuples`, which are loads of registers. Every thread of the block must get here. Those for which
 * `needs_total` holds end with the same bits. */
Stmt exchange_in_team(Builder *b, Team team, const Reducer *reducer, const Exprs *tuples, int count, Expr needs_total);
