#include "ir/script/syntax.h"

#include "ir/script/encoding.h"

#include "base/integer.h"
#include "ir/expr.h"

#include <string.h>

enum { MAX_NODES = 1 << 21 };

static const Operator operators[] = {
    {"or", BINDS_OR, OP_OR, false},           {"and", BINDS_AND, OP_AND, false},
    {"==", BINDS_COMPARISON, OP_EQ, false},   {"!=", BINDS_COMPARISON, OP_NE, false},
    {"<", BINDS_COMPARISON, OP_LT, false},    {"<=", BINDS_COMPARISON, OP_LE, false},
    {">", BINDS_COMPARISON, OP_LT, true},     {">=", BINDS_COMPARISON, OP_LE, true},
    {"|", BINDS_BIT_OR, OP_BIT_OR, false},    {"^", BINDS_BIT_XOR, OP_BIT_XOR, false},
    {"&", BINDS_BIT_AND, OP_BIT_AND, false},  {"<<", BINDS_SHIFT, OP_SHL, false},
    {">>", BINDS_SHIFT, OP_SHR, false},       {"+", BINDS_SUM, OP_ADD, false},
    {"-", BINDS_SUM, OP_SUB, false},          {"*", BINDS_PRODUCT, OP_MUL, false},
    {"/", BINDS_PRODUCT, OP_DIV, false},      {"//", BINDS_PRODUCT, OP_FLOORDIV, false},
    {"%", BINDS_PRODUCT, OP_FLOORMOD, false}, {"**", BINDS_POWER, OP_POW, false},
};

const Operator *operator_of(Op op)
{
    for (int i = 0; i < COUNT_OF(operators); i++)
        if (operators[i].op == op)
            return &operators[i];
    return NULL;
}

const Operator *operator_spelled(const char *text, size_t length)
{
    for (const Operator *infix = operators; infix < operators + COUNT_OF(operators); infix++)
        if (infix->text[0] == text[0] && strlen(infix->text) == length && memcmp(infix->text, text, length) == 0)
            return infix;
    return NULL;
}

typedef struct {
    Ctx *cx;
    NameTable *names;
    Lexer lexer;
    int node_count;
    int open_expressions, open_suites;
} Parser;

static Loc here(const Parser *p)
{
    return p->lexer.token.loc;
}

static bool at(const Parser *p, const char *text)
{
    return token_is(&p->lexer, text);
}

static bool accept(Parser *p, const char *text)
{
    bool found = at(p, text);
    if (found)
        next_token(&p->lexer);
    return found;
}

static _Noreturn void fail_expecting(const Parser *p, const char *wanted)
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

static _Noreturn void fail_metaprogramming(const Parser *p, const char *what)
{
    fail(p->cx, here(p), "%s is Python metaprogramming, which tirc does not run; write out its result", what);
}

static void expect(Parser *p, const char *text)
{
    if (!accept(p, text))
        fail_expecting(p, format_text(p->cx, "'%s'", text));
}

static const char *token_text(const Parser *p)
{
    return intern_bytes(p->cx, p->names, p->lexer.token.text, (size_t)p->lexer.token.length);
}

static Node *new_node(Parser *p, NodeKind kind, Loc loc)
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

static Node *new_binary(Parser *p, const Operator *infix, Loc loc, Node *left, Node *right)
{
    Node *node = new_node(p, NODE_BINARY, loc);
    node->infix = infix;
    return adopt(p, adopt(p, node, left), right);
}

/* Expressions */

static Node *parse_expression(Parser *p);
static Node *parse_operators(Parser *p, Precedence weakest);

static Node *parse_word(Parser *p)
{
    if (p->lexer.token.kind != TOKEN_NAME)
        fail_expecting(p, "a name");
    Node *node = new_node(p, NODE_NAME, here(p));
    node->text = token_text(p);
    check_is_utf8(p->cx, node->text, node->loc);
    next_token(&p->lexer);
    return node;
}

static Node *parse_name(Parser *p, const char *wanted)
{
    if (p->lexer.token.kind != TOKEN_NAME ||
        (is_keyword(token_text(p)) && !at(p, "True") && !at(p, "False") && !at(p, "None")))
        fail_expecting(p, wanted);
    return parse_word(p);
}

