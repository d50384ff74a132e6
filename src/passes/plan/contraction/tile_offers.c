/* Lists the tilings that fit the chip, and predicts their times. */
#include "passes/plan/contraction/tile_kernel.h"

#include "base/integer.h"
#include "passes/plan/contraction/block_cost.h"
#include "passes/plan/model.h"
#include "passes/plan/tiles/drain.h"

#include <math.h>

enum {
    SPARE_REGISTERS = 20, /* for counters, addresses and the epilogue */
    MAX_ROUNDS = 32,      /* of a feed, which are all unrolled */
    MAX_UNROLLED = 1100,  /* products in the main loop */
    REGISTER_MARGIN = 12,
    MAX_STAGES = 5,
    ENOUGH_WARPS = 16,   /* on one processor */
    BARRIER_CLOCKS = 60, /* with the wait for the first fragments after it */
    SHARED_LATENCY_CLOCKS = 120,
    KEPT_FOR_EACH_SHAPE = 2,
};

/* A busy chip is limited by its power, so moving data slows the products even where it overlaps with them. */
#define POWER_SHARE 0.15

static const int warp_grids[][2] = {{1, 1}, {1, 2}, {2, 1}, {2, 2}, {1, 4}, {4, 1}, {2, 4}, {4, 2}};

static const char *describe_tiling(Ctx *cx, const void *parameters)
{
    const Tiling *t = parameters;
    return format_text(cx, "%s tile=%dx%dx%d warps=%dx%d%s stages=%d%s", t->unit->name, t->tile[0], t->tile[1],
                       t->depth, t->warps[0], t->warps[1], t->parts > 1 ? "x2" : "", t->stages,
                       t->ping_pongs ? " ping-pong" : "");
}

static const Engine tile_engine = {describe_tiling, build_tile_kernel};

typedef struct {
    const Contraction *c;
    const Target *target;
    double traffic_seconds, sink_bytes;
    Offer best[KEPT_FOR_EACH_SHAPE];
} Search;

static int fragment_words(const Tiling *t)
{
    return operand_words(t->unit, OPERAND_A, warp_pieces(t, 0)) + operand_words(t->unit, OPERAND_B, warp_pieces(t, 1));
}

/* Of one lane, for one tile. */
static ScalingCost tile_scaling(const Search *s, const Tiling *t)
{
    ScalingCost run = scaling_cost(&s->c->scales, t->unit, (int[]){warp_pieces(t, 0), warp_pieces(t, 1)});
    int runs = t->depth / t->scale_depth;
    return (ScalingCost){runs * run.loads, runs * run.instructions};
}

/* The back end spills to keep to this count, so it allows for an estimate that is a little low. */
static int safely_resident(const Target *target, int threads, int registers, int64_t shared_bytes)
{
    int most = register_limit(target, threads);
    return resident_blocks(
        target, threads, registers > most ? registers : (int)min_i64(registers + REGISTER_MARGIN, most), shared_bytes);
}

/* Sets how many blocks are resident, and whether there is room to look ahead. False if it does not fit at all. */
static bool fit_tiling(const Search *s, Tiling *t, const FeedShape feeds[2], int64_t shared_bytes)
{
    const MatrixUnit *unit = t->unit;
    int threads = tiling_threads(s->target, t), steps = tiling_steps(t);
    int pieces = warp_pieces(t, 0) * warp_pieces(t, 1), registers = SPARE_REGISTERS;
    if (pieces * unit->instructions * steps > MAX_UNROLLED)
        return false;
    int addresses = unit->instruction && !unit->uses_ldmatrix ? (int)ceil_div(operand_words(unit, OPERAND_A, 1), 4) : 1;
    for (int side = 0; side < 2; side++) {
        int runs = feeds[side].rounds * feeds[side].rows;
        if (runs > MAX_ROUNDS)
            return false;
        const Matrix *matrix = &s->c->factors[side];
        registers += feeds[side].registers + runs * (has_costly_runs(matrix) ? 4 : 1) + steps * addresses;
        pieces += unit->is_offset[1 - side] ? warp_pieces(t, side) + 1 : 0;
    }
    pieces *= s->c->scales.depth ? 2 : 1;
    registers += 2 * (int)tile_scaling(s, t).loads + operand_words(unit, OPERAND_C, pieces) +
                 fragment_words(t) * (t->ping_pongs ? steps : 1);
    t->resident = safely_resident(s->target, threads, registers, shared_bytes);
    t->looks_ahead = !t->ping_pongs && steps % 2 == 0 &&
                     safely_resident(s->target, threads, registers + fragment_words(t), shared_bytes) == t->resident;
    /* More would only take registers from the compiler. */
    t->resident = (int)min_i64(t->resident, max_i64(ENOUGH_WARPS / tiling_warps(t), 1));
    return t->resident > 0;
}

