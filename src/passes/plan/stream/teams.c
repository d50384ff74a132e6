#include "passes/plan/stream/teams.h"

#include "base/integer.h"
#include "passes/plan/fetch.h"
#include "passes/plan/model.h"
#include "passes/plan/stream/cost.h"

#include <math.h>

enum {
    MAX_LANES_OF_RUN = 128,
    MAX_POINTS_OF_TRIP = 128,
    MAX_SLOTS = 16,
    MAX_LOOP_SLOTS = 8,
    MAX_FITTED_SLOTS = 4,
    LONG_ROW_THREADS = 512,
    MAX_SHARING_ROWS = 4,
    LEAST_EDGED_RUNS = 16,
    LEAST_SYMBOLIC_CAPACITY = 8192,
    LONG_ROW_BYTES = 128 << 10,
    ACROSS_BYTES = 512, /* of each column that one block takes, when that is as much as it can */
    BASE_REGISTERS = 18,

};

/* What a byte costs that comes from the last cache, and one that all blocks read, against one from device memory. */
#define CACHED_PRICE 0.3
#define COMMON_PRICE 0.08
#define SHARED_HOME_PRICE 1.08 /* it takes its room from the first cache */
#define SHUFFLE_WAITS 0.04
#define BARRIER_WAITS 0.15

typedef struct {
    Reuse reuse;
    int bytes;           /* held for each point */
    double instructions; /* for each point, in all sweeps */
} Keeper;

/* A candidate. The sizes that it depends on are those that the model expects. */
typedef struct {
    Teams teams; /* without its team and splits */
    int team;
    bool is_fitted;  /* the team follows the row's length */
    int64_t filling; /* the blocks that splitting aims for; 0 if rows are not split */
} Option;

typedef struct {
    Builder *builder;
    Space space;
    const RowProgram *program;
    Wanted wanted;
    Expr main;
    double rows, columns;
    bool has_static_columns;
    double inner_steps, inner_step_bytes; /* of the main load, along the iterator that it is most contiguous in */
    double bytes, point_bytes;            /* all that is touched, and what a sweep loads for each point */
    double common_bytes;                  /* of those, what neighbouring rows share */
    int member_bytes;                     /* of the largest pass */
    Keeper keepers[KEEP_COSTLY + 1];
    Candidates candidates;
} Search;

static bool runs_across(Space space, const RowProgram *program, Expr main)
{
    if (!main)
        return false;
    Iter row = LAST(program->rows);
    Iters order = in_memory_order(space, (Iters){(Iter[]){row, LAST(program->columns)}, 2, 0}, main);
    return LAST(order).var == row.var && pace_along(space, main, row) > 0;
}

/* The rows that one block takes when it has as many as it can use. */
static int64_t rows_of_full_block(Space space, const RowProgram *program, Expr main)
{
    return runs_across(space, program, main) ? ACROSS_BYTES / element_bytes(main->type) : 1;
}

Expr has_few_long_rows(Space space, const RowProgram *program)
{
    Ctx *cx = space.planner->cx;
    Expr main = main_load(space, program), rows = volume(cx, program->rows), columns = volume(cx, program->columns);
    int64_t most = rows_of_full_block(space, program, main), blocks = space.planner->target->hardware.processors;
    /* Splitting costs a lone sweep less, since it reads nothing twice. */
    blocks *= sweep_count(program) == 1 ? 2 : 1;
    Expr is_long = less_equal(cx, LONG_ROW_BYTES / (main ? element_bytes(main->type) : 4),
                              mul(cx, columns, minimum(cx, rows, most)));
    return simplify(space.planner->host->an, both(cx, less(cx, rows, blocks * most), is_long));
}

int64_t trip_columns(const Teams *teams)
{
    return (is_int(teams->team) ? teams->team->integer : teams->threads) * teams->slots * teams->column_lanes;
}