/* Appends to `list` up to the closing bracket. Gives whether it saw a comma. */
static bool parse_list(Parser *p, Node *list, const char *close, Node *(*parse_item)(Parser *))
{
    bool has_comma = false;
    while (!accept(p, close)) {
        adopt(p, list, parse_item(p));
        if (list->kind == NODE_DICT) {
            expect(p, ":");
            adopt(p, list, parse_item(p));
        }
        if (at(p, "for"))
            fail_metaprogramming(p, "a comprehension");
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
        Node *node = new_node(p, NODE_NUMBER, here(p));
        node->number = read_number(p->cx, p->lexer.token);
        next_token(&p->lexer);
        return node;
    }
    Node *node = new_node(p, NODE_STRING, here(p));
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
        fail_metaprogramming(p, "unpacking with *");
    const char *close = at(p, "(") ? ")" : at(p, "[") ? "]" : at(p, "{") ? "}" : NULL;
    if (!close)
        return parse_name(p, "an expression");
    Node *list = new_node(p, *close == '}' ? NODE_DICT : NODE_TUPLE, here(p));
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
    Node *slice = adopt(p, new_node(p, NODE_SLICE, loc), start);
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
        node = adopt(p, new_node(p, kind, node->loc), node);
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
    Node *node = new_node(p, NODE_UNARY, here(p));
    node->text = token_text(p);
    next_token(&p->lexer);
    return adopt(p, node, parse_nested_operators(p, is_not ? BINDS_NOT : BINDS_UNARY));
}

/* The operator that the token spells, apart from its last `spare` characters. */
static const Operator *find_operator(const Parser *p, int spare)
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
            left = new_binary(p, operator_of(OP_AND), loc, left, new_binary(p, infix, loc, compared, right));
        else
            left = new_binary(p, infix, loc, left, right);
        compared = compares ? right : NULL;
    }
    return left;
}

static Node *parse_parameter_name(Parser *p)
{
    if (at(p, "*") || at(p, "**"))
        fail_metaprogramming(p, "a variable number of parameters");
    return parse_name(p, "a parameter's name");
}

static Node *parse_expression(Parser *p)
{
    enter_expression(p);
    Loc loc = here(p);
    Node *node = NULL;
    if (accept(p, "lambda")) {
        node = new_node(p, NODE_LAMBDA, loc);
        parse_list(p, node, ":", parse_parameter_name);
        adopt(p, node, parse_expression(p));
    } else {
        node = parse_operators(p, BINDS_OR);
        if (accept(p, "if")) {
            node = adopt(p, adopt(p, new_node(p, NODE_TERNARY, loc), parse_operators(p, BINDS_OR)), node);
            expect(p, "else");
            adopt(p, node, parse_expression(p));
        }
    }
    p->open_expressions--;
    return node;
}

/* One expression, or a tuple without brackets. */
static Node *parse_expressions(Parser *p)
{
    Node *first = parse_expression(p);
    if (!at(p, ","))
        return first;
    Node *tuple = adopt(p, new_node(p, NODE_TUPLE, first->loc), first);
    while (accept(p, ",") && !at_line_end(&p->lexer) && !at(p, "=") && !at(p, "in") && !at(p, ";"))
        adopt(p, tuple, parse_expression(p));
    return tuple;
}

/* Statements */

static Line *new_line(Parser *p, LineKind kind)
{
    Line *line = NEW(p->cx, Line);
    *line = (Line){.kind = kind, .loc = here(p)};
    return line;
}

static void refuse_python_statement(const Parser *p)
{
    if (at(p, "def") || at(p, "class") || at(p, "@"))
        fail_metaprogramming(p, "a definition inside a kernel");
    if (p->lexer.token.kind == TOKEN_NAME &&
        word_position("assert break continue del from global import nonlocal raise return try yield", token_text(p)) >=
            0)
        fail(p->cx, here(p), "'%s' is not supported in a kernel", token_text(p));
}

static Line *parse_simple_statement(Parser *p)
{
    refuse_python_statement(p);
    Line *line = new_line(p, LINE_EXPRESSION);
    line->value = parse_expressions(p);
    Token token = p->lexer.token;
    const Operator *update =
        token.kind == TOKEN_SYMBOL && token.text[token.length - 1] == '=' ? find_operator(p, 1) : NULL;
    if (update) {
        next_token(&p->lexer);
        line->kind = LINE_UPDATE;
        PUSH(p->cx, &line->targets, line->value);
        line->value = new_binary(p, update, token.loc, line->value, parse_expression(p));
        return line;
    }
    if (accept(p, ":")) {
        line->annotation = parse_expression(p);
        if (!at(p, "="))
            fail_expecting(p, "'=' and a first value");
    }
    while (accept(p, "=")) {
        line->kind = LINE_ASSIGN;
        PUSH(p->cx, &line->targets, line->value);
        line->value = parse_expressions(p);
    }
    return line;
}

static void parse_simple_statements(Parser *p, Lines *lines)
{
    do {
        if (!accept(p, "pass") && !accept(p, "..."))
            PUSH(p->cx, lines, parse_simple_statement(p));
    } while (accept(p, ";") && !at_line_end(&p->lexer));
    if (!at_line_end(&p->lexer))
        fail_expecting(p, "the end of the line");
    next_token(&p->lexer);
}

