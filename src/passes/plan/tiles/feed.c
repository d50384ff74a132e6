#include "passes/plan/tiles/feed.h"

#include "base/integer.h"
#include "passes/lower/pack.h"
#include "passes/plan/tiles/predicated.h"
#include "passes/tile/tile.h"

FeedShape shape_feed(const Target *target, const Matrix *matrix, const SharedTile *tile, int threads)
{
    int bytes = element_bytes(tile->type), along = matrix->contiguous;
    int elements = tile->extents[0] * tile->extents[1], share = (int)ceil_div(elements, threads);
    FeedShape shape = {(int)gcd_i64(matrix->lanes, tile->extents[along]), 1, .transposes = along != tile->contiguous};
    shape.fastest = matrix->abreast > 1 ? ALONG_OUTER : tile->contiguous;
    while (shape.transposes && (shape.rows * bytes < WORD_BYTES ||
                                (shape.rows * bytes < VECTOR_BYTES && 2 * shape.rows * shape.lanes <= share)))
        shape.rows *= 2;
    while (shape.lanes * shape.rows > share && shape.lanes * bytes > WORD_BYTES)
        shape.lanes /= 2;
    shape.rounds = (int)ceil_div(elements / (shape.lanes * shape.rows), threads);
    shape.is_async =
        target_has(target, CAP_CP_ASYNC) && matrix->is_copy && !shape.transposes && shape.lanes * bytes >= WORD_BYTES;

    int runs = shape.rounds * shape.rows;
    shape.registers =
        shape.is_async ? 0 : runs * (int)ceil_div((int64_t)matrix->run_registers * shape.lanes, matrix->lanes);
    shape.instructions = runs * (matrix->is_copy ? matrix->lanes : shape.lanes) * matrix->instructions;
    if (shape.is_async)
        shape.instructions -= runs;
    shape.requests = shape.is_async ? runs : runs + (shape.transposes ? shape.rounds * shape.lanes : runs);
    if (shape.transposes)
        shape.instructions += shape.rounds * shape.lanes * (1.0 + shape.rows * (bytes == 1 ? 0.75 : 0.5));
    return shape;
}

static bool divides_by_data(Expr e)
{
    return is_division(e->op) && e->args[1]->is_data;
}

Feed plan_feed(Builder *b, const Matrix *matrix, SharedTile *tile, Expr thread, int threads)
{
    Feed feed = {b, tile, shape_feed(b->k.target, matrix, tile, threads), .along = matrix->contiguous, thread, threads};
    feed.gathers = matrix->is_copy && is_gathered(matrix);
    feed.source = plan_matrix_run(b, matrix, feed.shape.lanes, feed.shape.rounds * feed.shape.rows);
    feed.finishes_only_wanted = feed.source.mask->is_data || has_part(matrix->value, divides_by_data);
    if (feed.source.run.lanes != feed.shape.lanes || (feed.shape.is_async && !feed.source.is_copy))
        fail(b->k.cx, b->k.loc, "internal error: a factor cannot be read as it was measured");
    if (feed.shape.transposes && feed.shape.lanes > 1 && tile->is_swizzled) {
        /* A shorter twist would disturb the eight rows that are read together. */
        int bytes = element_bytes(tile->type),
            for_sectors = feed.shape.lanes < 8 ? 1 : SECTOR_BYTES / (feed.shape.lanes * bytes);
        tile->twist = feed.shape.lanes;
        tile->twisted = (int)max_i64(LINE_BYTES / (tile->panel * bytes), for_sectors);
    }
    return feed;
}

/* One run of one thread. */
typedef struct {
    Expr in_tile[2];  /* of its first element */
    Expr exists;      /* whether the thread has work in this round */
    Expr is_inside;   /* whether it may be read */
    Expr matters;     /* if not, it must be zeros */
    bool has_address; /* which may be computed even if it is not inside */
    Map place;
} Portion;

/* One comparison in 64 bits serves the whole tile, and each run needs one in 32. */
static Expr is_before_end(const Feed *feed, const Corner *corner, int axis, Expr number)
{
    Ctx *cx = feed->builder->k.cx;
    int lanes = axis == feed->along ? feed->shape.lanes : 1;
    Expr left = sub(cx, volume(cx, feed->source.space.axes[axis]), floordiv(cx, corner->first[axis], lanes));
    left = maximum(cx, minimum(cx, left, feed->tile->extents[axis] / lanes), 0);
    return less(cx, cast(cx, TYPE(U32), number), cast(cx, TYPE(U32), left));
}

