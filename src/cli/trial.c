#include "trial.h"

#include "fatal.h"
#include "report.h"

#include <inttypes.h>
#include <math.h>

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

void begin_trial(Trial *trial, const Options *options)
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

void run_trial(Trial *trial)
{
    const tirc_device_info *device = tirc_device_describe(trial->device);
    if (device && trial->options->device == TIRC_DEVICE_AUTO)
        fprintf(stderr, "tirc: running %s code on %s: %s\n", trial->source.info->target, device_name(device->kind),
                device->description);
    run_workload(&trial->workload, &trial->source, trial->options, trial->device);
    end_progress(&trial->progress);
}

void print_report(const Trial *trial)
{
    if (trial->options->json) {
        json_dumpf(trial->json, trial->report, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
        fputc('\n', trial->report);
    }
    flush_standard_output();
}

void end_trial(Trial *trial)
{
    json_decref(trial->json);
    free_workload(&trial->workload);
    close_source(&trial->source);
    tirc_device_close(trial->device);
}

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

CheckResult check_trial(Trial *trial, const char *severity)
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
