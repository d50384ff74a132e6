/* Lists the tilings that fit the chip, and predicts their times. */
#include "passes/plan/contraction/tile_kernel.h"

#include "base/integer.h"
#include "passes/plan/model.h"
#include "passes/plan/tiles/drain.h"

#include <math.h>

enum {
    SPARE_REGISTERS = 20, /* for counters, addresses and the epilogue */
    MAX_ROUNDS = 32,      /* of a feed, which are all unrolled */
    MAX_UNROLLED = 1100,  /* products in the main loop */
    MAX_STAGES = 5,
    ENOUGH_WARPS = 16,   /* on one processor */
    BARRIER_CLOCKS = 60, /* with the wait for the first fragments after it */
    KEPT_FOR_EACH_SHAPE = 2,
};

static const int warp_grids[][2] = {{1, 1}, {1, 2}, {2, 1}, {2, 2}, {1, 4}, {4, 1}, {2, 4}, {4, 2}};

static const char *describe_tiling(Ctx *cx, const void *parameters)
{
    const Tiling *t = parameters;
    return format_text(cx, "%s tile=%dx%dx%d warps=%dx%d stages=%d%s", t->unit->name, t->tile[0], t->tile[1], t->depth,
                       t->warps[0], t->warps[1], t->stages, t->ping_pongs ? " ping-pong" : "");
}

static const Engine tile_engine = {describe_tiling, build_tile_kernel};

typedef struct {
    const Contraction *c;
    const Target *target;
    double traffic_seconds, sink_bytes;
    Offer best[KEPT_FOR_EACH_SHAPE];
} Search;

/* What one block does with one tile along k, in clocks of each of the processor's resources. */
typedef struct {
    double matrix, shared, issue, cache;
    double latency; /* the least that a step can take, for the loads to arrive */
} StepCost;

static int words(DType type, int elements)
{
    return elements * element_bytes(type) / 4;
}

static int warp_pieces(const Tiling *t, int side)
{
    return t->tile[side] / t->warps[side] / t->unit->extents[side];
}

static int fragment_words(const Tiling *t)
{
    const MatrixUnit *unit = t->unit;
    return words(unit->types[0], warp_pieces(t, 0) * unit->registers[0]) +
           words(unit->types[1], warp_pieces(t, 1) * unit->registers[1]);
}

/* Sets how many blocks are resident, and whether there is room to look ahead. False if it does not fit at all. */
static bool fit_tiling(const Search *s, Tiling *t, const FeedShape feeds[2], int64_t shared_bytes)
{
    const MatrixUnit *unit = t->unit;
    int threads = tiling_threads(s->target, t), steps = t->depth / unit->depth;
    int pieces = warp_pieces(t, 0) * warp_pieces(t, 1), registers = SPARE_REGISTERS;
    if (pieces * unit->instructions * steps > MAX_UNROLLED)
        return false;
    for (int side = 0; side < 2; side++) {
        int runs = feeds[side].rounds * feeds[side].rows;
        if (runs > MAX_ROUNDS)
            return false;
        const Matrix *matrix = &s->c->factors[side];
        bool is_gathered = matrix->space.axes[0].count + matrix->space.axes[1].count > 2 || !matrix->is_copy;
        registers += feeds[side].registers + runs * (is_gathered ? 4 : 1) + steps;
        pieces += unit->is_offset[1 - side] ? warp_pieces(t, side) + 1 : 0;
    }
    registers += words(unit->types[OPERAND_C], pieces * unit->registers[OPERAND_C]) +
                 fragment_words(t) * (t->ping_pongs ? steps : 1);
    t->resident = resident_blocks(s->target, threads, registers, shared_bytes);
    t->looks_ahead = !t->ping_pongs && steps % 2 == 0 &&
                     resident_blocks(s->target, threads, registers + fragment_words(t), shared_bytes) == t->resident;
    /* More would only take registers from the compiler. */
    t->resident = (int)min_i64(t->resident, max_i64(ENOUGH_WARPS / (t->warps[0] * t->warps[1]), 1));
    return t->resident > 0;
}

/* The cache's bandwidth that a row of a tile takes. Less than a line costs more than its share, and a row that is
 * misaligned spills into one more sector. */
static double row_traffic(const Matrix *matrix, int elements)
{
    double bytes = elements * matrix->bytes + (matrix->load_bytes < VECTOR_BYTES ? 32 - matrix->load_bytes : 0);
    return bytes < LINE_BYTES ? 1.2 * fmax(bytes, LINE_BYTES / 2.0) : bytes;
}

static StepCost step_cost(const Search *s, const Tiling *t, const FeedShape feeds[2])
{
    const Hardware *chip = &s->target->hardware;
    const MatrixUnit *unit = t->unit;
    int warps = t->warps[0] * t->warps[1], steps = t->depth / unit->depth;
    double macs = (double)t->tile[0] * t->tile[1] * t->depth, instructions = 8, cached_bytes = 0;
    StepCost cost = {.matrix = macs / unit->macs};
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
    instructions += steps * fragment_words(t) / 4.0;
    /* Where products run on the vector units, every other instruction takes the place of one. */
    if (unit->instruction && !target_has(s->target, CAP_WMMA_RDNA3))
        cost.issue = issue_clocks(
            s->target, (instructions + steps * warp_pieces(t, 0) * warp_pieces(t, 1) * unit->instructions) * warps);
    else
        cost.matrix += issue_clocks(s->target, instructions * warps);
    cost.cache = cached_bytes / cache_bytes_per_clock(s->target);
    bool is_async = feeds[0].is_async && feeds[1].is_async;
    cost.latency = LATENCY_SECONDS * chip->gigahertz * 1e9 / (is_async ? t->stages - 1 : 1);
    return cost;
}

