#include "meaning.h"

#include "ir/script/script.h"
#include "passes/lower/lower.h"
#include "passes/lower/passes.h"
#include "passes/plan/graph/graph.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    size_t count, bytes[MAX_TEST_PARAMS];
    Memory memory;
} Results;

static void expect_success(tirc_status status, const tirc_error *error, const char *source)
{
    if (status != TIRC_OK)
        fputs(source, stderr);
    ck_assert_msg(status == TIRC_OK, "line %d: %s", error->line, error->cause);
}

/* The inputs are random, or else those that `earlier` started from. */
static Results evaluate_script(const Trial *trial, const char *source, const Results *earlier)
{
    tirc_error error = {0};
    tirc_module *module = NULL;
    tirc_compile_options options = {sizeof options, .target = trial->target, .lazy = true};
    expect_success(tirc_compile(source, strlen(source), &options, &module, &error), &error, source);
    tirc_call call = {sizeof call, .settings = trial->settings};
    while (trial->settings[call.setting_count].name)
        call.setting_count++;
    Results results = {.count = earlier ? earlier->count : tirc_module_describe(module)->param_count};
    tirc_arg args[MAX_TEST_PARAMS];
    for (size_t i = 0; i < results.count; i++) {
        tirc_layout layout;
        expect_success(tirc_infer_layout(module, &call, i, &layout, &error), &error, source);
        results.bytes[i] = layout.bytes;
        results.memory.before[i] = calloc(layout.bytes + 1, 1);
        args[i] = tirc_pointer(results.memory.after[i] = calloc(layout.bytes + 1, 1));
    }
    call.args = args;
    call.arg_count = results.count;
    for (size_t i = 0; i < results.count; i++) {
        if (earlier)
            memcpy(results.memory.after[i], earlier->memory.before[i], results.bytes[i]);
        else
            expect_success(tirc_fill_random(module, &call, i, i + 1, &error), &error, source);
        memcpy(results.memory.before[i], results.memory.after[i], results.bytes[i]);
    }
    if (tirc_evaluate(module, &call, &error) != TIRC_OK) {
        fputs(earlier ? trial->source : "", stderr);
        expect_success(TIRC_ERROR_SOURCE, &error, source);
    }
    tirc_module_free(module);
    return results;
}

void expect_same_meaning(const Trial *trial)
{
    char *fused = emitted(trial, TIRC_FORMAT_TIR);
    Results wanted = evaluate_script(trial, trial->source, NULL), got = evaluate_script(trial, fused, &wanted);
    for (size_t i = 0; i < wanted.count; i++) {
        if (memcmp(wanted.memory.after[i], got.memory.after[i], wanted.bytes[i]) != 0) {
            fprintf(stderr, "%s\n%s", trial->source, fused);
            ck_abort_msg("the two scripts above differ in parameter %zu", i);
        }
    }
    free_memory(&wanted.memory);
    free_memory(&got.memory);
    tirc_free(fused);
}

static void describe(Ctx *cx, void *data)
{
    static const char *const kinds[] = {"map", "reduction", "opaque"};
    Script *script = data;
    const Func *func = parse_script(cx, (Bytes){script->text, strlen(script->text)}, NULL);
    Kernel host = {cx, .an = new_analyzer(cx, func), .sizes = func->symbols, .host_symbols = NEW(cx, HostSymbols),
                   .flat_buffers = NEW(cx, Map)};
    EACH (param, func->params)
        if (param->var)
            PUSH(cx, &host.sizes, param->var);
    Graph graph = read_graph(&host, normalize(&host, func->body));
    fuse_graph(&host, &graph);
    Text text = {0};
    EACH (stage, graph.stages) {
        Buffers written = stage_footprint(cx, *stage).written;
        text_printf(cx, &text, "%s%s(", text.count ? " " : "", kinds[(*stage)->kind]);
        EACH (buffer, written)
            text_printf(cx, &text, "%s%s", (*buffer)->name, buffer == &LAST(written) ? ")" : ", ");
    }
    script->length = snprintf(script->text, sizeof script->text, "%s", text.count ? text.at : "");
}

Script describe_stages(const char *source)
{
    Ctx cx = {0};
    Script script;
    snprintf(script.text, sizeof script.text, "%s", source);
    bool succeeded = protect(&cx, describe, &script);
    ctx_release(&cx);
    ck_assert_msg(succeeded, "line %d: %s", cx.error_loc.line, cx.error);
    return script;
}

static void lower_script(Ctx *cx, void *data)
{
    Planned *planned = data;
    const Func *func = parse_script(cx, (Bytes){planned->script.text, strlen(planned->script.text)}, NULL);
    planned->plan = lower(cx, func, find_target("sm_80"), NULL).plan;
}

void plan_script(Planned *planned, const char *source)
{
    *planned = (Planned){0};
    snprintf(planned->script.text, sizeof planned->script.text, "%s", source);
    ck_assert_msg(protect(&planned->cx, lower_script, planned), "%s", planned->cx.error);
}
