#pragma once

#include <tirc/tirc.h>

typedef enum {
    COMMAND_COMPILE,
    COMMAND_RUN,
    COMMAND_EXPLAIN,
    COMMAND_BENCH,
    COMMAND_TUNE,
    COMMAND_TARGETS,
    COMMAND_HELP,
    COMMAND_VERSION,
} Command;

enum { MAX_TARGETS = 64 };

/* BUFFER=PATH */
typedef struct {
    const char *buffer, *path;
} BufferFile;

typedef struct {
    BufferFile *at;
    size_t count;
} BufferFiles;

typedef struct {
    Command command;
    const char *file, *function, *target, *output, *schedule;
    char *choices;                    /* a line for each --choose, or NULL */
    const char *targets[MAX_TARGETS]; /* `target` is the first */
    size_t target_count;
    bool has_target_list;
    const char *records; /* NULL for the default file */
    double seconds;
    int jobs;
    uint64_t seed;
    tirc_format format;
    tirc_device_kind device;
    bool on_evaluator, check, json, counts;
    uint64_t blocks; /* 0 for all */
    tirc_setting *settings;
    size_t setting_count;
    BufferFiles inputs, outputs;
} Options;

extern const char help_text[];

/* Stops on wrong usage. The result points into argv, which is changed. */
Options parse_options(int argc, char **argv);
void free_options(Options *options);

const char *device_name(tirc_device_kind kind);
