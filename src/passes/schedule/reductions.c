/* The primitives that take a reduction apart. */
#include "passes/analysis/reduction.h"
#include "passes/schedule/dependence.h"

static bool binds_any(Ctx *cx, Stmt block, IterKind kind, Expr var)
{
    return any_uses(iter_bindings(cx, block->block.iters, kind), var);
}

/* The write of a block that has an init, or of the update inside such a block. */
static const Touch *reduction_write(Schedule *sch, Place place)
{
    Stmt block = place->stmt;
    Buffers written = footprint(sch->cx, block).written;
    const Touch *write =
        block->block.init && written.count ? sole_write(touches_inside(sch, written.at[0], place)) : NULL;
    if (!write || traits_of(sch, block)->role == ROLE_OPAQUE)
        refuse(sch, "block \"%s\" is not a reduction with an init, each of whose elements gets each term once",
               block->block.name);
    return write;
}

/* The init may run ahead if each element is met by one run of the reduction loops, and nothing else meets it before. */
static void check_hoisting(Schedule *sch, Place place, Place loop)
{
    Ctx *cx = sch->cx;
    Stmt block = place->stmt;
    const Touch *write = reduction_write(sch, place);
    if (!is_inside(place, loop) || depth_of(parent_block(place)) > loop->depth)
        refuse(sch, "the loop '%s' is not one of the loops of block \"%s\"", loop->stmt->loop.var->name,
               block->block.name);
    Places outer = loops_between(cx, NULL, loop->outer), inner = loops_between(cx, loop->outer, place);
    EACH (other, outer)
        if (reduces_along(write, *other))
            refuse(sch, "the reduction loop '%s' is outside '%s', so the init would be repeated",
                   (*other)->stmt->loop.var->name, loop->stmt->loop.var->name);
    for (Place between = place->outer; between->depth > loop->depth; between = between->outer)
        if (between->stmt->kind != STMT_FOR && between->stmt->kind != STMT_SEQ)
            refuse(sch, "only loops may stand between '%s' and block \"%s\"", loop->stmt->loop.var->name,
                   block->block.name);
    Loops spatial = {0};
    EACH (other, inner) {
        Expr var = (*other)->stmt->loop.var;
        if (reduces_along(write, *other) && binds_any(cx, block, ITER_SPATIAL, var))
            refuse(sch, "the loop '%s' picks both the element and the term of block \"%s\"", var->name,
                   block->block.name);
        if (!reduces_along(write, *other))
            PUSH(cx, &spatial, var);
    }
    focus_on(sch, write->place);
    Space space = space_inside(sch, write, loop->outer);
    Expr repeats = first_undetermined(&space, write->indices, spatial);
    if (repeats)
        refuse(sch, "block \"%s\" may compute an element anew in each iteration of '%s'", block->block.name,
               repeats->name);

    Footprint first = footprint(cx, block->block.init), all = footprint(cx, loop->stmt);
    EACH (buffer, first.read)
        if (has_buffer(all.written, *buffer))
            refuse(sch, "the init reads '%s', which the loop '%s' writes", (*buffer)->name, loop->stmt->loop.var->name);
    EACH (buffer, first.written) {
        Touches touches = touches_of(sch, *buffer);
        const Touch *update = sole_write(touches);
        EACH (touch, touches) {
            if (!is_inside(touch->place, loop) || is_inside(touch->place, place))
                continue;
            if (!update)
                refuse(sch, "%s also uses '%s' in the loop", toucher_name(cx, touch), (*buffer)->name);
            require_handed_over(sch, update, touch);
        }
    }
}

/* The clauses as they are when the `dropped` loops start. */
static Expr predicate_at_start(Schedule *sch, Place place, Loops dropped)
{
    Ctx *cx = sch->cx;
    Exprs clauses = clauses_of(cx, both(cx, place->stmt->block.predicate, guard_against_no_terms(sch, place->stmt)));
    Expr predicate = boolean(cx, true);
    focus_on(sch, place);
    EACH (clause, clauses) {
        if ((*clause)->is_data)
            refuse(sch, "the guard of block \"%s\" depends on data", place->stmt->block.name);
        Expr first = with_zeros(cx, *clause, dropped);
        predicate = first == *clause ? both(cx, predicate, first) : require_clause(sch, predicate, first);
    }
    return predicate;
}