/* Where a later kernel has the same teams, each of them must read all partial results of its row. */
static int64_t most_splits(const RowProgram *program, const Option *option)
{
    return sweep_count(program) > 1 ? INT64_C(2) * option->team : option->filling;
}

static double likely_splits(const Search *search, const Option *option)
{
    const Teams *t = &option->teams;
    double blocks = ceil(search->rows * option->team / t->threads / t->row_lanes);
    double trips = ceil(search->columns / option->team / t->slots / t->column_lanes);
    return fmax(
        fmin(fmin(floor((double)option->filling / blocks), trips), (double)most_splits(search->program, option)), 1);
}

static double exchange_waits(const Teams *t, double team, int warp)
{
    double teams = t->threads / team, in_warp = fmin(team, t->is_across ? fmax(warp / teams, 1) : warp);
    double between = t->is_across ? team / in_warp * t->row_lanes / 16 : log2(team / in_warp);
    return SHUFFLE_WAITS * (log2(in_warp) + between) + (team > in_warp ? BARRIER_WAITS : 0);
}

/* How much of the main load neighbouring threads read in one piece. */
static double memory_overhead(const Search *search, const Teams *t, double team)
{
    double step = search->inner_step_bytes;
    if (step == 0)
        return 1;
    if (t->takes_all && !t->is_across)
        return 1 + fmax(search->inner_steps * t->row_lanes * step - VECTOR_BYTES, 0) / 256;
    double steps = t->is_across ? t->threads / team * t->row_lanes : team * t->column_lanes;
    return steps >= search->inner_steps ? 1 : piece_overhead(steps * step / (t->is_across ? 2 : 1));
}

static double reread_bytes(const Search *search, const Teams *t, double rows_in_progress)
{
    if (t->home != HOME_NONE)
        return 0;
    double row = search->columns * (search->point_bytes - search->common_bytes);
    double in_progress = row * rows_in_progress;
    bool is_cached = in_progress < search->builder->k.target->hardware.cache_mib * 0x1p20 / 3;
    return (sweep_count(search->program) - 1) * search->rows * row * (is_cached ? CACHED_PRICE : 1);
}

static int option_registers(const Search *search, const Teams *t)
{
    double live = search->point_bytes - search->common_bytes * (1 - 1.0 / t->row_lanes);
    /* The back ends keep what they have widened. */
    if (t->home == HOME_REGISTERS && sweep_count(search->program) > 1)
        live = fmax(fmax(search->keepers[t->keeping].bytes, live), 4) + 2;
    int points = t->slots * t->row_lanes * t->column_lanes;
    return BASE_REGISTERS + t->slots + (int)(points * live + t->row_lanes * search->member_bytes) / 4;
}

static double option_seconds(const Search *search, const Option *option)
{
    const Teams *t = &option->teams;
    const Target *target = search->builder->k.target;
    const Keeper *keeper = &search->keepers[t->keeping];
    double team = option->team, splits = likely_splits(search, option);
    int sweeps = sweep_count(search->program), passes = search->program->passes.count;
    int points = t->slots * t->row_lanes * t->column_lanes;
    double trips = ceil(search->columns / (team * t->slots * t->column_lanes * splits));
    double rows_of_block = t->threads / team * t->row_lanes;

    Effort effort = {.blocks = ceil(search->rows / rows_of_block) * splits, .threads = t->threads};
    effort.registers = option_registers(search, t);
    effort.shared_bytes = (int64_t)t->threads * (t->is_across ? t->row_lanes : 1) * search->member_bytes * passes *
                          (team > 1) / (t->is_across ? 1 : target->warp_lanes);
    EACH (held, keeper->reuse.per_point)
        if (t->home == HOME_SHARED)
            effort.shared_bytes += (int64_t)trips * points * t->threads * element_bytes(held->var->type);
    double at_once =
        resident_blocks(target, t->threads, effort.registers, effort.shared_bytes) * target->hardware.processors;
    effort.bytes =
        search->bytes * memory_overhead(search, t, team) +
        reread_bytes(search, t, option->filling ? search->rows : fmin(at_once * rows_of_block, search->rows)) +
        search->rows / t->row_lanes * search->columns * search->common_bytes * COMMON_PRICE;

    double exchanges = passes * t->row_lanes * search->member_bytes * log2(team);
    double placing = t->takes_all ? 0 : t->slots * sweeps * 4.0 * search->program->columns.count;
    double trip = points * (keeper->instructions + (t->home == HOME_SHARED)) + placing;
    effort.instructions = trips * (trip + 4) + exchanges;
    effort.code = trip + exchanges;
    effort.bytes *= t->home == HOME_SHARED ? SHARED_HOME_PRICE : 1;
    effort.waits = 1 + trips * (1 + (sweeps - 1) * (t->home == HOME_NONE ? 1 : CACHED_PRICE)) +
                   passes * exchange_waits(t, team, target->warp_lanes);
    if (splits == 1 && search->wanted != WANT_SPLIT_ROWS)
        return predicted_seconds(search->builder, effort);
    effort.bytes += 2 * search->rows * splits * search->member_bytes * passes;
    return predicted_seconds(search->builder, effort) + passes * (LAUNCH_SECONDS + 2 * LATENCY_SECONDS);
}

