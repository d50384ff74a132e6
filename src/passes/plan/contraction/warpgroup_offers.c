/* Lists the warpgroup kernels that fit the chip, and predicts their times. */
#include "passes/plan/contraction/warpgroup_kernel.h"

#include "base/integer.h"
#include "passes/plan/model.h"
#include "passes/plan/tiles/drain.h"

#include <math.h>

enum {
    PRODUCER_REGISTERS = 40, /* without a feed */
    SPARE_REGISTERS = 40,    /* of a consumer, beside its sums */
    EPILOGUE_REGISTERS = 40, /* more, unless it only converts them for TMA */
    MAX_RUNS = 32,           /* of a feed, which are all unrolled */
    LEAST_STAGES = 3,
    MAX_STAGES = 8,
    MBARRIER_BYTES = 2 * MAX_STAGES * 8,
    STEP_CLOCKS = 120,    /* the least between two steps of a consumer, and its wait for the last wgmma */
    CHUNK_CLOCKS = 100,   /* for the barriers and fences around a chunk of the epilogue */
    OPENING_CLOCKS = 600, /* for the mbarriers and tensor maps, and again for a cluster to meet */
};

/* TMA asks for whole lines, and the requests of neighbouring processors are merged. */
#define TMA_CACHE_SPEEDUP 1.25

static const int tile_widths[] = {16, 32, 64, 96, 128, 160, 192, 224, 256};

static const char *describe_warpgroups(Ctx *cx, const void *parameters)
{
    const WarpgroupTiling *t = parameters;
    const char *cluster =
        t->cluster[0] * t->cluster[1] > 1 ? format_text(cx, " cluster=%dx%d", t->cluster[0], t->cluster[1]) : "";
    return format_text(cx, "wgmma tile=%dx%dx%d stages=%d%s%s", t->tile[0], t->tile[1], step_depth(t->unit), t->stages,
                       cluster, t->takes_turns ? " ping-pong" : "");
}

static const char *describe_swapped(Ctx *cx, const void *parameters)
{
    return format_text(cx, "%s swapped", describe_warpgroups(cx, parameters));
}

static const Engine upright_engine = {describe_warpgroups, build_warpgroup_kernel};
static const Engine swapped_engine = {describe_swapped, build_warpgroup_kernel};

typedef struct {
    const Contraction *c;
    const Target *target;
    double traffic_seconds, latency_clocks;
    /* Of the sink */
    double bytes, operations;
    bool stores_by_tma, stores_vectors, loads_matrix, only_converts;
} Search;

static int thread_sums(const WarpgroupTiling *t)
{
    return consumer_rows(t) * t->tile[ALONG_N] / WARPGROUP_THREADS;
}

static ScalingCost warpgroup_scaling(const Search *s, const WarpgroupTiling *t)
{
    return scaling_cost(&s->c->scales, t->unit,
                        (int[]){consumer_rows(t) / WGMMA_ROWS, t->tile[ALONG_N] / WGMMA_COLUMNS});
}

/* Sets the stages and each role's registers. False if it does not fit. */
static bool fit_warpgroups(const Search *s, WarpgroupTiling *t, FeedShape feeds[2])
{
    int64_t room = s->target->max_shared_bytes - CONSUMERS * EPILOGUE_BYTES - MBARRIER_BYTES;
    t->stages = (int)min_i64(room / (t->tile[0] + t->tile[1]) / LINE_BYTES, MAX_STAGES);
    int producer = PRODUCER_REGISTERS;
    for (int side = 0; side < 2; side++) {
        const Matrix *matrix = &s->c->factors[side];
        SharedTile ring = warpgroup_ring(t, side);
        feeds[side] =
            t->uses_tma[side] ? (FeedShape){.is_async = true} : shape_feed(s->target, matrix, &ring, WARPGROUP_THREADS);
        int runs = feeds[side].rounds * feeds[side].rows;
        bool is_gathered = matrix->space.axes[0].count + matrix->space.axes[1].count > 2 || !matrix->is_copy;
        producer += feeds[side].registers + runs * (is_gathered ? 6 : 3);
        if (runs > MAX_RUNS)
            return false;
    }
    int beside = t->unit->keeps_short_sums ? thread_sums(t) + (int)warpgroup_scaling(s, t).loads : 0;
    if (!s->stores_by_tma || !s->only_converts)
        beside = (int)max_i64(beside, EPILOGUE_REGISTERS);
    int consumer = (int)round_up(thread_sums(t) + beside + SPARE_REGISTERS, 8);
    int left = remaining_registers(s->target, WARPGROUPS, consumer) - producer;
    /* A producer without a feed has no use for more. */
    int share = producer == PRODUCER_REGISTERS ? CONSUMERS : WARPGROUPS;
    t->consumer_registers = consumer + left / share / 8 * 8;
    t->producer_registers = remaining_registers(s->target, WARPGROUPS, t->consumer_registers);
    return t->stages >= LEAST_STAGES && left >= 0 && t->producer_registers < MAX_WGMMA_COLUMNS;
}

