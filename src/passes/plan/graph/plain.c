#include "passes/analysis/access.h"
#include "passes/analysis/space.h"
#include "passes/plan/graph/reading.h"
#include "passes/plan/graph/stage.h"

enum { MAX_INLINED_BINDING = 256, MAX_FIXED_RUN = 1 << 16 };

typedef struct {
    KernelRewriter base;
    Space loops; /* those around here whose extents are sizes */
    Exprs tests; /* the conditions around here */
    Map moved;   /* buffer -> the same in global memory */
} Plainer;

Expr at_least_zero(Kernel *k, Expr count)
{
    return prove(k->an, less_equal(k->cx, 0, count)) ? count : simplify(k->an, maximum(k->cx, count, 0));
}

/* The analyzer may learn of loops of constant length, which tell it nothing about the sizes. */
static Range hull_in_loops(Plainer *self, Expr e)
{
    const Space *loops = &self->loops;
    int mark = facts_mark(loops->an);
    for (int i = 0; i < loops->vars.count; i++)
        if (is_int(loops->extents.at[i]) && loops->extents.at[i]->integer > 0)
            assume_range(loops->an, loops->vars.at[i], index_constant(loops->cx, 0), loops->extents.at[i]);
    Range hull = index_hull(loops, e);
    forget_since(loops->an, mark);
    return hull;
}

static bool uses_only_fixed_loops(const Plainer *self, Expr e)
{
    Exprs fixed = {0};
    for (int i = 0; i < self->loops.vars.count; i++)
        if (is_int(self->loops.extents.at[i]))
            PUSH(self->loops.cx, &fixed, self->loops.vars.at[i]);
    return uses_only(e, fixed);
}

/* Of a minimum of two extents with these bounds. A small constant is a tile's or a window's, and is best kept fixed. A
 * large one may stand for no limit at all. NULL if there is none worth having. */
static Expr longest_minimum(Kernel *k, Expr a, Expr b)
{
    if (is_int(a) == is_int(b))
        return is_size(k, a) && is_size(k, b) ? minimum(k->cx, a, b) : is_size(k, a) ? a : is_size(k, b) ? b : NULL;
    Expr fixed = is_int(a) ? a : b, other = is_int(a) ? b : a;
    return fixed->integer <= MAX_FIXED_RUN ? fixed : is_size(k, other) ? minimum(k->cx, a, b) : NULL;
}

/* Arithmetic on sizes that the extent never exceeds, or else the extent itself. */
static Expr longest_run(Plainer *self, Expr extent)
{
    Kernel *k = self->base.kernel;
    Ctx *cx = k->cx;
    if (is_size(k, extent))
        return extent;
    if (extent->op == OP_MIN || extent->op == OP_MAX) {
        Expr a = longest_run(self, extent->args[0]), b = longest_run(self, extent->args[1]);
        if (extent->op == OP_MIN) {
            Expr longest = longest_minimum(k, a, b);
            return longest ? longest : extent;
        }
        if (is_size(k, a) && is_size(k, b))
            return maximum(cx, a, b);
    }
    Range hull = hull_in_loops(self, extent);
    Expr longest = hull.min ? simplify(k->an, sub(cx, add(cx, hull.min, hull.extent), 1)) : extent;
    /* As of i % (1 << 30), which the sizes may keep far shorter. */
    bool is_loose = is_int(longest) && longest->integer > MAX_FIXED_RUN && !uses_only_fixed_loops(self, extent);
    return is_size(k, longest) && !is_loose ? longest : extent;
}

/* A loop whose extent only the device knows cannot be longer than a dimension that each iteration indexes by its
 * variable. */
static Expr longest_in_bounds(Kernel *k, Stmt loop)
{
    Ctx *cx = k->cx;
    if (expr_reads_any(loop->loop.extent, footprint(cx, loop).written))
        return loop->loop.extent;
    Accesses accesses = collect_accesses(cx, loop->body, NULL, NULL);
    EACH (access, accesses) {
        bool is_certain = true;
        for (const Enclosing *level = access->around; level; level = level->outer)
            is_certain &= (!level->condition || equals_int(level->condition, 1)) &&
                          (!level->extent || bounds(k->an, level->extent).low > 0);
        int dimension = find_expr(access->indices, loop->loop.var);
        if (is_certain && dimension >= 0)
            return simplify(k->an, cast(cx, TYPE(I64), access->buffer->shape.at[dimension]));
    }
    return loop->loop.extent;
}

typedef struct {
    Ctx *cx;
    Exprs all;
} ExprLister;

static bool list_expr(Expr e, void *data)
{
    ExprLister *lister = data;
    PUSH(lister->cx, &lister->all, e);
    return false;
}

/* The size of the groups of iterations that share a target, as in Y[i // 64]; 0 if there are none. */
static int64_t group_of(Ctx *cx, Stmt loop)
{
    Stmts stores = find_stmts(cx, loop->body, STMT_STORE);
    EACH (store, stores) {
        Exprs uses = {0};
        EACH (index, (*store)->store.indices)
            if (uses_var(*index, loop->loop.var))
                PUSH(cx, &uses, *index);
        Expr index = uses.count == 1 ? uses.at[0] : loop->loop.var;
        if (index->op == OP_FLOORDIV && index->args[0] == loop->loop.var && is_int(index->args[1]) &&
            index->args[1]->integer > 1)
            return index->args[1]->integer;
    }
    return 0;
}