static void consider(Search *search, Option option)
{
    static const char *const homes[] = {"", " row=registers", " row=shared"};
    Ctx *cx = search->builder->k.cx;
    const Teams *t = &option.teams;
    if (t->slots * t->row_lanes * t->column_lanes > MAX_POINTS_OF_TRIP)
        return;
    const char *team = option.is_fitted ? "fitted" : format_text(cx, "%d", option.team);
    const char *split = option.filling ? format_text(cx, " fill=%d", (int)option.filling) : "";
    offer(cx, &search->candidates, option_seconds(search, &option), &option, sizeof option,
          "threads=%d team=%s run=%dx%d vectors=%d%s%s%s", t->threads, team, t->row_lanes, t->column_lanes, t->slots,
          homes[t->home], t->keeping == KEEP_COSTLY ? "+results" : "", split);
}

static void consider_in_registers(Search *search, Option option)
{
    option.teams.home = HOME_REGISTERS;
    option.teams.keeping = KEEP_INPUTS;
    consider(search, option);
    option.teams.keeping = KEEP_COSTLY;
    if (search->keepers[KEEP_COSTLY].instructions < search->keepers[KEEP_INPUTS].instructions)
        consider(search, option);
}

/* Enough to fill a quarter of the chip, half or all of it. */
static void consider_splits(Search *search, Option option)
{
    const Hardware *chip = &search->builder->k.target->hardware;
    double before = search->wanted == WANT_SPLIT_ROWS ? 0 : 1;
    for (int share = 4; share >= 1; share /= 2) {
        option.filling = (int64_t)chip->processors * chip->resident_threads / option.teams.threads / share;
        if (likely_splits(search, &option) > before)
            consider(search, option);
        before = likely_splits(search, &option);
    }
}

static void consider_any_call(Search *search, Option option)
{
    const Hardware *chip = &search->builder->k.target->hardware;
    if (search->wanted == WANT_SPLIT_IF_FEW)
        option.filling = (int64_t)chip->processors * chip->resident_threads / option.teams.threads / 2;
    consider(search, option);
}

static void consider_fitted_teams(Search *search, Teams t)
{
    for (t.threads = 256; t.threads <= search->builder->k.target->max_threads; t.threads *= 2) {
        for (t.slots = 2; t.slots <= MAX_FITTED_SLOTS; t.slots *= 2) {
            Option option = {t, 1, true, 0};
            while (option.team < t.threads && option.team * t.slots * t.column_lanes < search->columns)
                option.team *= 2;
            if (search->wanted != WANT_REGISTERS)
                consider_any_call(search, option);
            else if (t.threads * t.slots * t.column_lanes >= fmax(search->columns, LEAST_SYMBOLIC_CAPACITY))
                consider_in_registers(search, option);
        }
    }
}

