#include "passes/plan/contraction/skinny.h"

#include "passes/lower/pack.h"
#include "passes/plan/run_order.h"
#include "passes/plan/tiles/drain.h"
#include "passes/plan/tiles/predicated.h"

#include <math.h>

/* One factor, as a lane sees it. */
typedef struct {
    MatrixRun patch;
    int lanes[2], counts[2]; /* a patch's extents, and how many a step takes along each axis */
    Exprs rows;              /* of the patches, in their own units */
    bool needs_mask;         /* what its empty registers give is not harmless */
    Fragments fragments;
} LaneFactor;

typedef struct {
    Builder *builder;
    const Skinny *skinny;
    Assignment work;
    int depth, distance;
    Expr lane, part;
    Expr first_k; /* the lane's, in a step */
    LaneFactor factors[2];
    ScaledSums scaled;
} SkinnyKernel;

static int warp_extent(const Skinny *skinny, int side)
{
    return skinny->shares[side].rows * unit_spread(skinny->unit, side, HELD_BY_LANE, ALONG_OUTER);
}

static int warp_depth(const Skinny *skinny)
{
    return skinny->run * unit_spread(skinny->unit, OPERAND_A, HELD_BY_LANE, ALONG_K);
}

void skinny_extents(const Skinny *skinny, int tile[2], int *depth)
{
    tile[WEIGHTS] = skinny->warps[ALONG_OUTER] * warp_extent(skinny, WEIGHTS);
    tile[ACTIVATIONS] = warp_extent(skinny, ACTIVATIONS);
    *depth = skinny->warps[ALONG_K] * warp_depth(skinny);
}

static Expr as_zero(Rewriter *rw, Expr e)
{
    return e->op == OP_LOAD && is_private(e->buffer) ? constant(rw->cx, e->type, 0) : rewrite_operands(rw, e);
}

/* Past the end of k the activations must be 0, and the weights finite. */
static bool is_harmless_when_empty(Ctx *cx, const Fetch *fetch, int side)
{
    Rewriter rw = {cx, .expr = as_zero};
    EACH (value, fetch->values) {
        Expr empty = rewrite_expr(&rw, *value);
        double number = is_int(empty) ? (double)empty->integer : empty->op == OP_FLOAT ? empty->real : NAN;
        if (side == WEIGHTS ? !isfinite(number) : number != 0)
            return false;
    }
    return true;
}

/* Rows past the end repeat the last, since their sums go nowhere. */
static void plan_factor(SkinnyKernel *self, int side, const Matrix *matrix, Expr first_row)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    const Skinny *skinny = self->skinny;
    const LaneShare *share = &skinny->shares[side];
    LaneFactor *factor = &self->factors[side];
    const int wanted[2] = {share->rows, skinny->run};
    int patches = skinny->stages;
    for (int axis = 0; axis < 2; axis++) {
        factor->lanes[axis] = split_runs(b, LAST(matrix->space.axes[axis]), share->patch[axis]).lanes;
        factor->counts[axis] = wanted[axis] / factor->lanes[axis];
        patches *= factor->counts[axis];
    }
    factor->patch = plan_matrix_patch(b, matrix, factor->lanes, patches);
    factor->needs_mask = !is_harmless_when_empty(cx, &factor->patch.fetch, side);
    factor->fragments = new_fragments(b, skinny->unit, side, piece_count(skinny, side));

    Expr own = rank_in_spread(cx, skinny->unit, side, HELD_BY_LANE, ALONG_OUTER, self->lane);
    Expr first = add(cx, first_row, mul(cx, own, share->has_neighbours ? share->rows : 1));
    int step = share->has_neighbours ? 1 : unit_spread(skinny->unit, side, HELD_BY_LANE, ALONG_OUTER);
    for (int i = 0; i < factor->counts[ALONG_OUTER]; i++) {
        Expr row = add(cx, floordiv(cx, first, factor->lanes[ALONG_OUTER]), (int64_t)i * step);
        PUSH(cx, &factor->rows, clamped_position(b, row, volume(cx, factor->patch.space.axes[ALONG_OUTER])));
    }
}

