#include "commands.h"
#include "counts.h"
#include "fatal.h"
#include "npy.h"
#include "report.h"
#include "trial.h"

#include <stdlib.h>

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
