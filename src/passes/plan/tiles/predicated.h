/* Loads under a condition, without a branch where the chip would wait at one for all that is in flight. */
#pragma once

#include "passes/plan/tiles/matrix.h"

typedef struct {
    Stmt issue;
    bool leaves_junk; /* where the run is not inside, its registers may hold other elements instead of zeros */
} Predicated;

/* issue_fetch at a place. The matrix is not empty. */
Predicated issue_predicated(Builder *b, const MatrixRun *run, const Map *place, Expr is_inside);
