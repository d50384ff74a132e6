/* Turns plain statements into steps. Each step goes to the outermost list in which its operands are known. */
#include "ir/eval/machine.h"
#include "ir/walk.h"

typedef struct {
    Steps steps;
    int depth;
    bool is_closed;
} List;

typedef struct {
    const Number *slot;
    List *list; /* in which it is computed */
} Result;

typedef struct {
    Machine *m;
    Ctx *cx;
    List *outermost, *current;
    Map results; /* of variables, and of expressions that read no memory */
    Result zero;
    Stmts thread_loops, reductions; /* around what is being compiled */
    Footprint in_threads;           /* of the outermost thread loop */
    Expr target;                    /* of the latest store, as a load */
    Loc loc;
} Compiler;

static Result compile_expr(Compiler *self, Expr e);
static void compile_stmt(Compiler *self, Stmt s);

static List *deeper(List *a, List *b)
{
    return a->depth >= b->depth ? a : b;
}

static Result emit(Compiler *self, List *list, Step step)
{
    if (!step.out)
        step.out = NEW(self->cx, Number);
    for (int i = 0; i < COUNT_OF(step.in); i++)
        if (!step.in[i])
            step.in[i] = self->zero.slot;
    PUSH(self->cx, &list->steps, step);
    return (Result){step.out, list};
}

static Result remember(Compiler *self, Expr e, Result result)
{
    map_put(self->cx, &self->results, e, ctx_copy(self->cx, &result, 1, sizeof result));
    return result;
}

static Result known_number(Compiler *self, Number number)
{
    return (Result){ctx_copy(self->cx, &number, 1, sizeof number), self->outermost};
}

/* Returns the list that was current. */
static List *open_list(Compiler *self)
{
    List *outer = self->current;
    self->current = NEW(self->cx, List);
    self->current->depth = outer->depth + 1;
    return outer;
}

static Steps close_list(Compiler *self, List *outer)
{
    List *inner = self->current;
    inner->is_closed = true;
    self->current = outer;
    return inner->steps;
}

static Steps compile_lazily(Compiler *self, Expr e, Result *result)
{
    List *outer = open_list(self);
    *result = compile_expr(self, e);
    return close_list(self, outer);
}

static Steps compile_body(Compiler *self, Stmt s)
{
    List *outer = open_list(self);
    if (s)
        compile_stmt(self, s);
    return close_list(self, outer);
}

static const Format *format_for(const Compiler *self, DType type)
{
    return &self->m->formats[type.scalar];
}

static Result compile_select(Compiler *self, Expr condition, Expr if_true, Expr if_false)
{
    Result test = compile_expr(self, condition), first, second;
    Step step = {run_select, .format = format_for(self, if_true->type)};
    step.body = compile_lazily(self, if_true, &first);
    step.otherwise = compile_lazily(self, if_false, &second);
    step.in[0] = test.slot;
    step.in[1] = first.slot;
    step.in[2] = second.slot;
    bool is_lazy = step.body.count || step.otherwise.count;
    return emit(self, is_lazy ? self->current : deeper(test.list, deeper(first.list, second.list)), step);
}

/* Such a step must not run ahead of the conditions around it. */
static bool may_fail(Expr e)
{
    bool divides = e->op >= OP_FLOORDIV && e->op <= OP_TRUNCMOD, shifts = e->op == OP_SHL || e->op == OP_SHR;
    if (!divides && !shifts)
        return false;
    Value result, operands[] = {{0}, e->args[1]->value};
    return !is_int(e->args[1]) || !apply_op(e->op, e->type, operands, &result);
}

static Result compile_operation(Compiler *self, Expr e)
{
    DType from = e->args[0]->type;
    Step step = {.format = format_for(self, e->type), .op = e->op, .from = format_for(self, from), .loc = self->loc};
    if (e->op == OP_CAST || e->op == OP_REINTERPRET) {
        step.run = e->op == OP_CAST ? cast_step(e->type, from) : run_reinterpret;
        if (!step.run)
            return compile_expr(self, e->args[0]);
    } else {
        /* max(best, x) forgets what came before a NaN, so even in plain loops another order gives another result. */
        bool in_reduction = (e->op == OP_MIN || e->op == OP_MAX) && e->args[0] == self->target;
        if (self->reductions.count && is_float(from))
            in_reduction |= expr_reads_any(e, footprint(self->cx, LAST(self->reductions)).written);
        step.run = operation_step(self->m, e->op, from, in_reduction);
        step.format = step.from;
    }
    List *list = may_fail(e) ? self->current : self->outermost;
    for (int i = 0; i < e->count; i++) {
        Result operand = compile_expr(self, e->args[i]);
        step.in[i] = operand.slot;
        list = deeper(list, operand.list);
    }
    return emit(self, list, step);
}

