#include "passes/plan/stream/teams.h"

#include "passes/plan/fetch.h"
#include "passes/plan/stream/profile.h"

#include <math.h>

enum {
    LEAST_THREADS = 128,
    MAX_TEAMS_ACROSS = 64,
    MAX_SLOTS = 16,
    MAX_CLUSTER = 8,
    MAX_LOOP_SLOTS = 8,
    MAX_FITTED_SLOTS = 4,
    LONG_ROW_THREADS = 512,
    LEAST_SYMBOLIC_CAPACITY = 8192,
};

typedef struct {
    Ctx *cx;
    const Target *target;
    Profile profile;
    Candidates candidates;
} Search;

int64_t trip_columns(const Teams *teams)
{
    return (is_int(teams->team) ? teams->team->integer : teams->threads) * teams->slots * teams->column_lanes;
}

static void consider(Search *search, Option option)
{
    static const char *const homes[] = {"", " row=registers", " row=shared"};
    Ctx *cx = search->cx;
    const Teams *t = &option.teams;
    if (t->slots * t->row_lanes * t->column_lanes > MAX_POINTS_OF_TRIP)
        return;
    const char *team = option.is_fitted ? "fitted" : format_text(cx, "%d", option.team);
    const char *split = option.filling ? format_text(cx, " fill=%d", (int)option.filling) : "";
    add_candidate(cx, &search->candidates, option_seconds(&search->profile, &option), &option, sizeof option,
                  "threads=%d team=%s run=%dx%d vectors=%d%s%s%s%s", t->threads, team, t->row_lanes, t->column_lanes,
                  t->slots, homes[t->home], t->keeping == KEEP_COSTLY ? "+results" : "", split,
                  t->cluster > 1 ? format_text(cx, " cluster=%d", t->cluster) : "");
}

static void consider_in_registers(Search *search, Option option)
{
    option.teams.home = HOME_REGISTERS;
    option.teams.keeping = KEEP_INPUTS;
    consider(search, option);
    option.teams.keeping = KEEP_COSTLY;
    if (search->profile.keepers[KEEP_COSTLY].instructions < search->profile.keepers[KEEP_INPUTS].instructions)
        consider(search, option);
}

static int64_t blocks_to_fill(const Search *search, const Teams *t)
{
    const Hardware *chip = &search->target->hardware;
    return (int64_t)chip->processors * chip->resident_threads / t->threads;
}

/* Enough to fill a quarter of the chip, half or all of it. */
static void consider_splits(Search *search, Option option)
{
    double before = search->profile.wanted == WANT_SPLIT_ROWS ? 0 : 1;
    for (int share = 4; share >= 1; share /= 2) {
        option.filling = blocks_to_fill(search, &option.teams) / share;
        if (likely_splits(&search->profile, &option) > before)
            consider(search, option);
        before = likely_splits(&search->profile, &option);
    }
}

static void consider_any_call(Search *search, Option option)
{
    if (search->profile.wanted == WANT_SPLIT_IF_FEW)
        option.filling = blocks_to_fill(search, &option.teams) / 2;
    consider(search, option);
}

static void consider_fitted_teams(Search *search, Teams t)
{
    double capacity = fmin(fmax(search->profile.columns, LEAST_SYMBOLIC_CAPACITY),
                           LONG_ROW_THREADS * MAX_FITTED_SLOTS * t.column_lanes);
    for (t.threads = 2 * LEAST_THREADS; t.threads <= LONG_ROW_THREADS; t.threads *= 2) {
        for (t.slots = 2; t.slots <= MAX_FITTED_SLOTS; t.slots *= 2) {
            Option option = {t, 1, true, 0};
            while (option.team < t.threads && option.team * t.slots * t.column_lanes < search->profile.columns)
                option.team *= 2;
            if (search->profile.wanted != WANT_REGISTERS)
                consider_any_call(search, option);
            else if (t.threads * t.slots * t.column_lanes >= capacity)
                consider_in_registers(search, option);
        }
    }
}

static int runs_of_thread(const Profile *profile, const Option *option)
{
    double threads = option->team * fmax(option->teams.cluster, 1);
    return (int)fmin(ceil(profile->columns / option->teams.column_lanes / threads), INT16_MAX);
}

static void consider_holding(Search *search, Option option)
{
    Teams *t = &option.teams;
    int runs = t->slots = runs_of_thread(&search->profile, &option);
    if (runs <= MAX_SLOTS)
        consider_in_registers(search, option);
    t->home = HOME_SHARED;
    t->keeping = KEEP_INPUTS;
    for (t->slots = 1; t->slots <= MAX_LOOP_SLOTS && t->slots < runs && search->profile.keepers[KEEP_INPUTS].bytes > 0;
         t->slots *= 2)
        consider(search, option);
}

/* The blocks of a cluster may wait for one another, so together they can hold a longer row. */
static void consider_clusters(Search *search, Option option)
{
    const Profile *profile = &search->profile;
    if (!target_has(search->target, CAP_WGMMA) || profile->builder->k.trust == TRUST_NOTHING || profile->is_across ||
        option.team != option.teams.threads || sweep_count(profile->program) == 1)
        return;
    for (option.teams.cluster = 2; option.teams.cluster <= MAX_CLUSTER; option.teams.cluster *= 2)
        if (option.team * option.teams.column_lanes * option.teams.cluster <= profile->columns)
            consider_holding(search, option);
}

