/* Chooses among the engines' proposals, for calls with few rows and with many, and puts the kernels together. */
#include "passes/plan/attention/problem.h"

#include "base/integer.h"
#include "passes/plan/graph/stage.h"
#include "passes/plan/model.h"

#include <math.h>

enum {
    MAX_CANDIDATES = 24,
    FEW_ROWS = 16,
    LARGEST_GROUP = 64, /* of heads that share their keys, whose one query still counts as few rows */
    LEAST_PART_KEYS = 128,
    MAX_PARTS = 128,
    MAX_WAVES = 2,
};

static void (*const engines[])(const Problem *problem, Proposals *proposals) = {propose_warp_kernels,
                                                                                propose_warpgroup_kernels};

typedef enum { NEVER_SPLIT, MAY_SPLIT, MUST_SPLIT } Splitting;

typedef struct {
    const Problem *problem;
    const Proposal *proposal;
    int waves; /* the keys are split so as to fill the chip so many times; 0 if they are not */
} Choice;

static Expr part_count(const Choice *choice)
{
    const Problem *problem = choice->problem;
    Planner *p = problem->planner;
    Ctx *cx = p->cx;
    Blocking blocking = choice->proposal->blocking;
    Expr blocks = mul(cx, problem->batches, ceil_quotient(cx, problem->rows, blocking.rows));
    int64_t wanted = (int64_t)choice->waves * blocking.resident * p->target->hardware.processors;
    Expr most =
        minimum(cx, ceil_quotient(cx, problem->a.keys.extent, max_i64(LEAST_PART_KEYS, blocking.keys)), MAX_PARTS);
    return simplify(p->host->an, maximum(cx, minimum(cx, floordiv(cx, wanted, maximum(cx, blocks, 1)), most), 1));
}

static double predict_choice(const Choice *choice, double traffic)
{
    const Problem *problem = choice->problem;
    const Proposal *proposal = choice->proposal;
    const Target *target = problem->planner->target;
    Blocking blocking = proposal->blocking;
    double parts = likely_value(problem->planner, problem->typical, part_count(choice));
    double each = ceil(problem->likely_batches * ceil(problem->likely_rows / blocking.rows) * parts /
                       target->hardware.processors);
    /* A tile that a limit crosses is computed whole. */
    double keys = fmin(problem->likely_keys,
                       problem->likely_keys * problem->likely_share + (blocking.rows + blocking.keys) / 2.0);
    double tiles = ceil(keys / blocking.keys / parts), waves = fmax(each / blocking.resident, 1);
    double crowding = blocking.resident > 1 ? (fmin(each, blocking.resident) - 1) / (blocking.resident - 1) : 1;
    double tile = proposal->alone_clocks + crowding * (proposal->tile_clocks - proposal->alone_clocks);
    double seconds = clock_seconds(target, (problem->likely_share < 0.75 ? waves : ceil(waves)) *
                                               (tiles * tile + proposal->end_clocks));
    double partials = 8 * parts * problem->likely_batches * problem->likely_rows * problem->width;
    double merge = choice->waves ? LAUNCH_SECONDS + LATENCY_SECONDS + memory_seconds(target, partials, INFINITY) : 0;
    return kernel_seconds(seconds, traffic) + merge;
}

static double cached_bytes(const Problem *problem)
{
    Planner *p = problem->planner;
    return matrix_bytes(p, problem->typical, &problem->key) + matrix_bytes(p, problem->typical, &problem->value);
}

static void keep_candidate(Ctx *cx, Candidates *candidates, Choice choice, double seconds)
{
    Candidate *worst = candidates->at;
    EACH (candidate, *candidates)
        worst = candidate->seconds >= worst->seconds ? candidate : worst;
    if (candidates->count == MAX_CANDIDATES && worst->seconds <= seconds)
        return;
    const char *settings =
        format_text(cx, "%s%s", choice.proposal->settings, choice.problem->preparations.count ? " packed" : "");
    Candidate candidate = {choice.waves ? format_text(cx, "%s split=%d", settings, choice.waves) : settings, seconds,
                           ctx_copy(cx, &choice, 1, sizeof choice)};
    if (candidates->count == MAX_CANDIDATES)
        *worst = candidate;
    else
        PUSH(cx, candidates, candidate);
}

static void add_candidates(const Problem *problem, Splitting splitting, double before, Candidates *candidates)
{
    Planner *p = problem->planner;
    Proposals proposals = {0};
    for (int i = 0; i < COUNT_OF(engines); i++)
        engines[i](problem, &proposals);
    double bytes = cached_bytes(problem) + 2 * matrix_bytes(p, problem->typical, &problem->query);
    double traffic = memory_seconds(p->target, bytes, INFINITY);
    EACH (proposal, proposals) {
        for (int waves = splitting == MUST_SPLIT; waves <= (splitting == NEVER_SPLIT ? 0 : MAX_WAVES); waves++) {
            Choice choice = {problem, proposal, waves};
            if (!waves || splitting == MUST_SPLIT || !equals_int(part_count(&choice), 1))
                keep_candidate(p->cx, candidates, choice, before + predict_choice(&choice, traffic));
        }
    }
}

