#include "api/json.h"

void expect_json(Ctx *cx, bool succeeded)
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

const char *json_text(Ctx *cx, const json_t *json)
{
    size_t size = json_dumpb(json, NULL, 0, JSON_SORT_KEYS);
    char *text = ctx_alloc(cx, size + 1, 1);
    expect_json(cx, size && json_dumpb(json, text, size, JSON_SORT_KEYS) == size);
    return text;
}

char *export_json(Ctx *cx, const json_t *json)
{
    char *text = json_dumps(json, JSON_INDENT(2));
    expect_json(cx, text);
    return text;
}