static void sort_by_depth(Result *items, int *order, int count)
{
    for (int i = 0; i < count; i++) {
        int at = i;
        for (; at > 0 && items[order[at - 1]].list->depth > items[i].list->depth; at--)
            order[at] = order[at - 1];
        order[at] = i;
    }
}

/* Adds up all terms but the innermost, outside in. Returns the list from which on the index is known. */
static List *compile_index(Compiler *self, Expr e, Index *index)
{
    Exprs terms = {0};
    if (is_signed(e->type) && !e->is_data)
        flatten_chain(self->cx, OP_ADD, e, &terms);
    else
        PUSH(self->cx, &terms, e);
    Result *results = NEW_ARRAY(self->cx, Result, terms.count);
    int *order = NEW_ARRAY(self->cx, int, terms.count);
    for (int i = 0; i < terms.count; i++)
        results[i] = compile_expr(self, terms.at[i]);
    sort_by_depth(results, order, terms.count);
    Expr outer = constant(self->cx, e->type, 0);
    for (int i = 0; i < terms.count - 1; i++)
        outer = add(self->cx, outer, terms.at[order[i]]);
    Result innermost = results[order[terms.count - 1]];
    index->outer = compile_expr(self, outer).slot;
    index->inner = innermost.slot;
    return innermost.list;
}

static unsigned reduced_levels(const Compiler *self, Buffer buffer)
{
    unsigned levels = 0;
    EACH (reduction, self->reductions)
        for (int level = 0; level < self->thread_loops.count; level++)
            if (reduces_over(*reduction, self->thread_loops.at[level]->loop.var) &&
                has_buffer(footprint(self->cx, *reduction).written, buffer))
                levels |= 1U << level;
    return levels;
}

/* A step that lacks only what it runs. It takes the innermost index itself; steps further out add up the others. */
static Step compile_access(Compiler *self, Buffer buffer, Exprs indices)
{
    Access *access = NEW(self->cx, Access);
    *access = (Access){self->loc, .reduced_levels = reduced_levels(self, buffer)};
    Exprs strides = buffer_strides(self->cx, buffer);
    Result places[MAX_RANK];
    int order[MAX_RANK];
    for (int d = 0; d < indices.count; d++) {
        Index index = {.extent = buffer->shape.at[d]->integer, .stride = strides.at[d]->integer};
        places[d] = (Result){.list = compile_index(self, indices.at[d], &index)};
        PUSH(self->cx, &access->indices, index);
    }
    sort_by_depth(places, order, indices.count);

    Step step = {run_index, .in = {self->zero.slot}, .format = format_for(self, buffer->type),
                 .index = {self->zero.slot, self->zero.slot, 1, 1}};
    for (int i = 0; i < indices.count; i++) {
        step.index = access->indices.at[order[i]];
        if (i < indices.count - 1)
            step.in[0] = emit(self, places[order[i]].list, step).slot;
    }
    step.storage = map_get(&self->m->latest, buffer);
    step.access = access;
    step.is_watched =
        step.storage->has_rivals || (self->thread_loops.count && has_buffer(self->in_threads.read, buffer) &&
                                     has_buffer(self->in_threads.written, buffer));
    return step;
}

static Result compile_new_expr(Compiler *self, Expr e)
{
    switch (e->op) {
    case OP_INT:
    case OP_FLOAT: return known_number(self, (Number){e->value, 0});
    case OP_VAR: fail(self->cx, self->loc, CANNOT_JUDGE "'%s' is needed ahead of its loop", e->name);
    case OP_LOAD: {
        Step step = compile_access(self, e->buffer, operands_of(e));
        step.run = load_step(self->m, &step);
        return emit(self, self->current, step);
    }
    case OP_SELECT: return compile_select(self, e->args[0], e->args[1], e->args[2]);
    case OP_AND: return compile_select(self, e->args[0], e->args[1], boolean(self->cx, false));
    case OP_OR: return compile_select(self, e->args[0], boolean(self->cx, true), e->args[1]);
    default: return compile_operation(self, e);
    }
}

static Result compile_expr(Compiler *self, Expr e)
{
    const Result *known = map_get(&self->results, e);
    if (known && !known->list->is_closed)
        return *known;
    Result result = compile_new_expr(self, e);
    return e->reads_memory ? result : remember(self, e, result);
}

