/* Wraps the inner loops of a block in a block of their own, whose iterators count tiles. */
#include "base/integer.h"
#include "passes/schedule/touch.h"

typedef struct {
    Schedule *sch;
    Space space; /* of the inner loops */
    Loops outer_loops;
    BlockIters outer, inner;
    Map values; /* of the old iterators, over the new ones */
    Expr outer_guard;
} Division;

/* e / divisor, term by term so that loops of one iteration stay in it; NULL if some term is no multiple. */
static Expr termwise_quotient(Ctx *cx, Expr e, int64_t divisor)
{
    if (divisor == 1)
        return e;
    if (is_int(e))
        return e->integer % divisor ? NULL : floordiv(cx, e, divisor);
    if (e->op == OP_ADD) {
        Expr left = termwise_quotient(cx, e->args[0], divisor), right = termwise_quotient(cx, e->args[1], divisor);
        return left && right ? add(cx, left, right) : NULL;
    }
    if (e->op != OP_MUL || !is_int(e->args[1]))
        return NULL;
    int64_t common = gcd_i64(e->args[1]->integer, divisor);
    Expr rest = termwise_quotient(cx, e->args[0], divisor / common);
    return rest ? mul(cx, rest, e->args[1]->integer / common) : NULL;
}

static Expr tile_number(Division *self, BlockIter iter, Expr base, Expr extent)
{
    Schedule *sch = self->sch;
    Expr number = is_int(extent) && extent->integer > 0 ? termwise_quotient(sch->cx, base, extent->integer) : NULL;
    if (!number && !equals_int(simplify(sch->an, floormod(sch->cx, base, extent)), 0))
        refuse(sch, "the tiles of the iterator '%s' do not start at multiples of their size", iter.var->name);
    return number ? number : simplify(sch->an, floordiv(sch->cx, base, extent));
}

static void divide_iter(Division *self, BlockIter iter)
{
    Schedule *sch = self->sch;
    Ctx *cx = sch->cx;
    DType type = iter.var->type;
    Expr zero = constant(cx, type, 0), offset = zero;
    Linear form = linear_form(&self->space, iter.binding);
    EACH (part, form.parts)
        offset = add(cx, offset, mul(cx, part->atom, part->scale));
    Range range = index_hull(&self->space, offset);
    if (!range.min || !equals_int(range.min, 0) || uses_any_var(offset, self->outer_loops))
        refuse(sch, "the iterator '%s' is not a sum of what the outer loops give and what the inner ones do",
               iter.var->name);
    Expr extent = cast(cx, type, range.extent);
    Expr tiles = simplify(sch->an, floordiv(cx, sub(cx, add(cx, iter.domain.extent, extent), 1), extent));
    BlockIter outer = {iter.kind,
                       new_var(cx, format_text(cx, "%s_o", iter.var->name), type),
                       {zero, tiles},
                       cast(cx, type, tile_number(self, iter, form.base, extent))};
    PUSH(cx, &self->outer, outer);
    self->outer_guard = require_clause(sch, self->outer_guard, less(cx, outer.binding, tiles));
    Expr value = outer.var;
    if (!equals_int(extent, 1)) {
        Expr var = new_var(cx, format_text(cx, "%s_i", iter.var->name), type);
        PUSH(cx, &self->inner, (BlockIter){iter.kind, var, {zero, extent}, cast(cx, type, offset)});
        value = equals_int(tiles, 1) ? var : add(cx, mul(cx, outer.var, extent), var);
    }
    map_put(cx, &self->values, iter.var, value);
}

/* The outer block's init runs once for the whole tile, ahead of all its terms. */
static void check_init_can_lead(Schedule *sch, Place block, Place loop)
{
    Ctx *cx = sch->cx;
    Touch instances = instances_of(sch, block);
    Exprs spatial = iter_bindings(cx, block->stmt->block.iters, ITER_SPATIAL);
    Places loops = loops_between(cx, loop->outer, instances.place);
    EACH (inner, loops)
        if (reduces_along(&instances, *inner) && any_uses(spatial, (*inner)->stmt->loop.var))
            refuse(sch, "the loop '%s' picks both the element and the term", (*inner)->stmt->loop.var->name);
    focus_on(sch, instances.place);
    Space space = loop_space(sch, loops, instances.guards);
    Expr repeats = first_undetermined(&space, instances.indices, space.vars);
    if (repeats)
        refuse(sch, "block \"%s\" may repeat its work along the loop '%s'", block->stmt->block.name, repeats->name);
}

Block sch_blockize(Schedule *sch, Loop loop)
{
    Ctx *cx = sch->cx;
    Blocks inside = sch_blocks_in_loop(sch, loop);
    Place top = loop_place(sch, loop), place = inside.count == 1 ? block_place(sch, inside.at[0]) : NULL;
    if (!place || own_nest(place)->depth > top->depth)
        refuse(sch, "the loop '%s' must be a perfect nest around one block", loop->name);
    Stmt s = place->stmt;
    BlockTraits traits = *traits_of(sch, s);
    if (traits.role == ROLE_OPAQUE)
        refuse(sch, "block \"%s\" is not known to give each instance an element of its own", s->block.name);
    if (s->block.init)
        check_init_can_lead(sch, place, top);

    focus_on(sch, place);
    Division self = {sch, loop_space(sch, loops_between(cx, top->outer, place), (Exprs){0}),
                     .outer_guard = boolean(cx, true)};
    self.outer_loops = loop_vars(cx, loops_between(cx, NULL, top->outer));
    struct StmtNode inner = *s;
    inner.block.predicate = boolean(cx, true);
    Exprs clauses = clauses_of(cx, s->block.predicate);
    Buffers written = footprint(cx, s).written;
    EACH (clause, clauses) {
        bool changes = uses_any_var(*clause, self.space.vars) || expr_reads_any(*clause, written);
        Expr *predicate = changes ? &inner.block.predicate : &self.outer_guard;
        *predicate = both(cx, *predicate, *clause);
    }
    EACH (iter, s->block.iters)
        divide_iter(&self, *iter);
    inner.block.iters = self.inner;
    inner.body = substitute_stmt(cx, s->body, &self.values);
    inner.block.init = substitute_stmt(cx, s->block.init, &self.values);

    struct StmtNode outer = {
        .block = {format_text(cx, "%s_o", s->block.name), self.outer, .predicate = self.outer_guard}};
    BlockTraits outer_traits = traits;
    outer_traits.block = ROOT_BLOCK;
    if (s->block.init) {
        struct StmtNode bare = inner;
        bare.attrs = (Attrs){0};
        outer.block.init = init_nest(sch, place_inside(cx, place->outer, make_stmt(cx, bare)), top->outer);
        inner.block.init = NULL;
        traits.role = ROLE_UPDATE;
    }
    /* Its instances are now those of one tile. */
    traits.is_partial = true;
    outer.body = with_innermost_block(cx, top->stmt, block_with_traits(sch, inner, traits));
    Stmt result = block_with_traits(sch, outer, outer_traits);
    replace_stmt(sch, top->stmt, result);
    return traits_of(sch, result)->block;
}
