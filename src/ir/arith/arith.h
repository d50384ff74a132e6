/* What can be known of integer expressions: bounds, divisibility, a normal form, and proofs.
 * int64 index arithmetic is taken to stay so far from the type's limits that regrouping it does not overflow. */
#pragma once

#include "ir/stmt.h"

/* Both ends are included. INT64_MIN and INT64_MAX stand for no bound. */
typedef struct {
    int64_t low, high;
} Interval;

/* The facts that hold at one place in a program. A divisor is taken not to be 0. */
typedef struct Analyzer Analyzer;

/* With a function, it knows that the extents of the parameters are not negative. `func` may be NULL. */
Analyzer *new_analyzer(Ctx *cx, const Func *func);

/* A copy that bounds each term of a sum on its own. It knows less, and is many times faster where sizes are symbolic.
 */
Analyzer *hasty_copy(const Analyzer *an);

/* Facts are a stack: forget_since drops those that were added after the mark. */
int facts_mark(const Analyzer *an);
void forget_since(Analyzer *an, int mark);
/* min <= var < min + extent, where both may be symbolic. It hides what was known of `var`. */
void assume_range(Analyzer *an, Expr var, Expr min, Expr extent);
/* The variable has the bounds and the divisor of `value`, and is not replaced by it. */
void assume_like(Analyzer *an, Expr var, Expr value);
/* Clauses that read memory are ignored, since memory changes. */
void assume(Analyzer *an, Expr condition);
/* What holds in the body of a FOR, IF, LET or BLOCK; nothing for other statements. */
void assume_inside(Analyzer *an, Stmt s);

/* Over all lanes. */
Interval bounds(Analyzer *an, Expr e);
/* The largest number that is known to divide `e`; 0 if `e` is 0. */
int64_t known_divisor(Analyzer *an, Expr e);
/* False means "not known". */
bool prove(Analyzer *an, Expr condition);
bool prove_equal(Analyzer *an, Expr a, Expr b);

/* Index arithmetic comes out as a sum of terms in a fixed order with the constant added last, so that sums which differ
 * by a constant share their other operand. Floating-point arithmetic is left as it is. */
Expr simplify(Analyzer *an, Expr e);
/* Also drops dead branches and empty statements, inlines the LETs of index arithmetic, and replaces serial, unrolled
 * and vectorized loops of one iteration by their bodies, unless they have attributes or are in a TILE_COPY or TILE_MMA.
 */
Stmt simplify_stmt(Analyzer *an, Stmt s);

/* A scalar integer expression as constant + sum of coefficient * atom. No atom is a sum, a constant or a multiple. */
typedef struct {
    Expr atom;
    int64_t coefficient;
} Term;

typedef struct {
    DType type;
    VEC(Term) terms;
    int64_t constant;
    bool is_lost; /* it grew too large to hold; never set in what as_sum returns */
} Sum;

/* Only regroups: simplify first. */
Sum as_sum(Ctx *cx, Expr e);
Expr sum_expr(Ctx *cx, Sum sum);
