/* Chooses among the engines' offers, for each range of sizes, and puts the kernels around the product together. */
#include "passes/plan/contraction/contraction.h"

#include "passes/plan/contraction/skipped.h"
#include "passes/plan/lasting.h"
#include "passes/plan/model.h"
#include "passes/plan/tiles/drain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CANDIDATES = 32, MAX_SPLITS = 256, LEAST_STEPS = 4, LEAST_OUTPUTS = 48, LEAST_DEPTH = 4 };

static void (*const engines[])(const Contraction *c, Offers *offers) = {offer_tile_kernels, offer_warpgroup_kernels,
                                                                        offer_skinny_kernels};

/* A side of symbolic length gets a kernel for each of these ranges, and one for all beyond. */
static const int row_limits[] = {16, 256};

const Contraction *transposed(const Contraction *c)
{
    Contraction result = *c;
    for (int i = 0; i < 2; i++) {
        result.factors[i] = c->factors[1 - i];
        result.scales.of[i] = c->scales.of[1 - i];
        result.extents[i] = c->extents[1 - i];
        result.likely_extents[i] = c->likely_extents[1 - i];
        result.sink.space.axes[i] = c->sink.space.axes[1 - i];
    }
    result.sink.contiguous = 1 - c->sink.contiguous;
    return ctx_copy(c->planner->cx, &result, 1, sizeof result);
}

int next_split(const Contraction *c, double tiles, int depth_step, int splits)
{
    int next = splits < 4 ? splits + 1 : splits % 3 ? splits / 2 * 3 : splits / 3 * 4;
    bool helps = tiles * splits < 2 * c->planner->target->hardware.processors;
    return helps && next <= MAX_SPLITS && c->likely_depth >= (double)next * LEAST_STEPS * depth_step ? next : 0;
}

static double output_count(const Contraction *c)
{
    return c->likely_batches * c->likely_extents[0] * c->likely_extents[1];
}

/* What it costs to write partial sums and add them up in a second kernel. */
static double split_seconds(const Contraction *c, int splits)
{
    double bytes = output_count(c) * splits * element_bytes(c->sink.sum->type);
    return splits > 1 ? LAUNCH_SECONDS + LATENCY_SECONDS + memory_seconds(c->planner->target, bytes, INFINITY) : 0;
}

double offer_seconds(const Contraction *c, double busy, double traffic, int splits)
{
    return kernel_seconds(busy, traffic) + split_seconds(c, splits);
}

double traffic_seconds(const Contraction *c)
{
    Planner *p = c->planner;
    double bytes = output_count(c) * sink_bytes(p->cx, &c->sink);
    for (int i = 0; i < 2; i++)
        bytes += matrix_bytes(p, c->given, &c->factors[i]) +
                 (c->scales.of[i].value ? matrix_bytes(p, c->given, &c->scales.of[i]) : 0);
    return memory_seconds(p->target, bytes, INFINITY);
}

/* Makes the sink take partial sums, and gives the stage that adds them in a fixed order. */
static const Stage *split_depth(Contraction *c, int splits, Buffer *partials)
{
    Planner *p = c->planner;
    Ctx *cx = p->cx;
    Sink *sink = &c->sink;
    DType type = sink->sum->type;
    Iters parts = {0}, spatial = {0};
    PUSH(cx, &parts, new_iter(cx, "part", index_constant(cx, splits)));
    Iters all = joined_iters(cx, joined_iters(cx, sink->space.batch, sink->space.axes[1 - sink->contiguous]),
                             sink->space.axes[sink->contiguous]);
    EACH (iter, all)
        if (!equals_int(iter->extent, 1))
            PUSH(cx, &spatial, *iter);
    Iters stored = joined_iters(cx, parts, spatial);
    *partials = new_workspace(p, "partial_sums", type, volume(cx, stored));
    Expr partial = load(cx, *partials, EXPRS(cx, simplify(p->host->an, linear_position(cx, stored))));

    Stage *stage = reduction_stage(p, spatial, parts, partial, OP_ADD);
    stage->outputs = sink->outputs;
    stage->results = EXPRS(cx, sink->sum);

    c->splits = splits;
    sink->space.batch = joined_iters(cx, stage->reduced, sink->space.batch);
    sink->outputs = outputs_from(cx, EXPRS(cx, partial, sink->sum, boolean(cx, true)));
    return stage;
}

