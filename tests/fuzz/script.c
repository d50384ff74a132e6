/* Any text is refused, or gives functions that print and parse back unchanged. */
#include "fuzz.h"

#include "ir/equal.h"
#include "ir/script/script.h"
#include "ir/verify.h"

#include <string.h>

enum { MAX_FUNCTIONS = 4 };

typedef struct {
    Bytes source;
    Names names;
    const char *name;
    const Func *func;
} Job;

static void list(Ctx *cx, void *data)
{
    Job *job = data;
    job->names = list_functions(cx, job->source);
}

static void parse(Ctx *cx, void *data)
{
    Job *job = data;
    job->func = parse_script(cx, job->source, job->name);
    verify(cx, job->func, FORM_BLOCK);
}

static void print_and_parse_again(Ctx *cx, void *data)
{
    const Func *func = ((Job *)data)->func;
    const char *text = print_func(cx, func);
    Job again = {.source = {text, strlen(text)}};
    if (survives(cx, parse, &again))
        require(same_func(cx, func, again.func), "printed text means the same", text);
    else /* it may have more brackets than the source had */
        require(strstr(cx->error, "deep"), cx->error, text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Ctx cx = {0};
    Job job = {.source = {(const char *)data, size}};
    survives(&cx, list, &job);
    for (int i = 0; i < job.names.count && i < MAX_FUNCTIONS; i++) {
        job.name = job.names.at[i];
        if (survives(&cx, parse, &job))
            require(protect(&cx, print_and_parse_again, &job), "a function prints", cx.error);
    }
    ctx_release(&cx);
    return 0;
}
