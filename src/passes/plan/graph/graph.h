/* An unscheduled function as a list of stages, which run one after another. */
#pragma once

#include "passes/plan/iters.h"

typedef enum { STAGE_MAP, STAGE_REDUCTION, STAGE_OPAQUE } StageKind;

/* The points of a map's or a reduction's `spatial` space are independent: none writes an element that another reads or
 * writes. A point reads all that it needs before it stores, so it may read its own targets' old values. No extent is
 * the constant 1, and the expressions are scalar, simplified, and over the stage's own variables, the function's sizes
 * and global buffers, which have their dimensions. An arm of a select, and the value of an output whose guard is false,
 * must not be evaluated. */
typedef struct {
    StageKind kind;
    const char *name; /* of the block that it mainly is, or else of what it writes */
    Loc loc;
    Iters spatial;
    Outputs outputs; /* each to another buffer; a reduction's are its epilogue, and may use its `results` */

    /* A reduction starts from `inits`, and takes in `terms` at each point of `reduced` at which `condition` holds. It
     * may do so in any order, except as `chooser` says. A sum of narrow floats has been widened to float32, with its
     * term under a cast. `reduced` may be empty, and so may its space: then the results are the inits. */
    Iters reduced;
    Reducer reducer;
    Exprs results; /* data variables; these four lists have the types of the reducer's members */
    Exprs inits;   /* over `spatial`; they need not be the identities */
    Exprs terms;
    Exprs identities; /* empty if they are not all known */
    Expr condition;
    int chooser; /* as for with_positions; -1 if the order of ties does not matter */

    /* Of an opaque stage: serial loops, in blocks that only give names. It allocates the buffers that are its own. */
    Stmt source;
    const char *obstacle; /* why it is neither a map nor a reduction */
} Stage;
typedef VEC(const Stage *) Stages;

typedef struct {
    Stages stages;   /* those that no kernel has taken yet, in order */
    Buffers scratch; /* the global buffers that are not parameters */
} Graph;

/* `body` is normalized. */
Graph read_graph(Kernel *k, Stmt body);
/* Inlines maps into their consumers, makes consumers into epilogues, joins maps over one space, and drops what nothing
 * needs. A map that feeds a contraction's factor is inlined wherever that is legal, since the contraction knows best
 * whether to store it. */
void fuse_graph(Kernel *k, Graph *graph);

/* An opaque stage that accumulates at any indices, such as a histogram, as a reduction in which every element goes
 * through all the terms for its own. NULL if it is no such thing. */
const Stage *as_search(Kernel *k, const Stage *opaque);

/* What one point of a map or a reduction does, as serial code. */
Stmt point_code(Ctx *cx, const Stage *stage);
/* The whole of any stage, in a block with these annotations. */
Stmt stage_code(Ctx *cx, const Stage *stage, Attrs attrs);

bool has_stage(Stages list, const Stage *stage);
Footprint stage_footprint(Ctx *cx, const Stage *stage);
/* Whether the stage may run right after the group, ahead of all earlier stages that are not in it. */
bool can_join(Ctx *cx, const Graph *graph, Stages group, const Stage *stage);
/* A condition on sizes without which the stages store nothing, so that the host need not work out their launches. */
Expr has_work(Kernel *k, Stages group);
/* Whether the buffer is a parameter, or a stage outside the group reads it. If not, its stores may be dropped. */
bool is_needed_beyond(Ctx *cx, const Graph *graph, Stages group, Buffer buffer);
/* Makes it a reduction of every term by the operation, from its identity. */
void fold_by(Ctx *cx, Stage *stage, Op op, Expr term, Expr identity);
/* The operation of a reduction with one member, such as OP_ADD or OP_MAX; OP_COUNT for any other reducer. */
Op reducer_op(const Stage *stage);
