/* Making buffers, redirecting their accesses, and lists of them. */
#pragma once

#include "ir/walk.h"

enum {
    WMMA_PITCH_BYTES = 16, /* NVIDIA's wmma takes rows that are a multiple of this apart */
    WIDEST_ALIGNMENT = 32, /* its matrices have this one, and no access of a schedule asks for more */
};

Buffer scratch_buffer(Ctx *cx, const char *name, DType type, Scope scope, Exprs shape);
Buffer buffer_in_scope(Ctx *cx, Buffer buffer, Scope scope);
/* The elements from its first to its last. */
Expr buffer_span(Ctx *cx, Buffer buffer);
/* `copies` of the buffer along a new first dimension, each as aligned as the first. */
Buffer replicated_buffer(Ctx *cx, Buffer buffer, int64_t copies);
/* The same in global memory, for a count that is arithmetic on sizes. */
Buffer expanded_buffer(Ctx *cx, Buffer buffer, Expr copies);

/* Points the accesses of `from` at copy `index` of `to`. */
Stmt select_copy(Ctx *cx, Stmt s, Buffer from, Buffer to, Expr index);
/* `buffers` maps old ones to new ones of the same rank and type. */
Stmt replace_buffers(Ctx *cx, Stmt s, const Map *buffers);

/* Those that it reads or writes. */
Buffers buffers_of(Ctx *cx, Stmt s);
Buffers allocated_in(Ctx *cx, Stmt s);
bool footprint_has(Footprint used, Buffer buffer);
bool share_a_buffer(Buffers a, Buffers b);
/* Whether the order of two pieces of work with these footprints matters. */
bool footprints_clash(Footprint a, Footprint b);
