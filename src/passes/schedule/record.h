/* Writing down the steps that a trace has taken. */
#pragma once

#include "passes/schedule/calls.h"
#include "passes/schedule/trace.h"

/* Names the step's results, and appends its line to the trace's steps. */
void record_step(Trace *trace, Step *step);
