/* The steps from a module's function to its code. */
#include "api/module.h"

#include "api/choices.h"
#include "api/entry.h"
#include "api/stack.h"

void require_compiled(Ctx *cx, const tirc_module *module, const char *what)
{
    if (module->is_opened) {
        blame(cx, TIRC_ERROR_USAGE);
        fail(cx, NO_LOC, "a saved module has no %s: compile the source for that", what);
    }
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
    /* A failure runs the cleanups of this step, so a new LLVM module is kept only once the step is through. */
    GpuModule *llvm = module->llvm ? module->llvm : generate_module(cx, module->lowered.kernels, module->target);
    module->code[step->kind] = emit_code(cx, llvm, step->kind);
    module->llvm = llvm;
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