/* Neighbouring threads write neighbours in the tile. Transposed, they fill only their part of a line, and then go on
 * to the matrix's next run, so that a warp reads whole sectors. */
static Portion portion_of(const Feed *feed, const Corner *corner, int round, int row)
{
    Builder *b = feed->builder;
    Ctx *cx = b->k.cx;
    const FeedShape *shape = &feed->shape;
    int along = feed->along, across = 1 - along, fastest = shape->fastest;
    int counts[2];
    counts[along] = feed->tile->extents[along] / shape->lanes;
    counts[across] = feed->tile->extents[across] / shape->rows;
    Expr number = add(cx, feed->thread, (int64_t)round * feed->threads), digits[2], position[2], inside[2];
    int part = counts[fastest];
    if (feed->tile->twisted > 1)
        part = (int)gcd_i64(part, LINE_BYTES / feed->tile->twisted / (shape->rows * element_bytes(feed->tile->type)));
    digits[fastest] = floormod(cx, number, part);
    digits[1 - fastest] = floordiv(cx, number, part);
    if (part < counts[fastest]) {
        digits[fastest] =
            add(cx, digits[fastest], mul(cx, floordiv(cx, digits[1 - fastest], counts[1 - fastest]), part));
        digits[1 - fastest] = floormod(cx, digits[1 - fastest], counts[1 - fastest]);
    }

    Portion portion = {.exists = simplify(b->k.an, less(cx, number, (int64_t)counts[0] * counts[1]))};
    portion.in_tile[along] = mul(cx, digits[along], shape->lanes);
    portion.in_tile[across] = add(cx, mul(cx, digits[across], shape->rows), row);
    digits[across] = portion.in_tile[across];
    if (feed->order) {
        Expr source = layout_coordinate(cx, feed->order, ALONG_K, portion.in_tile[ALONG_K], index_constant(cx, 0));
        digits[ALONG_K] = floordiv(cx, source, along == ALONG_K ? shape->lanes : 1);
    }
    position[along] = add(cx, floordiv(cx, corner->first[along], shape->lanes), digits[along]);
    position[across] = add(cx, corner->first[across], digits[across]);
    portion.place = place_in_space(b, &feed->source.space, corner->batch, position, inside);
    /* A gather's addresses are loaded. Past the end it takes the last one, which needs no branch. */
    portion.has_address = shape->is_async && feed->gathers && equals_int(feed->source.mask, 1);
    for (int axis = 0; axis < 2 && portion.has_address; axis++)
        if (!feed->takes_whole_tiles[axis])
            position[axis] = minimum(cx, position[axis], sub(cx, volume(cx, feed->source.space.axes[axis]), 1));
    if (portion.has_address)
        portion.place = place_in_space(b, &feed->source.space, corner->batch, position, (Expr[2]){0});
    for (int axis = 0; axis < 2; axis++) {
        if (feed->takes_whole_tiles[axis])
            inside[axis] = boolean(cx, true);
        else if (!is_int(inside[axis]) && !is_int(volume(cx, feed->source.space.axes[axis])))
            inside[axis] = is_before_end(feed, corner, axis, digits[axis]);
    }
    map_put(cx, &portion.place, feed->source.fetch.slot, index_constant(cx, (int64_t)round * shape->rows + row));
    Expr mask = substitute(cx, feed->source.mask, &portion.place);
    portion.is_inside = both(cx, both(cx, inside[ALONG_OUTER], inside[ALONG_K]), mask);
    portion.matters = feed->source.is_copy && !mask->is_data ? both(cx, inside[ALONG_K], mask) : portion.is_inside;
    return portion;
}

static Stmt copy_portion(const Feed *feed, const Portion *portion, Expr slot, Expr is_inside, Expr is_wanted)
{
    Ctx *cx = feed->builder->k.cx;
    Expr from = substitute(cx, feed->source.fetch.loads.at[0].load, &portion->place), index = element_index(from);
    if (index->is_data && !(portion->has_address && equals_int(is_wanted, 1)))
        from = vector_at(cx, from->buffer, if_then_else(cx, is_inside, index, index_constant(cx, 0)), from->type.lanes);
    Expr to = tile_element(feed->builder, feed->tile, slot, portion->in_tile, feed->shape.lanes);
    return guarded(cx, portion->exists, async_copy(cx, to, from, is_inside));
}

