#include "base/containers.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

void *vec_grow(Ctx *cx, void *items, int count, int *capacity, size_t size)
{
    if (count > INT_MAX / 2)
        fail(cx, NO_LOC, "out of memory (a list has %d items)", count);
    int larger = count < 2 ? 4 : count * 2;
    void *grown = ctx_alloc(cx, (size_t)larger, size);
    if (count)
        memcpy(grown, items, (size_t)count * size);
    *capacity = larger;
    return grown;
}

/* A slot holds one more than its entry's position, or 0. */
static int *find_slot(const Map *map, const void *key)
{
    uint32_t mask = (uint32_t)map->slot_count - 1;
    uint32_t at = (uint32_t)(((uint64_t)(uintptr_t)key * 0x9E3779B97F4A7C15U) >> 32);
    for (;; at++) {
        int *slot = &map->slots[at & mask];
        if (!*slot || map->entries.at[*slot - 1].key == key)
            return slot;
    }
}

void *map_get(const Map *map, const void *key)
{
    int slot = map->slot_count ? *find_slot(map, key) : 0;
    return slot ? (void *)map->entries.at[slot - 1].value : NULL;
}

void map_put(Ctx *cx, Map *map, const void *key, const void *value)
{
    if (map->entries.count * 2 >= map->slot_count) {
        int larger = map->slot_count ? map->slot_count * 2 : 8;
        map->slots = NEW_ARRAY(cx, int, larger);
        map->slot_count = larger;
        for (int i = 0; i < map->entries.count; i++)
            *find_slot(map, map->entries.at[i].key) = i + 1;
    }
    int *slot = find_slot(map, key);
    if (*slot) {
        map->entries.at[*slot - 1].value = value;
        return;
    }
    PUSH(cx, &map->entries, (MapEntry){key, value});
    *slot = map->entries.count;
}

void map_put_all(Ctx *cx, Map *map, const Map *more)
{
    EACH (entry, more->entries)
        map_put(cx, map, entry->key, entry->value);
}

/* Returns the place for `length` more bytes and a NUL. */
static char *extend(Ctx *cx, Text *text, size_t length)
{
    size_t needed = (size_t)text->count + length + 1;
    if (needed > INT_MAX / 2)
        fail(cx, NO_LOC, "out of memory (a text has %zu bytes)", needed);
    if (needed > (size_t)text->capacity) {
        char *grown = ctx_alloc(cx, needed, 2);
        if (text->count)
            memcpy(grown, text->at, (size_t)text->count);
        text->at = grown;
        text->capacity = (int)needed * 2;
    }
    char *place = text->at + text->count;
    text->count += (int)length;
    place[length] = '\0';
    return place;
}

void text_append(Ctx *cx, Text *text, const char *bytes, size_t length)
{
    char *place = extend(cx, text, length);
    if (length)
        memcpy(place, bytes, length);
}

void text_vprintf(Ctx *cx, Text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    size_t length = (size_t)vsnprintf(NULL, 0, format, again);
    va_end(again);
    vsnprintf(extend(cx, text, length), length + 1, format, arguments);
}

void text_printf(Ctx *cx, Text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(cx, text, format, arguments);
    va_end(arguments);
}

const char *format_text(Ctx *cx, const char *format, ...)
{
    Text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(cx, &text, format, arguments);
    va_end(arguments);
    return text.at;
}
