/* Running a plan whose arguments are bound. */
#pragma once

#include "runtime/workspace.h"

/* Calls `visit` for each launch that is not skipped, in order. The launch has its kernel, sizes and symbols, and no
 * arguments. Fails at one that exceeds the target's limits. */
void visit_launches(Ctx *cx, Binding *binding, void (*visit)(Ctx *cx, Launch *launch, void *data), void *data);

enum { REMEMBERED_LAUNCHES = 16 };

typedef struct {
    int64_t workspace_bytes;
    int launch_count; /* beyond REMEMBERED_LAUNCHES if they must be worked out again */
    int most_args;    /* of a kernel that is launched */
} RunOutline;

/* One run of a plan, for the stack. Its members are the runtime's own. */
typedef struct {
    Binding *binding;
    Device *device;
    RunOutline outline;
    WorkspacePlace *places;
    Launch launches[REMEMBERED_LAUNCHES];

    DeviceModule *module;
    void *stream;
    DeviceAddress workspace;
    uint64_t *args; /* this and the next two have room for any of the kernels */
    int64_t *arg_extents;
    TensorMap *maps;
} PlanRun;

void begin_run(Ctx *cx, PlanRun *run, Binding *binding, Device *device);
/* Fails where the run would fail for its sizes, and launches nothing. */
void work_out_run(Ctx *cx, PlanRun *run);
/* Puts everything on the stream, and never waits. Workspace that the binding lacks is allocated in stream order. */
void start_run(Ctx *cx, PlanRun *run, DeviceModule *module, void *stream);
/* All of the above, for a call that is bound. */
void run_plan(Ctx *cx, Binding *binding, Device *device, DeviceModule *module, void *stream);
