/* The encoding of saved modules, which docs/modules.md defines. One function both writes and reads each kind of record,
 * so the two cannot disagree. Writing changes nothing that it is given. */
#pragma once

#include "base/containers.h"
#include "base/dtype.h"

#include <limits.h>

typedef struct {
    Ctx *cx;
    bool is_reading;
    Text written;
    const uint8_t *next, *end; /* what is left of the innermost record */
    int depth;
    const void *subject; /* for the transfers' own use */
} Codec;

typedef void Transfer(Codec *codec, void *item);

/* A whole file: a header, then one record. What is read is in the context's memory. */
Bytes encode_file(Ctx *cx, Transfer *transfer, const void *item);
void decode_file(Ctx *cx, Bytes file, Transfer *transfer, void *item);

/* Fails unless the condition holds. `what` is that which is out of range. */
void expect_in_range(const Codec *codec, bool condition, const char *what);

/* Returns the value that was written or read. */
int64_t transfer_integer(Codec *codec, int64_t value, int64_t least, int64_t most, const char *what);
/* For an integer, an enumeration or a bool. */
#define TRANSFER(codec, field, least, most)                                   \
    do {                                                                      \
        int64_t value_ = transfer_integer(codec, field, least, most, #field); \
        if ((codec)->is_reading)                                              \
            (field) = (__typeof__(field))value_;                              \
    } while (0)

/* Bytes that are read have a NUL after them. */
void transfer_bytes(Codec *codec, Bytes *bytes);
void transfer_text(Codec *codec, const char **text);
void transfer_type(Codec *codec, DType *type);
void transfer_record(Codec *codec, Transfer *transfer, void *item);
/* While reading: passes over the rest of the record, whatever it holds. */
void skip_record(Codec *codec);
/* Calls `transfer` one level deeper. Fails beyond the depth that the stack can take. */
void transfer_nested(Codec *codec, Transfer *transfer, void *item);

/* A count, then a record for each item. `items` is the address of the pointer to the first. */
void transfer_list(Codec *codec, void *items, int *count, size_t size, Transfer *transfer);
#define TRANSFER_VEC(codec, vec, transfer) \
    transfer_list(codec, (void *)&(vec).at, &(vec).count, sizeof(*(vec).at), transfer)
/* For a list of `const char *`. */
void transfer_name(Codec *codec, void *name);
