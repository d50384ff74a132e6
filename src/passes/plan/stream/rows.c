#include "passes/plan/stream/rows.h"

#include "base/integer.h"
#include "passes/analysis/reducer.h"
#include "passes/plan/model.h"
#include "passes/plan/stream/exchange.h"
#include "passes/plan/stream/sweep.h"
#include "passes/plan/tiles/warpgroup.h"

enum { LEAST_REGISTER_LIMIT = 64, WIDE_INDEX_REGISTERS = 16 };

Expr partial_index(Ctx *cx, const RowProgram *program, Expr split)
{
    return add(cx, mul(cx, split, volume(cx, program->rows)), linear_position(cx, program->rows));
}

/* Gives the number of the block's rows, which the blocks that split them share. */
static Expr launch_blocks(RowKernel *kernel, Expr row_runs)
{
    Builder *b = kernel->builder;
    Ctx *cx = b->k.cx;
    const Teams *t = kernel->teams;
    Expr blocks = is_int(t->team) ? ceil_quotient(cx, row_runs, t->threads / t->team->integer)
                                  : ceil_quotient(cx, mul(cx, row_runs, t->team), t->threads);
    if (t->cluster > 1) {
        ClusterPlace place = launch_clusters(b, blocks, t->cluster);
        kernel->splits = index_constant(cx, t->cluster);
        kernel->split = place.rank;
        return place.cluster;
    }
    kernel->splits = t->splits ? name_index(b, "splits", t->splits) : index_constant(cx, 1);
    kernel->split = launch_along(b, AXIS_BLOCK_Y, t->splits ? t->splits : kernel->splits);
    return launch_along(b, AXIS_BLOCK_X, blocks);
}

/* Launches the threads, and gives each its team and rows. */
static void place_threads(RowKernel *kernel)
{
    Builder *b = kernel->builder;
    Ctx *cx = b->k.cx;
    const Teams *t = kernel->teams;
    Run run = split_runs(b, LAST(kernel->program->rows), t->row_lanes);
    Iters rows = copy_iters(cx, kernel->program->rows);
    LAST(rows) = run.runs;

    Expr thread = launch_along(b, AXIS_THREAD_X, index_constant(cx, t->threads));
    Expr block = launch_blocks(kernel, volume(cx, rows));

    Team *team = &kernel->team;
    *team = (Team){.is_across = t->is_across, .size = name_index(b, "team", t->team)};
    kernel->team_count = name_index(b, "teams", floordiv(cx, t->threads, team->size));
    Expr scaled = floordiv(cx, mul(cx, thread, kernel->team_count), t->threads);
    team->number = name_index(b, "team_number", t->is_across ? floormod(cx, thread, kernel->team_count) : scaled);
    Expr low_bits = binary(cx, OP_BIT_AND, thread, sub(cx, team->size, 1));
    team->rank = name_index(b, "rank", t->is_across ? floordiv(cx, thread, kernel->team_count) : low_bits);

    Map place = {0};
    name_digits(b, rows, add(cx, mul(cx, block, kernel->team_count), team->number), &place);
    kernel->has_rows = simplify(b->k.an, less(cx, (Expr)map_get(&place, rows.at[0].var), rows.at[0].extent));
    kernel->row_facts = kernel->has_rows;
    EACH (row, rows)
        kernel->row_facts = both(cx, kernel->row_facts, less(cx, (Expr)map_get(&place, row->var), row->extent));
    kernel->rows = NEW_ARRAY(cx, Map, t->row_lanes);
    for (int lane = 0; lane < t->row_lanes; lane++) {
        map_put_all(cx, &kernel->rows[lane], &place);
        map_put(cx, &kernel->rows[lane], run.whole.var,
                add(cx, mul(cx, (Expr)map_get(&place, run.runs.var), run.lanes), lane));
    }
}

