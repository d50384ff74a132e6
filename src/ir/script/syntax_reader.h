/* What the grammars of expressions and statements share. */
#pragma once

#include "ir/script/syntax.h"

typedef struct {
    Ctx *cx;
    NameTable *names;
    Lexer lexer;
    int node_count;
    int open_expressions, open_suites;
} Parser;

_Noreturn void fail_expecting(const Parser *p, const char *wanted);

static inline Loc here(const Parser *p)
{
    return p->lexer.token.loc;
}

static inline bool at(const Parser *p, const char *text)
{
    return token_is(&p->lexer, text);
}

static inline bool accept(Parser *p, const char *text)
{
    bool found = at(p, text);
    if (found)
        next_token(&p->lexer);
    return found;
}

static inline void expect(Parser *p, const char *text)
{
    if (!accept(p, text))
        fail_expecting(p, format_text(p->cx, "'%s'", text));
}

static inline const char *token_text(const Parser *p)
{
    return intern_bytes(p->cx, p->names, p->lexer.token.text, (size_t)p->lexer.token.length);
}

/* The operator that the token spells, apart from its last `spare` characters. */
const Operator *find_operator(const Parser *p, int spare);

Node *new_syntax_node(Parser *p, NodeKind kind, Loc loc);
Node *new_binary_node(Parser *p, const Operator *infix, Loc loc, Node *left, Node *right);

Node *parse_name(Parser *p, const char *wanted);
Node *parse_parameter_name(Parser *p);
/* Appends to `list` up to the closing bracket. Gives whether it saw a comma. */
bool parse_list(Parser *p, Node *list, const char *close, Node *(*parse_item)(Parser *));
Node *parse_expression(Parser *p);
/* One expression, or a tuple without brackets. */
Node *parse_expressions(Parser *p);
