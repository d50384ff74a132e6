/* Lists the warpgroup kernels that fit the chip, and predicts their times. */
#include "passes/plan/contraction/warpgroup_kernel.h"

#include "base/integer.h"
#include "passes/plan/contraction/block_cost.h"
#include "passes/plan/model.h"
#include "passes/plan/tiles/drain.h"

#include <math.h>

enum {
    PRODUCER_REGISTERS = 40, /* without a feed */
    SPARE_REGISTERS = 40,    /* of a consumer, beside its sums */
    EPILOGUE_REGISTERS = 40, /* more, unless it only converts them for TMA */
    MAX_RUNS = 32,           /* of a feed, which are all unrolled */
    LEAST_STAGES = 4,
    MAX_STAGES = 8,
    KEPT_OF_EACH_KIND = 4,
    MBARRIER_BYTES = 2 * MAX_STAGES * 8,
    STEP_CLOCKS = 120,    /* the least between two steps of a consumer, and its wait for the last wgmma */
    CHUNK_CLOCKS = 100,   /* for the barriers and fences around a chunk of the epilogue */
    OPENING_CLOCKS = 600, /* for the mbarriers and tensor maps, and again for a cluster to meet */
};

/* TMA asks for whole lines, and the requests of neighbouring processors are merged. */
#define TMA_CACHE_SPEEDUP 1.25
/* The consumers hold one slot, and the one before until its last product has ended. */
#define HELD_STAGES 1.25

static const int tile_widths[] = {16, 32, 64, 96, 128, 160, 192, 224, 256};