/* The expressions for each of the thread's rows in turn. */
static Exprs for_each_row(const RowKernel *kernel, Exprs exprs)
{
    Kernel *k = &kernel->builder->k;
    Exprs all = {0};
    for (int lane = 0; lane < kernel->teams->row_lanes; lane++)
        EACH (e, exprs)
            PUSH(k->cx, &all, simplify(k->an, substitute(k->cx, *e, &kernel->rows[lane])));
    return all;
}

/* From here on, the variables stand for registers, of which each row has its own. */
static void give_registers(RowKernel *kernel, Exprs vars)
{
    Ctx *cx = kernel->builder->k.cx;
    EACH (var, vars) {
        Buffer registers = new_registers(kernel->builder, (*var)->name, (*var)->type, kernel->teams->row_lanes);
        for (int lane = 0; lane < kernel->teams->row_lanes; lane++)
            map_put(cx, &kernel->rows[lane], *var, vector_from(cx, registers, lane, 1));
    }
}

static Stmt assign_rows(const RowKernel *kernel, Exprs vars, Exprs values)
{
    return assign_elements(kernel->builder->k.cx, for_each_row(kernel, vars), for_each_row(kernel, values));
}

static Stmt compute_row_values(RowKernel *kernel, int sweep)
{
    Ctx *cx = kernel->builder->k.cx;
    Exprs vars = {0}, values = {0};
    EACH (held, kernel->reuse.per_row) {
        if (held->sweep == sweep) {
            PUSH(cx, &vars, held->var);
            PUSH(cx, &values, held->value);
        }
    }
    give_registers(kernel, vars);
    Expr has_points = both(cx, kernel->has_rows, less(cx, 0, volume(cx, kernel->program->columns)));
    return guarded(cx, has_points, assign_rows(kernel, vars, values));
}

static Stmt take_in_inits(const RowKernel *kernel, const RowPass *pass)
{
    Ctx *cx = kernel->builder->k.cx;
    Stmts all = {0};
    for (int lane = 0; lane < kernel->teams->row_lanes && !same_exprs(pass->inits, pass->identities); lane++) {
        Exprs totals = substitute_all(cx, pass->results, &kernel->rows[lane]);
        PUSH(cx, &all,
             store_combined(cx, &pass->reducer, totals, substitute_all(cx, pass->inits, &kernel->rows[lane]), totals));
    }
    return seq(cx, all);
}

static Stmt store_row_outputs(const RowKernel *kernel, Outputs outputs)
{
    Builder *b = kernel->builder;
    Ctx *cx = b->k.cx;
    if (outputs.count == 0)
        return NULL;
    int mark = facts_mark(b->k.an);
    assume(b->k.an, kernel->row_facts);
    Stmt stores = store_outputs(b, outputs.count, for_each_row(kernel, output_exprs(cx, outputs)));
    forget_since(b->k.an, mark);
    return stores;
}

static Stmt reduce_pass(RowKernel *kernel, int number, Expr needs_total)
{
    Ctx *cx = kernel->builder->k.cx;
    const RowPass *pass = &kernel->program->passes.at[number];
    Stmt prepare = compute_row_values(kernel, number);
    give_registers(kernel, pass->results);
    Exprs *tuples = NEW_ARRAY(cx, Exprs, kernel->teams->row_lanes);
    for (int lane = 0; lane < kernel->teams->row_lanes; lane++)
        tuples[lane] = substitute_all(cx, pass->results, &kernel->rows[lane]);
    Stmt sweep = sweep_columns(kernel, number);
    Builder *b = kernel->builder;
    Stmt exchange = exchange_in_team(b, kernel->team, &pass->reducer, tuples, kernel->teams->row_lanes, needs_total);
    if (kernel->teams->cluster > 1)
        exchange = SEQ(cx, exchange,
                       exchange_in_cluster(b, kernel->team, kernel->teams->cluster, &pass->reducer, tuples[0],
                                           &kernel->workspaces));
    return SEQ(cx, prepare, assign_rows(kernel, pass->results, pass->identities), sweep, exchange);
}

