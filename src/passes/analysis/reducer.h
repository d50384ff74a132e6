/* Associative functions of tuples: applying them, and giving them what a reduction across threads needs. */
#pragma once

#include "passes/kernel.h"

/* The results for these operands, which are converted to the members' types. */
Exprs apply_reducer(Ctx *cx, const Reducer *reducer, Exprs left, Exprs right);
/* Stores them to the `targets`, which are loads, as if all at once. */
Stmt store_combined(Ctx *cx, const Reducer *reducer, Exprs targets, Exprs left, Exprs right);

/* Combines `values`, which are loads, with those of the thread whose rank differs by the power of two `distance`.
 * Neighbouring ranks are `lane_stride` lanes apart, and `members` is as for shuffle_xor. The lower rank is the left
 * operand, so that both get the same bits. */
Stmt combine_lanes(Ctx *cx, const Reducer *reducer, Exprs values, Expr rank, int64_t distance, int64_t lane_stride,
                   Expr members);

/* The same with one more member, a bool that is false in a tuple that holds nothing yet. It gives any reducer an
 * identity. */
Reducer with_presence(Ctx *cx, const Reducer *reducer);
/* The same with one more member, the int64 position in the serial order of the tuple that member `chooser` took. The
 * earlier tuple is always the left operand, so ties break as they do serially. That member's result is a select of its
 * operands. */
Reducer with_positions(Ctx *cx, const Reducer *reducer, int chooser);

/* NULL unless the operation is associative and commutative. */
Expr identity_of(Ctx *cx, Op op, DType type);

/* Looks at the function's form, and tries it on many numbers. It must be associative, and commutative except on ties.
 * If ties can tell the operands apart, `*chooser` is a member that shows it; else it is -1. */
bool behaves_as_reducer(Ctx *cx, const Reducer *reducer, int *chooser);
/* Whether the operation is commutative only while no operand is a NaN. */
bool orders_nans(Expr e);
