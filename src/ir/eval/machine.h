/* Runs a plain function as lists of steps that read and write fixed slots. */
#pragma once

#include "ir/eval/plain.h"
#include "ir/eval/storage.h"

enum { MAX_THREAD_LEVELS = AXIS_COUNT };

/* Where a run is. */
typedef struct {
    /* The thread loops around, outermost first. A stamp from one's `loop` up to its `iteration` is another thread's. */
    struct {
        Stamp loop, iteration;
    } levels[MAX_THREAD_LEVELS];
    int depth;
    Stamp own_since;
    Number doubt; /* not exact under a condition that the device may have decided either way */
} Position;

typedef struct {
    Ctx *cx;
    Plain plain;
    bool is_exact; /* floats are rounded to their types, rather than given an error */
    Format formats[SCALAR_COUNT];
    const Value *decoded[SCALAR_COUNT]; /* every value of a type of up to 16 bits */
    VEC(Storage *) storages;            /* by number */
    Map latest;                         /* buffer to its latest storage */
    Position at;
    Stamp clock;
    int64_t work; /* loop iterations so far */
} Machine;

typedef struct Step Step;
typedef VEC(Step) Steps;
typedef void Run(Machine *m, const Step *step);

/* One index, as the sum of a part that is computed in an outer loop and one that is not. */
typedef struct {
    const Number *outer, *inner;
    int64_t extent, stride;
} Index;

typedef struct {
    Loc loc;
    VEC(Index) indices;
    unsigned reduced_levels; /* a bit for each thread loop across which this is a reduction */
} Access;

struct Step {
    Run *run;
    Number *out;
    const Number *in[3];
    const Format *format;
    union {
        struct {
            Op op;
            const Format *from; /* of a cast */
            Loc loc;
        };
        /* The offset is in[0], which is negative after a bad index, plus this index. A store's value is in[1]. */
        struct {
            Index index;
            Storage *storage;
            const Access *access;
            const Value *decoded;
            const Step *addition; /* of `out`, which is given the old value, and in[1] */
            bool is_watched;      /* another thread may touch the same element */
        };
        struct {
            Steps body, otherwise;
            Loc header;
        };
    };
};

Machine *new_machine(Ctx *cx, const Func *func, Call call, bool is_exact);
/* A new storage for the buffer, which follows its latest one. `writer` holds the stores to it. */
Storage *add_storage(Machine *m, Buffer buffer, Stmt writer);
/* The t of a store X[i] = X[i] + t, or NULL. */
Expr added_term(const Machine *m, Stmt s);
/* Whether sums of this type keep a tally. */
bool keeps_tally(const Machine *m, DType type);
/* Runs all of the function. */
void run_whole(Machine *m);
/* Fails if the element came from memory that was never written. */
Number output_number(const Machine *m, const Storage *storage, const Cell *cell, int64_t offset);
_Noreturn void fail_unwritten(const Machine *m, Number x, Loc loc, const char *use);

/* Uses each buffer's latest storage. The caller sets `slots`, one for each of `vars`, before each run. */
Steps compile_steps(Machine *m, Stmt s, Exprs vars, Number *slots);

static inline void run_steps(Machine *m, Steps steps)
{
    for (int i = 0; i < steps.count; i++)
        steps.at[i].run(m, &steps.at[i]);
}

static inline int64_t index_value(Index index)
{
    return (int64_t)((uint64_t)index.outer->value.integer + (uint64_t)index.inner->value.integer);
}

/* Negative if an index is out of bounds or not exact. */
static inline int64_t offset_of(const Step *step)
{
    int64_t base = step->in[0]->value.integer, index = index_value(step->index);
    if (base < 0 || (uint64_t)index >= (uint64_t)step->index.extent ||
        step->index.inner->error + step->index.outer->error != 0)
        return -1;
    return base + index * step->index.stride;
}

/* arithmetic.c */
Run *operation_step(const Machine *m, Op op, DType type, bool in_reduction);
/* NULL if the cast changes nothing. */
Run *cast_step(DType to, DType from);
Run run_reinterpret;

/* access.c */
Run *load_step(Machine *m, Step *step);
Run load_cell, run_index, run_store, run_allocate;
/* These add in[1] to an element: the first keeps a tally of the sum, and the second runs the step's `addition`. */
Run run_accumulate, run_update;
/* Loads a narrow sum as a term of another, whose roundings are independent of its own. Its squares go to out[1], for
 * run_accumulate's in[2]. */
Run load_partial_sum;

/* products.c. A faster way to run a serial loop of constant extent that only sums products into one element, or NULL.
 */
Run *product_loop_step(const Machine *m, const Step *loop);

/* weights.c. Gives the weights of each attention that has a 16-bit result the error of a rounding to that type, where
 * they meet the values. */
Stmt allow_rounded_weights(Machine *m, Stmt body);

/* control.c */
Run run_loop, run_thread_loop, run_while, run_branch, run_select;
