/* A thread runs its virtual threads in lock-step, statement by statement. What is the same for all of them runs once.
 */
#include "passes/lower/passes.h"

typedef struct {
    KernelRewriter base;
    Expr var;
    int64_t count;
    Buffers differing; /* private buffers whose contents depend on the virtual thread */
} Expander;

static bool differs(Expander *self, Expr e)
{
    return uses_var(e, self->var) || expr_reads_any(e, self->differing);
}

static bool header_differs(Expander *self, Stmt s)
{
    switch (s->kind) {
    case STMT_LET: return differs(self, s->let.value);
    case STMT_STORE:
        return differs(self, s->store.value) ||
               differs(self, load(self->base.rw.cx, s->store.buffer, s->store.indices));
    default: return control_of(s) && differs(self, control_of(s));
    }
}

/* Statements that are repeated whole: those that later passes expect to find in one piece. */
static bool is_indivisible(Ctx *cx, Stmt s)
{
    if (s->kind == STMT_ALLOC) {
        while (s->kind == STMT_ALLOC && s->alloc->shape.count == 0)
            s = s->body;
        bool reduces = s->kind == STMT_REDUCE;
        if (s->kind == STMT_SEQ)
            EACH (child, s->seq)
                reduces |= (*child)->kind == STMT_REDUCE;
        return reduces;
    }
    bool is_vector = is_loop_of_kind(s, LOOP_VECTORIZED) && find_stmts(cx, s, STMT_STORE).count == 1;
    return is_vector || is_copy_or_mma(s);
}

typedef struct {
    Expander *expander;
    bool found;
} Search;

static bool look_for_difference(Stmt s, void *data)
{
    Search *search = data;
    search->found |= header_differs(search->expander, s);
    return !search->found;
}

static bool is_repeated(Expander *self, Stmt s)
{
    Search search = {self, header_differs(self, s)};
    if (is_indivisible(self->base.rw.cx, s))
        visit_stmts(self->base.rw.cx, s, look_for_difference, &search);
    return search.found;
}

static bool note_differing(Stmt s, void *data)
{
    Expander *self = data;
    Ctx *cx = self->base.rw.cx;
    if (!is_repeated(self, s))
        return true;
    Buffers written = footprint(cx, s).written;
    EACH (buffer, written)
        if (is_private(*buffer))
            add_buffer(cx, &self->differing, *buffer);
    return false;
}

static Stmt expand_stmt(Rewriter *rw, Stmt s)
{
    Expander *self = (Expander *)rw;
    Ctx *cx = rw->cx;
    if (is_repeated(self, s))
        return for_loop(cx, LOOP_UNROLLED, self->var, index_constant(cx, self->count), s);
    if (s->kind == STMT_REDUCE && has_buffer(self->differing, s->reduce.values.at[0]))
        fail(cx, s->loc, "this reduction's values cannot be told apart between virtual threads");
    Stmt result = rewrite_children(rw, s);
    if (s->kind != STMT_ALLOC || !has_buffer(self->differing, s->alloc))
        return result;
    Buffer copies = replicated_buffer(cx, s->alloc, self->count);
    return allocate(cx, copies, select_copy(cx, result->body, s->alloc, copies, self->var));
}

Stmt expand_vthreads(Kernel *k, Stmt body)
{
    Ctx *cx = k->cx;
    for (Axis axis = AXIS_VTHREAD_X; axis < AXIS_COUNT; axis++) {
        if (is_int(k->index[axis]))
            continue;
        Expander self = {{{cx, .stmt = expand_stmt}, k}, k->index[axis], k->extent[axis]->integer, {0}};
        for (int known = -1; known < self.differing.count;) {
            known = self.differing.count;
            visit_stmts(cx, body, note_differing, &self);
        }
        body = rewrite_stmt(&self.base.rw, body);
        k->index[axis] = index_constant(cx, 0);
    }
    return body;
}
