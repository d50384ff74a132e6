#include "passes/plan/stream/sweep.h"

#include "base/integer.h"
#include "passes/analysis/reducer.h"
#include "passes/lower/pack.h"
#include "passes/lower/unpack.h"
#include "passes/plan/run_order.h"

static void add_lane(Ctx *cx, Stretch *stretch, Expr var, Expr value)
{
    Map lane = {0};
    map_put(cx, &lane, var, value);
    PUSH(cx, &stretch->lanes, lane);
}

static Stretch in_runs(Builder *b, Iters columns, int lanes, int slots)
{
    Ctx *cx = b->k.cx;
    Run run = split_runs(b, LAST(columns), lanes);
    Stretch stretch = {copy_iters(cx, columns), .slots = slots};
    LAST(stretch.runs) = run.runs;
    for (int lane = 0; lane < run.lanes; lane++)
        add_lane(cx, &stretch, run.whole.var, add(cx, mul(cx, run.runs.var, run.lanes), lane));
    return stretch;
}

static Stretch as_one_run(Ctx *cx, Iters columns)
{
    Stretch stretch = {.slots = 1};
    for (int64_t point = 0; point < volume(cx, columns)->integer; point++) {
        Map lane = {0};
        place_iters(cx, columns, index_constant(cx, point), &lane);
        PUSH(cx, &stretch.lanes, lane);
    }
    return stretch;
}

/* The row's start cancels in the index of a run's column, which leaves a plain multiple of the lanes. */
static void add_edged_stretches(RowKernel *kernel)
{
    Builder *b = kernel->builder;
    Ctx *cx = b->k.cx;
    const Teams *t = kernel->teams;
    Iter column = LAST(kernel->program->columns);
    int lanes = t->column_lanes;
    Expr start = substitute(cx, index_at_start(&b->k, t->edged, column), &kernel->rows[0]);
    Expr first = mul(cx, name_index(b, "first_vector", ceil_quotient(cx, start, lanes)), lanes);
    Expr head = name_index(b, "head", floormod(cx, sub(cx, 0, start), lanes));
    Iter runs =
        new_iter(cx, "run", name_index(b, "runs", floordiv(cx, maximum(cx, sub(cx, column.extent, head), 0), lanes)));
    Stretch middle = {.slots = t->slots}, edges = {.slots = 1, .is_late = true};
    PUSH(cx, &middle.runs, runs);
    for (int lane = 0; lane < lanes; lane++)
        add_lane(cx, &middle, column.var, add(cx, sub(cx, first, start), add(cx, mul(cx, runs.var, lanes), lane)));

    Expr covered = mul(cx, runs.extent, lanes), most = index_constant(cx, 2 * lanes - 2);
    Iter edge = new_iter(cx, "edge", name_index(b, "edges", minimum(cx, sub(cx, column.extent, covered), most)));
    PUSH(cx, &edges.runs, edge);
    add_lane(cx, &edges, column.var,
             add(cx, edge.var, mul(cx, covered, cast(cx, TYPE(I64), less_equal(cx, head, edge.var)))));
    edges.slots = t->home == HOME_NONE ? 1 : (int)ceil_div(most->integer, t->team->integer);
    PUSH(cx, &kernel->stretches, middle);
    PUSH(cx, &kernel->stretches, edges);
}

static Stretches stretches_of(RowKernel *kernel, const RowPass *pass)
{
    Builder *b = kernel->builder;
    Ctx *cx = b->k.cx;
    const Teams *t = kernel->teams;
    if (pass && pass->is_finisher) {
        Stretch stretch = in_runs(b, pass->columns, 1, 1);
        return (Stretches){ctx_copy(cx, &stretch, 1, sizeof stretch), 1, 0};
    }
    if (kernel->stretches.count)
        return kernel->stretches;
    Iters columns = kernel->program->columns;
    if (t->edged)
        add_edged_stretches(kernel);
    else
        PUSH(cx, &kernel->stretches,
             t->takes_all ? as_one_run(cx, columns) : in_runs(b, columns, t->column_lanes, t->slots));
    EACH (stretch, kernel->stretches)
        stretch->is_split = (t->splits || t->cluster > 1) && !stretch->is_late;
    return kernel->stretches;
}

