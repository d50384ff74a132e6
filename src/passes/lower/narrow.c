/* Computes in 32 bits whatever provably fits, and divides what is provably not negative as unsigned. */
#include "passes/lower/passes.h"

typedef struct {
    KernelRewriter base;
    Map narrow_vars;
} Narrower;

static bool fits(Rewriter *rw, Expr e)
{
    if (!same_type(e->type, TYPE(I64)))
        return false;
    Interval range = bounds(kernel_of(rw)->an, e);
    return range.low > INT32_MIN && range.high <= INT32_MAX;
}

static bool is_small_count(Rewriter *rw, Expr e)
{
    Interval range = bounds(kernel_of(rw)->an, e);
    return same_type(e->type, TYPE(I64)) && range.low >= 0 && range.high < INT32_MAX;
}

/* Casts to an integer type, through a widening that it would only undo. */
static Expr recast(Ctx *cx, DType type, Expr e)
{
    bool widens = e->op == OP_CAST && is_integer(e->type) && is_integer(e->args[0]->type) && is_integer(type) &&
                  element_bytes(e->args[0]->type) <= element_bytes(e->type) &&
                  element_bytes(type) <= element_bytes(e->type);
    return cast(cx, type, widens ? e->args[0] : e);
}

/* The operation of `e` on operands that stand for its own. */
static Expr rebuilt(Rewriter *rw, Expr e, Expr a, Expr b)
{
    Ctx *cx = rw->cx;
    Analyzer *an = kernel_of(rw)->an;
    if (!is_division(e->op) || bounds(an, e->args[0]).low < 0 || bounds(an, e->args[1]).low < 0)
        return binary(cx, e->op, a, b);
    DType as_unsigned = unsigned_type(element_bytes(a->type));
    return cast(cx, a->type, binary(cx, e->op, recast(cx, as_unsigned, a), recast(cx, as_unsigned, b)));
}

static bool is_arithmetic(Op op)
{
    return op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_MIN || op == OP_MAX || op == OP_BIT_XOR ||
           is_division(op);
}

static Expr narrow_index(Rewriter *rw, Expr index)
{
    Ctx *cx = rw->cx;
    if (index->op == OP_RAMP) {
        Expr base = narrow_index(rw, index->args[0]);
        return ramp(cx, base, constant(cx, base->type, 1), index->type.lanes);
    }
    Expr result = rewrite_expr(rw, index);
    return fits(rw, index) ? recast(cx, TYPE(I32), result) : result;
}

/* The result has the type of `e`: what was narrowed is widened again, and its user takes that off if it can. */
static Expr narrow_expr(Rewriter *rw, Expr e)
{
    Ctx *cx = rw->cx;
    Expr narrow_var = e->op == OP_VAR ? map_get(&((Narrower *)rw)->narrow_vars, e) : NULL;
    if (narrow_var)
        return cast(cx, e->type, narrow_var);
    if (e->op == OP_LOAD || e->op == OP_ADDRESS)
        return with_operands(cx, e, (Expr[]){narrow_index(rw, e->args[0])});
    if (e->op == OP_CAST) {
        Expr operand = rewrite_expr(rw, e->args[0]);
        return recast(cx, e->type, fits(rw, e->args[0]) ? recast(cx, TYPE(I32), operand) : operand);
    }
    bool compares = is_comparison(e->op);
    if ((!compares && !is_arithmetic(e->op)) || e->type.lanes > 1 || !is_signed(e->args[0]->type) ||
        element_bytes(e->args[0]->type) < 4)
        return rewrite_operands(rw, e);
    Expr a = rewrite_expr(rw, e->args[0]);
    Expr b = rewrite_expr(rw, e->args[1]);
    /* A divisor that is beyond any int32 gives the same as one that is just beyond the dividend. */
    if (is_division(e->op) && !fits(rw, e->args[1]) && is_small_count(rw, e->args[0]) &&
        bounds(kernel_of(rw)->an, e->args[1]).low >= 0)
        return cast(cx, e->type,
                    rebuilt(rw, e, recast(cx, TYPE(I32), a), cast(cx, TYPE(I32), minimum(cx, b, INT32_MAX))));
    if (!(compares || fits(rw, e)) || !fits(rw, e->args[0]) || !fits(rw, e->args[1]))
        return rebuilt(rw, e, a, b);
    return cast(cx, e->type, rebuilt(rw, e, recast(cx, TYPE(I32), a), recast(cx, TYPE(I32), b)));
}

/* A thread loop's extent is for the host to compute, so it is left as it is. */
static Stmt narrow_loop(Rewriter *rw, Stmt s)
{
    Ctx *cx = rw->cx;
    Analyzer *an = kernel_of(rw)->an;
    struct StmtNode node = *s;
    bool narrows = is_bound_loop(s) || fits(rw, s->loop.extent);
    node.loop.extent = is_bound_loop(s) ? s->loop.extent : narrow_index(rw, s->loop.extent);
    node.loop.var = narrows ? new_var(cx, s->loop.var->name, TYPE(I32)) : s->loop.var;
    map_put(cx, &((Narrower *)rw)->narrow_vars, s->loop.var, narrows ? node.loop.var : NULL);
    int mark = facts_mark(an);
    assume_inside(an, s);
    if (is_bound_loop(s))
        assume(an, less(cx, s->loop.var, is_block_axis(s->loop.axis) ? INT32_MAX : kernel_of(rw)->target->max_threads));
    node.body = rewrite_stmt(rw, s->body);
    forget_since(an, mark);
    return make_stmt(cx, node);
}

/* Whoever made the binding has told the analyzer more of the variable than its value shows. */
static Stmt narrow_known_binding(Rewriter *rw, Stmt s)
{
    Ctx *cx = rw->cx;
    Expr var = new_var(cx, s->let.var->name, TYPE(I32)), value = recast(cx, TYPE(I32), rewrite_expr(rw, s->let.value));
    map_put(cx, &((Narrower *)rw)->narrow_vars, s->let.var, var);
    return let(cx, var, value, rewrite_stmt(rw, s->body));
}

static Stmt narrow_stmt(Rewriter *rw, Stmt s)
{
    Ctx *cx = rw->cx;
    if (s->kind == STMT_FOR)
        return narrow_loop(rw, s);
    if (s->kind == STMT_LET && !s->let.var->is_data && fits(rw, s->let.var))
        return narrow_known_binding(rw, s);
    if (s->kind != STMT_STORE)
        return descend(rw, s);
    Expr index = narrow_index(rw, s->store.indices.at[0]);
    return store(cx, s->store.buffer, EXPRS(cx, index), rewrite_expr(rw, s->store.value));
}

Stmt narrow_indices(Kernel *k, Stmt body)
{
    Kernel hasty = *k;
    hasty.an = hasty_copy(k->an);
    Narrower self = {.base = {{k->cx, narrow_stmt, narrow_expr, NULL}, &hasty}};
    return rewrite_stmt(&self.base.rw, body);
}
