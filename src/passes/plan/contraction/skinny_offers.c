/* Lists the skinny kernels that fit the chip, and predicts their times. */
#include "passes/plan/contraction/skinny.h"

#include "base/integer.h"
#include "passes/plan/contraction/block_cost.h"
#include "passes/plan/model.h"
#include "passes/plan/run_order.h"
#include "passes/plan/tiles/drain.h"

#include <math.h>

enum {
    MAX_SHORT_SIDE = 64,
    MAX_COLUMNS = 32,    /* of a tile */
    MAX_SUMS = 128,      /* of a lane */
    MAX_LOADS = 96,      /* in the main loop */
    MAX_UNROLLED = 1400, /* instructions there */
    MAX_STAGES = 8,
    MAX_WARPS = 16,
    MAX_ROW_WARPS = 4,
    SPARE_REGISTERS = 28, /* for counters and addresses */
    KEPT_FOR_EACH_SHAPE = 2,
};

static const char *describe_skinny(Ctx *cx, const void *parameters)
{
    const Skinny *skinny = parameters;
    int tile[2], depth = 0;
    skinny_extents(skinny, tile, &depth);
    return format_text(cx, "skinny %s tile=%dx%dx%d warps=%dx1x%d stages=%d", skinny->unit->name, tile[0], tile[1],
                       depth, skinny->warps[0], skinny->warps[1], skinny->stages);
}

static const Engine skinny_engine = {describe_skinny, build_skinny_kernel};

/* What a warp does in a step, for one factor or for all. */
typedef struct {
    double loads, cache_clocks, registers, instructions;
    double addresses; /* the registers that its pointers take */
    double fragments; /* the registers of those that are computed, for one instruction */
} WarpCost;

/* One fetch of a factor. */
typedef struct {
    int most[2];
    double elements, loads, registers, instructions;
} PatchCost;

typedef struct {
    const Contraction *c;
    const Target *target;
    double traffic_seconds, sink_bytes;
    PatchCost patches[2]; /* the last that was measured */
    Offer best[KEPT_FOR_EACH_SHAPE];
} SkinnySearch;

static const PatchCost *measure_patch(SkinnySearch *s, const Skinny *skinny, int side)
{
    const int *most = skinny->shares[side].patch;
    PatchCost *cost = &s->patches[side];
    if (cost->most[0] == most[0] && cost->most[1] == most[1])
        return cost;
    Builder *trial = start_kernel(s->c->planner, "trial", s->c->given, s->c->trust);
    MatrixRun patch = plan_matrix_patch(trial, &s->c->factors[side], most, 1);
    RunOrder order = cheapest_order(&trial->k, patch.fetch.values, patch.run.lanes,
                                    unit_spread(skinny->unit, side, HELD_BY_REGISTER, ALONG_K));
    /* Elements that come from different loads must be put together. */
    bool is_assembled = patch.run.lanes == 1 && element_bytes(skinny->unit->types[side]) < 4;
    *cost = (PatchCost){{most[0], most[1]},
                        patch.fetch.values.count,
                        patch.fetch.loads.count,
                        fetch_registers(&patch.fetch),
                        order.instructions + (is_assembled ? 0.6 * patch.fetch.values.count : 0)};
    return cost;
}

/* That one load of a warp touches. */
static double lines_of_load(const SkinnySearch *s, const Skinny *skinny, int side)
{
    const Matrix *matrix = &s->c->factors[side];
    const LaneShare *share = &skinny->shares[side];
    int across = unit_spread(skinny->unit, side, HELD_BY_LANE, ALONG_OUTER);
    int along = unit_spread(skinny->unit, side, HELD_BY_LANE, ALONG_K);
    if (matrix->contiguous == ALONG_K && matrix->abreast == 1)
        return fmin(across, s->c->likely_extents[side]) * ceil(along * skinny->run * matrix->bytes / LINE_BYTES);
    double row_bytes = matrix->bytes * (matrix->abreast > 1 ? matrix->lanes : 1);
    return along * ceil(across * (share->has_neighbours ? share->rows : 1) * row_bytes / LINE_BYTES);
}