/* What a thread does with one run. */
typedef struct {
    RowKernel *kernel;
    Stretch *stretch;
    int sweep;
    int points;
    Expr slot, trip;
    Expr trips;
    bool uses_shared;
    bool is_in_order; /* the thread takes its columns from first to last */
} Visit;

/* Points are in the order of memory. */
static int row_of(const Visit *v, int point)
{
    return v->kernel->teams->is_across ? point % v->kernel->teams->row_lanes : point / v->stretch->lanes.count;
}

static int column_of(const Visit *v, int point)
{
    return v->kernel->teams->is_across ? point / v->kernel->teams->row_lanes : point % v->stretch->lanes.count;
}

static Expr held_registers(const Visit *v, const Held *held, int first, int lanes)
{
    Builder *b = v->kernel->builder;
    Ctx *cx = b->k.cx;
    if (!map_get(&v->stretch->registers, held->var))
        map_put(cx, &v->stretch->registers, held->var,
                new_registers(b, "kept", held->var->type, (int64_t)v->stretch->slots * v->points));
    return vector_at(cx, map_get(&v->stretch->registers, held->var), add(cx, mul(cx, v->slot, v->points), first),
                     lanes);
}

/* A thread reads only what it has put there itself, so this needs no barrier. */
static Stmt move_held(const Visit *v, const Held *held, bool is_to_shared)
{
    Builder *b = v->kernel->builder;
    Ctx *cx = b->k.cx;
    int threads = v->kernel->teams->threads;
    int lanes = (int)gcd_i64(v->points, VECTOR_BYTES / element_bytes(held->var->type));
    int64_t run = (int64_t)v->points * threads;
    if (!map_get(&v->stretch->shared, held->var))
        map_put(cx, &v->stretch->shared, held->var,
                new_shared(b, "kept", held->var->type, v->trips->integer * v->stretch->slots * run, VECTOR_BYTES));
    Expr start = add(cx, mul(cx, add(cx, mul(cx, v->trip, v->stretch->slots), v->slot), run),
                     mul(cx, b->k.index[AXIS_THREAD_X], lanes));
    Stmts moves = {0};
    for (int first = 0; first < v->points; first += lanes) {
        Expr shared =
            vector_at(cx, map_get(&v->stretch->shared, held->var), add(cx, start, (int64_t)first * threads), lanes);
        Expr registers = held_registers(v, held, first, lanes);
        PUSH(cx, &moves, is_to_shared ? assign_element(cx, shared, registers) : assign_element(cx, registers, shared));
    }
    return seq(cx, moves);
}

/* The expressions at each point in turn. */
static Exprs at_points(const Visit *v, Exprs exprs)
{
    Kernel *k = &v->kernel->builder->k;
    Exprs all = {0};
    for (int point = 0; point < v->points; point++) {
        Map place = {0};
        map_put_all(k->cx, &place, &v->kernel->rows[row_of(v, point)]);
        map_put_all(k->cx, &place, &v->stretch->lanes.at[column_of(v, point)]);
        EACH (held, v->kernel->reuse.per_point)
            map_put(k->cx, &place, held->var, held_registers(v, held, point, 1));
        EACH (e, exprs)
            PUSH(k->cx, &all, simplify(k->an, substitute(k->cx, *e, &place)));
    }
    return all;
}

/* Expression `which` of the `count` at each point. */
static Exprs across_points(Ctx *cx, Exprs values, int which, int count)
{
    Exprs lanes = {0};
    for (int i = which; i < values.count; i += count)
        PUSH(cx, &lanes, values.at[i]);
    return lanes;
}

static void name_packed(Kernel *k, Exprs lanes, Stmts *packs)
{
    Ctx *cx = k->cx;
    int distance = cheapest_order(k, lanes, lanes.count, lanes.count).distance;
    Expr packed = pack_in_order(k, lanes, distance, lanes.count).at[0], var = new_data_var(cx, "terms", packed->type);
    PUSH(cx, packs, let(cx, var, packed, nothing(cx)));
    for (int place = 0; place < lanes.count; place++)
        lanes.at[reordered(var->type, distance, place)] = slice(cx, var, place, 1);
}

