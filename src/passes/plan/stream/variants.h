/* One set of kernels for the calls whose sizes and pointers suit vectors, and one for all others. */
#pragma once

#include "passes/plan/builder.h"

typedef struct {
    Planner *planner;
    const char *role;
    Expr given;
    Trust trust;
    Expr suits; /* what its kernels so far rely on */
} Variant;

/* Gives the host's statements. */
typedef Stmt PlanVariant(Variant *variant, const void *work);

/* A general variant is one that trusts nothing. */
Variant new_variant(Planner *p, const char *role, Expr given, Trust trust);
Stmt plan_variants(Planner *p, const char *role, Expr given, PlanVariant *plan, const void *work);

Builder *start_variant_kernel(const Variant *variant);
Stmt close_variant_kernel(Variant *variant, Builder *b, Stmt body);

/* Appends a copy of the parameters, unless their time is infinite. */
void add_candidate(Ctx *cx, Candidates *candidates, double seconds, const void *parameters, size_t size,
                   const char *format, ...) PRINTF_LIKE(6, 7);
