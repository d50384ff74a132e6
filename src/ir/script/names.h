/* Names as pointers, and what they stand for in nested scopes. */
#pragma once

#include "base/containers.h"

typedef struct {
    Map by_hash;
} NameTable;

/* Equal texts give one pointer, so a name can be the key of a Map. */
const char *intern_bytes(Ctx *cx, NameTable *table, const char *text, size_t length);
const char *intern_name(Ctx *cx, NameTable *table, const char *text);

bool same_text(const char *a, const char *b);
/* What follows the prefix, or NULL if the text does not start with it. */
const char *after_prefix(const char *text, const char *prefix);
/* The word's position in a list that single spaces separate, or -1. */
int word_position(const char *words, const char *word);
bool has_word(const char *words, const char *word);

/* A map whose changes can be undone. Note `hidden.count` on entering a scope, and unwind to it on leaving. */
typedef struct {
    Map current;
    VEC(MapEntry) hidden;
} ScopedMap;

void scoped_put(Ctx *cx, ScopedMap *map, const void *key, const void *value);
void scoped_unwind(Ctx *cx, ScopedMap *map, int mark);
