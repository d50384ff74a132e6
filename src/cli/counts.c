#include "counts.h"

#include "report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A terminal has one line that is rewritten. A log gets few. */
void print_progress(Progress *progress, const char *format, ...)
{
    struct timespec clock = {0};
    clock_gettime(CLOCK_MONOTONIC, &clock);
    double now = (double)clock.tv_sec + (double)clock.tv_nsec * 1e-9;
    if (now < progress->next_seconds)
        return;
    bool is_first = progress->next_seconds == 0 && !progress->starts_at_once, is_terminal = isatty(STDERR_FILENO);
    progress->next_seconds = now + (!is_terminal ? 10 : is_first ? 2 : 0.25);
    if (is_first)
        return;
    fputs(is_terminal ? "\033[Ktirc: " : "tirc: ", stderr);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc(is_terminal ? '\r' : '\n', stderr);
    progress->is_shown = is_terminal;
}

void show_progress(void *data, const char *kernel, uint64_t done, uint64_t total)
{
    print_progress(data, "simulating %s: %" PRIu64 " of %" PRIu64 " blocks", kernel, done, total);
}

void end_progress(Progress *progress)
{
    if (progress->is_shown)
        fputs("\033[K", stderr);
    progress->is_shown = false;
}

static const struct {
    const char *key, *heading;
} columns[] = {{"shared_requests", "shared requests"},         {"bank_conflicts", "bank conflicts"},
               {"global_sectors", "global sectors"},           {"global_bytes_used", "      bytes used"},
               {"matrix_instructions", "matrix instructions"}, {"barriers", "    barriers"}};

enum { COLUMN_COUNT = sizeof columns / sizeof columns[0], SECTOR_BYTES = 32 };

static void print_row(FILE *file, const json_t *counts)
{
    for (int i = 0; i < COLUMN_COUNT; i++)
        fprintf(file, "  %*lld", (int)strlen(columns[i].heading), number_at(counts, columns[i].key));
    double sectors = (double)number_at(counts, "global_sectors");
    if (sectors > 0)
        fprintf(file, "  %9.0f%%", 100 * (double)number_at(counts, "global_bytes_used") / (sectors * SECTOR_BYTES));
    fputc('\n', file);
}

static void print_table(FILE *file, const json_t *kernel)
{
    long long blocks = number_at(kernel, "blocks"), simulated = number_at(kernel, "simulated_blocks");
    fprintf(file, "kernel %s: %lld block%s", json_string_value(json_object_get(kernel, "kernel")), blocks,
            blocks == 1 ? "" : "s");
    if (simulated < blocks)
        fprintf(file, ", scaled up from %lld", simulated);
    fputs("\n   line", file);
    for (int i = 0; i < COLUMN_COUNT; i++)
        fprintf(file, "  %s", columns[i].heading);
    fputs("  sector use\n", file);
    const json_t *lines = json_object_get(kernel, "lines");
    for (size_t i = 0; i < json_array_size(lines); i++) {
        long long line = number_at(json_array_get(lines, i), "line");
        if (line)
            fprintf(file, "%7lld", line);
        else
            fputs("unknown", file);
        print_row(file, json_array_get(lines, i));
    }
    fputs("  total", file);
    print_row(file, json_object_get(kernel, "total"));
}

void print_counts(FILE *file, const json_t *kernels)
{
    for (size_t i = 0; i < json_array_size(kernels); i++)
        print_table(file, json_array_get(kernels, i));
}