typedef struct {
    Planner *planner;
    Product product;
    Preparations stand_ins;
    Map stand_in_uses; /* workspace -> the calls that use it */
} Family;

static Stmt after_preparations(Family *family, const Contraction *c, Expr uses, Stmt body)
{
    Ctx *cx = c->planner->cx;
    for (int i = c->preparations.count - 1; i >= 0; i--) {
        const Preparation *step = &c->preparations.at[i];
        Expr others = map_get(&family->stand_in_uses, step->workspace);
        if (step->param)
            map_put(cx, &family->stand_in_uses, step->workspace, others ? either(cx, others, uses) : uses);
        else if (step->is_lasting)
            body = with_lasting_copy(c->planner, step->role, step->stage, body);
        else
            body =
                allocate(cx, step->workspace, SEQ(cx, plan_map(c->planner, step->role, c->given, step->stage), body));
    }
    return body;
}

static Stmt after_stand_ins(const Family *family, Stmt body)
{
    Planner *p = family->planner;
    Ctx *cx = p->cx;
    EACH (step, family->stand_ins) {
        Expr uses = map_get(&family->stand_in_uses, step->workspace);
        if (!uses)
            continue;
        Expr is_copied = both(cx, unary(cx, OP_NOT, step->is_param), simplify(p->host->an, uses));
        body = SEQ(cx, guarded(cx, is_copied, plan_map(p, step->role, boolean(cx, true), step->stage)), body);
        body = allocate_stand_in(cx, step->workspace, step->param, unary(cx, OP_NOT, is_copied), body);
    }
    return body;
}

static int compare_offers(const void *first, const void *second)
{
    const Offer *a = first, *b = second;
    double x = a->seconds + a->contraction->seconds, y = b->seconds + b->contraction->seconds;
    return (x > y) - (x < y);
}

/* The best of each engine on each route stays a candidate, since that is where the model is most likely wrong. */
static bool has_alike(Candidates candidates, const Offer *offer)
{
    EACH (candidate, candidates) {
        const Offer *other = candidate->parameters;
        if (other->engine == offer->engine && strcmp(other->contraction->route, offer->contraction->route) == 0)
            return true;
    }
    return false;
}

static const Candidate *choose(Family *family, const char *role, Expr given, Trust trust)
{
    Planner *p = family->planner;
    Ctx *cx = p->cx;
    Routes routes = find_routes(p, &family->product, given, trust, &family->stand_ins);
    Offers offers = {0};
    EACH (route, routes)
        for (int i = 0; i < COUNT_OF(engines); i++)
            engines[i](*route, &offers);
    if (!offers.count)
        fail(cx, p->group.at[0]->loc, "internal error: no tile fits %s", p->target->name);
    /* Ties must fall the same way with any C library. */
    for (int i = 0; i < offers.count; i++)
        offers.at[i].seconds *= 1 + i * 1e-9;
    qsort(offers.at, (size_t)offers.count, sizeof(Offer), compare_offers);
    Candidates candidates = {0};
    EACH (offer, offers) {
        if (candidates.count >= MAX_CANDIDATES && has_alike(candidates, offer))
            continue;
        const char *split = offer->splits > 1 ? format_text(cx, " split=%d", offer->splits) : "";
        const char *settings =
            format_text(cx, "%s%s%s", offer->engine->describe(cx, offer->parameters), split, offer->contraction->route);
        PUSH(cx, &candidates, (Candidate){settings, offer->seconds + offer->contraction->seconds, offer});
    }
    return decide(p, role, given, candidates);
}

