/* The one walker, and the questions and substitutions built on it. */
#pragma once

#include "ir/stmt.h"

/* Embed it as the first member of a pass's state. A hook that is NULL just descends; a hook descends by calling
 * rewrite_operands or rewrite_children. What does not change keeps its pointer, so visiting allocates nothing.
 * With neither `expr` nor `buffer`, expressions are not entered. Variables that a statement binds are not rewritten. */
typedef struct Rewriter Rewriter;
struct Rewriter {
    Ctx *cx;
    Stmt (*stmt)(Rewriter *self, Stmt s);
    Expr (*expr)(Rewriter *self, Expr e);
    Buffer (*buffer)(Rewriter *self, Buffer buffer);
};

/* Sets cx->here to the statement's place meanwhile. NULL stays NULL. */
Stmt rewrite_stmt(Rewriter *rw, Stmt s);
Expr rewrite_expr(Rewriter *rw, Expr e);
Exprs rewrite_exprs(Rewriter *rw, Exprs list);
Expr rewrite_operands(Rewriter *rw, Expr e);
/* Its expressions and buffers, then the statements inside it. */
Stmt rewrite_children(Rewriter *rw, Stmt s);
/* Only its own expressions and buffers. */
Stmt rewrite_header(Rewriter *rw, Stmt s);

/* Outside in; `visit` returns whether to descend. */
void visit_stmts(Ctx *cx, Stmt s, bool (*visit)(Stmt s, void *data), void *data);
void visit_expr(Expr e, bool (*visit)(Expr e, void *data), void *data);
/* Every expression of every statement. */
void visit_exprs(Ctx *cx, Stmt s, bool (*visit)(Expr e, void *data), void *data);
/* The first statement that matches, outside in, or NULL. */
Stmt find_stmt(Ctx *cx, Stmt s, bool (*matches)(Stmt s));
Stmts find_stmts(Ctx *cx, Stmt s, StmtKind kind);

bool uses_var(Expr e, Expr var);
bool uses_any_var(Expr e, Exprs vars);
bool stmt_uses_var(Ctx *cx, Stmt s, Expr var);
/* Appends those that are not in `vars` yet. */
void collect_vars(Ctx *cx, Expr e, Exprs *vars);

bool expr_reads(Expr e, Buffer buffer);
bool expr_reads_any(Expr e, Buffers buffers);

/* Each buffer once, in order of first use. One whose address is taken is in both; but machine operations write
 * only through their first operand, and only when they are evaluated for effect. */
typedef struct {
    Buffers read, written;
} Footprint;
Footprint footprint(Ctx *cx, Stmt s);
bool has_buffer(Buffers list, Buffer buffer);
void add_buffer(Ctx *cx, Buffers *list, Buffer buffer);

/* `values` maps variables to expressions of their types. */
Expr substitute(Ctx *cx, Expr e, const Map *values);
Exprs substitute_all(Ctx *cx, Exprs list, const Map *values);
Stmt substitute_stmt(Ctx *cx, Stmt s, const Map *values);
Expr replace_var(Ctx *cx, Expr e, Expr var, Expr value);
Stmt replace_var_stmt(Ctx *cx, Stmt s, Expr var, Expr value);
Expr replace_expr(Ctx *cx, Expr e, Expr part, Expr replacement);

/* Redirects loads, addresses and stores: `redirect` changes the buffer, the indices (already redirected), or neither.
 */
typedef struct {
    Buffer buffer;
    Exprs indices;
} Element;
Stmt redirect_accesses(Ctx *cx, Stmt s, void (*redirect)(Ctx *cx, Element *element, void *data), void *data);
