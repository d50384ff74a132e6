#include "support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char *const device_names[] = {
    [TIRC_DEVICE_AUTO] = "auto", [TIRC_DEVICE_CUDA] = "cuda", [TIRC_DEVICE_HIP] = "hip", [TIRC_DEVICE_SIM] = "sim"};

void give_up(const tirc_error *error)
{
    if (error->line)
        errx(EXIT_FAILURE, "%s:%d:%d: %s", error->file, error->line, error->column, error->cause);
    errx(EXIT_FAILURE, "%s", error->cause);
}

void report_wrong(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    _Exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

char *read_source(const char *path)
{
    char *source = NULL;
    size_t capacity = 0;
    FILE *file = fopen(path, "r");
    if (!file)
        err(EXIT_FAILURE, "%s", path);
    if (getdelim(&source, &capacity, '\0', file) < 0)
        errx(EXIT_FAILURE, "%s is empty, or cannot be read", path);
    fclose(file);
    return source;
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof(*values), compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

tirc_setting read_size(char *pair)
{
    char *sign = strchr(pair, '='), *end = NULL;
    long long value = sign ? strtoll(sign + 1, &end, 10) : 0;
    if (!sign || !sign[1] || *end)
        errx(EXIT_USAGE, "a size is given as NAME=VALUE, not `%s`", pair);
    *sign = '\0';
    return (tirc_setting){pair, tirc_int(value)};
}

tirc_device_kind device_kind(const char *name)
{
    for (int kind = 0; kind < COUNT_OF(device_names); kind++)
        if (strcmp(name, device_names[kind]) == 0)
            return (tirc_device_kind)kind;
    errx(EXIT_USAGE, "there is no device `%s`; choose from auto, cuda, hip and sim", name);
}

const char *device_kind_name(tirc_device_kind kind)
{
    return device_names[kind];
}

double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
