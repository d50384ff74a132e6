/* The function that the command works on, and the library's errors about it. */
#pragma once

#include "files.h"
#include "options.h"

typedef struct {
    Contents text, trace;
    const char *trace_name;
    bool is_saved;             /* `text` is a saved module */
    const tirc_device *device; /* if set before opening, a saved module's target is one that it runs */
    tirc_module *module;
    const tirc_module_info *info;
    tirc_error error; /* for every call of the library to fill */
} Source;

/* Only parses and schedules. `target` may be NULL. Files are read once, so it may be called again for another
 * target, after which the earlier module is the caller's. */
void open_source(Source *source, const Options *options, const char *target);
void close_source(Source *source);

/* Prints source->error with its line and a caret. */
void print_error(const Source *source, const char *severity);
/* Unless all went well, prints the error and stops. */
void must(const Source *source, tirc_status status);
/* The same, and says what --set can give if sizes or scalars may be what is missing. */
void must_have_sizes(const Source *source, tirc_status status);

/* With the --set values, and no arguments. */
tirc_call call_with_settings(const Options *options);