/* Negative, zero or positive as the current line is indented less, as much or more. */
static int compare_indent(const Parser *p, Indent other)
{
    if (p->lexer.token.kind == TOKEN_END)
        return -1;
    Indent own = p->lexer.indent;
    int order = (own.wide > other.wide) - (own.wide < other.wide);
    if (order != (own.narrow > other.narrow) - (own.narrow < other.narrow))
        fail(p->cx, here(p), "this indentation mixes tabs and spaces, so its depth is ambiguous");
    return order;
}

static void enter_suite(Parser *p)
{
    if (++p->open_suites > MAX_NESTING)
        fail(p->cx, here(p), "statements are nested more than %d deep", MAX_NESTING);
}

static void parse_statement(Parser *p, Lines *lines);

static Lines parse_suite(Parser *p)
{
    Indent header = p->lexer.indent;
    Lines lines = {0};
    expect(p, ":");
    if (!at_line_end(&p->lexer)) {
        parse_simple_statements(p, &lines);
        return lines;
    }
    Loc end_of_header = here(p);
    next_token(&p->lexer);
    if (compare_indent(p, header) <= 0)
        fail(p->cx, end_of_header, "expected an indented block after this line");
    enter_suite(p);
    Indent own = p->lexer.indent;
    while (compare_indent(p, own) == 0)
        parse_statement(p, &lines);
    if (compare_indent(p, header) > 0)
        fail(p->cx, here(p), "this line's indentation matches no block above it");
    p->open_suites--;
    return lines;
}

static Line *parse_header(Parser *p, LineKind kind)
{
    Line *line = new_line(p, kind);
    next_token(&p->lexer);
    if (kind == LINE_FOR) {
        PUSH(p->cx, &line->targets, parse_expressions(p));
        expect(p, "in");
    }
    line->value = parse_expression(p);
    return line;
}

static Line *parse_if(Parser *p)
{
    Indent own = p->lexer.indent;
    Line *line = parse_header(p, LINE_IF);
    line->body = parse_suite(p);
    if (compare_indent(p, own) != 0)
        return line;
    if (at(p, "elif")) {
        enter_suite(p);
        PUSH(p->cx, &line->otherwise, parse_if(p));
        p->open_suites--;
    } else if (accept(p, "else")) {
        line->otherwise = parse_suite(p);
    }
    return line;
}

/* `with a, b:` is one inside the other. */
static Line *parse_with(Parser *p)
{
    Line *line = parse_header(p, LINE_WITH);
    if (accept(p, "as"))
        PUSH(p->cx, &line->targets, parse_name(p, "a name"));
    if (at(p, ",")) {
        enter_suite(p);
        PUSH(p->cx, &line->body, parse_with(p));
        p->open_suites--;
    } else {
        line->body = parse_suite(p);
    }
    return line;
}

static void parse_statement(Parser *p, Lines *lines)
{
    if (at(p, "if")) {
        PUSH(p->cx, lines, parse_if(p));
    } else if (at(p, "with")) {
        PUSH(p->cx, lines, parse_with(p));
    } else if (at(p, "for") || at(p, "while")) {
        Line *line = parse_header(p, at(p, "for") ? LINE_FOR : LINE_WHILE);
        line->body = parse_suite(p);
        PUSH(p->cx, lines, line);
    } else {
        parse_simple_statements(p, lines);
    }
}

static Node *parse_type_parameter(Parser *p)
{
    Node *name = parse_parameter_name(p);
    if (accept(p, ":"))
        parse_expression(p);
    return name;
}

static Line *parse_parameter(Parser *p)
{
    Line *param = new_line(p, LINE_ASSIGN);
    Node *name = parse_parameter_name(p);
    PUSH(p->cx, &param->targets, name);
    if (!accept(p, ":"))
        fail(p->cx, name->loc, "the parameter '%s' needs a type, such as T.Buffer(...) or T.int32", name->text);
    param->annotation = parse_expression(p);
    return param;
}

Definition parse_definition(Ctx *cx, NameTable *names, Lexer lexer)
{
    Parser p = {.cx = cx, .names = names, .lexer = lexer};
    Definition definition = {.loc = here(&p)};
    expect(&p, "def");
    definition.name = parse_name(&p, "the function's name")->text;
    Node *type_params = new_node(&p, NODE_TUPLE, here(&p));
    if (accept(&p, "["))
        parse_list(&p, type_params, "]", parse_type_parameter);
    definition.type_params = type_params->kids;
    expect(&p, "(");
    while (!accept(&p, ")")) {
        PUSH(cx, &definition.params, parse_parameter(&p));
        if (!accept(&p, ",") && !at(&p, ")"))
            fail_expecting(&p, "',' or ')'");
    }
    if (accept(&p, "->"))
        parse_expression(&p);
    definition.body = parse_suite(&p);
    return definition;
}

Lines parse_simple_line(Ctx *cx, NameTable *names, Lexer lexer)
{
    Parser p = {.cx = cx, .names = names, .lexer = lexer};
    Lines lines = {0};
    parse_simple_statements(&p, &lines);
    return lines;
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
