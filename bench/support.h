/* What the benchmarks share. They are programs, so a failure ends them with a message. */
#pragma once

#include <err.h>
#include <tirc/tirc.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum { EXIT_USAGE = 2 };

/* The call writes its failure to `error`, which this declares. */
#define MUST(call)             \
    do {                       \
        tirc_error error;      \
        if ((call) != TIRC_OK) \
            give_up(&error);   \
    } while (0)

_Noreturn void give_up(const tirc_error *error);
/* For a wrong result. It runs no exit handlers, since the device is still in use. */
_Noreturn void report_wrong(const char *format, ...) __attribute__((format(printf, 1, 2)));
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
/* NUL-terminated. The caller frees it. */
char *read_source(const char *path);
double cpu_seconds(void);
/* Sorts the values. */
double median(double *values, int count);
/* Reads NAME=VALUE, which it cuts at the sign. */
tirc_setting read_size(char *pair);
/* Reads auto, cuda, hip or sim. */
tirc_device_kind device_kind(const char *name);
const char *device_kind_name(tirc_device_kind kind);
