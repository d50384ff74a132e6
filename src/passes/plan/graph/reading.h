/* The steps of read_graph, in order. */
#pragma once

#include "passes/analysis/reduction.h"
#include "passes/plan/graph/graph.h"

/* Makes loops serial and, where it can, as long in every run; inits and predicates into IFs; and buffers global. What
 * is left of a block is its name. Bindings are replaced by their values where nothing can change these. */
Stmt to_plain_loops(Kernel *k, Stmt body);
/* Moves each allocation into the loops whose iterations pass no values through it. */
Stmt sink_allocations(Kernel *k, Stmt body);
/* The smallest nests that do the same in turn. Buffers that several of them use are appended to `shared`. */
Stmts distribute_loops(Kernel *k, Stmt s, Buffers *shared);
/* NULL if the nest does nothing. */
const Stage *read_stage(Kernel *k, Stmt nest);
/* Undoes splits and fusions, and removes the iterators that the condition allows one value. */
void tidy_iters(Kernel *k, Iters *iters, Update *update, bool keeps_order);
/* Gives the targets an iterator of their own for each index that several iterations share: for a sliding one, or with
 * `may_search` for any. The iterations lose their order. */
void gather_terms(Kernel *k, Iters *iters, Update *update, bool may_search);
/* These finish a stage whose iterators are sorted and in their serial order. The second is for an update that stores
 * only while a test of its targets holds, which its store ends; false for any other. */
void keep_last_store(Ctx *cx, Stage *stage, Update update);
bool keep_first_store(Kernel *k, Stage *stage, Update update, Buffers written);

/* The outer and the inner part of an iterator that is only ever taken apart; else empty. */
Iters digits_of(Kernel *k, Iter whole, Exprs uses);
/* That many, or 0 if it is negative. */
Expr at_least_zero(Kernel *k, Expr count);
