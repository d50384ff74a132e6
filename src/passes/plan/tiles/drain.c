#include "passes/plan/tiles/drain.h"

#include "base/integer.h"

enum { MAX_LOADS_AHEAD = 4, SHORT_EPILOGUE = 64 /* nodes */ };

typedef struct {
    Expr sum, rounded;
    bool is_used_otherwise;
} SumUses;

static bool note_sum_use(Expr e, void *data)
{
    SumUses *uses = data;
    bool is_rounding = e->op == OP_CAST && e->args[0] == uses->sum && element_bytes(e->type) == 2;
    uses->is_used_otherwise |= e == uses->sum || (is_rounding && uses->rounded && uses->rounded != e);
    uses->rounded = is_rounding ? e : uses->rounded;
    return e->is_data && !is_rounding;
}

/* The same sink over a narrower `sum`, if that is rounded to one type before any other use. */
static Sink narrowed_sink(Ctx *cx, const Sink *sink)
{
    Exprs exprs = output_exprs(cx, sink->outputs);
    SumUses uses = {.sum = sink->sum};
    EACH (e, exprs)
        visit_expr(*e, note_sum_use, &uses);
    Sink result = *sink;
    if (uses.is_used_otherwise || !uses.rounded)
        return result;
    result.sum = new_data_var(cx, sink->sum->name, uses.rounded->type);
    EACH (e, exprs)
        *e = replace_expr(cx, *e, uses.rounded, result.sum);
    result.outputs = outputs_from(cx, exprs);
    return result;
}

static Exprs sink_loads(Ctx *cx, const Sink *sink)
{
    Exprs loads = {0};
    EACH (output, sink->outputs)
        collect_loads(cx, output->value, &loads);
    return loads;
}

double sink_bytes(Ctx *cx, const Sink *sink)
{
    double bytes = 0;
    EACH (output, sink->outputs)
        bytes += element_bytes(output->target->type);
    Exprs loads = sink_loads(cx, sink);
    EACH (load, loads)
        if (uses_any_var(*load, vars_of(cx, sink->space.axes[0])) &&
            uses_any_var(*load, vars_of(cx, sink->space.axes[1])))
            bytes += element_bytes((*load)->type);
    return bytes;
}

/* In each pass, every warp stages a chunk of its part. */
typedef struct {
    Builder *builder;
    Sink sink;
    const Drain *drain;
    const Corner *corner;
    int pieces[2], chunk[2], passes[2], extents[2]; /* the last of what is staged */
    int pitch, parts;
    Buffer buffer;
    Expr pass[2];
} Staging;

static void size_staging(Staging *s)
{
    const Accumulator *accumulator = s->drain->accumulator;
    const MatrixUnit *unit = accumulator->unit;
    int columns = s->sink.contiguous, rows = 1 - columns, bytes = element_bytes(s->sink.sum->type);
    /* The lanes that write at once are in several rows, which must start that far apart in the banks. */
    LayoutDigit lanes = unit->layouts[OPERAND_C].digits[0];
    int padding =
        (int)max_i64(lanes.axis == columns ? lanes.extent * lanes.stride * bytes % LINE_BYTES : 0, VECTOR_BYTES);
    s->pieces[0] = accumulator->pieces[0];
    s->pieces[1] = accumulator->pieces[1];
    for (;;) {
        for (int axis = 0; axis < 2; axis++) {
            s->passes[axis] = accumulator->pieces[axis] / s->pieces[axis];
            s->chunk[axis] = s->pieces[axis] * unit->extents[axis];
            s->extents[axis] = s->drain->warps[axis] * s->chunk[axis];
        }
        s->pitch = s->extents[columns] + padding / bytes;
        int axis = s->pieces[rows] % 2 ? columns : rows;
        if ((int64_t)s->extents[rows] * s->pitch * bytes <= s->drain->bytes || s->pieces[axis] % 2)
            return;
        s->pieces[axis] /= 2;
    }
}