Stmt start_feed(Feed *feed, const Corner *corner, Expr slot, Expr is_wanted)
{
    Builder *b = feed->builder;
    Ctx *cx = b->k.cx;
    Stmts steps = {0};
    for (int i = 0; i < feed->shape.rounds * feed->shape.rows; i++) {
        Portion portion = portion_of(feed, corner, i / feed->shape.rows, i % feed->shape.rows);
        Expr is_inside = simplify(b->k.an, both(cx, is_wanted, portion.is_inside));
        if (feed->shape.is_async) {
            PUSH(cx, &steps, copy_portion(feed, &portion, slot, is_inside, is_wanted));
            continue;
        }
        Predicated loads = issue_predicated(b, &feed->source, &portion.place, both(cx, portion.exists, is_inside));
        feed->leaves_junk |= loads.leaves_junk;
        PUSH(cx, &steps, loads.issue);
    }
    return seq(cx, steps);
}

static Exprs some_values(const Feed *feed, int first, int count)
{
    return (Exprs){feed->source.fetch.values.at + first, count, 0};
}

/* Registers that nothing was loaded into hold zeros, unless they hold junk; but what is computed from zeros may not. */
static Expr placed_value(const Feed *feed, const Portion *portion, Expr value)
{
    Ctx *cx = feed->builder->k.cx;
    value = substitute(cx, value, &portion->place);
    if (feed->source.is_copy && !feed->leaves_junk)
        return value;
    return zero_unless(cx, portion->matters, value);
}

static Stmt store_run(const Feed *feed, const Corner *corner, Expr slot, int round)
{
    Builder *b = feed->builder;
    Ctx *cx = b->k.cx;
    Portion portion = portion_of(feed, corner, round, 0);
    int lanes = (int)min_i64(feed->shape.lanes, VECTOR_BYTES / element_bytes(feed->tile->type));
    Stmts stores = {0};
    for (int first = 0; first < feed->shape.lanes; first += lanes) {
        Expr position[2] = {portion.in_tile[0], portion.in_tile[1]};
        position[feed->along] = add(cx, position[feed->along], first);
        Expr value = placed_value(feed, &portion, pack_lanes(&b->k, some_values(feed, first, lanes)));
        PUSH(cx, &stores, assign_element(cx, tile_element(b, feed->tile, slot, position, lanes), value));
    }
    return guarded(cx, portion.exists, seq(cx, stores));
}

static Stmt store_transposed(const Feed *feed, const Corner *corner, Expr slot, int round)
{
    Builder *b = feed->builder;
    Ctx *cx = b->k.cx;
    Portion first = portion_of(feed, corner, round, 0);
    Exprs runs = {0};
    for (int row = 0; row < feed->shape.rows; row++)
        PUSH(cx, &runs, new_data_var(cx, "run", with_lanes(feed->tile->type, feed->shape.lanes)));
    Stmts stores = {0};
    for (int lane = 0; lane < feed->shape.lanes; lane++) {
        Exprs column = {0};
        EACH (run, runs)
            PUSH(cx, &column, slice(cx, *run, lane, 1));
        Expr position[2] = {first.in_tile[0], first.in_tile[1]};
        position[feed->along] = add(cx, position[feed->along], lane);
        PUSH(cx, &stores,
             assign_element(cx, tile_element(b, feed->tile, slot, position, runs.count), concat(cx, column)));
    }
    Stmt body = seq(cx, stores);
    Expr value = pack_lanes(&b->k, feed->source.fetch.values);
    for (int row = runs.count - 1; row >= 0; row--) {
        Portion portion = portion_of(feed, corner, round, row);
        body = let(cx, runs.at[row], placed_value(feed, &portion, value), body);
    }
    return guarded(cx, first.exists, body);
}

Stmt finish_feed(const Feed *feed, const Corner *corner, Expr slot)
{
    Ctx *cx = feed->builder->k.cx;
    Stmts steps = {0};
    for (int round = 0; !feed->shape.is_async && round < feed->shape.rounds; round++)
        PUSH(cx, &steps, (feed->shape.transposes ? store_transposed : store_run)(feed, corner, slot, round));
    return seq(cx, steps);
}

Stmt feed_once(Feed *feed, const Corner *corner)
{
    Ctx *cx = feed->builder->k.cx;
    Stmt start = start_feed(feed, corner, index_constant(cx, 0), boolean(cx, true));
    return SEQ(cx, start,
               feed->shape.is_async ? commit_async_copies(cx) : finish_feed(feed, corner, index_constant(cx, 0)));
}
