/* The primitives that put a copy between a block and a buffer. */
#include "passes/schedule/touch.h"

/* A gap between the statements that a loop, or the root, holds. */
typedef struct {
    Place level;   /* NULL at the root */
    Stmt neighbor; /* NULL for the end of the root */
} Gap;

/* Just before the read, and outside all loops that it does not share with the write. */
static Gap gap_before(Schedule *sch, const Touch *write, const Touch *read)
{
    Place common = common_place(write->place, read->place);
    if (!common || common->stmt->kind != STMT_SEQ)
        refuse(sch, "there is no place for a copy of '%s' between %s and %s", read->buffer->name,
               toucher_name(sch->cx, write), toucher_name(sch->cx, read));
    return (Gap){common->outer, place_at_depth(read->place, common->depth + 1)->stmt};
}

static void fill_gap(Schedule *sch, Gap gap, Stmt stage)
{
    if (gap.neighbor)
        replace_stmt(sch, gap.neighbor, SEQ(sch->cx, stage, gap.neighbor));
    else
        sch->draft.body = SEQ(sch->cx, sch->draft.body, stage);
}

static Stmt copy_block(Schedule *sch, const char *name, Buffer from, Buffer to, Exprs extents)
{
    Ctx *cx = sch->cx;
    BlockIters iters = fresh_iters(cx, extents);
    Exprs indices = iter_vars(cx, iters);
    return new_map_block(sch, name, iters, store(cx, to, indices, load(cx, from, indices)));
}

/* Copies just what the write has finished by the gap. */
static Stmt copy_of_written(Schedule *sch, const char *name, Buffer from, Buffer to, const Touch *write, Gap gap)
{
    Ctx *cx = sch->cx;
    Written written;
    if (!find_written(sch, write, gap.level, &written))
        refuse(sch, "the elements of '%s' that %s has finished there are not known to form a box", write->buffer->name,
               toucher_name(cx, write));
    focus_on(sch, gap.level);
    Exprs extents = copy_exprs(cx, from->shape);
    for (int i = 0; i < extents.count; i++) {
        Range range = written.box[i];
        if (!gap.level && equals_int(range.min, 0) && prove(sch->an, less(cx, range.extent, extents.at[i])))
            extents.at[i] = range.extent;
    }
    Stmt nest = in_new_loops(sch, copy_block(sch, name, from, to, extents), written.box, true);
    Stmt block = find_stmts(cx, nest, STMT_BLOCK).at[0];
    struct StmtNode node = *block;
    Map element = pair_up(cx, written.element, iter_bindings(cx, block->block.iters, ITER_SPATIAL));
    Exprs clauses = clauses_of(cx, substitute(cx, written.condition, &element));
    EACH (clause, clauses)
        node.block.predicate = require_clause(sch, node.block.predicate, *clause);
    BlockTraits traits = *traits_of(sch, block);
    /* What a block writes in all need not fill the buffer, and the rest of a parameter must stay as it is. */
    traits.is_partial = is_param(sch, to) && !writes_all(sch, write, extents);
    return with_innermost_block(cx, nest, block_with_traits(sch, node, traits));
}

/* Whether one of the blocks is around the touch. */
static bool is_under(Schedule *sch, const Touch *touch, Blocks blocks)
{
    for (Place place = touch->block; place; place = parent_block(place))
        if (has_block(blocks, traits_of(sch, place->stmt)->block))
            return true;
    return false;
}

static void redirect_touches(Schedule *sch, Touches touches, Buffer to)
{
    Map done = {0};
    EACH (touch, touches) {
        if (!touch->block)
            refuse(sch, "%s uses '%s' outside any block", toucher_name(sch->cx, touch), touch->buffer->name);
        const char *name = touch->block->stmt->block.name;
        if (map_get(&done, name))
            continue;
        map_put(sch->cx, &done, name, name);
        Stmt block = block_place(sch, touch->traits.block)->stmt;
        replace_stmt(sch, block, redirected(sch, block, touch->buffer, to, NULL));
    }
}

