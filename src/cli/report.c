#include "report.h"

#include <stdio.h>

const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

long long number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* Blocks' names are the user's, and may hold a terminal's control codes. */
void print_field(const char *key, const char *text)
{
    if (!text)
        return;
    printf("  %-13s ", key);
    for (; *text; text++)
        putchar((unsigned char)*text < ' ' ? '?' : *text);
    putchar('\n');
}
