/* Spaces of iterators, and the stores that are made over them. */
#pragma once

#include "passes/kernel.h"

/* An int64 variable that counts from 0. The extent is arithmetic on the function's sizes, and is never negative. */
typedef struct {
    Expr var, extent;
} Iter;
/* Outermost first. */
typedef VEC(Iter) Iters;

/* if guard: target = value. The target is a load, and the guard is never NULL. */
typedef struct {
    Expr target, value, guard;
} Output;
typedef VEC(Output) Outputs;
/* The places of an output's expressions in output_exprs. */
enum { OUTPUT_TARGET, OUTPUT_VALUE, OUTPUT_GUARD, OUTPUT_EXPRS };

Iter new_iter(Ctx *cx, const char *name, Expr extent);
Iters copy_iters(Ctx *cx, Iters iters);
Iters joined_iters(Ctx *cx, Iters outer, Iters inner);
/* NULL if the variable is none of theirs. */
Iter *find_iter(Iters iters, Expr var);
Iters iters_used_by(Ctx *cx, Iters iters, Expr e);
/* The greatest pace first, and ties in the order that they have. It sorts `paces` too. */
Iters sorted_by_pace(Ctx *cx, Iters iters, double *paces);
/* Maps each variable to the one in its place. False unless the extents are the same. */
bool pair_iters(Ctx *cx, Iters from, Iters to, Map *place);
Exprs vars_of(Ctx *cx, Iters iters);
/* The product of the extents. */
Expr volume(Ctx *cx, Iters iters);
/* These also assume that no extent is 0. */
void assume_iter(Ctx *cx, Analyzer *an, Iter iter);
void assume_iters(Ctx *cx, Analyzer *an, Iters iters);
/* Whether the claim is known at every point at which `given` holds. */
bool holds_throughout(Kernel *k, Iters iters, Expr given, Expr claim);
Stmt in_loops(Ctx *cx, Iters iters, Stmt body);
/* Maps the variables to the digits of `position`, which counts through the space. The outermost digit has no bound. */
void place_iters(Ctx *cx, Iters iters, Expr position, Map *place);

/* The inverse. */
Expr linear_position(Ctx *cx, Iters iters);

/* Makes one of each two neighbours that the expressions see only as outer * extent + inner, and rewrites these. Their
 * buffers are flat. */
Iters coalesce(Kernel *k, Iters iters, Exprs *uses);
/* How far the index moves with each step of the variable; NULL unless that is arithmetic on sizes. */
Expr stride_along(Kernel *k, Expr index, Expr var);
/* The loads from global memory in the expression, each once. Those in an index come before the load that it is of. */
void collect_loads(Ctx *cx, Expr e, Exprs *loads);
Exprs global_loads(Ctx *cx, Exprs exprs);

/* Targets, values and guards in one list, so that they can be rewritten together, and back. */
Exprs output_exprs(Ctx *cx, Outputs outputs);
Outputs outputs_from(Ctx *cx, Exprs exprs);
Outputs copy_outputs(Ctx *cx, Outputs outputs);
Outputs substitute_outputs(Ctx *cx, Outputs outputs, const Map *values);
