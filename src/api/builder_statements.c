/* The builder's calls that add statements, open and end scopes, and annotate them. */
#include "api/builder.h"

static Item write_buffer(tirc_builder *b, const Item *args)
{
    const View *view = as_view(&b->el, args[0]);
    emit(&b->el, store_view(&b->el, view, as_indices(&b->el, view, *args[1].items), args[2]));
    return NO_ITEM;
}

void tirc_write(tirc_builder *builder, tirc_buffer buffer, tirc_exprs indices, tirc_expr value)
{
    BUILD(builder, write_buffer, PASS_BUFFER(buffer), PASS_LIST(indices), PASS_EXPR(value));
}

/* The arguments are the result's name, the function's name, and one or two operands. */
static Item add_statement(tirc_builder *b, const Item *args)
{
    Items operands = {(Item *)args + 2, args[3].kind == ITEM_NONE ? 1 : 2, 0};
    return call_as_script(b, args[0].string, args[1].string, USE_STATEMENT, operands);
}

tirc_expr tirc_let(tirc_builder *builder, const char *name, tirc_expr value)
{
    return BUILD(builder, add_statement, PASS_TEXT(name), PASS_TEXT("bind"), PASS_EXPR(value));
}

void tirc_barrier(tirc_builder *builder)
{
    BUILD(builder, add_statement, PASS_NOTHING, PASS_TEXT("tvm_storage_sync"), PASS_TEXT("shared"));
}

tirc_expr tirc_spatial(tirc_builder *builder, const char *name, tirc_expr extent, tirc_expr value)
{
    return BUILD(builder, add_statement, PASS_TEXT(name), PASS_TEXT("axis.S"), PASS_EXPR(extent), PASS_EXPR(value));
}

tirc_expr tirc_reduction(tirc_builder *builder, const char *name, tirc_expr extent, tirc_expr value)
{
    return BUILD(builder, add_statement, PASS_TEXT(name), PASS_TEXT("axis.R"), PASS_EXPR(extent), PASS_EXPR(value));
}

void tirc_where(tirc_builder *builder, tirc_expr condition)
{
    BUILD(builder, add_statement, PASS_NOTHING, PASS_TEXT("where"), PASS_EXPR(condition));
}

/* Scopes ----------------------------------------------------------------------------------------------------------- */

static void open_scope(tirc_builder *b, OpenKind kind, Expr condition)
{
    PUSH(&b->cx, &b->scopes, (OpenScope){.kind = kind, .call = b->cx.here.line, .condition = condition});
    push_frame(&b->el, NEW(&b->cx, Frame));
}

static Item open_range(tirc_builder *b, const Item *args)
{
    if (!has_word("serial parallel unroll vectorized", args[1].string))
        fail(&b->cx, b->cx.here, "a loop is serial, parallel, unroll or vectorized, not \"%.60s\"", args[1].string);
    open_scope(b, OPEN_LOOP, NULL);
    return call_as_script(b, args[0].string, args[1].string, USE_FOR, ITEMS(args[2], args[3]));
}

tirc_expr tirc_for(tirc_builder *builder, const char *name, tirc_expr extent)
{
    return BUILD(builder, open_range, PASS_TEXT(name), PASS_TEXT("serial"), PASS_EXPR(extent));
}

tirc_expr tirc_for_range(tirc_builder *builder, const char *name, const char *kind, tirc_expr start, tirc_expr stop)
{
    return BUILD(builder, open_range, PASS_TEXT(name), PASS_TEXT(kind), PASS_EXPR(start), PASS_EXPR(stop));
}

static Item open_threads(tirc_builder *b, const Item *args)
{
    open_scope(b, OPEN_LOOP, NULL);
    return call_as_script(b, args[0].string, "thread_binding", USE_FOR, ITEMS(args[2], args[1]));
}

tirc_expr tirc_for_threads(tirc_builder *builder, const char *name, const char *axis, tirc_expr extent)
{
    return BUILD(builder, open_threads, PASS_TEXT(name), PASS_TEXT(axis), PASS_EXPR(extent));
}

static Item open_while(tirc_builder *b, const Item *args)
{
    open_scope(b, OPEN_WHILE, as_condition(&b->el, args[0]));
    return NO_ITEM;
}

void tirc_while(tirc_builder *builder, tirc_expr condition)
{
    BUILD(builder, open_while, PASS_EXPR(condition));
}

static Item open_if(tirc_builder *b, const Item *args)
{
    open_scope(b, OPEN_IF, as_condition(&b->el, args[0]));
    return NO_ITEM;
}

void tirc_if(tirc_builder *builder, tirc_expr condition)
{
    BUILD(builder, open_if, PASS_EXPR(condition));
}

