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

/* Walks only that child of the root which holds the loop or block, since a function may have hundreds. */
static void collect_around(Collector *self, Place place)
{
    Place top = place_at_depth(place, 1);
    bool is_sequence = top->stmt->kind == STMT_SEQ;
    collect(self, (Touch){.place = is_sequence ? top : NULL}, place_at_depth(place, is_sequence ? 2 : 1)->stmt);
}

Touches touches_inside(Schedule *sch, Buffer buffer, Place place)
{
    Collector self = {sch, .buffer = buffer};
    collect_around(&self, place);
    Touches inside = {0};
    EACH (touch, self.found)
        if (is_inside(touch->place, place))
            PUSH(sch->cx, &inside, *touch);
    return inside;
}

Touch instances_of(Schedule *sch, Place block)
{
    Collector self = {sch, .block = block->stmt};
    collect_around(&self, block);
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
