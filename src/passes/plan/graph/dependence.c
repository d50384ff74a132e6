#include "passes/plan/graph/dependence.h"

#include "passes/analysis/injective.h"
#include "passes/analysis/region.h"

LoopNest examine_nest(Kernel *k, Stmt s)
{
    LoopNest nest = {k, collect_accesses(k->cx, s, NULL, NULL), {0}};
    EACH (access, nest.accesses)
        if (access->is_write)
            add_buffer(k->cx, &nest.written, access->buffer);
    return nest;
}

static const Enclosing *level_binding(const Enclosing *inner, const Enclosing *outer, Expr var)
{
    for (; inner && inner != outer; inner = inner->outer)
        if (inner->var == var)
            return inner;
    return NULL;
}

typedef struct {
    Rewriter rw;
    Buffers written;
    Exprs varying;
    Map stand_ins;
} Freezer;

/* Data that stays the same is as good as a size. */
static Expr frozen(Rewriter *rw, Expr e)
{
    Freezer *self = (Freezer *)rw;
    if (!e->is_data)
        return e;
    if (uses_any_var(e, self->varying) || expr_reads_any(e, self->written))
        return rewrite_operands(rw, e);
    if (!map_get(&self->stand_ins, e))
        map_put(rw->cx, &self->stand_ins, e, new_var(rw->cx, "fixed", e->type));
    return map_get(&self->stand_ins, e);
}

static Exprs varying_vars(Ctx *cx, const Access *a, const Access *b)
{
    Exprs varying = {0};
    vars_between(cx, a->around, NULL, &varying);
    vars_between(cx, b->around, common_enclosing(a->around, b->around), &varying);
    return varying;
}

/* The ranges of the loops that only one access is in. They must tell nothing about the loops that both are in. */
static void assume_own_loops(Kernel *k, const Enclosing *inner, const Enclosing *common, Exprs varying)
{
    if (!inner || inner == common)
        return;
    assume_own_loops(k, inner->outer, common, varying);
    Expr extent = inner->extent;
    if (extent && varies_with(extent, varying))
        extent = index_constant(k->cx, bounds(k->an, extent).high);
    if (extent)
        assume_range(k->an, inner->var, index_constant(k->cx, 0), extent);
}

/* The indices of `b`, with the variables of its own loops renamed to those of like loops around `a`. */
static Exprs aligned_indices(Ctx *cx, const Access *a, const Access *b, const Enclosing *common)
{
    Map renamed = {0};
    Exprs taken = {0};
    for (int d = 0; d < b->indices.count; d++) {
        Exprs of_a = {0}, of_b = {0};
        collect_vars(cx, a->indices.at[d], &of_a);
        collect_vars(cx, b->indices.at[d], &of_b);
        EACH (var, of_b) {
            const Enclosing *own = level_binding(b->around, common, *var);
            EACH (other, of_a) {
                const Enclosing *like = level_binding(a->around, common, *other);
                if (!own || !like || !own->extent || own->extent->is_data || own->extent != like->extent ||
                    map_get(&renamed, *var) || find_expr(taken, *other) >= 0)
                    continue;
                map_put(cx, &renamed, *var, *other);
                PUSH(cx, &taken, *other);
            }
        }
    }
    return substitute_all(cx, b->indices, &renamed);
}

/* An index that can take the values of both: what they share, plus a new variable for the rest. NULL if there is none.
 */
static Expr covering_index(Kernel *k, Expr a, Expr b, Exprs *varying)
{
    Ctx *cx = k->cx;
    if (a == b)
        return a;
    Sum of_a = as_sum(cx, a), of_b = as_sum(cx, b), shared = {.type = of_a.type};
    EACH (term, of_a.terms)
        EACH (other, of_b.terms)
            if (term->atom == other->atom && term->coefficient == other->coefficient)
                PUSH(cx, &shared.terms, *term);
    Expr base = sum_expr(cx, shared);
    Interval x = bounds(k->an, simplify(k->an, sub(cx, a, base))), y = bounds(k->an, simplify(k->an, sub(cx, b, base)));
    if (!is_bounded(x) || !is_bounded(y))
        return NULL;
    Expr rest = new_index(cx, "rest");
    Interval range = spanning(x, y);
    assume_range(k->an, rest, index_constant(cx, 0), index_constant(cx, range.high - range.low + 1));
    PUSH(cx, varying, rest);
    return add(cx, base, rest);
}

