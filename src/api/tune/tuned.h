/* What tuning records mean for a module's compilation. */
#pragma once

#include "api/tune/records.h"
#include "passes/plan/choice.h"

#include <tirc/tirc.h>

typedef struct {
    bool is_settled;
    int record_count;        /* of those that apply */
    const char *problem;     /* why the file was not read, or NULL */
    Preferences preferences; /* without the user's own choices */
    const char *trace;       /* in place of the given one, or NULL */
    const Func *func;        /* what that makes */
    Text identity;           /* all of the above, for the cache's key */
} Tuned;

/* Reads the records when first asked. It takes the context that enter() made. Nothing in the file makes it fail. */
const Tuned *module_tuned(Ctx *cx, tirc_module *module);

/* The rest take a context that has the module's expressions. */
RecordKey record_key(Ctx *cx, const tirc_module *module, const char *chip);
/* The module's constants that are integers, by name. It lasts as long as the context. */
json_t *constants_json(Ctx *cx, const tirc_module *module);
/* For Preferences.likely_calls. */
Map likely_call(Ctx *cx, const tirc_module *module, json_t *sizes);
void add_picks(Ctx *cx, Picks *picks, json_t *choices);
/* The module's function, scheduled by this trace instead of its own. */
const Func *func_by_trace(Ctx *cx, const tirc_module *module, const char *text);
/* The device's description without its driver. */
const char *chip_name(Ctx *cx, const tirc_device *device);