static StepCost step_cost(const Search *s, const Tiling *t, const FeedShape feeds[2])
{
    const MatrixUnit *unit = t->unit;
    int warps = tiling_warps(t), steps = tiling_steps(t);
    double macs = (double)t->tile[0] * t->tile[1] * t->depth, instructions = 8, cached_bytes = 0;
    Demands cost = {.matrix = macs / unit->macs};
    for (int side = 0; side < 2; side++) {
        double bytes = (double)t->tile[side] * t->depth * element_bytes(unit->types[side]);
        /* Loads through registers pass the same memory as the first-level cache. */
        cost.shared += fmax(bytes * (feeds[side].is_async ? 1 : 2) / LINE_BYTES, 2.0 * feeds[side].requests * warps);
        instructions += feeds[side].instructions;
        const Matrix *matrix = &s->c->factors[side];
        int run = matrix->contiguous == ALONG_K ? t->depth : t->tile[side];
        cached_bytes += (double)t->tile[side] * t->depth / run * row_traffic(matrix, run);
    }
    /* NVIDIA's lanes share a wide load of the same address in pairs. */
    double sharing = !unit->instruction && s->target->vendor == VENDOR_NVIDIA ? 2 : 1;
    cost.shared += 4.0 * steps * fragment_words(t) * tiling_threads(s->target, t) / LINE_BYTES / sharing;
    ScalingCost scaling = tile_scaling(s, t);
    cost.shared += 4 * scaling.loads * warps;
    instructions += steps * fragment_words(t) / 4.0 + scaling.instructions;
    /* Where products run on the vector units, every other instruction takes the place of one. */
    if (unit->instruction && !target_has(s->target, CAP_WMMA_RDNA3))
        cost.issue = issue_clocks(
            s->target, (instructions + steps * warp_pieces(t, 0) * warp_pieces(t, 1) * unit->instructions) * warps);
    else
        cost.matrix += issue_clocks(s->target, instructions * warps);
    cost.cache = cached_bytes / cache_bytes_per_clock(s->target);
    /* In a ping-pong, each half waits for its fragments before its turn can start. */
    cost.shared += t->ping_pongs ? 2.0 * SHARED_LATENCY_CLOCKS / t->resident : 0;
    cost.matrix += POWER_SHARE * (cost.shared + cost.cache + cost.issue);
    bool is_async = feeds[0].is_async && feeds[1].is_async;
    return (StepCost){cost, latency_clocks(s->target) / (is_async ? t->stages - 1 : 1), BARRIER_CLOCKS};
}

static void try_tiling(Search *s, Tiling t)
{
    const Contraction *c = s->c;
    FeedShape feeds[2];
    int64_t shared_bytes = 0;
    t.scale_depth = (int)gcd_i64(c->scales.depth, t.depth);
    for (int side = 0; side < 2; side++) {
        SharedTile ring = ring_of(&t, side);
        feeds[side] = shape_feed(s->target, &c->factors[side], &ring, tiling_threads(s->target, &t));
        shared_bytes += tile_bytes(&ring);
    }
    if ((t.stages > 2 && !feeds[0].is_async && !feeds[1].is_async) || !fit_tiling(s, &t, feeds, shared_bytes))
        return;
    BlockCost cost = {{t.tile[0], t.tile[1]}, t.depth,       tiling_warps(&t),        t.resident,
                      t.ping_pongs,           t.looks_ahead, step_cost(s, &t, feeds), s->traffic_seconds,
                      s->sink_bytes};
    for (int splits = 1; splits; splits = next_split(c, tile_total(c, t.tile), t.depth, splits))
        keep_if_good(s->best, KEPT_FOR_EACH_SHAPE,
                     (Offer){&tile_engine, c, &t, splits, predict_blocks(c, &cost, splits)}, sizeof t);
}

