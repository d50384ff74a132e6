/* Small questions about expressions, and shorthands for building them. */
#pragma once

#include "ir/arith/arith.h"
#include "ir/walk.h"

enum { WORD_BYTES = 4, WORD_BITS = 32 };

DType unsigned_type(int bytes);
bool is_byte_integer(DType type);
/* The quotient or the remainder of integers. */
bool is_division(Op op);
bool is_comparison(Op op);
/* An integer or float constant. */
bool is_number(Expr e);
/* Whether it is a constant of which no bit is set; so not -0.0. */
bool is_zero(Expr e);
/* Whether the operand is evaluated only for some values of the first. */
bool is_lazy_operand(Expr e, int operand);
/* The operand of a cast to more bytes, among the floats or among the other types; or else `e`. */
Expr before_widening(Expr e);

/* Whether it, or an expression within it, matches. */
bool has_part(Expr e, bool (*matches)(Expr part));
bool stmt_has_part(Ctx *cx, Stmt s, bool (*matches)(Expr part));
bool any_uses(Exprs list, Expr var);
bool any_reads(Exprs list, Buffer buffer);
bool any_is_data(Exprs list);
/* Whether the last of these indices has several lanes. */
bool ends_in_vector(Exprs indices);
bool uses_only(Expr e, Exprs vars);
/* Whether it uses one of the variables, or a value from memory. */
bool varies_with(Expr e, Exprs vars);

Exprs copy_exprs(Ctx *cx, Exprs list);
Exprs joined_exprs(Ctx *cx, Exprs first, Exprs second);
Exprs simplify_all(Ctx *cx, Analyzer *an, Exprs list);
/* None for `true`. */
Exprs clauses_of(Ctx *cx, Expr condition);

Expr new_index(Ctx *cx, const char *name);
/* Another variable of the same type, which is data if this one is. */
Expr new_var_like(Ctx *cx, const char *name, Expr model);
Expr with_zeros(Ctx *cx, Expr e, Exprs vars);
Expr zero_unless(Ctx *cx, Expr condition, Expr value);
/* 0 <= value < limit */
Expr is_below(Ctx *cx, Expr value, Expr limit);
Expr ceil_quotient(Ctx *cx, Expr count, int64_t size);
Expr rounded_up(Ctx *cx, Expr count, int64_t multiple);

/* The least that holds both. */
Interval spanning(Interval a, Interval b);
