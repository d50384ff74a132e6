/* Finds the calls in which a stage does nothing. Its loops may then be of any length, or divide by zero. */
#include "passes/plan/graph/stage.h"

typedef struct {
    Kernel *kernel;
    Expr tests;   /* on sizes */
    Expr runs;    /* that the loops have iterations */
    bool divides; /* whether some extent may divide by zero */
} Demand;

static bool host_can_tell(Kernel *k, Expr e)
{
    return is_size(k, e) && !may_overflow_on_host(e) && is_always_defined(k, e);
}

static Expr size_clauses(Kernel *k, Expr condition)
{
    Exprs clauses = clauses_of(k->cx, condition);
    Expr all = boolean(k->cx, true);
    EACH (clause, clauses)
        all = host_can_tell(k, *clause) ? both(k->cx, all, *clause) : all;
    return all;
}

static Expr stores_anything(Kernel *k, const Stage *stage)
{
    Expr any = boolean(k->cx, false);
    EACH (output, stage->outputs)
        any = either(k->cx, any, size_clauses(k, output->guard));
    return any;
}

static void note_loop(Demand *self, Expr extent)
{
    Kernel *k = self->kernel;
    if (host_can_tell(k, extent))
        self->runs = both(k->cx, self->runs, less(k->cx, 0, extent));
    else
        self->divides |= is_size(k, extent);
}

static void note_source(Demand *self, Stmt s)
{
    Kernel *k = self->kernel;
    for (; s && !(s->kind == STMT_IF && s->branch.otherwise); s = s->body) {
        if (s->kind == STMT_FOR)
            note_loop(self, s->loop.extent);
        if (s->kind == STMT_IF)
            self->tests = both(k->cx, self->tests, size_clauses(k, s->branch.condition));
    }
}

static void note_points(Demand *self, const Stage *stage)
{
    Kernel *k = self->kernel;
    EACH (iter, stage->spatial)
        note_loop(self, iter->extent);
    EACH (iter, stage->reduced)
        self->divides |= !is_always_defined(k, iter->extent);
    self->tests = stores_anything(k, stage);
}

Expr has_work(Kernel *k, Stages group)
{
    Ctx *cx = k->cx;
    Expr any = boolean(cx, false);
    EACH (stage, group) {
        Demand demand = {k, boolean(cx, true), boolean(cx, true), false};
        if ((*stage)->kind == STAGE_OPAQUE)
            note_source(&demand, (*stage)->source);
        else
            note_points(&demand, *stage);
        any = either(cx, any, demand.divides ? both(cx, demand.tests, demand.runs) : demand.tests);
    }
    return simplify(k->an, any);
}

const Stage *with_idle_loop_emptied(Kernel *k, const Stage *stage)
{
    Ctx *cx = k->cx;
    int position = 0;
    while (position < stage->reduced.count && is_int(stage->reduced.at[position].extent))
        position++;
    if (position == stage->reduced.count)
        return stage;
    int mark = facts_mark(k->an);
    assume(k->an, stores_anything(k, stage));
    Expr tests = size_clauses(k, stage->condition);
    bool is_implied = prove(k->an, tests);
    forget_since(k->an, mark);
    if (is_implied)
        return stage;
    Stage *shorter = ctx_copy(cx, stage, 1, sizeof *stage);
    shorter->reduced = copy_iters(cx, stage->reduced);
    shorter->reduced.at[position].extent = zero_unless(cx, tests, stage->reduced.at[position].extent);
    return shorter;
}
