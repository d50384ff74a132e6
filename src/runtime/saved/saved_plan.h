/* A plan as fields of a record. One that has been read is safe to bind and run: its indices and formulas are in range.
 */
#pragma once

#include "base/plan.h"
#include "runtime/saved/codec.h"

/* All but its target, which is set already. */
void transfer_plan(Codec *codec, Plan *plan);
