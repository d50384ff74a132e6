#include "passes/schedule/touch.h"

typedef struct {
    Schedule *sch;
    Buffer buffer;
    Stmt block; /* whose instances are wanted instead */
    Map values; /* of iterators and bindings, over loop variables */
    Touches found;
} Collector;

static Touch under(Collector *self, Touch around, Expr condition)
{
    Ctx *cx = self->sch->cx;
    if (!equals_int(condition, 1))
        around.guards = joined_exprs(cx, around.guards, clauses_of(cx, substitute(cx, condition, &self->values)));
    return around;
}

static void record(Collector *self, Touch touch, Exprs indices, bool is_write)
{
    touch.buffer = self->buffer;
    touch.indices = substitute_all(self->sch->cx, indices, &self->values);
    touch.is_write = is_write;
    PUSH(self->sch->cx, &self->found, touch);
}

static void collect_reads(Collector *self, const Touch *around, Expr e)
{
    if (!e->reads_memory || !expr_reads(e, self->buffer))
        return;
    for (int i = 0; i < e->count; i++) {
        Touch inner = *around;
        if (e->op == OP_SELECT && i > 0 && e->args[0]->type.lanes == 1)
            inner = under(self, inner, i == 1 ? e->args[0] : unary(self->sch->cx, OP_NOT, e->args[0]));
        collect_reads(self, &inner, e->args[i]);
    }
    if (e->op == OP_LOAD && e->buffer == self->buffer)
        record(self, *around, operands_of(e), false);
}

static void collect(Collector *self, Touch around, Stmt s);

static void collect_block(Collector *self, Touch around, Stmt s)
{
    Ctx *cx = self->sch->cx;
    collect_reads(self, &around, s->block.predicate);
    around = under(self, around, s->block.predicate);
    EACH (iter, s->block.iters) {
        collect_reads(self, &around, iter->binding);
        Expr value = substitute(cx, iter->binding, &self->values);
        map_put(cx, &self->values, iter->var, value);
        if (iter->kind == ITER_REDUCE)
            around.reduced = joined_exprs(cx, around.reduced, EXPRS(cx, value));
    }
    around.block = around.place;
    around.traits = *traits_of(self->sch, s);
    around.is_init = around.traits.role == ROLE_INIT;
    if (s == self->block)
        record(self, around, iter_vars(cx, s->block.iters), true);
    if (s->block.init) {
        Touch in_init = around;
        in_init.is_init = around.traits.role != ROLE_OPAQUE;
        collect(self, in_init, s->block.init);
    }
    collect(self, around, s->body);
}

static void collect(Collector *self, Touch around, Stmt s)
{
    Ctx *cx = self->sch->cx;
    struct PlaceNode *place = (struct PlaceNode *)place_inside(cx, around.place, s);
    around.place = place;
    switch (s->kind) {
    case STMT_SEQ:
        EACH (child, s->seq)
            collect(self, around, *child);
        return;
    case STMT_BLOCK: collect_block(self, around, s); return;
    case STMT_STORE:
        collect_reads(self, &around, s->store.value);
        EACH (index, s->store.indices)
            collect_reads(self, &around, *index);
        if (s->store.buffer == self->buffer)
            record(self, around, s->store.indices, true);
        return;
    case STMT_IF:
        collect_reads(self, &around, s->branch.condition);
        collect(self, under(self, around, s->branch.condition), s->body);
        if (s->branch.otherwise)
            collect(self, under(self, around, unary(cx, OP_NOT, s->branch.condition)), s->branch.otherwise);
        return;
    case STMT_WHILE:
        collect_reads(self, &around, s->branch.condition);
        around = under(self, around, new_data_var(cx, "continues", TYPE(BOOL)));
        break;
    case STMT_FOR:
        collect_reads(self, &around, s->loop.extent);
        place->extent = substitute(cx, s->loop.extent, &self->values);
        break;
    case STMT_LET:
        collect_reads(self, &around, s->let.value);
        if (!s->let.var->is_data)
            map_put(cx, &self->values, s->let.var, substitute(cx, s->let.value, &self->values));
        break;
    default: break;
    }
    if (s->body)
        collect(self, around, s->body);
}

