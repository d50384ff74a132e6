/* Unrolls the loops that are marked, those that the pragma covers, and those that index registers. All others end up
 * serial. */
#include "passes/lower/passes.h"

#include "base/integer.h"

/* In statements. Past it, the code would cost more than the loop, and LLVM's time grows with its square. */
enum { MAX_STEPS = 1 << 12, MAX_REGISTER_BYTES = 2048 };
/* What a loop that stays counts as. LLVM's time grows faster than the number of loops. */
enum { KEPT_LOOP_STEPS = 32 };
/* No loop is unrolled that would take its whole kernel past so many terms. */
enum { MAX_KERNEL_TERMS = 1 << 20 };

typedef struct {
    KernelRewriter base;
    int64_t pragma_steps;
    int64_t steps; /* the statements written out so far */
    int64_t terms; /* in their expressions */
    int loops_kept;
} Unroller;

typedef struct {
    Expr var;
    bool found;
} Search;

static bool is_register_index(Buffer buffer, Expr index, Expr var)
{
    return is_private(buffer) && buffer->shape.at[0]->integer * element_bytes(buffer->type) <= MAX_REGISTER_BYTES &&
           uses_var(index, var);
}

static bool look_in_load(Expr e, void *data)
{
    Search *search = data;
    search->found |= e->op == OP_LOAD && is_register_index(e->buffer, e->args[0], search->var);
    return e->reads_memory && !search->found;
}

static bool look_in_store(Stmt s, void *data)
{
    Search *search = data;
    search->found |= s->kind == STMT_STORE && is_register_index(s->store.buffer, s->store.indices.at[0], search->var);
    return !search->found;
}

static bool indexes_registers(Ctx *cx, Stmt loop)
{
    Search search = {loop->loop.var, false};
    visit_stmts(cx, loop->body, look_in_store, &search);
    if (!search.found)
        visit_exprs(cx, loop->body, look_in_load, &search);
    return search.found;
}

static Expr count_terms(Rewriter *rw, Expr e)
{
    ((Unroller *)rw)->terms += e->size;
    return e;
}

static Stmt unroll_stmt(Rewriter *rw, Stmt s)
{
    Unroller *self = (Unroller *)rw;
    Ctx *cx = rw->cx;
    self->steps += s->kind == STMT_STORE || s->kind == STMT_EVAL || s->kind == STMT_BARRIER;
    self->loops_kept += s->kind == STMT_WHILE;
    self->steps += s->kind == STMT_WHILE ? KEPT_LOOP_STEPS : 0;
    if (s->kind != STMT_FOR)
        return rewrite_children(rw, s);
    Unroller before = *self;
    self->pragma_steps = min_i64(int_attr(cx, s->attrs, ATTR_UNROLL_STEPS, before.pragma_steps), MAX_STEPS);
    Stmt body = rewrite_stmt(rw, s->body);
    int64_t allowed = s->loop.kind == LOOP_UNROLLED           ? MAX_STEPS
                      : self->loops_kept == before.loops_kept ? self->pragma_steps
                                                              : 0;
    self->pragma_steps = before.pragma_steps;

    int64_t trips = is_int(s->loop.extent) ? min_i64(s->loop.extent->integer, INT32_MAX) : INT32_MAX;
    int64_t steps = trips * max_i64(self->steps - before.steps, 1);
    int64_t terms = before.terms + trips * min_i64(self->terms - before.terms, INT32_MAX);
    if (trips > 1 && (terms > MAX_KERNEL_TERMS ||
                      (steps > allowed && (steps > MAX_STEPS || !indexes_registers(cx, with_body(cx, s, body)))))) {
        self->loops_kept++;
        self->steps += KEPT_LOOP_STEPS;
        return for_loop(cx, LOOP_SERIAL, s->loop.var, s->loop.extent, body);
    }
    Stmts copies = {0};
    for (int64_t i = 0; i < trips; i++)
        PUSH(cx, &copies, replace_var_stmt(cx, body, s->loop.var, index_constant(cx, i)));
    self->steps = before.steps + max_i64(steps, 0);
    self->terms = max_i64(terms, before.terms);
    return seq(cx, copies);
}

Stmt unroll_loops(Kernel *k, Stmt body)
{
    Unroller self = {.base = {{k->cx, .stmt = unroll_stmt, .expr = count_terms}, k}};
    return rewrite_stmt(&self.base.rw, body);
}
