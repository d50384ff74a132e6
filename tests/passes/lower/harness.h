/* Compiles TVMScript and runs it on the simulator, through the public API. */
#pragma once

#include "support/dice.h"
#include "support/test.h"
#include "tirc/tirc.h"

enum { MAX_TEST_PARAMS = 8, SCRIPT_BYTES = 1 << 14 };

typedef struct {
    const char *source;
    const char *target;
    const char *function;     /* may be NULL */
    tirc_setting settings[4]; /* up to the first without a name */
    const char *trace;        /* may be NULL */
    const char *choices;      /* lines of `DECISION: SETTINGS`; may be NULL */
    /* Each buffer starts so many elements past an aligned address. */
    int offsets[MAX_TEST_PARAMS];
    const void *inputs[MAX_TEST_PARAMS]; /* each buffer's contents; random where NULL */
    bool settings_are_constants;         /* of the compilation */
    struct {
        int output, input;
    } in_place; /* unless these parameters are the same, the output is given the input's memory */
} Trial;

/* One target of each kind of warp: NVIDIA, CDNA and RDNA. */
extern const char *const warp_kinds[3];
/* Every target, as the number counts up. */
const char *target_in_turn(int number);

/* The memory of a finished run, before and after. */
typedef struct {
    void *before[MAX_TEST_PARAMS], *after[MAX_TEST_PARAMS];
} Memory;

/* Runs it on random data, and fails the test unless the evaluator agrees. Unless `kept` is NULL, free it with
 * free_memory. */
void expect_correct(const Trial *trial, Memory *kept);
/* Only runs it, for a function that has no serial meaning. */
Memory run_unchecked(const Trial *trial);
void free_memory(Memory *memory);

typedef struct {
    int64_t global_sectors, global_bytes_used, bank_conflicts, barriers;
} Counts;

/* Checks it as expect_correct does, and gives what the simulator counted in all kernels. */
Counts counts_of(const Trial *trial);

/* Every candidate of every decision that matters to the trial's call, as lines for Trial.choices. */
typedef struct {
    char **at;
    int count;
} Choices;

Choices choices_of(const Trial *trial);
void free_choices(Choices *choices);
/* The JSON of tirc_explain for the trial's call. Free it with tirc_free. */
char *explained(const Trial *trial);

/* Otherwise `error` says why not. */
bool can_lower(const Trial *trial, tirc_error *error);
/* Free it with tirc_free. */
char *emitted(const Trial *trial, tirc_format format);
int occurrences(const char *text, const char *part);
/* Free it with free. */
char *read_text(const char *path);

typedef struct {
    char text[SCRIPT_BYTES];
    int length;
} Script;

typedef struct {
    char text[1024];
} Phrase;

Phrase phrase(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Appends a line, indented `depth` levels. */
void line(Script *script, int depth, const char *format, ...) __attribute__((format(printf, 3, 4)));
