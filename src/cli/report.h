/* For printing the library's JSON. */
#pragma once

#include <jansson.h>

const char *text_at(const json_t *object, const char *key);
long long number_at(const json_t *object, const char *key);
/* One indented line, unless `text` is NULL. */
void print_field(const char *key, const char *text);