Touches touches_of(Schedule *sch, Buffer buffer)
{
    Collector self = {sch, .buffer = buffer};
    collect(&self, (Touch){0}, sch->draft.body);
    return self.found;
}

Touch instances_of(Schedule *sch, Place block)
{
    Collector self = {sch, .block = block->stmt};
    Place top = place_at_depth(block, 1);
    bool is_sequence = top->stmt->kind == STMT_SEQ;
    collect(&self, (Touch){.place = is_sequence ? top : NULL}, place_at_depth(block, is_sequence ? 2 : 1)->stmt);
    if (!self.found.count)
        refuse(sch, "block \"%s\" is not where it was", block->stmt->block.name);
    return self.found.at[0];
}

const char *toucher_name(Ctx *cx, const Touch *touch)
{
    return touch->block ? format_text(cx, "block \"%s\"", touch->block->stmt->block.name)
                        : format_text(cx, "the statement on line %d of the source", touch->place->stmt->loc.line);
}

bool is_by(const Touch *touch, Block block)
{
    return touch->traits.block.id == block.id;
}

bool has_block(Blocks blocks, Block block)
{
    EACH (other, blocks)
        if (other->id == block.id)
            return true;
    return false;
}

const Touch *sole_write(Touches touches)
{
    const Touch *first = NULL;
    EACH (touch, touches) {
        if (!touch->is_write || touch->is_init)
            continue;
        if (first || touch->traits.role == ROLE_OPAQUE)
            return NULL;
        first = touch;
    }
    return first;
}

bool shares_a_loop(const Touch *a, const Touch *b)
{
    for (Place place = common_place(a->place, b->place); place; place = place->outer)
        if (place->stmt->kind == STMT_FOR || place->stmt->kind == STMT_WHILE)
            return true;
    return false;
}

bool reduces_along(const Touch *touch, Place loop)
{
    return !equals_int(loop->extent, 1) && any_uses(touch->reduced, loop->stmt->loop.var);
}

/* Coverage */

Space space_inside(Schedule *sch, const Touch *touch, Place level)
{
    return loop_space(sch, loops_between(sch->cx, level, touch->place), touch->guards);
}

static Place unfinished_loop(Schedule *sch, const Touch *write, Place level)
{
    Places loops = loops_between(sch->cx, NULL, level);
    EACH (loop, loops)
        if (reduces_along(write, *loop))
            return *loop;
    return NULL;
}

/* The guard as a condition on the element, or NULL. */
static Expr guard_on_element(const Space *space, const Touch *write, Exprs element, Expr guard)
{
    Ctx *cx = space->cx;
    if (guard->is_data)
        return NULL;
    /* An element is written if the first of the instances that share it runs. */
    Expr first = guard;
    EACH (var, space->vars)
        if (!any_uses(write->indices, *var))
            first = replace_var(cx, first, *var, constant(cx, (*var)->type, 0));
    if (prove(space->an, first))
        return boolean(cx, true);
    Expr condition = first;
    for (int i = 0; i < element.count; i++)
        if (uses_any_var(write->indices.at[i], space->vars))
            condition = replace_expr(cx, condition, write->indices.at[i], element.at[i]);
    if (uses_any_var(condition, space->vars)) {
        Map inverse = invert_indices(space, write->indices, element);
        condition = substitute(cx, condition, &inverse);
    }
    return uses_any_var(condition, space->vars) ? NULL : condition;
}

bool find_written(Schedule *sch, const Touch *write, Place level, Written *written)
{
    Ctx *cx = sch->cx;
    focus_on(sch, write->place);
    Space space = space_inside(sch, write, level);
    Exprs unused = {0};
    if (unfinished_loop(sch, write, level) || !fills_box(&space, write->indices, written->box, &unused))
        return false;
    written->element = index_stand_ins(cx, write->indices);
    written->condition = boolean(cx, true);
    EACH (guard, unused) {
        Expr condition = guard_on_element(&space, write, written->element, *guard);
        if (!condition)
            return false;
        written->condition = both(cx, written->condition, condition);
    }
    return true;
}

