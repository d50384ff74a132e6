#include "ir/script/operators.h"

#include "base/ctx.h"

#include <string.h>

static const Operator operators[] = {
    {"or", BINDS_OR, OP_OR, false},           {"and", BINDS_AND, OP_AND, false},
    {"==", BINDS_COMPARISON, OP_EQ, false},   {"!=", BINDS_COMPARISON, OP_NE, false},
    {"<", BINDS_COMPARISON, OP_LT, false},    {"<=", BINDS_COMPARISON, OP_LE, false},
    {">", BINDS_COMPARISON, OP_LT, true},     {">=", BINDS_COMPARISON, OP_LE, true},
    {"|", BINDS_BIT_OR, OP_BIT_OR, false},    {"^", BINDS_BIT_XOR, OP_BIT_XOR, false},
    {"&", BINDS_BIT_AND, OP_BIT_AND, false},  {"<<", BINDS_SHIFT, OP_SHL, false},
    {">>", BINDS_SHIFT, OP_SHR, false},       {"+", BINDS_SUM, OP_ADD, false},
    {"-", BINDS_SUM, OP_SUB, false},          {"*", BINDS_PRODUCT, OP_MUL, false},
    {"/", BINDS_PRODUCT, OP_DIV, false},      {"//", BINDS_PRODUCT, OP_FLOORDIV, false},
    {"%", BINDS_PRODUCT, OP_FLOORMOD, false}, {"**", BINDS_POWER, OP_POW, false},
};

const Operator *operator_of(Op op)
{
    for (int i = 0; i < COUNT_OF(operators); i++)
        if (operators[i].op == op)
            return &operators[i];
    return NULL;
}

const Operator *operator_spelled(const char *text, size_t length)
{
    for (const Operator *infix = operators; infix < operators + COUNT_OF(operators); infix++)
        if (infix->text[0] == text[0] && strlen(infix->text) == length && memcmp(infix->text, text, length) == 0)
            return infix;
    return NULL;
}
