#include "counts.h"

#include "report.h"

#include <string.h>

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
    fprintf(file, "kernel %s: %lld block%s", text_at(kernel, "kernel"), blocks, blocks == 1 ? "" : "s");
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
