#include "judge.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* A buffer with a vast pitch takes memory only where its elements are. */
enum { LARGEST_DENSE_BYTES = 1 << 26 };

typedef struct {
    Ctx *cx;
    Case c;
    Judgement judgement;
    tirc_error error;
    tirc_module *module;
    const tirc_module_info *info;
    tirc_call call; /* without args */
    tirc_layout *layouts;
    Dice *dice;
} Run;

static _Noreturn void conclude(Run *run, Outcome outcome, const char *cause)
{
    run->judgement.outcome = outcome;
    fail(run->cx, NO_LOC, "%s", cause);
}

static void require(Run *run, tirc_status status, Outcome otherwise)
{
    if (status != TIRC_OK)
        conclude(run, strstr(run->error.cause, "internal error") ? NOT_COMPILED : otherwise,
                 format_text(run->cx, "line %d: %s", run->error.line, run->error.cause));
}

static void free_module(void *module)
{
    tirc_module_free(module);
}

static void close_device(void *device)
{
    tirc_device_close(device);
}

static void free_executable(void *executable)
{
    tirc_executable_free(executable);
}

static void unmap(void *mapping)
{
    const Bytes *bytes = mapping;
    munmap((void *)bytes->at, bytes->size);
}

static tirc_setting setting_of(const Data *data)
{
    Value value = data->values.at[0];
    if (is_float(data->type))
        return (tirc_setting){data->name, tirc_float(value.real)};
    return (tirc_setting){data->name,
                          is_signed(data->type) ? tirc_int(value.integer) : tirc_uint((uint64_t)value.integer)};
}

static void parse_and_schedule(Run *run)
{
    const Case *c = &run->c;
    size_t count = (size_t)c->settings.count;
    tirc_setting *settings = NEW_ARRAY(run->cx, tirc_setting, count);
    for (size_t i = 0; i < count; i++)
        settings[i] = setting_of(&c->settings.at[i]);
    tirc_compile_options options = {sizeof options,        .target = c->target,
                                    .lazy = true,          .choices = c->choice,
                                    .constants = settings, .constant_count = c->settings_are_constants ? count : 0};
    run->call = (tirc_call){sizeof run->call, .settings = settings, .setting_count = count - options.constant_count};
    require(run, tirc_compile(c->source, strlen(c->source), &options, &run->module, &run->error), INVALID);
    defer(run->cx, free_module, run->module);
    if (c->trace)
        require(run, tirc_schedule(run->module, c->trace, strlen(c->trace), NULL, &run->error), NOT_COMPILED);
    run->info = tirc_module_describe(run->module);
}

static const Data *find_data(DataList list, const char *name)
{
    EACH (data, list)
        if (strcmp(data->name, name) == 0)
            return data;
    return NULL;
}

static int elements_in(const tirc_layout *layout)
{
    int64_t count = 1;
    for (int d = 0; d < layout->rank; d++)
        count *= layout->shape[d];
    return (int)count;
}

static char *element_at(const tirc_layout *layout, DType type, void *base, int64_t position)
{
    int64_t offset = 0;
    for (int d = COUNT_OF(layout->shape) - 1; d >= 0; d--) {
        if (d >= layout->rank)
            continue;
        offset += position % layout->shape[d] * layout->strides[d];
        position /= layout->shape[d];
    }
    return (char *)base + offset * element_bytes(type);
}

static Data read_buffer(const Run *run, const tirc_call *call, size_t param)
{
    Data data = {.name = format_text(run->cx, "%s", run->info->params[param]->name)};
    parse_type(run->info->params[param]->type_name, &data.type);
    for (int i = 0, count = elements_in(&run->layouts[param]); i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, element_at(&run->layouts[param], data.type, call->args[param].pointer, i),
               (size_t)element_bytes(data.type));
        PUSH(run->cx, &data.values, value_from_bits(data.type, bits));
    }
    return data;
}

