#include "passes/schedule/tree.h"

const BlockTraits *traits_of(const Schedule *sch, Stmt block)
{
    return map_get(&sch->traits, block->block.name);
}

Stmt block_with_traits(Schedule *sch, struct StmtNode node, BlockTraits traits)
{
    Ctx *cx = sch->cx;
    if (!traits.block.id)
        traits.block.id = ++sch->last_block;
    node.kind = STMT_BLOCK;
    node.block.name = format_text(cx, "%s", node.block.name);
    map_put(cx, &sch->traits, node.block.name, ctx_copy(cx, &traits, 1, sizeof traits));
    return make_stmt(cx, node);
}

Block first_block_in(Schedule *sch, Stmt s)
{
    return traits_of(sch, find_stmts(sch->cx, s, STMT_BLOCK).at[0])->block;
}

void require_whole_block(Schedule *sch, Stmt block)
{
    const BlockTraits *traits = traits_of(sch, block);
    const char *name = block->block.name;
    if (traits->role == ROLE_INIT || traits->role == ROLE_UPDATE)
        refuse(sch, "block \"%s\" is only one half of a reduction, its init or its update", name);
    if (traits->role == ROLE_OPAQUE || block->body->kind == STMT_TILE ||
        find_stmts(sch->cx, block, STMT_BLOCK).count > 1)
        refuse(sch,
               "block \"%s\" is neither a plain reduction nor a store that gives each instance an element of its own, "
               "from other buffers",
               name);
    if (traits->is_partial)
        refuse(sch, "the loops or guards of block \"%s\" may skip some of its instances, or fix their order", name);
}

typedef struct {
    Buffer buffer;
    Expr element;
    bool is_unique, is_conditional;
} SoleElement;

static bool note_element(Expr e, void *data)
{
    SoleElement *found = data;
    if (e->op == OP_LOAD && e->buffer == found->buffer) {
        found->is_unique &= !found->element || found->element == e;
        found->element = e;
    }
    for (int i = 1; i < e->count && is_lazy_operand(e, i); i++)
        found->is_conditional |= expr_reads(e->args[i], found->buffer);
    return e->reads_memory;
}

Expr sole_element(Schedule *sch, Stmt block, Buffer buffer)
{
    Ctx *cx = sch->cx;
    SoleElement found = {buffer, .is_unique = true};
    Stmts stores = find_stmts(cx, block->body, STMT_STORE);
    EACH (s, stores)
        if ((*s)->store.buffer == buffer)
            found.element = load(cx, buffer, (*s)->store.indices);
    bool is_written = found.element != NULL;
    visit_exprs(cx, block, note_element, &found);
    if (!found.element || !found.is_unique || found.element->type.lanes > 1 || (found.is_conditional && !is_written))
        refuse(sch, "block \"%s\" must use one element of '%s' in each instance, unconditionally", block->block.name,
               buffer->name);
    return found.element;
}

/* Changes */

Stmt with_innermost_block(Ctx *cx, Stmt nest, Stmt block)
{
    return nest->kind == STMT_FOR ? with_body(cx, nest, with_innermost_block(cx, nest->body, block)) : block;
}

typedef struct {
    Rewriter rw;
    Stmt old, replacement;
} Replacer;

static Stmt replace_in(Rewriter *rw, Stmt s)
{
    const Replacer *self = (Replacer *)rw;
    if (s == self->old)
        return self->replacement;
    if (s->depth <= self->old->depth)
        return s;
    Stmt result = rewrite_children(rw, s);
    return result != s && result->kind == STMT_FOR && is_nothing(result->body) ? result->body : result;
}

void replace_stmt(Schedule *sch, Stmt old, Stmt replacement)
{
    Replacer self = {{sch->cx, .stmt = replace_in}, old, replacement};
    sch->draft.body = rewrite_stmt(&self.rw, sch->draft.body);
}

