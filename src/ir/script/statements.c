/* Python's statements: suites, assignments and control flow. */
#include "ir/script/views.h"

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

/* Assignments */

/* What an annotation says: `x: T.float32`, `x: T.let[T.float32]`, `x: T.let` or `x: T.data[T.int32]`. */
typedef struct {
    bool is_present, has_type, is_immutable, is_data;
    DType type;
} Declared;

static Declared read_annotation(Elaborator *el, const Node *node)
{
    Declared declared = {.is_present = node != NULL};
    if (!node)
        return declared;
    bool has_argument = node->kind == NODE_SUBSCRIPT && node->kids.count == 2;
    const char *name = builtin_name(el, has_argument ? node->kids.at[0] : node);
    declared.is_data = name && same_text(name, "data");
    declared.is_immutable = declared.is_data || (name && same_text(name, "let"));
    declared.has_type = has_argument || !declared.is_immutable;
    if (declared.has_type) {
        Item type = eval(el, has_argument && declared.is_immutable ? node->kids.at[1] : node);
        declared.type = type.kind == ITEM_NEW_SYMBOL ? type.type : as_type(el, type);
    }
    return declared;
}

static void declare_scalar(Elaborator *el, const Node *target, Item item, Declared declared)
{
    Expr value = declared.has_type ? as_converted(el, item, declared.type) : as_expr(el, item);
    if (target->is_reassigned && declared.is_immutable)
        fail(el->cx, target->loc, "'%s' is a T.let, but is assigned again", target->text);
    if (!target->is_reassigned) {
        bind_name(el, target->text, expr_item(open_let(el, target->text, value, value->is_data || declared.is_data)));
        return;
    }
    const View *view = owner_view(
        el, (struct BufferNode){.name = target->text, .type = value->type, .scope = SCOPE_LOCAL, .loc = target->loc});
    open_stmt(el, (struct StmtNode){.kind = STMT_ALLOC, .alloc = view->buffer});
    emit(el, store_view(el, view, (Exprs){0}, expr_item(value)));
    bind_name(el, target->text, (Item){ITEM_MUTABLE, .view = view});
}

static const Item *mutable_named(const Elaborator *el, const Node *target)
{
    const Item *known = target->reassigns ? map_get(&el->scope.current, target->text) : NULL;
    return known && known->kind == ITEM_MUTABLE ? known : NULL;
}

static void reassign(Elaborator *el, const View *scalar, Item item)
{
    /* After `total = 0`, Python would let `total += x` make it a float. */
    if (is_float(as_expr(el, item)->type) && !is_float(scalar->type))
        fail(el->cx, el->cx->here, "'%s' is %s from its first value, but is given a float; cast one of the two",
             scalar->name, type_name(scalar->type).text);
    emit(el, store_view(el, scalar, (Exprs){0}, item));
}

static void assign_name(Elaborator *el, const Node *target, Item item, Declared declared)
{
    const Item *known = mutable_named(el, target);
    bool is_literal = is_python_number(item) || item.kind == ITEM_BOOL;
    bool is_scalar = is_literal || is_expr_item(item) || declared.is_immutable;
    if (is_keyword(target->text))
        fail(el->cx, target->loc, "cannot assign to %s", target->text);
    if (known && is_scalar)
        reassign(el, known->view, item);
    else if (el->frame && is_scalar && (item.kind == ITEM_EXPR || declared.is_present || target->is_reassigned))
        declare_scalar(el, target, item, declared);
    else if (target->is_reassigned)
        fail(el->cx, target->loc, "'%s' is assigned again, which only a number can be", target->text);
    else
        bind_name(el, target->text, item);
}

static Items unpack(Elaborator *el, const Node *target, Item item)
{
    Items items = spread(el, item);
    if (items.count != target->kids.count)
        fail(el->cx, target->loc, "%d names are given %d value%s", target->kids.count, items.count,
             items.count == 1 ? "" : "s");
    return items;
}

/* Reads memory now, before the stores of the same statement change it. */
static Item snapshot(Elaborator *el, Item item)
{
    if (!is_expr_item(item) || !item.expr->reads_memory)
        return item;
    return expr_item(open_let(el, "value", item.expr, true));
}

static bool stores_to(const Elaborator *el, const Node *target)
{
    bool stores = target->kind == NODE_SUBSCRIPT || mutable_named(el, target);
    for (int i = 0; target->kind == NODE_TUPLE && i < target->kids.count; i++)
        stores |= stores_to(el, target->kids.at[i]);
    return stores;
}

