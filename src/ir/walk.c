#include "ir/walk.h"

Stmt rewrite_stmt(Rewriter *rw, Stmt s)
{
    if (!s)
        return NULL;
    Loc outer = rw->cx->here;
    if (s->loc.line)
        rw->cx->here = s->loc;
    Stmt result = rw->stmt ? rw->stmt(rw, s) : rewrite_children(rw, s);
    rw->cx->here = outer;
    return result;
}

Expr rewrite_expr(Rewriter *rw, Expr e)
{
    if (rw->expr)
        return rw->expr(rw, e);
    return rw->buffer ? rewrite_operands(rw, e) : e;
}

Exprs rewrite_exprs(Rewriter *rw, Exprs list)
{
    Exprs result = list;
    for (int i = 0; i < list.count; i++) {
        Expr item = rewrite_expr(rw, list.at[i]);
        if (item == list.at[i])
            continue;
        if (result.at == list.at)
            result = exprs_from(rw->cx, list.at, list.count);
        result.at[i] = item;
    }
    return result;
}

static Buffer rewrite_buffer(Rewriter *rw, Buffer buffer)
{
    return rw->buffer ? rw->buffer(rw, buffer) : buffer;
}

Expr rewrite_operands(Rewriter *rw, Expr e)
{
    Exprs operands = rewrite_exprs(rw, operands_of(e));
    Buffer buffer = e->op == OP_LOAD || e->op == OP_ADDRESS ? rewrite_buffer(rw, e->buffer) : NULL;
    if (buffer && buffer != e->buffer)
        return (e->op == OP_LOAD ? load : address_of)(rw->cx, buffer, operands);
    return operands.at == e->args ? e : with_operands(rw->cx, e, operands.at);
}

/* A copy of a statement, rewritten field by field. */
typedef struct {
    Rewriter *rw;
    struct StmtNode node;
    int changes;
} Edit;

static void edit_expr(Edit *edit, Expr *field)
{
    Expr result = rewrite_expr(edit->rw, *field);
    edit->changes += result != *field;
    *field = result;
}

static void edit_exprs(Edit *edit, Exprs *field)
{
    Exprs result = rewrite_exprs(edit->rw, *field);
    edit->changes += result.at != field->at;
    *field = result;
}

static void edit_buffer(Edit *edit, Buffer *field)
{
    Buffer result = rewrite_buffer(edit->rw, *field);
    edit->changes += result != *field;
    *field = result;
}

static void edit_stmt(Edit *edit, Stmt *field)
{
    Stmt result = rewrite_stmt(edit->rw, *field);
    edit->changes += result != *field;
    *field = result;
}

/* Edits each item of a list, which is copied when the first one changes. */
#define EDIT_LIST(edit, list, edit_item)                                                                           \
    do {                                                                                                           \
        __typeof__((list)->at) original = (list)->at;                                                              \
        for (int i = 0; i < (list)->count; i++) {                                                                  \
            __typeof__(*original) item = original[i];                                                              \
            int changes_before = (edit)->changes;                                                                  \
            edit_item(edit, &item);                                                                                \
            if ((edit)->changes == changes_before)                                                                 \
                continue;                                                                                          \
            if ((list)->at == original)                                                                            \
                (list)->at = ctx_copy((edit)->rw->cx, (const void *)original, (size_t)(list)->count, sizeof item); \
            (list)->at[i] = item;                                                                                  \
            (list)->capacity = 0;                                                                                  \
        }                                                                                                          \
    } while (0)

static void edit_range(Edit *edit, Range *range)
{
    edit_expr(edit, &range->min);
    edit_expr(edit, &range->extent);
}

static void edit_region(Edit *edit, Region *region)
{
    edit_buffer(edit, &region->buffer);
    EDIT_LIST(edit, &region->ranges, edit_range);
}

static void edit_regions(Edit *edit, Regions *regions)
{
    EDIT_LIST(edit, regions, edit_region);
}

static void edit_buffers(Edit *edit, Buffers *buffers)
{
    EDIT_LIST(edit, buffers, edit_buffer);
}

static void edit_iter(Edit *edit, BlockIter *iter)
{
    edit_range(edit, &iter->domain);
    edit_expr(edit, &iter->binding);
}

