#include "passes/plan/stream/profile.h"

#include "base/integer.h"
#include "passes/plan/model.h"
#include "passes/plan/stream/cost.h"

#include <math.h>

enum { BASE_REGISTERS = 18 };

/* What a byte costs that comes from the last cache, and one that all blocks read, against one from device memory. */
#define CACHED_PRICE 0.3
#define COMMON_PRICE 0.08
#define SHARED_HOME_PRICE 1.08 /* it takes its room from the first cache */
#define CLUSTER_PRICE 1.12     /* some processors stay idle, for want of enough neighbours */
#define CLUSTER_WAITS 3
#define SPILL_PRICE 10
#define STRIDED_LOAD_PRICE 0.08
#define SHUFFLE_WAITS 0.04
#define BARRIER_WAITS 0.15

static void measure_loads(Profile *profile, Exprs loads)
{
    Iter row = LAST(profile->program->rows), column = LAST(profile->program->columns);
    Buffers seen = {0};
    EACH (one, loads) {
        if (has_buffer(seen, (*one)->buffer) ||
            !uses_any_var(*one, vars_of(profile->builder->k.cx, profile->program->columns)))
            continue;
        add_buffer(profile->builder->k.cx, &seen, (*one)->buffer);
        double row_pace = pace_along(profile->space, *one, row), column_pace = pace_along(profile->space, *one, column);
        double bytes = element_bytes((*one)->type) * fmin(row_pace > 0 ? row_pace : 1, 1) *
                       fmin(column_pace > 0 ? column_pace : 1, 1);
        profile->point_bytes += bytes;
        profile->common_bytes += row_pace == 0 && profile->rows > 1 ? bytes : 0;
    }
}

static void measure_work(Profile *profile)
{
    Ctx *cx = profile->builder->k.cx;
    const RowProgram *program = profile->program;
    Exprs loads = {0};
    double combining = 0;
    EACH (pass, program->passes) {
        int bytes = 0;
        EACH (term, pass->terms) {
            bytes += (int)max_i64(element_bytes((*term)->type), 4);
            collect_loads(cx, *term, &loads);
        }
        profile->member_bytes = (int)max_i64(profile->member_bytes, bytes);
        combining += instructions_in(cx, reducer_of_terms(profile->space.planner, pass, false).results);
    }
    measure_loads(profile, loads);
    for (Keeping keeping = KEEP_NOTHING; keeping <= KEEP_COSTLY; keeping++) {
        Keeper *keeper = &profile->keepers[keeping];
        keeper->reuse = plan_reuse(profile->builder, program, keeping);
        keeper->bytes = held_bytes(&keeper->reuse);
        keeper->instructions = combining;
        for (int sweep = 0; sweep < sweep_count(program); sweep++)
            keeper->instructions += instructions_in(cx, sweep_work(cx, &keeper->reuse, sweep));
    }
}

Profile profile_of(const Variant *variant, const RowProgram *program, Wanted wanted)
{
    Planner *p = variant->planner;
    Profile profile = {start_variant_kernel(variant), space_of(p, variant->given, program), program, .wanted = wanted};
    profile.main = main_load(profile.space, program);
    profile.rows = likely_volume(profile.space, program->rows);
    profile.columns = likely_volume(profile.space, program->columns);
    profile.has_static_columns = is_int(volume(p->cx, program->columns));
    profile.accesses = global_loads(p->cx, program_exprs(p->cx, program));
    profile.large = large_accesses(profile.space, profile.accesses);
    profile.bytes = total_bytes(profile.space, profile.accesses);
    profile.is_across = wanted != WANT_FITTED && runs_across(profile.space, program, profile.main);
    Iter inner = profile.is_across ? LAST(program->rows) : LAST(program->columns);
    profile.inner_steps = likely_value(p, variant->given, inner.extent);
    if (profile.main)
        profile.inner_step_bytes =
            element_bytes(profile.main->type) * fmin(pace_along(profile.space, profile.main, inner), 1);
    measure_work(&profile);
    return profile;
}

/* Where a later kernel has the same teams, each of them must read all partial results of its row. */
int64_t most_splits(const RowProgram *program, const Option *option)
{
    return sweep_count(program) > 1 ? INT64_C(2) * option->team : option->filling;
}

double likely_splits(const Profile *profile, const Option *option)
{
    const Teams *t = &option->teams;
    double blocks = ceil(profile->rows * option->team / t->threads / t->row_lanes);
    double trips = ceil(profile->columns / option->team / t->slots / t->column_lanes);
    return fmax(
        fmin(fmin(floor((double)option->filling / blocks), trips), (double)most_splits(profile->program, option)), 1);
}

static double exchange_waits(const Teams *t, double team, int warp)
{
    double teams = t->threads / team, in_warp = fmin(team, t->is_across ? fmax(warp / teams, 1) : warp);
    double between = t->is_across ? team / in_warp * t->row_lanes / 16 : log2(team / in_warp);
    return SHUFFLE_WAITS * (log2(in_warp) + between) + (team > in_warp ? BARRIER_WAITS : 0);
}

