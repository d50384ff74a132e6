/* Finds attention in the dataflow, working back from the sum that mixes the values. */
#include "passes/analysis/exact.h"
#include "passes/plan/attention/attention.h"

#include "passes/analysis/injective.h"
#include "passes/plan/attention/uncounted.h"
#include "passes/plan/attention/weighting.h"
#include "passes/plan/contraction/product.h"
#include "passes/plan/graph/fusion.h"
#include "passes/plan/tiles/unit.h"

#include <math.h>

typedef struct {
    Planner *planner;
    Dataflow flow;
    Attention *found;
    const Stage *last; /* the sum that mixes, as the graph has it */
    Stage mix;
    const Visit *scores, *peak, *mass;
    Map results; /* the stages' results, in the attention's terms */
} Matcher;

/* A term that is otherwise 0, or for a maximum no more than `least`, counts only under its select's condition, which
 * this adds. */
static Expr counted_term(Matcher *self, Expr term, Expr least, Expr *condition)
{
    Ctx *cx = self->planner->cx;
    Expr bare = without_casts(term);
    for (int other = 1; other <= 2 && bare->op == OP_SELECT && (!least || least->op == OP_FLOAT); other++) {
        Expr idle = bare->args[other];
        if (idle->op != OP_FLOAT || !(least ? idle->real <= least->real : is_float_zero(idle)))
            continue;
        Expr shows = other == 2 ? bare->args[0] : unary(cx, OP_NOT, bare->args[0]);
        *condition = simplify(self->planner->host->an, both(cx, *condition, shows));
        return cast(cx, term->type, bare->args[3 - other]);
    }
    return term;
}

/* What the peak is the largest of, without a mask that the weights have as well and that cannot raise it. */
static Expr peak_term(Matcher *self, Expr is_kept)
{
    Ctx *cx = self->planner->cx;
    Expr term = follow_at(&self->flow, self->peak, self->peak->stage->terms.at[0], self->found->keys.var);
    Expr shows = boolean(cx, true);
    if (!equals_int(is_kept, 1))
        term = counted_term(self, term, self->found->least_peak, &shows);
    return shows == is_kept ? as_float32(cx, term) : NULL;
}

static bool counts_alike(Matcher *self, const Visit *visit, Expr least)
{
    Ctx *cx = self->planner->cx;
    Exprs truths = self->flow.truths;
    self->flow.truths = (Exprs){0};
    Expr condition = visit->stage->condition;
    /* The kernels' peaks pass over NaN anyway. */
    if (least)
        condition = replace_expr(cx, condition, unary(cx, OP_ISNAN, visit->stage->terms.at[0]), boolean(cx, false));
    Expr counts = follow_at(&self->flow, visit, condition, self->found->keys.var);
    if (counts != self->found->counts)
        counted_term(self, follow_at(&self->flow, visit, visit->stage->terms.at[0], self->found->keys.var), least,
                     &counts);
    self->flow.truths = truths;
    return counts == self->found->counts && element_bytes(visit->results.at[0]->type) <= 4 &&
           prove_equal(self->planner->host->an, volume(cx, visit->stage->reduced), self->found->keys.extent);
}

/* The exponent is (score - offset) * c, or score * c - offset * c. */
static bool read_exponent(Matcher *self, const Weighting *w)
{
    Planner *p = self->planner;
    Ctx *cx = p->cx;
    Attention *a = self->found;
    Expr exponent = w->weight->args[0];
    a->rate = w->weight->op == OP_EXP ? M_LOG2E : 1;
    for (Expr before = NULL; before != exponent;) {
        before = exponent;
        a->rate *= take_constant(&exponent);
    }
    exponent = without_casts(exponent);
    self->peak = only_visit(&self->flow, OP_MAX, EXPRS(cx, exponent));
    if (exponent->op != OP_SUB || !self->peak)
        return decline(p, "the exponent is not a score less the largest score");
    a->least_peak = as_float32(cx, follow_at(&self->flow, self->peak, self->peak->stage->inits.at[0], NULL));
    if (!counts_alike(self, self->peak, a->least_peak) || uses_results(&self->flow, a->least_peak))
        return decline(p, "the maximum is not over the keys that the values are summed over");
    Expr score = exponent->args[0], offset = exponent->args[1], term = peak_term(self, w->is_kept);
    if (as_float32(cx, score) != term) {
        double factor = take_constant(&score);
        a->rate *= factor;
        if (as_float32(cx, score) != term || take_constant(&offset) != factor)
            return decline(p, "the maximum is not of the scores that are exponentiated");
    }
    if (uses_var(offset, a->keys.var) || uses_any_var(offset, self->scores->results) || a->rate < 1e-6 || a->rate > 1e6)
        return decline(p, "the exponent is not a score less the largest score");
    Expr hidden = real_constant(cx, TYPE(F32), -INFINITY);
    a->score = if_then_else(cx, w->is_kept, term, hidden);
    /* A weight that is dropped is 0 even where all are. */
    Expr has_none = equals_int(w->is_kept, 1) ? a->is_empty : equal(cx, a->peak, hidden);
    a->offset = if_then_else(cx, has_none, constant(cx, TYPE(F32), 0), as_float32(cx, offset));
    map_put(cx, &self->results, self->peak->results.at[0], cast(cx, self->peak->results.at[0]->type, a->peak));
    return true;
}

