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
/* Then the same among the `blocks` of a cluster, each of which is one team. It appends the workspaces that it needs. */
Stmt exchange_in_cluster(Builder *b, Team team, int blocks, const Reducer *reducer, Exprs tuple, Buffers *workspaces);