static Buffer new_cache(Schedule *sch, Buffer buffer, const char *scope)
{
    Buffer cache =
        derived_buffer(sch, buffer, format_text(sch->cx, "_%s", scope), named_scope(sch, scope), buffer->shape);
    add_root_buffer(sch, cache);
    return cache;
}

/* Refuses if the block that holds the read, or a loop around it, also changes the buffer. */
static void require_steady(Schedule *sch, Touches touches, const Touch *read, const Touch *producer)
{
    EACH (write, touches) {
        bool is_producer = producer && (write == producer || write->is_init);
        if (write->is_write && (is_inside(write->place, read->block) || (!is_producer && shares_a_loop(write, read))))
            refuse(sch, "%s changes '%s' while %s reads it", toucher_name(sch->cx, write), read->buffer->name,
                   toucher_name(sch->cx, read));
    }
}

/* Refuses if the read may run although the sequence that holds the copy does not. */
static void require_copied(Schedule *sch, Place sequence, const Touch *read)
{
    for (Place inner = sequence; inner && inner->outer && !is_inside(read->place, inner); inner = inner->outer) {
        Stmt s = inner->outer->stmt;
        if (s->kind == STMT_IF ||
            (s->kind == STMT_BLOCK && (inner->stmt != s->body || !equals_int(s->block.predicate, 1))))
            refuse(sch, "%s reads '%s' outside the condition under which it would be copied: name the consumer blocks",
                   toucher_name(sch->cx, read), read->buffer->name);
    }
}

Block sch_cache_read(Schedule *sch, Block block, Buffer buffer, const char *scope, Blocks consumers)
{
    Ctx *cx = sch->cx;
    Touches touches = touches_of(sch, buffer);
    Blocks asked = consumers.count ? consumers : (Blocks){&block, 1, 0};
    /* The readers are those between the same two writes as the first that was asked for. */
    const Touch *last_write = NULL, *first = NULL;
    Touches readers = {0};
    bool has_asked = false;
    EACH (touch, touches) {
        if (touch->is_write && has_asked)
            break;
        if (touch->is_write) {
            last_write = touch;
            first = NULL;
            readers.count = 0;
        } else if (!consumers.count || is_under(sch, touch, consumers)) {
            first = first ? first : touch;
            has_asked |= is_under(sch, touch, asked);
            PUSH(cx, &readers, *touch);
        }
    }
    if (!has_asked || !first)
        refuse(sch, "none of these blocks reads '%s'", buffer->name);
    const Touch *producer = last_write == sole_write(touches) ? last_write : NULL;
    EACH (read, readers)
        require_steady(sch, touches, read, producer);

    Gap gap = last_write ? gap_before(sch, last_write, first) : (Gap){NULL, children_of(cx, sch->draft.body).at[0]};
    Buffer cache = new_cache(sch, buffer, scope);
    Stmt stage = NULL;
    if (last_write && shares_a_loop(last_write, first)) {
        EACH (touch, touches)
            if (!touch->is_write && touch >= first && (!consumers.count || is_under(sch, touch, consumers)))
                require_handed_over(sch, last_write, touch);
        stage = copy_of_written(sch, cache->name, buffer, cache, last_write, gap);
    } else {
        EACH (read, readers)
            require_copied(sch, last_write ? common_place(last_write->place, first->place) : NULL, read);
        focus_on(sch, NULL);
        stage = in_new_loops(sch, copy_block(sch, cache->name, buffer, cache, buffer->shape), NULL, true);
    }
    fill_gap(sch, gap, stage);
    redirect_touches(sch, readers, cache);
    return first_block_in(sch, stage);
}

/* The write of a block that is the buffer's only writer, and does not need what the buffer held before. */
static const Touch *whole_write(Schedule *sch, Touches touches, Block block, Buffer buffer)
{
    const Touch *write = sole_write(touches);
    Blocks own = {&block, 1, 0};
    bool starts_afresh = write && write->traits.role == ROLE_MAP;
    EACH (touch, touches) {
        if (touch->is_write && !is_under(sch, touch, own) && !touch->is_init)
            refuse(sch, "%s also writes '%s'", toucher_name(sch->cx, touch), buffer->name);
        starts_afresh |= touch->is_write && touch->is_init;
    }
    if (!write || !starts_afresh)
        refuse(sch,
               "block \"%s\" is not known to give each element of '%s' a value of its own, without reading the old one",
               block_place(sch, block)->stmt->block.name, buffer->name);
    return write;
}

