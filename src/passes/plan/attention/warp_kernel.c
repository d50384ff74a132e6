#include "passes/plan/attention/warp_kernel.h"

#include "base/integer.h"
#include "passes/plan/attention/softmax.h"
#include "passes/tile/tile.h"

typedef struct {
    Builder *builder;
    const Problem *problem;
    const WarpTiling *tiling;
    Expr thread, lane, warp, first_row; /* the warp's, in the tile */
    int threads, row_pieces;
    Share share;
    FeedRing ring;
    SharedTile queries, weights;
    VEC(Fragments) held; /* the queries, for each step along the depth */
    Accumulator sums[2];
    Softmax softmax;
    Layout order; /* of the keys in a tile of values */
} WarpKernel;

int depth_steps(const Problem *problem, const WarpTiling *tiling)
{
    return (int)ceil_div(problem->depth, tiling->units[OF_SCORES]->depth);
}

int width_pieces(const Problem *problem, const WarpTiling *tiling)
{
    return (int)ceil_div(problem->width, tiling->units[OF_MIXES]->extents[1 - tiling->row_axis]);
}

SharedTile warp_tile(const Problem *problem, const WarpTiling *tiling, TileKind kind)
{
    const MatrixUnit *unit = tiling->units[kind == VALUE_TILE || kind == WEIGHT_TILE];
    DType type = unit->types[OPERAND_A];
    int rows = tiling->blocking.rows, keys = tiling->blocking.keys;
    int depth = padded_head(type, depth_steps(problem, tiling) * unit->depth);
    int width = padded_head(type, width_pieces(problem, tiling) * unit->extents[1 - tiling->row_axis]);
    const int extents[][2] = {{keys, depth}, {width, keys}, {rows, depth}, {rows, keys}};
    bool is_in_ring = kind == KEY_TILE || kind == VALUE_TILE;
    return lay_out_tile(type, extents[kind], unit->contiguous[is_in_ring ? 1 - tiling->row_axis : tiling->row_axis],
                        is_in_ring ? tiling->stages : 1, true);
}

static Stmt multiply_sides(const WarpKernel *self, ProductKind kind, Fragments of_rows, Fragments other)
{
    bool is_turned = self->tiling->row_axis == ALONG_N;
    return multiply_fragments(self->builder->k.cx, &self->sums[kind], is_turned ? other : of_rows,
                              is_turned ? of_rows : other);
}

/* The warp's rows of the tile, at one step of the product. */
static Stmt load_rows(const WarpKernel *self, ProductKind kind, const SharedTile *tile, Expr step, Fragments *to)
{
    Builder *b = self->builder;
    const MatrixUnit *unit = self->tiling->units[kind];
    *to = new_fragments(b, unit, self->tiling->row_axis, self->row_pieces);
    return load_fragments(b, unit, self->tiling->row_axis, *to, tile, index_constant(b->k.cx, 0),
                          (Expr[]){self->first_row, mul(b->k.cx, step, unit->depth)}, self->lane);
}

/* Queries -------------------------------------------------------------------------------------------------------- */

static Stmt hold_queries(WarpKernel *self)
{
    Ctx *cx = self->builder->k.cx;
    Stmts loads = {0};
    for (int step = 0; self->tiling->holds_queries && step < depth_steps(self->problem, self->tiling); step++) {
        PUSH(cx, &self->held, (Fragments){0});
        PUSH(cx, &loads, load_rows(self, OF_SCORES, &self->queries, index_constant(cx, step), &LAST(self->held)));
    }
    return seq(cx, loads);
}

/* Unless they are staged, the first tile of keys is published with them. */
static Stmt bring_queries(WarpKernel *self)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    Feed feed = plan_feed(b, &self->problem->query, &self->queries, self->thread, self->threads);
    Expr zero = index_constant(cx, 0);
    Corner corner = {self->share.batch, {self->share.first_row, zero}};
    bool waits = feed.shape.is_async && (self->tiling->stages_queries || !self->ring.is_async);
    Stmt bring = SEQ(cx, feed_once(&feed, &corner), waits ? await_async_copies(cx, 0) : NULL);
    return self->tiling->stages_queries ? SEQ(cx, bring, barrier(cx), hold_queries(self), barrier(cx)) : bring;
}

