/* Predicts the time of a kernel that mostly moves memory. */
#pragma once

#include "passes/plan/builder.h"

typedef struct {
    double blocks;
    int threads, registers;
    int64_t shared_bytes;
    double bytes;        /* that the kernel moves to or from device memory */
    double waits;        /* of one block, one after another, in units of a load's latency */
    double instructions; /* that one thread runs */
    double code;         /* instructions in the kernel, all of which take time to compile */
} Effort;

/* Infinite if the chip cannot hold a block. */
double predicted_seconds(const Builder *b, Effort effort);
/* What memory's time is multiplied by when it is accessed in contiguous pieces of so many bytes. */
double piece_overhead(double bytes);
/* About how many instructions compute all of these, with what they share counted once. */
double instructions_in(Ctx *cx, Exprs exprs);
/* Whether the operation takes many instructions. */
bool is_costly(Expr e);
