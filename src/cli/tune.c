/* `tune`. */
#include "commands.h"
#include "fatal.h"
#include "progress.h"
#include "report.h"
#include "workload.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile sig_atomic_t interruption;

static void note_interruption(int number)
{
    interruption = number;
}

/* The first signal ends the search in good order, and a second the command. */
static void catch_interruptions(void)
{
    struct sigaction action = {.sa_handler = note_interruption, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static bool show_tuning(void *data, const tirc_tune_progress *now)
{
    char untried[48] = "", best[96] = "";
    if (now->untried)
        snprintf(untried, sizeof untried, " of %zu", now->tried + now->untried);
    if (now->best_seconds > 0)
        snprintf(best, sizeof best, "; the best takes %.2f us", now->best_seconds * 1e6);
    if (now->untuned_seconds > 0)
        snprintf(best + strlen(best), sizeof best - strlen(best), ", untuned %.2f us", now->untuned_seconds * 1e6);
    print_progress(data, "tuning for %.0f s: tried %zu%s%s", now->elapsed_seconds, now->tried, untried, best);
    return !interruption;
}

static double microseconds_at(const json_t *object, const char *key)
{
    return 1e6 * json_number_value(json_object_get(object, key));
}

static void print_candidates(const json_t *report)
{
    size_t i = 0, j = 0;
    const json_t *decision = NULL, *item = NULL;
    json_array_foreach (json_object_get(report, "decisions"), i, decision) {
        putchar('\n');
        print_field("decision", text_at(decision, "name"));
        puts("  predicted us  settings");
        json_array_foreach (json_object_get(decision, "candidates"), j, item)
            printf("  %12.2f  %s\n", microseconds_at(item, "predicted_seconds"), text_at(item, "settings"));
    }
    json_array_foreach (json_object_get(report, "samples"), i, item)
        print_field(i ? "" : "samples", json_string_value(item));
}

static void print_faults(const json_t *report)
{
    size_t i = 0;
    const json_t *trial = NULL;
    json_array_foreach (json_object_get(report, "trials"), i, trial) {
        const char *verdict = text_at(trial, "verdict");
        if (strcmp(verdict, "wrong") == 0 || strcmp(verdict, "failed") == 0)
            fprintf(stderr, "tirc: warning: `%s` %s, and was left out: %s\n", text_at(trial, "candidate"),
                    verdict[0] == 'w' ? "gave wrong results" : "failed", text_at(trial, "reason"));
    }
}

static void print_outcome(const json_t *report)
{
    const json_t *best = json_object_get(report, "best"), *settings = NULL;
    const char *decision = NULL;
    printf("%s for %s on %s\n", text_at(report, "function"), text_at(report, "target"), text_at(report, "chip"));
    printf("  tried         %zu candidates%s\n", json_array_size(json_object_get(report, "trials")),
           json_is_true(json_object_get(report, "is_complete")) ? ", and found no more" : "; more are left");
    if (microseconds_at(report, "untuned_seconds") > 0)
        printf("  untuned       %.2f us a call\n", microseconds_at(report, "untuned_seconds"));
    printf("  best          %.2f us a call\n", microseconds_at(best, "seconds"));
    json_object_foreach (json_object_get(best, "choices"), decision, settings) {
        printf("%16s", "");
        print_inert(stdout, decision);
        printf(": %s\n", json_string_value(settings));
    }
    print_field("stored in", text_at(report, "records") ? text_at(report, "records") : "no file");
}

static void print_report(const json_t *report)
{
    if (json_object_get(report, "best")) {
        print_outcome(report);
    } else if (json_array_size(json_object_get(report, "decisions")) +
               json_array_size(json_object_get(report, "samples"))) {
        printf("%s for %s\nThere is no GPU to time it on, so nothing was measured or stored.\n",
               text_at(report, "function"), text_at(report, "target"));
        print_candidates(report);
    } else {
        printf("%s has nothing to tune: the planner decides nothing for this call, and no step of a trace samples.\n",
               text_at(report, "function"));
    }
}

int tune_command(const Options *options)
{
    if (options->on_evaluator)
        wrong_usage("`tune` times kernels, which the evaluator does not run");
    Source source = {0};
    tirc_device *device = NULL;
    tirc_device_options wanted = {sizeof wanted, options->device, .target = options->target};
    must(&source, tirc_device_open(&wanted, &device, &source.error));
    source.device = device;
    open_source(&source, options, tirc_device_describe(device)->target);
    Workload inputs;
    read_given_inputs(&inputs, &source, options);

    Progress progress = {.starts_at_once = true};
    tirc_tune_options tuning = {sizeof tuning, options->seconds, options->jobs, show_tuning, &progress};
    char *text = NULL;
    catch_interruptions();
    tirc_status status = tirc_tune(source.module, device, &inputs.initial.call, &tuning, &text, &source.error);
    end_progress(&progress);
    must_have_sizes(&source, status);
    json_t *report = allocated(json_loads(text, 0, NULL));
    print_faults(report);
    if (options->json)
        puts(text);
    else
        print_report(report);

    json_decref(report);
    tirc_free(text);
    free_workload(&inputs);
    close_source(&source);
    tirc_device_close(device);
    return interruption ? EXIT_SIGNALLED + interruption : EXIT_SUCCESS;
}