/* Weights -------------------------------------------------------------------------------------------------------- */

/* How many of a step's weights a lane has computed itself. */
static int own_weights(const WarpKernel *self)
{
    return self->tiling->units[OF_MIXES]->depth >> __builtin_popcount((unsigned)self->softmax.row_lanes);
}

/* B wants a run of keys in each lane, and the sums have others there. Any order of the keys gives the same mix, so the
 * values are stored in the order in which the lanes have the weights. */
static void order_values(WarpKernel *self)
{
    Ctx *cx = self->builder->k.cx;
    const MatrixUnit *unit = self->tiling->units[OF_SCORES];
    Layout held = layout_repeated(cx, &unit->layouts[OPERAND_C], ALONG_M, self->sums[OF_SCORES].pieces[ALONG_M]);
    int lanes = self->softmax.row_lanes, number = 1;
    LayoutDigit *digit = self->order.digits;
    for (int place = 1; place < self->tiling->blocking.keys; place *= 2) {
        int lane = number == own_weights(self) ? lanes & -lanes : 0;
        int stride = layout_at(cx, &held, ALONG_M, lane ? 0 : number, lane);
        lanes -= lane;
        number *= lane ? 1 : 2;
        if (place > 1 && digit[-1].stride * digit[-1].extent == stride)
            digit[-1].extent *= 2;
        else
            *digit++ = (LayoutDigit){HELD_BY_REGISTER, 2, ALONG_K, stride};
    }
    self->ring.feeds[VALUE_TILE].order = &self->order;
}

/* Where both halves of a warp must hold all of a step's weights, each gets the other's. */
static Stmt store_with_other_half(const WarpKernel *self, Expr to, Expr own)
{
    Ctx *cx = self->builder->k.cx;
    Expr words = new_data_var(cx, "weights", with_lanes(TYPE(U32), own->type.lanes / 2));
    Expr is_low = less(cx, self->lane, self->softmax.row_lanes);
    Exprs halves[2] = {{0}, {0}}, swapped = {0};
    for (int i = 0; i < words->type.lanes; i++) {
        Expr word = slice(cx, words, i, 1), no = boolean(cx, false);
        Exprs operands =
            EXPRS(cx, word, word, constant(cx, TYPE(U32), 0x76543210), constant(cx, TYPE(U32), 0xfedcba98), no, no);
        PUSH(cx, &swapped, machine(cx, word->type, "llvm.amdgcn.permlanex16.i32", operands));
    }
    Expr others = new_data_var(cx, "others", words->type);
    for (int i = 0; i < 2 * words->type.lanes; i++) {
        Expr pair[2] = {slice(cx, words, i / 2, 1), slice(cx, others, i / 2, 1)};
        PUSH(cx, &halves[i % 2], if_then_else(cx, is_low, pair[i % 2], pair[1 - i % 2]));
    }
    Expr all = reinterpret(cx, to->type, concat(cx, EXPRS(cx, concat(cx, halves[0]), concat(cx, halves[1]))));
    return let(cx, words, reinterpret(cx, words->type, own),
               let(cx, others, concat(cx, swapped), assign_element(cx, to, all)));
}

static Stmt pack_rows(const WarpKernel *self, int step, Fragments *to)
{
    Ctx *cx = self->builder->k.cx;
    int row_axis = self->tiling->row_axis;
    const MatrixUnit *unit = self->tiling->units[OF_MIXES];
    *to = new_fragments(self->builder, unit, row_axis, self->row_pieces);
    int each = unit->registers[row_axis], count = row_axis == ALONG_N ? own_weights(self) : each;
    Stmts stores = {0};
    for (int piece = 0; piece < self->row_pieces; piece++) {
        Cell *cells = operand_cells(&self->softmax, unit, piece, step);
        for (int i = 0; i < count && row_axis == ALONG_N; i++)
            cells[i].column = layout_at(cx, &self->order, ALONG_K, cells[i].column, 0);
        Expr own = packed_weights(&self->softmax, unit->types[row_axis], cells, count);
        Expr target = vector_from(cx, to->registers, (int64_t)piece * each, each);
        PUSH(cx, &stores, count < each ? store_with_other_half(self, target, own) : assign_element(cx, target, own));
    }
    return seq(cx, stores);
}

