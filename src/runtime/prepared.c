#include "runtime/prepared.h"

#include "base/host.h"
#include "runtime/run.h"

#include <stdlib.h>

static bool is_read_by_preparation(const Plan *plan, int param)
{
    EACH (step, plan->steps) {
        if (!step->is_preparation)
            continue;
        EACH (arg, plan->kernels.at[step->kernel].args)
            if (arg->kind == ARG_PARAM && arg->index == param)
                return true;
    }
    return false;
}

void bind_preparations(Ctx *cx, Binding *binding)
{
    const Plan *plan = binding->plan;
    for (int i = 0; i < plan->params.count; i++) {
        if (!is_read_by_preparation(plan, i))
            binding->args[i] = (Argument){0};
        else if (binding->args[i].kind == GIVEN_NOTHING)
            fail(cx, plan->params.at[i].loc, "the constant buffer %s was given no value", plan->params.at[i].name);
    }
    binding->is_preparing = true;
    binding->workspace = 0;
    bind_given_buffers(cx, binding);
}

void free_prepared(void *resource)
{
    Prepared *prepared = resource;
    if (prepared && prepared->memory)
        prepared->device->ops->release(prepared->device, prepared->memory);
    free(prepared);
}

Prepared *run_preparations(Ctx *cx, Binding *binding, Device *device, DeviceModule *module, void *stream)
{
    int count = binding->plan->params.count;
    Prepared *prepared = heap_zeroed(cx, sizeof *prepared + (size_t)count * sizeof(DeviceAddress));
    *prepared = (Prepared){module, .device = device};
    Cleanup *unless_done = defer(cx, free_prepared, prepared);
    for (int i = 0; i < count; i++)
        prepared->sources[i] = binding->args[i].address;
    int64_t bytes = lasting_bytes(cx, binding);
    if (bytes) {
        prepared->memory = device->ops->allocate(cx, device, (size_t)bytes);
        binding->prepared = prepared;
        run_plan(cx, binding, device, module, stream);
        device->ops->synchronize(cx, device, stream);
    }
    cleanup_cancel(unless_done);
    return prepared;
}

void check_prepared(Ctx *cx, const Binding *binding, const DeviceModule *module)
{
    const Prepared *prepared = binding->prepared;
    if (prepared && prepared->module != module)
        fail(cx, NO_LOC, "the call's constants were prepared for another executable");
    for (int i = 0; prepared && i < binding->plan->params.count; i++)
        if (prepared->sources[i] && prepared->sources[i] != binding->args[i].address)
            fail(cx, binding->plan->params.at[i].loc,
                 "%s is not the buffer that the call's constants were prepared from", binding->plan->params.at[i].name);
}