void add_root_buffer(Schedule *sch, Buffer buffer)
{
    sch->draft.buffers.capacity = 0;
    PUSH(sch->cx, &sch->draft.buffers, buffer);
}

void replace_root_buffer(Schedule *sch, Buffer old, Buffer replacement)
{
    Buffers buffers = {0};
    EACH (buffer, sch->draft.buffers)
        if (*buffer != old || replacement)
            PUSH(sch->cx, &buffers, *buffer == old ? replacement : *buffer);
    sch->draft.buffers = buffers;
}

bool is_root_buffer(const Schedule *sch, Buffer buffer)
{
    return has_buffer(sch->draft.buffers, buffer);
}

bool is_param(const Schedule *sch, Buffer buffer)
{
    EACH (param, sch->source->params)
        if (param->buffer == buffer)
            return true;
    return false;
}

Buffer derived_buffer(Schedule *sch, Buffer origin, const char *suffix, Scope scope, Exprs shape)
{
    Ctx *cx = sch->cx;
    const char *name = format_text(cx, "%s%s", origin->name, suffix);
    shape = copy_exprs(cx, shape);
    /* An empty loop may have a negative extent, which a buffer may not. The facts of the place in focus do not count.
     */
    EACH (extent, shape)
        if (find_expr(origin->shape, *extent) < 0 && !prove(new_analyzer(cx, sch->source), less_equal(cx, 0, *extent)))
            *extent = maximum(cx, *extent, 0);
    Buffer buffer = new_buffer(cx, (struct BufferNode){name, origin->type, scope, shape, .loc = origin->loc});
    map_put(cx, &sch->origins, buffer, origin);
    return buffer;
}

bool has_copies_along(Buffer buffer, Axis axis)
{
    if (is_block_axis(axis))
        return buffer->scope != SCOPE_GLOBAL;
    return buffer->scope == SCOPE_LOCAL || (is_fragment_scope(buffer->scope) && axis != AXIS_THREAD_X);
}

Scope named_scope(Schedule *sch, const char *name)
{
    Scope scope = SCOPE_GLOBAL;
    if (!find_scope(name, &scope))
        refuse(sch, UNKNOWN_SCOPE, name);
    return scope;
}

/* Facts */

static void assume_loops(Schedule *sch, Places loops)
{
    EACH (loop, loops)
        assume_range(sch->an, (*loop)->stmt->loop.var, (*loop)->stmt->loop.min, (*loop)->extent);
}

void focus_on(Schedule *sch, Place place)
{
    forget_since(sch->an, sch->lasting_facts);
    assume_loops(sch, loops_between(sch->cx, NULL, place));
}

void focus_on_iters(Schedule *sch, BlockIters iters)
{
    focus_on(sch, NULL);
    EACH (iter, iters)
        assume_range(sch->an, iter->var, iter->domain.min, iter->domain.extent);
}

/* Lists of expressions */

Exprs iter_vars(Ctx *cx, BlockIters iters)
{
    Exprs vars = {0};
    EACH (iter, iters)
        PUSH(cx, &vars, iter->var);
    return vars;
}

Exprs iter_bindings(Ctx *cx, BlockIters iters, IterKind kind)
{
    Exprs bindings = {0};
    EACH (iter, iters)
        if (iter->kind == kind)
            PUSH(cx, &bindings, iter->binding);
    return bindings;
}

Map pair_up(Ctx *cx, Exprs vars, Exprs values)
{
    Map pairs = {0};
    for (int i = 0; i < vars.count && i < values.count; i++)
        map_put(cx, &pairs, vars.at[i], cast(cx, vars.at[i]->type, values.at[i]));
    return pairs;
}

Expr require_clause(Schedule *sch, Expr condition, Expr clause)
{
    return prove(sch->an, clause) ? condition : both(sch->cx, condition, clause);
}

/* New blocks */