/* Takes the parts of the points' terms that are cheaper as vectors from variables, which `packs` binds: quantized
 * numbers, and arithmetic on 16-bit floats, which both vendors do in pairs. */
static void pack_parts(Kernel *k, Exprs lanes, Stmts *packs)
{
    if (lanes.count < 2)
        return;
    Expr first = lanes.at[0];
    bool is_arithmetic = first->op == OP_ADD || first->op == OP_SUB || first->op == OP_MUL;
    if (are_same(lanes) || !is_float(first->type) || first->op == OP_LOAD)
        return;
    if (element_bytes(first->type) == 2 || unpack_lanes(k, lanes)) {
        name_packed(k, lanes, packs);
        return;
    }
    for (int i = 0; (is_arithmetic || first->op == OP_CAST) && are_alike(lanes) && i < first->count; i++) {
        Exprs operands = operands_at(k->cx, lanes, i);
        pack_parts(k, operands, packs);
        for (int point = 0; point < lanes.count; point++) {
            Exprs own = exprs_from(k->cx, lanes.at[point]->args, first->count);
            own.at[i] = operands.at[point];
            lanes.at[point] = with_operands(k->cx, lanes.at[point], own.at);
        }
    }
}

/* `values` ends, at each point, with the terms. */
static Stmt take_in_terms(const Visit *v, const RowPass *pass, Exprs values)
{
    Kernel *k = &v->kernel->builder->k;
    Ctx *cx = k->cx;
    int count = values.count / v->points, first = count - pass->terms.count;
    Stmts packs = {0}, steps = {0};
    for (int i = first; i < count; i++) {
        Exprs terms = across_points(cx, values, i, count);
        pack_parts(k, terms, &packs);
        for (int point = 0; point < terms.count; point++)
            values.at[point * count + i] = terms.at[point];
    }
    Reducer reducer = reducer_of_terms(v->kernel->builder->planner, pass, v->is_in_order);
    for (int point = 0; point < v->points; point++) {
        Exprs totals = substitute_all(cx, pass->results, &v->kernel->rows[row_of(v, point)]);
        Exprs terms = {values.at + (ptrdiff_t)point * count + first, pass->terms.count, 0};
        PUSH(cx, &steps, store_combined(cx, &reducer, totals, totals, terms));
    }
    return wrapped_in(cx, packs, seq(cx, steps));
}

static FetchedOutputs reduce_run(const Visit *v, const RowPass *pass, Exprs work)
{
    Builder *b = v->kernel->builder;
    Ctx *cx = b->k.cx;
    Fetch fetch = plan_fetch(b, at_points(v, work), v->stretch->slots);
    Stmts steps = {0};
    int which = 0;
    EACH (held, v->kernel->reuse.per_point) {
        if (held->sweep != v->sweep)
            continue;
        Exprs lanes = across_points(cx, fetch.values, which++, work.count);
        PUSH(cx, &steps, assign_element(cx, held_registers(v, held, 0, v->points), pack_lanes(&b->k, lanes)));
        for (int i = 0; i < fetch.values.count; i++)
            if (i % work.count >= which && lanes.at[i / work.count]->is_data)
                fetch.values.at[i] = replace_expr(cx, fetch.values.at[i], lanes.at[i / work.count],
                                                  held_registers(v, held, i / work.count, 1));
        if (v->uses_shared)
            PUSH(cx, &steps, move_held(v, held, true));
    }
    PUSH(cx, &steps, take_in_terms(v, pass, fetch.values));
    return (FetchedOutputs){fetch, seq(cx, steps)};
}

