#include "commands.h"
#include "fatal.h"
#include "report.h"
#include "trial.h"

#include <stdlib.h>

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