static double matrix_clocks(const Search *s, const WarpgroupTiling *t)
{
    double clocks = (double)t->tile[0] * t->tile[1] * step_depth(t->unit) / t->unit->macs;
    if (!t->unit->keeps_short_sums)
        return fmax(clocks, STEP_CLOCKS);
    /* While a consumer adds its short sums, only the other can multiply. */
    return fmax(clocks, clocks / (t->takes_turns ? 1 : CONSUMERS) + STEP_CLOCKS +
                            fmax(thread_sums(t), warpgroup_scaling(s, t).instructions));
}

static double step_clocks(const Search *s, const WarpgroupTiling *t, const FeedShape feeds[2])
{
    /* Each instruction reads its rows of A and all of B, a line for each. */
    double shared = (double)t->tile[0] / WGMMA_ROWS * (WGMMA_ROWS + t->tile[1]), cache = 0, issue = 0;
    for (int side = 0; side < 2; side++) {
        double bytes = t->tile[side] * step_depth(t->unit) * s->c->factors[side].bytes;
        shared += t->tile[side] * (t->uses_tma[side] ? 0.5 : feeds[side].is_async ? 1 : 2);
        cache += t->uses_tma[side] ? bytes / t->cluster[1 - side] / TMA_CACHE_SPEEDUP : bytes;
        issue += 2 * feeds[side].instructions; /* a scheduler has one warp of the producer, which waits for itself */
    }
    cache /= cache_bytes_per_clock(s->target);
    double arrival = feeds[0].is_async && feeds[1].is_async ? fmax(s->latency_clocks / (t->stages - 2), issue)
                                                            : s->latency_clocks + issue;
    double matrix = matrix_clocks(s, t), longest = fmax(fmax(matrix, shared), fmax(cache, arrival));
    return longest + 0.05 * (matrix + shared + cache + arrival - longest);
}

/* For one tile. The consumers' warps share the schedulers, unless they take turns. */
static double epilogue_clocks(const Search *s, const WarpgroupTiling *t, int splits)
{
    bool is_partial = splits > 1;
    double bytes = is_partial ? element_bytes(t->unit->types[OPERAND_C]) : s->bytes, chunks = thread_sums(t) / 32.0;
    double each = is_partial ? 2 : s->operations + (s->stores_by_tma ? 1 : s->stores_vectors ? 4 : 12);
    double waits = chunks * (CHUNK_CLOCKS + (s->loads_matrix && !is_partial ? s->latency_clocks : 0));
    double issue = thread_sums(t) * each * (t->takes_turns ? 1.5 : CONSUMERS);
    return STEP_CLOCKS + fmax(issue + waits, t->tile[0] * t->tile[1] * bytes / cache_bytes_per_clock(s->target) / 2);
}

static double predict(const Search *s, const WarpgroupTiling *t, double step, double tiles, int splits)
{
    const Hardware *chip = &s->target->hardware;
    double products = step * ceil(ceil(s->c->likely_depth / step_depth(t->unit)) / splits);
    double epilogue = epilogue_clocks(s, t, splits), turns = ceil(tiles * splits / chip->processors);
    double period =
        t->takes_turns ? fmax(products + STEP_CLOCKS, (products + epilogue) / CONSUMERS) : products + epilogue;
    double ends = 2 * s->latency_clocks + OPENING_CLOCKS * t->cluster[0] * t->cluster[1];
    double seconds = (ends + (turns - 1) * period + products + epilogue) / (chip->gigahertz * 1e9);
    return offer_seconds(s->c, seconds, s->traffic_seconds, splits);
}

