#include "api/arguments.h"
#include "api/counts.h"
#include "api/devices.h"
#include "api/entry.h"
#include "api/module.h"
#include "runtime/run.h"

#include <stdlib.h>

/* Nothing in it changes once it is loaded, nor does a launch touch its module. */
struct tirc_executable {
    const Plan *plan;
    const char *file;
    const tirc_device *device;
    DeviceModule *loaded;
};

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
    tirc_module *module = use_module(cx, request->module);
    Device *device = request->device->device;
    blame(cx, TIRC_ERROR_DEVICE);
    require_runs(cx, device, module->target);
    Bytes code =
        module_code(cx, module, device->kind == DEVICE_SIM ? CODE_LLVM_BITCODE : driver_code_kind(module->target));

    const Plan *plan = module->lowered.plan;
    tirc_executable *executable = allocate_result(cx, sizeof *executable);
    Cleanup *unless_loaded = defer(cx, free, executable);
    *executable = (tirc_executable){plan, module->file, request->device, device->ops->load(cx, device, plan, code)};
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
    free(executable);
}

typedef struct {
    const tirc_executable *executable;
    const tirc_call *call;
} LaunchRequest;

static void launch(Ctx *cx, void *data)
{
    const LaunchRequest *request = data;
    REQUIRE(cx, request, executable);
    const tirc_executable *executable = request->executable;
    name_source(cx, executable->file);
    Binding binding;
    void *stream = bind_whole_call(cx, &binding, executable->plan, request->call, executable->device->info.dlpack);
    PlanRun run;
    prepare_run(cx, &run, &binding, executable->device->device);
    blame(cx, TIRC_ERROR_DEVICE);
    start_run(cx, &run, executable->loaded, stream);
}

tirc_status tirc_launch(const tirc_executable *executable, const tirc_call *call, tirc_error *error)
{
    return enter(launch, &(LaunchRequest){executable, call}, error);
}

typedef struct {
    const tirc_executable *executable;
    char **json;
} CountsRequest;

static void give_counts(Ctx *cx, void *data)
{
    const CountsRequest *request = data;
    REQUIRE(cx, request, json);
    *request->json = NULL;
    REQUIRE(cx, request, executable);
    if (request->executable->device->device->kind != DEVICE_SIM)
        fail(cx, NO_LOC, "only the simulator counts");
    *request->json = export_counts(cx, request->executable->plan, request->executable->loaded);
}

tirc_status tirc_counts(const tirc_executable *executable, char **json, tirc_error *error)
{
    return enter(give_counts, &(CountsRequest){executable, json}, error);
}
