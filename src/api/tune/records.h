/* What the tuner found, in the user's SQLite file. docs/tuning.md describes the format, which later releases must read.
 */
#pragma once

#include "ir/stmt.h"

#include <jansson.h>

/* Which records are meant. */
typedef struct {
    const char *path;
    const Func *function;    /* as it was written */
    const char *given_trace; /* printed, with its decisions; empty for a function that is planned */
    const char *target;
    const char *chip; /* when reading, NULL for the one that the function was last tuned on */
} RecordKey;

typedef struct {
    json_t *constants, *sizes;       /* names -> integers: those fixed by the compilation, and those of the call */
    json_t *choices;                 /* decisions -> settings */
    const char *trace;               /* or else the given trace with the best decisions */
    double seconds, untuned_seconds; /* for people, and not read back */
} Record;
typedef VEC(Record) Records;

/* `given` is the option's, which may be NULL. The result is NULL if records are off. */
const char *records_path(Ctx *cx, const char *given);

/* Newest first. They last as long as the context, which has the function's expressions. A file that cannot be read has
 * none, and sets `*problem`. */
Records read_records(Ctx *cx, const RecordKey *key, const char **problem);

/* These fail, and leave the file as it is, unless it is missing or is a sound file of records. */
void require_writable_records(Ctx *cx, const char *path);
/* It takes the place of the one with the same constants and sizes. Without `seconds` that one is only removed. */
void write_record(Ctx *cx, const RecordKey *key, const Record *record);
