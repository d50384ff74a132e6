/* What the tuner tries next: always the best so far, with something changed. */
#pragma once

#include "api/tune/contender.h"

typedef VEC(const char *) Texts;
typedef VEC(Recipe) Recipes;

typedef struct {
    const tirc_module *module;
    const Binding *call;
    double deadline; /* in monotonic_seconds */
    Texts tried;
    uint64_t draws;
} Search;

/* Up to `most` recipes that have not been tried; none once the search is through. For a planned function they all
 * change the same decision. A trace must have a step that samples. */
Recipes propose(Ctx *cx, Search *search, const Contender *best, int most);
/* How many of the planner's candidates are still to be tried. A trace's are not known. */
int untried_count(Ctx *cx, const Search *search, const Contender *best);
/* Notes that the contender's own choices need no trying. */
void note_tried(Ctx *cx, Search *search, const Contender *contender);

/* Those that matter to the call. They point into the contender. */
Decisions decisions_for_call(Ctx *cx, const Contender *contender, const Binding *call);
/* Where the lines that sample start, in a printed trace. */
Texts sampling_steps(Ctx *cx, const char *trace);

/* A trace from outside, as tirc prints it. NULL if it is refused, or has no step that samples. */
const char *searchable_trace(Ctx *cx, const tirc_module *module, const char *text);