bool writes_all(Schedule *sch, const Touch *write, Exprs extents)
{
    Written written;
    if (!find_written(sch, write, NULL, &written))
        return false;
    focus_on(sch, NULL);
    for (int i = 0; i < extents.count; i++) {
        Range range = written.box[i];
        if (!equals_int(range.min, 0) || !prove(sch->an, less_equal(sch->cx, extents.at[i], range.extent)))
            return false;
        assume_range(sch->an, written.element.at[i], range.min, extents.at[i]);
    }
    return prove(sch->an, written.condition);
}

static bool is_in_range(Schedule *sch, const Space *space, Expr index, Range range)
{
    Ctx *cx = sch->cx;
    Expr offset = sub(cx, index, range.min);
    if (prove(sch->an, less_equal(cx, 0, offset)) && prove(sch->an, less(cx, offset, range.extent)))
        return true;
    Range hull = index_hull(space, index);
    return hull.min && prove(sch->an, less_equal(cx, range.min, hull.min)) &&
           prove(sch->an, less_equal(cx, add(cx, hull.min, hull.extent), add(cx, range.min, range.extent)));
}

bool is_covered(Schedule *sch, const Touch *write, const Touch *read)
{
    Ctx *cx = sch->cx;
    Place level = common_place(write->place, read->place);
    Written written;
    if (read < write || !find_written(sch, write, level, &written))
        return false;
    focus_on(sch, read->place);
    Space space = space_inside(sch, read, level);
    bool is_inside_box[MAX_RANK];
    /* Guards change how the analyzer spells what they limit, so they are assumed only where they are needed. */
    for (int i = 0; i < read->indices.count; i++)
        is_inside_box[i] =
            read->indices.at[i]->type.lanes == 1 && is_in_range(sch, &space, read->indices.at[i], written.box[i]);
    EACH (guard, read->guards)
        assume(sch->an, *guard);
    for (int i = 0; i < read->indices.count; i++) {
        Expr index = read->indices.at[i];
        if (index->type.lanes > 1)
            return false;
        assume(sch->an, is_below(cx, index, read->buffer->shape.at[i]));
        if (!is_inside_box[i] && !is_in_range(sch, &space, index, written.box[i]))
            return false;
    }
    Map element = pair_up(cx, written.element, read->indices);
    Exprs clauses = clauses_of(cx, substitute(cx, written.condition, &element));
    EACH (clause, clauses)
        if (find_expr(read->guards, *clause) < 0 && !prove(sch->an, *clause))
            return false;
    return true;
}

void require_finished(Schedule *sch, const Touch *write, const Touch *read)
{
    Ctx *cx = sch->cx;
    if (read < write)
        refuse(sch, "%s reads '%s' before %s writes it", toucher_name(cx, read), read->buffer->name,
               toucher_name(cx, write));
    Place loop = unfinished_loop(sch, write, common_place(write->place, read->place));
    if (loop)
        refuse(sch, "%s reads '%s' inside the loop '%s', where %s has not finished its reduction",
               toucher_name(cx, read), read->buffer->name, loop->stmt->loop.var->name, toucher_name(cx, write));
}

void require_handed_over(Schedule *sch, const Touch *write, const Touch *read)
{
    require_finished(sch, write, read);
    if (!is_covered(sch, write, read))
        refuse(sch, "%s may read elements of '%s' that %s does not write in the same iteration",
               toucher_name(sch->cx, read), read->buffer->name, toucher_name(sch->cx, write));
}

