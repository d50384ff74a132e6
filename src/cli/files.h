/* Whole files, read and written. The path "-" is standard input or output. Failures stop the command. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char *at; /* from malloc */
    size_t size;
} Contents;

/* A NUL follows the last byte. */
Contents read_file(const char *path);
/* The same for a source, a trace or a saved module. It gives up early on what is far too large for any. */
Contents read_program(const char *path);

typedef struct {
    const char *path;
    Contents contents;
} OutputFile;

/* Files are replaced whole, and only once all of them have been written. Pipes and devices are written in place. */
void write_files(const OutputFile *files, size_t count);

bool is_standard_output(const char *path);
/* Stops the command if something that was printed did not get through. */
void flush_standard_output(void);
