/* The primitives that move a block into a loop. */
#include "passes/schedule/touch.h"

/* The part of a block's domain that one iteration needs. An iterator without a range takes its whole domain. */
typedef struct {
    Schedule *sch;
    BlockIters iters;
    Range *ranges;
    bool is_started;
} Demand;

static Range joined(Schedule *sch, Range a, Range b)
{
    Ctx *cx = sch->cx;
    if (!a.min || !b.min)
        return (Range){0};
    Expr a_end = add(cx, a.min, a.extent), b_end = add(cx, b.min, b.extent);
    Expr min = simplify(sch->an, minimum(cx, a.min, b.min)), end = simplify(sch->an, maximum(cx, a_end, b_end));
    return min->op == OP_MIN || end->op == OP_MAX ? (Range){0} : (Range){min, simplify(sch->an, sub(cx, end, min))};
}

/* Adds the instances whose `own` indices meet those of `other`, while the loops of `space` run. */
static void add_demand(Demand *demand, Exprs own, const Touch *other, const Space *space)
{
    Schedule *sch = demand->sch;
    Exprs element = index_stand_ins(sch->cx, own);
    focus_on_iters(sch, demand->iters);
    Space domain = iter_space(sch, demand->iters);
    Map inverse = invert_indices(&domain, own, element), values = pair_up(sch->cx, element, other->indices);
    focus_on(sch, other->place);
    for (int i = 0; i < demand->iters.count; i++) {
        Expr value = map_get(&inverse, demand->iters.at[i].var);
        Range range = value ? index_hull(space, substitute(sch->cx, value, &values)) : (Range){0};
        demand->ranges[i] = demand->is_started ? joined(sch, demand->ranges[i], range) : range;
    }
    demand->is_started = true;
}

static Range clipped_to_domain(Schedule *sch, Range range, BlockIter iter)
{
    Ctx *cx = sch->cx;
    if (!range.min || (prove(sch->an, less_equal(cx, range.min, 0)) &&
                       prove(sch->an, less_equal(cx, iter.domain.extent, add(cx, range.min, range.extent)))))
        return iter.domain;
    if (!is_int(range.min) || !is_int(range.extent) || !is_int(iter.domain.extent))
        return range;
    Expr min = maximum(cx, range.min, 0), end = minimum(cx, add(cx, range.min, range.extent), iter.domain.extent);
    return (Range){min, maximum(cx, sub(cx, end, min), 1)};
}

static Stmt demanded_nest(const Demand *demand, Stmt block, Place loop, Exprs guards, bool keeps_unit_loops)
{
    Schedule *sch = demand->sch;
    focus_on(sch, loop);
    for (int i = 0; i < demand->iters.count; i++)
        demand->ranges[i] = clipped_to_domain(sch, demand->ranges[i], demand->iters.at[i]);
    struct StmtNode node = *block;
    node.block.predicate = boolean(sch->cx, true);
    EACH (guard, guards)
        node.block.predicate = require_clause(sch, node.block.predicate, *guard);
    return in_new_loops(sch, make_stmt(sch->cx, node), demand->ranges, keeps_unit_loops);
}

static void check_destination(Schedule *sch, Place block, Place loop)
{
    const char *name = block->stmt->block.name, *var = loop->stmt->loop.var->name;
    require_whole_block(sch, block->stmt);
    if (is_inside(block, loop))
        refuse(sch, "block \"%s\" is already inside the loop '%s'", name, var);
    Place home = parent_block(block), there = parent_block(loop);
    if ((home ? home->stmt : NULL) != (there ? there->stmt : NULL))
        refuse(sch, "block \"%s\" and the loop '%s' are not directly in the same block", name, var);
    for (Place place = loop; place; place = place->outer)
        if (place->stmt->kind == STMT_FOR &&
            (place->stmt->loop.kind == LOOP_VECTORIZED || place->stmt->loop.kind == LOOP_RING))
            refuse(sch, "the loop '%s' is vectorized or a ring, and can take no more work",
                   place->stmt->loop.var->name);
}

/* Puts the nest after the children that write what it reads, and before those that read what it writes. */
static void move_into(Schedule *sch, Place block, Place loop, Stmt nest, int64_t index)
{
    Ctx *cx = sch->cx;
    Footprint own = footprint(cx, block->stmt);
    Stmts children = children_of(cx, loop->stmt->body), result = {0};
    int earliest = 0, latest = children.count;
    for (int i = 0; i < children.count; i++) {
        Footprint used = footprint(cx, children.at[i]);
        if (share_a_buffer(used.written, own.read))
            earliest = i + 1;
        if (latest == children.count && share_a_buffer(used.read, own.written))
            latest = i;
    }
    int64_t position = index == AS_LATE_AS_POSSIBLE ? latest : index == AS_EARLY_AS_POSSIBLE ? earliest : index;
    if (earliest > latest)
        refuse(sch, "in the loop '%s', a consumer of block \"%s\" does not come after all its producers",
               loop->stmt->loop.var->name, block->stmt->block.name);
    if (position < earliest || position > latest)
        refuse(sch, "the index must be -1, -2, or from %d to %d: after the producers and before the consumers",
               earliest, latest);
    for (int i = 0; i <= children.count; i++) {
        if (i == position)
            PUSH(cx, &result, nest);
        if (i < children.count)
            PUSH(cx, &result, children.at[i]);
    }
    replace_stmt(sch, loop->stmt, with_body(cx, loop->stmt, seq(cx, result)));
    replace_stmt(sch, block->stmt, nothing(cx));
}