/* NULL if no tiling fits. */
static const Candidate *choose_kernel(const Problem *source, const char *role, Expr given, Expr typical, Trust trust,
                                      Splitting splitting)
{
    Planner *p = source->planner;
    Problem *direct = NEW(p->cx, Problem), *packed = NEW(p->cx, Problem);
    *direct = measured_problem(source, given, typical, trust);
    *packed = *direct;
    Candidates candidates = {0};
    add_candidates(direct, splitting, 0, &candidates);
    if (splitting != MUST_SPLIT)
        pack_cached(packed);
    double copying = memory_seconds(p->target, cached_bytes(direct) + cached_bytes(packed), INFINITY);
    if (packed->preparations.count)
        add_candidates(packed, splitting, packed->preparations.count * LAUNCH_SECONDS + copying, &candidates);
    return candidates.count ? decide(p, role, given, candidates) : NULL;
}

static Stmt plan_kernels(const Problem *source, const char *role, Expr given, Expr typical, Trust trust,
                         Splitting splitting)
{
    Planner *p = source->planner;
    Ctx *cx = p->cx;
    const Candidate *candidate = choose_kernel(source, role, given, typical, trust, splitting);
    if (!candidate)
        return NULL;
    const Choice *choice = candidate->parameters;
    Problem problem = *choice->problem;
    Buffers workspaces = {0};
    Expr parts = part_count(choice);
    const Stage *merge = equals_int(parts, 1) ? NULL : split_keys(&problem, parts, &workspaces);
    Builder *b = start_kernel(p, role, given, trust);
    add_note(b, "choice", "%s", candidate->settings);
    Stmt body = choice->proposal->build(b, &problem, choice->proposal->parameters);
    Expr assumed = take_size_assumptions(b);
    Stmt result = close_kernel(b, body);
    if (merge)
        result = allocate_all(cx, workspaces, SEQ(cx, result, plan_lone_reduction(p, "merge", given, merge)));
    EACH (step, problem.preparations)
        result = allocate(cx, step->workspace, SEQ(cx, plan_map(p, step->role, given, step->stage), result));
    if (equals_int(assumed, 1))
        return result;
    Stmt otherwise = plan_kernels(source, format_text(cx, "%s_unaligned", role),
                                  both(cx, given, unary(cx, OP_NOT, assumed)), typical, TRUST_POINTERS, splitting);
    return otherwise ? if_else(cx, assumed, result, otherwise) : NULL;
}

/* Calls whose rows cannot fill the chip split the keys. */
static Stmt plan_calls(const Problem *problem)
{
    Planner *p = problem->planner;
    Ctx *cx = p->cx;
    Analyzer *an = p->host->an;
    Expr always = boolean(cx, true), rows = problem->rows, all_rows = mul(cx, problem->batches, rows);
    if (is_int(all_rows))
        return plan_kernels(problem, "attention", always, always, TRUST_WISHES, MAY_SPLIT);
    int64_t few = round_up(is_int(rows) ? 1 : min_i64(max_i64(known_divisor(an, rows), 1), LARGEST_GROUP), FEW_ROWS);
    Expr typical = simplify(an, less_equal(cx, rows, few));
    Expr is_sparse = both(cx, less_equal(cx, all_rows, (int64_t)FEW_ROWS * p->target->hardware.processors),
                          less_equal(cx, mul(cx, rows, FEW_ROWS), problem->a.keys.extent));
    Expr decodes = simplify(an, either(cx, typical, is_sparse)), prefills = unary(cx, OP_NOT, decodes);
    Stmt decode = equals_int(decodes, 0) ? nothing(cx)
                                         : plan_kernels(problem, "decode", decodes, is_int(typical) ? decodes : typical,
                                                        TRUST_WISHES, MUST_SPLIT);
    Stmt prefill = equals_int(decodes, 1)
                       ? nothing(cx)
                       : plan_kernels(problem, "attention", prefills, always, TRUST_WISHES, NEVER_SPLIT);
    return decode && prefill ? if_else(cx, decodes, decode, prefill) : NULL;
}

static bool clashes_with_any(Ctx *cx, Stages list, const Stage *stage)
{
    EACH (other, list)
        if (footprints_clash(stage_footprint(cx, *other), stage_footprint(cx, stage)))
            return true;
    return false;
}

/* Sorts the stages that stand between the group's into those that go before it and after it. False if one can do
 * neither. Gives the graph's stages in that order. */
static bool gather_group(Planner *p, Stages *order)
{
    Ctx *cx = p->cx;
    Stages members = {0}, later = {0};
    EACH (stage, p->graph.stages) {
        if (!has_stage(p->group, *stage)) {
            bool waits = members.count == p->group.count || clashes_with_any(cx, members, *stage) ||
                         clashes_with_any(cx, later, *stage);
            PUSH(cx, waits ? &later : order, *stage);
            continue;
        }
        if (clashes_with_any(cx, later, *stage))
            return decline(p, "'%s' has to wait for another stage that depends on the scores", (*stage)->name);
        PUSH(cx, &members, *stage);
    }
    EACH (stage, members)
        PUSH(cx, order, *stage);
    EACH (stage, later)
        PUSH(cx, order, *stage);
    return true;
}

Stmt plan_attention(Planner *p)
{
    Attention attention;
    Problem problem;
    Stages order = {0};
    if (!read_attention(p, &attention) || !gather_group(p, &order) || !read_problem(p, &attention, &problem))
        return NULL;
    if (order.count && order.at[0] != p->group.at[0]) {
        /* The stages that it waits for are planned first, and then it is found again. */
        p->graph.stages = order;
        p->group.count = 0;
        return nothing(p->cx);
    }
    int decided = p->decisions.count;
    Stmt launches = plan_calls(&problem);
    p->decisions.count = launches ? p->decisions.count : decided;
    return launches ? launches
                    : decline(p, "its heads do not fit the registers and shared memory of %s", p->target->name);
}
