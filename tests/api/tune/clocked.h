/* The simulator with a made-up clock: a launch takes longer the further its block is from a favourite size. */
#pragma once

#include "api/client.h"

#include <jansson.h>

typedef struct {
    int favourite_threads;
    int idle_threads; /* kernels with blocks of this size do nothing; -1 for all */
    double unit_seconds;
    int copies;
} Clock;

extern Clock clock_setting;

tirc_device *open_clocked(void);
void pose_as_gpu(tirc_device *device, const char *description);
/* The threads of the first kernel that a call would launch. `n` is 0 for a function without that size. */
int threads_of(tirc_module *module, int n);
/* Each of the test's modules has this file of records, in a folder that is the working one until the process ends. */
extern const char RECORDS[];
/* `trace` may be NULL. */
tirc_module *compile_with(const char *source, const char *trace, tirc_compile_options options);
/* Compiles, tunes, and gives the report, which lasts until the next. `options` may be NULL. */
const json_t *tuned(const char *source, const char *trace, int n, const tirc_tune_options *options);
int planned_threads(const char *source, const char *trace, int n);
int count_verdicts(const json_t *report, const char *verdict);
/* Runs SQL on the records, and gives the first column of the last row. */
long long query(const char *sql);