static Expr staged_at(const Staging *s, Expr part, const Expr position[2], int lanes)
{
    Ctx *cx = s->builder->k.cx;
    int columns = s->sink.contiguous;
    Expr row = position[1 - columns];
    if (s->drain->group)
        row = add(cx, row, mul(cx, s->drain->group, (int64_t)s->parts * s->extents[1 - columns]));
    if (s->parts > 1)
        row = add(cx, row, mul(cx, part, s->extents[1 - columns]));
    return vector_at(cx, s->buffer, add(cx, mul(cx, row, s->pitch), position[columns]), lanes);
}

static void stage_piece(const Staging *s, Expr sums, const int piece[2], Stmts *stores)
{
    Ctx *cx = s->builder->k.cx;
    const MatrixUnit *unit = s->drain->accumulator->unit;
    Expr corner[2];
    for (int axis = 0; axis < 2; axis++)
        corner[axis] =
            add(cx, mul(cx, s->drain->warp[axis], s->chunk[axis]), (int64_t)piece[axis] * unit->extents[axis]);
    if (unit->is_opaque) {
        WmmaMatrix matrix = {staged_at(s, s->drain->part, corner, 1), index_constant(cx, s->pitch),
                             .contiguous_axis = s->sink.contiguous};
        PUSH(cx, stores, wmma_transfer(cx, unit->instruction, OPERAND_C, false, sums, &matrix));
        return;
    }
    const Layout *layout = &unit->layouts[OPERAND_C];
    int run = (int)min_i64(layout_run(layout, s->sink.contiguous), VECTOR_BYTES / element_bytes(s->buffer->type));
    for (int number = 0; number < sums->type.lanes; number += run) {
        Expr position[2];
        for (int axis = 0; axis < 2; axis++)
            position[axis] =
                add(cx, corner[axis], layout_coordinate(cx, layout, axis, index_constant(cx, number), s->drain->lane));
        PUSH(cx, stores, assign_element(cx, staged_at(s, s->drain->part, position, run), slice(cx, sums, number, run)));
    }
}

/* Registers cannot be indexed, so each pass has stores of its own. */
static Stmt stage_sums(const Staging *s, Expr pass)
{
    Ctx *cx = s->builder->k.cx;
    Stmt choice = NULL;
    for (int number = s->passes[0] * s->passes[1] - 1; number >= 0; number--) {
        Stmts stores = {0};
        for (int i = 0; i < s->pieces[0] * s->pieces[1]; i++) {
            const int piece[2] = {i / s->pieces[1], i % s->pieces[1]};
            stage_piece(s,
                        piece_sums(cx, s->drain->accumulator, number / s->passes[1] * s->pieces[0] + piece[0],
                                   number % s->passes[1] * s->pieces[1] + piece[1]),
                        piece, &stores);
        }
        choice = choice ? if_else(cx, equal(cx, pass, number), seq(cx, stores), choice) : seq(cx, stores);
    }
    return s->drain->is_writer ? guarded(cx, s->drain->is_writer, choice) : choice;
}

typedef struct {
    MatrixSpace space;
    int lanes;
    Buffer sums;
    FetchedOutputs outputs;
} RunOutputs;

static RunOutputs plan_run_outputs(const Staging *s, int most, int slots)
{
    Builder *b = s->builder;
    Ctx *cx = b->k.cx;
    const Sink *sink = &s->sink;
    Run run = split_runs(b, LAST(sink->space.axes[sink->contiguous]), most);
    RunOutputs result = {space_in_runs(cx, &sink->space, sink->contiguous, run), run.lanes,
                         .sums = new_registers(b, "run", sink->sum->type, run.lanes)};
    int mark = facts_mark(b->k.an);
    assume_iters(cx, b->k.an, space_iters(cx, &result.space));
    Exprs lanes = run_lanes(b, run, output_exprs(cx, sink->outputs));
    for (int i = 0; i < lanes.count; i++) {
        Expr sum = vector_from(cx, result.sums, i / (lanes.count / run.lanes), 1);
        lanes.at[i] = replace_var(cx, lanes.at[i], sink->sum, sum);
    }
    result.outputs = fetch_outputs(b, sink->outputs.count, lanes, slots);
    forget_since(b->k.an, mark);
    return result;
}