static void write_buffer(const tirc_layout *layout, const Data *data, void *base)
{
    for (int i = 0, count = elements_in(layout); i < count; i++) {
        uint64_t bits = data->values.count ? value_to_bits(data->type, data->values.at[i % data->values.count]) : 0;
        memcpy(element_at(layout, data->type, base, i), &bits, (size_t)element_bytes(data->type));
    }
}

/* The simulator's memory is the host's. A list of values that is too short is repeated. */
static tirc_call call_with_inputs(Run *run)
{
    tirc_arg *args = NEW_ARRAY(run->cx, tirc_arg, run->info->param_count);
    for (size_t i = 0; i < run->info->param_count; i++) {
        if (!run->info->params[i]->is_buffer)
            continue;
        require(run, tirc_infer_layout(run->module, &run->call, i, &run->layouts[i], &run->error), INVALID);
        const Data *data = find_data(run->c.inputs, run->info->params[i]->name);
        size_t skipped = data ? (size_t)data->offset * (size_t)element_bytes(data->type) : 0;
        Bytes *mapping = NEW(run->cx, Bytes);
        mapping->size = skipped + run->layouts[i].bytes + 1;
        char *memory =
            mmap(NULL, mapping->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED)
            conclude(run, NOT_RUN, "no memory for the inputs");
        mapping->at = memory;
        defer(run->cx, unmap, mapping);
        args[i] = tirc_pointer(memory + skipped);
        if (data)
            write_buffer(&run->layouts[i], data, args[i].pointer);
    }
    tirc_call call = run->call;
    call.args = args;
    call.arg_count = run->info->param_count;
    return call;
}

static DataList results_in(const Run *run, const tirc_call *call)
{
    DataList results = {0};
    for (size_t i = 0; i < call->arg_count; i++)
        if (run->info->params[i]->is_written)
            PUSH(run->cx, &results, read_buffer(run, call, i));
    return results;
}

/* Zeros of either sign are the same, and so are all NaNs. */
static void require_same(Run *run, DataList wanted, DataList found, const char *whose)
{
    EACH (want, wanted) {
        const Data *data = find_data(found, want->name);
        if (!data || data->values.count != want->values.count)
            conclude(run, INVALID, format_text(run->cx, "the results do not fit '%s'", want->name));
        for (int i = 0; i < want->values.count; i++) {
            Value a = want->values.at[i], b = data->values.at[i];
            if (!is_float(want->type) && a.integer != b.integer)
                conclude(run, WRONG,
                         format_text(run->cx, "%s element %d of %s is %lld, not %lld", whose, i, want->name,
                                     (long long)b.integer, (long long)a.integer));
            if (is_float(want->type) && a.real != b.real && !(isnan(a.real) && isnan(b.real)))
                conclude(run, WRONG,
                         format_text(run->cx, "%s element %d of %s is %.17g, not %.17g", whose, i, want->name, b.real,
                                     a.real));
        }
    }
}

static void emit(Run *run, tirc_format format, Outcome if_refused)
{
    char *text = NULL;
    require(run, tirc_emit(run->module, format, &text, NULL, &run->error), if_refused);
    tirc_free(text);
}

static void simulate(Run *run, const tirc_call *call)
{
    Outcome if_refused = run->info->is_scheduled ? REFUSED : NOT_COMPILED;
    emit(run, TIRC_FORMAT_LOWERED, if_refused);
    if (run->c.makes_machine_code)
        emit(run, TIRC_FORMAT_ASM, NOT_COMPILED);
    tirc_device *device = NULL;
    tirc_executable *executable = NULL;
    tirc_device_options options = {sizeof options, .kind = TIRC_DEVICE_SIM};
    require(run, tirc_device_open(&options, &device, &run->error), NOT_RUN);
    defer(run->cx, close_device, device);
    require(run, tirc_load(run->module, device, &executable, &run->error), NOT_COMPILED);
    defer(run->cx, free_executable, executable);
    /* A schedule's symbolic threads or shared buffers may be too many for these sizes. */
    tirc_status status = tirc_launch(executable, call, &run->error);
    /* Any function may refuse a misaligned view that it writes, since a copy would overwrite the gaps. */
    bool may_refuse = status == TIRC_ERROR_ARGUMENT &&
                      (run->info->is_scheduled || strstr(run->error.cause, "is written and has gaps"));
    require(run, status, may_refuse ? REFUSED : NOT_RUN);
}