/* Copies of the loops, with new variables, around the body. */
static Stmt in_copies_of(Schedule *sch, Places loops, const char *suffix, Stmt body)
{
    Ctx *cx = sch->cx;
    for (int i = loops.count - 1; i >= 0; i--) {
        struct StmtNode node = *loops.at[i]->stmt;
        Expr old = node.loop.var;
        node.loop.var = new_var(cx, format_text(cx, "%s%s", old->name, suffix), old->type);
        node.body = replace_var_stmt(cx, body, old, node.loop.var);
        map_put(cx, &sch->bound_at, node.loop.var, map_get(&sch->bound_at, old));
        body = make_stmt(cx, node);
    }
    return body;
}

static BlockIters spatial_iters(Ctx *cx, Stmt block)
{
    BlockIters iters = {0};
    EACH (iter, block->block.iters)
        if (iter->kind == ITER_SPATIAL)
            PUSH(cx, &iters, *iter);
    return iters;
}

Stmt init_nest(Schedule *sch, Place place, Place outer)
{
    Ctx *cx = sch->cx;
    Stmt block = place->stmt;
    Places loops = loops_between(cx, outer, place), kept = {0};
    Loops dropped = {0};
    Buffers started = footprint(cx, block->block.init).written;
    EACH (loop, loops) {
        if (expr_reads_any((*loop)->stmt->loop.extent, started))
            refuse(sch, "the extent of '%s' reads what the init of block \"%s\" writes", (*loop)->stmt->loop.var->name,
                   block->block.name);
        if (binds_any(cx, block, ITER_SPATIAL, (*loop)->stmt->loop.var))
            PUSH(cx, &kept, *loop);
        else
            PUSH(cx, &dropped, (*loop)->stmt->loop.var);
    }
    struct StmtNode node = {.attrs = block->attrs, .body = block->block.init};
    node.block.name = format_text(cx, "%s_init", block->block.name);
    node.block.iters = spatial_iters(cx, block);
    node.block.predicate = predicate_at_start(sch, place, dropped);
    return in_copies_of(sch, kept, "_init", block_with_traits(sch, node, (BlockTraits){.role = ROLE_INIT}));
}

Block sch_decompose_reduction(Schedule *sch, Block block, Loop loop)
{
    Ctx *cx = sch->cx;
    Place there = loop_place(sch, loop), here = block_place(sch, block);
    check_hoisting(sch, here, there);
    Stmt init = init_nest(sch, here, there->outer);
    struct StmtNode update = *here->stmt;
    update.block.name = format_text(cx, "%s_update", update.block.name);
    update.block.init = NULL;
    BlockTraits traits = *traits_of(sch, here->stmt);
    traits.role = ROLE_UPDATE;
    replace_stmt(sch, there->stmt, SEQ(cx, init, there->stmt));
    replace_stmt(sch, here->stmt, block_with_traits(sch, update, traits));
    return first_block_in(sch, init);
}

/* A reduction that is being split into partial results along one loop, and their sum. */
typedef struct {
    Schedule *sch;
    Place place;
    Loop loop;
    Expr extent;
    Loops others; /* the rest of its reduction loops */
    Reduction reduction;
    Exprs starts; /* of each partial result: using them several times changes nothing */
    Buffers partials;
    int axis;
} Factoring;

static Exprs harmless_starts(Schedule *sch, Stmt block, const Reduction *reduction)
{
    Ctx *cx = sch->cx;
    Stmts stores = find_stmts(cx, block->block.init, STMT_STORE);
    Exprs inits = {0};
    bool is_constant = true;
    /* The reducer's members need not be in the order of the stores. */
    EACH (target, reduction->targets)
        EACH (s, stores)
            if ((*s)->store.buffer == (*target)->buffer)
                PUSH(cx, &inits, (*s)->store.value);
    EACH (init, inits)
        is_constant &= is_number(*init);
    if (is_constant && same_exprs(apply_reducer(cx, &reduction->reducer, inits, inits), inits))
        return inits;
    if (!reduction->identities.count)
        refuse(sch, "the reduction of block \"%s\" has no known identity", block->block.name);
    return reduction->identities;
}