/* Gives what must come first, and what comes after those of all slots. */
static void send_run(const Staging *s, const RunOutputs *run, Expr number, int slot, Stmts *early, Stmts *late)
{
    Builder *b = s->builder;
    Ctx *cx = b->k.cx;
    int columns = s->sink.contiguous, runs_in_row = s->extents[columns] / run->lanes;
    Expr staged[2], position[2], inside[2];
    staged[columns] = mul(cx, floormod(cx, number, runs_in_row), run->lanes);
    staged[1 - columns] = floordiv(cx, number, runs_in_row);
    for (int axis = 0; axis < 2; axis++) {
        Expr chunk = add(cx, mul(cx, floordiv(cx, staged[axis], s->chunk[axis]), s->passes[axis]), s->pass[axis]);
        Expr in_tile = add(cx, mul(cx, chunk, s->chunk[axis]), floormod(cx, staged[axis], s->chunk[axis]));
        position[axis] = add(cx, s->corner->first[axis], s->passes[axis] > 1 ? in_tile : staged[axis]);
    }
    position[columns] = floordiv(cx, position[columns], run->lanes);
    Map place = place_in_space(b, &run->space, s->corner->batch, position, inside);
    map_put(cx, &place, run->outputs.fetch.slot, index_constant(cx, slot));
    Expr is_inside = both(cx, less(cx, staged[1 - columns], s->extents[1 - columns]), both(cx, inside[0], inside[1]));

    Stmts steps = {0};
    int lanes = (int)min_i64(run->lanes, VECTOR_BYTES / element_bytes(s->buffer->type));
    for (int first = 0; first < run->lanes; first += lanes) {
        Expr from = NULL;
        for (int part = 0; part < s->parts; part++) {
            Expr index = add(cx, element_index(staged_at(s, index_constant(cx, part), staged, 1)), first);
            from =
                from ? add(cx, from, vector_at(cx, s->buffer, index, lanes)) : vector_at(cx, s->buffer, index, lanes);
        }
        PUSH(cx, &steps, assign_element(cx, vector_from(cx, run->sums, first, lanes), from));
    }
    Stmt fetch = substitute_stmt(cx, issue_fetch(cx, &run->outputs.fetch, boolean(cx, true)), &place);
    if (has_buffer(footprint(cx, fetch).read, run->sums))
        PUSH(cx, &steps, fetch);
    else
        PUSH(cx, early, guarded(cx, is_inside, fetch));
    PUSH(cx, &steps, substitute_stmt(cx, run->outputs.stores, &place));
    PUSH(cx, late, guarded(cx, is_inside, seq(cx, steps)));
}

static bool is_short(const Sink *sink)
{
    int size = 0;
    EACH (output, sink->outputs)
        size += output->value->size;
    return size < SHORT_EPILOGUE;
}

static Stmt send_runs(const Staging *s, int most)
{
    Builder *b = s->builder;
    Ctx *cx = b->k.cx;
    const MatrixUnit *unit = s->drain->accumulator->unit;
    int lanes = unit->is_opaque ? b->k.target->warp_lanes : layout_count(&unit->layouts[OPERAND_C], HELD_BY_LANE);
    int threads = s->parts * s->drain->warps[0] * s->drain->warps[1] * lanes;
    int slots = sink_loads(cx, &s->sink).count && is_short(&s->sink) && most > 1 ? MAX_LOADS_AHEAD : 1;
    RunOutputs run = plan_run_outputs(s, most, slots);
    int64_t rounds = ceil_div((int64_t)s->extents[0] * s->extents[1] / run.lanes, threads);
    slots = (int)gcd_i64(slots, rounds);

    Iter round = new_iter(cx, "round", index_constant(cx, rounds / slots));
    int mark = facts_mark(b->k.an);
    assume_iter(cx, b->k.an, round);
    Stmts early = {0}, late = {0};
    for (int slot = 0; slot < slots; slot++) {
        Expr number = add(cx, mul(cx, add(cx, mul(cx, round.var, slots), slot), threads), s->drain->thread);
        send_run(s, &run, number, slot, &early, &late);
    }
    forget_since(b->k.an, mark);
    return for_loop(cx, LOOP_SERIAL, round.var, round.extent, SEQ(cx, seq(cx, early), seq(cx, late)));
}

