/* The way to the evaluator. These take the context that enter() made. */
#pragma once

#include "ir/eval/eval.h"
#include "runtime/bind.h"

/* `binding` is a whole call of a module's signature, in host memory. */
Call evaluator_call(Ctx *cx, const Binding *binding);
void require_serial_meaning(Ctx *cx, const Func *func);
/* Runs work that evaluates. That a function has no serial meaning may show only then, and has a status of its own. */
void run_evaluation(Ctx *cx, void (*work)(Ctx *cx, void *data), void *data);
