/* Schedules as text, in the Python that TVM prints. */
#pragma once

#include "ir/script/names.h"
#include "passes/schedule/schedule.h"

typedef struct {
    Schedule *sch;
    const char *receiver; /* what the text that is being read calls `sch` */
    NameTable names;
    Map values; /* an interned name -> its TraceValue */
    Text steps; /* those that were taken, as they print */
    int results;
} Trace;

Trace *start_trace(Ctx *cx, const Func *func, uint64_t seed);
/* Takes the steps of a function such as TVM's apply_trace, or of plain lines. They may use the names that earlier calls
 * assigned. A failure points into `text`; the steps before it stay. */
void replay_trace(Trace *trace, Bytes text);
/* All steps so far, with the decisions that were drawn. */
const char *print_trace(Ctx *cx, const Trace *trace);
