/* Reductions and maps that share their rows, as one function of the memory before them. */
#pragma once

#include "passes/plan/stream/space.h"

/* Reductions that do not need one another, as one. It has an identity, and may take its terms in any order. */
typedef struct {
    Iters columns;
    Reducer reducer;
    Exprs identities, inits, terms;
    Exprs positions;  /* those of the reducer's left variables that say where in the serial order a tuple is from */
    Exprs idle_tests; /* those of its conditions that only a partial result without terms needs */
    Exprs results;    /* variables, which later passes and the outputs may use */
    bool is_finisher; /* its terms are what the blocks of an earlier kernel left, and its columns count those blocks */
} RowPass;

/* All stores come after the last pass, and nothing reads what they write. Its buffers are flat. */
typedef struct {
    Iters rows, columns;
    VEC(RowPass) passes;
    Outputs row_outputs, point_outputs; /* over the rows alone, and over the columns too */
} RowProgram;

/* Of one reduction over flat buffers. */
RowProgram lone_program(Planner *p, Expr given, const Stage *stage);
/* Of the group's first stage and all that can join it, which are added to the group. False if that stage is a map that
 * no reduction joins. */
bool read_program(Planner *p, RowProgram *program);

/* Every expression in one list, and a copy of the program with those of such a list. */
Exprs program_exprs(Ctx *cx, const RowProgram *program);
RowProgram with_program_exprs(Ctx *cx, RowProgram program, Exprs exprs);
/* What is computed at each point in a sweep over the columns: the terms of a pass, or, after the last, the outputs. */
Exprs sweep_exprs(Ctx *cx, const RowProgram *program, int sweep);
int sweep_count(const RowProgram *program);
LikelySpace space_of(Planner *p, Expr given, const RowProgram *program);
/* The load that the order of the iterators follows; NULL if the terms read no memory. */
Expr main_load(LikelySpace space, const RowProgram *program);

/* The pass's reducer for a thread that takes in terms, perhaps in the order of the columns. */
Reducer reducer_of_terms(Planner *p, const RowPass *pass, bool is_in_order);

/* For group.c. */
/* Makes the stage a part of that pass, or of a new one after the last. Its expressions are over the program's
 * iterators, and `position` counts through its reduced space in its own order. */
void add_reduction(Ctx *cx, RowProgram *program, int pass, const Stage *stage, Expr position);
/* Puts the iterators in the order of memory, and merges those that it can. */
RowProgram tidied(Planner *p, Expr given, RowProgram program);
