/* Binding the arguments of one call to a plan: the symbols' values follow, and what the kernels cannot take is refused.
 */
#pragma once

#include "runtime/device.h"

enum { MAX_PARAM_RANK = 16 };

typedef enum { GIVEN_NOTHING, GIVEN_TENSOR, GIVEN_POINTER, GIVEN_INTEGER, GIVEN_UNSIGNED, GIVEN_REAL } Given;

/* What binding finds out about a buffer. */
typedef struct {
    int64_t bytes;       /* that it spans */
    bool is_copied;      /* it is less aligned than the kernels need */
    int64_t copy_offset; /* in the workspace, once that is laid out */
} BufferUse;

typedef struct {
    Given kind;
    int rank; /* of a tensor, as are its type, shape and strides */
    DType type;
    const int64_t *shape, *strides; /* NULL strides are compact row-major */
    union {
        DeviceAddress address;
        int64_t integer; /* also the bits of GIVEN_UNSIGNED */
        double real;
    };
    BufferUse use;
} Argument;

typedef struct Prepared Prepared;

/* Meant for the stack, and not to be copied: a call of ordinary size takes all of its memory from `scratch`. */
typedef struct {
    const Plan *plan;
    Argument *args; /* one for each parameter */
    int64_t *symbols;
    const char **sources;    /* for each symbol, what gave its value; NULL while it has none */
    DeviceAddress workspace; /* the caller's, or 0 */
    uint64_t workspace_bytes;
    const Prepared *prepared; /* may be NULL */
    bool is_preparing;        /* only the preparations run */
    bool is_complete;
    size_t scratch_used;
    uint64_t scratch[2048];
} Binding;

/* Starts with nothing given. Then fill in `args`, bind any settings, and finish with bind_call or bind_sizes. */
void begin_binding(Ctx *cx, Binding *binding, const Plan *plan);
void bind_setting(Ctx *cx, Binding *binding, const char *name, const Argument *value);
/* Checks all that a launch relies on. */
void bind_call(Ctx *cx, Binding *binding);
/* The one part of that which depends on more of an address than its alignment. */
void check_overlaps(Ctx *cx, const Binding *binding);
/* For questions about a call whose data does not exist yet: anything may be missing, a tensor without strides gives
 * only its shape, and strides that nothing gives are made compact. */
void bind_sizes(Ctx *cx, Binding *binding);
/* The same, but the buffers that are given have data. */
void bind_given_buffers(Ctx *cx, Binding *binding);

/* Zeroed memory, aligned to 8 bytes, that lives as long as the binding and the context both do. */
void *binding_alloc(Ctx *cx, Binding *binding, int count, size_t size) __attribute__((returns_nonnull));
bool is_known_in_call(const Binding *binding, const Formula *formula);
/* Fails if the formula has a symbol that nothing gave. */
int64_t formula_in_call(Ctx *cx, const Binding *binding, const Formula *formula);

/* A number as the value of the symbol. Fails if its type cannot hold it. */
int64_t symbol_value(Ctx *cx, PlanSymbol symbol, const Argument *number);

typedef struct {
    int rank, element_bytes;
    int64_t shape[MAX_PARAM_RANK], strides[MAX_PARAM_RANK]; /* in elements */
    int64_t bytes;                                          /* from the first element through the last */
} BufferLayout;

void find_layout(Ctx *cx, const Binding *binding, int param, BufferLayout *layout);