static void try_warpgroups(const Search *s, WarpgroupTiling t, Offers *offers)
{
    const Contraction *c = s->c;
    double tiles = c->likely_batches;
    for (int axis = 0; axis < 2; axis++) {
        if (t.cluster[axis] > 1 && (!t.uses_tma[1 - axis] || c->likely_extents[axis] <= t.tile[axis]))
            return;
        tiles *= t.cluster[axis] * ceil(c->likely_extents[axis] / (t.tile[axis] * t.cluster[axis]));
    }
    FeedShape feeds[2];
    if (!fit_warpgroups(s, &t, feeds))
        return;
    double step = step_clocks(s, &t, feeds);
    Offer best = {c->sink.contiguous == ALONG_N ? &upright_engine : &swapped_engine, c,
                  ctx_copy(c->planner->cx, &t, 1, sizeof t), .seconds = INFINITY};
    for (int splits = 1; splits; splits = next_split(c, tiles, step_depth(t.unit), splits)) {
        double seconds = predict(s, &t, step, tiles, splits);
        best.splits = seconds < best.seconds ? splits : best.splits;
        best.seconds = fmin(seconds, best.seconds);
    }
    PUSH(c->planner->cx, offers, best);
}

static Search start_search(const Contraction *c)
{
    Planner *p = c->planner;
    const Sink *sink = &c->sink;
    Search s = {c, p->target, traffic_seconds(c), LATENCY_SECONDS * p->target->hardware.gigahertz * 1e9,
                .bytes = sink_bytes(p->cx, sink)};
    double written = 0;
    EACH (output, sink->outputs) {
        s.operations += vector_instructions(p->host, EXPRS(p->cx, output->value));
        written += element_bytes(output->target->type);
    }
    s.loads_matrix = s.bytes > written;
    s.only_converts = only_converts(sink);
    s.stores_by_tma = stored_chunk_columns(p->host, p->func, sink, MAX_WGMMA_COLUMNS) > 0;
    Expr row = LAST(sink->space.axes[sink->contiguous]).extent;
    s.stores_vectors = !is_int(row) || row->integer % 4 == 0;
    return s;
}

/* A tile that is twice as long as the matrix gains nothing, unless it cannot be shorter. */
static void offer_orientation(const Contraction *c, Offers *offers)
{
    Planner *p = c->planner;
    const DType types[2] = {c->factors[0].value->type, c->factors[1].value->type};
    WarpgroupTiling t = {.unit = find_warpgroup_unit(p->cx, p->target, types,
                                                     (int[]){c->factors[0].contiguous, c->factors[1].contiguous})};
    if (!t.unit || c->scales.depth % step_depth(t.unit))
        return;
    MatrixUnit *unit = ctx_copy(p->cx, t.unit, 1, sizeof *unit);
    unit->keeps_short_sums |= c->scales.depth > 0;
    t.unit = unit;
    for (int side = 0; side < 2; side++)
        t.uses_tma[side] = view_of_factor(c, t.unit, side, &(TensorView){0});
    static const struct {
        int rows;
        bool takes_turns;
    } heights[] = {{64, true}, {128, false}, {128, true}, {256, false}};
    Search s = start_search(c);
    for (int i = 0; i < COUNT_OF(heights) && (i == 0 || heights[i].rows < 2 * c->likely_extents[0]); i++)
        for (int j = 0; j < COUNT_OF(tile_widths) && (j == 0 || tile_widths[j - 1] < c->likely_extents[1]); j++)
            for (int pairs_along = -1; pairs_along < 2; pairs_along++) {
                t.tile[0] = heights[i].rows;
                t.tile[1] = tile_widths[j];
                t.takes_turns = heights[i].takes_turns;
                for (int axis = 0; axis < 2; axis++)
                    t.cluster[axis] = axis == pairs_along ? 2 : 1;
                try_warpgroups(&s, t, offers);
            }
}

/* A thread's neighbouring sums should be neighbours in the sink. But only tiles' columns can be few. */
void offer_warpgroup_kernels(const Contraction *c, Offers *offers)
{
    if (!target_has(c->planner->target, CAP_WGMMA))
        return;
    Contraction turned = transposed(c);
    const Contraction *other = ctx_copy(c->planner->cx, &turned, 1, sizeof turned);
    const Contraction *upright = c->sink.contiguous == ALONG_N ? c : other;
    offer_orientation(upright, offers);
    if (upright->likely_extents[ALONG_M] < CONSUMERS * WGMMA_ROWS)
        offer_orientation(upright == c ? other : c, offers);
}
