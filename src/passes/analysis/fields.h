/* Recognises the small integers that quantized data packs into words, however the source takes them out. */
#pragma once

#include "passes/kernel.h"

/* The unsigned number ((word >> offset) & (2^bits - 1)) ^ flipped. */
typedef struct {
    Expr word; /* uint32 */
    int offset, bits;
    uint32_t flipped;
} BitField;

/* field + constant - zero. A signed field is an unsigned one with its top bit flipped, and a constant. */
typedef struct {
    BitField field;
    int64_t constant;
    Expr zero; /* NULL, or an integer, which may be held in a float */
    Interval zero_range;
} Quantized;

/* Whether the scalar's value is exactly such a number, of at most 8 bits. */
bool read_quantized(Kernel *k, Expr e, Quantized *number);
/* All the bits of a scalar of at most 4 bytes, in the word that it shares with its neighbours in registers. */
BitField field_in_word(Kernel *k, Expr e);
