/* Who touches which elements, and under what loops and conditions. */
#pragma once

#include "passes/kernel.h"

/* One level of what stands around an access: a loop, a binding or a condition. */
typedef struct Enclosing {
    const struct Enclosing *outer;
    int depth;
    Stmt stmt;   /* NULL for the condition of a select and for the lanes of a vector */
    Expr var;    /* of a loop, a LET or lanes */
    Expr extent; /* of a loop or lanes */
    Expr condition;
} Enclosing;

typedef struct {
    Buffer buffer;
    Exprs indices; /* scalar: the lanes of a vector count as a loop */
    bool is_write;
    const Enclosing *around;
    Loc loc;
} Access;
typedef VEC(Access) Accesses;

/* The level that `s` puts around its body, or `outer` if it puts none. */
const Enclosing *enclose(Ctx *cx, const Enclosing *outer, Stmt s);
const Enclosing *enclose_condition(Ctx *cx, const Enclosing *outer, Expr condition);

/* In order of execution. With a `buffer`, only its accesses. */
Accesses collect_accesses(Ctx *cx, Stmt s, const Enclosing *around, Buffer buffer);
/* Those of the statement's own expressions, without the statements inside it. */
Accesses header_accesses(Ctx *cx, Stmt s, const Enclosing *around);
Accesses writes_among(Ctx *cx, Accesses accesses);

const Enclosing *common_enclosing(const Enclosing *a, const Enclosing *b);
/* The innermost level around all of them. */
const Enclosing *level_of(Accesses accesses);
/* Appends the variables that are bound from `inner` out to just inside `outer`. */
void vars_between(Ctx *cx, const Enclosing *inner, const Enclosing *outer, Exprs *vars);
/* Assumes the levels inside `outer`, with the variables that `renamed` maps replaced. It may be NULL. */
void assume_between(Kernel *k, const Enclosing *inner, const Enclosing *outer, const Map *renamed);
/* Assumes all of them. Gives the mark to forget them by. */
int assume_all_around(Kernel *k, const Enclosing *inner);
bool is_in_warp_op(const Enclosing *around);
