/* What the sweeps of a row program need not read or compute again. */
#pragma once

#include "passes/plan/builder.h"
#include "passes/plan/stream/program.h"

/* A data variable that stands for `value`, which that sweep computes. */
typedef struct {
    Expr var, value;
    int sweep, last_sweep;
} Held;
typedef VEC(Held) Helds;

typedef enum {
    KEEP_NOTHING,
    KEEP_INPUTS, /* whatever would read memory again */
    KEEP_COSTLY, /* also what takes long to compute */
} Keeping;

typedef struct {
    int sweep_count;
    Exprs *sweeps;   /* as from sweep_exprs, over the variables of these: */
    Helds per_row;   /* what follows from a row's results alone */
    Helds per_point; /* for the sweeps after their own */
} Reuse;

Reuse plan_reuse(Builder *b, const RowProgram *program, Keeping keeping);
/* The most bytes for each point that are held at once. */
int held_bytes(const Reuse *reuse);
/* The values that the sweep computes to be held, and then its own expressions. */
Exprs sweep_work(Ctx *cx, const Reuse *reuse, int sweep);