static WarpCost warp_cost(SkinnySearch *s, const Skinny *skinny)
{
    const MatrixUnit *unit = skinny->unit;
    const int pieces[2] = {piece_count(skinny, 0), piece_count(skinny, 1)};
    int products = pieces[0] * pieces[1] * skinny->run / unit_spread(unit, OPERAND_A, HELD_BY_REGISTER, ALONG_K);
    ScalingCost scaling = scaling_cost(&s->c->scales, unit, pieces);
    /* From Volta on, the first-level cache looks up four lines at once. */
    double lines_per_clock = target_has(s->target, CAP_WMMA_F16) ? 4 : 1;
    WarpCost cost = {scaling.loads, 8 * scaling.loads / lines_per_clock, scaling.loads,
                     .instructions = 6 + products * unit->instructions + scaling.instructions};
    for (int side = 0; side < 2; side++) {
        const Matrix *matrix = &s->c->factors[side];
        const PatchCost *patch = measure_patch(s, skinny, side);
        double patches = skinny->shares[side].rows * skinny->run / patch->elements, loads = patches * patch->loads;
        double filled_lines = s->target->warp_lanes * 4.0 * patch->registers / fmax(patch->loads, 1) / LINE_BYTES;
        int decoding = 3 * (matrix->space.axes[0].count + matrix->space.axes[1].count - 2);
        /* Rows that may be clamped have a pointer each. */
        int extent = skinny->shares[side].rows * unit_spread(unit, side, HELD_BY_LANE, ALONG_OUTER) * MAX_ROW_WARPS;
        bool is_whole = known_divisor(s->c->planner->host->an, s->c->extents[side]) %
                            (side == WEIGHTS ? extent : extent / MAX_ROW_WARPS) ==
                        0;
        cost.addresses += (is_whole ? 0.5 : 1.5) * (loads + scaling.loads / 2);
        cost.loads += loads;
        cost.cache_clocks += loads * fmax(lines_of_load(s, skinny, side) / lines_per_clock, filled_lines);
        cost.registers += patches * patch->registers;
        cost.instructions += 2 * loads + patches * (patch->instructions + decoding);
        if (patch->instructions > 0)
            cost.fragments += pieces[side] * unit->registers[side] * element_bytes(unit->types[side]) / 4.0;
    }
    return cost;
}

static Demands step_demands(const SkinnySearch *s, const Skinny *skinny, const WarpCost *warp, const BlockCost *block)
{
    const MatrixUnit *unit = skinny->unit;
    Demands cost = {.shared = warp->cache_clocks * block->warps,
                    .issue = issue_clocks(s->target, warp->instructions * block->warps)};
    double macs = (double)block->tile[0] * block->tile[1] * block->depth;
    if (!unit->instruction)
        cost.issue = fmax(cost.issue, macs / unit->macs);
    else if (target_has(s->target, CAP_WMMA_RDNA3)) /* whose products run on the vector units */
        cost.issue += macs / unit->macs;
    else
        cost.matrix = macs / unit->macs;
    for (int side = 0; side < 2; side++) {
        const Matrix *matrix = &s->c->factors[side];
        int rows = (int)fmin(block->tile[side], s->c->likely_extents[side]);
        double bytes = matrix->contiguous == ALONG_K ? rows * row_traffic(matrix, block->depth)
                                                     : block->depth * row_traffic(matrix, rows);
        cost.cache += bytes / cache_bytes_per_clock(s->target);
    }
    return cost;
}

/* How many blocks one processor should hold; 0 if it cannot. */
static int fit_skinny(const SkinnySearch *s, const Skinny *skinny, const WarpCost *warp, int64_t staged_bytes,
                      double slack)
{
    const MatrixUnit *unit = skinny->unit;
    int warps = skinny->warps[0] * skinny->warps[1], threads = warps * s->target->warp_lanes;
    int sums = operand_words(unit, OPERAND_C, piece_count(skinny, 0) * piece_count(skinny, 1));
    bool has_more_sums = s->c->scales.depth || unit->is_offset[0] || unit->is_offset[1];
    double registers = SPARE_REGISTERS + sums * (1 + has_more_sums * fmin(skinny->stages, 2)) +
                       warp->registers * skinny->stages + warp->addresses + 2 * warp->fragments;
    if (sums > MAX_SUMS || threads > s->target->max_threads)
        return 0;
    return (int)min_i64(resident_blocks(s->target, threads, (int)(slack * registers), staged_bytes),
                        2 * MAX_WARPS / warps);
}

static void try_skinny(SkinnySearch *s, Skinny skinny, const WarpCost *warp)
{
    const Contraction *c = s->c;
    BlockCost block = {
        .warps = skinny.warps[0] * skinny.warps[1], .traffic_seconds = s->traffic_seconds, .sink_bytes = s->sink_bytes};
    skinny_extents(&skinny, block.tile, &block.depth);
    if ((skinny.warps[ALONG_OUTER] > 1 && block.tile[WEIGHTS] >= 2 * c->likely_extents[WEIGHTS]) ||
        (skinny.warps[ALONG_K] > 1 && block.depth >= 2 * c->likely_depth))
        return;
    int along = c->sink.contiguous, bytes = element_bytes(c->sink.sum->type);
    int64_t staged = (int64_t)skinny.warps[ALONG_K] * block.tile[1 - along] * (block.tile[along] * bytes + LINE_BYTES);
    block.resident = fit_skinny(s, &skinny, warp, staged, 1);
    /* The compiler must not be held to a mere estimate. */
    skinny.resident = (int)max_i64(fit_skinny(s, &skinny, warp, staged, 1.4), 1);
    block.step.demands = step_demands(s, &skinny, warp, &block);
    /* Of kernels that are as fast, the shorter is compiled sooner and fetched sooner. */
    double fetching = warp->instructions * skinny.stages * 1e-10 + (double)staged / LINE_BYTES * 1e-9;
    for (int splits = 1; splits && block.resident;
         splits = next_split(c, tile_total(c, block.tile), block.depth / 4, splits)) {
        double steps = ceil(ceil(c->likely_depth / block.depth) / splits);
        /* The wait for the first loads is counted anyway. */
        block.step.latency = latency_clocks(s->target) / (skinny.stages - 0.5) * (1 - skinny.stages / steps);
        if (skinny.stages <= steps)
            keep_if_good(s->best, KEPT_FOR_EACH_SHAPE,
                         (Offer){&skinny_engine, c, &skinny, splits, predict_blocks(c, &block, splits) + fetching},
                         sizeof skinny);
    }
}