static void try_shape(Search *s, Tiling t, Offers *offers)
{
    int bytes = element_bytes(t.unit->types[0]), most_stages = target_has(s->target, CAP_CP_ASYNC) ? MAX_STAGES : 2;
    bool may_ping_pong = target_has(s->target, CAP_MFMA) && t.unit->instruction && !s->c->scales.depth &&
                         tiling_warps(&t) == 2 * scheduler_count(s->target);
    for (t.depth = (int)max_i64(2 * VECTOR_BYTES / bytes, (int64_t)t.unit->depth * t.parts);
         t.depth * bytes <= 2 * LINE_BYTES; t.depth *= 2) {
        for (t.stages = 2; t.stages <= most_stages; t.stages++) {
            for (int ping_pongs = t.parts > 1; ping_pongs <= may_ping_pong; ping_pongs++) {
                t.ping_pongs = ping_pongs;
                try_tiling(s, t);
            }
        }
        if (t.depth >= s->c->likely_depth)
            break;
    }
    take_kept(s->best, KEPT_FOR_EACH_SHAPE, offers);
}

/* A tile that is twice as long as the matrix gains nothing, unless it cannot be shorter. */
static bool is_sensible(const Contraction *c, const Tiling *t)
{
    for (int side = 0; side < 2; side++)
        if (t->tile[side] >= 2 * c->likely_extents[side] && t->tile[side] > t->unit->extents[side])
            return false;
    return t->tile[0] / t->warps[0] <= 4 * t->tile[1] / t->warps[1] &&
           t->tile[1] / t->warps[1] <= 4 * t->tile[0] / t->warps[0];
}

static void offer_unit(const Contraction *c, const MatrixUnit *unit, Offers *offers)
{
    Search s = {c, c->planner->target, traffic_seconds(c), .sink_bytes = sink_bytes(c->planner->cx, &c->sink)};
    enum { LONGEST_WARP_SIDE = 128, MOST_SUMS = 128 /* in one thread */ };
    for (int m = unit->extents[0]; m <= LONGEST_WARP_SIDE; m *= 2)
        for (int n = unit->extents[1]; n <= LONGEST_WARP_SIDE && m * n <= MOST_SUMS * s.target->warp_lanes; n *= 2)
            for (int i = 0; i < 2 * COUNT_OF(warp_grids); i++) {
                const int *warps = warp_grids[i / 2];
                Tiling t = {unit, {m * warps[0], n * warps[1]}, .warps = {warps[0], warps[1]}, .parts = 1 + i % 2};
                if (is_sensible(c, &t))
                    try_shape(&s, t, offers);
            }
}

static MatrixUnits units_for(const Contraction *c)
{
    const DType types[2] = {c->factors[0].value->type, c->factors[1].value->type};
    return find_units(c->planner->cx, c->planner->target, types,
                      (int[]){c->factors[0].contiguous, c->factors[1].contiguous});
}

/* A lane's neighbouring sums should be neighbours in the sink. */
void offer_tile_kernels(const Contraction *c, Offers *offers)
{
    MatrixUnits units = units_for(c);
    int runs_along =
        !units.at[0].is_opaque && units.at[0].instruction && layout_run(&units.at[0].layouts[OPERAND_C], ALONG_M) > 1
            ? ALONG_M
            : ALONG_N;
    if (c->sink.contiguous != runs_along) {
        c = transposed(c);
        units = units_for(c);
    }
    EACH (unit, units) {
        *unit = c->scales.depth ? without_short_sums(*unit) : *unit;
        if (c->scales.depth % unit->depth == 0)
            offer_unit(c, unit, offers);
    }
}
