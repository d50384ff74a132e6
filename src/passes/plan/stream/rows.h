/* The kernel of a row program. */
#pragma once

#include "passes/plan/stream/teams.h"

/* `partials` is empty, or has a workspace for each member of the last pass. Then that pass does not take in its inits,
 * and each block leaves its totals there, at partial_index; unless the teams may be whole, and are. */
Stmt row_kernel(Variant *variant, const RowProgram *program, const Teams *teams, Buffers partials);
Expr partial_index(Ctx *cx, const RowProgram *program, Expr split);
