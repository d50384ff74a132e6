/* Simplifies a schedule's indices, to the same spelling whatever steps were tried before. */
#include "passes/schedule/tree.h"

typedef struct {
    Rewriter rw;
    Analyzer *an;
} Tidier;

static bool is_spelled_before(Expr a, Expr b)
{
    if (a->op != b->op || a->count != b->count)
        return a->op != b->op ? a->op < b->op : a->count < b->count;
    for (int i = 0; i < a->count; i++)
        if (a->args[i] != b->args[i])
            return is_spelled_before(a->args[i], b->args[i]);
    return is_int(a) ? a->integer < b->integer : a->op == OP_VAR && a->id < b->id;
}

static Expr coefficient(Expr term)
{
    return term->op == OP_MUL && is_int(term->args[1]) ? term->args[1] : NULL;
}

/* The simplifier orders like terms by age, which depends on what was tried before. A replay must not. */
static Expr in_fixed_order(Rewriter *rw, Expr e)
{
    e = rewrite_operands(rw, e);
    if (is_float(e->type) || (e->op != OP_ADD && e->op != OP_SUB && e->op != OP_MUL))
        return e;
    Expr rest = e->args[0]->op == e->op ? e->args[0]->args[0] : NULL;
    Expr previous = rest ? e->args[0]->args[1] : e->args[0], last = e->args[1];
    if ((!rest && e->op == OP_SUB) || is_int(previous) || is_int(last) || coefficient(previous) != coefficient(last) ||
        (previous->op == OP_MUL) != (last->op == OP_MUL) || previous->op == OP_SUB ||
        !is_spelled_before(last, previous))
        return e;
    return binary(rw->cx, e->op, rest ? in_fixed_order(rw, binary(rw->cx, e->op, rest, last)) : last, previous);
}

static Expr simplify_indices(Rewriter *rw, Expr e)
{
    if (!e->is_data && e->type.lanes == 1 && !is_float(e->type))
        return rewrite_expr(&(Rewriter){rw->cx, .expr = in_fixed_order}, simplify(((Tidier *)rw)->an, e));
    return rewrite_operands(rw, e);
}

/* Unlike simplify_stmt it keeps every loop and child, which annotations may count. */
static Stmt tidy_stmt(Rewriter *rw, Stmt s)
{
    Analyzer *an = ((Tidier *)rw)->an;
    s = rewrite_header(&(Tidier){{rw->cx, .expr = simplify_indices}, an}.rw, s);
    int mark = facts_mark(an);
    if (s->kind == STMT_FOR || s->kind == STMT_BLOCK)
        assume_inside(an, s);
    s = rewrite_children(rw, s);
    forget_since(an, mark);
    return s;
}

Stmt with_simple_indices(Schedule *sch, Stmt s)
{
    return rewrite_stmt(&(Tidier){{sch->cx, .stmt = tidy_stmt}, sch->an}.rw, s);
}
