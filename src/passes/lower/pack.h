/* Builds vectors out of their lanes, with the widest accesses that are known to be aligned. */
#pragma once

#include "passes/kernel.h"

/* The lanes are simplified scalars over flat buffers. */
Expr pack_lanes(Kernel *k, Exprs lanes);
/* concat, with neighbouring slices of one vector taken together. */
Expr join_lanes(Ctx *cx, Exprs slices);
Stmt pack_store(Kernel *k, Buffer buffer, Exprs offsets, Expr value);
/* To shared or global memory. */
bool has_vector_access(Ctx *cx, Stmt s);

bool are_same(Exprs lanes);
/* Whether they are one operation, on operands of the same types. */
bool are_alike(Exprs lanes);
Exprs operands_at(Ctx *cx, Exprs lanes, int position);
/* Whether all of them hold. */
Expr all_of(Kernel *k, Exprs conditions);