static Expr step_start(const SkinnyKernel *self, Expr number)
{
    Ctx *cx = self->builder->k.cx;
    return mul(cx, add(cx, self->work.first_step, number), self->depth);
}

static Map place_patch(const SkinnyKernel *self, const LaneFactor *factor, Expr number, int stage, int patch,
                       Expr *is_inside)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    const int *counts = factor->counts;
    Expr first = floordiv(cx, add(cx, step_start(self, number), self->first_k), factor->lanes[ALONG_K]), inside[2];
    const Expr position[2] = {factor->rows.at[patch / counts[ALONG_K]], add(cx, first, patch % counts[ALONG_K])};
    Map place = place_in_space(b, &factor->patch.space, self->work.batch, position, inside);
    map_put(cx, &place, factor->patch.fetch.slot, index_constant(cx, (int64_t)stage * counts[0] * counts[1] + patch));
    *is_inside = inside[ALONG_K];
    return place;
}

static Expr scale_run(const SkinnyKernel *self, Expr number)
{
    Ctx *cx = self->builder->k.cx;
    return add(cx, floordiv(cx, step_start(self, number), warp_depth(self->skinny)), self->part);
}

/* Whether the block has this step. The analyzer then takes it that it has. */
static Expr assume_step(const SkinnyKernel *self, Expr number)
{
    Analyzer *an = self->builder->k.an;
    Expr exists = simplify(an, less(self->builder->k.cx, number, self->work.steps));
    if (!is_int(exists))
        assume(an, exists);
    return exists;
}

static Stmt load_step(SkinnyKernel *self, Expr number, int stage)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    int mark = facts_mark(b->k.an);
    Expr exists = assume_step(self, number);
    /* After a branch, a chip with buffer loads would wait for all that is in flight. */
    bool may_branch = !target_has(b->k.target, CAP_BUFFER_LOADS);
    if (!may_branch)
        forget_since(b->k.an, mark);
    Expr is_wanted = may_branch ? boolean(cx, true) : exists;
    Stmts loads = {0};
    for (LaneFactor *factor = self->factors; factor != self->factors + 2 && !equals_int(exists, 0); factor++) {
        for (int patch = 0; patch < factor->counts[0] * factor->counts[1]; patch++) {
            Expr is_inside = NULL;
            Map place = place_patch(self, factor, number, stage, patch, &is_inside);
            Predicated issued = issue_predicated(b, &factor->patch, &place, both(cx, is_wanted, is_inside));
            factor->needs_mask |= issued.leaves_junk;
            PUSH(cx, &loads, issued.issue);
        }
    }
    if (!equals_int(exists, 0))
        PUSH(cx, &loads, load_scales(&self->scaled, scale_run(self, number), stage, is_wanted));
    forget_since(b->k.an, mark);
    return SEQ(cx, guarded(cx, may_branch ? exists : boolean(cx, true), seq(cx, loads)), keep_order(&b->k));
}

/* For each of the lane's rows in turn, the vectors of its run. */
static Exprs factor_vectors(const SkinnyKernel *self, int side, Expr number, int stage)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    const LaneFactor *factor = &self->factors[side];
    const int *lanes = factor->lanes, *counts = factor->counts;
    int run = self->skinny->run, rows = self->skinny->shares[side].rows;
    Expr *scalars = NEW_ARRAY(cx, Expr, (size_t)rows * run);
    for (int patch = 0; patch < counts[0] * counts[1]; patch++) {
        Expr is_inside = NULL;
        Map place = place_patch(self, factor, number, stage, patch, &is_inside);
        Exprs values = substitute_all(cx, factor->patch.fetch.values, &place);
        for (int i = 0; i < values.count; i++) {
            int row = patch / counts[ALONG_K] * lanes[ALONG_OUTER] + i / lanes[ALONG_K];
            Expr value = cast(cx, self->skinny->unit->types[side], values.at[i]);
            scalars[row * run + patch % counts[ALONG_K] * lanes[ALONG_K] + i % lanes[ALONG_K]] =
                factor->needs_mask ? zero_unless(cx, is_inside, value) : value;
        }
    }
    return pack_in_order(&b->k, (Exprs){scalars, rows * run, 0}, self->distance,
                         unit_spread(self->skinny->unit, side, HELD_BY_REGISTER, ALONG_K));
}

