/* The grammar of expressions. */
#include "ir/script/syntax_reader.h"

#include "base/integer.h"
#include "ir/expr.h"
#include "ir/script/encoding.h"

#include <string.h>

enum { MAX_NODES = 1 << 21 };

void fail_expecting(const Parser *p, const char *wanted)
{
    Token token = p->lexer.token;
    if (token.kind == TOKEN_ERROR)
        fail(p->cx, token.loc, "%s", token.text);
    if (at_line_end(&p->lexer))
        fail(p->cx, token.loc, "expected %s before the end of the line", wanted);
    if (token.kind == TOKEN_STRING)
        fail(p->cx, token.loc, "expected %s, not a string", wanted);
    fail(p->cx, token.loc, "expected %s, not '%.*s'", wanted, (int)min_i64(token.length, 60), token.text);
}

void fail_metaprogramming(Ctx *cx, Loc loc, const char *what)
{
    fail(cx, loc, "%s is Python metaprogramming, which tirc does not run; write out its result", what);
}

Node *new_syntax_node(Parser *p, NodeKind kind, Loc loc)
{
    if (++p->node_count > MAX_NODES)
        fail(p->cx, loc, "the function is too large: it has more than %d terms", MAX_NODES);
    Node *node = NEW(p->cx, Node);
    *node = (Node){.kind = kind, .loc = loc, .depth = 1, .size = 1};
    return node;
}

static Node *adopt(Parser *p, Node *parent, Node *kid)
{
    PUSH(p->cx, &parent->kids, kid);
    if (!kid)
        return parent;
    parent->depth = (int)max_i64(parent->depth, kid->depth + 1);
    parent->size += kid->size;
    if (parent->depth > MAX_EXPR_DEPTH)
        fail(p->cx, parent->loc, "this expression is more than %d operations deep", MAX_EXPR_DEPTH);
    if (parent->size > MAX_NODES)
        fail(p->cx, parent->loc, "this expression has more than %d terms", MAX_NODES);
    return parent;
}

Node *new_binary_node(Parser *p, const Operator *infix, Loc loc, Node *left, Node *right)
{
    Node *node = new_syntax_node(p, NODE_BINARY, loc);
    node->infix = infix;
    return adopt(p, adopt(p, node, left), right);
}

static Node *parse_operators(Parser *p, Precedence weakest);

static Node *parse_word(Parser *p)
{
    if (p->lexer.token.kind != TOKEN_NAME)
        fail_expecting(p, "a name");
    Node *node = new_syntax_node(p, NODE_NAME, here(p));
    node->text = token_text(p);
    check_is_utf8(p->cx, node->text, node->loc);
    next_token(&p->lexer);
    return node;
}

Node *parse_name(Parser *p, const char *wanted)
{
    if (p->lexer.token.kind != TOKEN_NAME ||
        (is_keyword(token_text(p)) && !at(p, "True") && !at(p, "False") && !at(p, "None")))
        fail_expecting(p, wanted);
    return parse_word(p);
}

bool parse_list(Parser *p, Node *list, const char *close, Node *(*parse_item)(Parser *))
{
    bool has_comma = false;
    while (!accept(p, close)) {
        adopt(p, list, parse_item(p));
        if (list->kind == NODE_DICT) {
            expect(p, ":");
            adopt(p, list, parse_item(p));
        }
        if (at(p, "for"))
            fail_metaprogramming(p->cx, here(p), "a comprehension");
        if (accept(p, ","))
            has_comma = true;
        else if (!at(p, close))
            fail_expecting(p, format_text(p->cx, "',' or '%s' to close the bracket of line %d", close, list->loc.line));
    }
    return has_comma;
}

static Node *parse_literal(Parser *p)
{
    if (p->lexer.token.kind == TOKEN_NUMBER) {
        Node *node = new_syntax_node(p, NODE_NUMBER, here(p));
        node->number = read_number(p->cx, p->lexer.token);
        next_token(&p->lexer);
        return node;
    }
    Node *node = new_syntax_node(p, NODE_STRING, here(p));
    Text value = {0};
    for (; p->lexer.token.kind == TOKEN_STRING; next_token(&p->lexer))
        read_string(p->cx, p->lexer.token, &value);
    node->text = intern_name(p->cx, p->names, value.at ? value.at : "");
    check_is_utf8(p->cx, node->text, node->loc);
    return node;
}

static Node *parse_atom(Parser *p)
{
    if (p->lexer.token.kind == TOKEN_NUMBER || p->lexer.token.kind == TOKEN_STRING)
        return parse_literal(p);
    if (at(p, "*") || at(p, "**"))
        fail_metaprogramming(p->cx, here(p), "unpacking with *");
    const char *close = at(p, "(") ? ")" : at(p, "[") ? "]" : at(p, "{") ? "}" : NULL;
    if (!close)
        return parse_name(p, "an expression");
    Node *list = new_syntax_node(p, *close == '}' ? NODE_DICT : NODE_TUPLE, here(p));
    next_token(&p->lexer);
    bool has_comma = parse_list(p, list, close, parse_expression);
    return *close == ')' && list->kids.count == 1 && !has_comma ? list->kids.at[0] : list;
}

static Node *parse_argument(Parser *p)
{
    Node *node = parse_expression(p);
    if (node->kind != NODE_NAME || !accept(p, "="))
        return node;
    node->kind = NODE_KEYWORD;
    return adopt(p, node, parse_expression(p));
}