/* Of one step of each of the blocks that share a processor. What one warp waits for, others overlap with their work. */
static double step_clocks(const Search *s, const Tiling *t, const StepCost *cost, double blocks)
{
    double warps = blocks * t->warps[0] * t->warps[1] / scheduler_count(s->target), starved = fmax(1 / warps, 1);
    double matrix = cost->matrix * starved, issue = cost->issue * starved;
    double longest = fmax(fmax(matrix, issue), fmax(cost->shared, cost->cache));
    double rest = matrix + issue + cost->shared + cost->cache - longest;
    double exposed = t->ping_pongs ? 0.05 : (t->looks_ahead ? 0.2 : 0.3) / sqrt(fmax(warps, 1));
    double busy = blocks * (longest + exposed * rest) + BARRIER_CLOCKS / blocks;
    /* Latency varies, so it begins to tell before it is the longer of the two. */
    return cbrt(busy * busy * busy + cost->latency * cost->latency * cost->latency);
}

static double predict(const Search *s, const Tiling *t, const StepCost *cost, double tiles, int splits)
{
    const Hardware *chip = &s->target->hardware;
    double steps = ceil(ceil(s->c->likely_depth / t->depth) / splits);
    double each = ceil(tiles * splits / chip->processors), full_waves = floor(each / t->resident),
           last = each - full_waves * t->resident;
    double bytes = splits > 1 ? element_bytes(t->unit->types[OPERAND_C]) : s->sink_bytes;
    double ends = 2 * LATENCY_SECONDS * chip->gigahertz * 1e9 +
                  t->tile[0] * t->tile[1] * (bytes / cache_bytes_per_clock(s->target) + 8.0 / LINE_BYTES);
    double clocks = full_waves * (steps * step_clocks(s, t, cost, t->resident) + ends) +
                    (last ? steps * step_clocks(s, t, cost, last) + ends : 0);
    double seconds = clocks / (chip->gigahertz * 1e9);
    return offer_seconds(s->c, seconds, s->traffic_seconds, splits);
}

static void keep_if_good(Search *s, const Tiling *t, int splits, double seconds)
{
    Offer offer = {&tile_engine, s->c, NULL, splits, seconds};
    for (Offer *kept = s->best; kept != s->best + KEPT_FOR_EACH_SHAPE; kept++) {
        if (kept->engine && kept->seconds <= offer.seconds)
            continue;
        offer.parameters = offer.parameters ? offer.parameters : ctx_copy(s->c->planner->cx, t, 1, sizeof *t);
        Offer worse = *kept;
        *kept = offer;
        if (!worse.engine)
            return;
        offer = worse;
    }
}

static void try_tiling(Search *s, Tiling t)
{
    const Contraction *c = s->c;
    FeedShape feeds[2];
    int64_t shared_bytes = 0;
    for (int side = 0; side < 2; side++) {
        SharedTile ring = ring_of(&t, side);
        feeds[side] = shape_feed(s->target, &c->factors[side], &ring, tiling_threads(s->target, &t));
        shared_bytes += tile_bytes(&ring);
    }
    if ((t.stages > 2 && !feeds[0].is_async && !feeds[1].is_async) || !fit_tiling(s, &t, feeds, shared_bytes))
        return;
    StepCost cost = step_cost(s, &t, feeds);
    double tiles = c->likely_batches * ceil(c->likely_extents[0] / t.tile[0]) * ceil(c->likely_extents[1] / t.tile[1]);
    for (int splits = 1; splits; splits = next_split(c, tiles, t.depth, splits))
        keep_if_good(s, &t, splits, predict(s, &t, &cost, tiles, splits));
}

static void try_shape(Search *s, Tiling t, Offers *offers)
{
    int bytes = element_bytes(t.unit->types[0]), most_stages = target_has(s->target, CAP_CP_ASYNC) ? MAX_STAGES : 2;
    bool may_ping_pong = target_has(s->target, CAP_MFMA) && t.unit->instruction &&
                         t.warps[0] * t.warps[1] == 2 * scheduler_count(s->target);
    for (t.depth = (int)max_i64(2 * VECTOR_BYTES / bytes, t.unit->depth); t.depth * bytes <= 2 * LINE_BYTES;
         t.depth *= 2) {
        for (t.stages = 2; t.stages <= most_stages; t.stages++) {
            for (int ping_pongs = 0; ping_pongs <= may_ping_pong; ping_pongs++) {
                t.ping_pongs = ping_pongs;
                try_tiling(s, t);
            }
        }
        if (t.depth >= s->c->likely_depth)
            break;
    }
    for (int i = 0; i < KEPT_FOR_EACH_SHAPE; i++) {
        if (s->best[i].engine)
            PUSH(s->c->planner->cx, offers, s->best[i]);
        s->best[i] = (Offer){0};
    }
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
            for (int i = 0; i < COUNT_OF(warp_grids); i++) {
                const int *warps = warp_grids[i];
                Tiling t = {unit, {m * warps[0], n * warps[1]}, .warps = {warps[0], warps[1]}};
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
        Contraction turned = transposed(c);
        c = ctx_copy(c->planner->cx, &turned, 1, sizeof turned);
        units = units_for(c);
    }
    EACH (unit, units)
        offer_unit(c, unit, offers);
}