static void consider_trips(Search *search, Option option)
{
    const Profile *profile = &search->profile;
    if (profile->has_static_columns && (profile->wanted == WANT_ANY || profile->wanted == WANT_WHOLE_ROWS)) {
        consider_holding(search, option);
        consider_clusters(search, option);
    }
    /* A row of symbolic length may be far longer than the model expects. */
    int least = profile->has_static_columns ? 1 : 2, runs = runs_of_thread(profile, &option);
    for (int slots = least; slots <= MAX_LOOP_SLOTS && (slots < runs || slots == least); slots *= 2) {
        option.teams.slots = slots;
        if (profile->wanted != WANT_SPLIT_ROWS)
            consider_any_call(search, option);
        if (profile->wanted == WANT_ANY || profile->wanted == WANT_SPLIT_ROWS)
            consider_splits(search, option);
    }
}

static bool is_sensible_team(const Profile *profile, const Teams *t, int team)
{
    int teams = t->threads / team;
    bool has_columns = team == 1 || !profile->has_static_columns || team * t->column_lanes < 2 * profile->columns;
    bool has_rows = teams == 1 || t->threads == LEAST_THREADS || teams * t->row_lanes < 2 * profile->rows;
    /* However few the rows of a call, they must keep whole blocks busy. */
    bool takes_few_rows =
        t->threads > 2 * LEAST_THREADS || (profile->wanted != WANT_ANY && profile->wanted != WANT_WHOLE_ROWS);
    return has_columns && has_rows && (!takes_few_rows || teams <= (t->is_across ? MAX_TEAMS_ACROSS : 1));
}

static void consider_teams(Search *search, Teams t)
{
    Wanted wanted = search->profile.wanted;
    if (!t.is_across && !search->profile.has_static_columns && wanted != WANT_SPLIT_ROWS &&
        wanted != WANT_WHOLE_BLOCKS) {
        consider_fitted_teams(search, t);
        return;
    }
    for (t.threads = wanted == WANT_WHOLE_BLOCKS ? LONG_ROW_THREADS : LEAST_THREADS;
         t.threads <= search->target->max_threads; t.threads *= 2)
        for (int team = 1; team <= t.threads; team *= 2)
            if (is_sensible_team(&search->profile, &t, team))
                consider_trips(search, (Option){t, .team = team});
}

/* A short space, such as a window's, is unrolled, so that neighbouring rows can share its loads. */
static void consider_taking_all(Search *search, Teams t)
{
    Builder *b = search->profile.builder;
    Expr columns = volume(b->k.cx, search->profile.program->columns);
    if (!is_int(columns) || columns->integer > MAX_POINTS_OF_TRIP || columns->integer == 0)
        return;
    Iter row = LAST(search->profile.program->rows);

    int most = b->k.trust == TRUST_NOTHING
                   ? 1
                   : split_runs(b, row, vector_steps(search->profile.space, search->profile.large, row)).lanes;
    t = (Teams){.is_across = t.is_across,
                .takes_all = true,
                .column_lanes = (int)columns->integer,
                .slots = 1,
                .threads = LEAST_THREADS};
    for (t.row_lanes = 1; t.row_lanes <= most; t.row_lanes *= 2)
        consider_in_registers(search, (Option){t, .team = 1});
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
    Ctx *cx = search->cx;
    const RowProgram *program = search->profile.program;
    const Option *option = chosen->parameters;
    Teams *t = ctx_copy(cx, &option->teams, 1, sizeof *t);
    Expr columns = volume(cx, program->columns);
    t->settings = chosen->settings;
    t->registers = option_registers(&search->profile, t);
    t->team = option->is_fitted ? fitted_team(cx, t, columns) : index_constant(cx, option->team);
    if (!option->filling)
        return t;
    int64_t teams = option->is_fitted ? 1 : t->threads / option->team;
    Expr blocks = ceil_quotient(cx, volume(cx, program->rows), teams * t->row_lanes);
    Expr splits = minimum(cx, floordiv(cx, option->filling, maximum(cx, blocks, 1)), most_splits(program, option));
    splits = minimum(cx, splits, ceil_quotient(cx, columns, trip_columns(t)));
    t->may_be_whole = search->profile.wanted == WANT_SPLIT_IF_FEW;
    if (t->may_be_whole)
        splits = mul(cx, splits, cast(cx, TYPE(I64), has_few_long_rows(search->profile.space, program)));
    t->splits = maximum(cx, splits, 1);
    return t;
}

const Teams *choose_teams(const Variant *variant, const RowProgram *program, Wanted wanted)
{
    Planner *p = variant->planner;
    Search search = {p->cx, p->target, .profile = profile_of(variant, program, wanted)};
    if (wanted == WANT_REGISTERS && search.profile.is_across)
        return NULL;
    Teams t = longest_runs(&search.profile);
    for (int most = t.row_lanes; t.row_lanes >= 1 && t.row_lanes * MAX_SHARING_ROWS >= most; t.row_lanes /= 2)
        consider_teams(&search, t);
    if (wanted == WANT_ANY || wanted == WANT_WHOLE_ROWS)
        consider_taking_all(&search, t);
    if (search.candidates.count == 0 && wanted == WANT_REGISTERS)
        return NULL;
    if (search.candidates.count == 0)
        fail(p->cx, p->group.at[0]->loc, "this reduction has more running values than a block of %s can hold",
             p->target->name);
    return teams_of(&search, decide(p, variant->role, variant->given, search.candidates));
}
