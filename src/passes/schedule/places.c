/* Where a loop or block stands in the draft, and what is around it. */
#include "passes/schedule/tree.h"

Place place_inside(Ctx *cx, Place outer, Stmt s)
{
    struct PlaceNode place = {outer, s, depth_of(outer) + 1, s->kind == STMT_FOR ? s->loop.extent : NULL};
    return ctx_copy(cx, &place, 1, sizeof place);
}

int depth_of(Place place)
{
    return place ? place->depth : 0;
}

/* Appends the statements from the block or loop out to `s`, if it is in there. */
static bool find_path(Schedule *sch, Stmt s, Block block, Loop loop, Stmts *path)
{
    if (!s)
        return false;
    bool is_found = loop ? s->kind == STMT_FOR && s->loop.var == loop
                         : s->kind == STMT_BLOCK && traits_of(sch, s)->block.id == block.id;
    for (int i = 0; !is_found && s->kind == STMT_SEQ && i < s->seq.count; i++)
        is_found = find_path(sch, s->seq.at[i], block, loop, path);
    Stmt other = s->kind == STMT_BLOCK ? s->block.init : s->kind == STMT_IF ? s->branch.otherwise : NULL;
    is_found = is_found || find_path(sch, s->body, block, loop, path) || find_path(sch, other, block, loop, path);
    if (is_found)
        PUSH(sch->cx, path, s);
    return is_found;
}

static Place find_place(Schedule *sch, Block block, Loop loop)
{
    Stmts path = {0};
    Place place = NULL;
    find_path(sch, sch->draft.body, block, loop, &path);
    for (int i = path.count - 1; i >= 0; i--)
        place = place_inside(sch->cx, place, path.at[i]);
    if (place)
        sch->cx->here = place->stmt->loc;
    return place;
}

Place block_place(Schedule *sch, Block block)
{
    Place place = find_place(sch, block, NULL);
    if (!place)
        refuse(sch, block.id ? "the block no longer exists: it was inlined or tensorized"
                             : "the root block cannot be used here");
    return place;
}

Place loop_place(Schedule *sch, Loop loop)
{
    Place place = find_place(sch, ROOT_BLOCK, loop);
    if (!place)
        refuse(sch, "the loop '%s' no longer exists: an earlier step replaced it", loop->name);
    return place;
}

Place place_at_depth(Place place, int depth)
{
    while (depth_of(place) > depth)
        place = place->outer;
    return place;
}

Place common_place(Place a, Place b)
{
    a = place_at_depth(a, depth_of(b));
    b = place_at_depth(b, depth_of(a));
    while (a && b && a->stmt != b->stmt) {
        a = a->outer;
        b = b->outer;
    }
    return a;
}

bool is_inside(Place place, Place outer)
{
    return !outer || (depth_of(place) >= outer->depth && place_at_depth(place, outer->depth)->stmt == outer->stmt);
}

Place parent_block(Place place)
{
    do
        place = place->outer;
    while (place && place->stmt->kind != STMT_BLOCK);
    return place;
}

Places loops_between(Ctx *cx, Place outer, Place inner)
{
    int room = depth_of(inner);
    Places loops = {NEW_ARRAY(cx, Place, room) + room, 0, 0};
    for (; depth_of(inner) > depth_of(outer); inner = inner->outer) {
        if (inner->stmt->kind == STMT_FOR) {
            *--loops.at = inner;
            loops.count++;
        }
    }
    return loops;
}

Loops loop_vars(Ctx *cx, Places loops)
{
    Loops vars = {0};
    EACH (loop, loops)
        PUSH(cx, &vars, (*loop)->stmt->loop.var);
    return vars;
}

Place own_nest(Place block)
{
    while (block->outer && block->outer->stmt->kind == STMT_FOR)
        block = block->outer;
    return block;
}

Place sole_nest(Schedule *sch, Place block)
{
    Place nest = own_nest(block);
    if (nest->outer && (nest->outer->outer || nest->outer->stmt->kind != STMT_SEQ))
        refuse(sch, "block \"%s\" must have its loops to itself, directly in the root block", block->stmt->block.name);
    return nest;
}
