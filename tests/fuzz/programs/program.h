/* A random function while it is being written. Wherever there is a choice, a roll of 0 takes the simplest. */
#pragma once

#include "generate.h"

typedef struct {
    const char *text;
    int64_t value; /* in this case's call */
} Extent;
typedef VEC(Extent) Extents;

/* It counts from 0. */
typedef struct {
    const char *name;
    Extent extent;
} Iterator;
typedef VEC(Iterator) Iterators;

typedef struct {
    const char *name;
    DType type;
    Extents shape;
    bool is_param, is_read, is_written;
    bool is_kept_inside; /* not a parameter by chance */
    bool is_partial;     /* it was written under a test that has ended */
    const char *latest;  /* while its loop is still filling it, the element that was just written */
    int open_loops;      /* so many of its first dimensions follow loops that are still filling it */
} Tensor;

typedef struct {
    const char *text;
    DType type;
} Local;

typedef struct {
    Ctx *cx;
    Dice *dice;
    Case c;
    uint32_t traits;
    bool is_wild;      /* its inputs have NaN, infinities, subnormals and each type's limits */
    bool has_schedule; /* so its stages are mostly ones that a trace can work on */
    bool binds_loops;  /* in the source, which then has no trace */
    bool is_irregular; /* its sizes and terms are small, and its effort goes into unusual nests and steps */
    bool is_crowded;   /* then its rarer quirks come twice as often, and so meet one another */
    DType usual_type;
    Extents extents, last_space;
    VEC(Tensor *) tensors;
    Tensor *overwritten; /* an input that the stage may take for its result, or NULL */
    int names;
    struct {
        bool exists, is_transposed;
        int position; /* among the blocks */
    } matmul;         /* one that a trace can give to the tensor cores */

    Text body;
    int depth;
    int conditions;      /* the guards, and the loops that may be empty, that may leave a part of a result unwritten */
    Iterators outer;     /* the loops around whole stages */
    Iterators iterators; /* those that expressions may use */
    VEC(Local) locals;
} Program;

/* program.c */
bool one_in(Program *p, int times);
/* The same, but only in an irregular function. */
bool is_quirky(Program *p, int times);
void note_trait(Program *p, Trait trait, bool applies);
const char *fresh_name(Program *p, const char *stem);
void write_line(Program *p, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same, and what follows is indented. */
#define OPEN_SUITE(p, ...) (write_line(p, __VA_ARGS__), (p)->depth++)
DType any_type(Program *p);
Tensor *add_tensor(Program *p, const char *stem, DType type, Extents shape);
/* A symbolic size or scalar parameter. */
const char *add_setting(Program *p, const char *stem, DType type, Value value);
Extent fixed_extent(Program *p, int64_t value);
/* A constant or a new symbolic size. */
Extent extent_of(Program *p, int64_t value);
int64_t volume(Extents shape);

/* values.c */
typedef enum { SMALL_VALUES, ORDINARY_VALUES, SOME_SPECIAL_VALUES, SPECIAL_VALUES, FLAVOR_COUNT } Flavor;
Value any_value(Dice *dice, DType type, Flavor flavor);
const char *constant_text(Ctx *cx, DType type, Value value);

/* loads.c */
/* An element of an earlier result or of a new input, as `type`. An input has that type if `keeps_type`. */
const char *any_load(Program *p, DType type, bool keeps_type);
const char *load_from(Program *p, Tensor *tensor, DType type);
/* An index below `extent`. It may need a test, which is then added to `guard`. */
const char *any_index(Program *p, Extent extent, Text *guard);

/* expressions.c */
/* It depends on a load, so its arithmetic may wrap. */
const char *data_expression(Program *p, DType type, int depth);
/* A small integer that depends only on iterators and sizes. */
const char *index_expression(Program *p, int depth);
const char *any_condition(Program *p, int depth);
/* A field of a word of a new input, picked by an iterator. */
const char *packed_field(Program *p, DType type);
const char *any_constant(Program *p, DType type);
const char *converted(Program *p, const char *text, DType from, DType to);

/* stages.c */
enum { ITERATIONS = 20000 }; /* of a usual stage */
void write_stages(Program *p);
bool uses_block(Program *p);
const char *any_term(Program *p, DType type);
/* element = so_far combined with a new term */
void write_update(Program *p, DType type, const char *element, const char *so_far);

/* updates.c */
/* There must be one. */
Tensor *any_tensor(Program *p);
void write_in_place(Program *p);
void write_parts(Program *p);

/* layers.c */
void write_layer(Program *p);

/* schedules.c */
const char *any_trace(Program *p);

/* tensor_cores.c */
struct Session;
void use_tensor_cores(Program *p, struct Session *session);
