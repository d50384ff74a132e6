/* For printing the library's JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Frees the text, which is from the library. */
json_t *take_json(char *text);
/* Takes over the value. */
void add_member(json_t *object, const char *key, json_t *value);

const char *text_at(const json_t *object, const char *key);
long long number_at(const json_t *object, const char *key);
/* Names and strings are the user's, and may hold a terminal's control codes. Those become question marks. */
void print_inert(FILE *file, const char *text);
/* One indented line, unless `text` is NULL. */
void print_field(const char *key, const char *text);
