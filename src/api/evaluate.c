/* The evaluator's public functions. */
#include "api/evaluate.h"

#include "api/arguments.h"
#include "api/entry.h"
#include "api/module.h"
#include "api/stack.h"

#include <stdio.h>

/* The evaluator works in the call's context, so that the module keeps none of its memory. */
static const tirc_module *begin_evaluating(Ctx *cx, tirc_module *module)
{
    module_signature(cx, use_module(cx, module));
    inherit_exprs(cx, &module->cx);
    return module;
}

Call evaluator_call(Ctx *cx, const Binding *binding)
{
    const Plan *plan = binding->plan;
    Call call = {.buffers = NEW_ARRAY(cx, void *, plan->params.count),
                 .scalars = NEW_ARRAY(cx, Value, plan->params.count),
                 .symbols = ctx_copy(cx, binding->symbols, (size_t)plan->symbols.count, sizeof(int64_t))};
    for (int i = 0; i < plan->params.count; i++) {
        const PlanParam *param = &plan->params.at[i];
        if (param->is_buffer)
            call.buffers[i] = address_pointer(binding->args[i].address);
        else
            call.scalars[i] = value_from_bits(param->type, (uint64_t)binding->symbols[param->symbol]);
    }
    return call;
}

static Call host_call(Ctx *cx, const tirc_module *module, const tirc_call *given)
{
    Binding binding;
    read_whole_call(cx, &binding, module->signature, given, (DLDevice){kDLCPU, 0});
    bind_call(cx, &binding);
    blame(cx, TIRC_ERROR_SOURCE);
    return evaluator_call(cx, &binding);
}

void require_serial_meaning(Ctx *cx, const Func *func)
{
    Loc loc = NO_LOC;
    blame(cx, TIRC_ERROR_SOURCE);
    const char *reason = why_no_serial_meaning(cx, func, &loc);
    if (reason) {
        blame(cx, TIRC_ERROR_NO_SERIAL_MEANING);
        fail(cx, loc, "the evaluator cannot run or judge %s, which has no serial meaning: %s", func->name, reason);
    }
}

typedef struct {
    tirc_module *module;
    const tirc_call *call, *after;
    size_t param;
    uint64_t seed;
    tirc_verdict *verdict;
    void (*evaluation)(Ctx *cx, void *request);
} Request;

void run_evaluation(Ctx *cx, void (*work)(Ctx *cx, void *data), void *data)
{
    if (protect(cx, work, data))
        return;
    if (declined_to_judge(cx))
        blame(cx, TIRC_ERROR_NO_SERIAL_MEANING);
    fail_again(cx);
}

static void start_request(Ctx *cx, void *data)
{
    on_large_stack(cx, ((const Request *)data)->evaluation, data);
}

static void run_request(Ctx *cx, void *data)
{
    run_evaluation(cx, start_request, data);
}

static void fill(Ctx *cx, void *data)
{
    const Request *request = data;
    const tirc_module *module = begin_evaluating(cx, request->module);
    int param = buffer_param(cx, module->signature, request->param);
    Call call = host_call(cx, module, request->call);
    blame(cx, TIRC_ERROR_ARGUMENT);
    fill_random(cx, module->meaning, call, param, request->seed);
}

tirc_status tirc_fill_random(tirc_module *module, const tirc_call *call, size_t param, uint64_t seed, tirc_error *error)
{
    Request request = {.module = module, .call = call, .param = param, .seed = seed, .evaluation = fill};
    return enter(start_request, &request, error);
}

static void evaluate_call(Ctx *cx, void *data)
{
    const Request *request = data;
    const tirc_module *module = begin_evaluating(cx, request->module);
    require_serial_meaning(cx, module->meaning);
    evaluate_func(cx, module->meaning, host_call(cx, module, request->call));
}

tirc_status tirc_evaluate(tirc_module *module, const tirc_call *call, tirc_error *error)
{
    return enter(run_request, &(Request){.module = module, .call = call, .evaluation = evaluate_call}, error);
}

/* With other sizes the results would be read out of bounds, and in the same memory they would vouch for themselves. */
static void require_same_call(Ctx *cx, const tirc_module *module, Call before, Call after)
{
    const Plan *plan = module->signature;
    blame(cx, TIRC_ERROR_ARGUMENT);
    for (int i = 0; i < plan->symbols.count; i++)
        if (before.symbols[i] != after.symbols[i])
            fail(cx, NO_LOC, "%s must be the same before and after", plan->symbols.at[i].name);
    for (int i = 0; i < plan->params.count; i++)
        if (plan->params.at[i].is_written && before.buffers[i] && before.buffers[i] == after.buffers[i])
            fail(cx, plan->params.at[i].loc, "%s is written, so it needs separate memory before and after",
                 plan->params.at[i].name);
    blame(cx, TIRC_ERROR_SOURCE);
}

static void check(Ctx *cx, void *data)
{
    const Request *request = data;
    const tirc_module *module = begin_evaluating(cx, request->module);
    REQUIRE(cx, request, verdict);
    if (request->verdict->struct_size < offsetof(tirc_verdict, first_wrong))
        fail(cx, NO_LOC, "struct_size must be sizeof(tirc_verdict), but is %zu", request->verdict->struct_size);
    require_serial_meaning(cx, module->meaning);
    Call before = host_call(cx, module, request->call);
    Call after = host_call(cx, module, request->after);
    require_same_call(cx, module, before, after);

    Verdict found = check_results(cx, module->meaning, before, after.buffers);
    tirc_verdict verdict = {
        .checked = found.checked, .total = found.total, .wrong = found.wrong, .worst_ratio = found.worst_ratio};
    snprintf(verdict.first_wrong, sizeof verdict.first_wrong, "%s", found.first_wrong ? found.first_wrong : "");
    write_tagged(request->verdict, &verdict, sizeof verdict);
}

tirc_status tirc_check(tirc_module *module, const tirc_call *before, const tirc_call *after, tirc_verdict *verdict,
                       tirc_error *error)
{
    Request request = {.module = module, .call = before, .after = after, .verdict = verdict, .evaluation = check};
    return enter(run_request, &request, error);
}
