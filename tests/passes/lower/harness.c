#include "harness.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const warp_kinds[3] = {"sm_80", "gfx942", "gfx1100"};

const char *target_in_turn(int number)
{
    tirc_target_info info = {.struct_size = sizeof info};
    for (size_t index = 0; number >= 0; number--, index++)
        if (!tirc_target_at(index, &info))
            tirc_target_at(index = 0, &info);
    return info.name;
}

static void expect_ok(tirc_status status, const tirc_error *error, const Trial *trial)
{
    if (status == TIRC_OK)
        return;
    if (!trial->function)
        fputs(trial->source, stderr);
    if (trial->trace)
        fputs(trial->trace, stderr);
    if (trial->choices)
        fprintf(stderr, "with the choices %s\n", trial->choices);
    ck_abort_msg("%s on %s, line %d: %s", trial->function ? trial->function : "the script above", trial->target,
                 error->line, error->cause);
}

static size_t setting_count(const Trial *trial)
{
    size_t count = 0;
    while (count < sizeof trial->settings / sizeof *trial->settings && trial->settings[count].name)
        count++;
    return count;
}

static tirc_module *compile(const Trial *trial)
{
    tirc_compile_options options = {sizeof options, .function = trial->function, .target = trial->target, .lazy = true,
                                    .choices = trial->choices};
    options.constants = trial->settings;
    options.constant_count = trial->settings_are_constants ? setting_count(trial) : 0;
    tirc_module *module = NULL;
    tirc_error error;
    expect_ok(tirc_compile(trial->source, strlen(trial->source), &options, &module, &error), &error, trial);
    if (trial->trace)
        expect_ok(tirc_schedule(module, trial->trace, strlen(trial->trace), NULL, &error), &error, trial);
    return module;
}

static tirc_call call_without_args(const Trial *trial)
{
    return (tirc_call){sizeof(tirc_call), .settings = trial->settings,
                       .setting_count = trial->settings_are_constants ? 0 : setting_count(trial)};
}

static Counts total_counts(const Trial *trial, const tirc_executable *executable)
{
    tirc_error error;
    char *text = NULL;
    expect_ok(tirc_counts(executable, &text, &error), &error, trial);
    json_t *kernels = json_loads(text, 0, NULL);
    Counts counts = {0};
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *total = json_object_get(json_array_get(kernels, i), "total");
        counts.global_sectors += json_integer_value(json_object_get(total, "global_sectors"));
        counts.global_bytes_used += json_integer_value(json_object_get(total, "global_bytes_used"));
        counts.bank_conflicts += json_integer_value(json_object_get(total, "bank_conflicts"));
        counts.barriers += json_integer_value(json_object_get(total, "barriers"));
    }
    json_decref(kernels);
    tirc_free(text);
    return counts;
}

/* `counts` may be NULL. */
static void launch(const Trial *trial, tirc_module *module, tirc_call call, Memory *memory, const size_t *bytes,
                   Counts *counts)
{
    tirc_error error;
    tirc_device *device = NULL;
    tirc_executable *executable = NULL;
    tirc_device_options options = {sizeof options, .kind = TIRC_DEVICE_SIM, .counts = counts != NULL};
    expect_ok(tirc_device_open(&options, &device, &error), &error, trial);
    expect_ok(tirc_load(module, device, &executable, &error), &error, trial);
    tirc_arg args[MAX_TEST_PARAMS] = {0};
    void *allocations[MAX_TEST_PARAMS];
    for (size_t i = 0; i < call.arg_count; i++) {
        DLDataType type = tirc_module_describe(module)->params[i]->dtype;
        size_t skipped = (size_t)trial->offsets[i] * type.bits / 8 * type.lanes;
        expect_ok(tirc_allocate(device, skipped + bytes[i], &allocations[i], &error), &error, trial);
        args[i] = tirc_pointer((char *)allocations[i] + skipped);
        expect_ok(tirc_upload(device, args[i].pointer, memory->before[i], bytes[i], &error), &error, trial);
    }
    call.args = args;
    int output = trial->in_place.output, input = trial->in_place.input;
    tirc_arg unused = args[output];
    args[output] = args[input];
    expect_ok(tirc_launch(executable, &call, &error), &error, trial);
    args[input] = unused; /* it holds what the input did */
    for (size_t i = 0; i < call.arg_count; i++)
        expect_ok(tirc_download(device, memory->after[i], args[i].pointer, bytes[i], &error), &error, trial);
    for (size_t i = 0; i < call.arg_count; i++)
        tirc_deallocate(device, allocations[i]);
    if (counts)
        *counts = total_counts(trial, executable);
    tirc_executable_free(executable);
    tirc_device_close(device);
}

static void expect_agreement(const Trial *trial, tirc_module *module, tirc_call call, const tirc_arg *after)
{
    tirc_error error;
    tirc_call finished = call;
    finished.args = after;
    tirc_verdict verdict = {.struct_size = sizeof verdict};
    expect_ok(tirc_check(module, &call, &finished, &verdict, &error), &error, trial);
    error.line = 0;
    snprintf(error.cause, sizeof error.cause, "%s", verdict.first_wrong);
    expect_ok(verdict.wrong ? TIRC_ERROR_DEVICE : TIRC_OK, &error, trial);
}