static Stmt publish_weights(const WarpKernel *self)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    const Softmax *softmax = &self->softmax;
    Stmts stores = {0};
    for (int i = 0; i < register_count(softmax->scores); i++) {
        Cell cell = cell_of(softmax, softmax->scores, i);
        const Expr position[2] = {add(cx, softmax->rows[0].in_tile, cell.row),
                                  add(cx, softmax->first_key, cell.column)};
        PUSH(cx, &stores,
             assign_element(cx, tile_element(b, &self->weights, index_constant(cx, 0), position, 1),
                            sum_register(cx, softmax->scores, i)));
    }
    return SEQ(cx, seq(cx, stores), barrier(cx));
}

/* The loop ------------------------------------------------------------------------------------------------------- */

static Stmt product_step(const WarpKernel *self, ProductKind kind, Expr step, Expr slot)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    const MatrixUnit *unit = self->tiling->units[kind];
    int side = 1 - self->tiling->row_axis;
    Fragments of_rows, other = new_fragments(b, unit, side, self->sums[kind].pieces[side]);
    Stmt rows = NULL;
    if (kind == OF_SCORES && self->held.count)
        of_rows = self->held.at[step->integer];
    else if (kind == OF_MIXES && unit->instruction)
        rows = pack_rows(self, (int)step->integer, &of_rows);
    else
        rows = load_rows(self, kind, kind == OF_SCORES ? &self->queries : &self->weights, step, &of_rows);
    const Expr first[2] = {index_constant(cx, 0), mul(cx, step, unit->depth)};
    return SEQ(cx, rows, load_fragments(b, unit, side, other, &self->ring.tiles[kind], slot, first, self->lane),
               multiply_sides(self, kind, of_rows, other));
}

/* Lanes that multiply on their own take many instructions for a step, so those stay a loop. */
static Stmt whole_product(const WarpKernel *self, ProductKind kind, Expr slot)
{
    Ctx *cx = self->builder->k.cx;
    const MatrixUnit *unit = self->tiling->units[kind];
    int count =
        kind == OF_SCORES ? depth_steps(self->problem, self->tiling) : self->tiling->blocking.keys / unit->depth;
    if (!unit->instruction) {
        Iter step = new_iter(cx, "step", index_constant(cx, count));
        assume_iter(cx, self->builder->k.an, step);
        return for_loop(cx, LOOP_SERIAL, step.var, step.extent, product_step(self, kind, step.var, slot));
    }
    Stmts steps = {0};
    for (int step = 0; step < count; step++)
        PUSH(cx, &steps, product_step(self, kind, index_constant(cx, step), slot));
    return seq(cx, steps);
}

static Stmt visit_tiles(WarpKernel *self, const Pass *pass)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    FeedRing *ring = &self->ring;
    ring->first = pass->first;
    ring->count = pass->count;
    Stmt fill = fill_ring(ring), hold = self->tiling->stages_queries ? NULL : hold_queries(self);

    Expr number = new_index(cx, "number"), ahead = add(cx, number, tiles_ahead(ring));
    int mark = facts_mark(b->k.an);
    assume_range(b->k.an, number, index_constant(cx, 0), pass->count);
    Expr slot = read_slot(ring, number);
    Stmt start = start_tiles(ring, ahead), scores = whole_product(self, OF_SCORES, slot);
    Stmt weights = weigh_scores(&self->softmax, walked_tile(ring, number), false);
    Stmt mixes = whole_product(self, OF_MIXES, slot);
    Stmt body = SEQ(cx, start, keep_order(&b->k), clear_sums(cx, &self->sums[OF_SCORES]), scores, weights,
                    shrink_mixes(&self->softmax), self->weights.buffer ? publish_weights(self) : NULL, mixes,
                    turn_ring(ring, ahead));
    forget_since(b->k.an, mark);
    return SEQ(cx, fill, hold, for_loop(cx, LOOP_SERIAL, number, pass->count, body));
}

