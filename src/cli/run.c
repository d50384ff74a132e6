/* `run` and `bench`. */
#include "commands.h"
#include "counts.h"
#include "fatal.h"
#include "npy.h"
#include "progress.h"
#include "report.h"
#include "workload.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    const Options *options;
    Source source;
    tirc_device *device; /* NULL for the evaluator */
    Workload workload;
    Progress progress;
    FILE *report;
    json_t *json; /* collects the report, which is printed at the end if --json asks for it */
} Trial;

static tirc_device *open_device(Source *source, const Options *options, Progress *progress)
{
    tirc_device_options wanted = {.struct_size = sizeof wanted,
                                  .kind = options->device,
                                  .target = options->target,
                                  .counts = options->counts || options->json,
                                  .max_blocks = options->blocks,
                                  .progress = show_progress,
                                  .progress_data = progress};
    tirc_device *device = NULL;
    must(source, tirc_device_open(&wanted, &device, &source->error));
    return device;
}

/* The evaluator does the same for every target. Naming one spares the search for a GPU. */
static const char *evaluator_target(const Options *options)
{
    tirc_target_info first = {.struct_size = sizeof first};
    return options->target || !tirc_target_at(0, &first) ? options->target : first.name;
}

static void begin_trial(Trial *trial, const Options *options)
{
    *trial = (Trial){.options = options, .report = stdout};
    if (!options->on_evaluator)
        trial->device = open_device(&trial->source, options, &trial->progress);
    const tirc_device_info *device = tirc_device_describe(trial->device);
    trial->source.device = trial->device;
    open_source(&trial->source, options, device ? device->target : evaluator_target(options));
    for (size_t i = 0; i < options->outputs.count; i++) {
        find_buffer(&trial->source, "--out", options->outputs.at[i].buffer);
        if (is_standard_output(options->outputs.at[i].path))
            trial->report = stderr;
    }
    const char *name = trial->source.info->name;
    trial->json =
        allocated(device ? json_pack("{ss ss ss ss}", "function", name, "device", device_name(device->kind),
                                     "device_description", device->description, "target", trial->source.info->target)
                         : json_pack("{ss ss}", "function", name, "device", "ref"));
}

static void run_trial(Trial *trial)
{
    const tirc_device_info *device = tirc_device_describe(trial->device);
    if (device && trial->options->device == TIRC_DEVICE_AUTO)
        fprintf(stderr, "tirc: running %s code on %s: %s\n", trial->source.info->target, device_name(device->kind),
                device->description);
    run_workload(&trial->workload, &trial->source, trial->options, trial->device);
    end_progress(&trial->progress);
}

