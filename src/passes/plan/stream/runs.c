/* Which way a row program's threads read, and how much at a time. */
#include "base/integer.h"
#include "passes/plan/fetch.h"
#include "passes/plan/stream/profile.h"

enum {
    LEAST_EDGED_RUNS = 16,
    LONG_ROW_BYTES = 128 << 10,
    ACROSS_BYTES = 512, /* of each column that one block takes, when that is as much as it can */
};

bool runs_across(LikelySpace space, const RowProgram *program, Expr main)
{
    if (!main)
        return false;
    Iter row = LAST(program->rows);
    Iters order = in_memory_order(space, (Iters){(Iter[]){row, LAST(program->columns)}, 2, 0}, main);
    return LAST(order).var == row.var && pace_along(space, main, row) > 0;
}

/* The rows that one block takes when it has as many as it can use. */
static int64_t rows_of_full_block(LikelySpace space, const RowProgram *program, Expr main)
{
    return runs_across(space, program, main) ? ACROSS_BYTES / element_bytes(main->type) : 1;
}

Expr has_few_long_rows(LikelySpace space, const RowProgram *program)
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

static bool are_aligned_alike(const Profile *profile, Iter column, int lanes)
{
    Kernel *k = &profile->builder->k;
    Expr start = index_at_start(k, profile->main, column);
    EACH (access, profile->accesses)
        if (uses_var(*access, column.var) &&
            known_divisor(k->an, sub(k->cx, index_at_start(k, *access, column), start)) % lanes)
            return false;
    return true;
}

/* Whether a row is to have vectors though it may start or end between two. */
static bool has_edges(const Profile *profile, int lanes)
{
    Kernel *k = &profile->builder->k;
    Iter column = LAST(profile->program->columns);
    Expr start = index_at_start(k, profile->main, column), stride = stride_along(k, profile->main->args[0], column.var);
    if (profile->program->columns.count > 1 || !stride || !equals_int(stride, 1) || start->is_data ||
        gcd_i64(known_divisor(k->an, start), known_divisor(k->an, column.extent)) % lanes == 0)
        return false;
    if (is_int(column.extent))
        return column.extent->integer >= (int64_t)LEAST_EDGED_RUNS * lanes;
    return profile->wanted != WANT_REGISTERS && are_aligned_alike(profile, column, lanes);
}

Teams longest_runs(const Profile *profile)
{
    Builder *b = profile->builder;
    Iter row = LAST(profile->program->rows), column = LAST(profile->program->columns);
    Teams t = {.is_across = profile->is_across, .row_lanes = 1, .column_lanes = 1};
    if (b->k.trust == TRUST_NOTHING || !profile->main)
        return t;
    Iter inner = t.is_across ? row : column;
    int lanes = vector_steps(profile->space, profile->large, inner);
    t.edged = !t.is_across && lanes > 1 && has_edges(profile, lanes) ? profile->main : NULL;
    if (!t.edged && pace_along(profile->space, profile->main, inner) == 1)
        lanes = aligned_steps(&b->k, profile->main, inner, lanes);
    lanes = t.edged ? lanes : split_runs(b, inner, lanes).lanes;
    if (t.is_across) {
        t.row_lanes = lanes;
        int packed = steps_to_move(profile->space, profile->main, column);
        t.column_lanes = split_runs(b, column, (int)min_i64(packed, MAX_POINTS_OF_TRIP / 4 / lanes)).lanes;
        return t;
    }
    t.column_lanes = lanes;
    if (profile->common_bytes > 0 && !t.edged && sweep_count(profile->program) == 1)
        t.row_lanes = (int)gcd_i64(known_divisor(b->k.an, row.extent), MAX_SHARING_ROWS);
    return t;
}
