/* What is done with a module without the compiler: opening a saved one, describing it and freeing it. */
#include "api/devices.h"
#include "api/entry.h"
#include "api/module.h"
#include "api/saved.h"
#include "base/host.h"

#include <stdlib.h>

tirc_module *checked_module(Ctx *cx, tirc_module *module)
{
    if (!module)
        refuse_null(cx, "module");
    name_source(cx, module->file);
    return module;
}

void take_step(Ctx *cx, tirc_module *module, void (*step)(Ctx *cx, void *data), void *data, tirc_status failure)
{
    if (!protect(&module->cx, step, data)) {
        blame(cx, failure);
        fail(cx, module->cx.error_loc, "%s", module->cx.error);
    }
}

void tirc_module_free(tirc_module *module)
{
    if (module)
        ctx_release(&module->cx);
    free(module);
}

static void free_module(void *module)
{
    tirc_module_free(module);
}

Cleanup *new_module_handle(Ctx *cx, tirc_module **module)
{
    *module = heap_zeroed(cx, sizeof **module);
    return defer(cx, free_module, *module);
}

const tirc_module_info *tirc_module_describe(const tirc_module *module)
{
    return module ? &module->info : NULL;
}

typedef struct {
    Bytes bytes;
    const tirc_open_options *given;
    tirc_module **module;
    tirc_open_options options;
    tirc_module *result;
    SavedModule saved;
} Opening;

static void decode(Ctx *cx, void *data)
{
    Opening *request = data;
    request->saved = decode_module(cx, request->bytes);
}

/* The table has each vendor's targets from old to new. The simulator runs them all, and takes the first. */
static const SavedTarget *choose_target(Ctx *cx, const Opening *request, const Target *wanted)
{
    const Device *device = request->options.device ? request->options.device->device : NULL;
    const SavedTarget *best = NULL;
    Text names = {0};
    EACH (saved, request->saved.targets) {
        const Target *target = saved->plan ? saved->plan->target : NULL;
        text_printf(cx, &names, "%s%s", names.count ? ", " : "", target ? target->name : "a target of a later tirc");
        if (!target || (wanted && target != wanted) || (device && !device->ops->runs(device, target)))
            continue;
        if (!best || (device && device->kind != DEVICE_SIM && target > best->plan->target))
            best = saved;
    }
    if (best)
        return best;
    blame(cx, TIRC_ERROR_DEVICE);
    fail(cx, NO_LOC, "the saved module has no code for %s%s%s; it has code for %s", wanted ? wanted->name : "",
         wanted && device ? " on " : "",
         device   ? device->description
         : wanted ? ""
                  : "a known target",
         names.at ? names.at : "none");
}

static void open_module(Ctx *cx, void *data)
{
    Opening *request = data;
    REQUIRE(cx, request, module);
    *request->module = NULL;
    request->bytes = given_bytes(cx, request->bytes, "bytes");
    read_tagged(cx, &request->options, sizeof request->options, request->given, "tirc_open_options");
    const Target *wanted = request->options.target ? named_target(cx, request->options.target) : NULL;

    name_source(cx, request->options.file ? request->options.file : "<module>");
    blame(cx, TIRC_ERROR_SOURCE);
    Cleanup *unless_done = new_module_handle(cx, &request->result);
    tirc_module *module = request->result;
    take_step(cx, module, decode, request, TIRC_ERROR_SOURCE);
    const SavedTarget *chosen = choose_target(cx, request, wanted);
    module->is_opened = true;
    module->file = request->saved.file;
    module->saved_meaning = request->saved.meaning;
    module->lowered.plan = module->driver_plan = chosen->plan;
    module->target = chosen->plan->target;
    module->code[driver_code_kind(module->target)] = chosen->code;
    module->code[CODE_LLVM_BITCODE] = chosen->bitcode;
    module->info = request->saved.info;
    module->info.target = module->target->name;
    cleanup_cancel(unless_done);
    *request->module = module;
}

tirc_status tirc_module_open(const void *bytes, size_t size, const tirc_open_options *options, tirc_module **module,
                             tirc_error *error)
{
    return enter(open_module, &(Opening){.bytes = {bytes, size}, .given = options, .module = module}, error);
}
