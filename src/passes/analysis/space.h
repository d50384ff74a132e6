/* What index expressions do while some variables run over their ranges and all others stay put.
 * These read expressions as splits and fusions wrote them, so a guard `x < n` limits `x` wherever it stands whole. */
#pragma once

#include "passes/kernel.h"

/* Each variable counts from 0. The analyzer knows that, and the ranges of the variables that stay put. */
typedef struct {
    Ctx *cx;
    Analyzer *an;
    Exprs vars, extents;
    Exprs guards;
} Space;

/* base + the sum of scale * atom, where only the atoms vary. */
typedef struct {
    Expr atom, scale;
} Part;

typedef struct {
    Expr base;
    VEC(Part) parts;
} Linear;

Linear linear_form(const Space *space, Expr e);

/* A range that holds every value, simplified. Its `min` is NULL if none is known. */
Range index_hull(const Space *space, Expr e);

/* Whether the indices together take every value of a box, which then is in `box`. `unused` gets the guards that the box
 * does not account for. */
bool fills_box(const Space *space, Exprs indices, Range *box, Exprs *unused);

/* Maps the variables that follow from indices == values to what they then are. */
Map invert_indices(const Space *space, Exprs indices, Exprs values);
/* The first of `wanted` that does not follow, or NULL. */
Expr first_unknown(const Map *inverse, Exprs wanted);
/* Variables that stand for the indices' values. */
Exprs index_stand_ins(Ctx *cx, Exprs indices);
/* The first of `wanted` that may differ between two points with equal indices, or NULL. */
Expr first_undetermined(const Space *space, Exprs indices, Exprs wanted);

/* Whether each clause that holds anywhere also holds where these variables are 0. */
bool hold_at_zero_if_ever(Ctx *cx, Analyzer *an, Exprs clauses, Exprs vars);
