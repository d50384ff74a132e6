/* A module's function: parsing it, and what callers are told of its parameters. */
#include "api/arguments.h"
#include "api/entry.h"
#include "api/module.h"
#include "api/specialize.h"
#include "ir/script/script.h"
#include "ir/verify.h"
#include "ir/walk.h"

static const tirc_param_info *describe_param(Ctx *cx, Param param, Footprint used)
{
    Buffer buffer = param.buffer;
    DType type = buffer ? buffer->type : param.var->type;
    tirc_param_info *info = NEW(cx, tirc_param_info);
    info->name = buffer ? buffer->name : param.var->name;
    info->type_name = scalar_name(type.scalar);
    info->dtype = dlpack_type(type);
    if (!buffer)
        return info;
    info->is_buffer = true;
    info->is_read = has_buffer(used.read, buffer);
    info->is_written = has_buffer(used.written, buffer);
    info->rank = buffer->shape.count;
    int64_t *shape = NEW_ARRAY(cx, int64_t, info->rank);
    for (int axis = 0; axis < info->rank; axis++)
        shape[axis] = is_int(buffer->shape.at[axis]) ? buffer->shape.at[axis]->integer : -1;
    info->shape = shape;
    return info;
}

static void verify_and_describe(Ctx *cx, void *data)
{
    tirc_module *module = data;
    const Func *func = module->func;
    verify(cx, func, FORM_BLOCK);
    if (module->info.name) {
        module->meaning = func;
        return;
    }
    Footprint used = footprint(cx, func->body);
    VEC(const tirc_param_info *) params = {0};
    EACH (param, func->params)
        PUSH(cx, &params, describe_param(cx, *param, used));
    Names symbols = {0};
    EACH (symbol, func->symbols)
        PUSH(cx, &symbols, (*symbol)->name);
    module->info = (tirc_module_info){.name = func->name,
                                      .target = module->target->name,
                                      .is_scheduled = is_scheduled(cx, func),
                                      .param_count = (size_t)params.count,
                                      .params = params.at,
                                      .symbol_count = (size_t)symbols.count,
                                      .symbols = symbols.at};
    module->meaning = func;
}

static void parse_source(Ctx *cx, void *data)
{
    tirc_module *module = data;
    const Func *func = parse_script(cx, module->source, module->options.function);
    module->written = module->func =
        with_constant_buffers(cx, func, module->options.constant_buffers, module->options.constant_buffer_count);
}

static void apply_constants(Ctx *cx, void *data)
{
    tirc_module *module = data;
    module->constants = resolve_constants(cx, module->func, module->options.constants, module->options.constant_count);
    module->func = specialize(cx, module->func, &module->constants);
}

void parse_module(Ctx *cx, tirc_module *module)
{
    if (module->meaning || module->is_opened)
        return;
    take_step(cx, module, parse_source, module, TIRC_ERROR_SOURCE);
    take_step(cx, module, apply_constants, module, TIRC_ERROR_ARGUMENT);
    take_step(cx, module, verify_and_describe, module, TIRC_ERROR_SOURCE);
}

tirc_module *use_module(Ctx *cx, tirc_module *module)
{
    parse_module(cx, checked_module(cx, module));
    return module;
}

static void parse_saved_meaning(Ctx *cx, tirc_module *module)
{
    const Func *func = parse_script(cx, module->saved_meaning, NULL);
    verify(cx, func, FORM_BLOCK);
    if ((size_t)func->params.count != module->info.param_count)
        fail(cx, NO_LOC, "the saved module is damaged: its function has other parameters than its plan");
    module->meaning = module->func = func;
}

static void make_signature(Ctx *cx, void *data)
{
    tirc_module *module = data;
    if (module->is_opened)
        parse_saved_meaning(cx, module);
    Func hollow = *module->func;
    hollow.body = nothing(cx);
    Plan *plan = ctx_copy(cx, lower(cx, &hollow, module->target, NULL).plan, 1, sizeof(Plan));
    for (int i = 0; i < plan->params.count; i++) {
        PlanParam *param = &plan->params.at[i];
        param->is_read = module->info.params[i]->is_read;
        param->is_written = module->info.params[i]->is_written;
        param->alignment = element_bytes(param->type);
    }
    module->signature = plan;
}

const Plan *module_signature(Ctx *cx, tirc_module *module)
{
    if (module->is_opened)
        name_source(cx, "<saved function>"); /* its lines are not those of the source */
    if (!module->signature)
        take_step(cx, module, make_signature, module, TIRC_ERROR_SOURCE);
    return module->signature;
}

const Plan *module_interface(Ctx *cx, tirc_module *module)
{
    return module->driver_plan ? module->driver_plan : module_signature(cx, module);
}
