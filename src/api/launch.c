#include "api/arguments.h"
#include "api/entry.h"
#include "api/executable.h"
#include "api/module.h"
#include "base/host.h"
#include "runtime/prepared.h"

#include <stdlib.h>

typedef struct {
    tirc_module *module;
    const tirc_device *device;
    tirc_executable **executable;
} Load;

static void load_module(Ctx *cx, void *data)
{
    const Load *request = data;
    REQUIRE(cx, request, executable);
    *request->executable = NULL;
    REQUIRE(cx, request, device);
    tirc_module *module = checked_module(cx, request->module);
    Device *device = request->device->device;
    blame(cx, TIRC_ERROR_DEVICE);
    require_runs(cx, device, module->target);
    Loadable loadable = module_loadable(cx, module, device->kind == DEVICE_SIM);

    const Plan *plan = loadable.plan;
    RecentCalls *recent = new_recent_calls(cx, plan);
    Cleanup *unless_kept = defer(cx, free, recent);
    tirc_executable *executable = heap_zeroed(cx, sizeof *executable);
    Cleanup *unless_loaded = defer(cx, free, executable);
    *executable = (tirc_executable){plan, module->file, request->device,
                                    device->ops->load(cx, device, plan, loadable.code), recent};
    cleanup_cancel(unless_kept);
    cleanup_cancel(unless_loaded);
    *request->executable = executable;
}

tirc_status tirc_load(tirc_module *module, tirc_device *device, tirc_executable **executable, tirc_error *error)
{
    return enter(load_module, &(Load){module, device, executable}, error);
}

void tirc_executable_free(tirc_executable *executable)
{
    if (!executable)
        return;
    Device *device = executable->device->device;
    device->ops->unload(device, executable->loaded);
    free(executable->recent);
    free(executable);
}

typedef struct {
    const tirc_executable *executable;
    const tirc_call *call;
} LaunchRequest;

/* Returns the call's stream. */
static void *begin_call(Ctx *cx, Binding *binding, const tirc_executable *executable, const tirc_call *call)
{
    name_source(cx, executable->file);
    return read_whole_call(cx, binding, executable->plan, call, executable->device->info.dlpack);
}

static void launch(Ctx *cx, void *data)
{
    const LaunchRequest *request = data;
    REQUIRE(cx, request, executable);
    const tirc_executable *executable = request->executable;
    Binding binding;
    void *stream = begin_call(cx, &binding, executable, request->call);
    check_prepared(cx, &binding, executable->loaded);
    PlanRun run;
    prepare_call(cx, &run, &binding, executable->device->device, executable->recent);
    blame(cx, TIRC_ERROR_DEVICE);
    start_run(cx, &run, executable->loaded, stream);
}

tirc_status tirc_launch(const tirc_executable *executable, const tirc_call *call, tirc_error *error)
{
    return enter(launch, &(LaunchRequest){executable, call}, error);
}

typedef struct {
    const tirc_executable *executable;
    const tirc_call *call;
    tirc_prepared **prepared;
} PrepareRequest;

static void prepare_constants(Ctx *cx, void *data)
{
    const PrepareRequest *request = data;
    REQUIRE(cx, request, prepared);
    *request->prepared = NULL;
    REQUIRE(cx, request, executable);
    const tirc_executable *executable = request->executable;
    Binding binding;
    void *stream = begin_call(cx, &binding, executable, request->call);
    bind_preparations(cx, &binding);
    blame(cx, TIRC_ERROR_DEVICE);
    *request->prepared =
        (tirc_prepared *)run_preparations(cx, &binding, executable->device->device, executable->loaded, stream);
}

tirc_status tirc_prepare(const tirc_executable *executable, const tirc_call *call, tirc_prepared **prepared,
                         tirc_error *error)
{
    return enter(prepare_constants, &(PrepareRequest){executable, call, prepared}, error);
}

void tirc_prepared_free(tirc_prepared *prepared)
{
    free_prepared(prepared);
}
