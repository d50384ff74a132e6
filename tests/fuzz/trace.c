/* The input is a function, a form feed and a trace. The steps that are taken print as a trace that does the same. */
#include "fuzz.h"

#include "ir/equal.h"
#include "ir/script/script.h"
#include "ir/verify.h"
#include "passes/schedule/trace.h"

#include <string.h>

typedef struct {
    Bytes source, steps;
    const Func *func, *scheduled;
    Trace *trace;
} Job;

static void start(Ctx *cx, void *data)
{
    Job *job = data;
    job->func = parse_script(cx, job->source, NULL);
    verify(cx, job->func, FORM_BLOCK);
    job->trace = start_trace(cx, job->func, 0);
}

static void replay(Ctx *cx, void *data)
{
    (void)cx;
    const Job *job = data;
    replay_trace(job->trace, job->steps);
}

static void finish(Ctx *cx, void *data)
{
    (void)cx;
    Job *job = data;
    job->scheduled = scheduled_func(job->trace->sch);
}

static void replay_as_printed(Ctx *cx, void *data)
{
    const Job *job = data;
    verify(cx, job->scheduled, FORM_BLOCK);
    const char *printed = print_trace(cx, job->trace);
    Trace *again = start_trace(cx, job->func, 1);
    replay_trace(again, (Bytes){printed, strlen(printed)});
    require(same_func(cx, job->scheduled, scheduled_func(again->sch)), "a printed trace does the same", printed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data, *feed = memchr(text, '\f', size);
    if (!feed)
        return -1;
    size_t before = (size_t)(feed - text);
    Ctx cx = {0};
    Job job = {.source = {text, before}, .steps = {feed + 1, size - before - 1}};
    bool has_function = survives(&cx, start, &job);
    if (has_function) {
        survives(&cx, replay, &job);
        if (survives(&cx, finish, &job))
            require(protect(&cx, replay_as_printed, &job), "a printed trace replays", cx.error);
    }
    ctx_release(&cx);
    return has_function ? 0 : -1;
}
