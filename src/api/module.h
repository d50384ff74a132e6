/* A module is a function and what has been made of it so far. Each step is taken when it is first needed. */
#pragma once

#include "api/cache.h"
#include "api/tune/tuned.h"
#include "llvmgen/llvmgen.h"
#include "passes/lower/lower.h"
#include "passes/schedule/trace.h"

#include <tirc/tirc.h>

struct tirc_module {
    Ctx cx; /* holds all of the below */
    const char *file;
    const Target *target;
    Bytes source; /* this and the next are kept while a hit in the cache puts off parsing */
    tirc_compile_options options;
    CachePlace cache;
    bool is_opened; /* from a saved module: it has a plan and code, and cannot make more */
    Bytes saved_meaning;
    const Func *written; /* before `constants` took the place of sizes: what a trace is for */
    Map constants;
    const Func *meaning; /* what the evaluator runs */
    const Func *func;    /* the same, scheduled */
    Trace *trace;        /* NULL until tirc_schedule */
    const char *trace_file;
    Picks choices;                   /* the user's */
    const char *records_path, *chip; /* of the tuning records; NULL for none, and for any */
    Tuned tuned;
    tirc_module_info info;
    const Plan *signature;
    Lowered lowered;
    GpuModule *llvm;
    Bytes code[CODE_OBJECT + 1];
    const Plan *driver_plan; /* that of the code which the driver loads, once there is any */
};

/* Starts a public function's work on a module: checks the handle, and names its source in errors. */
tirc_module *checked_module(Ctx *cx, tirc_module *module);
/* The same, for work on its function, which a module from the cache has yet to parse. */
tirc_module *use_module(Ctx *cx, tirc_module *module);
/* An empty one, and the cleanup that frees it. */
Cleanup *new_module_handle(Ctx *cx, tirc_module **module);

/* These take the context that enter() made, and fail in it. */
/* Runs the step in the module's own context, so that what it makes stays. */
void take_step(Ctx *cx, tirc_module *module, void (*step)(Ctx *cx, void *data), void *data, tirc_status failure);
void parse_module(Ctx *cx, tirc_module *module);
/* A plan with only the parameters and symbols, for calls on the host. It exists even if the body cannot be lowered. */
const Plan *module_signature(Ctx *cx, tirc_module *module);
const Lowered *module_lowered(Ctx *cx, tirc_module *module);
Bytes module_code(Ctx *cx, tirc_module *module, CodeKind kind);

/* Fails if the module was opened, and so lacks what is named. */
void require_compiled(Ctx *cx, const tirc_module *module, const char *what);
Bytes save_modules(Ctx *cx, tirc_module *const *modules, size_t count);

typedef struct {
    const Plan *plan;
    Bytes code;
} Loadable;

/* libtirc_rt has its own versions of these two. They parse only if they must. */
Loadable module_loadable(Ctx *cx, tirc_module *module, bool is_simulated);
/* Any plan with the function's parameters. */
const Plan *module_interface(Ctx *cx, tirc_module *module);

/* What the vendor's driver loads. */
static inline CodeKind driver_code_kind(const Target *target)
{
    return target->vendor == VENDOR_NVIDIA ? CODE_ASSEMBLY : CODE_OBJECT;
}
