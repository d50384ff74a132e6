/* The planner's decisions. The model takes the candidate that it predicts to be fastest, unless it is told which. */
#pragma once

#include "ir/expr.h"

typedef struct {
    const char *settings;   /* tells it from the others, on one line: "tile=128x128x32 stages=4" */
    double seconds;         /* predicted */
    const void *parameters; /* the family's own */
} Candidate;
typedef VEC(Candidate) Candidates;

typedef struct {
    const char *name;      /* unique in the function, and the same in every compilation */
    Expr condition;        /* on sizes: the calls that it matters to */
    Candidates candidates; /* best predicted first */
    int taken;
    const char *stem;          /* the name without its number */
    VEC(const char *) kernels; /* those built in its role; if there are any, it matters only where one is launched */
} Decision;
typedef VEC(Decision) Decisions;

typedef struct {
    const char *decision, *settings;
} Pick;
typedef VEC(Pick) Picks;

typedef struct {
    Picks picks; /* one that matches no candidate has no effect, and a later one prevails */
    /* Each maps symbolic sizes to constants. A variant is planned for the last of these calls that it serves. */
    VEC(Map) likely_calls;
} Preferences;
