/* The evaluator: the meaning of block form, computed serially on the host. */
#pragma once

#include "ir/stmt.h"

/* One call of a function. The arguments have been checked against its parameters. */
typedef struct {
    void **buffers;   /* host memory for each parameter, laid out as declared; unused for a scalar */
    Value *scalars;   /* for each parameter; unused for a buffer */
    int64_t *symbols; /* for each of the function's symbols */
} Call;

/* NULL, or why the function has no serial meaning (explicit thread operations, per-thread buffers), and where. */
const char *why_no_serial_meaning(Ctx *cx, const Func *func, Loc *loc);
/* Some such reasons show only in a run, which then fails. Whether the last failure was of that kind. */
bool declined_to_judge(const Ctx *cx);

/* Runs it in place, rounding as its types say. Fails on an access out of bounds and on undefined arithmetic. */
void evaluate_func(Ctx *cx, const Func *func, Call call);

typedef struct {
    int64_t checked, total; /* output elements; fewer are checked if that was a sample */
    int64_t wrong;
    double worst_ratio;      /* the largest error, over the error that was allowed there */
    const char *first_wrong; /* for people: the buffer, the indices, both values and the error allowed */
} Verdict;

/* Judges `results`, the parameters' memory after some device ran `before`, against the evaluator accumulating in
 * float64. The error allowed follows from the declared types, the reductions' lengths and the terms' magnitudes. */
Verdict check_results(Ctx *cx, const Func *func, Call before, void *const *results);

/* The same in two steps, to judge many results of one call for the price of one. `before` must stay as it is. */
typedef struct Reference Reference;
const Reference *make_reference(Ctx *cx, const Func *func, Call before);
/* `accepted` is NULL, or results that have passed. What a sample leaves out must then be near to those. */
Verdict judge_results(const Reference *reference, void *const *results, void *const *accepted);

/* Fills a buffer parameter with seeded random data that suits its use: values that serve as indices are in range. Fails
 * if that range cannot be known. */
void fill_random(Ctx *cx, const Func *func, Call call, int param, uint64_t seed);
