/* The CPU time from TVMScript to what the driver loads, from C and from the command. docs/performance.md gives the
 * method.
 */
#include "support.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 5 };

typedef struct {
    const char *command, *path, *source, *target, *cache;
} Job;

typedef enum { NEW_PROCESS, NEW_PROCESS_HIT, WARM, BEFORE_LLVM, HIT, MEASURE_COUNT } Measure;

static double compile_here(const Job *job, Measure measure)
{
    tirc_compile_options options = {sizeof options,
                                    job->path,
                                    .target = job->target,
                                    .lazy = measure == BEFORE_LLVM,
                                    .cache_folder = job->cache,
                                    .no_cache = measure != HIT};
    double start = cpu_seconds();
    tirc_module *module;
    MUST(tirc_compile(job->source, strlen(job->source), &options, &module, &error));
    if (measure == BEFORE_LLVM) {
        char *plan; /* explaining needs all the lowering and none of LLVM */
        MUST(tirc_explain(module, NULL, &plan, &error));
        tirc_free(plan);
    }
    tirc_module_free(module);
    return cpu_seconds() - start;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

static double compile_in_new_process(const Job *job, Measure measure)
{
    const char *format = strncmp(job->target, "sm_", 3) == 0 ? "ptx" : "hsaco";
    const char *arguments[] = {job->command, "compile", job->path, "--target", job->target, "--emit", format, NULL};
    setenv("TIRC_CACHE", measure == NEW_PROCESS ? "off" : job->cache, true);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    int status = posix_spawn(&child, job->command, &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    unsetenv("TIRC_CACHE");
    struct rusage usage;
    if (status != 0 || wait4(child, &status, 0, &usage) < 0 || status != 0)
        errx(EXIT_FAILURE, "`%s compile %s` failed", job->command, job->path);
    return seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
}

static void print_times(const Job *job)
{
    double seconds[MEASURE_COUNT][ROUNDS];
    compile_here(job, HIT);
    for (int round = 0; round < ROUNDS; round++)
        for (Measure measure = 0; measure < MEASURE_COUNT; measure++)
            seconds[measure][round] = (measure < WARM ? compile_in_new_process : compile_here)(job, measure);
    printf("%-26s %-8s", basename(job->path), job->target);
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++)
        printf(" %12.2f", median(seconds[measure], ROUNDS) * 1e3);
    putchar('\n');
}

int main(int argc, char **argv)
{
    enum { FIRST_FILE = 3 };
    if (argc < FIRST_FILE + 2 || (argc - FIRST_FILE) % 2 != 0 || argv[2][0] != '/')
        errx(EXIT_USAGE,
             "usage: bench-compile TIRC CACHE FILE TARGET [FILE TARGET]...\n"
             "TIRC is the command, CACHE the full path of a scratch folder, and each FILE holds one function.");
    unsetenv("TIRC_CACHE");
    setlinebuf(stdout);
    printf("%-26s %-8s %12s %12s %12s %12s %12s\n", "CPU ms", "target", "new process", "with a hit", "warm process",
           "before LLVM", "cache hit");
    for (int i = FIRST_FILE; i < argc; i += 2) {
        char *source = read_source(argv[i]);
        print_times(&(Job){argv[1], argv[i], source, argv[i + 1], argv[2]});
        free(source);
    }
    return EXIT_SUCCESS;
}
