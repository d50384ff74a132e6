/* Deletes each barrier, wait and fence in turn from kernels that tirc compiles. */
#include "subject.h"

#include <llvm-c/DebugInfo.h>
#include <stdio.h>
#include <string.h>

enum { MAX_SOURCE_BYTES = 1 << 16 };

/* A subject may have one mutant that is harmless: the first barrier on the line that holds this text. */
typedef struct {
    const char *line, *reason;
} Harmless;

static const Harmless before_the_epilogue = {
    "for j in range(4):", "C's tile reuses only those stages of the ring that the last step of K does not read"};

static const struct {
    const char *file, *target;
    int m, n, k;
    const Harmless *harmless;
} subjects[] = {
    {"examples/matmul_wmma.py", "sm_80", 128, 128, 768, &before_the_epilogue},
    {"examples/matmul_wmma.py", "sm_75", 128, 128, 768, NULL},
    {"examples/matmul_wmma.py", "gfx942", 128, 128, 768, NULL},
    {"examples/matmul_dp4a.py", "sm_61", 64, 64, 256, NULL},
    {"examples/matmul_dp4a.py", "gfx1100", 64, 64, 256, NULL},
};

static const char *read_source(const char *file)
{
    static char source[MAX_SOURCE_BYTES];
    char path[1024];
    snprintf(path, sizeof path, "%s/%s", SOURCE_DIR, file);
    FILE *stream = fopen(path, "r");
    ck_assert_ptr_nonnull(stream);
    source[fread(source, 1, sizeof source - 1, stream)] = '\0';
    fclose(stream);
    return source;
}

static bool line_holds(const char *source, unsigned line, const char *text)
{
    while (line-- > 1)
        source = strchr(source, '\n') + 1;
    return memmem(source, strcspn(source, "\n"), text, strlen(text));
}

static void judge(Survey *survey, LLVMValueRef instruction, bool survives)
{
    if (!survives) {
        const char *cause = survey->subject.error.cause;
        ck_assert_msg(strstr(cause, "data race"), "%s", cause);
        return;
    }
    const Harmless *harmless = subjects[survey->row].harmless;
    unsigned line = LLVMGetDebugLocLine(instruction);
    ck_assert_msg(!is_in_loop(survey, instruction), "a loop does without %s of line %u", callee_name(instruction),
                  line);
    ck_assert_msg(harmless && survey->survivors == 0 &&
                      line_holds(read_source(subjects[survey->row].file), line, harmless->line),
                  "nothing notices the lack of %s of line %u", callee_name(instruction), line);
}

TEST_EACH(every_mutant_is_caught_or_harmless, COUNT_OF(subjects))
{
    Survey survey = {.row = _i, .judge = judge};
    tirc_setting sizes[] = {
        {"m", tirc_int(subjects[_i].m)}, {"n", tirc_int(subjects[_i].n)}, {"k", tirc_int(subjects[_i].k)}};
    tirc_compile_options options = {sizeof options, .target = subjects[_i].target, .constants = sizes,
                                    .constant_count = COUNT_OF(sizes)};
    prepare_subject(&survey.subject, read_source(subjects[_i].file), &options);
    survey_mutants(&survey);
    ck_assert_int_gt(survey.caught, 0);
}
