/* The loops of one stage, in the many ways that people write them. */
#pragma once

#include "program.h"

/* What is in scope. */
typedef struct {
    int depth, conditions, iterators, locals;
} Mark;

Mark mark_scope(const Program *p);
void return_to(Program *p, Mark mark);

/* Between `least` and `most` extents, which with the loops around them come to at most `budget` iterations. */
Extents any_space(Program *p, int least, int most, int64_t budget);
/* Opens loops over `space`, perhaps split, fused, shifted or reversed, and brings an iterator for each extent into
 * scope. With `kinds`, such as "SSR", they are a block's. */
void open_nest(Program *p, Extents space, const char *kinds);
/* The same for a stage whose spatial iterations are independent, so that the source may bind their loops. */
void open_parallel_nest(Program *p, Extents space, const char *kinds);

/* detours.c. What may skip the stage counts among the program's conditions. */
/* Makes an input of the shape of the stage's result, for its extents and guards to read. */
void plan_overwrite(Program *p, Extents space, const char *kinds);
const char *any_guard(Program *p);
/* A part of the extent, which may be empty. */
const char *short_range(Program *p, Extent extent);
/* Writes something between two loops. Gives the variable if that is a loop which only repeats the stage. */
const char *take_detour(Program *p);
/* One of the stage's own iterators goes by another name from here on. */
void name_an_index(Program *p);
