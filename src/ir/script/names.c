#include "ir/script/names.h"

#include <string.h>

typedef struct Interned {
    const struct Interned *next;
    size_t length;
    char text[];
} Interned;

static const void *hash_key(const char *text, size_t length)
{
    uintptr_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)text[i]) * 0x100000001b3U;
    return (const void *)(hash | 1U); // NOLINT(performance-no-int-to-ptr): a key is only compared
}

const char *intern_bytes(Ctx *cx, NameTable *table, const char *text, size_t length)
{
    const void *key = hash_key(text, length);
    const Interned *first = map_get(&table->by_hash, key);
    for (const Interned *known = first; known; known = known->next)
        if (known->length == length && memcmp(known->text, text, length) == 0)
            return known->text;
    Interned *added = ctx_alloc(cx, 1, sizeof(Interned) + length + 1);
    added->next = first;
    added->length = length;
    memcpy(added->text, text, length);
    map_put(cx, &table->by_hash, key, added);
    return added->text;
}

const char *intern_name(Ctx *cx, NameTable *table, const char *text)
{
    return intern_bytes(cx, table, text, strlen(text));
}

bool same_text(const char *a, const char *b)
{
    return a[0] == b[0] && strcmp(a, b) == 0;
}

const char *after_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

int word_position(const char *words, const char *word)
{
    for (int position = 0; *words; position++) {
        const char *rest = word;
        for (; *rest && *rest != ' ' && *words == *rest; rest++)
            words++;
        if (!*rest && (*words == ' ' || !*words))
            return position;
        while (*words && *words != ' ')
            words++;
        words += *words == ' ';
    }
    return -1;
}

bool has_word(const char *words, const char *word)
{
    return word_position(words, word) >= 0;
}

void scoped_put(Ctx *cx, ScopedMap *map, const void *key, const void *value)
{
    PUSH(cx, &map->hidden, (MapEntry){key, map_get(&map->current, key)});
    map_put(cx, &map->current, key, value);
}

void scoped_unwind(Ctx *cx, ScopedMap *map, int mark)
{
    for (; map->hidden.count > mark; map->hidden.count--)
        map_put(cx, &map->current, LAST(map->hidden).key, LAST(map->hidden).value);
}
