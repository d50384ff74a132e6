#include "source.h"

#include "fatal.h"

#include <stdlib.h>
#include <string.h>

static const char *name_in_errors(const char *path)
{
    return strcmp(path, "-") == 0 ? "<stdin>" : path;
}

static void apply_schedule(Source *source, const Options *options)
{
    if (!source->trace.at)
        source->trace = read_program(options->schedule);
    source->trace_name = name_in_errors(options->schedule);
    if (strspn(source->trace.at, " \t\r\n") == source->trace.size)
        refuse(source->trace_name, "the trace is empty; to have tirc schedule the function, leave out --schedule");
    tirc_schedule_options schedule = {sizeof schedule, source->trace_name, options->seed};
    must(source, tirc_schedule(source->module, source->trace.at, source->trace.size, &schedule, &source->error));
}

static void open_saved(Source *source, const Options *options, const char *target)
{
    if (options->function || options->schedule || options->choices ||
        (options->command == COMMAND_COMPILE && options->setting_count))
        wrong_usage("%s is a saved module, whose function is chosen, scheduled and compiled", options->file);
    tirc_open_options open = {sizeof open, name_in_errors(options->file), source->device, target};
    must(source, tirc_module_open(source->text.at, source->text.size, &open, &source->module, &source->error));
    source->info = tirc_module_describe(source->module);
}

void open_source(Source *source, const Options *options, const char *target)
{
    if (!source->text.at)
        source->text = read_program(options->file);
    /* Up to the line end, so that a module which was copied as text is told so. */
    source->is_saved = strncmp(source->text.at, TIRC_MODULE_MAGIC, strcspn(TIRC_MODULE_MAGIC, "\r")) == 0;
    if (source->is_saved) {
        open_saved(source, options, options->target ? target : NULL);
        return;
    }
    tirc_compile_options compile = {.struct_size = sizeof compile,
                                    .file = name_in_errors(options->file),
                                    .function = options->function,
                                    .target = target,
                                    .lazy = true,
                                    .choices = options->choices,
                                    .records = options->records,
                                    .device = source->device};
    if (options->command == COMMAND_COMPILE) {
        compile.constants = options->settings;
        compile.constant_count = options->setting_count;
    }
    must(source, tirc_compile(source->text.at, source->text.size, &compile, &source->module, &source->error));
    source->info = tirc_module_describe(source->module);
    if (options->schedule)
        apply_schedule(source, options);
}

void close_source(Source *source)
{
    tirc_module_free(source->module);
    free(source->text.at);
    free(source->trace.at);
}

tirc_call call_with_settings(const Options *options)
{
    return (tirc_call){
        .struct_size = sizeof(tirc_call), .settings = options->settings, .setting_count = options->setting_count};
}
