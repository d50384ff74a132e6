#include "api/module.h"

#include "api/arguments.h"
#include "api/choices.h"
#include "api/devices.h"
#include "api/entry.h"
#include "api/specialize.h"
#include "api/stack.h"
#include "ir/script/script.h"
#include "ir/verify.h"
#include "ir/walk.h"

#include <stdlib.h>
#include <string.h>

static void parse_module(Ctx *cx, tirc_module *module);

void require_compiled(Ctx *cx, const tirc_module *module, const char *what)
{
    if (module->is_opened) {
        blame(cx, TIRC_ERROR_USAGE);
        fail(cx, NO_LOC, "a saved module has no %s: compile the source for that", what);
    }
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

/* The planner takes any failure for a reason to plan otherwise, and a slow kernel made so would stay in the cache. */
static void lower_module(Ctx *cx, void *data)
{
    tirc_module *module = data;
    cx->ran_out_of_memory = false;
    const Tuned *tuned = &module->tuned;
    Preferences preferences = tuned->preferences;
    EACH (pick, module->choices)
        PUSH(cx, &preferences.picks, *pick);
    Lowered lowered = lower(cx, tuned->func ? tuned->func : module->func, module->target, &preferences);
    if (cx->ran_out_of_memory)
        fail(cx, NO_LOC, "out of memory");
    module->lowered = lowered;
}

static void make_lowered(Ctx *cx, void *module)
{
    on_large_stack(cx, lower_module, module);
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
    parse_module(cx, module);
    /* Records that no longer compile are skipped. */
    if (!module->lowered.plan && module_tuned(cx, module)->record_count &&
        !protect(&module->cx, make_lowered, module) && !module->cx.ran_out_of_memory)
        module->tuned = (Tuned){.is_settled = true, .identity = module->tuned.identity};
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

static void generate_code(Ctx *cx, void *data)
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

static void make_code(Ctx *cx, void *step)
{
    on_large_stack(cx, generate_code, step);
}

static CachePlace place_in_cache(Ctx *cx, tirc_module *module)
{
    CachePlace place = module->cache;
    Text identity = module_tuned(cx, module)->identity;
    if (identity.count)
        add_to_key(&place, identity.at, (size_t)identity.count);
    return place;
}

static bool take_from_cache(Ctx *cx, tirc_module *module)
{
    SavedModule found;
    CachePlace place = place_in_cache(cx, module);
    if (!look_up_module(&module->cx, &place, &found))
        return false;
    module->driver_plan = found.targets.at[0].plan;
    module->code[driver_code_kind(module->target)] = found.targets.at[0].code;
    if (!module->info.name)
        module->info = found.info;
    module->info.target = module->target->name;
    module->info.is_from_cache = true;
    return true;
}

static void put_in_cache(Ctx *cx, tirc_module *module)
{
    CachePlace place = place_in_cache(cx, module);
    SavedTarget target = {module->driver_plan, module->code[driver_code_kind(module->target)], {0}};
    store_module(&place, (SavedModule){.info = module->info, .targets = {&target, 1, 1}});
}

Bytes module_code(Ctx *cx, tirc_module *module, CodeKind kind)
{
    bool is_for_driver = kind == driver_code_kind(module->target);
    if (module->code[kind].at || (is_for_driver && !module->lowered.plan && take_from_cache(cx, module)))
        return module->code[kind];
    require_compiled(cx, module, "code in this format");
    module_lowered(cx, module);
    take_step(cx, module, make_code, &(CodeStep){module, kind}, TIRC_ERROR_SOURCE);
    if (is_for_driver) {
        module->driver_plan = module->lowered.plan;
        put_in_cache(cx, module);
    }
    return module->code[kind];
}

Loadable module_loadable(Ctx *cx, tirc_module *module, bool is_simulated)
{
    Bytes code = module_code(cx, module, is_simulated ? CODE_LLVM_BITCODE : driver_code_kind(module->target));
    return (Loadable){is_simulated ? module->lowered.plan : module->driver_plan, code};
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

typedef struct {
    Bytes source;
    const tirc_compile_options *given;
    tirc_module **module;
    tirc_compile_options options;
    tirc_module *result;
} Compile;

static const char *kept_text(Ctx *cx, const char *text)
{
    return text ? format_text(cx, "%s", text) : NULL;
}

static void keep_request(Ctx *cx, void *data)
{
    const Compile *request = data;
    const tirc_compile_options *given = &request->options;
    tirc_module *module = request->result;
    tirc_setting *constants = ctx_copy(cx, given->constants, given->constant_count, sizeof(tirc_setting));
    for (size_t i = 0; i < given->constant_count; i++)
        constants[i].name = kept_text(cx, constants[i].name);
    module->file = kept_text(cx, given->file);
    module->source = (Bytes){ctx_copy(cx, request->source.at, request->source.size, 1), request->source.size};
    module->options = (tirc_compile_options){
        .function = kept_text(cx, given->function), .constants = constants, .constant_count = given->constant_count};
    const char **buffers = NEW_ARRAY(cx, const char *, given->constant_buffer_count);
    for (size_t i = 0; i < given->constant_buffer_count; i++)
        buffers[i] = kept_text(cx, given->constant_buffers[i]);
    module->options.constant_buffers = buffers;
    module->options.constant_buffer_count = given->constant_buffer_count;
    module->cache = find_cache_place(cx, request->source, given, module->target);
    module->records_path = records_path(cx, given->records);
    if (given->device && given->device->info.kind != TIRC_DEVICE_SIM)
        module->chip = chip_name(cx, given->device);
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

static void read_choices(Ctx *cx, void *data)
{
    const Compile *request = data;
    request->result->choices = parse_choices(cx, request->options.choices);
}

static void parse_module(Ctx *cx, tirc_module *module)
{
    if (module->meaning || module->is_opened)
        return;
    take_step(cx, module, parse_source, module, TIRC_ERROR_SOURCE);
    if (module->options.constant_count)
        take_step(cx, module, apply_constants, module, TIRC_ERROR_ARGUMENT);
    take_step(cx, module, verify_and_describe, module, TIRC_ERROR_SOURCE);
}

tirc_module *use_module(Ctx *cx, tirc_module *module)
{
    parse_module(cx, checked_module(cx, module));
    return module;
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
    for (size_t i = 0; i < options->constant_buffer_count; i++) {
        REQUIRE(cx, options, constant_buffers);
        REQUIRE(cx, options, constant_buffers[i]);
    }
    const Target *target = options->target ? named_target(cx, options->target) : default_target(cx);

    options->file = source_name(options->file);
    name_source(cx, options->file);
    blame(cx, TIRC_ERROR_SOURCE);
    Cleanup *unless_done = new_module_handle(cx, &request->result);
    tirc_module *module = request->result;
    module->target = target;
    take_step(cx, module, keep_request, request, TIRC_ERROR_SOURCE);
    if (options->choices)
        take_step(cx, module, read_choices, request, TIRC_ERROR_ARGUMENT);
    if (options->lazy)
        parse_module(cx, module);
    else
        module_code(cx, module, driver_code_kind(target));
    cleanup_cancel(unless_done);
    *request->module = module;
}

tirc_status tirc_compile(const char *source, size_t size, const tirc_compile_options *options, tirc_module **module,
                         tirc_error *error)
{
    return enter(compile, &(Compile){.source = {source, size}, .given = options, .module = module}, error);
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