static void consider_trips(Search *search, Option option)
{
    Teams *t = &option.teams;
    bool may_be_whole = search->wanted != WANT_SPLIT_ROWS,
         may_be_held = may_be_whole && search->wanted != WANT_SPLIT_IF_FEW && search->has_static_columns;
    int runs = (int)fmin(ceil(search->columns / t->column_lanes / option.team), INT16_MAX);
    t->slots = runs;
    if (may_be_held && runs <= MAX_SLOTS)
        consider_in_registers(search, option);
    /* A row of symbolic length may be far longer than the model expects. */
    int least = search->has_static_columns ? 1 : 2;
    for (t->slots = least; t->slots <= MAX_LOOP_SLOTS && (t->slots < runs || t->slots == least); t->slots *= 2) {
        if (may_be_whole)
            consider_any_call(search, option);
        if (search->wanted == WANT_ANY || search->wanted == WANT_SPLIT_ROWS)
            consider_splits(search, option);
        Option in_shared = option;
        in_shared.teams.home = HOME_SHARED;
        in_shared.teams.keeping = KEEP_INPUTS;
        if (may_be_held && t->slots < runs && search->keepers[KEEP_INPUTS].bytes > 0)
            consider(search, in_shared);
    }
}

static void consider_teams(Search *search, Teams t)
{
    if (!t.is_across && !search->has_static_columns && search->wanted != WANT_SPLIT_ROWS &&
        search->wanted != WANT_WHOLE_BLOCKS) {
        consider_fitted_teams(search, t);
        return;
    }
    for (t.threads = search->wanted == WANT_WHOLE_BLOCKS ? LONG_ROW_THREADS : 128;
         t.threads <= search->builder->k.target->max_threads; t.threads *= 2) {
        for (int team = 1; team <= t.threads && (team == 1 || team * t.column_lanes < 2 * search->columns); team *= 2) {
            int teams = t.threads / team;
            bool has_work = teams == 1 || t.threads == 128 || teams * t.row_lanes < 2 * search->rows;
            /* However few the rows of a call, they must keep whole blocks busy. */
            bool takes_few_rows = t.threads > 256 || (search->wanted != WANT_ANY && search->wanted != WANT_WHOLE_ROWS);
            if (has_work && (!takes_few_rows || teams <= (t.is_across ? 64 : 1)))
                consider_trips(search, (Option){t, .team = team});
        }
    }
}

/* A short space, such as a window's, is unrolled, so that neighbouring rows can share its loads. */
static void consider_taking_all(Search *search, Teams t)
{
    Builder *b = search->builder;
    Expr columns = volume(b->k.cx, search->program->columns);
    if (!is_int(columns) || columns->integer > MAX_LANES_OF_RUN || columns->integer == 0)
        return;
    Iter row = LAST(search->program->rows);
    Exprs large = large_accesses(search->space, accesses_in(b->k.cx, program_exprs(b->k.cx, search->program)));
    int most = b->k.trust == TRUST_NOTHING ? 1 : split_runs(b, row, vector_steps(search->space, large, row)).lanes;
    t = (Teams){
        .is_across = t.is_across, .takes_all = true, .column_lanes = (int)columns->integer, .slots = 1, .threads = 128};
    for (t.row_lanes = 1; t.row_lanes <= most; t.row_lanes *= 2)
        consider_in_registers(search, (Option){t, .team = 1});
}

static bool are_aligned_alike(const Search *search, Iter column, int lanes)
{
    Kernel *k = &search->builder->k;
    Exprs accesses = accesses_in(k->cx, program_exprs(k->cx, search->program));
    EACH (access, accesses)
        if (uses_var((*access)->args[0], column.var) &&
            known_divisor(k->an,
                          sub(k->cx, index_at_start(k, *access, column), index_at_start(k, search->main, column))) %
                lanes)
            return false;
    return true;
}

