/* The grammar of statements and of a function's definition. */
#include "ir/script/syntax_reader.h"

static Line *new_line(Parser *p, LineKind kind)
{
    Line *line = NEW(p->cx, Line);
    *line = (Line){.kind = kind, .loc = here(p)};
    return line;
}

static void refuse_python_statement(const Parser *p)
{
    if (at(p, "def") || at(p, "class") || at(p, "@"))
        fail_metaprogramming(p->cx, here(p), "a definition inside a kernel");
    if (p->lexer.token.kind == TOKEN_NAME &&
        has_word("assert break continue del from global import nonlocal raise return try yield", token_text(p)))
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
        line->value = new_binary_node(p, update, token.loc, line->value, parse_expression(p));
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
static Line *parse_with_items(Parser *p, Line *line, bool is_bracketed)
{
    line->value = parse_expression(p);
    if (accept(p, "as"))
        PUSH(p->cx, &line->targets, parse_name(p, "a name"));
    Line *inner = at(p, ",") ? new_line(p, LINE_WITH) : NULL;
    if (accept(p, ",") && !(is_bracketed && at(p, ")"))) {
        enter_suite(p);
        PUSH(p->cx, &line->body, parse_with_items(p, inner, is_bracketed));
        p->open_suites--;
        return line;
    }
    if (is_bracketed)
        expect(p, ")");
    line->body = parse_suite(p);
    return line;
}

/* Whether a bracket opens here and closes just before the colon, as formatters wrap a long `with`. */
static bool is_bracketed_to_colon(Lexer ahead)
{
    if (!token_is(&ahead, "("))
        return false;
    while (ahead.brackets > 0 && !at_line_end(&ahead))
        next_token(&ahead);
    next_token(&ahead);
    return token_is(&ahead, ":");
}

static Line *parse_with(Parser *p)
{
    Line *line = new_line(p, LINE_WITH);
    next_token(&p->lexer);
    return parse_with_items(p, line, is_bracketed_to_colon(p->lexer) && accept(p, "("));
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
    Node *type_params = new_syntax_node(&p, NODE_TUPLE, here(&p));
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
