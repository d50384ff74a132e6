/* A reduction block's init, and the combining of its threads' partial results, move out of as many of its reduction
 * loops as is safe. The outermost statement that they leave is the anchor. */
#pragma once

#include "passes/lower/passes.h"

/* A statement around the block, with what is to be put around it in turn. */
typedef struct Frame {
    struct Frame *outer;
    Stmt stmt;
    Stmts before, after;
    Buffers buffers;
} Frame;

typedef struct {
    Kernel *kernel;
    Stmt block;
    Frame *frame;  /* the block's own */
    Exprs offsets; /* each reduction iterator less its minimum */
    Exprs spatial; /* the other bindings, and the indices written */
    Stmts threads; /* the loops on thread axes that it reduces over */

    Frame *anchor;
    Exprs left;   /* the variables of the reduction loops inside the anchor, and of `threads` */
    Stmts kept;   /* the other loops inside the anchor, innermost first */
    Exprs guards; /* the clauses inside the anchor, and that its reduction loops are not empty */
} Site;

/* Whether every reduction iterator is at its minimum when all loops are in their first iteration, and never below it.
 */
bool starts_at_minimum(const Site *site);
/* Moves the anchor to the outermost reduction loop that it can leave. */
void find_anchor(Site *site);

/* These are for use beside the anchor. */
Stmt in_kept_loops(const Site *site, Stmt body);
/* Whether the instance runs in which all the loops that were left are at 0. */
Expr first_instance_runs(const Site *site);
/* The init under its condition, or NULL. */
Stmt initialization(const Site *site);

/* Returns what each instance does, and puts the rest beside the anchor. */
Stmt reduce_across_threads(Site *site);
