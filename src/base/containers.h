/* Containers on the context's memory. Zeroed ones are empty, and none needs freeing. */
#pragma once

#include "base/ctx.h"

#define VEC(Type)            \
    struct {                 \
        Type *at;            \
        int count, capacity; \
    }

void *vec_grow(Ctx *cx, void *items, int count, int *capacity, size_t size) __attribute__((returns_nonnull));

/* The item is computed first, so computing it may push to the same vector. */
#define PUSH(cx, vec, ...)                                                                                   \
    do {                                                                                                     \
        __typeof__(*(vec)->at) pushed_ = __VA_ARGS__;                                                        \
        if ((vec)->count >= (vec)->capacity)                                                                 \
            (vec)->at = vec_grow(cx, (void *)(vec)->at, (vec)->count, &(vec)->capacity, sizeof(*(vec)->at)); \
        (vec)->at[(vec)->count++] = pushed_;                                                                 \
    } while (0)

#define LAST(vec) ((vec).at[(vec).count - 1])

/* `item` points to each element in turn. `vec` is evaluated more than once. */
// NOLINTBEGIN(bugprone-macro-parentheses): item is a declarator
#define EACH(item, vec)                                                                                              \
    for (__typeof__(*(vec).at) *item = (vec).at, *item##_end = item ? item + (vec).count : item; item != item##_end; \
         item++)
// NOLINTEND(bugprone-macro-parentheses)

/* Pointer to pointer. `entries` is in order of insertion, so output never depends on addresses. */
typedef struct {
    const void *key, *value;
} MapEntry;

typedef struct {
    VEC(MapEntry) entries;
    int *slots;
    int slot_count;
} Map;

/* NULL if absent. Putting NULL is how an entry is removed. */
void *map_get(const Map *map, const void *key);
void map_put(Ctx *cx, Map *map, const void *key, const void *value);
void map_put_all(Ctx *cx, Map *map, const Map *more);

/* A growing string; `at` is NUL-terminated once anything was appended. */
typedef VEC(char) Text;

void text_append(Ctx *cx, Text *text, const char *bytes, size_t length);
void text_printf(Ctx *cx, Text *text, const char *format, ...) PRINTF_LIKE(3, 4);
void text_vprintf(Ctx *cx, Text *text, const char *format, va_list arguments) PRINTF_LIKE(3, 0);
const char *format_text(Ctx *cx, const char *format, ...) PRINTF_LIKE(2, 3);

typedef struct {
    const char *at;
    size_t size;
} Bytes;
