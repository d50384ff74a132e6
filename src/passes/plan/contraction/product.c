#include "passes/plan/contraction/product.h"

#include "passes/analysis/exact.h"
#include "passes/analysis/fields.h"
#include "passes/analysis/reducer.h"
#include "passes/plan/contraction/scaled.h"
#include "passes/plan/contraction/skipped.h"
#include "passes/plan/tiles/unit.h"

#include <math.h>

typedef struct {
    Planner *planner;
    Stage stage;
    Exprs reduced;
    DType type;                /* of the stage's sum */
    Expr scale;                /* what multiplies every term */
    bool takes_only_constants; /* into the scale */
} Reader;

/* A float product may be done wider, as a fused multiply-add does. An integer one must not have wrapped. */
static Expr without_widening(Reader *self, Expr term)
{
    Expr inner = term->op == OP_CAST ? term->args[0] : NULL;
    if (!inner || inner->op != OP_MUL)
        return term;
    if (is_float(inner->type))
        return widens(inner->type, term->type) ? inner : term;
    if (!is_integer(inner->type) || element_bytes(inner->type) > 4)
        return term;
    Ctx *cx = self->planner->cx;
    Interval exact = bounds(self->planner->host->an,
                            mul(cx, cast(cx, TYPE(I64), inner->args[0]), cast(cx, TYPE(I64), inner->args[1])));
    return fits_range(exact, inner->type) && (!is_float(term->type) || fits_range(exact, term->type))
               ? mul(cx, cast(cx, term->type, inner->args[0]), cast(cx, term->type, inner->args[1]))
               : term;
}

static bool is_finite_constant(Expr e)
{
    return is_int(e) || (e->op == OP_FLOAT && isfinite(e->real));
}

/* Takes out the factors that are the same in all terms. Within a factor of a narrower type they stay, since that is
 * rounded. */
static Expr without_scale(Reader *self, Expr e)
{
    Ctx *cx = self->planner->cx;
    if (e->op != OP_MUL)
        return e;
    for (int i = 0; i < 2; i++) {
        if (uses_any_var(e->args[i], self->reduced) || (self->takes_only_constants && !is_finite_constant(e->args[i])))
            continue;
        Expr factor = cast(cx, self->type, e->args[i]);
        self->scale = self->scale ? mul(cx, self->scale, factor) : factor;
        return without_scale(self, e->args[1 - i]);
    }
    if (!same_type(e->type, self->type))
        return e;
    Expr first = without_scale(self, e->args[0]);
    return mul(cx, first, without_scale(self, e->args[1]));
}

static Expr peeled_term(Reader *self)
{
    Expr term = self->stage.terms.at[0];
    for (Expr before = NULL; before != term;) {
        before = term;
        if (term->op == OP_SELECT &&
            (is_zero(term->args[2]) || term->args[2] == identity_of(self->planner->cx, OP_ADD, term->type))) {
            self->stage.condition = both(self->planner->cx, self->stage.condition, term->args[0]);
            term = term->args[1];
        }
        term = without_scale(self, without_widening(self, term));
    }
    return term;
}

/* A sum without terms must not meet its scale, and the epilogue cannot tell one from a condition on each term. */
static Expr bare_term(Reader *self)
{
    Reader probe = *self;
    peeled_term(&probe);
    self->takes_only_constants = uses_any_var(probe.stage.condition, self->reduced);
    return peeled_term(self);
}

static void replace_iter(Reader *self, Expr var, Expr value)
{
    Ctx *cx = self->planner->cx;
    Stage *stage = &self->stage;
    Exprs all = output_exprs(cx, stage->outputs),
          rest = EXPRS(cx, stage->terms.at[0], stage->inits.at[0], stage->condition);
    Analyzer *an = self->planner->host->an;
    int mark = facts_mark(an);
    assume_iters(cx, an, stage->spatial);
    EACH (e, all)
        *e = simplify(an, replace_var(cx, *e, var, value));
    EACH (e, rest)
        *e = simplify(an, replace_var(cx, *e, var, value));
    forget_since(an, mark);
    stage->outputs = outputs_from(cx, all);
    stage->terms = EXPRS(cx, rest.at[0]);
    stage->inits = EXPRS(cx, rest.at[1]);
    stage->condition = rest.at[2];
}

/* How many spatial iterators the one uses and the other does not. */
static int own_iters(const Reader *self, Expr one, Expr other)
{
    int count = 0;
    EACH (iter, self->stage.spatial)
        count += uses_var(one, iter->var) && !uses_var(other, iter->var);
    return count;
}

static int separation(const Reader *self, Expr a, Expr b)
{
    return own_iters(self, a, b) * own_iters(self, b, a);
}

