#include "report.h"

#include "fatal.h"

#include <tirc/tirc.h>

json_t *take_json(char *text)
{
    json_t *json = allocated(json_loads(text, 0, NULL));
    tirc_free(text);
    return json;
}

void add_member(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) != 0)
        refuse(NULL, "cannot write the report as JSON");
}

const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

long long number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

void print_inert(FILE *file, const char *text)
{
    for (; *text; text++)
        fputc((unsigned char)*text < ' ' ? '?' : *text, file);
}

void print_field(const char *key, const char *text)
{
    if (!text)
        return;
    printf("  %-13s ", key);
    print_inert(stdout, text);
    putchar('\n');
}
