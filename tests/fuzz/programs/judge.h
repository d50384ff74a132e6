/* Runs a case on the simulator and on the evaluator, through the public API. */
#pragma once

#include "case.h"
#include "support/dice.h"

typedef enum {
    PASSED,
    REFUSED,  /* a schedule that cannot be compiled */
    UNJUDGED, /* it ran, but the checker can say nothing of these inputs */
    INVALID,  /* the parser or the evaluator rejects the function */
    WRONG,    /* this and the rest are faults */
    NOT_COMPILED,
    NOT_RUN, /* the launch was refused, or the simulator saw a fault */
    CRASHED,
    HUNG,
    OUTCOME_COUNT
} Outcome;

typedef struct {
    Outcome outcome;
    int64_t checked, total; /* output elements */
    char cause[1024];
} Judgement;

/* Gives the case the evaluator's results, if it had none. */
Judgement judge_case(Ctx *cx, Case *c);
/* One of the planner's candidates for this call, or NULL. */
const char *pick_choice(Ctx *cx, const Case *c, Dice *dice);