/* The source's own grouping stands if it gives two sides. Else the two factors that differ most gather the others. */
static void find_sides(const Reader *self, Expr term, Expr sides[2])
{
    Ctx *cx = self->planner->cx;
    sides[0] = term->args[0];
    sides[1] = term->args[1];
    Exprs factors = {0};
    if (!separation(self, sides[0], sides[1]))
        flatten_chain(cx, OP_MUL, term, &factors);
    Expr *best[2] = {NULL, NULL};
    EACH (a, factors)
        EACH (b, factors)
            if (separation(self, *a, *b) > (best[0] ? separation(self, *best[0], *best[1]) : 0)) {
                best[0] = a;
                best[1] = b;
            }
    for (int i = 0; best[0] && i < 2; i++)
        sides[i] = *best[i];
    EACH (other, factors) {
        if (!best[0] || other == best[0] || other == best[1])
            continue;
        int side = own_iters(self, *other, *best[1]) < own_iters(self, *other, *best[0]);
        sides[side] = mul(cx, sides[side], *other);
    }
}

/* False if the terms are no products, and then each side is the whole term. */
static bool read_sides(Reader *self, Expr sides[2])
{
    Expr term = bare_term(self);
    sides[0] = sides[1] = term;
    if (term->op == OP_MUL)
        find_sides(self, term, sides);
    return term->op == OP_MUL;
}

typedef struct {
    Iter iter;
    int64_t group;
} Grouping;

static bool note_grouping(Expr e, void *data)
{
    Grouping *grouping = data;
    if (e->op == OP_FLOORDIV && e->args[0] == grouping->iter.var && is_int(e->args[1]) && !grouping->group)
        grouping->group = e->args[1]->integer;
    return uses_var(e, grouping->iter.var);
}

static bool is_on_both_sides(Reader probe, Expr var)
{
    Expr sides[2];
    read_sides(&probe, sides);
    return uses_var(sides[0], var) && uses_var(sides[1], var);
}

/* With groups, as in h // 4, an iterator is partly the batch's and partly one factor's. */
static void split_groups(Reader *self)
{
    Ctx *cx = self->planner->cx;
    Analyzer *an = self->planner->host->an;
    for (int i = 0; i < self->stage.spatial.count; i++) {
        Grouping grouping = {self->stage.spatial.at[i], 0};
        Iter whole = grouping.iter;
        visit_expr(self->stage.terms.at[0], note_grouping, &grouping);
        if (grouping.group < 2 || known_divisor(an, whole.extent) % grouping.group ||
            equals_int(whole.extent, grouping.group) || !is_on_both_sides(*self, whole.var))
            continue;
        Iter outer = new_iter(cx, whole.var->name, simplify(an, floordiv(cx, whole.extent, grouping.group)));
        Iter inner = new_iter(cx, whole.var->name, index_constant(cx, grouping.group));
        Iters spatial = {0};
        EACH (iter, self->stage.spatial) {
            PUSH(cx, &spatial, iter->var == whole.var ? outer : *iter);
            if (iter->var == whole.var)
                PUSH(cx, &spatial, inner);
        }
        self->stage.spatial = spatial;
        replace_iter(self, whole.var, add(cx, mul(cx, outer.var, grouping.group), inner.var));
        i--;
    }
}

bool narrow_floats(Planner *p, Expr factors[2])
{
    static const Scalar types[] = {SCALAR_E4M3,      SCALAR_E5M2, SCALAR_E4M3_FNUZ,
                                   SCALAR_E5M2_FNUZ, SCALAR_F16,  SCALAR_BF16};
    Expr narrow[2][COUNT_OF(types)];
    for (int i = 0; i < 2 * COUNT_OF(types); i++)
        narrow[i % 2][i / 2] = exactly_as(p->host, (DType){types[i / 2], 1}, factors[i % 2]);
    for (int i = 0; i < COUNT_OF(types) * COUNT_OF(types); i++) {
        Expr a = narrow[0][i / COUNT_OF(types)], b = narrow[1][i % COUNT_OF(types)];
        if (a && b && has_matrix_instruction(p->target, a->type, b->type)) {
            factors[0] = a;
            factors[1] = b;
            return true;
        }
    }
    return false;
}

static bool narrow_integers(Planner *p, Expr factors[2])
{
    Expr narrow[2];
    for (int i = 0; i < 2; i++) {
        narrow[i] = exactly_as(p->host, TYPE(I8), factors[i]);
        narrow[i] = narrow[i] ? narrow[i] : exactly_as(p->host, TYPE(U8), factors[i]);
    }
    for (int i = 0; narrow[0] && narrow[1] && i < 2; i++)
        factors[i] = narrow[i];
    return narrow[0] && narrow[1];
}

/* Gives the type of the sums. Integers of up to 32 bits wrap alike, however wide they are summed. */
static DType choose_types(Reader *self, Expr factors[2])
{
    Planner *p = self->planner;
    DType type = element_bytes(self->type) > 4 ? self->type : is_float(self->type) ? TYPE(F32) : TYPE(I32);
    int mark = facts_mark(p->host->an);
    assume_iters(p->cx, p->host->an, joined_iters(p->cx, self->stage.spatial, self->stage.reduced));
    bool is_narrow = element_bytes(type) == 4 && (is_float(type) ? narrow_floats : narrow_integers)(p, factors);
    forget_since(p->host->an, mark);
    for (int i = 0; !is_narrow && i < 2; i++)
        factors[i] = cast(p->cx, type, factors[i]);
    return type;
}

