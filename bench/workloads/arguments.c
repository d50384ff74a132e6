#include "arguments.h"

#include <stdlib.h>
#include <string.h>

static bool is_result(const Arguments *arguments, size_t i)
{
    return tirc_module_describe(arguments->module)->params[i]->is_written;
}

static tirc_call call_on(const Arguments *arguments, const tirc_arg *args)
{
    tirc_call call = arguments->sizes;
    call.args = args;
    call.arg_count = arguments->count;
    return call;
}

static void fill_on_host(Arguments *arguments)
{
    for (size_t i = 0; i < arguments->count; i++) {
        tirc_layout layout;
        MUST(tirc_infer_layout(arguments->module, &arguments->sizes, i, &layout, &error));
        arguments->total_bytes += arguments->bytes[i] = layout.bytes;
        arguments->initial[i] = tirc_pointer(allocate(layout.bytes, 1));
    }
    tirc_call call = call_on(arguments, arguments->initial);
    for (size_t i = 0; i < arguments->count; i++) {
        if (is_result(arguments, i))
            memset(arguments->initial[i].pointer, 0xff, arguments->bytes[i]);
        else
            MUST(tirc_fill_random(arguments->module, &call, i, i + 1, &error));
    }
}

Arguments *create_arguments(tirc_module *module, tirc_device *device, tirc_call sizes)
{
    Arguments *arguments = allocate(1, sizeof *arguments);
    *arguments = (Arguments){module, device, sizes, .count = tirc_module_describe(module)->param_count};
    if (arguments->count > MAX_BUFFERS)
        errx(EXIT_FAILURE, "a workload has at most %d parameters", MAX_BUFFERS);
    fill_on_host(arguments);
    arguments->set_count = rotating_sets(device, arguments->total_bytes);
    for (int set = 0; set < arguments->set_count; set++)
        for (size_t i = 0; i < arguments->count; i++)
            arguments->sets[set][i] =
                tirc_pointer(device_copy(device, arguments->initial[i].pointer, arguments->bytes[i]));
    return arguments;
}

void destroy_arguments(Arguments *arguments)
{
    for (size_t i = 0; i < arguments->count; i++) {
        free(arguments->initial[i].pointer);
        for (int set = 0; set < arguments->set_count; set++)
            tirc_deallocate(arguments->device, arguments->sets[set][i].pointer);
    }
    tirc_deallocate(arguments->device, arguments->copied);
    free(arguments);
}

static int take_set(Arguments *arguments)
{
    int set = arguments->next_set;
    arguments->next_set = (set + 1) % arguments->set_count;
    return set;
}

static tirc_status launch_function(const Runner *runner, tirc_error *error)
{
    Arguments *arguments = runner->inputs;
    tirc_call call = call_on(arguments, arguments->sets[take_set(arguments)]);
    return tirc_launch(runner->executable, &call, error);
}

Runner function_runner(Arguments *arguments, const tirc_executable *executable)
{
    return (Runner){launch_function, arguments, .executable = executable};
}

/* Half of the bytes, in whole pages, so that the copy is aligned. */
static size_t copied_bytes(const Arguments *arguments)
{
    enum { PAGE = 4096 };
    return (arguments->total_bytes / 2 + PAGE - 1) / PAGE * PAGE;
}

static tirc_status copy_as_much(const Runner *runner, tirc_error *error)
{
    Arguments *arguments = runner->inputs;
    size_t bytes = copied_bytes(arguments);
    char *from = arguments->copied + 2 * bytes * (size_t)take_set(arguments);
    return tirc_copy(arguments->device, from + bytes, from, bytes, NULL, error);
}

Runner copy_runner(Arguments *arguments)
{
    void *memory;
    MUST(tirc_allocate(arguments->device, 2 * copied_bytes(arguments) * (size_t)arguments->set_count, &memory, &error));
    arguments->copied = memory;
    return (Runner){.run = copy_as_much, .inputs = arguments};
}

/* The evaluator may judge only a sample, so this looks at every element for one that was missed. */
static void require_written(const tirc_param_info *param, const char *data, size_t bytes, const char *who)
{
    static const uint64_t ones = UINT64_MAX;
    size_t size = param->dtype.bits / 8;
    for (size_t at = 0; at < bytes && (param->dtype.code == kDLFloat || param->dtype.code == kDLBfloat); at += size)
        if (data[at] == (char)0xff && memcmp(data + at, &ones, size) == 0)
            report_wrong("%s leaves the element at byte %zu of %s unwritten", who, at, param->name);
}

void check_function(const Runner *runner, const char *who)
{
    Arguments *arguments = runner->inputs;
    const tirc_arg *set = arguments->sets[arguments->next_set];
    for (size_t i = 0; i < arguments->count; i++)
        if (is_result(arguments, i))
            MUST(tirc_upload(arguments->device, set[i].pointer, arguments->initial[i].pointer, arguments->bytes[i],
                             &error));
    MUST(runner->run(runner, &error));
    MUST(tirc_synchronize(arguments->device, NULL, &error));

    tirc_arg results[MAX_BUFFERS];
    for (size_t i = 0; i < arguments->count; i++) {
        results[i] = arguments->initial[i];
        if (!is_result(arguments, i))
            continue;
        results[i] = tirc_pointer(allocate(arguments->bytes[i], 1));
        MUST(tirc_download(arguments->device, results[i].pointer, set[i].pointer, arguments->bytes[i], &error));
        require_written(tirc_module_describe(arguments->module)->params[i], results[i].pointer, arguments->bytes[i],
                        who);
    }
    tirc_call before = call_on(arguments, arguments->initial), after = call_on(arguments, results);
    tirc_verdict verdict = {.struct_size = sizeof verdict};
    MUST(tirc_check(arguments->module, &before, &after, &verdict, &error));
    if (verdict.wrong)
        report_wrong("%s is wrong: %s", who, verdict.first_wrong);
    for (size_t i = 0; i < arguments->count; i++)
        if (is_result(arguments, i))
            free(results[i].pointer);
}