static Stmt fill_fragments(const SkinnyKernel *self, int side, Exprs vectors, int instruction)
{
    Ctx *cx = self->builder->k.cx;
    const MatrixUnit *unit = self->skinny->unit;
    const Fragments *fragments = &self->factors[side].fragments;
    int each = unit->registers[side], rows = unit_spread(unit, side, HELD_BY_REGISTER, ALONG_OUTER);
    int run = layout_run(&unit->layouts[side], ALONG_K), in_row = vectors.count / self->skinny->shares[side].rows;
    Stmts fills = {0};
    for (int piece = 0; piece < fragments->pieces; piece++) {
        Exprs parts = {0};
        for (int first = 0; first < each; first += run) {
            int ranks[2];
            for (int axis = 0; axis < 2; axis++)
                ranks[axis] =
                    (int)rank_in_spread(cx, unit, side, HELD_BY_REGISTER, axis, index_constant(cx, first))->integer;
            Expr vector = vectors.at[(piece * rows + ranks[ALONG_OUTER]) * in_row + instruction];
            PUSH(cx, &parts, slice(cx, vector, ranks[ALONG_K], run));
        }
        PUSH(cx, &fills,
             assign_element(cx, vector_from(cx, fragments->registers, (int64_t)piece * each, each),
                            join_lanes(cx, parts)));
    }
    return seq(cx, fills);
}

static Stmt multiply_step(const SkinnyKernel *self, Expr number, int stage)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    int mark = facts_mark(b->k.an);
    Expr exists = assume_step(self, number);
    const Exprs vectors[2] = {factor_vectors(self, 0, number, stage), factor_vectors(self, 1, number, stage)};
    Stmts steps = {0};
    for (int i = 0; i < vectors[0].count / self->skinny->shares[0].rows; i++) {
        for (int side = 0; side < 2; side++)
            PUSH(cx, &steps, fill_fragments(self, side, vectors[side], i));
        PUSH(cx, &steps,
             multiply_fragments(cx, &self->scaled.partial, self->factors[0].fragments, self->factors[1].fragments));
    }
    PUSH(cx, &steps, apply_scales(&self->scaled, scale_run(self, number), stage));
    forget_since(b->k.an, mark);
    return SEQ(cx, guarded(cx, stage ? exists : boolean(cx, true), seq(cx, steps)), keep_order(&b->k));
}

/* Each stage's registers are loaded again as soon as they have been used. */
static Stmt stream_weights(SkinnyKernel *self)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    int stages = self->skinny->stages;
    Stmts before = {0}, reloads = {0}, body = {0};
    for (int stage = 0; stage < stages; stage++)
        PUSH(cx, &before, load_step(self, index_constant(cx, stage), stage));
    Iter round = new_iter(cx, "round", simplify(b->k.an, ceil_quotient(cx, self->work.steps, stages)));
    Expr first = mul(cx, round.var, stages);
    int mark = facts_mark(b->k.an);
    assume_iter(cx, b->k.an, round);
    for (int stage = 0; stage < stages; stage++)
        PUSH(cx, &reloads, load_step(self, add(cx, first, stages + stage), stage));
    for (int stage = 0; stage < stages; stage++)
        PUSH(cx, &body, SEQ(cx, multiply_step(self, add(cx, first, stage), stage), reloads.at[stage]));
    forget_since(b->k.an, mark);
    return guarded(cx, less(cx, 0, self->work.steps),
                   SEQ(cx, seq(cx, before), for_loop(cx, LOOP_SERIAL, round.var, round.extent, seq(cx, body))));
}

