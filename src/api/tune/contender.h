/* One way of compiling a module's function, made in a context of its own so that several can be made at once. */
#pragma once

#include "api/module.h"
#include "runtime/bind.h"

typedef struct {
    const char *label;       /* for people */
    double predicted;        /* seconds, of the decision that it changes; 0 if there is no prediction */
    Preferences preferences; /* for a function that is planned */
    const char *trace;       /* for one that is scheduled: steps with all their decisions */
} Recipe;

typedef struct {
    Ctx cx;
    const tirc_module *module;
    Device *device;
    Recipe recipe;
    Lowered lowered;      /* its plan is NULL if lowering failed */
    DeviceModule *loaded; /* NULL if anything failed; cx.error then says why */
    double seconds;       /* of a call; 0 until it has passed its check and been timed */
    Cleanup *release;
} Contender;

/* It lasts as long as `cx`, or until its `release` is run. Without a device it is only lowered. */
Contender *new_contender(Ctx *cx, const tirc_module *module, Device *device, Recipe recipe);
/* Compiles and loads them, each on a thread of its own. */
void build_contenders(Ctx *cx, Contender *const *contenders, int count);
/* Begins a binding with the sizes and scalars of `call`, which is bound to another plan of the same function. */
void bind_like(Ctx *cx, Binding *binding, const Plan *plan, const Binding *call);