void require_intermediate(Schedule *sch, Touches touches, Stmt block, Buffer buffer)
{
    Ctx *cx = sch->cx;
    Block own = traits_of(sch, block)->block;
    if (is_param(sch, buffer))
        refuse(sch, "block \"%s\" writes '%s', which is an output of the function", block->block.name, buffer->name);
    const Touch *write = sole_write(touches);
    EACH (touch, touches)
        if (touch->is_write && !is_by(touch, own))
            refuse(sch, "%s also writes '%s'", toucher_name(cx, touch), buffer->name);
    if (!write)
        refuse(sch, "block \"%s\" does not give each element of '%s' one value", block->block.name, buffer->name);
    EACH (touch, touches)
        if (!is_by(touch, own))
            require_finished(sch, write, touch);
}

/* Moves */

Move begin_move(Schedule *sch, Place block, Buffers left_out)
{
    Footprint used = footprint(sch->cx, block->stmt);
    Move move = {traits_of(sch, block->stmt)->block, .written = used.written};
    EACH (buffer, used.written)
        add_buffer(sch->cx, &used.read, *buffer);
    EACH (buffer, used.read) {
        if (!has_buffer(left_out, *buffer)) {
            PUSH(sch->cx, &move.buffers, *buffer);
            PUSH(sch->cx, &move.before, touches_of(sch, *buffer));
        }
    }
    return move;
}

static bool conflicts(const Touch *touch, const Touch *other)
{
    return (touch->is_write || other->is_write) && !(touch->is_write && is_by(other, touch->traits.block));
}

/* Inside a common loop, only a finished element of the same iteration may pass from one to the other. */
static void check_meeting(Schedule *sch, Touches touches, const Touch *a, const Touch *b, bool needs_cover)
{
    Ctx *cx = sch->cx;
    const Touch *write = a->is_write ? a : b, *read = a->is_write ? b : a;
    if (write->is_init && !read->is_write && sole_write(touches))
        return;
    if (read->is_write || write != sole_write(touches) || is_by(read, write->traits.block))
        refuse(sch, "%s overwrites '%s' in a loop in which %s uses it", toucher_name(cx, write), write->buffer->name,
               toucher_name(cx, read));
    (needs_cover ? require_handed_over : require_finished)(sch, write, read);
}

/* The conflicting touches that come before this one. */
static Touches checked_predecessors(Schedule *sch, Touches touches, const Touch *touch, bool needs_cover)
{
    Touches earlier = {0};
    EACH (other, touches) {
        if (other == touch || !conflicts(touch, other))
            continue;
        if (shares_a_loop(touch, other))
            check_meeting(sch, touches, touch, other, needs_cover);
        if (other < touch)
            PUSH(sch->cx, &earlier, *other);
    }
    return earlier;
}

static void check_moved_buffer(Schedule *sch, const Move *move, Buffer buffer, Touches before, Blocks to)
{
    Ctx *cx = sch->cx;
    bool is_write = has_buffer(move->written, buffer), is_ever_written = false;
    const Touch *old = NULL;
    EACH (touch, before) {
        is_ever_written |= touch->is_write;
        if (!old && is_by(touch, move->from) && touch->is_write == is_write)
            old = touch;
    }
    if (!old || !is_ever_written)
        return;
    /* An element of a parameter has a value even before it is written. */
    Touches was = checked_predecessors(sch, before, old, is_param(sch, buffer));
    Touches after = touches_of(sch, buffer);
    EACH (touch, after) {
        if (!has_block(to, touch->traits.block) || touch->is_write != is_write)
            continue;
        Touches is = checked_predecessors(sch, after, touch, true);
        if (is.count == was.count)
            continue;
        Touch passed = is.count > was.count ? LAST(is) : LAST(was);
        refuse(sch, "%s would move past %s, which %s '%s'", toucher_name(cx, old), toucher_name(cx, &passed),
               passed.is_write ? "writes" : "reads", buffer->name);
    }
}

void check_move(Schedule *sch, const Move *move, Blocks to)
{
    for (int i = 0; i < move->buffers.count; i++)
        check_moved_buffer(sch, move, move->buffers.at[i], move->before.at[i], to);
}
