/* What the files that bind a call share. */
#pragma once

#include "runtime/bind.h"

/* bind_symbols.c */

void give_number(Ctx *cx, Binding *binding, int index, const Argument *number, const char *source);
/* Whether the formula is a symbol alone that has no value yet. */
bool is_open_symbol(const Binding *binding, const Formula *formula);
/* If it is one, the parameter gives it this value. */
void derive_symbol(Ctx *cx, Binding *binding, const PlanParam *param, const Formula *formula, int64_t value);
_Noreturn void refuse_open_symbol(Ctx *cx, const Plan *plan, int64_t index);

/* bind_layout.c */

void refuse_negative_size(Ctx *cx, const PlanParam *param, const char *what, int axis, int64_t value);
void find_compact_strides(Ctx *cx, const PlanParam *param, const int64_t *shape, int rank, int64_t *strides);
/* Its own, or else compact ones in `storage`. */
const int64_t *tensor_strides(Ctx *cx, const PlanParam *param, const Argument *tensor, int64_t *storage);
/* Frameworks report arbitrary strides where no step is ever taken. */
bool stride_matters(const int64_t *shape, int rank, int axis);
/* Whether one of these extents or strides, which may be NULL, is that symbol and nothing else. */
bool has_symbol_alone(const Formula *const *axes, int rank, int64_t symbol);
void make_open_strides_compact(Ctx *cx, Binding *binding);
