#include "api/json.h"

#include "api/entry.h"

static void expect_json(Ctx *cx, bool succeeded)
{
    if (!succeeded)
        fail(cx, NO_LOC, "cannot write JSON: memory ran out, or a name is not UTF-8");
}

json_t *append(Ctx *cx, json_t *array, json_t *item)
{
    expect_json(cx, json_array_append_new(array, item) == 0);
    return item;
}

json_t *set_member(Ctx *cx, json_t *object, const char *key, json_t *value)
{
    expect_json(cx, json_object_set_new(object, key, value) == 0);
    return value;
}

static void release_json(void *json)
{
    json_decref(json);
}

json_t *keep_json(Ctx *cx, json_t *json)
{
    expect_json(cx, json);
    defer(cx, release_json, json);
    return json;
}

/* json_dumps leaves out a key for which its buffer cannot grow, and reports nothing. */
static Bytes dumped(Ctx *cx, const json_t *json, size_t flags)
{
    size_t size = json_dumpb(json, NULL, 0, flags);
    char *text = ctx_alloc(cx, size + 1, 1);
    expect_json(cx, size && json_dumpb(json, text, size, flags) == size);
    return (Bytes){text, size};
}

const char *json_text(Ctx *cx, const json_t *json)
{
    return dumped(cx, json, JSON_SORT_KEYS).at;
}

char *export_json(Ctx *cx, const json_t *json)
{
    return export_bytes(cx, dumped(cx, json, JSON_INDENT(2)));
}