/* The loops that were fused into this one. */
static Stmt unfused(Kernel *k, Stmt loop)
{
    Ctx *cx = k->cx;
    ExprLister lister = {cx, {0}};
    visit_exprs(cx, loop->body, list_expr, &lister);
    Iters digits = digits_of(k, (Iter){loop->loop.var, loop->loop.extent}, lister.all);
    int64_t group = digits.count ? 0 : group_of(cx, loop);
    if (group) {
        PUSH(cx, &digits,
             new_iter(cx, loop->loop.var->name, simplify(k->an, ceil_quotient(cx, loop->loop.extent, group))));
        PUSH(cx, &digits, new_iter(cx, loop->loop.var->name, index_constant(cx, group)));
    }
    if (!digits.count)
        return loop;
    Stmt body = group ? guarded(cx, less(cx, loop->loop.var, loop->loop.extent), loop->body) : loop->body;
    Stmt nest = simplify_stmt(
        k->an, in_loops(cx, digits, replace_var_stmt(cx, body, loop->loop.var, linear_position(cx, digits))));
    if (nest->kind != STMT_FOR || nest->body->kind != STMT_FOR || nest->body->loop.var != digits.at[1].var)
        return nest;
    return unfused(k, with_body(cx, nest, unfused(k, nest->body)));
}

typedef struct {
    Rewriter rw;
    Exprs tests;
} DivisorGuard;

static Expr with_guarded_divisors(Rewriter *rw, Expr e)
{
    Ctx *cx = rw->cx;
    e = rewrite_operands(rw, e);
    if (!is_division(e->op) || is_int(e->args[1]))
        return e;
    Exprs vars = {0};
    collect_vars(cx, e->args[1], &vars);
    bool is_tested = false;
    EACH (test, ((DivisorGuard *)rw)->tests)
        is_tested |= varies_with(*test, vars);
    if (!is_tested)
        return e;
    return binary(cx, e->op, e->args[0], add(cx, e->args[1], cast(cx, e->type, equal(cx, e->args[1], 0))));
}

/* The host computes an extent whatever the conditions around its loop, which may be what keeps a divisor from 0. */
static Expr defined_in_any_call(Plainer *self, Expr extent)
{
    DivisorGuard guard = {{self->base.rw.cx, .expr = with_guarded_divisors}, self->tests};
    return rewrite_expr(&guard.rw, extent);
}

/* The analyzer learns nothing on the way, so extents hold anywhere. */
static Stmt plain_loop(Plainer *self, Stmt s)
{
    Kernel *k = self->base.kernel;
    Ctx *cx = k->cx;
    Expr var = s->loop.var,
         extent = is_host_arithmetic(s->loop.extent) ? longest_run(self, s->loop.extent) : longest_in_bounds(k, s);
    if (equals_int(s->loop.extent, 1))
        return rewrite_stmt(&self->base.rw, replace_var_stmt(cx, s->body, var, index_constant(cx, 0)));
    bool is_boxed = is_size(k, extent);
    if (is_boxed) {
        PUSH(cx, &self->loops.vars, var);
        PUSH(cx, &self->loops.extents, extent);
    }
    Stmt body = rewrite_stmt(&self->base.rw, s->body);
    self->loops.vars.count -= is_boxed;
    self->loops.extents.count -= is_boxed;
    if (extent != s->loop.extent)
        body = guarded(cx, less(cx, var, s->loop.extent), body);
    Stmt loop =
        for_loop(cx, LOOP_SERIAL, var, is_boxed ? at_least_zero(k, defined_in_any_call(self, extent)) : extent, body);
    return is_boxed ? unfused(k, loop) : loop;
}

static Stmt plain_block(Plainer *self, Stmt s)
{
    Rewriter *rw = &self->base.rw;
    Ctx *cx = rw->cx;
    Expr is_first = boolean(cx, true);
    EACH (iter, s->block.iters)
        if (iter->kind == ITER_REDUCE)
            is_first = both(cx, is_first, equal(cx, iter->binding, iter->domain.min));
    Stmt body = SEQ(cx, s->block.init ? guarded(cx, is_first, s->block.init) : NULL, s->body);
    PUSH(cx, &self->tests, s->block.predicate);
    body = rewrite_stmt(rw, body);
    self->tests.count--;
    return guarded(cx, s->block.predicate, named_block(cx, s->block.name, (Attrs){0}, body));
}

static Stmt plain_binding(Rewriter *rw, Stmt s)
{
    Ctx *cx = rw->cx;
    Expr value = s->let.value;
    if (value->size > MAX_INLINED_BINDING || expr_reads_any(value, footprint(cx, s->body).written))
        return rewrite_children(rw, s);
    return rewrite_stmt(rw, replace_var_stmt(cx, s->body, s->let.var, value));
}

static Stmt plain_stmt(Rewriter *rw, Stmt s)
{
    Plainer *self = (Plainer *)rw;
    Ctx *cx = rw->cx;
    switch (s->kind) {
    case STMT_FOR: return plain_loop(self, s);
    case STMT_IF:
        PUSH(cx, &self->tests, s->branch.condition);
        s = rewrite_children(rw, s);
        self->tests.count--;
        return s;
    case STMT_BLOCK: return plain_block(self, s);
    case STMT_LET: return plain_binding(rw, s);
    case STMT_ALLOC: {
        struct BufferNode node = *s->alloc;
        node.scope = SCOPE_GLOBAL;
        node.shape = copy_exprs(cx, node.shape);
        EACH (extent, node.shape)
            *extent = at_least_zero(self->base.kernel, *extent);
        map_put(cx, &self->moved, s->alloc, new_buffer(cx, node));
        return allocate(cx, s->alloc, rewrite_stmt(rw, s->body));
    }
    default: return rewrite_children(rw, s);
    }
}

Stmt to_plain_loops(Kernel *k, Stmt body)
{
    Plainer self = {{{k->cx, .stmt = plain_stmt}, k}, .loops = {k->cx, k->an, .vars = {0}}};
    body = rewrite_stmt(&self.base.rw, body);
    return replace_buffers(k->cx, body, &self.moved);
}