static bool writes_view(const Staging *s)
{
    EACH (output, s->sink.outputs)
        if (is_view(&s->builder->k, output->target->buffer))
            return true;
    return false;
}

/* The epilogue is small, so it chooses for itself whether it may use vectors, and the main loop is compiled once. */
static Stmt send_staged(const Staging *s)
{
    Builder *b = s->builder;
    Ctx *cx = b->k.cx;
    int narrowest = VECTOR_BYTES;
    EACH (output, s->sink.outputs)
        narrowest = (int)min_i64(narrowest, element_bytes(output->target->type));
    /* With many parts, reading them is most of the work, and more threads should share it. */
    narrowest = s->parts > 1 ? (int)max_i64(narrowest, element_bytes(s->sink.sum->type)) : narrowest;
    int most = (int)gcd_i64(VECTOR_BYTES / narrowest, s->chunk[s->sink.contiguous]);

    Kernel outer = b->k;
    bool had_guard = b->has_guard;
    int mark = facts_mark(b->k.an);
    b->k.trust = TRUST_WISHES;
    b->k.wished_divisors = (Map){0};
    b->k.alignments = NEW(cx, Map);
    Stmt result = send_runs(s, most);
    forget_since(b->k.an, mark);
    if (b->k.wished_divisors.entries.count || writes_view(s)) {
        Expr is_aligned = take_assumptions(b);
        b->k.trust = TRUST_NOTHING;
        result = if_else(cx, is_aligned, result, send_runs(s, 1));
    }
    require_alignments(&outer, &b->k);
    b->k = outer;
    b->has_guard = had_guard;
    return result;
}

Stmt drain_tile(Builder *b, const Sink *sink, const Drain *drain, const Corner *corner)
{
    Ctx *cx = b->k.cx;
    bool stays_wide = drain->accumulator->unit->is_opaque || drain->parts > 1;
    Staging s = {b, stays_wide ? *sink : narrowed_sink(cx, sink), drain, corner,
                 .parts = (int)max_i64(drain->parts, 1)};
    size_staging(&s);
    int64_t rows = max_i64(drain->groups, 1) * s.parts * s.extents[1 - sink->contiguous];
    s.buffer = new_shared(b, "staged", s.sink.sum->type, rows * s.pitch, LINE_BYTES);
    Iter pass = new_iter(cx, "pass", index_constant(cx, (int64_t)s.passes[0] * s.passes[1]));
    s.pass[0] = floordiv(cx, pass.var, s.passes[1]);
    s.pass[1] = floormod(cx, pass.var, s.passes[1]);
    int mark = facts_mark(b->k.an);
    assume_iter(cx, b->k.an, pass);
    Stmt body = SEQ(cx, drain->barrier, stage_sums(&s, pass.var), drain->barrier, send_staged(&s));
    forget_since(b->k.an, mark);
    /* In a loop, all sums keep their registers to the end, and AMD's back end adds selects and spills to that. */
    bool unrolls = b->k.target->vendor == VENDOR_AMD && (is_short(&s.sink) || equals_int(pass.extent, 2));
    return for_loop(cx, unrolls ? LOOP_UNROLLED : LOOP_SERIAL, pass.var, pass.extent, body);
}
