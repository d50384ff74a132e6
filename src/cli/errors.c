/* The library's errors, with the line of the source that they are about. */
#include "fatal.h"
#include "report.h"
#include "source.h"

#include <stdio.h>
#include <string.h>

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
    fprintf(stderr, ": %s: ", severity);
    print_inert(stderr, error->cause);
    fputc('\n', stderr);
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