static const char *describe_warpgroups(Ctx *cx, const void *parameters)
{
    const WarpgroupTiling *t = parameters;
    const char *cluster =
        t->cluster[0] * t->cluster[1] > 1 ? format_text(cx, " cluster=%dx%d", t->cluster[0], t->cluster[1]) : "";
    static const char *const fed[2][2] = {{" fed=ab", " fed=a"}, {" fed=b", ""}};
    return format_text(cx, "wgmma tile=%dx%dx%d stages=%d%s%s%s", t->tile[0], t->tile[1], t->depth, t->stages, cluster,
                       t->takes_turns ? " ping-pong" : "", fed[t->uses_tma[0]][t->uses_tma[1]]);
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

static int step_lines(const WarpgroupTiling *t)
{
    return t->depth * element_bytes(t->unit->types[OPERAND_A]) / LINE_BYTES;
}

/* Sets the stages and each role's registers. False if it does not fit. */
static bool fit_warpgroups(const Search *s, WarpgroupTiling *t, FeedShape feeds[2])
{
    int64_t room = s->target->max_shared_bytes - CONSUMERS * EPILOGUE_BYTES - MBARRIER_BYTES;
    t->stages = (int)min_i64(room / (t->tile[0] + t->tile[1]) / step_lines(t) / LINE_BYTES, MAX_STAGES);
    int producer = PRODUCER_REGISTERS;
    for (int side = 0; side < 2; side++) {
        const Matrix *matrix = &s->c->factors[side];
        SharedTile ring = warpgroup_ring(t, side);
        feeds[side] =
            t->uses_tma[side] ? (FeedShape){.is_async = true} : shape_feed(s->target, matrix, &ring, WARPGROUP_THREADS);
        int runs = feeds[side].rounds * feeds[side].rows;
        producer += feeds[side].registers + runs * (has_costly_runs(matrix) ? 6 : 3);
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
    return t->stages >= LEAST_STAGES && left >= 0 &&
           t->producer_registers <= register_limit(s->target, WARPGROUP_THREADS);
}

static double matrix_clocks(const Search *s, const WarpgroupTiling *t)
{
    double clocks = (double)t->tile[0] * t->tile[1] * t->depth / t->unit->macs;
    /* Between its steps, and while it adds short sums, only the other consumer can multiply. */
    double pause =
        t->unit->keeps_short_sums ? STEP_CLOCKS + fmax(thread_sums(t), warpgroup_scaling(s, t).instructions) : 0;
    if (!t->takes_turns)
        return fmax(clocks, clocks / CONSUMERS + fmax(pause, STEP_CLOCKS / 2.0));
    return fmax(clocks + pause + (t->uses_tma[0] && t->uses_tma[1] ? 0.2 : 0.5) * STEP_CLOCKS, STEP_CLOCKS);
}

/* What the factor's tile takes of the cache's bandwidth. Parts of lines cost more than their share. */
static double cached_bytes(const Search *s, const WarpgroupTiling *t, int side)
{
    const Matrix *matrix = &s->c->factors[side];
    double bytes = t->tile[side] * t->depth * matrix->bytes;
    if (!t->uses_tma[side])
        return bytes * (matrix->load_bytes < VECTOR_BYTES ? 1.25 : 1);
    SharedTile ring = warpgroup_ring(t, side);
    return bytes * sqrt((double)LINE_BYTES / ring.panel / matrix->bytes) / t->cluster[1 - side] / TMA_CACHE_SPEEDUP;
}

static double step_clocks(const Search *s, const WarpgroupTiling *t, const FeedShape feeds[2])
{
    /* Each instruction reads its rows of A and all of B. */
    double lines = (double)t->tile[0] / WGMMA_ROWS * (WGMMA_ROWS + t->tile[1]), bytes = 0, issue = 0;
    for (int side = 0; side < 2; side++) {
        lines += t->tile[side] * (t->uses_tma[side] ? 0.5 : feeds[side].is_async ? 1 : 2);
        bytes += cached_bytes(s, t, side);
        issue += 2 * feeds[side].instructions; /* a scheduler has one warp of the producer, which waits for itself */
    }
    bool is_async = feeds[0].is_async && feeds[1].is_async;
    const double limits[] = {matrix_clocks(s, t), lines * step_lines(t), bytes / cache_bytes_per_clock(s->target),
                             is_async ? fmax(s->latency_clocks / (t->stages - HELD_STAGES), issue)
                                      : s->latency_clocks + issue};
    /* A limit begins to tell before it is the longest. */
    double sum = 0;
    for (int i = 0; i < COUNT_OF(limits); i++)
        sum += pow(limits[i], 6);
    return pow(sum, 1.0 / 6);
}

/* For one tile. The consumers' warps share the schedulers, unless they take turns. */
static double epilogue_clocks(const Search *s, const WarpgroupTiling *t, int splits)
{
    bool is_partial = splits > 1;
    double bytes = is_partial ? element_bytes(t->unit->types[OPERAND_C]) : s->bytes;
    double chunks = 2.0 * thread_sums(t) / (double)gcd_i64(t->tile[1], 64);
    double each = is_partial ? 2 : s->operations + (s->stores_by_tma ? 1 : s->stores_vectors ? 4 : 12);
    double waits = chunks * (CHUNK_CLOCKS + (s->loads_matrix && !is_partial ? s->latency_clocks : 0));
    double issue = thread_sums(t) * each * (t->takes_turns ? 1.5 : CONSUMERS);
    return STEP_CLOCKS + fmax(issue + waits, t->tile[0] * t->tile[1] * bytes / cache_bytes_per_clock(s->target) / 2);
}

static double predict(const Search *s, const WarpgroupTiling *t, double step, double tiles, int splits)
{
    double products = step * ceil(ceil(s->c->likely_depth / t->depth) / splits);
    double epilogue = epilogue_clocks(s, t, splits), turns = ceil(tiles * splits / s->target->hardware.processors);
    double period =
        t->takes_turns ? fmax(products + STEP_CLOCKS, (products + epilogue) / CONSUMERS) : products + epilogue;
    double ends = 2 * s->latency_clocks + OPENING_CLOCKS * t->cluster[0] * t->cluster[1];
    double seconds = clock_seconds(s->target, ends + (turns - 1) * period + products + epilogue);
    return offer_seconds(s->c, seconds, s->traffic_seconds, splits);
}

static void try_warpgroups(const Search *s, WarpgroupTiling t, Offer *kept)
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
    Offer best = {c->sink.contiguous == ALONG_N ? &upright_engine : &swapped_engine, c, &t, .seconds = INFINITY};
    for (int splits = 1; splits; splits = next_split(c, tiles, t.depth, splits)) {
        double seconds = predict(s, &t, step, tiles, splits);
        best.splits = seconds < best.seconds ? splits : best.splits;
        best.seconds = fmin(seconds, best.seconds);
    }
    keep_if_good(kept, KEPT_OF_EACH_KIND, best, sizeof t);
}

static Search start_search(const Contraction *c)
{
    Planner *p = c->planner;
    const Sink *sink = &c->sink;
    Search s = {c, p->target, traffic_seconds(c), latency_clocks(p->target), .bytes = sink_bytes(p->cx, sink)};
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

/* A tile that is twice as long as the matrix gains nothing, unless it cannot be shorter. Small ones that come by TMA
 * may take two lines in a step, which halves the waits. */
static void offer_tiles(const Search *s, WarpgroupTiling t, Offers *offers)
{
    const Contraction *c = s->c;
    int line = LINE_BYTES / element_bytes(t.unit->types[OPERAND_A]), groups = t.takes_turns ? 1 : CONSUMERS;
    bool may_be_deep =
        t.uses_tma[0] && t.uses_tma[1] && !t.unit->keeps_short_sums && c->likely_depth >= 2 * LEAST_STAGES * line;
    Offer kept[KEPT_OF_EACH_KIND] = {0};
    for (int rows = WGMMA_ROWS; rows <= 2 * WGMMA_ROWS; rows *= 2) {
        t.tile[0] = groups * rows;
        if (t.tile[0] > WGMMA_ROWS && t.tile[0] >= 2 * c->likely_extents[0])
            break;
        for (int i = 0; i < COUNT_OF(tile_widths) && (i == 0 || tile_widths[i - 1] < c->likely_extents[1]); i++) {
            t.tile[1] = tile_widths[i];
            for (t.depth = line; t.depth <= (may_be_deep ? 2 : 1) * line; t.depth += line)
                try_warpgroups(s, t, kept);
        }
    }
    take_kept(kept, KEPT_OF_EACH_KIND, offers);
}

static void offer_orientation(const Contraction *c, Offers *offers)
{
    Planner *p = c->planner;
    const DType types[2] = {c->factors[0].value->type, c->factors[1].value->type};
    WarpgroupTiling t = {.unit = find_warpgroup_unit(p->cx, p->target, types,
                                                     (int[]){c->factors[0].contiguous, c->factors[1].contiguous})};
    if (!t.unit || c->scales.depth % (LINE_BYTES / element_bytes(types[0])))
        return;
    MatrixUnit *unit = ctx_copy(p->cx, t.unit, 1, sizeof *unit);
    unit->keeps_short_sums |= c->scales.depth > 0;
    t.unit = unit;
    for (int side = 0; side < 2; side++)
        t.uses_tma[side] = view_of_factor(c, t.unit, side, &(TensorView){0});
    Search s = start_search(c);
    for (int takes_turns = 0; takes_turns < 2; takes_turns++)
        for (int pairs_along = -1; pairs_along < 2; pairs_along++) {
            t.takes_turns = takes_turns;
            for (int axis = 0; axis < 2; axis++)
                t.cluster[axis] = axis == pairs_along ? 2 : 1;
            offer_tiles(&s, t, offers);
        }
}

/* A thread's neighbouring sums should be neighbours in the sink. But only tiles' columns can be few. */
void offer_warpgroup_kernels(const Contraction *c, Offers *offers)
{
    if (!target_has(c->planner->target, CAP_WGMMA))
        return;
    const Contraction *other = transposed(c);
    const Contraction *upright = c->sink.contiguous == ALONG_N ? c : other;
    offer_orientation(upright, offers);
    if (upright->likely_extents[ALONG_M] < CONSUMERS * WGMMA_ROWS)
        offer_orientation(upright == c ? other : c, offers);
}
