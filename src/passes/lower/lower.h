/* Block form to thread form and a launch plan. */
#pragma once

#include "base/plan.h"
#include "ir/stmt.h"
#include "passes/plan/choice.h"

typedef struct {
    const Func *func; /* in thread form */
    Stmts kernels;    /* its STMT_KERNELs, in the order of the plan's */
    /* Its parameters are the function's, in order. Its first symbols are the function's symbols, in order. */
    const Plan *plan;
    Decisions decisions; /* the planner's */
    const Func *fused;   /* the planner's stages, in block form; NULL unless it needs_planning */
} Lowered;

/* Whether it is unscheduled, does something, and has nothing that only threads can do. */
bool needs_planning(Ctx *cx, const Func *func);
/* `func` has been verified in block form. Fails on what cannot be compiled correctly for the target.
 * `preferences` may be NULL. */
Lowered lower(Ctx *cx, const Func *func, const Target *target, const Preferences *preferences);