/* init + sum * scale, as the stage has it. */
static Expr whole_sum(Matcher *self, Expr init, Expr sum, Expr scale)
{
    Ctx *cx = self->planner->cx;
    Expr value = scale ? mul(cx, sum, if_then_else(cx, self->found->is_empty, constant(cx, sum->type, 0), scale)) : sum;
    value = is_float_zero(init) ? value : add(cx, as_float32(cx, init), value);
    return cast(cx, init->type, substitute(cx, value, &self->results));
}

/* The one sum, other than the scores', that the expressions use. */
static bool read_mass(Matcher *self, const Weighting *mixing, Exprs uses)
{
    Planner *p = self->planner;
    self->mass = only_visit(&self->flow, OP_ADD, uses);
    if (!self->mass || self->mass == self->scores)
        return decline(p, "the result is not divided by one sum of the weights");
    const Stage *stage = self->mass->stage;
    Weighting w = read_weighting(&self->flow, self->scores, self->found->keys.var,
                                 follow_at(&self->flow, self->mass, stage->terms.at[0], self->found->keys.var));
    if (w.is_odd || w.weight != mixing->weight || w.is_kept != mixing->is_kept || w.value ||
        !counts_alike(self, self->mass, NULL))
        return decline(p, "'%s' does not sum the weights that the values have", stage->name);
    Expr init = follow_at(&self->flow, self->mass, stage->inits.at[0], NULL);
    map_put(p->cx, &self->results, self->mass->results.at[0], whole_sum(self, init, self->found->mass, w.scale));
    return true;
}

static bool read_scores(Matcher *self)
{
    Planner *p = self->planner;
    Ctx *cx = p->cx;
    Attention *a = self->found;
    const Visit *visit = self->scores;
    Stage stage = *visit->stage;
    stage.spatial = joined_iters(cx, self->mix.spatial, (Iters){&a->keys, 1, 0});
    stage.results = visit->results;
    stage.inits = EXPRS(cx, follow_at(&self->flow, visit, stage.inits.at[0], NULL));
    stage.outputs = outputs_from(cx, EXPRS(cx, a->score, a->score, boolean(cx, true)));
    int mark = facts_mark(p->host->an);
    assume_iters(cx, p->host->an, stage.reduced);
    stage.terms = EXPRS(cx, follow_at(&self->flow, visit, stage.terms.at[0], NULL));
    Expr condition = follow_at(&self->flow, visit, stage.condition, NULL);
    forget_since(p->host->an, mark);
    stage.condition = boolean(cx, true);
    Product product;
    if (!equals_int(condition, 1) || !read_factors(p, &stage, &product) || !same_type(product.sum->type, TYPE(F32)))
        return decline(p, "the scores are not plain sums of products in float32 or a narrower float");
    int key_side = uses_var(product.factors[1], a->keys.var);
    a->query = product.factors[!key_side];
    a->key = product.factors[key_side];
    if (uses_var(a->query, a->keys.var))
        return decline(p, "both factors of the scores depend on the key");
    a->depth = stage.reduced;
    a->dot = product.sum;
    a->score = product.outputs.at[0].value;
    return true;
}

static void sort_iters(Matcher *self)
{
    Ctx *cx = self->planner->cx;
    Attention *a = self->found;
    Exprs weighing = EXPRS(cx, a->query, a->key, a->score, a->counts, a->least_peak, a->offset);
    EACH (visit, self->flow.visits)
        EACH (e, (*visit)->point)
            PUSH(cx, &weighing, *e);
    EACH (iter, self->mix.spatial) {
        bool is_shared = any_uses(EXPRS(cx, a->key, a->value), iter->var);
        PUSH(cx, !any_uses(weighing, iter->var) ? &a->width : is_shared ? &a->batch : &a->rows, *iter);
    }
}

