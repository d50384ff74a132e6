/* The primitives that change where a buffer's elements lie, or how a block counts its instances. */
#include "passes/schedule/touch.h"

static void require_own_buffer(Schedule *sch, Buffer buffer)
{
    if (is_param(sch, buffer))
        refuse(sch, "'%s' is a parameter, which the caller lays out: stage it with cache_read, cache_write or reindex",
               buffer->name);
    if (!is_root_buffer(sch, buffer))
        refuse(sch, "'%s' is not allocated by the root block", buffer->name);
}

static void swap_buffer(Schedule *sch, Buffer old, Buffer buffer, const IndexMap *map)
{
    replace_root_buffer(sch, old, buffer);
    sch->draft.body = redirected(sch, sch->draft.body, old, buffer, map);
}

void sch_set_scope(Schedule *sch, Buffer buffer, const char *scope)
{
    if (buffer->scope == named_scope(sch, scope))
        return;
    require_own_buffer(sch, buffer);
    const char *suffix = format_text(sch->cx, "_%s", scope);
    swap_buffer(sch, buffer, derived_buffer(sch, buffer, suffix, named_scope(sch, scope), buffer->shape), NULL);
}

/* The space of the map's parameters, which it must tell apart. */
static Space map_domain(Schedule *sch, IndexMap map, Exprs extents, const char *what)
{
    Ctx *cx = sch->cx;
    if (map.params.count != extents.count)
        refuse(sch, "the index map takes %d indices, but there are %d %s", map.params.count, extents.count, what);
    if (map.results.count > MAX_RANK)
        refuse(sch, "the index map may give at most %d indices", MAX_RANK);
    Space space = {sch->cx, sch->an, map.params, .guards = {0}};
    focus_on(sch, NULL);
    for (int i = 0; i < extents.count; i++) {
        Expr param = map.params.at[i];
        PUSH(cx, &space.extents, cast(cx, param->type, extents.at[i]));
        assume_range(sch->an, param, constant(cx, param->type, 0), LAST(space.extents));
    }
    Expr lost = first_undetermined(&space, map.results, map.params);
    if (lost)
        refuse(sch, "the index map may send different values of '%s' to the same place", lost->name);
    return space;
}

void sch_transform_layout(Schedule *sch, Buffer buffer, IndexMap map)
{
    Ctx *cx = sch->cx;
    require_own_buffer(sch, buffer);
    Space space = map_domain(sch, map, buffer->shape, "dimensions");
    Exprs shape = {0};
    EACH (index, map.results) {
        Range range = index_hull(&space, *index);
        if (!range.min || !prove(sch->an, less_equal(cx, 0, range.min)))
            refuse(sch, "index %d of the index map may be negative or unbounded", shape.count);
        PUSH(cx, &shape, simplify(sch->an, add(cx, range.min, range.extent)));
    }
    Touches touches = touches_of(sch, buffer);
    EACH (touch, touches)
        if (touch->block && touch->block->stmt->body->kind == STMT_TILE)
            refuse(sch, "%s is tensorized, and needs '%s' as it is", toucher_name(cx, touch), buffer->name);
    swap_buffer(sch, buffer, derived_buffer(sch, buffer, "", buffer->scope, shape), &map);
}

static IterKind kind_of_index(Schedule *sch, BlockIters iters, IndexMap map, int position)
{
    bool uses[2] = {false, false};
    for (int i = 0; i < iters.count; i++)
        if (uses_var(map.results.at[position], map.params.at[i]) && !equals_int(iters.at[i].domain.extent, 1))
            uses[iters.at[i].kind == ITER_REDUCE] = true;
    if (uses[0] && uses[1])
        refuse(sch, "index %d of the index map mixes spatial and reduction iterators", position);
    return uses[1] ? ITER_REDUCE : ITER_SPATIAL;
}

static bool keeps_term_order(Schedule *sch, BlockIters old, BlockIters iters, IndexMap map)
{
    Exprs before = {0}, after = {0};
    for (int i = 0; i < old.count; i++)
        if (old.at[i].kind == ITER_REDUCE && !equals_int(old.at[i].domain.extent, 1))
            PUSH(sch->cx, &before, map.params.at[i]);
    for (int i = 0; i < iters.count; i++)
        if (iters.at[i].kind == ITER_REDUCE)
            PUSH(sch->cx, &after, map.results.at[i]);
    return same_exprs(before, after);
}

void sch_transform_block_layout(Schedule *sch, Block block, IndexMap map)
{
    Ctx *cx = sch->cx;
    Place place = block_place(sch, block);
    Stmt s = place->stmt, nest = sole_nest(sch, place)->stmt;
    require_whole_block(sch, s);
    Space old = iter_space(sch, s->block.iters), space = map_domain(sch, map, old.extents, "iterators");
    Range box[MAX_RANK];
    Exprs extents = {0}, unused = {0};
    bool is_box = fills_box(&space, map.results, box, &unused);
    for (int i = 0; i < map.results.count; i++) {
        if (!is_box || !equals_int(box[i].min, 0))
            refuse(sch, "the index map does not fill a box that starts at 0, so the block would gain instances");
        int param = find_expr(map.params, map.results.at[i]);
        PUSH(cx, &extents, param < 0 ? box[i].extent : old.extents.at[param]);
    }
    struct StmtNode node = *s;
    BlockIters iters = node.block.iters = fresh_iters(cx, extents);
    for (int i = 0; i < iters.count; i++)
        iters.at[i].kind =
            equals_int(iters.at[i].domain.extent, 1) ? ITER_SPATIAL : kind_of_index(sch, s->block.iters, map, i);
    const BlockTraits *traits = traits_of(sch, s);
    if (!traits->commutes && !keeps_term_order(sch, s->block.iters, iters, map))
        refuse(sch, "the result of block \"%s\" depends on the order of its terms", s->block.name);

    Map inverse = invert_indices(&space, map.results, iter_vars(cx, iters));
    focus_on_iters(sch, iters);
    Exprs values = simplify_all(sch->cx, sch->an, substitute_all(cx, map.params, &inverse));
    Map renamed = pair_up(cx, old.vars, values);
    node.body = substitute_stmt(cx, s->body, &renamed);
    node.block.init = substitute_stmt(cx, s->block.init, &renamed);
    node.block.predicate = boolean(cx, true);
    replace_stmt(sch, nest, in_new_loops(sch, with_simple_indices(sch, make_stmt(cx, node)), NULL, true));
}