static bool is_partial_sum(const Compiler *self, Expr term)
{
    return term && term->op == OP_LOAD && is_narrow_float(term->type) &&
           ((const Storage *)map_get(&self->m->latest, term->buffer))->is_summed;
}

static Result compile_partial_sum(Compiler *self, Expr term)
{
    Step step = compile_access(self, term->buffer, operands_of(term));
    step.run = load_partial_sum;
    step.out = NEW_ARRAY(self->cx, Number, 2);
    return emit(self, self->current, step);
}

static void compile_store(Compiler *self, Stmt s)
{
    Expr term = added_term(self->m, s);
    self->target = load(self->cx, s->store.buffer, s->store.indices);
    bool is_merge = is_partial_sum(self, term);
    Result value = is_merge ? compile_partial_sum(self, term) : compile_expr(self, term ? term : s->store.value);
    Step step = compile_access(self, s->store.buffer, s->store.indices);
    DType type = s->store.buffer->type;
    step.run = !term ? run_store : keeps_tally(self->m, type) ? run_accumulate : run_update;
    step.in[1] = value.slot;
    step.in[2] = is_merge ? value.slot + 1 : NULL;
    if (step.run == run_update) {
        step.out = NEW(self->cx, Number);
        Step addition = {operation_step(self->m, OP_ADD, type, false),
                         NEW(self->cx, Number),
                         {step.out, value.slot, self->zero.slot},
                         step.format,
                         .op = OP_ADD};
        step.addition = ctx_copy(self->cx, &addition, 1, sizeof addition);
    }
    emit(self, self->current, step);
}

static void compile_loop(Compiler *self, Stmt s)
{
    Step step = {is_thread_loop(s) ? run_thread_loop : run_loop,
                 NEW(self->cx, Number),
                 {compile_expr(self, s->loop.extent).slot},
                 .header = s->loc};
    if (is_thread_loop(s) && !self->thread_loops.count)
        self->in_threads = footprint(self->cx, s);
    if (is_thread_loop(s))
        PUSH(self->cx, &self->thread_loops, s);
    List *outer = open_list(self);
    remember(self, s->loop.var, (Result){step.out, self->current});
    compile_stmt(self, s->body);
    step.body = close_list(self, outer);
    self->thread_loops.count -= is_thread_loop(s);
    Run *faster = !is_thread_loop(s) && is_int(s->loop.extent) ? product_loop_step(self->m, &step) : NULL;
    step.run = faster ? faster : step.run;
    emit(self, self->current, step);
}

static void compile_conditional(Compiler *self, Stmt s)
{
    Step step = {s->kind == STMT_IF ? run_branch : run_while, .header = s->loc};
    Result condition;
    if (s->kind == STMT_IF) {
        condition = compile_expr(self, s->branch.condition);
        step.otherwise = compile_body(self, s->branch.otherwise);
    } else {
        step.otherwise = compile_lazily(self, s->branch.condition, &condition);
    }
    step.in[0] = condition.slot;
    step.body = compile_body(self, s->body);
    emit(self, self->current, step);
}

static void compile_stmt(Compiler *self, Stmt s)
{
    self->loc = s->loc;
    switch (s->kind) {
    case STMT_SEQ:
        EACH (child, s->seq)
            compile_stmt(self, *child);
        return;
    case STMT_FOR: compile_loop(self, s); return;
    case STMT_IF:
    case STMT_WHILE: compile_conditional(self, s); return;
    case STMT_STORE: compile_store(self, s); return;
    case STMT_LET: remember(self, s->let.var, compile_expr(self, s->let.value)); break;
    case STMT_ALLOC:
        map_put(self->cx, &self->m->latest, s->alloc, NULL);
        emit(self, self->current, (Step){run_allocate, .storage = add_storage(self->m, s->alloc, s->body)});
        break;
    case STMT_BLOCK: PUSH(self->cx, &self->reductions, s); break;
    default: break;
    }
    compile_stmt(self, s->body);
    self->reductions.count -= s->kind == STMT_BLOCK;
}

Steps compile_steps(Machine *m, Stmt s, Exprs vars, Number *slots)
{
    List *outermost = NEW(m->cx, List);
    Compiler self = {m, m->cx, outermost, .current = outermost};
    self.zero = known_number(&self, (Number){0});
    EACH (input, m->plain.inputs)
        remember(&self, input->var, known_number(&self, (Number){input->value, input->error}));
    for (int i = 0; i < vars.count; i++)
        remember(&self, vars.at[i], (Result){&slots[i], outermost});
    compile_stmt(&self, s);
    return outermost->steps;
}
