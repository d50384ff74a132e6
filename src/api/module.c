#include "api/module.h"

#include "api/arguments.h"
#include "api/choices.h"
#include "api/devices.h"
#include "api/entry.h"
#include "api/specialize.h"
#include "ir/script/script.h"
#include "ir/verify.h"
#include "ir/walk.h"

#include <stdlib.h>
#include <string.h>

tirc_module *use_module(Ctx *cx, tirc_module *module)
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

static void make_signature(Ctx *cx, void *data)
{
    tirc_module *module = data;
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
    if (!module->signature)
        take_step(cx, module, make_signature, module, TIRC_ERROR_SOURCE);
    return module->signature;
}

static void make_lowered(Ctx *cx, void *data)
{
    tirc_module *module = data;
    module->lowered = lower(cx, module->func, module->target, &(Preferences){.picks = module->choices});
}

static void check_choices(Ctx *cx, void *data)
{
    const tirc_module *module = data;
    require_known(cx, module->choices, module->lowered.decisions);
}

static void check_schedule(Ctx *cx, void *trace)
{
    (void)cx;
    check_thread_memory(((Trace *)trace)->sch);
}

const Lowered *module_lowered(Ctx *cx, tirc_module *module)
{
    if (!module->lowered.plan && module->trace) {
        name_source(cx, module->trace_file);
        take_step(cx, module, check_schedule, module->trace, TIRC_ERROR_SOURCE);
        name_source(cx, module->file);
    }
    if (!module->lowered.plan)
        take_step(cx, module, make_lowered, module, TIRC_ERROR_SOURCE);
    take_step(cx, module, check_choices, module, TIRC_ERROR_ARGUMENT);
    return &module->lowered;
}

typedef struct {
    tirc_module *module;
    CodeKind kind;
} CodeStep;

static void make_code(Ctx *cx, void *data)
{
    const CodeStep *step = data;
    tirc_module *module = step->module;
    if (!module->llvm) {
        /* A failure runs the cleanups of this step, so a new LLVM module is kept only once the step is through. */
        GpuModule *llvm = generate_module(cx, module->lowered.kernels, module->target);
        module->code[step->kind] = emit_code(cx, llvm, step->kind);
        module->llvm = llvm;
    } else {
        module->code[step->kind] = emit_code(cx, module->llvm, step->kind);
    }
}

Bytes module_code(Ctx *cx, tirc_module *module, CodeKind kind)
{
    module_lowered(cx, module);
    if (!module->code[kind].at)
        take_step(cx, module, make_code, &(CodeStep){module, kind}, TIRC_ERROR_SOURCE);
    return module->code[kind];
}

/* Compiling -------------------------------------------------------------------------------------------------------- */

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
    const Func *func = module->meaning = module->func;
    verify(cx, func, FORM_BLOCK);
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
}

typedef struct {
    Bytes source;
    const tirc_compile_options *given;
    tirc_module **module;
    tirc_compile_options options;
    tirc_module *result;
} Compile;

static void parse_source(Ctx *cx, void *data)
{
    const Compile *request = data;
    tirc_module *module = request->result;
    module->file = format_text(cx, "%s", request->options.file);
    module->written = module->func = parse_script(cx, request->source, request->options.function);
}

static void apply_constants(Ctx *cx, void *data)
{
    const Compile *request = data;
    tirc_module *module = request->result;
    module->constants =
        resolve_constants(cx, module->func, request->options.constants, request->options.constant_count);
    module->func = specialize(cx, module->func, &module->constants);
}

static void read_choices(Ctx *cx, void *data)
{
    const Compile *request = data;
    request->result->choices = parse_choices(cx, request->options.choices);
}

static void free_module(void *module)
{
    tirc_module_free(module);
}

static const char *source_name(const char *file)
{
    return file ? file : "<source>";
}

static void check_source(Ctx *cx, Bytes *source)
{
    if (!source->at && source->size)
        refuse_null(cx, "source");
    if (!source->at)
        source->at = "";
}

static void compile(Ctx *cx, void *data)
{
    Compile *request = data;
    tirc_compile_options *options = &request->options;
    REQUIRE(cx, request, module);
    *request->module = NULL;
    check_source(cx, &request->source);
    read_tagged(cx, options, sizeof *options, request->given, "tirc_compile_options");
    for (size_t i = 0; i < options->constant_count; i++) {
        REQUIRE(cx, options, constants);
        REQUIRE(cx, &options->constants[i], name);
    }
    const Target *target = options->target ? named_target(cx, options->target) : default_target(cx);

    options->file = source_name(options->file);
    name_source(cx, options->file);
    blame(cx, TIRC_ERROR_SOURCE);
    tirc_module *module = request->result = allocate_result(cx, sizeof *module);
    Cleanup *unless_done = defer(cx, free_module, module);
    module->target = target;
    take_step(cx, module, parse_source, request, TIRC_ERROR_SOURCE);
    if (options->constant_count)
        take_step(cx, module, apply_constants, request, TIRC_ERROR_ARGUMENT);
    if (options->choices)
        take_step(cx, module, read_choices, request, TIRC_ERROR_ARGUMENT);
    take_step(cx, module, verify_and_describe, module, TIRC_ERROR_SOURCE);
    if (!options->lazy)
        module_code(cx, module, driver_code_kind(target));
    cleanup_cancel(unless_done);
    *request->module = module;
}

tirc_status tirc_compile(const char *source, size_t size, const tirc_compile_options *options, tirc_module **module,
                         tirc_error *error)
{
    return enter(compile, &(Compile){.source = {source, size}, .given = options, .module = module}, error);
}

void tirc_module_free(tirc_module *module)
{
    if (module)
        ctx_release(&module->cx);
    free(module);
}

const tirc_module_info *tirc_module_describe(const tirc_module *module)
{
    return module ? &module->info : NULL;
}

typedef struct {
    Bytes source;
    char ***names;
} Listing;

static void list_names(Ctx *cx, void *data)
{
    Listing *request = data;
    REQUIRE(cx, request, names);
    *request->names = NULL;
    check_source(cx, &request->source);
    name_source(cx, source_name(NULL));
    blame(cx, TIRC_ERROR_SOURCE);
    Names names = list_functions(cx, request->source);

    size_t bytes = ((size_t)names.count + 1) * sizeof(char *);
    EACH (name, names)
        bytes += strlen(*name) + 1;
    char **list = (char **)allocate_result(cx, bytes);
    char *text = (char *)(list + names.count + 1);
    for (int i = 0; i < names.count; i++) {
        list[i] = text;
        text = stpcpy(text, names.at[i]) + 1;
    }
    *request->names = list;
}

tirc_status tirc_list_functions(const char *source, size_t size, char ***names, tirc_error *error)
{
    return enter(list_names, &(Listing){{source, size}, names}, error);
}
