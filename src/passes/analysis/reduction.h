/* Recognises the reducer that a block's body applies. */
#pragma once

#include "passes/analysis/reducer.h"

typedef struct {
    Exprs targets; /* loads of the elements that it updates; a member of the reducer may be wider than its target */
    Reducer reducer;
    Exprs identities; /* empty if they are not all known */
    Exprs inputs;     /* what one instance contributes; empty if the body has loops of its own */
    Expr condition;   /* whether it contributes */
    int chooser;      /* as for with_positions; -1 if the order of ties does not matter */
} Reduction;

/* What a statement without loops leaves in the elements that it stores, over their old values. It takes elements whose
 * indices are spelt differently to differ. */
typedef struct {
    Exprs targets, values;
    Expr condition; /* none changes unless it holds; it does not depend on them */
} Update;

Update trace_update(Ctx *cx, Stmt body);
/* Whether the update is associative and commutative. */
bool match_reduction(Ctx *cx, Update update, Reduction *reduction);
/* Fails at cx->here if the body is not an associative and commutative update. */
Reduction recognize_reduction(Ctx *cx, Stmt body);