static void plan_memory(WarpKernel *self)
{
    Builder *b = self->builder;
    Ctx *cx = b->k.cx;
    const Problem *problem = self->problem;
    for (TileKind kind = KEY_TILE; kind <= VALUE_TILE; kind++) {
        self->ring.tiles[kind] = warp_tile(problem, self->tiling, kind);
        self->ring.corners[kind] = (Corner){self->share.batch, {index_constant(cx, 0), index_constant(cx, 0)}};
        self->ring.walked[kind] = key_axis(kind);
    }
    plan_feed_ring(b, &self->ring, (const Matrix *[]){&problem->key, &problem->value},
                   (const char *[]){"keys", "values"}, self->thread, self->threads);
    if (!self->tiling->units[OF_MIXES]->instruction) {
        self->weights = warp_tile(problem, self->tiling, WEIGHT_TILE);
        place_tile(b, &self->weights, "weights");
    }
    b->shared_top = self->tiling->stages_queries ? 0 : b->shared_top;
    self->queries = warp_tile(problem, self->tiling, QUERY_TILE);
    place_tile(b, &self->queries, "queries");
}

static void plan_sums(WarpKernel *self)
{
    const WarpTiling *tiling = self->tiling;
    int row_axis = tiling->row_axis, pieces[2];
    pieces[row_axis] = self->row_pieces;
    pieces[1 - row_axis] = tiling->blocking.keys / tiling->units[OF_SCORES]->extents[1 - row_axis];
    self->sums[OF_SCORES] = new_accumulator(self->builder, tiling->units[OF_SCORES], pieces);
    pieces[1 - row_axis] = width_pieces(self->problem, tiling);
    self->sums[OF_MIXES] = new_accumulator(self->builder, tiling->units[OF_MIXES], pieces);
    self->softmax = plan_softmax(&self->share, &self->sums[OF_SCORES], &self->sums[OF_MIXES], row_axis, self->first_row,
                                 self->lane);
    if (row_axis == ALONG_N)
        order_values(self);
}

Stmt build_warp_kernel(Builder *b, const Problem *problem, const void *parameters)
{
    Ctx *cx = b->k.cx;
    const WarpTiling *tiling = parameters;
    int lanes = b->k.target->warp_lanes, warp_rows = tiling->blocking.rows / tiling->warps, row_axis = tiling->row_axis;
    WarpKernel self = {b, problem, tiling, .threads = tiling->warps * lanes,
                       .row_pieces = warp_rows / tiling->units[OF_SCORES]->extents[row_axis]};
    self.thread = launch_along(b, AXIS_THREAD_X, index_constant(cx, self.threads));
    self.lane = floormod(cx, self.thread, lanes);
    self.warp = floordiv(cx, self.thread, lanes);
    self.first_row = mul(cx, self.warp, warp_rows);
    self.share = assign_share(b, problem, tiling->blocking, self.lane);
    plan_memory(&self);
    plan_sums(&self);

    Stmt queries = bring_queries(&self);
    Pass pass = begin_passes(&self.share);
    Stmt visit = visit_tiles(&self, &pass), settle = self.ring.is_async ? await_async_copies(cx, 0) : NULL;
    b->shared_top = 0;
    Stmt weigh = may_doubt(&self.share) ? weigh_doubt(&self.softmax) : NULL;
    if (weigh && tiling->warps > 1)
        weigh = SEQ(cx, weigh, share_doubt(&self.share, self.warp, tiling->warps, barrier(cx)), barrier(cx));
    Stmt passes = end_passes(&self.share, &pass, SEQ(cx, visit, settle, settle ? barrier(cx) : NULL), weigh);

    Expr zero = index_constant(cx, 0);
    Drain drain = {&self.sums[OF_MIXES],
                   {1, 1},
                   {zero, zero},
                   self.lane,
                   self.thread,
                   barrier(cx),
                   .bytes = b->k.shared_bytes->integer};
    drain.warps[row_axis] = tiling->warps;
    drain.warp[row_axis] = self.warp;
    b->shared_top = 0;
    return SEQ(cx, queries, find_spans(&self.share), start_softmax(&self.softmax), passes, settle,
               finish_softmax(&self.softmax, &drain, zero));
}