/* One trip: all of its loads, and then the work on each run. */
static Stmt make_trip(const Visit *v, const RowPass *pass, Expr trip_number)
{
    RowKernel *kernel = v->kernel;
    Builder *b = kernel->builder;
    Ctx *cx = b->k.cx;
    Exprs work = sweep_work(cx, &kernel->reuse, v->sweep);
    int mark = facts_mark(b->k.an);
    assume(b->k.an, kernel->row_facts);
    assume_iters(cx, b->k.an, v->stretch->runs);
    FetchedOutputs run = pass ? reduce_run(v, pass, work)
                              : fetch_outputs(b, work.count / OUTPUT_EXPRS, at_points(v, work), v->stretch->slots);
    forget_since(b->k.an, mark);

    Stmts refills = {0};
    EACH (held, kernel->reuse.per_point)
        if (v->uses_shared && held->sweep < v->sweep && any_uses(work, held->var))
            PUSH(cx, &refills, move_held(v, held, false));
    Stmt before = replace_var_stmt(cx, seq(cx, refills), v->slot, run.fetch.slot);
    run.stores = replace_var_stmt(cx, run.stores, v->slot, run.fetch.slot);
    EACH (one, run.fetch.loads) {
        one->load = replace_var(cx, one->load, v->slot, run.fetch.slot);
        one->condition = replace_var(cx, one->condition, v->slot, run.fetch.slot);
    }
    Expr first = add(cx, mul(cx, mul(cx, trip_number, v->stretch->slots), kernel->team.size), kernel->team.rank);
    Slots slots = new_slots(b, v->stretch->runs, v->stretch->slots, kernel->team.size);
    return fill_slots(b, &slots, first, before, run);
}

static Expr count_trips(const RowKernel *kernel, const Stretch *stretch)
{
    Kernel *k = &kernel->builder->k;
    const Teams *t = kernel->teams;
    if (t->home == HOME_REGISTERS)
        return index_constant(k->cx, 1);
    Expr runs = volume(k->cx, stretch->runs);
    if (t->home == HOME_SHARED)
        runs = index_constant(k->cx, bounds(k->an, runs).high);
    return simplify(k->an,
                    ceil_quotient(k->cx, mul(k->cx, runs, kernel->team_count), (int64_t)t->threads * stretch->slots));
}

static Stmt sweep_stretch(RowKernel *kernel, Stretch *stretch, int sweep, const RowPass *pass)
{
    Ctx *cx = kernel->builder->k.cx;
    Visit v = {kernel,
               stretch,
               sweep,
               kernel->teams->row_lanes * stretch->lanes.count,
               new_index(cx, "slot"),
               index_constant(cx, 0),
               count_trips(kernel, stretch),
               false,
               !stretch->is_late};
    if (equals_int(volume(cx, stretch->runs), 0))
        return nothing(cx);
    Expr split = stretch->is_split ? kernel->split : v.trip,
         splits = stretch->is_split ? kernel->splits : index_constant(cx, 1);
    if (stretch->is_split && kernel->teams->cluster > 1)
        v.trips = ceil_quotient(cx, v.trips, kernel->teams->cluster);
    else if (stretch->is_split)
        v.trips = floordiv(cx, add(cx, sub(cx, v.trips, split), sub(cx, splits, 1)), splits);
    if (equals_int(v.trips, 1))
        return make_trip(&v, pass, split);
    v.trip = new_index(cx, "trip");
    assume(kernel->builder->k.an, less_equal(cx, 0, v.trip));
    v.uses_shared = kernel->teams->home == HOME_SHARED;
    /* Of a row that is read again, the cache is likeliest to hold what was read last. */
    bool turns_back = sweep % 2 && kernel->teams->home == HOME_NONE && !stretch->is_split;
    v.is_in_order &= !turns_back;
    Expr own = turns_back ? sub(cx, sub(cx, v.trips, 1), v.trip) : v.trip;
    /* The blocks of a row take turns. */
    return for_loop(cx, LOOP_SERIAL, v.trip, v.trips, make_trip(&v, pass, add(cx, mul(cx, own, splits), split)));
}

Stmt sweep_columns(RowKernel *kernel, int sweep)
{
    Ctx *cx = kernel->builder->k.cx;
    const RowPass *pass = sweep < kernel->program->passes.count ? &kernel->program->passes.at[sweep] : NULL;
    Stretches stretches = stretches_of(kernel, pass);
    Stmts parts = {0};
    EACH (stretch, stretches) {
        Expr has_work = stretch->is_late ? equal(cx, kernel->split, 0) : boolean(cx, true);
        /* Finding a position divides by the inner extents. */
        if (has_symbolic_digits(stretch->runs))
            has_work = both(cx, has_work, less(cx, 0, volume(cx, stretch->runs)));
        PUSH(cx, &parts, guarded(cx, has_work, sweep_stretch(kernel, stretch, sweep, pass)));
    }
    return guarded(cx, kernel->has_rows, seq(cx, parts));
}