/* Of all the warp's sums, as though they were one piece. */
static Layout sums_layout(const SkinnyKernel *self)
{
    const MatrixUnit *unit = self->skinny->unit;
    const LaneShare *share = &self->skinny->shares[WEIGHTS];
    Layout layout = warp_layout(self->builder->k.cx, &self->scaled.partial);
    int across = unit_spread(unit, OPERAND_A, HELD_BY_LANE, ALONG_OUTER);
    for (int i = 0; share->has_neighbours && i < MAX_LAYOUT_DIGITS; i++) {
        LayoutDigit *digit = &layout.digits[i];
        if (digit->axis == ALONG_M)
            digit->stride = digit->stride < across ? digit->stride * share->rows : digit->stride / across;
    }
    return layout;
}

/* Without matrix units, the lanes that took different k have yet to add their sums up. */
static Stmt join_groups(const SkinnyKernel *self, Buffer sums)
{
    Ctx *cx = self->builder->k.cx;
    const MatrixUnit *unit = self->skinny->unit;
    Stmts steps = {0};
    for (int bit = 1; !unit->instruction && bit < self->builder->k.target->warp_lanes; bit *= 2) {
        if (equals_int(rank_in_spread(cx, unit, OPERAND_A, HELD_BY_LANE, ALONG_K, index_constant(cx, bit)), 0))
            continue;
        for (int64_t i = 0; i < sums->shape.at[0]->integer; i++) {
            Expr sum = vector_from(cx, sums, i, 1);
            Expr other = shuffle_xor(cx, sum, constant(cx, TYPE(I32), bit), constant(cx, TYPE(U32), UINT32_MAX));
            PUSH(cx, &steps, assign_element(cx, sum, add(cx, sum, other)));
        }
    }
    return seq(cx, steps);
}

static Exprs register_places(Ctx *cx, const Layout *layout)
{
    Exprs places = {0};
    for (int i = 0; i < layout_count(layout, HELD_BY_REGISTER); i++) {
        int64_t row = layout_at(cx, layout, ALONG_M, i, 0), column = layout_at(cx, layout, ALONG_N, i, 0);
        PUSH(cx, &places, index_constant(cx, row * layout_extent(layout, ALONG_N) + column));
    }
    return places;
}

/* Renumbers the registers so that those which hold neighbours along the axis follow one another. */
static Stmt order_sums(Builder *b, Layout *layout, int axis, Buffer *sums)
{
    Ctx *cx = b->k.cx;
    Exprs before = register_places(cx, layout);
    for (LayoutDigit *early = layout->digits; early->extent; early++)
        for (LayoutDigit *late = early + 1; late->extent; late++) {
            LayoutDigit held = *early;
            if (held.holder == HELD_BY_REGISTER && late->holder == HELD_BY_REGISTER && late->axis == axis &&
                (held.axis != axis || late->stride < held.stride)) {
                *early = *late;
                *late = held;
            }
        }
    Exprs after = register_places(cx, layout), moved = {0};
    EACH (place, after)
        PUSH(cx, &moved, vector_from(cx, *sums, find_expr(before, *place), 1));
    *sums = new_registers(b, "ordered_sums", (*sums)->type, after.count);
    return assign_element(cx, vector_from(cx, *sums, 0, after.count), concat(cx, moved));
}

