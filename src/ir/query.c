/* Questions about statements and expressions. */
#include "ir/walk.h"

typedef struct {
    Ctx *cx;
    bool (*matches)(Stmt s);
    StmtKind kind;
    Stmts found;
} Search;

static bool keep_first_match(Stmt s, void *data)
{
    Search *search = data;
    if (!search->found.count && search->matches(s))
        PUSH(search->cx, &search->found, s);
    return !search->found.count;
}

Stmt find_stmt(Ctx *cx, Stmt s, bool (*matches)(Stmt s))
{
    Search search = {cx, .matches = matches};
    visit_stmts(cx, s, keep_first_match, &search);
    return search.found.count ? search.found.at[0] : NULL;
}

static bool keep_kind(Stmt s, void *data)
{
    Search *search = data;
    if (s->kind == search->kind)
        PUSH(search->cx, &search->found, s);
    return true;
}

Stmts find_stmts(Ctx *cx, Stmt s, StmtKind kind)
{
    Search search = {cx, .kind = kind};
    visit_stmts(cx, s, keep_kind, &search);
    return search.found;
}

bool uses_var(Expr e, Expr var)
{
    if (!(e->var_mask & var->var_mask))
        return false;
    for (int i = 0; i < e->count; i++)
        if (uses_var(e->args[i], var))
            return true;
    return e == var;
}

bool uses_any_var(Expr e, Exprs vars)
{
    EACH (var, vars)
        if (uses_var(e, *var))
            return true;
    return false;
}

/* Clears the variable once it is found. */
static bool look_for_var(Expr e, void *data)
{
    Expr *wanted = (Expr *)data;
    if (*wanted && uses_var(e, *wanted))
        *wanted = NULL;
    return false;
}

bool stmt_uses_var(Ctx *cx, Stmt s, Expr var)
{
    visit_exprs(cx, s, look_for_var, (void *)&var);
    return !var;
}

void collect_vars(Ctx *cx, Expr e, Exprs *vars)
{
    if (e->op == OP_VAR && find_expr(*vars, e) < 0)
        PUSH(cx, vars, e);
    for (int i = 0; e->var_mask && i < e->count; i++)
        collect_vars(cx, e->args[i], vars);
}

bool expr_reads(Expr e, Buffer buffer)
{
    if (!e->reads_memory)
        return false;
    for (int i = 0; i < e->count; i++)
        if (expr_reads(e->args[i], buffer))
            return true;
    return e->op == OP_LOAD && e->buffer == buffer;
}

bool expr_reads_any(Expr e, Buffers buffers)
{
    EACH (buffer, buffers)
        if (expr_reads(e, *buffer))
            return true;
    return false;
}

bool has_buffer(Buffers list, Buffer buffer)
{
    EACH (item, list)
        if (*item == buffer)
            return true;
    return false;
}

void add_buffer(Ctx *cx, Buffers *list, Buffer buffer)
{
    if (!has_buffer(*list, buffer))
        PUSH(cx, list, buffer);
}

typedef struct {
    Rewriter rw;
    Footprint found;
} FootprintFinder;

static Expr note_reads(Rewriter *rw, Expr e)
{
    if (e->op == OP_LOAD || e->op == OP_ADDRESS)
        add_buffer(rw->cx, &((FootprintFinder *)rw)->found.read, e->buffer);
    return e->reads_memory ? rewrite_operands(rw, e) : e;
}

static Stmt note_writes(Rewriter *rw, Stmt s)
{
    Footprint *found = &((FootprintFinder *)rw)->found;
    if (s->kind == STMT_STORE)
        add_buffer(rw->cx, &found->written, s->store.buffer);
    if (s->kind == STMT_EVAL && s->eval->count && s->eval->args[0]->op == OP_ADDRESS)
        add_buffer(rw->cx, &found->written, s->eval->args[0]->buffer);
    if (s->kind == STMT_KERNEL)
        EACH (map, s->kernel.maps)
            add_buffer(rw->cx, map->is_written ? &found->written : &found->read, map->buffer);
    if (s->kind == STMT_REDUCE) {
        EACH (value, s->reduce.values) {
            add_buffer(rw->cx, &found->read, *value);
            add_buffer(rw->cx, &found->written, *value);
        }
    }
    return rewrite_children(rw, s);
}

Footprint footprint(Ctx *cx, Stmt s)
{
    FootprintFinder finder = {.rw = {cx, .stmt = note_writes, .expr = note_reads}};
    rewrite_stmt(&finder.rw, s);
    return finder.found;
}