BlockIters fresh_iters(Ctx *cx, Exprs extents)
{
    BlockIters iters = {0};
    EACH (extent, extents) {
        Expr var = new_var(cx, format_text(cx, "v%d", iters.count), (*extent)->type);
        Expr zero = constant(cx, var->type, 0);
        PUSH(cx, &iters, (BlockIter){ITER_SPATIAL, var, {zero, *extent}, zero});
    }
    return iters;
}

Stmt in_new_loops(Schedule *sch, Stmt block, const Range *ranges, bool keeps_unit_loops)
{
    Ctx *cx = sch->cx;
    struct StmtNode node = *block;
    node.block.iters = (BlockIters){0};
    Exprs vars = {0}, extents = {0};
    for (int i = 0; i < block->block.iters.count; i++) {
        BlockIter iter = block->block.iters.at[i];
        DType type = iter.var->type;
        Range range = ranges ? ranges[i] : iter.domain;
        iter.binding = cast(cx, type, range.min);
        if (keeps_unit_loops || !equals_int(range.extent, 1)) {
            PUSH(cx, &vars, new_var(cx, format_text(cx, "ax%d", vars.count), type));
            PUSH(cx, &extents, cast(cx, type, range.extent));
            assume_range(sch->an, LAST(vars), constant(cx, type, 0), LAST(extents));
            iter.binding = add(cx, iter.binding, LAST(vars));
        }
        if (range.min != iter.domain.min || range.extent != iter.domain.extent) {
            node.block.predicate = require_clause(sch, node.block.predicate, less_equal(cx, 0, iter.binding));
            node.block.predicate =
                require_clause(sch, node.block.predicate, less(cx, iter.binding, iter.domain.extent));
        }
        PUSH(cx, &node.block.iters, iter);
    }
    return loop_nest(cx, vars, extents, make_stmt(cx, node));
}

Stmt new_map_block(Schedule *sch, const char *name, BlockIters iters, Stmt body)
{
    struct StmtNode node = {.body = body, .block = {name, iters, .predicate = boolean(sch->cx, true)}};
    return block_with_traits(sch, node, (BlockTraits){.role = ROLE_MAP});
}

Exprs apply_index_map(Ctx *cx, IndexMap map, Exprs indices)
{
    Map values = pair_up(cx, map.params, indices);
    return substitute_all(cx, map.results, &values);
}

typedef struct {
    Buffer from, to;
    const IndexMap *map;
} Redirect;

static void redirect_element(Ctx *cx, Element *element, void *data)
{
    const Redirect *redirect = data;
    if (element->buffer != redirect->from)
        return;
    if (redirect->map && ends_in_vector(element->indices))
        fail(cx, NO_LOC, "'%s' is accessed in vectors, whose elements must stay together", redirect->from->name);
    element->buffer = redirect->to;
    if (!redirect->map)
        return;
    Exprs old = element->indices;
    element->indices = apply_index_map(cx, *redirect->map, old);
    /* An index that only changes place keeps its type. */
    for (int i = 0; i < element->indices.count; i++) {
        int param = find_expr(redirect->map->params, redirect->map->results.at[i]);
        element->indices.at[i] = param < 0 ? element->indices.at[i] : old.at[param];
    }
}

Stmt redirected(Schedule *sch, Stmt s, Buffer from, Buffer to, const IndexMap *map)
{
    return redirect_accesses(sch->cx, s, redirect_element, &(Redirect){from, to, map});
}

Space loop_space(Schedule *sch, Places loops, Exprs guards)
{
    Space space = {sch->cx, sch->an, loop_vars(sch->cx, loops), .guards = guards};
    EACH (loop, loops)
        PUSH(sch->cx, &space.extents, (*loop)->extent);
    return space;
}

Space iter_space(Schedule *sch, BlockIters iters)
{
    Space space = {sch->cx, sch->an, iter_vars(sch->cx, iters), .guards = {0}};
    EACH (iter, iters)
        PUSH(sch->cx, &space.extents, iter->domain.extent);
    return space;
}
