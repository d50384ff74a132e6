/* What the larger examples share: giving up on an error, uploading, and compiling a file. */
#pragma once

#include <tirc/tirc.h>

#include <stdio.h>
#include <stdlib.h>

static tirc_error error;

static void check(tirc_status status)
{
    if (status != TIRC_OK) {
        fprintf(stderr, "%s:%d:%d: error: %s\n", error.file, error.line, error.column, error.cause);
        exit(EXIT_FAILURE);
    }
}

static inline void *uploaded(tirc_device *device, const void *host, size_t bytes)
{
    void *memory = NULL;
    check(tirc_allocate(device, bytes, &memory, &error));
    check(tirc_upload(device, memory, host, bytes, &error));
    return memory;
}

static inline tirc_module *compile_file(const tirc_compile_options *options)
{
    static char source[1 << 16];
    FILE *file = fopen(options->file, "rb");
    if (!file) {
        perror(options->file);
        exit(EXIT_FAILURE);
    }
    size_t size = fread(source, 1, sizeof source, file);
    fclose(file);

    tirc_module *module = NULL;
    check(tirc_compile(source, size, options, &module, &error));
    return module;
}