static Stmt build_offer(Family *family, const char *role, const Candidate *candidate, Expr given)
{
    const Offer *offer = candidate->parameters;
    Contraction c = *offer->contraction;
    Planner *p = c.planner;
    Ctx *cx = p->cx;
    c.given = given;
    Buffer partials = NULL;
    const Stage *finish = offer->splits > 1 ? split_depth(&c, offer->splits, &partials) : NULL;
    Builder *b = start_kernel(p, role, given, c.trust);
    add_note(b, "choice", "%s", candidate->settings);
    Stmt body = offer->engine->build(b, &c, offer->parameters);
    Expr assumed = take_size_assumptions(b);
    Stmt result = close_kernel(b, body);
    if (finish)
        result = allocate(cx, partials, SEQ(cx, result, plan_lone_reduction(p, "sum", given, finish)));
    result = after_preparations(family, &c, both(cx, given, assumed), result);
    if (equals_int(assumed, 1))
        return result;
    role = format_text(cx, "%s_unaligned", role);
    given = both(cx, given, unary(cx, OP_NOT, assumed));
    return if_else(cx, assumed, result, build_offer(family, role, choose(family, role, given, TRUST_POINTERS), given));
}

/* The side that is likely to count tokens or images: a symbolic one, and of two the one that the output has rows of. */
static Expr varying_rows(Planner *p, const Product *product)
{
    Expr rows[2], last = product->outputs.at[0].target;
    last = last->count ? last->args[last->count - 1] : last;
    for (int i = 0; i < 2; i++)
        rows[i] = simplify(p->host->an, volume(p->cx, product->outer[i]));
    return rows[is_int(rows[0]) || (!is_int(rows[1]) && uses_any_var(last, vars_of(p->cx, product->outer[0])))];
}

/* Ranges next to one another that make the same choice share a kernel. */
static Stmt plan_ranges(Family *family)
{
    Planner *p = family->planner;
    Ctx *cx = p->cx;
    Expr rows = varying_rows(p, &family->product), beyond = boolean(cx, true), start = beyond;
    typedef struct {
        const char *role;
        const Candidate *candidate;
        Expr given;
    } Span;
    VEC(Span) spans = {0};
    for (int i = is_int(rows) ? COUNT_OF(row_limits) : 0; i <= COUNT_OF(row_limits); i++) {
        bool is_last = i == COUNT_OF(row_limits);
        if (!is_last && known_divisor(p->host->an, rows) > row_limits[i])
            continue;
        Expr limit = is_last ? boolean(cx, true) : less_equal(cx, rows, row_limits[i]);
        const char *role = is_last ? "product" : format_text(cx, "product_to_%d", row_limits[i]);
        const Candidate *candidate = choose(family, role, both(cx, beyond, limit), TRUST_WISHES);
        bool is_same = spans.count && strcmp(LAST(spans).candidate->settings, candidate->settings) == 0;
        start = is_same ? start : beyond;
        spans.count -= is_same;
        PUSH(cx, &spans, (Span){role, candidate, both(cx, start, limit)});
        beyond = unary(cx, OP_NOT, limit);
    }
    Stmts kernels = {0};
    EACH (span, spans)
        PUSH(cx, &kernels, guarded(cx, span->given, build_offer(family, span->role, span->candidate, span->given)));
    return seq(cx, kernels);
}

Stmt plan_contraction(Planner *p)
{
    Ctx *cx = p->cx;
    Product product;
    if (!read_product_stage(p, p->group.at[0], &product))
        return NULL;
    Expr outputs = volume(cx, joined_iters(cx, product.outer[0], product.outer[1])), depth = volume(cx, product.depth);
    if ((is_int(outputs) && outputs->integer < LEAST_OUTPUTS) || (is_int(depth) && depth->integer < LEAST_DEPTH))
        return decline(p, "each product is too small to fill a tile");
    Buffer flag = guard_with_flag(p, &product);
    Family family = {p, .product = product};
    Stmt kernels = plan_ranges(&family);
    kernels = after_stand_ins(&family, kernels);
    kernels = flag ? with_exact_fallback(p, &product, flag, kernels) : kernels;
    /* Else a factor that the source never reads might still be packed or scanned. */
    return guarded(cx, less(cx, 0, volume(cx, p->group.at[0]->spatial)), kernels);
}