static Exprs with_entry(Ctx *cx, Exprs list, int position, Expr entry)
{
    Exprs result = {0};
    for (int i = 0; i <= list.count; i++)
        PUSH(cx, &result, i == position ? entry : list.at[i - (i > position)]);
    return result;
}

static BlockIter iter_of_loop(Ctx *cx, IterKind kind, Expr var, Expr extent)
{
    return (BlockIter){
        kind, new_var(cx, format_text(cx, "v%s", var->name), var->type), {constant(cx, var->type, 0), extent}, var};
}

static Exprs partial_elements(const Factoring *self, Expr part)
{
    Ctx *cx = self->sch->cx;
    Exprs elements = {0};
    for (int i = 0; i < self->partials.count; i++)
        PUSH(cx, &elements,
             load(cx, self->partials.at[i],
                  with_entry(cx, operands_of(self->reduction.targets.at[i]), self->axis, part)));
    return elements;
}

/* Each reduction loop that shares an iterator with the factored one becomes an iterator itself. */
static void add_loop_iters(const Factoring *self, Expr e, BlockIters *iters, Map *values)
{
    Ctx *cx = self->sch->cx;
    Exprs vars = {0};
    collect_vars(cx, e, &vars);
    EACH (var, vars) {
        if (find_expr(self->others, *var) >= 0 && !map_get(values, *var)) {
            PUSH(cx, iters, iter_of_loop(cx, ITER_REDUCE, *var, loop_place(self->sch, *var)->extent));
            map_put(cx, values, *var, LAST(*iters).var);
        }
    }
}

static Stmt partial_block(const Factoring *self)
{
    Schedule *sch = self->sch;
    Ctx *cx = sch->cx;
    Stmt block = self->place->stmt;
    struct StmtNode node = *block;
    BlockIters iters = {0};
    PUSH(cx, &iters, iter_of_loop(cx, ITER_SPATIAL, self->loop, self->extent));
    Map loop_iters = {0}, values = {0};
    map_put(cx, &loop_iters, self->loop, iters.at[0].var);
    EACH (iter, block->block.iters) {
        if (iter->kind == ITER_REDUCE && uses_var(iter->binding, self->loop)) {
            add_loop_iters(self, iter->binding, &iters, &loop_iters);
            map_put(cx, &values, iter->var, substitute(cx, iter->binding, &loop_iters));
        } else {
            PUSH(cx, &iters, *iter);
        }
    }
    /* A guard on the terms moves inside, so that every partial result is started and the block runs its whole domain.
     */
    Exprs clauses = clauses_of(cx, block->block.predicate);
    Expr has_term = boolean(cx, true);
    node.block.predicate = has_term;
    EACH (clause, clauses) {
        Expr inside = substitute(cx, *clause, &loop_iters);
        if (inside == *clause)
            node.block.predicate = both(cx, node.block.predicate, *clause);
        else
            has_term = both(cx, has_term, inside);
    }
    if (uses_any_var(has_term, loop_vars(cx, loops_between(cx, NULL, self->place))))
        refuse(sch, "a guard of block \"%s\" ties '%s' to a loop that adds no terms", block->block.name,
               self->loop->name);
    has_term = both(cx, has_term, substitute(cx, self->reduction.condition, &values));
    Exprs elements = partial_elements(self, iters.at[0].var), inputs = {0};
    Stmts starts = {0};
    for (int i = 0; i < elements.count; i++) {
        PUSH(cx, &starts, assign_element(cx, elements.at[i], self->starts.at[i]));
        PUSH(cx, &inputs,
             if_then_else(cx, has_term, substitute(cx, self->reduction.inputs.at[i], &values), self->starts.at[i]));
    }
    node.block.name = format_text(cx, "%s_rf", block->block.name);
    node.block.iters = iters;
    node.block.init = seq(cx, starts);
    node.body = store_combined(cx, &self->reduction.reducer, elements, elements, inputs);
    BlockTraits traits = *traits_of(sch, block);
    traits.block = ROOT_BLOCK;
    return block_with_traits(sch, node, traits);
}