static Outputs partial_outputs(const RowKernel *kernel, Buffers partials)
{
    Ctx *cx = kernel->builder->k.cx;
    Outputs outputs = {0};
    Expr index = partial_index(cx, kernel->program, kernel->split);
    for (int i = 0; i < partials.count; i++)
        PUSH(cx, &outputs,
             (Output){vector_at(cx, partials.at[i], index, 1), LAST(kernel->program->passes).results.at[i],
                      boolean(cx, true)});
    return outputs;
}

/* A lone reduction may store a row's result over one of the row's terms, which another thread has read. */
static bool overwrites_terms(const RowProgram *program)
{
    EACH (output, program->row_outputs)
        if (any_reads(LAST(program->passes).terms, output->target->buffer))
            return true;
    return false;
}

/* What a team's first thread does after the last sweep. */
static Stmt finish_row(const RowKernel *kernel, Buffers partials)
{
    Ctx *cx = kernel->builder->k.cx;
    const RowProgram *program = kernel->program;
    Stmt inits = program->point_outputs.count ? NULL : take_in_inits(kernel, &LAST(program->passes));
    Stmt outputs = SEQ(cx, inits, store_row_outputs(kernel, program->row_outputs));
    if (partials.count == 0)
        return guarded(cx, equal(cx, kernel->split, 0), outputs);
    Expr is_whole = kernel->teams->may_be_whole ? equal(cx, kernel->splits, 1) : boolean(cx, false);
    return if_else(cx, is_whole, outputs, store_row_outputs(kernel, partial_outputs(kernel, partials)));
}

/* Left to itself, ptxas saves registers by delaying loads, and even by spilling. */
static void allow_registers(Builder *b, const Teams *teams)
{
    if (b->k.target->vendor != VENDOR_NVIDIA)
        return;
    int wide_indices = b->k.sizes.count ? WIDE_INDEX_REGISTERS : 0;
    int registers = (int)min_i64(max_i64(INT64_C(2) * teams->registers, LEAST_REGISTER_LIMIT) + wide_indices,
                                 register_limit(b->k.target, teams->threads));
    want_resident_blocks(b, resident_blocks(b->k.target, teams->threads, registers, b->shared_top));
}

/* If not, as in a matrix of distances, memory does not limit how many threads there are. */
static bool reads_anew_for_each_row(const Variant *variant, const RowProgram *program)
{
    Expr main = main_load(space_of(variant->planner, variant->given, program), program);
    EACH (row, program->rows)
        if (!equals_int(row->extent, 1) && (!main || !uses_var(main, row->var)))
            return false;
    return true;
}

Stmt row_kernel(Variant *variant, const RowProgram *program, const Teams *teams, Buffers partials)
{
    Builder *b = start_variant_kernel(variant);
    Ctx *cx = b->k.cx;
    add_note(b, "settings", "%s", teams->settings);
    RowKernel kernel = {b, program, teams, .reuse = plan_reuse(b, program, teams->keeping)};
    place_threads(&kernel);
    Expr leads = equal(cx, kernel.team.rank, 0);
    Stmts body = {0};
    for (int i = 0; i < program->passes.count; i++) {
        bool is_last = i + 1 == sweep_count(program);
        PUSH(cx, &body, reduce_pass(&kernel, i, is_last ? leads : boolean(cx, true)));
        if (!is_last)
            PUSH(cx, &body, guarded(cx, kernel.has_rows, take_in_inits(&kernel, &program->passes.at[i])));
    }
    if (program->point_outputs.count) {
        PUSH(cx, &body, compute_row_values(&kernel, program->passes.count));
        PUSH(cx, &body, sweep_columns(&kernel, program->passes.count));
    }
    if (overwrites_terms(program))
        PUSH(cx, &body, barrier(cx));
    PUSH(cx, &body, guarded(cx, both(cx, kernel.has_rows, leads), finish_row(&kernel, partials)));
    allow_registers(b, teams);
    keep_loops(b);
    b->k.fits_one_grid = reads_anew_for_each_row(variant, program);
    return allocate_all(cx, kernel.workspaces, close_variant_kernel(variant, b, seq(cx, body)));
}
