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
