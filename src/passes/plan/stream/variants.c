#include "passes/plan/stream/variants.h"

#include <math.h>

Variant new_variant(Planner *p, const char *role, Expr given, Trust trust)
{
    role = trust == TRUST_NOTHING ? format_text(p->cx, "%s_general", role) : role;
    return (Variant){p, role, given, trust, boolean(p->cx, true)};
}

Stmt plan_variants(Planner *p, const char *role, Expr given, PlanVariant *plan, const void *work)
{
    Variant aligned = new_variant(p, role, given, TRUST_WISHES), general = new_variant(p, role, given, TRUST_NOTHING);
    Stmt kernels = plan(&aligned, work);
    return equals_int(aligned.suits, 1) ? kernels : if_else(p->cx, aligned.suits, kernels, plan(&general, work));
}

Builder *start_variant_kernel(const Variant *variant)
{
    return start_kernel(variant->planner, variant->role, variant->given, variant->trust);
}

Stmt close_variant_kernel(Variant *variant, Builder *b, Stmt body)
{
    Ctx *cx = b->k.cx;
    Exprs known = clauses_of(cx, variant->suits), clauses = clauses_of(cx, take_assumptions(b));
    EACH (clause, clauses)
        if (find_expr(known, *clause) < 0)
            variant->suits = both(cx, variant->suits, *clause);
    /* Where a launch counts its threads in 32 bits, those that take single elements may need several. */
    int64_t most_blocks = max_grid_extent(b->k.target, 0, b->k.extent[AXIS_THREAD_X]->integer);
    b->k.fits_one_grid = (b->k.fits_one_grid && variant->trust != TRUST_NOTHING) || most_blocks >= INT32_MAX;
    /* What needs relations between variables has been simplified run by run. */
    b->k.an = hasty_copy(b->k.an);
    return close_kernel(b, body);
}

void add_candidate(Ctx *cx, Candidates *candidates, double seconds, const void *parameters, size_t size,
                   const char *format, ...)
{
    if (!isfinite(seconds))
        return;
    Text settings = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(cx, &settings, format, arguments);
    va_end(arguments);
    PUSH(cx, candidates, (Candidate){settings.at, seconds, ctx_copy(cx, parameters, 1, size)});
}