/* What is in shared memory is computed for all threads at once, so their loops count as inside. */
static Space demand_space(Schedule *sch, const Touch *read, Place loop)
{
    Places all = loops_between(sch->cx, NULL, read->place), varying = {0};
    EACH (place, all) {
        Stmt s = (*place)->stmt;
        if ((*place)->depth > loop->depth ||
            (read->buffer->scope == SCOPE_SHARED && is_bound_loop(s) && !is_block_axis(s->loop.axis)))
            PUSH(sch->cx, &varying, *place);
    }
    return loop_space(sch, varying, read->guards);
}

void sch_compute_at(Schedule *sch, Block block, Loop loop, bool keeps_unit_loops, int64_t index)
{
    Ctx *cx = sch->cx;
    Place there = loop_place(sch, loop), here = block_place(sch, block);
    Stmt s = here->stmt;
    check_destination(sch, here, there);
    Demand demand = {sch, s->block.iters, NEW_ARRAY(cx, Range, s->block.iters.count), false};
    Stmts stores = find_stmts(cx, s->body, STMT_STORE);
    EACH (own, stores) {
        Touches touches = touches_of(sch, (*own)->store.buffer);
        require_intermediate(sch, touches, s, (*own)->store.buffer);
        EACH (read, touches) {
            if (is_by(read, block))
                continue;
            if (!is_inside(read->place, there) || read->place->stmt == there->stmt)
                refuse(sch, "%s reads '%s' outside the loop '%s'", toucher_name(cx, read), read->buffer->name,
                       loop->name);
            if (ends_in_vector(read->indices))
                refuse(sch, "%s reads '%s' in vectors", toucher_name(cx, read), read->buffer->name);
            Space space = demand_space(sch, read, there);
            add_demand(&demand, (*own)->store.indices, read, &space);
        }
    }
    if (!demand.is_started)
        refuse(sch, "nothing in the loop '%s' reads what block \"%s\" writes", loop->name, s->block.name);
    Move move = begin_move(sch, here, footprint(cx, s).written);
    move_into(sch, here, there, demanded_nest(&demand, s, there, (Exprs){0}, keeps_unit_loops), index);
    check_move(sch, &move, (Blocks){&block, 1, 0});
}

/* A consumer that follows its producer misses what that never writes, which in a parameter has a value all the same. */
static void require_produced(Schedule *sch, Touches touches, const Touch *write, Block consumer)
{
    EACH (read, touches)
        if (!read->is_write && is_by(read, consumer) && is_param(sch, read->buffer))
            require_handed_over(sch, write, read);
}

/* A reduction may take its terms as its producer makes them, over several iterations. */
static void check_spread_reduction(Schedule *sch, Block block, const Demand *demand)
{
    bool is_spread = false;
    for (int i = 0; i < demand->iters.count; i++) {
        BlockIter iter = demand->iters.at[i];
        is_spread |= iter.kind == ITER_REDUCE &&
                     (demand->ranges[i].min != iter.domain.min || demand->ranges[i].extent != iter.domain.extent);
    }
    if (!is_spread)
        return;
    Touch instances = instances_of(sch, block_place(sch, block));
    const char *name = toucher_name(sch->cx, &instances);
    if (!instances.traits.commutes || !adds_terms_once(sch, &instances, false))
        refuse(sch, "%s would not get each term of its reduction once, in an order that it can take", name);
    Places loops = loops_between(sch->cx, NULL, instances.place);
    EACH (loop, loops)
        if (is_bound_loop((*loop)->stmt) && !is_thread_axis((*loop)->stmt->loop.axis) &&
            reduces_along(&instances, *loop))
            refuse(sch, "%s would reduce along %s, where results cannot be combined", name,
                   axis_name((*loop)->stmt->loop.axis));
}

void sch_reverse_compute_at(Schedule *sch, Block block, Loop loop, bool keeps_unit_loops, int64_t index)
{
    Ctx *cx = sch->cx;
    Place there = loop_place(sch, loop), here = block_place(sch, block);
    Stmt s = here->stmt;
    check_destination(sch, here, there);
    Demand demand = {sch, s->block.iters, NEW_ARRAY(cx, Range, s->block.iters.count), false};
    Buffers reads = footprint(cx, s).read, produced = footprint(cx, there->stmt).written;
    Exprs guards = {0};
    EACH (buffer, reads) {
        if (demand.is_started || !has_buffer(produced, *buffer))
            continue;
        Touches touches = touches_of(sch, *buffer);
        const Touch *write = sole_write(touches);
        if (!write)
            refuse(sch, "'%s' is written in several places, or updated in place", (*buffer)->name);
        if (!is_inside(write->place, there))
            refuse(sch, "%s finishes '%s' outside the loop '%s'", toucher_name(cx, write), (*buffer)->name, loop->name);
        Space space = space_inside(sch, write, there);
        add_demand(&demand, operands_of(sole_element(sch, s, *buffer)), write, &space);
        EACH (guard, write->guards)
            if (!varies_with(*guard, space.vars))
                PUSH(cx, &guards, *guard);
        require_produced(sch, touches, write, block);
    }
    if (!demand.is_started)
        refuse(sch, "nothing in the loop '%s' writes what block \"%s\" reads", loop->name, s->block.name);
    Move move = begin_move(sch, here, (Buffers){0});
    move_into(sch, here, there, demanded_nest(&demand, s, there, guards, keeps_unit_loops), index);
    check_spread_reduction(sch, block, &demand);
    check_move(sch, &move, (Blocks){&block, 1, 0});
}