/* Such as a row's peak and mass, which the backward pass wants. */
static bool keep_outputs(Matcher *self, const Visit *visit)
{
    Planner *p = self->planner;
    Ctx *cx = p->cx;
    Attention *a = self->found;
    Iters rows = joined_iters(cx, a->batch, a->rows);
    Exprs vars = vars_of(cx, rows);
    EACH (output, visit->stage->outputs) {
        if (!is_needed_beyond(cx, &p->graph, p->group, output->target->buffer))
            continue;
        if (any_uses(visit->point, a->keys.var) ||
            !prove_equal(p->host->an, volume(cx, visit->stage->spatial), volume(cx, rows)) ||
            !determines(p->host, visit->point, vars, vars))
            return decline(p, "'%s' is needed elsewhere", output->target->buffer->name);
        Exprs indices = {0};
        for (int d = 0; d < output->target->count; d++)
            PUSH(cx, &indices, follow_at(&self->flow, visit, output->target->args[d], NULL));
        PUSH(cx, &a->row_outputs,
             (Output){load(cx, output->target->buffer, indices), follow_at(&self->flow, visit, output->value, NULL),
                      follow_at(&self->flow, visit, output->guard, NULL)});
    }
    return true;
}

/* Whether the variable reaches the value only through roundings to this type. */
static bool is_rounded(Expr e, Expr var, DType type)
{
    if (!uses_var(e, var) || same_type(e->type, type))
        return true;
    for (int i = 0; i < e->count; i++)
        if (!is_rounded(e->args[i], var, type))
            return false;
    return e != var;
}

static bool is_self_contained(Matcher *self)
{
    Planner *p = self->planner;
    Ctx *cx = p->cx;
    const Attention *a = self->found;
    Exprs inputs = EXPRS(cx, a->query, a->key, a->value, a->score, a->counts, a->least_peak, a->offset);
    Outputs outputs = a->outputs;
    outputs.capacity = 0;
    EACH (output, a->row_outputs)
        PUSH(cx, &outputs, *output);
    Exprs results = output_exprs(cx, outputs);
    for (int i = 0; i < inputs.count + results.count; i++) {
        Expr e = i < inputs.count ? inputs.at[i] : results.at[i - inputs.count];
        if (uses_results(&self->flow, e))
            return decline(p, "it takes in another reduction of the scores");
        bool is_of_value = i >= inputs.count && i - inputs.count < OUTPUT_EXPRS * a->outputs.count;
        for (int j = 0; j < outputs.count; j++) {
            Expr target = outputs.at[j].target;
            bool is_own = i >= inputs.count && is_of_value == (j < a->outputs.count);
            if (is_own ? reads_beside(e, target) : expr_reads(e, target->buffer))
                return decline(p, "it overwrites '%s', which it also reads", target->buffer->name);
        }
    }
    return true;
}

static bool read_results(Matcher *self, const Weighting *w)
{
    Planner *p = self->planner;
    Ctx *cx = p->cx;
    Attention *a = self->found;
    self->flow.truths = (Exprs){0};
    Expr init = follow_loads(&self->flow, self->last, self->mix.inits.at[0]);
    Exprs exprs = output_exprs(cx, self->mix.outputs), uses = EXPRS(cx, init, w->scale ? w->scale : init);
    EACH (e, exprs) {
        *e = follow_loads(&self->flow, self->last, *e);
        PUSH(cx, &uses, *e);
    }
    flatten_chain(cx, OP_AND, a->counts, &self->flow.truths);
    if (!read_mass(self, w, uses) || !read_scores(self))
        return false;
    map_put(cx, &self->results, self->mix.results.at[0], whole_sum(self, init, a->mix, w->scale));
    a->offset = substitute(cx, a->offset, &self->results);
    sort_iters(self);
    p->group.count = 0;
    EACH (stage, p->graph.stages) {
        bool is_member = *stage == self->last;
        EACH (visit, self->flow.visits)
            is_member |= (*visit)->stage == *stage;
        if (is_member)
            PUSH(cx, &p->group, *stage);
    }
    self->flow.truths = (Exprs){0};
    for (int i = 0, count = self->flow.visits.count; i < count; i++)
        if (!keep_outputs(self, self->flow.visits.at[i]))
            return false;
    a->outputs = substitute_outputs(cx, outputs_from(cx, exprs), &self->results);
    a->row_outputs = substitute_outputs(cx, a->row_outputs, &self->results);
    return true;
}

/* The weights are rounded to the factors' type, so that is narrow only if the source rounds them or the result so. */
static bool suits_type(Matcher *self, const Weighting *w, DType type)
{
    Planner *p = self->planner;
    const Attention *a = self->found;
    const MatrixUnit *unit = plain_unit(p->cx, p->target, type);
    bool suits = unit->instruction && !unit->is_opaque && exactly_as(p->host, type, a->query) &&
                 exactly_as(p->host, type, a->key) && exactly_as(p->host, type, a->value);
    EACH (output, a->outputs)
        suits &= same_type(w->rounded_to, type) || is_rounded(output->value, a->mix, type);
    return suits;
}

