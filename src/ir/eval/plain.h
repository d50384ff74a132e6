/* A function at one call's sizes, restated in the few constructs that the machine runs. */
#pragma once

#include "ir/eval/eval.h"

/* A float that is known before the run, but is not folded, because the device computes with it. */
typedef struct {
    Expr var;
    Value value;
    double error; /* 0 for what the call gives */
} Input;

/* Its statements are SEQ, FOR from 0, WHILE, IF, LET, ALLOC, STORE, TILE, and BLOCK, which only marks a reduction and
 * lists the reduction's iterators. Expressions are scalar, and shapes are constant and have no strides. Thread loops
 * that are nested on one axis have one variable. */
typedef struct {
    Stmt body;
    Buffers params;               /* by position; NULL for a scalar */
    VEC(const int64_t *) strides; /* by position; NULL unless declared */
    VEC(Input) inputs;
    Map ranges; /* of the loop variables */
} Plain;

Plain make_plain(Ctx *cx, const Func *func, Call call);

/* Moves allocations in to the block or thread that owns them, and moves thread loops in past whatever their threads do
 * together, so that no two nested loops have one axis. */
Stmt serialize_threads(Ctx *cx, Stmt s);

/* Starts the message of a failure that is no fault of the function. */
#define CANNOT_JUDGE "cannot judge this function: "
#define PER_THREAD_REASON "threads keep different values in one element of '%s' from one thread loop to the next"

/* Bound to threadIdx or vthread. */
bool is_thread_loop(Stmt s);
/* Whether `s` is a BLOCK that reduces over the variable. */
bool reduces_over(Stmt s, Expr var);

int64_t element_count(Buffer buffer);
/* From a row-major offset. */
void split_offset(Buffer buffer, int64_t offset, int64_t *indices);