static void edit_reducer(Edit *edit, const Reducer **field)
{
    Reducer reducer = **field;
    edit_exprs(edit, &reducer.results);
    if (reducer.results.at != (*field)->results.at)
        *field = ctx_copy(edit->rw->cx, &reducer, 1, sizeof reducer);
}

static void edit_map(Edit *edit, KernelMap *map)
{
    edit_buffer(edit, &map->buffer);
    edit_expr(edit, &map->offset);
    edit_exprs(edit, &map->extents);
    edit_exprs(edit, &map->pitches);
}

static void edit_header(Edit *edit)
{
    struct StmtNode *node = &edit->node;
    if (!edit->rw->expr && !edit->rw->buffer)
        return;
    switch (node->kind) {
    case STMT_FOR:
        edit_expr(edit, &node->loop.min);
        edit_expr(edit, &node->loop.extent);
        break;
    case STMT_WHILE:
    case STMT_IF: edit_expr(edit, &node->branch.condition); break;
    case STMT_LET: edit_expr(edit, &node->let.value); break;
    case STMT_ALLOC: edit_buffer(edit, &node->alloc); break;
    case STMT_STORE:
        edit_expr(edit, &node->store.value);
        edit_exprs(edit, &node->store.indices);
        edit_buffer(edit, &node->store.buffer);
        break;
    case STMT_EVAL: edit_expr(edit, &node->eval); break;
    case STMT_BLOCK:
        EDIT_LIST(edit, &node->block.iters, edit_iter);
        edit_expr(edit, &node->block.predicate);
        edit_regions(edit, &node->block.reads);
        edit_regions(edit, &node->block.writes);
        break;
    case STMT_REDUCE:
        edit_reducer(edit, &node->reduce.reducer);
        edit_buffers(edit, &node->reduce.values);
        edit_exprs(edit, &node->reduce.over);
        break;
    case STMT_RING: edit_regions(edit, &node->ring.completed); break;
    case STMT_KERNEL:
        edit_buffers(edit, &node->kernel.buffers);
        edit_buffers(edit, &node->kernel.shared);
        EDIT_LIST(edit, &node->kernel.maps, edit_map);
        break;
    default: break;
    }
}

Stmt rewrite_header(Rewriter *rw, Stmt s)
{
    Edit edit = {rw, *s, 0};
    edit_header(&edit);
    return edit.changes ? make_stmt(rw->cx, edit.node) : s;
}

Stmt rewrite_children(Rewriter *rw, Stmt s)
{
    Edit edit = {rw, *s, 0};
    edit_header(&edit);
    if (s->kind == STMT_SEQ)
        EDIT_LIST(&edit, &edit.node.seq, edit_stmt);
    if (s->kind == STMT_BLOCK)
        edit_stmt(&edit, &edit.node.block.init);
    edit_stmt(&edit, &edit.node.body);
    if (s->kind == STMT_IF)
        edit_stmt(&edit, &edit.node.branch.otherwise);
    return edit.changes ? make_stmt(rw->cx, edit.node) : s;
}

typedef struct {
    Rewriter rw;
    bool (*visit_stmt)(Stmt s, void *data);
    bool (*visit_expr)(Expr e, void *data);
    void *data;
} Visitor;

static Stmt visitor_stmt(Rewriter *rw, Stmt s)
{
    Visitor *visitor = (Visitor *)rw;
    return visitor->visit_stmt(s, visitor->data) ? rewrite_children(rw, s) : s;
}

static Expr visitor_expr(Rewriter *rw, Expr e)
{
    Visitor *visitor = (Visitor *)rw;
    visit_expr(e, visitor->visit_expr, visitor->data);
    return e;
}

void visit_stmts(Ctx *cx, Stmt s, bool (*visit)(Stmt s, void *data), void *data)
{
    Visitor visitor = {{cx, .stmt = visitor_stmt}, .visit_stmt = visit, .data = data};
    rewrite_stmt(&visitor.rw, s);
}

void visit_expr(Expr e, bool (*visit)(Expr e, void *data), void *data)
{
    if (visit(e, data))
        for (int i = 0; i < e->count; i++)
            visit_expr(e->args[i], visit, data);
}

void visit_exprs(Ctx *cx, Stmt s, bool (*visit)(Expr e, void *data), void *data)
{
    Visitor visitor = {{cx, .expr = visitor_expr}, .visit_expr = visit, .data = data};
    rewrite_stmt(&visitor.rw, s);
}