/* Whether a row is to have vectors though it may start or end between two. */
static bool has_edges(const Search *search, int lanes)
{
    Kernel *k = &search->builder->k;
    Iter column = LAST(search->program->columns);
    Expr start = index_at_start(k, search->main, column), stride = stride_along(k, search->main->args[0], column.var);
    if (search->program->columns.count > 1 || !stride || !equals_int(stride, 1) || start->is_data ||
        gcd_i64(known_divisor(k->an, start), known_divisor(k->an, column.extent)) % lanes == 0)
        return false;
    if (is_int(column.extent))
        return column.extent->integer >= (int64_t)LEAST_EDGED_RUNS * lanes;
    return search->wanted != WANT_REGISTERS && are_aligned_alike(search, column, lanes);
}

/* The longest runs that the main load's layout allows. */
static Teams longest_runs(const Search *search, Exprs large)
{
    Builder *b = search->builder;
    Iter row = LAST(search->program->rows), column = LAST(search->program->columns);
    Teams t = {.is_across = search->wanted != WANT_FITTED && runs_across(search->space, search->program, search->main),
               .row_lanes = 1,
               .column_lanes = 1};
    if (b->k.trust == TRUST_NOTHING || !search->main)
        return t;
    Iter inner = t.is_across ? row : column;
    int lanes = vector_steps(search->space, large, inner);
    t.edged = !t.is_across && lanes > 1 && has_edges(search, lanes) ? search->main : NULL;
    if (!t.edged && pace_along(search->space, search->main, inner) == 1)
        lanes = aligned_steps(&b->k, search->main, inner, lanes);
    lanes = t.edged ? lanes : split_runs(b, inner, lanes).lanes;
    if (t.is_across) {
        t.row_lanes = lanes;
        int packed = steps_to_move(search->space, search->main, column);
        t.column_lanes = split_runs(b, column, (int)min_i64(packed, MAX_POINTS_OF_TRIP / 4 / lanes)).lanes;
        return t;
    }
    t.column_lanes = lanes;
    if (search->common_bytes > 0 && !t.edged && sweep_count(search->program) == 1)
        t.row_lanes = (int)gcd_i64(known_divisor(b->k.an, row.extent), MAX_SHARING_ROWS);
    return t;
}

static void measure_loads(Search *search, Exprs loads)
{
    Iter row = LAST(search->program->rows), column = LAST(search->program->columns);
    Buffers seen = {0};
    EACH (one, loads) {
        if (has_buffer(seen, (*one)->buffer) ||
            !uses_any_var(*one, vars_of(search->builder->k.cx, search->program->columns)))
            continue;
        add_buffer(search->builder->k.cx, &seen, (*one)->buffer);
        double row_pace = pace_along(search->space, *one, row), column_pace = pace_along(search->space, *one, column);
        double bytes = element_bytes((*one)->type) * fmin(row_pace > 0 ? row_pace : 1, 1) *
                       fmin(column_pace > 0 ? column_pace : 1, 1);
        search->point_bytes += bytes;
        search->common_bytes += row_pace == 0 && search->rows > 1 ? bytes : 0;
    }
}

static void measure_work(Search *search)
{
    Ctx *cx = search->builder->k.cx;
    const RowProgram *program = search->program;
    Exprs loads = {0};
    double combining = 0;
    EACH (pass, program->passes) {
        int bytes = 0;
        EACH (term, pass->terms) {
            bytes += (int)max_i64(element_bytes((*term)->type), 4);
            collect_loads(cx, *term, &loads);
        }
        search->member_bytes = (int)max_i64(search->member_bytes, bytes);
        combining += instructions_in(cx, pass->reducer.results);
    }
    measure_loads(search, loads);
    for (Keeping keeping = KEEP_NOTHING; keeping <= KEEP_COSTLY; keeping++) {
        Keeper *keeper = &search->keepers[keeping];
        keeper->reuse = plan_reuse(search->builder, program, keeping);
        keeper->bytes = held_bytes(&keeper->reuse);
        keeper->instructions = combining;
        for (int sweep = 0; sweep < sweep_count(program); sweep++)
            keeper->instructions += instructions_in(cx, sweep_work(cx, &keeper->reuse, sweep));
    }
}

