/* Saving modules. */
#include "api/entry.h"
#include "api/module.h"
#include "api/saved.h"
#include "ir/script/script.h"

#include <string.h>

typedef struct {
    tirc_module *const *modules;
    size_t count;
    char **bytes;
    size_t size;
} Save;

static void print_meaning(Ctx *cx, void *data)
{
    tirc_module *module = data;
    const char *text = print_func(cx, module->meaning);
    module->saved_meaning = (Bytes){text, strlen(text)};
}

static void add_target(Ctx *cx, SavedModule *saved, tirc_module *module)
{
    if (!module->saved_meaning.at)
        take_step(cx, module, print_meaning, module, TIRC_ERROR_SOURCE);
    if (!saved->targets.count)
        *saved = (SavedModule){.info = module->info, .file = module->file, .meaning = module->saved_meaning};
    if (strcmp(saved->meaning.at, module->saved_meaning.at) != 0)
        fail(cx, NO_LOC, "modules that are saved together must be of one function, with the same constants");
    EACH (earlier, saved->targets)
        if (earlier->plan->target == module->target)
            fail(cx, NO_LOC, "%s is among the targets twice", module->target->name);
    /* The cache has no bitcode, and the plan must be that of both, so the code is made along with it. */
    Bytes bitcode = module_code(cx, module, CODE_LLVM_BITCODE);
    if (module->driver_plan != module->lowered.plan)
        module->code[driver_code_kind(module->target)] = (Bytes){0};
    Loadable loadable = module_loadable(cx, module, false);
    PUSH(cx, &saved->targets, (SavedTarget){loadable.plan, loadable.code, bitcode});
}

Bytes save_modules(Ctx *cx, tirc_module *const *modules, size_t count)
{
    SavedModule saved = {0};
    for (size_t i = 0; i < count; i++)
        add_target(cx, &saved, use_module(cx, modules[i]));
    blame(cx, TIRC_ERROR_SOURCE);
    return encode_module(cx, &saved);
}

static void save(Ctx *cx, void *data)
{
    Save *request = data;
    REQUIRE(cx, request, bytes);
    *request->bytes = NULL;
    REQUIRE(cx, request, modules);
    if (request->count == 0)
        fail(cx, NO_LOC, "there is no module to save");
    Bytes bytes = save_modules(cx, request->modules, request->count);
    *request->bytes = export_bytes(cx, bytes);
    request->size = bytes.size;
}

tirc_status tirc_save(tirc_module *const *modules, size_t count, char **bytes, size_t *size, tirc_error *error)
{
    Save request = {modules, count, bytes, 0};
    tirc_status status = enter(save, &request, error);
    if (size)
        *size = request.size;
    return status;
}
