/* Which nodes may occur, and the rules that constructors cannot see: scopes, bindings and nesting. */
#pragma once

#include "ir/stmt.h"

typedef enum {
    /* What users write: anything but KERNEL, EVAL, RING, machine operations, addresses and shuffles. */
    FORM_BLOCK,
    /* On the way down: any node but BLOCK. */
    FORM_LOOPS,
    /* What llvmgen translates. Outside kernels there are only SEQ, serial FOR, IF and global ALLOC, for the launch
     * plan. A KERNEL's body starts with a perfect nest of the loops bound to blockIdx and threadIdx, each axis at most
     * once, and uses no variable or global buffer but its arguments. Its shared buffers are those it lists, each with
     * an offset. Within are SEQ, serial FOR, WHILE, IF, LET, local ALLOC of constant size, STORE, EVAL and BARRIER.
     * Buffers have rank 1 and no strides. An index is a signed scalar or a Ramp of stride 1. A global or shared Ramp
     * has a power of two of lanes, spans at most 16 bytes, and is aligned to its size. There is no OP_DOT4. */
    FORM_THREAD,
} Form;

/* In a TILE_COPY or TILE_MMA. */
bool may_stand_in_tile(StmtKind kind);
/* Fails at the offending statement. */
void verify(Ctx *cx, const Func *func, Form form);
