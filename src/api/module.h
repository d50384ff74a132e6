/* A module is a function and what has been made of it so far. Each step is taken when it is first needed. */
#pragma once

#include "llvmgen/llvmgen.h"
#include "passes/lower/lower.h"
#include "passes/schedule/trace.h"

#include <tirc/tirc.h>

struct tirc_module {
    Ctx cx; /* holds all of the below */
    const char *file;
    const Target *target;
    const Func *written; /* before `constants` took the place of sizes: what a trace is for */
    Map constants;
    const Func *meaning; /* what the evaluator runs */
    const Func *func;    /* the same, scheduled */
    Trace *trace;        /* NULL until tirc_schedule */
    const char *trace_file;
    Picks choices; /* the user's */
    tirc_module_info info;
    const Plan *signature;
    Lowered lowered;
    GpuModule *llvm;
    Bytes code[CODE_OBJECT + 1];
};

/* Starts a public function's work on a module: checks the handle, and names its source in errors. */
tirc_module *use_module(Ctx *cx, tirc_module *module);

/* These take the context that enter() made, and fail in it. */
/* Runs the step in the module's own context, so that what it makes stays. */
void take_step(Ctx *cx, tirc_module *module, void (*step)(Ctx *cx, void *data), void *data, tirc_status failure);
/* A plan with only the parameters and symbols, for calls on the host. It exists even if the body cannot be lowered. */
const Plan *module_signature(Ctx *cx, tirc_module *module);
const Lowered *module_lowered(Ctx *cx, tirc_module *module);
Bytes module_code(Ctx *cx, tirc_module *module, CodeKind kind);

/* What the vendor's driver loads. */
static inline CodeKind driver_code_kind(const Target *target)
{
    return target->vendor == VENDOR_NVIDIA ? CODE_ASSEMBLY : CODE_OBJECT;
}
