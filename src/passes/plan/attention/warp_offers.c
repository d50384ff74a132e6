/* Lists the warp kernel's tilings that fit the chip, and predicts what a tile takes. */
#include "passes/plan/attention/warp_kernel.h"

#include "base/integer.h"
#include "passes/plan/model.h"

#include <math.h>

enum {
    SPARE_REGISTERS = 30, /* for counters and addresses */
    ROW_REGISTERS = 7,
    MAX_ROUNDS = 16, /* of a feed, which are all unrolled */
    MAX_THREAD_SCORES = 64,
    MAX_STAGES = 4,
    MAX_EXCESS = 64, /* of registers */
    MAX_WARPS = 8,
    ENOUGH_WARPS = 12,      /* on one processor */
    TILE_WAIT_CLOCKS = 200, /* for the shuffles, the barrier and the first fragments */
};

typedef struct {
    const Problem *problem;
    const Target *target;
    WarpTiling t;
    FeedShape feeds[2];
    int64_t ring_bytes, query_bytes;
    int excess;
    int scores, mixes, queries; /* a thread's registers */
} Sizing;

static bool size_tiling(Sizing *s)
{
    const WarpTiling *t = &s->t;
    const Matrix *matrices[] = {&s->problem->key, &s->problem->value};
    int lanes = s->target->warp_lanes, row_axis = t->row_axis;
    const MatrixUnit *unit = t->units[OF_SCORES];
    for (TileKind kind = KEY_TILE; kind <= VALUE_TILE; kind++) {
        SharedTile tile = warp_tile(s->problem, t, kind);
        s->feeds[kind] = shape_feed(s->target, matrices[kind], &tile, t->warps * lanes);
        s->ring_bytes += tile_bytes(&tile);
        int runs = s->feeds[kind].rounds * s->feeds[kind].rows;
        if (runs * s->feeds[kind].lanes > 8 * MAX_ROUNDS || (s->feeds[kind].is_async && t->stages == 1))
            return false;
    }
    SharedTile queries = warp_tile(s->problem, t, QUERY_TILE), weights = warp_tile(s->problem, t, WEIGHT_TILE);
    s->query_bytes = tile_bytes(&queries);
    s->ring_bytes += unit->instruction ? 0 : tile_bytes(&weights);
    int row_pieces = t->blocking.rows / t->warps / unit->extents[row_axis];
    s->scores = t->blocking.rows / t->warps * t->blocking.keys / lanes;
    s->mixes = row_pieces * width_pieces(s->problem, t) * unit->registers[OPERAND_C];
    s->queries = row_pieces * depth_steps(s->problem, t) * operand_words(unit, row_axis, 1);
    return s->scores <= MAX_THREAD_SCORES && (t->stages <= 2 || s->feeds[KEY_TILE].is_async);
}

static int thread_registers(const Sizing *s)
{
    const WarpTiling *t = &s->t;
    const MatrixUnit *unit = t->units[OF_SCORES];
    int warp_rows = t->blocking.rows / t->warps;
    int rows = warp_rows / unit->extents[t->row_axis] * (!unit->instruction ? 4 : t->row_axis == ALONG_M ? 2 : 1);
    int fragments = unit->instruction ? 8 + 5 * operand_words(unit, 1 - t->row_axis, 1) : 16 + s->mixes;
    int count = SPARE_REGISTERS + (s->target->vendor == VENDOR_AMD ? 4 : 0) + rows * ROW_REGISTERS + s->scores +
                s->mixes + fragments;
    count += (t->holds_queries ? s->queries : 0) + (score_loads(s->problem) ? s->scores : 0);
    for (int side = 0; side < 2; side++)
        count += s->feeds[side].registers * (s->feeds[side].transposes ? 3 : 2) / 2 +
                 s->feeds[side].rounds * s->feeds[side].rows / (s->feeds[side].is_async ? 2 : 1);
    return count;
}

/* Sets how many blocks are resident, and where the queries go. */
static bool fit_tiling(Sizing *s)
{
    WarpTiling *t = &s->t;
    int threads = t->warps * s->target->warp_lanes, registers = thread_registers(s);
    /* Beyond the limit, MFMA's sums would be in registers that other instructions cannot reach. A kernel that may spill
     * a little is still better than storing the scores. */
    int limit = (int)min_i64(register_limit(s->target, threads), 256);
    s->excess = (int)max_i64(registers - limit, 0);
    registers -= s->excess;
    if (s->excess > MAX_EXCESS)
        return false;
    int most = (int)max_i64(ENOUGH_WARPS / t->warps, 1);
    int apart = (int)min_i64(resident_blocks(s->target, threads, registers, s->ring_bytes + s->query_bytes), most);
    int staged =
        (int)min_i64(resident_blocks(s->target, threads, registers, max_i64(s->ring_bytes, s->query_bytes)), most);
    t->stages_queries = t->holds_queries && staged > apart;
    t->blocking.resident = t->stages_queries ? staged : apart;
    return t->blocking.resident > 0;
}

