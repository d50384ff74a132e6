#include "passes/plan/attention/mask.h"

#include "passes/plan/attention/extremes.h"
#include "passes/plan/attention/linear_test.h"
#include "passes/plan/attention/weighting.h"
#include "passes/plan/graph/stage.h"

#include <math.h>

enum { MAX_LIMITS = 6, LEAST_QUERY_LIMIT = 32 };

/* A score below this is taken to be meant as a mask. That steers only which tiles are tried first. */
#define MASKING_SCORE (-1000.0)

typedef struct {
    Rewriter rw;
    Kernel *kernel;
    const Attention *attention;
    Mask *mask;
    Exprs comparisons;
} MaskReader;

/* The limit whose test is this comparison. Its bound is NULL if there is none. */
static Limit solve_for_key(MaskReader *self, Expr comparison)
{
    Ctx *cx = self->rw.cx;
    LinearTest test = as_linear_test(self->kernel, comparison, self->attention->keys.var);
    if (!test.start)
        return (Limit){0};
    Expr start = test.start;
    int64_t slope = test.slope;
    Expr steps = slope > 0 ? ceil_quotient(cx, mul(cx, start, -1), slope) : add(cx, floordiv(cx, start, -slope), 1);
    Expr bound = simplify(self->kernel->an, mul(cx, steps, test.period));
    return (Limit){new_data_var(cx, "shows", TYPE(BOOL)), is_always_defined(self->kernel, bound) ? bound : NULL,
                   .is_upper = slope > 0};
}

/* Also turns a division by a constant into a product, and a bound on a distance into two comparisons. */
static Expr note_comparisons(Rewriter *rw, Expr e)
{
    MaskReader *self = (MaskReader *)rw;
    Ctx *cx = rw->cx;
    if (e->op == OP_LOAD)
        return e;
    bool compares = compares_wide_integers(e) && uses_var(e, self->attention->keys.var);
    for (int side = 0; compares && side < 2; side++) {
        if (e->args[side]->op != OP_ABS)
            continue;
        Expr distance = e->args[side]->args[0], halves[2];
        for (int i = 0; i < 2; i++)
            halves[i] = rewrite_expr(rw, replace_expr(cx, e, e->args[side], i ? mul(cx, distance, -1) : distance));
        return binary(cx, side ? OP_OR : OP_AND, halves[0], halves[1]);
    }
    e = rewrite_operands(rw, e);
    if (compares && find_expr(self->comparisons, e) < 0)
        PUSH(cx, &self->comparisons, e);
    bool divides = e->op == OP_DIV && same_type(e->type, TYPE(F32)) && e->args[1]->op == OP_FLOAT;
    if (divides && fabs(e->args[1]->real) > 1e-30 && fabs(e->args[1]->real) < 1e30)
        return mul(cx, e->args[0], real_constant(cx, e->type, 1 / e->args[1]->real));
    return e;
}

/* An added constant hides a score only while the dot product cannot make up for it, which small queries guarantee. This
 * lowers `largest_query` as far as that takes, if that is not too far. */
static double hidden_ceiling(Ctx *cx, const Attention *a, Expr hidden, double *largest_query)
{
    double unit = float_max(a->key->type) * (double)volume(cx, a->depth)->integer;
    double wanted = fmin(largest_value(hidden, a->dot, 0, true) / 2, MASKING_SCORE);
    double ceiling = largest_value(hidden, a->dot, unit * float_max(a->query->type), false);
    for (int64_t query = 1 << 15; ceiling > MASKING_SCORE && query >= LEAST_QUERY_LIMIT; query /= 2) {
        double lower = largest_value(hidden, a->dot, unit * (double)query, false);
        if (lower <= wanted) {
            *largest_query = fmin(*largest_query, (double)query);
            return lower;
        }
    }
    return ceiling;
}

static void add_limit(MaskReader *self, Expr comparison)
{
    Ctx *cx = self->rw.cx;
    const Attention *a = self->attention;
    Mask *mask = self->mask;
    Limit limit = solve_for_key(self, comparison);
    for (int hides = 0; hides < 2 && limit.bound; hides++) {
        Expr hidden = replace_expr(cx, mask->edge, comparison, boolean(cx, hides));
        if (largest_value(hidden, a->dot, 0, true) > MASKING_SCORE)
            continue;
        double ceiling = hidden_ceiling(cx, a, hidden, &mask->largest_query);
        limit.is_upper ^= hides;
        limit.skips = ceiling <= MASKING_SCORE;
        mask->ceiling = limit.skips ? fmax(mask->ceiling, ceiling) : mask->ceiling;
        mask->edge = replace_expr(cx, mask->edge, comparison, hides ? unary(cx, OP_NOT, limit.test) : limit.test);
        PUSH(cx, &mask->limits, limit);
        return;
    }
}

