/* Every thread of a block must reach each barrier and shuffle. A guard that some threads fail is moved onto the
 * statements between them. */
#include "passes/analysis/variance.h"
#include "passes/lower/passes.h"

typedef struct {
    KernelRewriter base;
    Variance *variance;
    Expr guard; /* what is being moved inward; never reads memory */
} Sinker;

static bool is_shuffle(Stmt s)
{
    return s->kind == STMT_LET && s->let.value->op == OP_SHUFFLE_XOR;
}

static bool is_collective(Stmt s)
{
    return s->kind == STMT_BARRIER || is_shuffle(s);
}

static bool varies(Sinker *self, Expr e)
{
    return differs_by_thread(self->variance, e);
}

/* The value on the threads that pass the guard, computed without harm on the others. */
static Expr if_inside(Sinker *self, Expr e)
{
    Ctx *cx = self->base.rw.cx;
    return e->is_data ? zero_unless(cx, self->guard, e) : e;
}

static Stmt sink_into(Sinker *self, Expr condition, Stmt s)
{
    Sinker inner = *self;
    inner.guard = both(self->base.rw.cx, self->guard, condition);
    return rewrite_stmt(&inner.base.rw, s);
}

/* Binds a value that was just computed, for the body that `self` is about to rewrite. */
static Expr remember(Sinker *self, Expr value)
{
    Expr var = new_data_var(self->base.rw.cx, "held", value->type);
    PUSH(self->base.rw.cx, &self->variance->vars, var);
    return var;
}

static Stmt sink_branch(Sinker *self, Stmt s)
{
    Ctx *cx = self->base.rw.cx;
    Expr condition = if_inside(self, s->branch.condition);
    if (!varies(self, condition))
        return descend(&self->base.rw, s);
    Expr held = condition->reads_memory ? remember(self, condition) : condition;
    Stmt first = sink_into(self, held, s->body);
    Stmt arms = SEQ(cx, first, sink_into(self, unary(cx, OP_NOT, held), s->branch.otherwise));
    return held == condition ? arms : let(cx, held, condition, arms);
}

/* A loop whose length differs between threads runs to its longest. */
static Stmt sink_loop(Sinker *self, Stmt s)
{
    Ctx *cx = self->base.rw.cx;
    Analyzer *an = self->base.kernel->an;
    Expr extent = if_inside(self, s->loop.extent);
    if (!varies(self, extent))
        return descend(&self->base.rw, s);
    Expr longest = longest_extent(self->variance, extent);
    if (!longest)
        fail(cx, s->loc, "threads must meet at a barrier inside this loop, but its length differs between them");
    Expr held = extent->reads_memory ? remember(self, extent) : extent;
    int mark = facts_mark(an);
    assume_range(an, s->loop.var, s->loop.min, longest);
    Stmt body = sink_into(self, less(cx, s->loop.var, held), s->body);
    forget_since(an, mark);
    Stmt loop = for_loop(cx, LOOP_SERIAL, s->loop.var, longest, body);
    return held == extent ? loop : let(cx, held, extent, loop);
}

static Stmt sink_stmt(Rewriter *rw, Stmt s)
{
    Sinker *self = (Sinker *)rw;
    Ctx *cx = rw->cx;
    if (!find_stmt(cx, s, is_collective))
        return guarded(cx, self->guard, s);
    switch (s->kind) {
    case STMT_IF: return sink_branch(self, s);
    case STMT_FOR: return sink_loop(self, s);
    case STMT_WHILE:
        if (varies(self, both(cx, self->guard, s->branch.condition)))
            fail(cx, s->loc,
                 "threads must meet at a barrier inside this loop, but its condition may differ between them");
        return rewrite_children(rw, s);
    case STMT_LET: {
        Expr value = is_shuffle(s) ? s->let.value : if_inside(self, s->let.value);
        if (varies(self, value))
            PUSH(cx, &self->variance->vars, s->let.var);
        return let(cx, s->let.var, value, rewrite_stmt(rw, s->body));
    }
    default: return rewrite_children(rw, s);
    }
}

Stmt make_collectives_uniform(Kernel *k, Stmt body)
{
    Variance variance = find_variance(k, body);
    Sinker self = {{{k->cx, .stmt = sink_stmt}, k}, &variance, boolean(k->cx, true)};
    return rewrite_stmt(&self.base.rw, body);
}
