/* Python's statements: suites and control flow. */
#include "ir/script/elaborate.h"

void push_frame(Elaborator *el, Frame *frame)
{
    *frame = el->frame ? *el->frame : (Frame){0};
    frame->parent = el->frame;
    frame->stmts = (Stmts){0};
    frame->openings = (__typeof__(frame->openings)){0};
    frame->names_mark = el->scope.hidden.count;
    el->frame = frame;
}

Stmt pop_frame(Elaborator *el)
{
    Frame *frame = el->frame;
    for (int i = frame->openings.count - 1; i >= 0; i--) {
        Opening opening = frame->openings.at[i];
        int count = frame->stmts.count - opening.first;
        Stmt body = seq_from(el->cx, count ? frame->stmts.at + opening.first : NULL, count);
        frame->stmts.count = opening.first;
        emit(el, opening.close(el, opening.node, body));
    }
    scoped_unwind(el->cx, &el->scope, frame->names_mark);
    el->frame = frame->parent;
    return seq(el->cx, frame->stmts);
}

void emit(Elaborator *el, Stmt s)
{
    if (!is_nothing(s))
        PUSH(el->cx, &el->frame->stmts, s);
}

static Stmt close_stmt(Elaborator *el, struct StmtNode *node, Stmt body)
{
    node->body = body;
    return make_stmt(el->cx, *node);
}

Opening *open_stmt(Elaborator *el, struct StmtNode node)
{
    Frame *frame = el->frame;
    node.loc = el->cx->here;
    if (frame->openings.count == MAX_STMT_DEPTH)
        fail(el->cx, node.loc, "statements and bindings are nested more than %d deep", MAX_STMT_DEPTH);
    PUSH(el->cx, &frame->openings, (Opening){close_stmt, ctx_copy(el->cx, &node, 1, sizeof(node)), frame->stmts.count});
    return &LAST(frame->openings);
}

Expr open_let(Elaborator *el, const char *name, Expr value, bool is_data)
{
    Expr var = is_data ? new_data_var(el->cx, name, value->type) : new_var(el->cx, name, value->type);
    open_stmt(el, (struct StmtNode){.kind = STMT_LET, .let = {var, value, false}});
    return var;
}

/* Control flow */

static void open_for_or_with(Elaborator *el, const Line *line)
{
    const Node *target = line->targets.count ? line->targets.at[0] : NULL;
    bool is_for = line->kind == LINE_FOR;
    Item item = eval_head(el, line->value, target, is_for ? USE_FOR : USE_WITH);
    if (is_for && el->frame->openings.count == 0)
        fail(el->cx, line->value->loc,
             "a loop runs over range, T.grid or the like; anything else is Python metaprogramming, which tirc does not "
             "run");
    if (line->value->kind != NODE_CALL)
        fail(el->cx, line->value->loc, "expected a call, such as T.sblock(...)");
    if (target)
        bind_target(el, target, item);
}

/* `header` is the `for` or `with` whose names are in scope, if any. */
static Stmt elaborate_suite(Elaborator *el, const Line *header, Lines lines)
{
    push_frame(el, NEW(el->cx, Frame));
    if (header)
        open_for_or_with(el, header);
    elaborate_lines(el, lines);
    return pop_frame(el);
}

static void emit_branch(Elaborator *el, const Line *line, Expr condition, Stmt body, Stmt otherwise)
{
    struct StmtNode node = {.kind = line->kind == LINE_IF ? STMT_IF : STMT_WHILE, .loc = line->loc, .body = body};
    node.branch.condition = condition;
    node.branch.otherwise = otherwise;
    emit(el, make_stmt(el->cx, node));
}

/* Its lines join the suite around the `if`, and so its names outlive it. */
static void elaborate_kept_branch(Elaborator *el, Lines lines)
{
    int mark = el->scope.hidden.count;
    elaborate_lines(el, lines);
    for (int i = mark; i < el->scope.hidden.count; i++)
        map_put(el->cx, &el->from_kept_branches, map_get(&el->scope.current, el->scope.hidden.at[i].key), el->frame);
}

static void elaborate_branch(Elaborator *el, const Line *line)
{
    Item item = eval(el, line->value);
    if (line->kind == LINE_IF && (item.kind == ITEM_BOOL || item.kind == ITEM_INT)) {
        elaborate_kept_branch(el, item.integer ? line->body : line->otherwise);
        return;
    }
    Expr condition = as_condition(el, item);
    Stmt body = elaborate_suite(el, NULL, line->body);
    emit_branch(el, line, condition, body, elaborate_suite(el, NULL, line->otherwise));
}

static void elaborate_expression(Elaborator *el, const Line *line)
{
    Item item = eval_head(el, line->value, NULL, USE_STATEMENT);
    if (is_expr_item(item) && item.expr->op == OP_MACHINE)
        emit(el, evaluate(el->cx, item.expr));
    else if (item.kind == ITEM_EXPR && line->value->kind != NODE_CALL)
        fail(el->cx, line->loc, "this expression has no effect; assign it to something");
}

void elaborate_lines(Elaborator *el, Lines lines)
{
    EACH (at, lines) {
        const Line *line = *at;
        el->cx->here = line->loc;
        switch (line->kind) {
        case LINE_EXPRESSION: elaborate_expression(el, line); break;
        case LINE_ASSIGN:
        case LINE_UPDATE: elaborate_assignment(el, line); break;
        case LINE_FOR:
        case LINE_WITH: emit(el, elaborate_suite(el, line, line->body)); break;
        case LINE_WHILE:
        case LINE_IF: elaborate_branch(el, line); break;
        }
    }
}