static void choose_type(Matcher *self, const Weighting *w)
{
    Planner *p = self->planner;
    Attention *a = self->found;
    DType type = suits_type(self, w, TYPE(F16)) ? TYPE(F16) : suits_type(self, w, TYPE(BF16)) ? TYPE(BF16) : TYPE(F32);
    Expr *factors[] = {&a->query, &a->key, &a->value};
    for (int i = 0; i < COUNT_OF(factors); i++)
        *factors[i] =
            element_bytes(type) == 2 ? exactly_as(p->host, type, *factors[i]) : as_float32(p->cx, *factors[i]);
}

static bool rows_share_values(Matcher *self)
{
    Planner *p = self->planner;
    const Attention *a = self->found;
    EACH (iter, a->batch)
        if (!a->rows.count && !uses_var(a->key, iter->var))
            return decline(p, "each query has values of its own, as with dropout");
    return true;
}

typedef enum { NO_MATCH, NEAR_MATCH, MATCH } Match;

static Match match_mix(Matcher *self)
{
    Planner *p = self->planner;
    Ctx *cx = p->cx;
    Attention *a = self->found;
    Map place = {0};
    place_iters(cx, self->mix.reduced, a->keys.var, &place);
    a->counts = substitute(cx, self->mix.condition, &place);
    Expr term = simplify(p->host->an, substitute(cx, self->mix.terms.at[0], &place));
    term = counted_term(self, term, NULL, &a->counts);
    a->counts = follow_loads(&self->flow, self->last, a->counts);
    flatten_chain(cx, OP_AND, a->counts, &self->flow.truths);
    term = follow_loads(&self->flow, self->last, term);
    EACH (visit, self->flow.visits)
        self->scores = (*visit)->stage == p->graph.stages.at[0] ? *visit : self->scores;
    /* What stood in the way is of interest if it came after a maximum and hid the scores. */
    if (!self->scores && self->flow.obstacle && self->flow.visits.count && is_contraction(cx, self->last)) {
        decline(p, "%s", self->flow.obstacle);
        return NEAR_MATCH;
    }
    if (!self->scores || !any_uses(self->scores->point, a->keys.var) ||
        !only_visit(&self->flow, OP_MAX, EXPRS(cx, term)))
        return NO_MATCH;
    Weighting w = read_weighting(&self->flow, self->scores, self->found->keys.var, term);
    if (!w.value && !w.is_odd)
        return NO_MATCH;
    a->value = w.value;
    bool matches = !w.is_odd && w.weight && element_bytes(term->type) <= 4;
    if (!matches && !self->flow.obstacle)
        decline(p, "the terms of '%s' are not exponentials times values, in float32 or less", self->last->name);
    matches = matches && read_exponent(self, &w) && read_results(self, &w);
    if (self->flow.obstacle)
        matches = decline(p, "%s", self->flow.obstacle);
    if (!matches || !is_self_contained(self) || !rows_share_values(self))
        return NEAR_MATCH;
    choose_type(self, &w);
    return guard_factors(p, a) ? MATCH : NEAR_MATCH;
}

bool read_attention(Planner *p, Attention *a)
{
    Ctx *cx = p->cx;
    if (reducer_op(p->group.at[0]) != OP_ADD)
        return false;
    Dataflow flow = new_dataflow(p);
    bool has_peak = false;
    EACH (stage, flow.followed) {
        has_peak |= folding_op(*stage) == OP_MAX;
        if (!has_peak || reducer_op(*stage) != OP_ADD || !is_float((*stage)->results.at[0]->type))
            continue;
        Matcher self = {p, flow, a, *stage, .mix = with_groups_split(p, *stage)};
        *a = (Attention){.keys = new_iter(cx, "key", simplify(p->host->an, volume(cx, self.mix.reduced)))};
        self.flow.keys = a->keys;
        a->peak = new_data_var(cx, "peak", TYPE(F32));
        a->mass = new_data_var(cx, "mass", TYPE(F32));
        a->mix = new_data_var(cx, "mix", TYPE(F32));
        a->is_empty = new_data_var(cx, "is_empty", TYPE(BOOL));
        int mark = facts_mark(p->host->an);
        assume_iters(cx, p->host->an, self.mix.spatial);
        Match match = match_mix(&self);
        forget_since(p->host->an, mark);
        if (match != NO_MATCH)
            return match == MATCH;
    }
    return false;
}
