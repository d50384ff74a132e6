/* A compiled kernel, and its runs without each of its barriers, waits and fences. */
#pragma once

#include "api/module.h"
#include "support/test.h"

#include <llvm-c/Core.h>

enum { MAX_PARAMS = 4 };

#define MUST(call) ck_assert_msg((call) == TIRC_OK, "line %d: %s", subject->error.line, subject->error.cause)

typedef struct {
    tirc_module *module;
    tirc_device *device;
    tirc_arg args[MAX_PARAMS];
    tirc_call call;
    char *code;
    tirc_error error;
} Subject;

/* The call may have settings already. */
void prepare_subject(Subject *subject, const char *source, const tirc_compile_options *options);

typedef struct Survey Survey;
struct Survey {
    Subject subject; /* after a run that is stopped, its error says why */
    void (*judge)(Survey *survey, LLVMValueRef instruction, bool survives);
    int row, caught, survivors, spare_barriers;
    Ctx cx;
};

/* Frees the subject. */
void survey_mutants(Survey *survey);
const char *callee_name(LLVMValueRef instruction);
bool is_in_loop(Survey *survey, LLVMValueRef instruction);
