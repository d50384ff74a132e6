/* A function that a test schedules line by line, with the result that it must keep. */
#pragma once

#include "../lower/harness.h"

#include "ir/eval/eval.h"
#include "passes/schedule/trace.h"

#define KERNELS SOURCE_DIR "/tests/kernels/schedule/"

/* The value of every symbolic size. */
enum { SYMBOLIC_SIZE = 7 };

typedef struct Session {
    Ctx cx;
    const char *source, *function;
    const Func *plain;
    Trace *trace;
    Call inputs;     /* made when first needed, as is... */
    void **expected; /* ...what the plain function leaves in them */
} Session;

/* `function` may be NULL. The session lasts until the next one starts. */
Session *start_session(const char *source, const char *function, uint64_t seed);
Session *start_file_session(const char *path, const char *function, uint64_t seed);

/* NULL, or why a step was refused. */
const char *try_lines(Session *session, const char *format, ...) PRINTF_LIKE(2, 3);
void take_lines(Session *session, const char *lines);
const char *scheduled_text(Session *session);

/* These fail the test, showing the trace. The first is false if the evaluator cannot judge the function. */
bool expect_same_result(Session *session);
void expect_trace_replays(Session *session);
/* NULL if it ran correctly on the simulator, or else why it was refused. */
const char *expect_correct_or_refused(Session *session, const char *target);
