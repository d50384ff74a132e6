/* Random arguments for any function of buffers, and the judge of its results. */
#pragma once

#include "gemm/contest.h"

enum { MAX_BUFFERS = 8 };

typedef struct {
    tirc_module *module;
    tirc_device *device;
    tirc_call sizes;
    size_t count, bytes[MAX_BUFFERS], total_bytes;
    tirc_arg initial[MAX_BUFFERS];        /* on the host; results are all ones, which is NaN */
    tirc_arg sets[MAX_SETS][MAX_BUFFERS]; /* on the device; copies that together are larger than its caches */
    char *copied;                         /* as much again, for copy_runner */
    int set_count, next_set;
} Arguments;

/* The function reads nothing that it has not written of the buffers that it writes. */
Arguments *create_arguments(tirc_module *module, tirc_device *device, tirc_call sizes);
void destroy_arguments(Arguments *arguments);

Runner function_runner(Arguments *arguments, const tirc_executable *executable);
/* A copy on the device that reads and writes as many bytes in all as the function's buffers have. */
Runner copy_runner(Arguments *arguments);
/* Runs a function_runner once, and stops the program if its results are wrong. */
void check_function(const Runner *runner, const char *who);
