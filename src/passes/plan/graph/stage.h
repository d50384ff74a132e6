/* What reading and fusing both do with stages. */
#pragma once

#include "passes/plan/graph/graph.h"
#include "passes/plan/hazards.h"

/* All that a map or a reduction evaluates. */
Exprs stage_reads(Ctx *cx, const Stage *stage);
Exprs stage_loads(Ctx *cx, const Stage *stage);
/* NULL if there is none. */
const Output *output_to(const Stage *stage, Buffer buffer);
/* Whether each expression is within these limits. */
bool is_small(Ctx *cx, const Stage *stage, int size, int depth);
/* `values` maps loads to what they give. */
Stage *with_loads_replaced(Ctx *cx, const Stage *stage, const Map *values);
/* Also without the outputs that are never made. */
Stage *simplified_stage(Kernel *k, const Stage *stage);
/* For a stage whose tiles' loops have come together by fusion. */
const Stage *tidied_stage(Kernel *k, const Stage *fused);
/* Empties a reduced loop of unknown length in the calls that store results but whose sizes let no term count. */
const Stage *with_idle_loop_emptied(Kernel *k, const Stage *stage);

/* Whether `e` loads another element of the target's buffer. */
bool reads_beside(Expr e, Expr target);
/* Whether it loads the element, or takes the data variable, whatever its conditions come to. */
bool always_loads(Expr e, Expr element);
