/* Jansson reports failure by NULL or by -1, and takes over a value even when it fails. */
#pragma once

#include "base/ctx.h"

#include <jansson.h>

/* Returns the item. */
json_t *append(Ctx *cx, json_t *array, json_t *item);
/* Returns the value. */
json_t *set_member(Ctx *cx, json_t *object, const char *key, json_t *value);
/* It lives as long as the context. */
json_t *keep_json(Ctx *cx, json_t *json);
/* On one line, with sorted keys. It lives as long as the context. */
const char *json_text(Ctx *cx, const json_t *json);
/* For the caller to own. */
char *export_json(Ctx *cx, const json_t *json);