static void predict_tile(const Sizing *s, Proposal *proposal)
{
    const Problem *problem = s->problem;
    const WarpTiling *t = &s->t;
    const MatrixUnit *unit = t->units[OF_SCORES];
    const Target *target = s->target;
    int other = 1 - t->row_axis, bytes = element_bytes(unit->types[0]);
    double depth = depth_steps(problem, t) * unit->depth,
           heads = depth + width_pieces(problem, t) * unit->extents[other];
    double scores = (double)t->blocking.rows * t->blocking.keys, read = t->blocking.keys * heads * bytes;
    read += t->holds_queries ? 0 : (double)t->blocking.rows / t->warps * depth * bytes;
    read *= (double)unit->registers[other] * target->warp_lanes / (unit->extents[other] * unit->depth);
    double pieces = scores * heads / (unit->extents[0] * unit->extents[1] * unit->depth) / t->warps;
    double instructions = 50 + pieces * unit->instructions + read / (VECTOR_BYTES * target->warp_lanes) +
                          s->scores * score_instructions(problem) + s->feeds[0].instructions + s->feeds[1].instructions;
    double matrix = scores * heads / unit->macs,
           shared = (read * t->warps + t->blocking.keys * heads * bytes) / LINE_BYTES;
    double issue = issue_clocks(target, instructions * t->warps) + scores / EXPS_PER_CLOCK / 2;
    double cache = t->blocking.keys * heads * bytes / cache_bytes_per_clock(target);
    double latency = latency_clocks(target) / fmax(t->stages - 1, 1);
    double *clocks[] = {&proposal->alone_clocks, &proposal->tile_clocks};
    for (int i = 0; i < COUNT_OF(clocks); i++) {
        double blocks = i ? t->blocking.resident : 1, warps = blocks * t->warps / scheduler_count(target);
        /* The warps of one block are in the same phase, so other blocks overlap more of it. */
        double exposed = 0.6 / sqrt(fmax(warps, 1) * fmin(blocks, 2));
        double busy = blocks * overlapped_clocks((Demands){matrix, shared, issue, cache}, warps, exposed);
        *clocks[i] = hypot(busy + TILE_WAIT_CLOCKS * (t->stages == 1 ? 1.5 : 1) / blocks, latency) *
                     (s->excess ? 4 + s->excess : 1);
    }
    proposal->end_clocks = (t->stages_queries ? 3 : 2) * latency_clocks(target) +
                           t->blocking.rows * heads * bytes / cache_bytes_per_clock(target);
}

static void try_tiling(const Problem *problem, WarpTiling tiling, Proposals *proposals)
{
    Ctx *cx = problem->planner->cx;
    Sizing s = {problem, problem->planner->target, .t = tiling};
    if (!size_tiling(&s) || !fit_tiling(&s))
        return;
    const WarpTiling *t = ctx_copy(cx, &s.t, 1, sizeof s.t);
    Proposal proposal = {build_warp_kernel, t, .blocking = t->blocking};
    proposal.settings =
        format_text(cx, "%s tile=%dx%d warps=%d stages=%d queries=%s", t->units[OF_SCORES]->name, t->blocking.rows,
                    t->blocking.keys, t->warps, t->stages, t->holds_queries ? "held" : "shared");
    predict_tile(&s, &proposal);
    PUSH(cx, proposals, proposal);
}

static void try_shape(const Problem *problem, WarpTiling t, Proposals *proposals)
{
    const MatrixUnit *unit = t.units[OF_SCORES];
    int least_keys = (int)max_i64(unit->extents[1 - t.row_axis], unit->depth);
    for (t.blocking.keys = least_keys; t.blocking.keys <= 128; t.blocking.keys *= 2)
        for (t.stages = 1; t.stages <= MAX_STAGES; t.stages++)
            for (int holds = 0; holds <= (unit->instruction != NULL); holds++) {
                t.holds_queries = holds;
                try_tiling(problem, t, proposals);
            }
}

static MatrixUnits units_of(const Problem *problem, int row_axis, int of_rows, int other)
{
    DType type = problem->value.value->type;
    int contiguous[2];
    contiguous[row_axis] = of_rows;
    contiguous[1 - row_axis] = other;
    return find_units(problem->planner->cx, problem->planner->target, (DType[]){type, type}, contiguous);
}

void propose_warp_kernels(const Problem *problem, Proposals *proposals)
{
    int row_axis = weight_operand(problem->planner, problem->value.value->type);
    MatrixUnits scoring = units_of(problem, row_axis, ALONG_K, ALONG_K);
    MatrixUnits mixing = units_of(problem, row_axis, ALONG_K, problem->value.contiguous);
    if (scoring.at[0].uses_ldmatrix)
        scoring = units_of(problem, row_axis, problem->query.contiguous, problem->key.contiguous);
    for (int i = 0; i < scoring.count; i++) {
        WarpTiling t = {{&scoring.at[i], &mixing.at[i]}, .row_axis = row_axis};
        int least = scoring.at[i].extents[row_axis];
        for (int rows = least; rows <= 2 * least; rows *= 2)
            for (t.warps = 1; t.warps <= MAX_WARPS; t.warps *= 2) {
                t.blocking.rows = rows * t.warps;
                if (rows == least || t.blocking.rows < 2 * problem->likely_rows)
                    try_shape(problem, t, proposals);
            }
    }
}
