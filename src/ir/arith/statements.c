/* Simplifies each expression of a statement under the facts that hold there, and drops what does nothing. */
#include "ir/arith/analyzer.h"
#include "ir/walk.h"

typedef struct {
    Rewriter rw;
    Analyzer *an;
    bool keeps_loops;
    Exprs pinned; /* variables in places that are not rewritten, which therefore must stay bound */
} Simplifier;

static void pin_attr(Simplifier *self, const AttrValue *value)
{
    if (value->expr)
        collect_vars(self->rw.cx, value->expr, &self->pinned);
    EACH (item, value->list)
        pin_attr(self, item);
}

static void pin_all(Simplifier *self, Exprs list)
{
    EACH (e, list)
        collect_vars(self->rw.cx, *e, &self->pinned);
}

static void pin_header(Simplifier *self, Stmt s)
{
    EACH (attr, s->attrs)
        pin_attr(self, &attr->value);
    if (s->kind == STMT_ALLOC) {
        pin_all(self, s->alloc->shape);
        pin_all(self, s->alloc->strides);
    } else if (s->kind == STMT_KERNEL) {
        pin_all(self, s->kernel.scalars);
    }
}

static bool needs_var(Simplifier *self, Stmt body, Expr var)
{
    return find_expr(self->pinned, var) >= 0 || stmt_uses_var(self->rw.cx, body, var);
}

/* Simplifies the body, or a block's init, under what the statement's header says. */
static Stmt simplify_inside(Simplifier *self, Stmt s, Stmt part)
{
    if (!part)
        return NULL;
    int mark = facts_mark(self->an);
    assume_inside(self->an, s);
    Stmt result = rewrite_stmt(&self->rw, part);
    forget_since(self->an, mark);
    return result;
}

static Stmt simplify_loop(Simplifier *self, Stmt written)
{
    Ctx *cx = self->rw.cx;
    Stmt s = rewrite_header(&self->rw, written);
    LoopKind kind = s->loop.kind;
    bool has_effects = s->loop.min->has_effects || s->loop.extent->has_effects;
    if (!has_effects && expr_range(self->an, s->loop.extent).high <= 0)
        return nothing(cx);
    Stmt body = simplify_inside(self, written, s->body);
    if (is_nothing(body) && !has_effects)
        return body;
    bool is_plain = (kind == LOOP_SERIAL || kind == LOOP_UNROLLED || kind == LOOP_VECTORIZED) && !s->attrs.count;
    if (is_plain && !self->keeps_loops && !has_effects && equals_int(s->loop.extent, 1) &&
        !needs_var(self, body, s->loop.var))
        return body;
    return with_body(cx, s, body);
}

static Stmt simplify_if(Simplifier *self, Stmt s)
{
    Ctx *cx = self->rw.cx;
    Expr condition = s->branch.condition;
    if (is_int(condition))
        return rewrite_stmt(&self->rw, if_else(cx, condition, s->body, s->branch.otherwise));
    struct StmtNode node = *s;
    node.body = simplify_inside(self, s, s->body);
    if (s->branch.otherwise) {
        int mark = facts_mark(self->an);
        assume(self->an, unary(cx, OP_NOT, condition));
        node.branch.otherwise = rewrite_stmt(&self->rw, s->branch.otherwise);
        forget_since(self->an, mark);
    }
    bool lacks_else = !node.branch.otherwise || is_nothing(node.branch.otherwise);
    if (is_nothing(node.body) && lacks_else && !condition->has_effects)
        return node.body;
    return node.body == s->body && node.branch.otherwise == s->branch.otherwise ? s : make_stmt(cx, node);
}

static Stmt simplify_let(Simplifier *self, Stmt s)
{
    Stmt body = simplify_inside(self, s, s->body);
    bool is_spent = is_nothing(body) ||
                    (!s->let.is_kept && is_inlined(s->let.var, s->let.value) && !needs_var(self, body, s->let.var));
    return is_spent && !s->let.value->has_effects ? body : with_body(self->rw.cx, s, body);
}

static Stmt simplify_block(Simplifier *self, Stmt s)
{
    if (equals_int(s->block.predicate, 0))
        return nothing(self->rw.cx);
    struct StmtNode node = *s;
    node.block.init = simplify_inside(self, s, s->block.init);
    node.body = simplify_inside(self, s, s->body);
    if (is_nothing(node.body) && (!node.block.init || is_nothing(node.block.init)))
        return node.body;
    return node.body == s->body && node.block.init == s->block.init ? s : make_stmt(self->rw.cx, node);
}

/* An ALLOC, TILE or KERNEL. */
static Stmt simplify_wrapper(Simplifier *self, Stmt s)
{
    bool outer = self->keeps_loops;
    self->keeps_loops |= is_copy_or_mma(s);
    Stmt body = rewrite_stmt(&self->rw, s->body);
    self->keeps_loops = outer;
    return is_nothing(body) ? body : with_body(self->rw.cx, s, body);
}

/* `over` names loops, even those of one thread. */
static Stmt simplify_reduce(Simplifier *self, Stmt s)
{
    struct StmtNode node = *rewrite_header(&self->rw, s);
    node.reduce.over = s->reduce.over;
    return node.reduce.reducer == s->reduce.reducer ? s : make_stmt(self->rw.cx, node);
}

static Stmt simplify_statement(Rewriter *rw, Stmt s)
{
    Simplifier *self = (Simplifier *)rw;
    pin_header(self, s);
    if (s->kind == STMT_SEQ)
        return rewrite_children(rw, s);
    if (s->kind == STMT_REDUCE)
        return simplify_reduce(self, s);
    if (s->kind == STMT_FOR)
        return simplify_loop(self, s);
    s = rewrite_header(rw, s);
    switch (s->kind) {

    case STMT_IF: return simplify_if(self, s);
    case STMT_LET: return simplify_let(self, s);
    case STMT_BLOCK: return simplify_block(self, s);
    case STMT_WHILE:
        return equals_int(s->branch.condition, 0) ? nothing(rw->cx) : with_body(rw->cx, s, rewrite_stmt(rw, s->body));
    case STMT_ALLOC:
    case STMT_TILE:
    case STMT_KERNEL: return simplify_wrapper(self, s);
    default: return s;
    }
}

static Expr simplify_expression(Rewriter *rw, Expr e)
{
    return simplify(((Simplifier *)rw)->an, e);
}

Stmt simplify_stmt(Analyzer *an, Stmt s)
{
    Simplifier self = {{an->cx, .stmt = simplify_statement, .expr = simplify_expression}, .an = an};
    return rewrite_stmt(&self.rw, s);
}
