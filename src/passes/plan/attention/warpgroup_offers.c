/* Lists the warpgroup kernel's tilings that fit the chip, and predicts what a tile takes. */
#include "passes/plan/attention/warpgroup_kernel.h"

#include "base/integer.h"
#include "passes/plan/model.h"

#include <math.h>

enum {
    SPARE_REGISTERS = 26,
    MAX_CONSUMERS = 3,
    MAX_STAGES = 3,
    SMALL_BYTES = 4096, /* for the mbarriers, the doubts, the rows' totals and alignment */
    LEAST_DRAIN_BYTES = 6 * 1024,
    MOST_DRAIN_BYTES = 18 * 1024,
    TILE_WAIT_CLOCKS = 120,
};

static bool fit_group_tiling(const Problem *problem, GroupTiling *t)
{
    const Target *target = problem->planner->target;
    int64_t left = target->max_shared_bytes - SMALL_BYTES;
    for (TileKind kind = KEY_TILE; kind <= QUERY_TILE; kind++) {
        SharedTile tile = group_tile(problem, t, kind);
        left -= tile_bytes(&tile);
    }
    t->drain_bytes = min_i64(left / t->consumers, MOST_DRAIN_BYTES);
    int width = (int)round_up(problem->width, t->unit->depth), scores = t->blocking.keys / 2;
    int registers = SPARE_REGISTERS + scores * (score_loads(problem) ? 5 : 3) / 2 + width / 2;
    registers += width / 10; /* for descriptors */
    int all = (t->consumers + 1) * register_limit(target, (t->consumers + 1) * WARPGROUP_THREADS);
    t->producer_registers = t->consumers == MAX_CONSUMERS ? 32 : t->uses_tma ? 40 : 88;
    t->consumer_registers = (all - t->producer_registers) / t->consumers / 8 * 8;
    /* The drain halves its passes only while they stay whole pieces. */
    int64_t least_drain = (int64_t)WGMMA_ROWS * (width / (int)gcd_i64(width / WGMMA_COLUMNS, 64) + 8) * 4;
    return registers <= t->consumer_registers && t->drain_bytes >= max_i64(least_drain, LEAST_DRAIN_BYTES);
}

static void predict_group_tile(const Problem *problem, const GroupTiling *t, Proposal *proposal)
{
    const Target *target = problem->planner->target;
    double heads = (double)(round_up(problem->depth, t->unit->depth) + round_up(problem->width, t->unit->depth));
    double scores = (double)t->blocking.rows * t->blocking.keys, bytes = 2 * t->blocking.keys * heads;
    double matrix = scores * heads / t->unit->macs, cache = bytes / cache_bytes_per_clock(target);
    double shared = (bytes * (t->consumers + 1) + 2.0 * t->blocking.rows * problem->depth) / LINE_BYTES;
    double softmax =
        fmax(issue_clocks(target, scores / WARP_LANES * score_instructions(problem)), scores / EXPS_PER_CLOCK);
    double longest = fmax(fmax(matrix, softmax), fmax(shared, cache)), exposed = t->takes_turns ? 0.2 : 0.35;
    proposal->tile_clocks = proposal->alone_clocks =
        longest + exposed * fmin(matrix, softmax) + TILE_WAIT_CLOCKS + 10.0 * t->stages;
    proposal->end_clocks =
        3 * latency_clocks(target) + softmax + 2 * t->blocking.rows * heads / cache_bytes_per_clock(target);
}

static void try_group_tiling(const Problem *problem, GroupTiling tiling, Proposals *proposals)
{
    Ctx *cx = problem->planner->cx;
    if (!fit_group_tiling(problem, &tiling))
        return;
    const GroupTiling *t = ctx_copy(cx, &tiling, 1, sizeof tiling);
    Proposal proposal = {build_group_kernel, t, .blocking = t->blocking};
    proposal.settings = format_text(cx, "%s tile=%dx%d stages=%d%s", t->unit->name, t->blocking.rows, t->blocking.keys,
                                    t->stages, t->takes_turns ? " ping-pong" : "");
    predict_group_tile(problem, t, &proposal);
    PUSH(cx, proposals, proposal);
}

void propose_warpgroup_kernels(const Problem *problem, Proposals *proposals)
{
    Planner *p = problem->planner;
    DType type = problem->value.value->type;
    GroupTiling t = {.unit = find_warpgroup_unit(p->cx, p->target, (DType[]){type, type}, (int[]){ALONG_K, ALONG_K})};
    if (!t.unit || problem->width > MAX_WGMMA_COLUMNS || problem->likely_rows <= WGMMA_ROWS / 2.0)
        return;
    const Matrix *matrices[] = {&problem->key, &problem->value};
    bool can_copy = t.uses_tma = true;
    for (int i = 0; i < COUNT_OF(matrices); i++) {
        const Matrix *matrix = matrices[i];
        can_copy &= is_vector_copy(matrix);
        t.uses_tma &=
            as_tensor_view(p->host, p->func, &matrix->space, matrix->contiguous, matrix->value, false, &t.views[i]);
    }
    if (!t.uses_tma && !can_copy)
        return;
    for (t.consumers = 2; t.consumers <= (t.uses_tma ? MAX_CONSUMERS : 2); t.consumers++)
        for (int keys = 64; keys <= 128; keys += 32)
            for (t.stages = 2; t.stages <= MAX_STAGES; t.stages++)
                for (int takes_turns = 0; takes_turns < 2; takes_turns++) {
                    t.blocking = (Blocking){t.consumers * WGMMA_ROWS, keys, 1};
                    t.takes_turns = takes_turns;
                    try_group_tiling(problem, t, proposals);
                }
}