static Item open_else(tirc_builder *b, const Item *args)
{
    (void)args;
    if (!b->scopes.count || LAST(b->scopes).kind != OPEN_IF)
        refuse_misuse(b, "the open scope is not a tirc_if");
    LAST(b->scopes).kind = OPEN_ELSE;
    LAST(b->scopes).first_branch = pop_frame(&b->el);
    push_frame(&b->el, NEW(&b->cx, Frame));
    return NO_ITEM;
}

void tirc_else(tirc_builder *builder)
{
    BUILD(builder, open_else, PASS_NOTHING);
}

static Item open_plain_block(tirc_builder *b, const Item *args)
{
    open_scope(b, OPEN_BLOCK, NULL);
    return call_as_script(b, NULL, "sblock", USE_WITH, ITEMS(args[0]));
}

void tirc_block(tirc_builder *builder, const char *name)
{
    BUILD(builder, open_plain_block, PASS_TEXT(name));
}

static Item open_nest(tirc_builder *b, const Item *args)
{
    if (args[3].integer)
        refuse_misuse(b, "`iterators` must not be NULL");
    open_scope(b, OPEN_NEST, NULL);
    Item loops = call_as_script(b, NULL, "grid", USE_FOR, *args[2].items);
    push_frame(&b->el, NEW(&b->cx, Frame));
    call_as_script(b, NULL, "sblock", USE_WITH, ITEMS(args[0]));
    return tuple_item(&b->el,
                      spread(&b->el, call_as_script(b, NULL, "axis.remap", USE_STATEMENT, ITEMS(args[1], loops))));
}

void tirc_nest(tirc_builder *builder, const char *name, const char *kinds, tirc_exprs extents, tirc_expr *iterators)
{
    tirc_expr lacks_room = tirc_integer(extents.count && !iterators);
    tirc_expr all =
        BUILD(builder, open_nest, PASS_TEXT(name), PASS_TEXT(kinds), PASS_LIST(extents), PASS_EXPR(lacks_room));
    for (size_t i = 0; iterators && i < extents.count; i++)
        iterators[i] = (tirc_expr){all.origin, all.bits + 1 + i};
}

static Item open_init(tirc_builder *b, const Item *args)
{
    (void)args;
    open_scope(b, OPEN_INIT, NULL);
    return call_as_script(b, NULL, "init", USE_WITH, (Items){0});
}

void tirc_init(tirc_builder *builder)
{
    BUILD(builder, open_init, PASS_NOTHING);
}

static Stmt branch_around(Ctx *cx, OpenScope scope, Stmt body)
{
    struct StmtNode node = {.kind = scope.kind == OPEN_WHILE ? STMT_WHILE : STMT_IF, .loc = {scope.call, 1}};
    node.branch.condition = scope.condition;
    node.body = scope.kind == OPEN_ELSE ? scope.first_branch : body;
    node.branch.otherwise = scope.kind == OPEN_ELSE ? body : NULL;
    return make_stmt(cx, node);
}

static Item end_scope(tirc_builder *b, const Item *args)
{
    (void)args;
    if (!b->scopes.count)
        refuse_misuse(b, "no scope is open");
    OpenScope scope = b->scopes.at[--b->scopes.count];
    if (scope.kind == OPEN_NEST)
        emit(&b->el, pop_frame(&b->el));
    Stmt body = pop_frame(&b->el);
    emit(&b->el, scope.condition ? branch_around(&b->cx, scope, body) : body);
    return NO_ITEM;
}

void tirc_end(tirc_builder *builder)
{
    BUILD(builder, end_scope, PASS_NOTHING);
}

/* Annotations ------------------------------------------------------------------------------------------------------ */

static Item add_annotation(tirc_builder *b, const Item *args)
{
    if (b->scopes.count && LAST(b->scopes).kind > OPEN_NEST)
        refuse_misuse(b, "the open scope is neither a loop nor a block");
    Attrs *attrs = b->scopes.count ? &b->el.frame->openings.at[0].node->attrs : &b->el.func->attrs;
    *attrs = as_attrs(&b->el, (Item){ITEM_DICT, .items = &ITEMS(args[0], args[1])}, *attrs);
    return NO_ITEM;
}

void tirc_annotate(tirc_builder *builder, const char *key, tirc_expr value)
{
    BUILD(builder, add_annotation, PASS_TEXT(key), PASS_EXPR(value));
}

void tirc_annotate_list(tirc_builder *builder, const char *key, tirc_exprs values)
{
    BUILD(builder, add_annotation, PASS_TEXT(key), PASS_LIST(values));
}

void tirc_annotate_text(tirc_builder *builder, const char *key, const char *text)
{
    BUILD(builder, add_annotation, PASS_TEXT(key), PASS_TEXT(text));
}
