/* Calls in which an output is the very same tensor as an input. */
#pragma once

#include "passes/plan/planner.h"

/* The pairs for which the kernels give what they would without overlap. */
Overlaps find_overlaps(Planner *p);
/* Tells each kernel which of its buffers may be one. */
Stmt mark_overlaps(Planner *p, Stmt launches);
