/* Grows a block's domain, over copies of its buffers that hold the reduction's identity past their ends. */
#include "passes/analysis/reduction.h"
#include "passes/schedule/tree.h"

enum { MAX_PADDING = 1 << 20 };

typedef struct {
    Rewriter rw;
    Schedule *sch;
    Stmt block;
    BlockIters grown; /* the block's iterators, with their new domains */
    Exprs padded;     /* the variables of those that grew */
    Expr identity;    /* NULL unless a reduction iterator grew */
    Map elements;     /* a load -> the same in its padded buffer */
    Stmts before, after;
} Padder;

static int iter_position(const Padder *self, Expr index)
{
    return find_expr(iter_vars(self->rw.cx, self->grown), index);
}

static Expr padding_value(const Padder *self, DType type)
{
    Ctx *cx = self->rw.cx;
    /* The identity of a sum is -0.0, but the +0.0 that hardware fills in does as well after the first term. */
    bool is_zero = !self->identity || (self->identity->op == OP_FLOAT && self->identity->real == 0);
    return is_zero ? constant(cx, type, 0) : cast(cx, type, self->identity);
}

/* Makes the padded buffer and the block that fills it, or that copies the results out of it. */
static Expr padded_element(Padder *self, Expr element, bool is_write)
{
    Schedule *sch = self->sch;
    Ctx *cx = sch->cx;
    Buffer buffer = element->buffer;
    Exprs shape = {0}, used = {0}, indices = {0};
    for (int i = 0; i < element->count; i++) {
        Expr index = element->args[i];
        int position = iter_position(self, index);
        if (!is_int(index) && (position < 0 || find_expr(operands_of(element), index) != i))
            refuse(sch,
                   "each index of '%s' in block \"%s\" must be a constant or an iterator of its own: use reindex first",
                   buffer->name, self->block->block.name);
        Expr one = constant(cx, index->type, 1);
        PUSH(cx, &shape, position < 0 ? one : self->grown.at[position].domain.extent);
        PUSH(cx, &used, position < 0 ? one : self->block->block.iters.at[position].domain.extent);
        PUSH(cx, &indices, position < 0 ? constant(cx, index->type, 0) : index);
    }
    Buffer padded = derived_buffer(sch, buffer, "_pad", buffer->scope, shape);
    add_root_buffer(sch, padded);
    BlockIters iters = fresh_iters(cx, is_write ? used : shape);
    Exprs vars = iter_vars(cx, iters), old = {0};
    Expr is_real = boolean(cx, true);
    for (int i = 0; i < used.count; i++) {
        PUSH(cx, &old, is_int(element->args[i]) ? add(cx, vars.at[i], element->args[i]) : vars.at[i]);
        if (used.at[i] != shape.at[i])
            is_real = both(cx, is_real, less(cx, vars.at[i], used.at[i]));
    }
    Stmt copy = is_write ? store(cx, buffer, old, load(cx, padded, vars))
                         : store(cx, padded, vars,
                                 if_then_else(cx, is_real, load(cx, buffer, old), padding_value(self, buffer->type)));
    Stmt stage = in_new_loops(sch, new_map_block(sch, padded->name, iters, copy), NULL, true);
    PUSH(cx, is_write ? &self->after : &self->before, stage);
    return load(cx, padded, indices);
}

static Expr pad_load(Rewriter *rw, Expr e)
{
    Padder *self = (Padder *)rw;
    if (!uses_any_var(e, self->padded) && !e->is_data)
        return e;
    bool is_partial_op = is_division(e->op) || e->op == OP_SHL || e->op == OP_SHR;
    if (is_partial_op && !is_int(e->args[1]))
        refuse(self->sch, "block \"%s\" divides or shifts by a value that may be undefined in the padding",
               self->block->block.name);
    if (e->op == OP_LOAD && any_is_data(operands_of(e)))
        refuse(self->sch, "block \"%s\" indexes '%s' with data", self->block->block.name, e->buffer->name);
    if (e->op != OP_LOAD || !uses_any_var(e, self->padded))
        return rewrite_operands(rw, e);
    if (!map_get(&self->elements, e))
        map_put(rw->cx, &self->elements, e,
                padded_element(self, e, has_buffer(footprint(rw->cx, self->block).written, e->buffer)));
    return map_get(&self->elements, e);
}

static Stmt pad_stmt(Rewriter *rw, Stmt s)
{
    /* A name would hide that an index follows a padded iterator. */
    if (s->kind == STMT_LET && !s->let.var->is_data && uses_any_var(s->let.value, ((Padder *)rw)->padded))
        return rewrite_stmt(rw, replace_var_stmt(rw->cx, s->body, s->let.var, s->let.value));
    if (s->kind != STMT_STORE)
        return rewrite_children(rw, s);
    Expr value = rewrite_expr(rw, s->store.value);
    Expr target = rewrite_expr(rw, load(rw->cx, s->store.buffer, s->store.indices));
    return store(rw->cx, target->buffer, operands_of(target), value);
}

