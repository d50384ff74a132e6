/* What a long simulation or search says meanwhile. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    double next_seconds; /* 0 until the first call */
    bool starts_at_once, is_shown;
} Progress;

/* On standard error, unless the last line is too recent. */
void print_progress(Progress *progress, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* For tirc_device_options. `data` is a zeroed Progress. Runs of a few seconds stay silent. */
void show_progress(void *data, const char *kernel, uint64_t done, uint64_t total);
void end_progress(Progress *progress);
