#include "source.h"

#include "fatal.h"

#include <stdio.h>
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
    source->is_saved = strncmp(source->text.at, TIRC_MODULE_MAGIC, strlen(TIRC_MODULE_MAGIC)) == 0;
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

/* NULL if there is none. As in Python, a line ends with LF, CRLF or CR, and a byte order mark is no part of one. */
static const char *find_line(const char *text, int line)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    for (; line > 1; line--) {
        text += strcspn(text, "\r\n");
        if (!*text)
            return NULL;
        text += text[0] == '\r' && text[1] == '\n' ? 2 : 1;
    }
    return text;
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* A long line is cut to the part around the column, which counts characters. */
static void print_excerpt(const char *line, int column)
{
    enum { CONTEXT_BYTES = 120 };
    size_t length = strcspn(line, "\r\n");
    size_t caret = 0;
    for (int passed = 1; passed < column && caret < length;)
        passed += !continues_character(line[++caret]);
    size_t first = caret > CONTEXT_BYTES ? caret - CONTEXT_BYTES : 0;
    size_t end = length - caret > CONTEXT_BYTES ? caret + CONTEXT_BYTES : length;
    while (first < caret && continues_character(line[first]))
        first++;
    while (end < length && continues_character(line[end]))
        end++;

    fputs(first ? "..." : "", stderr);
    for (size_t i = first; i < end; i++)
        fputc((unsigned char)line[i] < ' ' && line[i] != '\t' ? '?' : line[i], stderr);
    fputs(end < length ? "...\n" : "\n", stderr);
    fputs(first ? "   " : "", stderr);
    for (size_t i = first; i < caret; i++)
        if (!continues_character(line[i]))
            fputc(line[i] == '\t' ? '\t' : ' ', stderr);
    fputs("^\n", stderr);
}

void print_error(const Source *source, const char *severity)
{
    const tirc_error *error = &source->error;
    fputs(error->file[0] ? error->file : "tirc", stderr);
    if (error->line)
        fprintf(stderr, ":%d:%d", error->line, error->column ? error->column : 1);
    fprintf(stderr, ": %s: %s\n", severity, error->cause);
    bool is_in_trace = source->trace_name && strcmp(error->file, source->trace_name) == 0;
    const char *text = is_in_trace ? source->trace.at : source->text.at;
    const char *line = error->line && text && !source->is_saved ? find_line(text, error->line) : NULL;
    if (line)
        print_excerpt(line, error->column);
}

void must(const Source *source, tirc_status status)
{
    if (status == TIRC_OK)
        return;
    if (status == TIRC_ERROR_USAGE)
        wrong_usage("%s", source->error.cause);
    print_error(source, "error");
    stop(EXIT_REFUSED);
}

static void print_settable_names(const tirc_module_info *info)
{
    size_t printed = 0;
    for (size_t i = 0; i < info->symbol_count + info->param_count; i++) {
        const tirc_param_info *param = i < info->symbol_count ? NULL : info->params[i - info->symbol_count];
        if (!param || !param->is_buffer)
            fprintf(stderr, "%s%s", printed++ ? ", " : "note: --set NAME=VALUE can give ",
                    param ? param->name : info->symbols[i]);
    }
    fputs(printed ? "\n" : "", stderr);
}

void must_have_sizes(const Source *source, tirc_status status)
{
    if (status != TIRC_ERROR_ARGUMENT) {
        must(source, status);
        return;
    }
    print_error(source, "error");
    print_settable_names(source->info);
    stop(EXIT_REFUSED);
}

tirc_call call_with_settings(const Options *options)
{
    return (tirc_call){
        .struct_size = sizeof(tirc_call), .settings = options->settings, .setting_count = options->setting_count};
}
