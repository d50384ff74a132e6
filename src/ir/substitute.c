/* Replacing variables and redirecting accesses. */
#include "ir/walk.h"

typedef struct {
    Rewriter rw;
    uint64_t var_mask;
    const Map *values; /* or else the one pair */
    Expr var, value;
} Substitution;

static Expr substitute_vars(Rewriter *rw, Expr e)
{
    Substitution *self = (Substitution *)rw;
    if (!(e->var_mask & self->var_mask))
        return e;
    if (e->op != OP_VAR)
        return rewrite_operands(rw, e);
    Expr value = self->values ? map_get(self->values, e) : e == self->var ? self->value : NULL;
    return value ? value : e;
}

static Substitution of_map(Ctx *cx, const Map *values)
{
    Substitution self = {{cx, .expr = substitute_vars}, .values = values};
    EACH (entry, values->entries)
        self.var_mask |= ((Expr)entry->key)->var_mask;
    return self;
}

static Substitution of_pair(Ctx *cx, Expr var, Expr value)
{
    return (Substitution){{cx, .expr = substitute_vars}, var->var_mask, NULL, var, value};
}

Expr substitute(Ctx *cx, Expr e, const Map *values)
{
    Substitution self = of_map(cx, values);
    return rewrite_expr(&self.rw, e);
}

Exprs substitute_all(Ctx *cx, Exprs list, const Map *values)
{
    Exprs result = {0};
    EACH (e, list)
        PUSH(cx, &result, substitute(cx, *e, values));
    return result;
}

Stmt substitute_stmt(Ctx *cx, Stmt s, const Map *values)
{
    Substitution self = of_map(cx, values);
    return rewrite_stmt(&self.rw, s);
}

Expr replace_var(Ctx *cx, Expr e, Expr var, Expr value)
{
    Substitution self = of_pair(cx, var, value);
    return rewrite_expr(&self.rw, e);
}

Stmt replace_var_stmt(Ctx *cx, Stmt s, Expr var, Expr value)
{
    Substitution self = of_pair(cx, var, value);
    return rewrite_stmt(&self.rw, s);
}

static Expr replace_part(Rewriter *rw, Expr e)
{
    Substitution *self = (Substitution *)rw;
    return e == self->var ? self->value : e->depth > self->var->depth ? rewrite_operands(rw, e) : e;
}

Expr replace_expr(Ctx *cx, Expr e, Expr part, Expr replacement)
{
    Substitution self = {{cx, .expr = replace_part}, .var = part, .value = replacement};
    return rewrite_expr(&self.rw, e);
}

typedef struct {
    Rewriter rw;
    void (*redirect)(Ctx *cx, Element *element, void *data);
    void *data;
} Redirection;

static Expr redirect_load(Rewriter *rw, Expr e)
{
    Redirection *self = (Redirection *)rw;
    if (e->op != OP_LOAD && e->op != OP_ADDRESS)
        return e->reads_memory ? rewrite_operands(rw, e) : e;
    Element element = {e->buffer, rewrite_exprs(rw, operands_of(e))};
    self->redirect(rw->cx, &element, self->data);
    return (e->op == OP_LOAD ? load : address_of)(rw->cx, element.buffer, element.indices);
}

static Stmt redirect_store(Rewriter *rw, Stmt s)
{
    Redirection *self = (Redirection *)rw;
    s = rewrite_children(rw, s);
    if (s->kind != STMT_STORE)
        return s;
    Element element = {s->store.buffer, s->store.indices};
    self->redirect(rw->cx, &element, self->data);
    if (element.buffer == s->store.buffer && same_exprs(element.indices, s->store.indices))
        return s;
    return store(rw->cx, element.buffer, element.indices, s->store.value);
}

Stmt redirect_accesses(Ctx *cx, Stmt s, void (*redirect)(Ctx *cx, Element *element, void *data), void *data)
{
    Redirection self = {{cx, .stmt = redirect_store, .expr = redirect_load}, redirect, data};
    return rewrite_stmt(&self.rw, s);
}
