/* What ties the iterations of loops together. */
#pragma once

#include "passes/schedule/touch.h"

/* What one buffer makes of a perfect nest of loops. */
typedef struct {
    Touches touches;    /* those inside the nest */
    const Touch *write; /* one of them */
    Places carriers;    /* the loops whose iterations may meet at an element, outermost first */
    Buffers inner;      /* those that the nest allocates, whose values no dependence follows */
} Dependence;
typedef VEC(Dependence) Dependences;

/* One for each buffer that is written inside the nest and lives outside it. */
Dependences find_dependences(Schedule *sch, Places nest);
/* The iterations compute anew what they read, and agree where they overlap. */
bool is_recomputed(Schedule *sch, const Dependence *dependence);
/* The carriers only add terms to a reduction that may take them in any order. */
bool only_accumulates(const Dependence *dependence);
_Noreturn void refuse_dependence(Schedule *sch, const Dependence *dependence);

/* Whether the element of `other` is one that `write` reaches only where the variable `writer` has the value `owner`.
 * The loops inside `level` vary. */
bool is_owned(Schedule *sch, const Touch *write, Place level, Expr writer, const Touch *other, Expr owner);
