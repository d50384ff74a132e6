/* The public arguments, in the runtime's terms. */
#pragma once

#include "runtime/bind.h"

#include <tirc/tirc.h>

DLDataType dlpack_type(DType type);
bool is_within_reach(DLDevice memory, DLDevice place);
/* Of kind GIVEN_NOTHING if it is no number. */
Argument number_argument(tirc_arg arg);

/* Begins to bind a whole call whose buffers are in the memory of `place`, and returns its stream. Failures from here on
 * are TIRC_ERROR_ARGUMENT. */
void *read_whole_call(Ctx *cx, Binding *binding, const Plan *plan, const tirc_call *call, DLDevice place);
/* The same for a call that may be incomplete, which it binds to the end. */
void bind_partial_call(Ctx *cx, Binding *binding, const Plan *plan, const tirc_call *call);

/* Fails unless parameter number `param` is a buffer. */
int buffer_param(Ctx *cx, const Plan *plan, size_t param);
