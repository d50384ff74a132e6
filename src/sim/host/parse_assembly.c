#include "sim/host/assembly.h"

#include <stdlib.h>
#include <string.h>

static const char spaces[] = " \t\r\n";

/* Skips these characters, and comments. */
static const char *skip(const char *at, const char *characters)
{
    for (;;) {
        at += strspn(at, characters);
        if (strncmp(at, "//", 2) == 0)
            at += strcspn(at, "\n");
        else if (*at && strchr(spaces, *at))
            at++;
        else
            return at;
    }
}

static size_t word_length(const char *at)
{
    return strcspn(at, " \t\r\n,;[]{}+");
}

static bool read_variable(const char *at, int count, int *variable)
{
    char *end = NULL;
    long number = strtol(at + 1, &end, 10);
    *variable = (int)number;
    return end > at + 1 && end == at + word_length(at) && number >= 0 && number < count;
}

/* Returns where the statement ends, or NULL. */
static const char *read_terms(Ctx *cx, const char *at, int variables, Statement *statement)
{
    for (; *(at = skip(at, ",[]{}")) && *at != ';'; at += word_length(at)) {
        bool is_offset = *at == '+';
        at = skip(at + is_offset, "");
        char *end = NULL;
        Term term = {NOT_A_VARIABLE, strtoll(at, &end, 0), false};
        term.is_other = *at != '$' && (end == at || end != at + word_length(at));
        if (is_offset && term.is_other)
            return NULL;
        if (*at == '$' && (is_offset || !read_variable(at, variables, &term.variable)))
            return NULL;
        if (!is_offset)
            PUSH(cx, &statement->terms, term);
        else if (statement->terms.count)
            LAST(statement->terms).number = term.number;
    }
    return at;
}

static void read_constraints(Ctx *cx, const char *at, Assembly *assembly)
{
    while (*at) {
        if (*at == '=')
            assembly->outputs++;
        else if (*at != '~')
            PUSH(cx, &assembly->ties, *at >= '0' && *at <= '9' ? (int)strtol(at, NULL, 10) : NOT_A_VARIABLE);
        at += strcspn(at, ",");
        at += *at == ',';
    }
}

bool parse_assembly(Ctx *cx, LLVMValueRef callee, Assembly *assembly)
{
    size_t length = 0;
    *assembly = (Assembly){0};
    const char *text = LLVMGetInlineAsmConstraintString(callee, &length);
    read_constraints(cx, format_text(cx, "%.*s", (int)length, text), assembly);
    int variables = assembly->outputs + assembly->ties.count;
    text = LLVMGetInlineAsmAsmString(callee, &length);
    for (const char *at = format_text(cx, "%.*s", (int)length, text); *(at = skip(at, ";{}"));) {
        Statement statement = {.guard = NOT_A_VARIABLE};
        if (strncmp(at, "@$", 2) == 0) {
            if (!read_variable(at + 1, variables, &statement.guard))
                return false;
            at = skip(at + word_length(at), "");
        }
        length = word_length(at);
        statement.opcode = format_text(cx, "%.*s", (int)length, at);
        bool is_label = length && at[length - 1] == ':';
        at = is_label ? at + length : read_terms(cx, at + length, variables, &statement);
        if (!at)
            return false;
        PUSH(cx, &assembly->statements, statement);
    }
    return true;
}