typedef struct {
    Kernel *host;
    bool found;
} FieldSearch;

static bool note_small_field(Expr e, void *data)
{
    FieldSearch *search = data;
    Quantized number;
    search->found |= e->op == OP_CAST && read_quantized(search->host, e, &number) && number.field.bits < 8;
    return e->is_data && e->op != OP_LOAD && !search->found;
}

/* So many weights come with each byte that multiply-adds would fall behind, even for one row. */
static bool has_dense_weights(Planner *p, const Product *product, int side)
{
    FieldSearch search = {p->host, false};
    visit_expr(product->factors[side], note_small_field, &search);
    Expr narrow[2] = {product->factors[0], product->factors[1]};
    return search.found && narrow_floats(p, narrow) &&
           streaming_unit(p->cx, p->target, (DType[]){narrow[0]->type, narrow[1]->type}, ALONG_K, 0).instruction;
}

bool sort_product_iters(Planner *p, Iters spatial, Product *product)
{
    Ctx *cx = p->cx;
    EACH (iter, spatial) {
        bool in_a = uses_var(product->factors[0], iter->var), in_b = uses_var(product->factors[1], iter->var);
        PUSH(cx, in_a == in_b ? &product->batch : &product->outer[in_b], *iter);
    }
    int side = product->outer[1].count > 0;
    return product->outer[side].count && (product->outer[1 - side].count || has_dense_weights(p, product, side));
}

static Expr scaled_sum(const Reader *self, Expr sum)
{
    Ctx *cx = self->planner->cx;
    Expr scaled = mul(cx, sum, self->scale);
    Expr has_terms = both(cx, less(cx, 0, volume(cx, self->stage.reduced)), self->stage.condition);
    return self->takes_only_constants || is_finite_constant(self->scale) ? scaled
                                                                         : if_then_else(cx, has_terms, scaled, sum);
}

static Outputs outputs_of_sum(const Reader *self, Expr sum)
{
    Ctx *cx = self->planner->cx;
    Expr result = cast(cx, self->type, sum), init = self->stage.inits.at[0];
    result = self->scale ? scaled_sum(self, result) : result;
    /* A sum that starts from +0 is never -0, but a scale could make it so. */
    bool keeps_sign = !self->scale || (self->scale->op == OP_FLOAT && self->scale->real > 0);
    result = is_zero(init) && keeps_sign ? result : add(cx, init, result);
    Exprs exprs = output_exprs(cx, self->stage.outputs);
    EACH (e, exprs)
        *e = replace_var(cx, *e, self->stage.results.at[0], result);
    return outputs_from(cx, exprs);
}

static bool read_sum(Reader *self, Product *product)
{
    product->sum = new_data_var(self->planner->cx, "sum", choose_types(self, product->factors));
    product->outputs = outputs_of_sum(self, product->sum);
    return mask_factors(self->planner, product, self->stage.condition);
}

/* Factors in a narrower float stay whole, since their product is rounded. */
static void collect_factors(Reader *self, Expr e, Exprs *factors)
{
    Expr bare = e->op == OP_CAST && is_float(e->args[0]->type) ? e : without_widening(self, e);
    for (int i = 0; bare->op == OP_MUL && i < 2; i++)
        collect_factors(self, bare->args[i], factors);
    if (bare->op != OP_MUL)
        PUSH(self->planner->cx, factors, e);
}

static bool read_scaled(Reader self, Product *product)
{
    Planner *p = self.planner;
    Expr term = bare_term(&self);
    if (!same_type(term->type, TYPE(F32)) || !same_type(self.type, TYPE(F32)) || !equals_int(self.stage.condition, 1))
        return false;
    Exprs factors = {0};
    collect_factors(&self, term, &factors);
    if (!separate_scales(p, &self.stage, factors, product))
        return false;
    product->sum = new_data_var(p->cx, "sum", TYPE(F32));
    product->outputs = outputs_of_sum(&self, product->sum);
    return true;
}

static Reader new_reader(Planner *p, const Stage *stage)
{
    return (Reader){p, *stage, vars_of(p->cx, stage->reduced), .type = stage->results.at[0]->type};
}

Stage with_groups_split(Planner *p, const Stage *stage)
{
    Reader self = new_reader(p, stage);
    split_groups(&self);
    return self.stage;
}

bool read_factors(Planner *p, const Stage *stage, Product *product)
{
    Reader self = new_reader(p, stage);
    *product = (Product){.depth = stage->reduced};
    return read_sides(&self, product->factors) && read_sum(&self, product);
}

bool read_product_stage(Planner *p, const Stage *stage, Product *product)
{
    if (reducer_op(stage) != OP_ADD || !stage->reduced.count)
        return false;
    Reader self = new_reader(p, stage);
    split_groups(&self);
    if (read_scaled(self, product))
        return true;
    *product = (Product){.depth = stage->reduced};
    if (!read_sides(&self, product->factors))
        return false;
    if (!sort_product_iters(p, self.stage.spatial, product))
        return decline(p, "one factor has no axis of its own, so there is no matrix to tile");
    return read_sum(&self, product);
}
