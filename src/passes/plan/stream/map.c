/* Elementwise work. The space is taken as one line of vectors, and a block takes a piece of it. */
#include "passes/plan/stream/map.h"

#include "passes/plan/fetch.h"
#include "passes/plan/model.h"
#include "passes/plan/stream/cost.h"
#include "passes/plan/stream/slots.h"
#include "passes/plan/stream/variants.h"

#include <math.h>

typedef struct {
    int threads, slots; /* a thread takes `slots` runs */
} Piece;

static Exprs targets_in(Ctx *cx, Exprs exprs)
{
    Exprs targets = {0};
    Outputs outputs = outputs_from(cx, exprs);
    EACH (output, outputs)
        PUSH(cx, &targets, output->target);
    return targets;
}

Mapping describe_mapping(LikelySpace space, Exprs exprs)
{
    Ctx *cx = space.planner->cx;
    space.iters = in_memory_order(space, space.iters, largest_access(space, targets_in(cx, exprs)));
    space.iters = coalesced(space, space.iters, &exprs);
    if (space.iters.count == 0)
        PUSH(cx, &space.iters, new_iter(cx, "point", index_constant(cx, 1)));
    Exprs accesses = global_loads(cx, exprs);
    return (Mapping){space, exprs, largest_access(space, targets_in(cx, exprs)), large_accesses(space, accesses),
                     total_bytes(space, accesses)};
}

/* Where rows are no whole number of vectors, the vectors of a compact target run on from one row into the next. */
static Mapping with_rows_joined(Builder *b, Mapping mapping, int lanes)
{
    Ctx *cx = b->k.cx;
    Iters iters = mapping.space.iters;
    if (iters.count == 1 || has_symbolic_digits(iters) || LAST(iters).extent->integer % lanes == 0)
        return mapping;
    Iter whole = new_iter(cx, "point", simplify(b->k.an, volume(cx, iters)));
    Map place = {0};
    place_iters(cx, iters, whole.var, &place);
    int mark = facts_mark(b->k.an);
    assume_iter(cx, b->k.an, whole);
    Expr target = simplify(b->k.an, substitute(cx, mapping.target, &place));
    Expr stride = stride_along(&b->k, target->args[0], whole.var);
    forget_since(b->k.an, mark);
    if (!stride || !equals_int(stride, 1))
        return mapping;
    mapping.space.iters = (Iters){ctx_copy(cx, &whole, 1, sizeof whole), 1, 0};
    mapping.exprs = substitute_all(cx, mapping.exprs, &place);
    mapping.target = target;
    return mapping;
}

/* A line leaves a tail, instead of asking that its length be a multiple. */
static Run runs_of(Builder *b, const Mapping *mapping, int most)
{
    Ctx *cx = b->k.cx;
    Iter inner = LAST(mapping->space.iters);
    int lanes = aligned_steps(&b->k, mapping->target, inner, most);
    if (mapping->space.iters.count > 1 || lanes == 1)
        return split_runs(b, inner, lanes);
    return (Run){inner, new_iter(cx, inner.var->name, simplify(b->k.an, floordiv(cx, inner.extent, lanes))), lanes};
}

static Piece choose_piece(Builder *b, const Mapping *mapping, int lanes)
{
    Ctx *cx = b->k.cx;
    double runs = likely_volume(mapping->space, mapping->space.iters) / lanes;
    double instructions = instructions_in(cx, mapping->exprs) * lanes + 5 * mapping->space.iters.count;
    int words = (int)ceil(mapping->bytes / runs / 4);
    Candidates candidates = {0};
    for (int threads = 128; threads <= 512; threads *= 2) {
        for (int slots = 1; slots <= 8; slots *= 2) {
            Effort effort = {ceil(runs / threads / slots),
                             threads,
                             (int)fmin(16 + slots * words, 128),
                             0,
                             mapping->bytes,
                             2,
                             slots * instructions,
                             slots * instructions};
            add_candidate(cx, &candidates, predicted_seconds(b, effort), &(Piece){threads, slots}, sizeof(Piece),
                          "threads=%d vectors=%d", threads, slots);
        }
    }
    const Candidate *chosen = decide(b->planner, b->k.name, mapping->space.given, candidates);
    add_note(b, "settings", "%s", chosen->settings);
    return *(const Piece *)chosen->parameters;
}

static Stmt map_tail(Builder *b, const Mapping *mapping, Run run, Expr first)
{
    Ctx *cx = b->k.cx;
    Expr left_over = simplify(b->k.an, floormod(cx, run.whole.extent, run.lanes));
    if (equals_int(left_over, 0))
        return NULL;
    Stmt work = store_outputs(b, mapping->exprs.count / OUTPUT_EXPRS, mapping->exprs);
    Expr point = add(cx, mul(cx, run.runs.extent, run.lanes), first);
    return guarded(cx, less(cx, first, left_over), replace_var_stmt(cx, work, run.whole.var, point));
}

static Stmt plan_map_variant(Variant *variant, const void *work)
{
    Builder *b = start_variant_kernel(variant);
    Ctx *cx = b->k.cx;
    Mapping mapping = *(const Mapping *)work;
    Iter inner = LAST(mapping.space.iters);
    bool has_vectors = b->k.trust != TRUST_NOTHING && pace_along(mapping.space, mapping.target, inner) == 1;
    int most = has_vectors ? vector_steps(mapping.space, mapping.large, inner) : 1;
    mapping = with_rows_joined(b, mapping, most);
    Run run = runs_of(b, &mapping, most);
    Iters iters = copy_iters(cx, mapping.space.iters);
    LAST(iters) = run.runs;
    Piece piece = choose_piece(b, work, run.lanes);
    add_note(b, "vector", "%d elements", run.lanes);

    int mark = facts_mark(b->k.an);
    assume_iters(cx, b->k.an, iters);
    FetchedOutputs outputs =
        fetch_outputs(b, mapping.exprs.count / OUTPUT_EXPRS, run_lanes(b, run, mapping.exprs), piece.slots);
    forget_since(b->k.an, mark);

    int64_t runs = (int64_t)piece.threads * piece.slots;
    Expr block = launch_along(b, AXIS_BLOCK_X, ceil_quotient(cx, volume(cx, mapping.space.iters), runs * run.lanes));
    Expr first = add(cx, mul(cx, block, runs), launch_along(b, AXIS_THREAD_X, index_constant(cx, piece.threads)));
    Slots slots = new_slots(b, iters, piece.slots, index_constant(cx, piece.threads));
    Stmt body = fill_slots(b, &slots, first, NULL, outputs);
    return close_variant_kernel(variant, b, SEQ(cx, body, iters.count == 1 ? map_tail(b, &mapping, run, first) : NULL));
}

Stmt plan_map(Planner *p, const char *role, Expr given, const Stage *stage)
{
    Ctx *cx = p->cx;
    if (stage->outputs.count == 0 || equals_int(simplify(p->host->an, volume(cx, stage->spatial)), 0))
        return nothing(cx);
    Mapping mapping = describe_mapping((LikelySpace){p, given, stage->spatial}, output_exprs(cx, stage->outputs));
    Stmt transpose = plan_transpose(role, &mapping);
    return transpose ? transpose : plan_variants(p, role, given, plan_map_variant, &mapping);
}

Stmt plan_elementwise(Planner *p)
{
    const Stage *stage = p->group.at[0];
    return stage->kind == STAGE_MAP ? plan_map(p, "map", boolean(p->cx, true), flat_stage(p, stage)) : NULL;
}
