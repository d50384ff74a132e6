#include "api/tune/contender.h"

#include "api/stack.h"

#include <pthread.h>

static void release_contender(void *resource)
{
    Contender *contender = resource;
    if (contender->loaded)
        contender->device->ops->unload(contender->device, contender->loaded);
    ctx_release(&contender->cx);
}

Contender *new_contender(Ctx *cx, const tirc_module *module, Device *device, Recipe recipe)
{
    Contender *contender = NEW(cx, Contender);
    *contender = (Contender){.module = module, .device = device, .recipe = recipe};
    contender->release = defer(cx, release_contender, contender);
    return contender;
}

typedef struct {
    Contender *contender;
    Bytes code;
} Building;

static void compile(Ctx *cx, void *data)
{
    Building *building = data;
    Contender *contender = building->contender;
    const tirc_module *module = contender->module;
    inherit_exprs(cx, &module->cx);
    const Func *func = module->meaning;
    if (contender->recipe.trace)
        func = func_by_trace(cx, module, contender->recipe.trace);
    contender->lowered = lower(cx, func, module->target, &contender->recipe.preferences);
    Device *device = contender->device;
    if (!device)
        return;
    building->code = emit_code(cx, generate_module(cx, contender->lowered.kernels, module->target),
                               device->kind == DEVICE_SIM ? CODE_LLVM_BITCODE : driver_code_kind(module->target));
}

static void build(Ctx *cx, void *data)
{
    Contender *contender = data;
    Building building = {.contender = contender};
    on_large_stack(cx, compile, &building);
    if (contender->device)
        contender->loaded = contender->device->ops->load(cx, contender->device, contender->lowered.plan, building.code);
}

static void *build_protected(void *data)
{
    Contender *contender = data;
    protect(&contender->cx, build, contender);
    return NULL;
}

void build_contenders(Ctx *cx, Contender *const *contenders, int count)
{
    pthread_t *threads = NEW_ARRAY(cx, pthread_t, count);
    int started = 0;
    while (started < count - 1 && pthread_create(&threads[started], NULL, build_protected, contenders[started]) == 0)
        started++;
    for (int i = started; i < count; i++)
        build_protected(contenders[i]);
    for (int i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
}

/* A plan's first symbols are those of its function. */
void bind_like(Ctx *cx, Binding *binding, const Plan *plan, const Binding *call)
{
    begin_binding(cx, binding, plan);
    for (int i = 0; i < call->plan->symbols.count; i++) {
        if (call->plan->symbols.at[i].kind == SYMBOL_GIVEN) {
            binding->symbols[i] = call->symbols[i];
            binding->sources[i] = call->sources[i];
        }
    }
}