typedef struct {
    Rewriter rw;
    const Padder *padder;
    Expr var;
} PaddedTerm;

static Expr as_in_padding(Rewriter *rw, Expr e)
{
    const PaddedTerm *self = (PaddedTerm *)rw;
    return e->op == OP_LOAD && uses_var(e, self->var) ? padding_value(self->padder, e->type) : rewrite_operands(rw, e);
}

/* A term past the end of a reduction iterator must be the identity, whatever the other iterators are. */
static void check_padded_terms(Padder *self, Expr var)
{
    Schedule *sch = self->sch;
    const char *name = self->block->block.name;
    if (!traits_of(sch, self->block)->commutes)
        refuse(sch, "the reduction of block \"%s\" has no known identity to pad with", name);
    Reduction reduction = recognize_reduction(sch->cx, self->block->body);
    if (reduction.identities.count != 1 || !equals_int(reduction.condition, 1))
        refuse(sch, "block \"%s\" must reduce one value, with a known identity, for '%s' to be padded", name,
               var->name);
    self->identity = reduction.identities.at[0];
    Expr term = rewrite_expr(&(PaddedTerm){{sch->cx, .expr = as_in_padding}, self, var}.rw, reduction.inputs.at[0]);
    if (term != self->identity && term != padding_value(self, term->type))
        refuse(sch,
               "padding '%s' would add terms to block \"%s\" that are not known to be the identity: compute its "
               "operands in blocks of their own",
               var->name, name);
}

/* An iterator of one value need not be an index, but once padded it would repeat the work. */
static void require_in_targets(Schedule *sch, Stmt block, Expr var)
{
    Stmts stores = find_stmts(sch->cx, block->body, STMT_STORE);
    EACH (s, stores)
        if (!any_uses((*s)->store.indices, var))
            refuse(sch, "the iterator '%s' cannot be padded: it is not an index of '%s'", var->name,
                   (*s)->store.buffer->name);
}

static bool guards_a_read(Expr e)
{
    for (int i = 1; i < e->count && is_lazy_operand(e, i); i++)
        if (e->args[i]->reads_memory && !e->args[0]->is_data)
            return true;
    return false;
}

void sch_pad_einsum(Schedule *sch, Block block, Integers multiples)
{
    Ctx *cx = sch->cx;
    Place place = block_place(sch, block);
    Stmt s = place->stmt;
    if (multiples.count != s->block.iters.count)
        refuse(sch, "block \"%s\" has %d iterators, but the padding has %d entries", s->block.name,
               s->block.iters.count, multiples.count);
    Padder self = {{cx, pad_stmt, pad_load, NULL}, sch, .block = s};
    Places loops = loops_between(cx, NULL, place);
    Map extents = {0};
    focus_on(sch, NULL);
    for (int i = 0; i < multiples.count; i++) {
        BlockIter iter = s->block.iters.at[i];
        int64_t multiple = multiples.at[i];
        if (multiple < 1 || multiple > MAX_PADDING)
            refuse(sch, "each entry of the padding must be from 1 to %d", MAX_PADDING);
        Expr extent = rounded_up(cx, iter.domain.extent, multiple);
        if (!prove_equal(sch->an, extent, iter.domain.extent)) {
            iter.domain.extent = simplify(sch->an, extent);
            PUSH(cx, &self.padded, iter.var);
            map_put(cx, &extents, iter.binding, iter.domain.extent);
        }
        PUSH(cx, &self.grown, iter);
    }
    if (!self.padded.count)
        return;
    Stmt old = sole_nest(sch, place)->stmt;
    require_whole_block(sch, s);
    require_copyable_results(sch, s);
    if (stmt_has_part(cx, s, guards_a_read))
        refuse(sch, "block \"%s\" reads under a condition on its indices: compute that in a block of its own",
               s->block.name);
    EACH (iter, self.grown) {
        if (find_expr(self.padded, iter->var) < 0)
            continue;
        if (find_expr(loop_vars(cx, loops), iter->binding) < 0 || uses_var(s->block.predicate, iter->binding))
            refuse(sch, "the iterator '%s' must follow one loop: pad before splitting or fusing", iter->var->name);
        if (iter->kind == ITER_REDUCE)
            check_padded_terms(&self, iter->var);
        else
            require_in_targets(sch, s, iter->var);
    }
    struct StmtNode node = *s;
    node.block.iters = self.grown;
    node.body = rewrite_stmt(&self.rw, s->body);
    node.block.init = rewrite_stmt(&self.rw, s->block.init);
    Stmt nest = make_stmt(cx, node);
    for (int i = loops.count - 1; i >= 0; i--) {
        node = *loops.at[i]->stmt;
        node.loop.extent = map_get(&extents, node.loop.var) ? map_get(&extents, node.loop.var) : node.loop.extent;
        node.body = nest;
        nest = make_stmt(cx, node);
    }
    replace_stmt(sch, old, SEQ(cx, seq(cx, self.before), nest, seq(cx, self.after)));
}
