#include "passes/lower/races.h"

typedef struct {
    KernelRewriter base;
    Expr limit[AXIS_COUNT];      /* the extent of the innermost loop on the axis, or NULL */
    bool is_tested[AXIS_COUNT];  /* a guard or bound around here depends on the axis */
    Exprs followers[AXIS_COUNT]; /* the variables that are bound to what depends on the axis */
} RaceFinder;

bool is_shared_along(Scope scope, Axis axis)
{
    return scope == SCOPE_GLOBAL || (scope == SCOPE_SHARED && !is_block_axis(axis));
}

/* A mere upper bound that leaves several threads in does not pick one of them. */
static void note_tests(RaceFinder *self, Expr e)
{
    Kernel *k = self->base.kernel;
    Exprs clauses = clauses_of(k->cx, e);
    EACH (clause, clauses) {
        for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
            Expr var = k->index[axis];
            if (!(*clause)->is_data && !uses_var(*clause, var))
                continue;
            bool bounds_it =
                (*clause)->op == OP_LT && !(*clause)->is_data && !uses_var((*clause)->args[1], var) &&
                prove(k->an, less_equal(k->cx, var, (*clause)->args[0])) &&
                !prove(k->an, unary(k->cx, OP_NOT, replace_var(k->cx, *clause, var, index_constant(k->cx, 1))));
            self->is_tested[axis] |= !bounds_it;
        }
    }
}

static bool depends_on(const RaceFinder *self, Expr e, Axis axis)
{
    return uses_var(e, self->base.kernel->index[axis]) || uses_any_var(e, self->followers[axis]);
}

static void check_store(RaceFinder *self, Stmt s)
{
    Kernel *k = self->base.kernel;
    Expr element = load(k->cx, s->store.buffer, s->store.indices);
    if (any_is_data(s->store.indices))
        return;
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
        Expr var = k->index[axis];
        if (!self->limit[axis] || equals_int(self->limit[axis], 1) || self->is_tested[axis] || uses_var(element, var) ||
            !is_shared_along(s->store.buffer->scope, axis))
            continue;
        if (depends_on(self, s->store.value, axis) || expr_reads(s->store.value, s->store.buffer))
            fail(k->cx, s->loc,
                 "every iteration of %s updates the same element of '%s', which is a race: mark the iterator as a "
                 "reduction, or do not bind this loop",
                 axis_name(axis), s->store.buffer->name);
    }
}

static Stmt check_stores(Rewriter *rw, Stmt s)
{
    RaceFinder inner = *(RaceFinder *)rw;
    if (s->kind == STMT_STORE)
        check_store(&inner, s);
    if (control_of(s))
        note_tests(&inner, control_of(s));
    for (Axis axis = 0; axis < AXIS_COUNT && s->kind == STMT_LET; axis++)
        if (!is_int(inner.base.kernel->index[axis]) && depends_on(&inner, s->let.value, axis))
            PUSH(rw->cx, &inner.followers[axis], s->let.var);
    if (is_bound_loop(s))
        inner.limit[s->loop.axis] = s->loop.extent;
    for (Axis axis = AXIS_THREAD_X; axis < AXIS_COUNT; axis++)
        inner.is_tested[axis] |= is_block_copy(s) || (is_warp_op(s) && axis == AXIS_THREAD_X);
    return rewrite_children(&inner.base.rw, s);
}

void check_races(Kernel *k, Stmt body)
{
    RaceFinder self = {.base = {{k->cx, .stmt = check_stores}, k}};
    rewrite_stmt(&self.base.rw, body);
}
