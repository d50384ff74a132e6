/* One call's data, on the host and on a device, on which contenders are checked and timed. */
#pragma once

#include "api/module.h"
#include "api/tune/contender.h"
#include "ir/eval/eval.h"

typedef struct {
    Device *device;
    DeviceAddress address; /* 0 until it is needed */
} DeviceMemory;

typedef struct {
    const tirc_module *module;
    Device *device;
    const Binding *sizes;
    size_t *bytes;             /* for each parameter, as are the next three */
    void **initial, **results; /* on the host */
    void **accepted;           /* the first results that passed, or NULL */
    VEC(DeviceAddress *) sets; /* copies that together outgrow the device's cache */
    int next_set;
    const Reference *reference;
    DeviceMemory *ballast;
} Rig;

/* `sizes` is `call`, bound to the module's signature. Tensors with data give it, and the rest is random. It all lasts
 * as long as the context, which enter() made. */
Rig *set_up_rig(Ctx *cx, const tirc_module *module, const tirc_device *device, const tirc_call *call,
                const Binding *sizes);

/* Runs it once. NULL if its results are right, or else what is wrong. */
const char *find_fault(Ctx *cx, Rig *rig, const Contender *contender);
/* Sets its `seconds`, from few calls. */
void time_roughly(Ctx *cx, Rig *rig, Contender *contender);
/* Sets the `seconds` of both, which have been timed roughly. They take turns, so that both meet the same clock rates.
 */
void time_in_turns(Ctx *cx, Rig *rig, Contender *const pair[2]);
