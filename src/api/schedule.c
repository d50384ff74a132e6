#include "api/entry.h"
#include "api/module.h"
#include "api/specialize.h"
#include "api/stack.h"
#include "ir/verify.h"

typedef struct {
    tirc_module *module;
    Bytes trace;
    const tirc_schedule_options *given;
    tirc_schedule_options options;
} Scheduling;

static void start(Ctx *cx, void *data)
{
    const Scheduling *request = data;
    tirc_module *module = request->module;
    module->trace_file = format_text(cx, "%s", request->options.file ? request->options.file : "<trace>");
    if (module->trace)
        return;
    verify(cx, module->written, FORM_BLOCK);
    module->trace = start_trace(cx, module->written, request->options.seed);
}

static void replay(Ctx *cx, void *data)
{
    (void)cx;
    const Scheduling *request = data;
    replay_trace(request->module->trace, request->trace);
}

/* The steps before a refused one stay, so the function is made either way. */
static void replay_and_finish(Ctx *cx, void *data)
{
    tirc_module *module = ((Scheduling *)data)->module;
    bool is_through = protect(cx, replay, data);
    module->func = specialize(cx, scheduled_func(module->trace->sch), &module->constants);
    module->info.is_scheduled = true;
    if (!is_through)
        fail_again(cx);
}

static void schedule_module(Ctx *cx, void *data)
{
    Scheduling *request = data;
    request->trace = given_bytes(cx, request->trace, "trace");
    read_tagged(cx, &request->options, sizeof request->options, request->given, "tirc_schedule_options");
    tirc_module *module = use_module(cx, request->module);
    require_compiled(cx, module, "loops to schedule");
    if (module->lowered.plan || module->driver_plan)
        fail(cx, NO_LOC, "the module's code has been made: compile it with `lazy`, and schedule it first");
    take_step(cx, module, start, request, TIRC_ERROR_SOURCE);
    name_source(cx, module->trace_file);
    /* After a refusal the text no longer says which steps were taken. */
    CachePlace cache = module->cache;
    module->cache.path = NULL;
    module->tuned.is_settled = false;
    take_step(cx, module, replay_and_finish, request, TIRC_ERROR_SOURCE);
    add_to_key(&cache, request->trace.at, request->trace.size);
    add_to_key(&cache, &request->options.seed, sizeof request->options.seed);
    module->cache = cache;
}

static void schedule_on_large_stack(Ctx *cx, void *data)
{
    on_large_stack(cx, schedule_module, data);
}

tirc_status tirc_schedule(tirc_module *module, const char *trace, size_t size, const tirc_schedule_options *options,
                          tirc_error *error)
{
    return enter(schedule_on_large_stack, &(Scheduling){module, {trace, size}, .given = options}, error);
}