/* The least team whose one trip covers the row, or else the whole block. */
static Expr fitted_team(Ctx *cx, const Teams *t, Expr columns)
{
    int64_t columns_of_thread = (int64_t)t->slots * t->column_lanes;
    Expr team = index_constant(cx, 1);
    for (int half = 1; half < t->threads; half *= 2)
        team = maximum(cx, team, mul(cx, cast(cx, TYPE(I64), less(cx, half * columns_of_thread, columns)), 2L * half));
    return team;
}

static const Teams *teams_of(const Search *search, const Candidate *chosen)
{
    Ctx *cx = search->builder->k.cx;
    const RowProgram *program = search->program;
    const Option *option = chosen->parameters;
    Teams *t = ctx_copy(cx, &option->teams, 1, sizeof *t);
    Expr columns = volume(cx, program->columns);
    t->settings = chosen->settings;
    t->registers = option_registers(search, t);
    t->team = option->is_fitted ? fitted_team(cx, t, columns) : index_constant(cx, option->team);
    if (!option->filling)
        return t;
    int64_t teams = option->is_fitted ? 1 : t->threads / option->team;
    Expr blocks = ceil_quotient(cx, volume(cx, program->rows), teams * t->row_lanes);
    Expr splits = minimum(cx, floordiv(cx, option->filling, maximum(cx, blocks, 1)), most_splits(program, option));
    splits = minimum(cx, splits, ceil_quotient(cx, columns, trip_columns(t)));
    t->may_be_whole = search->wanted == WANT_SPLIT_IF_FEW;
    if (t->may_be_whole)
        splits = mul(cx, splits, cast(cx, TYPE(I64), has_few_long_rows(search->space, program)));
    t->splits = maximum(cx, splits, 1);
    return t;
}

const Teams *choose_teams(const Variant *variant, const RowProgram *program, Wanted wanted)
{
    Planner *p = variant->planner;
    Ctx *cx = p->cx;
    /* This kernel is only asked what it could trust. */
    Search search = {start_variant_kernel(variant), space_of(p, variant->given, program), program, .wanted = wanted};
    search.main = main_load(search.space, program);
    search.rows = likely_volume(search.space, program->rows);
    search.columns = likely_volume(search.space, program->columns);
    search.has_static_columns = is_int(volume(cx, program->columns));
    Exprs accesses = accesses_in(cx, program_exprs(cx, program));
    search.bytes = total_bytes(search.space, accesses);
    measure_work(&search);

    Teams t = longest_runs(&search, large_accesses(search.space, accesses));
    if (wanted == WANT_REGISTERS && t.is_across)
        return NULL;
    Iter inner = t.is_across ? LAST(program->rows) : LAST(program->columns);
    search.inner_steps = likely_value(p, variant->given, inner.extent);
    if (search.main)
        search.inner_step_bytes =
            element_bytes(search.main->type) * fmin(pace_along(search.space, search.main, inner), 1);
    for (int most = t.row_lanes; t.row_lanes >= 1 && t.row_lanes * MAX_SHARING_ROWS >= most; t.row_lanes /= 2)
        consider_teams(&search, t);
    if (wanted != WANT_SPLIT_ROWS && wanted != WANT_SPLIT_IF_FEW)
        consider_taking_all(&search, t);
    if (search.candidates.count == 0 && wanted == WANT_REGISTERS)
        return NULL;
    if (search.candidates.count == 0)
        fail(cx, p->group.at[0]->loc, "this reduction has more running values than a thread of %s can hold",
             p->target->name);
    return teams_of(&search, decide(p, variant->role, variant->given, search.candidates));
}
