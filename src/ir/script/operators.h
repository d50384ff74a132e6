/* Python's infix operators, for the parser and the printer. */
#pragma once

#include "ir/ops.h"

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    BINDS_LAMBDA,
    BINDS_OR,
    BINDS_AND,
    BINDS_NOT,
    BINDS_COMPARISON,
    BINDS_BIT_OR,
    BINDS_BIT_XOR,
    BINDS_BIT_AND,
    BINDS_SHIFT,
    BINDS_SUM,
    BINDS_PRODUCT,
    BINDS_UNARY,
    BINDS_POWER,
} Precedence;

typedef struct {
    const char *text;
    Precedence precedence;
    Op op;
    bool swaps; /* a > b is b < a */
} Operator;

/* NULL if the operation has no infix spelling. */
const Operator *operator_of(Op op);
/* NULL if no operator is spelled so. */
const Operator *operator_spelled(const char *text, size_t length);