static void assign(Elaborator *el, const Node *target, Item item, Declared declared)
{
    if (target->kind == NODE_NAME) {
        assign_name(el, target, item, declared);
    } else if (target->kind == NODE_TUPLE) {
        Items items = unpack(el, target, item), values = {0};
        bool stores = stores_to(el, target);
        EACH (value, items)
            PUSH(el->cx, &values, stores && el->frame ? snapshot(el, *value) : *value);
        for (int i = 0; i < values.count; i++)
            assign(el, target->kids.at[i], values.at[i], declared);
    } else if (target->kind == NODE_SUBSCRIPT && el->frame) {
        const View *view = as_view(el, eval(el, target->kids.at[0]));
        emit(el, store_view(el, view, eval_indices(el, view, target), item));
    } else {
        fail(el->cx, target->loc, "only a name or a buffer's element can be assigned to");
    }
}

/* In `a, b = f(), g()` each call is a statement's head. */
static Item eval_assigned(Elaborator *el, const Node *value, const Node *target)
{
    if (value->kind != NODE_TUPLE || target->kind != NODE_TUPLE || value->kids.count != target->kids.count)
        return eval_head(el, value, target, USE_STATEMENT);
    Items items = {0};
    for (int i = 0; i < value->kids.count; i++)
        PUSH(el->cx, &items, eval_assigned(el, value->kids.at[i], target->kids.at[i]));
    return tuple_item(el, items);
}

void elaborate_assignment(Elaborator *el, const Line *line)
{
    const Node *first = line->targets.at[0];
    if (line->kind == LINE_UPDATE && first->kind == NODE_NAME && !mutable_named(el, first)) {
        eval(el, first);
        fail(el->cx, first->loc, "'%s' cannot be changed: only a buffer or an assigned scalar can", first->text);
    }
    Declared declared = read_annotation(el, line->annotation);
    Item item = eval_assigned(el, line->value, first);
    if (line->targets.count > 1 && el->frame)
        item = snapshot(el, item);
    EACH (target, line->targets)
        assign(el, *target, item, declared);
}

/* Reassignment */

typedef struct {
    Elaborator *el;
    ScopedMap declarations; /* a name to the Node that declared it */
} Finder;

/* Whether the value is a new thing that takes the name over, like an iterator or a buffer. */
static bool declares(Elaborator *el, const Node *value)
{
    const char *name = value->kind == NODE_CALL ? builtin_name(el, value->kids.at[0]) : NULL;
    if (!name)
        return false;
    return value->kids.count == 1 || after_prefix(name, "axis.") ||
           word_position("Buffer match_buffer alloc_buffer sblock_alloc_buffer decl_buffer allocate kernel_buffer "
                         "tensor_map env_thread launch_thread iter_var bind meta_var",
                         name) >= 0;
}

/* `value` is NULL for the target of a `for` or a `with`. */
static void note_target(Finder *finder, Node *target, const Node *value, bool is_annotated)
{
    bool is_paired = value && value->kind == NODE_TUPLE && value->kids.count == target->kids.count;
    for (int i = 0; target->kind == NODE_TUPLE && i < target->kids.count; i++)
        note_target(finder, target->kids.at[i], is_paired ? value->kids.at[i] : value, is_annotated);
    if (target->kind != NODE_NAME)
        return;
    bool is_scalar = value && !declares(finder->el, value);
    Node *declaration = map_get(&finder->declarations.current, target->text);
    target->reassigns = declaration && is_scalar && !is_annotated;
    if (target->reassigns)
        declaration->is_reassigned = true;
    else
        scoped_put(finder->el->cx, &finder->declarations, target->text, is_scalar ? target : NULL);
}

static void note_lines(Finder *finder, Lines lines)
{
    int outer_mark = finder->declarations.hidden.count;
    EACH (at, lines) {
        const Line *line = *at;
        bool assigns = line->kind == LINE_ASSIGN || line->kind == LINE_UPDATE;
        int mark = finder->declarations.hidden.count;
        EACH (target, line->targets)
            note_target(finder, *target, assigns ? line->value : NULL, line->annotation != NULL);
        note_lines(finder, line->body);
        note_lines(finder, line->otherwise);
        if (!assigns)
            scoped_unwind(finder->el->cx, &finder->declarations, mark);
    }
    scoped_unwind(finder->el->cx, &finder->declarations, outer_mark);
}

void find_reassignments(Elaborator *el, Lines lines)
{
    note_lines(&(Finder){.el = el}, lines);
}

/* Control flow */

static void bind_target(Elaborator *el, const Node *target, Item item)
{
    if (target->kind == NODE_NAME) {
        bind_name(el, target->text, item);
    } else if (target->kind == NODE_TUPLE) {
        Items items = unpack(el, target, item);
        for (int i = 0; i < items.count; i++)
            bind_target(el, target->kids.at[i], items.at[i]);
    } else {
        fail(el->cx, target->loc, "expected a name");
    }
}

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

static void elaborate_branch(Elaborator *el, const Line *line)
{
    Item item = eval(el, line->value);
    if (line->kind == LINE_IF && (item.kind == ITEM_BOOL || item.kind == ITEM_INT)) {
        elaborate_lines(el, item.integer ? line->body : line->otherwise);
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
