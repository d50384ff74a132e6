/* One call of a function on a device, with its check and its report: what `run` and `bench` share. */
#pragma once

#include "progress.h"
#include "workload.h"

#include <jansson.h>
#include <stdio.h>

typedef struct {
    const Options *options;
    Source source;
    tirc_device *device; /* NULL for the evaluator */
    Workload workload;
    Progress progress;
    FILE *report;
    json_t *json; /* collects the report, which is printed at the end if --json asks for it */
} Trial;

typedef enum { CHECK_PASSED, CHECK_FAILED, CHECK_IMPOSSIBLE } CheckResult;

void begin_trial(Trial *trial, const Options *options);
void run_trial(Trial *trial);
/* `severity` is that of not being able to judge. */
CheckResult check_trial(Trial *trial, const char *severity);
void print_report(const Trial *trial);
void end_trial(Trial *trial);