static void print_report(const Trial *trial)
{
    if (trial->options->json) {
        json_dumpf(trial->json, trial->report, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
        fputc('\n', trial->report);
    }
    flush_standard_output();
}

static void end_trial(Trial *trial)
{
    json_decref(trial->json);
    free_workload(&trial->workload);
    close_source(&trial->source);
    tirc_device_close(trial->device);
}

/* Checking --------------------------------------------------------------------------------------------------------- */

typedef enum { CHECK_PASSED, CHECK_FAILED, CHECK_IMPOSSIBLE } CheckResult;

static void print_verdict(FILE *report, const tirc_verdict *verdict)
{
    fputs(verdict->wrong ? "check FAILED: " : "check passed: ", report);
    if (verdict->wrong)
        fprintf(report, "%" PRId64 " wrong in ", verdict->wrong);
    if (verdict->checked < verdict->total)
        fprintf(report, "a sample of %" PRId64 " of the %" PRId64, verdict->checked, verdict->total);
    else
        fprintf(report, "all %" PRId64, verdict->total);
    if (verdict->wrong)
        fprintf(report, " output elements; the first: %s\n", verdict->first_wrong);
    else
        fprintf(report, " output elements; the largest error is %.2g of what is allowed\n", verdict->worst_ratio);
}

static json_t *verdict_json(const tirc_verdict *verdict)
{
    json_t *ratio = isfinite(verdict->worst_ratio) ? json_real(verdict->worst_ratio) : json_null();
    return json_pack("{ss sb sI sI sI so ss*}", "verdict", verdict->wrong ? "failed" : "passed", "sampled",
                     verdict->checked < verdict->total, "checked", (json_int_t)verdict->checked, "total",
                     (json_int_t)verdict->total, "wrong", (json_int_t)verdict->wrong, "worst_ratio", ratio,
                     "first_wrong", verdict->wrong ? verdict->first_wrong : NULL);
}

/* `severity` is that of not being able to judge. */
static CheckResult check_trial(Trial *trial, const char *severity)
{
    Source *source = &trial->source;
    tirc_verdict verdict = {.struct_size = sizeof verdict};
    tirc_status status = tirc_check(source->module, &trial->workload.initial.call, &trial->workload.results.call,
                                    &verdict, &source->error);
    if (status == TIRC_ERROR_NO_SERIAL_MEANING) {
        print_error(source, severity);
        add_member(trial->json, "check",
                   json_pack("{ss ss}", "verdict", "cannot judge", "reason", source->error.cause));
        return CHECK_IMPOSSIBLE;
    }
    must(source, status);
    add_member(trial->json, "check", verdict_json(&verdict));
    if (!trial->options->json)
        print_verdict(trial->report, &verdict);
    return verdict.wrong ? CHECK_FAILED : CHECK_PASSED;
}

/* run -------------------------------------------------------------------------------------------------------------- */

static void save_outputs(const Trial *trial)
{
    BufferFiles outputs = trial->options->outputs;
    OutputFile *files = allocate(outputs.count, sizeof(OutputFile));
    for (size_t i = 0; i < outputs.count; i++) {
        size_t param = find_buffer(&trial->source, "--out", outputs.at[i].buffer);
        const DLTensor *result = &trial->workload.results.tensors[param];
        files[i] =
            (OutputFile){outputs.at[i].path, encode_npy(result->data, result->dtype, &trial->workload.layouts[param])};
    }
    write_files(files, outputs.count);
    for (size_t i = 0; i < outputs.count; i++)
        free(files[i].contents.at);
    free(files);
}

static void report_counts(Trial *trial)
{
    const Options *options = trial->options;
    if (!trial->device || tirc_device_describe(trial->device)->kind != TIRC_DEVICE_SIM ||
        !(options->counts || options->json))
        return;
    char *text = NULL;
    must(&trial->source, tirc_counts(trial->workload.executable, &text, &trial->source.error));
    json_t *counts = take_json(text);
    if (!options->json)
        print_counts(trial->report, counts);
    add_member(trial->json, "counts", counts);
}

int run_command(const Options *options)
{
    Trial trial;
    begin_trial(&trial, options);
    run_trial(&trial);
    report_counts(&trial);
    bool is_good = !options->check || check_trial(&trial, "error") == CHECK_PASSED;
    print_report(&trial);
    if (is_good)
        save_outputs(&trial);
    end_trial(&trial);
    return is_good ? EXIT_SUCCESS : EXIT_REFUSED;
}

/* bench ------------------------------------------------------------------------------------------------------------ */

typedef struct {
    const Workload *workload;
    int launches;
} Batch;

static tirc_status enqueue_batch(void *data, tirc_error *error)
{
    const Batch *batch = data;
    tirc_status status = TIRC_OK;
    for (int i = 0; i < batch->launches && status == TIRC_OK; i++)
        status = tirc_launch(batch->workload->executable, &batch->workload->on_device.call, error);
    return status;
}

static double batch_seconds(Trial *trial, Batch *batch)
{
    double seconds = 0;
    must(&trial->source, tirc_time(trial->device, NULL, enqueue_batch, batch, &seconds, &trial->source.error));
    return seconds;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Batches grow until the timer's resolution no longer matters. */
static void time_trial(Trial *trial)
{
    enum { WARM_UPS = 3, SAMPLES = 21, MAX_BATCH = 1024 };
    const double long_enough_seconds = 2e-3;
    Batch batch = {&trial->workload, 1};
    while (batch_seconds(trial, &batch) < long_enough_seconds && batch.launches < MAX_BATCH)
        batch.launches *= 2;
    for (int i = 0; i < WARM_UPS; i++)
        batch_seconds(trial, &batch);
    double seconds[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        seconds[i] = batch_seconds(trial, &batch) / batch.launches;
    qsort(seconds, SAMPLES, sizeof seconds[0], compare_doubles);

    double median = seconds[SAMPLES / 2], least = seconds[0], most = seconds[SAMPLES - 1];
    add_member(trial->json, "time",
               json_pack("{sf sf sf si si}", "median_seconds", median, "min_seconds", least, "max_seconds", most,
                         "samples", SAMPLES, "calls_per_sample", batch.launches));
    if (!trial->options->json)
        printf("%s: %.2f us a call (the median of %d samples of %d calls; %.2f to %.2f) on %s\n",
               trial->source.info->name, median * 1e6, SAMPLES, batch.launches, least * 1e6, most * 1e6,
               tirc_device_describe(trial->device)->description);
}

int bench_command(const Options *options)
{
    if (options->on_evaluator || options->device == TIRC_DEVICE_SIM)
        refuse(NULL, "`bench` needs a GPU: times on the simulator or the evaluator say nothing of one");
    Trial trial;
    begin_trial(&trial, options);
    if (tirc_device_describe(trial.device)->kind == TIRC_DEVICE_SIM)
        refuse(NULL, "`bench` needs a GPU that runs %s, and there is none; --device cuda or --device hip says why",
               trial.source.info->target);
    run_trial(&trial);
    bool is_wrong = check_trial(&trial, "warning") == CHECK_FAILED;
    if (!is_wrong)
        time_trial(&trial);
    print_report(&trial);
    end_trial(&trial);
    return is_wrong ? EXIT_REFUSED : EXIT_SUCCESS;
}
