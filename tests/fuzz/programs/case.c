#include "case.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void print_data(Ctx *cx, Text *text, const char *key, DataList list)
{
    EACH (data, list) {
        text_printf(cx, text, "# %s %s %s +%d", key, data->name, type_name(data->type).text, data->offset);
        EACH (value, data->values) {
            if (is_float(data->type))
                text_printf(cx, text, " %.*g", data->type.scalar == SCALAR_F64 ? 17 : 9, value->real);
            else
                text_printf(cx, text, is_signed(data->type) ? " %" PRId64 : " %" PRIu64, value->integer);
        }
        text_printf(cx, text, "\n");
    }
}

const char *case_text(Ctx *cx, const Case *c)
{
    Text text = {0};
    text_printf(cx, &text, "# target %s%s%s%s\n", c->target, c->settings_are_constants ? " constants" : "",
                c->is_exact ? " exact" : "", c->makes_machine_code ? " machine_code" : "");
    if (c->choice)
        text_printf(cx, &text, "# choose %s\n", c->choice);
    print_data(cx, &text, "set", c->settings);
    print_data(cx, &text, "in", c->inputs);
    print_data(cx, &text, "out", c->results);
    text_printf(cx, &text, "%s%s", c->source, c->trace ? c->trace : "");
    return text.at;
}

static Data parse_data(Ctx *cx, char *rest)
{
    Data data = {.name = strsep(&rest, " ")};
    if (!parse_type(strsep(&rest, " "), &data.type))
        fail(cx, NO_LOC, "'%s' has no type", data.name);
    data.offset = (int)strtol(strsep(&rest, " "), NULL, 10);
    while (rest) {
        const char *word = strsep(&rest, " ");
        if (is_float(data.type))
            PUSH(cx, &data.values, (Value){.real = round_float(data.type, strtod(word, NULL))});
        else
            PUSH(cx, &data.values, (Value){.integer = (int64_t)strtoull(word, NULL, 10)});
    }
    return data;
}

/* Other comments are for people. */
static void parse_comment(Ctx *cx, Case *c, char *rest)
{
    const char *key = strsep(&rest, " ");
    if (!rest)
        return;
    if (strcmp(key, "target") == 0) {
        c->settings_are_constants = strstr(rest, "constants");
        c->is_exact = strstr(rest, "exact");
        c->makes_machine_code = strstr(rest, "machine_code");
        c->target = strsep(&rest, " ");
    } else if (strcmp(key, "choose") == 0) {
        c->choice = rest;
    } else if (strcmp(key, "refused") == 0) {
        c->refusal = rest;
    } else if (strcmp(key, "set") == 0) {
        PUSH(cx, &c->settings, parse_data(cx, rest));
    } else if (strcmp(key, "in") == 0) {
        PUSH(cx, &c->inputs, parse_data(cx, rest));
    } else if (strcmp(key, "out") == 0) {
        PUSH(cx, &c->results, parse_data(cx, rest));
    }
}

Case parse_case(Ctx *cx, const char *text)
{
    char *rest = ctx_copy(cx, text, strlen(text) + 1, 1);
    Case c = {0};
    while (rest && strncmp(rest, "# ", 2) == 0)
        parse_comment(cx, &c, strsep(&rest, "\n") + 2);
    if (!rest || !c.target)
        fail(cx, NO_LOC, "a case needs a target and a function");
    c.source = rest;
    char *trace = strstr(rest, "\ndef apply_trace");
    if (trace) {
        *trace = '\0';
        c.trace = trace + 1;
    }
    return c;
}
