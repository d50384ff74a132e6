/* Turns an unscheduled function into kernels. Each family takes the stages that it is good at. */
#pragma once

#include "passes/plan/choice.h"
#include "passes/plan/graph/graph.h"

typedef struct {
    const char *family;
    Stages stages;
} PlannedGroup;
typedef VEC(PlannedGroup) PlannedGroups;

/* The positions of two parameters that may be the same tensor. */
typedef struct {
    int output, input;
} Overlap;
typedef VEC(Overlap) Overlaps;

typedef struct {
    const Stage *stage;
    Stmt kernels;
} LastingCopy;

typedef struct {
    Ctx *cx;
    const Target *target;
    const Func *func;
    Kernel *host; /* it has no axes; its analyzer knows only what holds for every call */
    const Preferences *preferences;
    Decisions decisions;
    Graph graph;
    Buffers constants; /* this and the next: see lasting.h */
    VEC(LastingCopy) lasting;

    /* The stages that the family at work has taken. It starts as the first that is left. */
    Stages group;
    const char *family;
    VEC(const char *) refusals; /* why the faster families did not apply */
    VEC(const char *) kernel_names;

    Iters host_loops;      /* around the stages; these may use their variables */
    PlannedGroups planned; /* in the order of their launches */
    Overlaps overlaps;
    const Func *fused; /* the groups as serial code */
} Planner;

/* The host's statements for the function's normalized body. */
Stmt plan_function(Planner *p, Stmt body);

/* The same for the body of a loop that the host runs. */
Stmt plan_loop_body(Planner *p, Stmt body);

/* A family gives the host's statements for the group: finished KERNELs, IFs on sizes, and the ALLOCs of its own flat
 * workspaces. It may add later stages to the group, as can_join allows. If it does not apply it gives NULL, after
 * `decline` if a user might have expected it to. Its kernels together must serve every call. */
Stmt plan_attention(Planner *p);
Stmt plan_contraction(Planner *p);
Stmt plan_reduction(Planner *p);   /* takes any reduction, and a map that is best done with a later one */
Stmt plan_elementwise(Planner *p); /* takes any map */
Stmt plan_fallback(Planner *p);    /* takes any opaque stage */

/* What the fallback does in the calls for which it finds nothing better. */
Stmt plan_as_written(Planner *p);

/* Always NULL. */
Stmt decline(Planner *p, const char *format, ...) PRINTF_LIKE(2, 3);

/* For other families' helper kernels. These take one stage over flat buffers, which need not be in the graph. `given`
 * is a condition on sizes that the caller guards the result with, and `role` goes into the kernels' names. */
Stmt plan_map(Planner *p, const char *role, Expr given, const Stage *stage);
Stmt plan_lone_reduction(Planner *p, const char *role, Expr given, const Stage *stage);

/* A map of the group at work, with one output. */
const Stage *copy_stage(Planner *p, Iters spatial, Expr target, Expr value);
/* A stage of the group at work that folds `term` from 0 by the operation. It has no outputs yet. */
Stage *reduction_stage(Planner *p, Iters spatial, Iters reduced, Expr term, Op op);

/* These give their argument over flat buffers. */
Expr flat_expr(Planner *p, Expr e);
Exprs flat_exprs(Planner *p, Exprs list);
const Stage *flat_stage(Planner *p, const Stage *stage);
/* A flat workspace, which the caller allocates around its kernels. */
Buffer new_workspace(Planner *p, const char *name, DType type, Expr count);

/* `candidates` is not empty. `role` tells the group's decisions apart. */
const Candidate *decide(Planner *p, const char *role, Expr given, Candidates candidates);
/* Ties a finished kernel to the group's latest decision in the same role. */
void note_kernel(Planner *p, const char *role, const char *name);