static Node *parse_slice_part(Parser *p)
{
    return at(p, ":") || at(p, ",") || at(p, "]") ? NULL : parse_expression(p);
}

static Node *parse_index(Parser *p)
{
    Loc loc = here(p);
    Node *start = at(p, ":") ? NULL : parse_expression(p);
    if (!accept(p, ":"))
        return start;
    Node *slice = adopt(p, new_syntax_node(p, NODE_SLICE, loc), start);
    adopt(p, slice, parse_slice_part(p));
    return adopt(p, slice, accept(p, ":") ? parse_slice_part(p) : NULL);
}

static Node *parse_primary(Parser *p)
{
    Node *node = parse_atom(p);
    for (;;) {
        NodeKind kind = at(p, ".") ? NODE_ATTRIBUTE : at(p, "(") ? NODE_CALL : NODE_SUBSCRIPT;
        if (kind == NODE_SUBSCRIPT && !at(p, "["))
            return node;
        node = adopt(p, new_syntax_node(p, kind, node->loc), node);
        next_token(&p->lexer);
        if (kind == NODE_ATTRIBUTE)
            node->text = parse_word(p)->text;
        else
            parse_list(p, node, kind == NODE_CALL ? ")" : "]", kind == NODE_CALL ? parse_argument : parse_index);
    }
}

static void enter_expression(Parser *p)
{
    if (++p->open_expressions > MAX_NESTING)
        fail(p->cx, here(p), "this expression is nested more than %d deep", MAX_NESTING);
}

static Node *parse_nested_operators(Parser *p, Precedence weakest)
{
    enter_expression(p);
    Node *node = parse_operators(p, weakest);
    p->open_expressions--;
    return node;
}

static Node *parse_unary(Parser *p, Precedence weakest)
{
    bool is_not = weakest <= BINDS_NOT && at(p, "not");
    if (!is_not && !at(p, "-") && !at(p, "+") && !at(p, "~"))
        return parse_primary(p);
    Node *node = new_syntax_node(p, NODE_UNARY, here(p));
    node->text = token_text(p);
    next_token(&p->lexer);
    return adopt(p, node, parse_nested_operators(p, is_not ? BINDS_NOT : BINDS_UNARY));
}

const Operator *find_operator(const Parser *p, int spare)
{
    Token token = p->lexer.token;
    size_t length = (size_t)(token.length - spare);
    if (token.kind != TOKEN_SYMBOL && token.kind != TOKEN_NAME)
        return NULL;
    return operator_spelled(token.text, length);
}

static Node *parse_operators(Parser *p, Precedence weakest)
{
    Node *left = parse_unary(p, weakest);
    Node *compared = NULL; /* the b of a < b, which a < b < c uses again */
    for (const Operator *infix = find_operator(p, 0); infix && infix->precedence >= weakest;
         infix = find_operator(p, 0)) {
        Loc loc = here(p);
        next_token(&p->lexer);
        Node *right =
            infix->op == OP_POW ? parse_nested_operators(p, BINDS_UNARY) : parse_operators(p, infix->precedence + 1);
        bool compares = infix->precedence == BINDS_COMPARISON;
        if (compares && compared)
            left = new_binary_node(p, operator_of(OP_AND), loc, left, new_binary_node(p, infix, loc, compared, right));
        else
            left = new_binary_node(p, infix, loc, left, right);
        compared = compares ? right : NULL;
    }
    return left;
}

Node *parse_parameter_name(Parser *p)
{
    if (at(p, "*") || at(p, "**"))
        fail_metaprogramming(p->cx, here(p), "a variable number of parameters");
    return parse_name(p, "a parameter's name");
}

Node *parse_expression(Parser *p)
{
    enter_expression(p);
    Loc loc = here(p);
    Node *node = NULL;
    if (accept(p, "lambda")) {
        node = new_syntax_node(p, NODE_LAMBDA, loc);
        parse_list(p, node, ":", parse_parameter_name);
        adopt(p, node, parse_expression(p));
    } else {
        node = parse_operators(p, BINDS_OR);
        if (accept(p, "if")) {
            node = adopt(p, adopt(p, new_syntax_node(p, NODE_TERNARY, loc), parse_operators(p, BINDS_OR)), node);
            expect(p, "else");
            adopt(p, node, parse_expression(p));
        }
    }
    p->open_expressions--;
    return node;
}

Node *parse_expressions(Parser *p)
{
    Node *first = parse_expression(p);
    if (!at(p, ","))
        return first;
    Node *tuple = adopt(p, new_syntax_node(p, NODE_TUPLE, first->loc), first);
    while (accept(p, ",") && !at_line_end(&p->lexer) && !at(p, "=") && !at(p, "in") && !at(p, ";"))
        adopt(p, tuple, parse_expression(p));
    return tuple;
}

Node *parse_expression_text(Ctx *cx, NameTable *names, const char *text, Loc start)
{
    Parser p = {.cx = cx, .names = names, .lexer = start_lexer((Bytes){text, strlen(text)}, start)};
    Node *node = parse_expression(&p);
    if (p.lexer.token.kind == TOKEN_NEWLINE)
        next_token(&p.lexer);
    if (p.lexer.token.kind != TOKEN_END)
        fail_expecting(&p, "the end of the expression");
    return node;
}
