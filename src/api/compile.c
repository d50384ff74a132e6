/* The public functions that take a source. */
#include "api/choices.h"
#include "api/devices.h"
#include "api/entry.h"
#include "api/module.h"
#include "base/host.h"
#include "ir/script/script.h"

#include <string.h>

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

static void read_choices(Ctx *cx, void *data)
{
    const Compile *request = data;
    request->result->choices = parse_choices(cx, request->options.choices);
}

static const char *source_name(const char *file)
{
    return file ? file : "<source>";
}

static void compile(Ctx *cx, void *data)
{
    Compile *request = data;
    tirc_compile_options *options = &request->options;
    REQUIRE(cx, request, module);
    *request->module = NULL;
    request->source = given_bytes(cx, request->source, "source");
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
    request->source = given_bytes(cx, request->source, "source");
    name_source(cx, source_name(NULL));
    blame(cx, TIRC_ERROR_SOURCE);
    Names names = list_functions(cx, request->source);

    size_t bytes = ((size_t)names.count + 1) * sizeof(char *);
    EACH (name, names)
        bytes += strlen(*name) + 1;
    char **list = (char **)heap_zeroed(cx, bytes);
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
