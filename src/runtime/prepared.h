/* The lasting workspaces of a plan, filled once for particular constant buffers. */
#pragma once

#include "runtime/bind.h"

struct Prepared {
    const DeviceModule *module;
    Device *device;
    DeviceAddress memory;
    DeviceAddress sources[]; /* for each parameter, the buffer that was read; 0 if none was */
};

/* Of the binding's arguments this needs only those that the plan's preparations read. */
void bind_preparations(Ctx *cx, Binding *binding);
/* Runs those, and waits for them. */
Prepared *run_preparations(Ctx *cx, Binding *binding, Device *device, DeviceModule *module, void *stream);
/* Takes a Prepared, or NULL. */
void free_prepared(void *resource);
/* Fails unless what the binding brings, if anything, was prepared for this module and these buffers. */
void check_prepared(Ctx *cx, const Binding *binding, const DeviceModule *module);