static Memory run(const Trial *trial, bool is_checked, Counts *counts)
{
    tirc_error error;
    tirc_module *module = compile(trial);
    size_t count = tirc_module_describe(module)->param_count;
    ck_assert_uint_le(count, MAX_TEST_PARAMS);
    tirc_call call = call_without_args(trial);

    Memory memory = {0};
    size_t bytes[MAX_TEST_PARAMS];
    tirc_arg before[MAX_TEST_PARAMS], after[MAX_TEST_PARAMS];
    for (size_t i = 0; i < count; i++) {
        tirc_layout layout;
        expect_ok(tirc_infer_layout(module, &call, i, &layout, &error), &error, trial);
        bytes[i] = layout.bytes;
        before[i] = tirc_pointer(memory.before[i] = calloc(bytes[i] + 1, 1));
        after[i] = tirc_pointer(memory.after[i] = calloc(bytes[i] + 1, 1));
    }
    call.args = before;
    call.arg_count = count;
    for (size_t i = 0; i < count; i++) {
        if (trial->inputs[i])
            memcpy(memory.before[i], trial->inputs[i], bytes[i]);
        else
            expect_ok(tirc_fill_random(module, &call, i, i + 1, &error), &error, trial);
    }
    memmove(memory.before[trial->in_place.output], memory.before[trial->in_place.input], bytes[trial->in_place.input]);
    launch(trial, module, call, &memory, bytes, counts);

    if (is_checked)
        expect_agreement(trial, module, call, after);
    tirc_module_free(module);
    return memory;
}

Memory run_unchecked(const Trial *trial)
{
    return run(trial, false, NULL);
}

void expect_correct(const Trial *trial, Memory *kept)
{
    Memory memory = run(trial, true, NULL);
    if (kept)
        *kept = memory;
    else
        free_memory(&memory);
}

Counts counts_of(const Trial *trial)
{
    Counts counts;
    Memory memory = run(trial, true, &counts);
    free_memory(&memory);
    return counts;
}

void free_memory(Memory *memory)
{
    for (int i = 0; i < MAX_TEST_PARAMS; i++) {
        free(memory->before[i]);
        free(memory->after[i]);
    }
}

char *explained(const Trial *trial)
{
    tirc_module *module = compile(trial);
    tirc_call call = call_without_args(trial);
    tirc_error error;
    char *text = NULL;
    expect_ok(tirc_explain(module, &call, &text, &error), &error, trial);
    tirc_module_free(module);
    return text;
}

Choices choices_of(const Trial *trial)
{
    char *text = explained(trial);
    json_t *plan = json_loads(text, 0, NULL), *decision = NULL, *candidate = NULL;
    ck_assert_ptr_nonnull(plan);
    Choices choices = {0};
    size_t i = 0, j = 0;
    json_array_foreach (json_object_get(plan, "decisions"), i, decision) {
        json_array_foreach (json_object_get(decision, "candidates"), j, candidate) {
            choices.at = (char **)reallocarray((void *)choices.at, (size_t)choices.count + 1, sizeof(char *));
            ck_assert_ptr_nonnull(choices.at);
            ck_assert_int_gt(asprintf(&choices.at[choices.count++], "%s: %s",
                                      json_string_value(json_object_get(decision, "name")),
                                      json_string_value(json_object_get(candidate, "settings"))),
                             0);
        }
    }
    json_decref(plan);
    tirc_free(text);
    return choices;
}

void free_choices(Choices *choices)
{
    for (int i = 0; i < choices->count; i++)
        free(choices->at[i]);
    free((void *)choices->at);
}

bool can_lower(const Trial *trial, tirc_error *error)
{
    tirc_module *module = compile(trial);
    char *text = NULL;
    tirc_status status = tirc_emit(module, TIRC_FORMAT_LOWERED, &text, NULL, error);
    tirc_free(text);
    tirc_module_free(module);
    return status == TIRC_OK;
}

char *emitted(const Trial *trial, tirc_format format)
{
    tirc_module *module = compile(trial);
    tirc_error error;
    char *text = NULL;
    expect_ok(tirc_emit(module, format, &text, NULL, &error), &error, trial);
    tirc_module_free(module);
    return text;
}

int occurrences(const char *text, const char *part)
{
    int count = 0;
    for (text = strstr(text, part); text; text = strstr(text + 1, part))
        count++;
    return count;
}

char *read_text(const char *path)
{
    FILE *file = fopen(path, "r");
    ck_assert_msg(file, "cannot read %s", path);
    char *text = NULL;
    size_t capacity = 0;
    ck_assert_int_gt(getdelim(&text, &capacity, '\0', file), 0);
    fclose(file);
    return text;
}

Phrase phrase(const char *format, ...)
{
    Phrase result;
    va_list arguments;
    va_start(arguments, format);
    ck_assert_int_lt(vsnprintf(result.text, sizeof result.text, format, arguments), sizeof result.text);
    va_end(arguments);
    return result;
}

void line(Script *script, int depth, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    script->length += snprintf(script->text + script->length, (size_t)(SCRIPT_BYTES - script->length), "%*s%s\n",
                               depth * 4, "", text);
    ck_assert_int_lt(script->length, SCRIPT_BYTES);
}