static Stmt total_block(const Factoring *self)
{
    Schedule *sch = self->sch;
    Ctx *cx = sch->cx;
    Stmt block = self->place->stmt;
    struct StmtNode node = {
        .block = {block->block.name, .predicate = guard_against_no_terms(sch, block), .init = block->block.init}};
    PUSH(cx, &node.block.iters, iter_of_loop(cx, ITER_REDUCE, self->loop, self->extent));
    BlockIters spatial = spatial_iters(cx, block);
    EACH (iter, spatial)
        PUSH(cx, &node.block.iters, *iter);
    Exprs clauses = clauses_of(cx, block->block.predicate), targets = self->reduction.targets;
    EACH (clause, clauses)
        if (!uses_var(*clause, self->loop) && !uses_any_var(*clause, self->others))
            node.block.predicate = both(cx, node.block.predicate, *clause);
    node.body = store_combined(cx, &self->reduction.reducer, targets, targets,
                               partial_elements(self, node.block.iters.at[0].var));
    BlockTraits traits = *traits_of(sch, block);
    traits.declared_reads = (Buffers){0};
    traits.is_partial |= !equals_int(guard_against_no_terms(sch, block), 1);
    return block_with_traits(sch, node, traits);
}

Block sch_rfactor(Schedule *sch, Loop loop, int64_t axis)
{
    Ctx *cx = sch->cx;
    Blocks inside = sch_blocks_in_loop(sch, loop);
    Place there = loop_place(sch, loop);
    if (inside.count != 1)
        refuse(sch, "the loop '%s' must hold one block, not %d", loop->name, inside.count);
    Factoring self = {sch, block_place(sch, inside.at[0]), loop, .extent = there->extent};
    Stmt block = self.place->stmt, nest = sole_nest(sch, self.place)->stmt;
    reduction_write(sch, self.place);
    if (!traits_of(sch, block)->commutes)
        refuse(sch, "the result of block \"%s\" depends on the order of its terms", block->block.name);
    require_whole_block(sch, block);
    Places loops = loops_between(cx, NULL, self.place), kept = {0};
    EACH (other, loops) {
        Expr var = (*other)->stmt->loop.var;
        bool reduces = binds_any(cx, block, ITER_REDUCE, var);
        if ((reduces || var == loop) && binds_any(cx, block, ITER_SPATIAL, var))
            refuse(sch, "the loop '%s' picks the element that block \"%s\" writes", var->name, block->block.name);
        if (var == loop && (*other)->stmt->loop.kind != LOOP_SERIAL)
            refuse(sch, "the loop '%s' must be serial", var->name);
        if (var == loop && !reduces && !equals_int(self.extent, 1))
            refuse(sch, "'%s' is not a reduction loop of block \"%s\"", var->name, block->block.name);
        if (reduces && var != loop)
            PUSH(cx, &self.others, var);
        else
            PUSH(cx, &kept, *other);
    }
    self.reduction = recognize_reduction(cx, block->body);
    self.starts = harmless_starts(sch, block, &self.reduction);
    int rank = self.reduction.targets.at[0]->count;
    if (axis < -rank - 1 || axis > rank)
        refuse(sch, "the factor axis must be from %d to %d", -rank - 1, rank);
    self.axis = (int)(axis < 0 ? axis + rank + 1 : axis);
    EACH (target, self.reduction.targets) {
        Buffer buffer = (*target)->buffer;
        if (buffer->shape.count != rank)
            refuse(sch, "the buffers that block \"%s\" writes differ in rank", block->block.name);
        PUSH(cx, &self.partials,
             derived_buffer(sch, buffer, "_rf", buffer->scope, with_entry(cx, buffer->shape, self.axis, self.extent)));
        add_root_buffer(sch, LAST(self.partials));
    }
    Stmt first = in_copies_of(sch, loops, "", partial_block(&self)), second = total_block(&self);
    for (int i = kept.count - 1; i >= 0; i--)
        second = with_body(cx, kept.at[i]->stmt, second);
    replace_stmt(sch, nest, SEQ(cx, first, second));
    return first_block_in(sch, first);
}