/* How much of the main load neighbouring threads read in one piece. */
static double memory_overhead(const Profile *profile, const Teams *t, double team)
{
    double step = profile->inner_step_bytes;
    if (step == 0)
        return 1;
    if (t->takes_all && !t->is_across) {
        /* Each load of a warp takes a turn of the first cache for every line that it touches. */
        int64_t apart = (int64_t)ceil(profile->inner_steps * t->row_lanes * step);
        double loads = (double)apart / (double)gcd_i64(apart, VECTOR_BYTES);
        return 1 + (loads - 1) * STRIDED_LOAD_PRICE;
    }
    double steps = t->is_across ? t->threads / team * t->row_lanes : team * t->column_lanes;
    return steps >= profile->inner_steps ? 1 : piece_overhead(steps * step / (t->is_across ? 2 : 1));
}

static double reread_bytes(const Profile *profile, const Teams *t, double rows_in_progress)
{
    if (t->home != HOME_NONE)
        return 0;
    double row = profile->columns * (profile->point_bytes - profile->common_bytes);
    double in_progress = row * rows_in_progress;
    bool is_cached = in_progress < profile->builder->k.target->hardware.cache_mib * 0x1p20 / 3;
    return (sweep_count(profile->program) - 1) * profile->rows * row * (is_cached ? CACHED_PRICE : 1);
}

int option_registers(const Profile *profile, const Teams *t)
{
    double live = profile->point_bytes - profile->common_bytes * (1 - 1.0 / t->row_lanes);
    /* The back ends keep what they have widened. */
    if (t->home == HOME_REGISTERS && sweep_count(profile->program) > 1)
        live = fmax(fmax(profile->keepers[t->keeping].bytes, live), 4) + 2;
    int points = t->slots * t->row_lanes * t->column_lanes;
    return BASE_REGISTERS + t->slots + (int)(points * live + t->row_lanes * profile->member_bytes) / 4;
}

double option_seconds(const Profile *profile, const Option *option)
{
    const Teams *t = &option->teams;
    const Target *target = profile->builder->k.target;
    const Keeper *keeper = &profile->keepers[t->keeping];
    double team = option->team, splits = t->cluster > 1 ? t->cluster : likely_splits(profile, option);
    int sweeps = sweep_count(profile->program), passes = profile->program->passes.count;
    int points = t->slots * t->row_lanes * t->column_lanes;
    double trips = ceil(profile->columns / (team * t->slots * t->column_lanes * splits));
    double rows_of_block = t->threads / team * t->row_lanes;

    Effort effort = {.blocks = ceil(profile->rows / rows_of_block) * splits, .threads = t->threads};
    int wanted_registers = option_registers(profile, t);
    effort.registers = (int)min_i64(wanted_registers, register_limit(target, t->threads));
    effort.shared_bytes = (int64_t)t->threads * (t->is_across ? t->row_lanes : 1) * profile->member_bytes * passes *
                          (team > 1) / (t->is_across ? 1 : target->warp_lanes);
    EACH (held, keeper->reuse.per_point)
        if (t->home == HOME_SHARED)
            effort.shared_bytes += (int64_t)trips * points * t->threads * element_bytes(held->var->type);
    double at_once =
        resident_blocks(target, t->threads, effort.registers, effort.shared_bytes) * target->hardware.processors;
    effort.bytes =
        profile->bytes * memory_overhead(profile, t, team) +
        reread_bytes(profile, t, option->filling ? profile->rows : fmin(at_once * rows_of_block, profile->rows)) +
        profile->rows / t->row_lanes * profile->columns * profile->common_bytes * COMMON_PRICE;

    double exchanges = passes * t->row_lanes * profile->member_bytes * log2(team);
    double placing = t->takes_all ? 0 : t->slots * sweeps * 4.0 * profile->program->columns.count;
    double trip = points * (keeper->instructions + (t->home == HOME_SHARED)) + placing;
    effort.instructions = trips * (trip + 4) + exchanges;
    effort.code = trip + exchanges;
    effort.bytes *=
        (t->home == HOME_SHARED ? SHARED_HOME_PRICE : 1) * (wanted_registers > effort.registers ? SPILL_PRICE : 1);
    effort.waits = 1 + trips * (1 + (sweeps - 1) * (t->home == HOME_NONE ? 1 : CACHED_PRICE)) +
                   passes * exchange_waits(t, team, target->warp_lanes);
    if (t->cluster > 1) {
        effort.waits += passes * CLUSTER_WAITS;
        effort.bytes *= CLUSTER_PRICE;
    }
    if (t->cluster > 1 || (splits == 1 && profile->wanted != WANT_SPLIT_ROWS))
        return predicted_seconds(profile->builder, effort);
    effort.bytes += 2 * profile->rows * splits * profile->member_bytes * passes;
    return predicted_seconds(profile->builder, effort) + passes * (LAUNCH_SECONDS + 2 * LATENCY_SECONDS);
}