/* Overwrites the results in `after`. */
static void require_gaps_untouched(Run *run, const tirc_call *before, const tirc_call *after)
{
    for (size_t i = 0; i < before->arg_count; i++) {
        if (!run->info->params[i]->is_written || run->layouts[i].bytes > LARGEST_DENSE_BYTES)
            continue;
        Data original = read_buffer(run, before, i);
        write_buffer(&run->layouts[i], &original, after->args[i].pointer);
        if (memcmp(before->args[i].pointer, after->args[i].pointer, run->layouts[i].bytes) != 0)
            conclude(run, WRONG, format_text(run->cx, "a gap between the rows of %s was written", original.name));
    }
}

static void judge(Ctx *cx, void *data)
{
    Run *run = data;
    parse_and_schedule(run);
    run->layouts = NEW_ARRAY(cx, tirc_layout, run->info->param_count);
    tirc_call before = call_with_inputs(run), serial = call_with_inputs(run), after = call_with_inputs(run);
    require(run, tirc_evaluate(run->module, &serial, &run->error), INVALID);
    DataList results = results_in(run, &serial);
    require_same(run, run->c.results, results, "the evaluator's");
    run->c.results = results;

    simulate(run, &after);
    if (run->c.is_exact)
        require_same(run, results, results_in(run, &after), "the simulator's");
    tirc_verdict verdict = {.struct_size = sizeof verdict};
    require(run, tirc_check(run->module, &before, &after, &verdict, &run->error), run->c.is_exact ? PASSED : UNJUDGED);
    if (verdict.wrong)
        conclude(run, WRONG, verdict.first_wrong);
    run->judgement.checked = verdict.checked;
    run->judgement.total = verdict.total;
    require_gaps_untouched(run, &before, &after);
    conclude(run, PASSED, ""); /* which runs the cleanups */
}

Judgement judge_case(Ctx *cx, Case *c)
{
    Run run = {cx, *c, .judgement.outcome = CRASHED};
    protect(cx, judge, &run);
    *c = run.c;
    snprintf(run.judgement.cause, sizeof run.judgement.cause, "%s", cx->error);
    return run.judgement;
}

static const json_t *any_item(Dice *dice, const json_t *object, const char *key)
{
    const json_t *array = json_object_get(object, key);
    return json_array_size(array) ? json_array_get(array, (size_t)roll(dice, (int)json_array_size(array))) : NULL;
}

static void choose(Ctx *cx, void *data)
{
    Run *run = data;
    parse_and_schedule(run);
    char *text = NULL;
    require(run, tirc_explain(run->module, &run->call, &text, &run->error), NOT_COMPILED);
    json_t *plan = json_loads(text, 0, NULL);
    const json_t *decision = any_item(run->dice, plan, "decisions");
    const json_t *candidate = any_item(run->dice, decision, "candidates");
    if (candidate)
        run->c.choice = format_text(cx, "%s: %s", json_string_value(json_object_get(decision, "name")),
                                    json_string_value(json_object_get(candidate, "settings")));
    json_decref(plan);
    tirc_free(text);
    conclude(run, PASSED, "");
}

const char *pick_choice(Ctx *cx, const Case *c, Dice *dice)
{
    Run run = {cx, *c, .dice = dice};
    protect(cx, choose, &run);
    return run.c.choice;
}