Block sch_cache_write(Schedule *sch, Block block, Buffer buffer, const char *scope, Blocks consumers)
{
    Ctx *cx = sch->cx;
    Touches touches = touches_of(sch, buffer), moved = {0};
    const Touch *write = whole_write(sch, touches, block, buffer), *first = NULL;
    require_copyable_results(sch, write->block->stmt);
    EACH (touch, touches) {
        bool is_own = touch->is_write || is_by(touch, write->traits.block);
        bool reads_cache = !is_own && is_under(sch, touch, consumers);
        if (reads_cache && map_get(&sch->written_if, buffer))
            refuse(sch, "%s would not find the old values of '%s' when the reduction has no terms",
                   toucher_name(cx, touch), buffer->name);
        if (is_own || reads_cache)
            PUSH(cx, &moved, *touch);
        if (!is_own && (reads_cache || shares_a_loop(write, touch)))
            require_handed_over(sch, write, touch);
        if (!is_own && !reads_cache && !first && touch > write)
            first = touch;
    }
    Gap gap = first ? gap_before(sch, write, first) : (Gap){0};
    if (!first && !is_param(sch, buffer) && !is_root_buffer(sch, buffer))
        refuse(sch, "nothing reads '%s'", buffer->name);
    Buffer cache = new_cache(sch, buffer, scope);
    Stmt stage = copy_of_written(sch, cache->name, cache, buffer, write, gap);
    fill_gap(sch, gap, stage);
    redirect_touches(sch, moved, cache);
    return first_block_in(sch, stage);
}

Block sch_reindex(Schedule *sch, Block block, Buffer buffer, bool is_write)
{
    Ctx *cx = sch->cx;
    Place place = block_place(sch, block);
    Stmt s = place->stmt, nest = sole_nest(sch, place)->stmt;
    require_whole_block(sch, s);
    if (is_write)
        require_copyable_results(sch, s);
    Expr element = sole_element(sch, s, buffer);
    Buffers written = footprint(cx, s).written;
    EACH (changing, written)
        if (!is_write && expr_reads(element, *changing))
            refuse(sch, "block \"%s\" also writes '%s'%s", s->block.name, (*changing)->name,
                   *changing == buffer ? "" : ", which picks the element");

    focus_on_iters(sch, s->block.iters);
    Exprs indices = {0}, used = {0}, shape = {0};
    for (int i = 0; i < element->count; i++)
        PUSH(cx, &indices, element->args[i]->op == OP_VAR ? element->args[i] : simplify(sch->an, element->args[i]));
    EACH (iter, s->block.iters) {
        if (any_uses(indices, iter->var)) {
            PUSH(cx, &used, iter->var);
            PUSH(cx, &shape, iter->domain.extent);
        }
    }
    Buffer staged = derived_buffer(sch, buffer, "_reindex", buffer->scope, shape);
    add_root_buffer(sch, staged);
    BlockIters iters = fresh_iters(cx, shape);
    Exprs vars = iter_vars(cx, iters);
    indices = apply_index_map(cx, (IndexMap){used, indices}, vars);
    Stmt copy = is_write ? store(cx, buffer, indices, load(cx, staged, vars))
                         : store(cx, staged, vars, load(cx, buffer, indices));
    Stmt stage = in_new_loops(
        sch, new_map_block(sch, format_text(cx, "%s_reindex", copy->store.buffer->name), iters, copy), NULL, true);
    nest = with_innermost_block(cx, nest, redirected(sch, s, buffer, staged, &(IndexMap){.results = used}));
    replace_stmt(sch, own_nest(place)->stmt, is_write ? SEQ(cx, nest, stage) : SEQ(cx, stage, nest));
    return first_block_in(sch, stage);
}
