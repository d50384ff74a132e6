/* What was worked out for a plan's recent calls. Most calls differ from an earlier one only in their addresses, and
 * then need few checks and no formulas. Threads may share it; none waits, and none allocates. */
#pragma once

#include "runtime/run.h"

typedef struct RecentCalls RecentCalls;

/* For one plan on one device. Release it with free. */
RecentCalls *new_recent_calls(Ctx *cx, const Plan *plan);

/* Does what bind_call, begin_run and work_out_run do, and checks the caller's workspace. */
void prepare_call(Ctx *cx, PlanRun *run, Binding *binding, Device *device, RecentCalls *recent);
