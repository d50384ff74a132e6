/* Compiled modules, kept between processes. Whatever goes wrong with the cache is a miss. */
#pragma once

#include "api/saved.h"

/* Where one module is, or would be. A zeroed one is not cached. */
typedef struct {
    const char *path;
    uint8_t key[16];
} CachePlace;

/* The key covers this build of tirc and what `options` say of the code. */
CachePlace find_cache_place(Ctx *cx, Bytes source, const tirc_compile_options *options, const Target *target);
/* For whatever else affects the code. It must come before the lookup. */
void add_to_key(CachePlace *place, const void *bytes, size_t size);

/* These two never fail. What is found is in the context's memory, and has one target. */
bool look_up_module(Ctx *cx, const CachePlace *place, SavedModule *found);
void store_module(const CachePlace *place, SavedModule saved);