static void try_shares(SkinnySearch *s, Skinny skinny, Offers *offers)
{
    WarpCost warp = warp_cost(s, &skinny);
    for (skinny.stages = 1; skinny.stages <= MAX_STAGES; skinny.stages *= 2) {
        if (warp.loads * skinny.stages > MAX_LOADS || warp.instructions * skinny.stages > MAX_UNROLLED)
            break;
        for (skinny.warps[0] = 1; skinny.warps[0] <= MAX_ROW_WARPS; skinny.warps[0] *= 2)
            for (skinny.warps[1] = 1; skinny.warps[0] * skinny.warps[1] <= MAX_WARPS; skinny.warps[1] *= 2)
                try_skinny(s, skinny, &warp);
    }
    take_kept(s->best, KEPT_FOR_EACH_SHAPE, offers);
}

/* A run is as long as one load of the weights reaches. */
static int run_length(const Contraction *c, const MatrixUnit *unit)
{
    const Matrix *weights = &c->factors[WEIGHTS];
    int run = weights->contiguous == ALONG_K ? weights->lanes : 1;
    if (c->scales.depth)
        run = (int)min_i64(run, c->scales.depth / unit_spread(unit, OPERAND_A, HELD_BY_LANE, ALONG_K));
    return (int)max_i64(run, unit_spread(unit, OPERAND_A, HELD_BY_REGISTER, ALONG_K));
}

/* How many rows one load can reach. */
static int rows_of_load(const Matrix *matrix)
{
    return matrix->contiguous == ALONG_OUTER ? matrix->lanes : matrix->abreast;
}

static LaneShare share_of(const Matrix *matrix, int rows, int run, bool may_have_neighbours)
{
    bool has_neighbours = may_have_neighbours && rows_of_load(matrix) > 1;
    /* A plain copy has nothing to share along k, and should not wish for its length to be round. */
    bool is_plain_across = matrix->contiguous == ALONG_OUTER && matrix->is_copy;
    return (LaneShare){rows, has_neighbours, {has_neighbours ? rows : 1, is_plain_across ? 1 : run}};
}

static void try_run(SkinnySearch *s, Skinny skinny, Offers *offers)
{
    const Contraction *c = s->c;
    const MatrixUnit *unit = skinny.unit;
    const Matrix *weights = &c->factors[WEIGHTS];
    int pieces = (int)ceil(fmin(c->likely_extents[ACTIVATIONS], MAX_COLUMNS) / unit->extents[ALONG_N]);
    int columns = pieces * unit_spread(unit, OPERAND_B, HELD_BY_REGISTER, ALONG_OUTER);
    skinny.shares[ACTIVATIONS] = share_of(&c->factors[ACTIVATIONS], columns, skinny.run, false);
    int least = unit_spread(unit, OPERAND_A, HELD_BY_REGISTER, ALONG_OUTER);
    int most = rows_of_load(weights) > 1 ? (int)max_i64(rows_of_load(weights), least) : 4 * least;
    for (int rows = (int)max_i64(most / 4, least); rows <= most && rows * skinny.run <= MAX_LANES; rows *= 2) {
        skinny.shares[WEIGHTS] = share_of(weights, rows, skinny.run, true);
        try_shares(s, skinny, offers);
    }
}

void offer_skinny_kernels(const Contraction *c, Offers *offers)
{
    Planner *p = c->planner;
    if (c->likely_extents[WEIGHTS] < c->likely_extents[ACTIVATIONS])
        c = transposed(c);
    if (c->likely_extents[ACTIVATIONS] > MAX_SHORT_SIDE)
        return;
    const Matrix *weights = &c->factors[WEIGHTS];
    MatrixUnit found =
        streaming_unit(p->cx, p->target, (DType[]){weights->value->type, c->factors[ACTIVATIONS].value->type},
                       rows_of_load(weights) > 1 ? ALONG_OUTER : weights->contiguous, c->scales.depth);
    const MatrixUnit *unit = ctx_copy(p->cx, &found, 1, sizeof found);
    SkinnySearch s = {c, p->target, traffic_seconds(c), .sink_bytes = sink_bytes(p->cx, &c->sink)};
    int run = run_length(c, unit);
    try_run(&s, (Skinny){unit, .run = run}, offers);
    /* Beside one load of narrow weights, the activations may take too many registers. */
    if (run > unit_spread(unit, OPERAND_A, HELD_BY_REGISTER, ALONG_K) &&
        run * element_bytes(unit->types[ACTIVATIONS]) > 2 * VECTOR_BYTES)
        try_run(&s, (Skinny){unit, .run = run / 2}, offers);
}