static bool find_emptiness(MaskReader *self)
{
    Ctx *cx = self->rw.cx;
    Expr first = index_constant(cx, 0), end = self->attention->keys.extent, is_empty = boolean(cx, false);
    Exprs clauses = clauses_of(cx, self->attention->counts);
    EACH (clause, clauses) {
        Limit limit = solve_for_key(self, *clause);
        if (!uses_var(*clause, self->attention->keys.var))
            is_empty = either(cx, is_empty, unary(cx, OP_NOT, *clause));
        else if (!limit.bound)
            return false;
        else if (limit.is_upper)
            end = minimum(cx, end, limit.bound);
        else
            first = maximum(cx, first, limit.bound);
    }
    self->mask->is_empty = either(cx, less_equal(cx, end, first), is_empty);
    return true;
}

static Expr without_idle_terms(Rewriter *rw, Expr e)
{
    e = rewrite_operands(rw, e);
    for (int i = e->op == OP_SUB; i < 2 && (e->op == OP_ADD || e->op == OP_SUB); i++)
        if (is_float_zero(e->args[i]))
            return e->args[1 - i];
    return e;
}

static bool is_same_in_call(Kernel *k, Expr e)
{
    return !e->reads_memory && uses_only(e, k->sizes);
}

/* Takes the factors that are the same for the whole call off the top. */
static Expr without_gain(Kernel *k, Expr e, Expr *gain)
{
    for (int i = 0; e->op == OP_MUL && i < 2; i++) {
        if (is_same_in_call(k, e->args[i]) && (e->args[i]->op != OP_FLOAT || e->args[i]->real > 0)) {
            *gain = *gain ? mul(k->cx, *gain, e->args[i]) : e->args[i];
            return without_gain(k, e->args[1 - i], gain);
        }
    }
    return e;
}

/* The largest part that holds every use of the dot product, and nothing else that varies. */
static Expr find_shape(Kernel *k, Expr e, Expr dot)
{
    Exprs allowed = joined_exprs(k->cx, k->sizes, EXPRS(k->cx, dot));
    if (same_type(e->type, dot->type) && !e->reads_memory && uses_only(e, allowed))
        return e;
    Expr found = NULL;
    for (int i = 0; i < e->count; i++) {
        Expr part = uses_var(e->args[i], dot) ? find_shape(k, e->args[i], dot) : found;
        if (found && part != found)
            return dot;
        found = part;
    }
    return found ? found : dot;
}

static void split_score(Kernel *k, Expr dot, Mask *mask)
{
    Ctx *cx = k->cx;
    mask->shaped = new_data_var(cx, "score", dot->type);
    mask->shape = without_gain(k, find_shape(k, mask->edge, dot), &(Expr){NULL});
    mask->edge = replace_expr(cx, mask->edge, mask->shape, mask->shaped);
    Map all_show = {0};
    EACH (limit, mask->limits)
        map_put(cx, &all_show, limit->test, boolean(cx, true));
    Expr open = rewrite_expr(&(Rewriter){cx, .expr = without_idle_terms}, substitute(cx, mask->edge, &all_show));
    mask->open = without_gain(k, open, &mask->gain);
    mask->gain = mask->gain ? mask->gain : constant(cx, dot->type, 1);
}

bool read_mask(Planner *p, const Attention *a, Mask *mask)
{
    Ctx *cx = p->cx;
    MaskReader self = {{cx, .expr = note_comparisons}, p->host, a, .mask = mask};
    Expr hidden = real_constant(cx, TYPE(F32), -INFINITY), exists = new_data_var(cx, "exists", TYPE(BOOL));
    *mask = (Mask){.ceiling = -INFINITY, .largest_query = INFINITY};
    PUSH(cx, &mask->limits, (Limit){exists, a->keys.extent, true, true});
    int mark = facts_mark(p->host->an);
    assume_iters(cx, p->host->an, joined_iters(cx, a->batch, a->rows));
    mask->edge = rewrite_expr(&self.rw, if_then_else(cx, a->counts, a->score, hidden));
    for (int i = 0; i < self.comparisons.count && mask->limits.count < MAX_LIMITS; i++)
        add_limit(&self, self.comparisons.at[i]);
    bool is_solved = find_emptiness(&self);
    if (is_solved)
        mask->is_empty = flat_expr(p, simplify(p->host->an, mask->is_empty));
    mask->edge = if_then_else(cx, exists, flat_expr(p, mask->edge), hidden);
    EACH (limit, mask->limits)
        limit->bound = flat_expr(p, limit->bound);
    forget_since(p->host->an, mark);
    split_score(p->host, a->dot, mask);
    return is_solved || decline(p, "the keys that are summed are not one range");
}
