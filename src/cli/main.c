#include "commands.h"
#include "source.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Contents save_for_targets(Source *source, const Options *options)
{
    tirc_module *modules[MAX_TARGETS] = {source->module};
    for (size_t i = 1; i < options->target_count; i++) {
        open_source(source, options, options->targets[i]);
        modules[i] = source->module;
    }
    Contents saved = {0};
    must(source, tirc_save(modules, options->target_count, &saved.at, &saved.size, &source->error));
    for (size_t i = 0; i + 1 < options->target_count; i++)
        tirc_module_free(modules[i]);
    return saved;
}

static void compile_command(const Options *options)
{
    Source source = {0};
    open_source(&source, options, options->target);
    OutputFile output = {.path = options->output};
    if (options->target_count > 1)
        output.contents = save_for_targets(&source, options);
    else
        must(&source,
             tirc_emit(source.module, options->format, &output.contents.at, &output.contents.size, &source.error));
    write_files(&output, 1);
    tirc_free(output.contents.at);
    close_source(&source);
}

static void targets_command(void)
{
    puts("target    vendor  lanes  threads  shared KiB");
    tirc_target_info target = {.struct_size = sizeof target};
    for (size_t i = 0; tirc_target_at(i, &target); i++)
        printf("%-9s %-7s %5d %8d %11d\n", target.name, target.vendor == TIRC_VENDOR_NVIDIA ? "NVIDIA" : "AMD",
               target.warp_lanes, target.max_threads, target.max_shared_bytes / 1024);
}

int main(int argc, char **argv)
{
    /* A write that fails must return, so that it is reported and temporary files are removed. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    Options options = parse_options(argc, argv);
    int status = EXIT_SUCCESS;
    switch (options.command) {
    case COMMAND_COMPILE: compile_command(&options); break;
    case COMMAND_RUN: status = run_command(&options); break;
    case COMMAND_EXPLAIN: status = explain_command(&options); break;
    case COMMAND_BENCH: status = bench_command(&options); break;
    case COMMAND_TUNE: status = tune_command(&options); break;
    case COMMAND_TARGETS: targets_command(); break;
    case COMMAND_HELP: fputs(help_text, stdout); break;
    case COMMAND_VERSION: printf("tirc %s\n", tirc_version()); break;
    }
    flush_standard_output();
    free_options(&options);
    return status;
}