static Stmt drain_sums(const SkinnyKernel *self, const Sink *sink, Expr warp, const Corner *corner)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    const Skinny *skinny = self->skinny;
    MatrixUnit whole = *skinny->unit;
    whole.layouts[OPERAND_C] = sums_layout(self);
    whole.registers[OPERAND_C] = layout_count(&whole.layouts[OPERAND_C], HELD_BY_REGISTER);
    for (int side = 0; side < 2; side++)
        whole.extents[side] = warp_extent(skinny, side);
    Accumulator sums = {&whole, {1, 1}, .sums = self->scaled.whole.sums};
    Stmt settle = SEQ(cx, settle_sums(cx, &self->scaled.partial), join_groups(self, sums.sums));
    Stmt reorder = order_sums(b, &whole.layouts[OPERAND_C], sink->contiguous, &sums.sums);
    Expr group = rank_in_spread(cx, skinny->unit, OPERAND_A, HELD_BY_LANE, ALONG_K, self->lane);
    Drain drain = {&sums,
                   {skinny->warps[ALONG_OUTER], 1},
                   {warp, index_constant(cx, 0)},
                   self->lane,
                   b->k.index[AXIS_THREAD_X],
                   barrier(cx),
                   .parts = skinny->warps[ALONG_K],
                   .part = self->part,
                   .is_writer = skinny->unit->instruction ? NULL : equal(cx, group, 0)};
    return SEQ(cx, settle, reorder, drain_tile(b, sink, &drain, corner));
}

Stmt build_skinny_kernel(Builder *b, const Contraction *c, const void *parameters)
{
    Ctx *cx = b->k.cx;
    const Skinny *skinny = parameters;
    const MatrixUnit *unit = skinny->unit;
    int lanes = b->k.target->warp_lanes, tile[2];
    SkinnyKernel self = {b, .skinny = skinny};
    skinny_extents(skinny, tile, &self.depth);
    Expr block = launch_along(b, AXIS_BLOCK_X, assignment_count(b, c, tile));
    Expr thread =
        launch_along(b, AXIS_THREAD_X, index_constant(cx, (int64_t)skinny->warps[0] * skinny->warps[1] * lanes));
    want_resident_blocks(b, skinny->resident);
    self.work = assign_tile(b, c, tile, self.depth, skinny->resident * b->k.target->hardware.processors, block);
    self.lane = floormod(cx, thread, lanes);
    self.part = floormod(cx, floordiv(cx, thread, lanes), skinny->warps[ALONG_K]);
    self.first_k = add(cx, mul(cx, self.part, warp_depth(skinny)),
                       mul(cx, rank_in_spread(cx, unit, OPERAND_A, HELD_BY_LANE, ALONG_K, self.lane), skinny->run));

    Expr warp = floordiv(cx, thread, (int64_t)lanes * skinny->warps[ALONG_K]);
    Corner corner = {self.work.sink_batch, {mul(cx, self.work.tile[0], tile[0]), mul(cx, self.work.tile[1], tile[1])}};
    Corner own = {self.work.batch,
                  {add(cx, corner.first[0], mul(cx, warp, warp_extent(skinny, WEIGHTS))), corner.first[1]}};
    for (int side = 0; side < 2; side++)
        plan_factor(&self, side, &c->factors[side], own.first[side]);
    const MatrixRun *patch = &self.factors[WEIGHTS].patch;
    self.distance = cheapest_order(&b->k, patch->fetch.values, patch->run.lanes,
                                   unit_spread(unit, OPERAND_A, HELD_BY_REGISTER, ALONG_K))
                        .distance;
    self.scaled = new_scaled_sums(b, &c->scales, unit,
                                  (int[]){self.factors[0].fragments.pieces, self.factors[1].fragments.pieces});
    Layout layout = sums_layout(&self);
    aim_scales(&self.scaled, &layout, &own, self.lane, warp_depth(skinny), skinny->stages);
    Stmt products = stream_weights(&self);
    return SEQ(cx, clear_scaled_sums(&self.scaled), products, drain_sums(&self, &c->sink, warp, &corner));
}