/* Each variable that the indices give away may fix more of the data in them. */
static bool gives_away(const LoopNest *nest, Exprs indices, Exprs varying, Expr var)
{
    Kernel *k = nest->kernel;
    Freezer freezer = {{k->cx, .expr = frozen}, nest->written, varying, {.slot_count = 0}};
    Exprs plain = simplify_all(k->cx, k->an, rewrite_exprs(&freezer.rw, indices)), unknown = {0};
    if (determines(k, plain, varying, EXPRS(k->cx, var)))
        return true;
    EACH (other, varying)
        if (find_expr(plain, *other) < 0)
            PUSH(k->cx, &unknown, *other);
    return unknown.count < varying.count && gives_away(nest, indices, unknown, var);
}

static bool indices_agree_on(const LoopNest *nest, const Access *a, const Access *b, Expr var)
{
    Kernel *k = nest->kernel;
    Ctx *cx = k->cx;
    const Enclosing *common = common_enclosing(a->around, b->around);
    if (!level_binding(common, NULL, var))
        return false;
    for (int d = 0; d < a->indices.count; d++)
        if (a->indices.at[d] == var && b->indices.at[d] == var)
            return true;
    if (!any_uses(a->indices, var))
        return false;
    Exprs varying = varying_vars(cx, a, b), of_b = aligned_indices(cx, a, b, common), indices = {0};
    int mark = assume_all_around(k, common);
    assume_own_loops(k, a->around, common, varying);
    assume_own_loops(k, b->around, common, varying);
    for (int d = 0; d < of_b.count; d++) {
        Expr index = covering_index(k, a->indices.at[d], of_b.at[d], &varying);
        if (index)
            PUSH(cx, &indices, index);
    }
    bool agree = gives_away(nest, indices, varying, var);
    forget_since(k->an, mark);
    return agree;
}

/* Compares any instance of `a` with any of `b`: whether they never meet, or `var`, if given, is then no greater at `a`.
 */
static bool are_apart_or_ordered(const LoopNest *nest, const Access *a, const Access *b, Expr var)
{
    Kernel *k = nest->kernel;
    Ctx *cx = k->cx;
    Freezer freezer = {{cx, .expr = frozen}, nest->written, varying_vars(cx, a, b), {.slot_count = 0}};
    Map renamed = {0};
    EACH (own, freezer.varying)
        map_put(cx, &renamed, *own, new_var_like(cx, (*own)->name, *own));
    int mark = assume_all_around(k, a->around);
    assume_between(k, b->around, NULL, &renamed);
    Expr is_ordered = var ? less_equal(cx, var, (Expr)map_get(&renamed, var)) : boolean(cx, false);
    bool is_safe = prove(k->an, is_ordered);
    for (int d = 0; d < a->indices.count && !is_safe; d++) {
        Expr x = frozen(&freezer.rw, a->indices.at[d]);
        Expr y = substitute(cx, frozen(&freezer.rw, b->indices.at[d]), &renamed);
        if (x->is_data || y->is_data)
            continue;
        is_safe = prove(k->an, less(cx, x, y)) || prove(k->an, less(cx, y, x));
        assume(k->an, equal(cx, x, y));
        is_safe = is_safe || prove(k->an, is_ordered);
    }
    forget_since(k->an, mark);
    return is_safe;
}

static bool may_depend(const Access *a, const Access *b)
{
    return a->buffer == b->buffer && (a->is_write || b->is_write);
}

/* Whether the loop around both accesses is in the same iteration whenever they reach one element. */
static bool meet_in_one_iteration(const LoopNest *nest, const Access *a, const Access *b, Expr var)
{
    return !may_depend(a, b) || indices_agree_on(nest, a, b, var) || (a != b && are_apart_or_ordered(nest, a, b, NULL));
}

bool meet_in_order(const LoopNest *nest, const Access *a, const Access *b, Expr var)
{
    return !may_depend(a, b) || indices_agree_on(nest, a, b, var) || are_apart_or_ordered(nest, a, b, var);
}

bool is_partitioned(const LoopNest *nest, Buffer buffer, Expr var)
{
    EACH (write, nest->accesses) {
        if (write->buffer != buffer || !write->is_write)
            continue;
        EACH (other, nest->accesses)
            if ((other >= write || !other->is_write) && !meet_in_one_iteration(nest, write, other, var))
                return false;
    }
    return true;
}

bool is_independent(const LoopNest *nest, Stmt loop)
{
    Ctx *cx = nest->kernel->cx;
    Buffers own = allocated_in(cx, loop);
    EACH (buffer, nest->written)
        if (!has_buffer(own, *buffer) && !is_partitioned(nest, *buffer, loop->loop.var))
            return false;
    return true;
}
