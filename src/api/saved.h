/* What a saved module holds, in a file or in the cache. */
#pragma once

#include "base/plan.h"

#include <tirc/tirc.h>

typedef struct {
    const Plan *plan; /* NULL for a target that this version does not know */
    Bytes code;       /* for the driver */
    Bytes bitcode;    /* for the simulator; the cache leaves it empty */
} SavedTarget;

typedef struct {
    tirc_module_info info; /* without a target */
    const char *file;
    Bytes meaning; /* the function as TVMScript, for the evaluator; the cache leaves it empty */
    Bytes key;     /* in the cache */
    VEC(SavedTarget) targets;
} SavedModule;

Bytes encode_module(Ctx *cx, const SavedModule *saved);
/* Fails on one that is damaged. The result keeps nothing of `file`. */
SavedModule decode_module(Ctx *cx, Bytes file);
