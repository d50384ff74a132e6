/* The part of Python's grammar that TVMScript uses, as a tree. */
#pragma once

#include "ir/script/literals.h"
#include "ir/script/names.h"
#include "ir/script/operators.h"

/* Brackets and indentation, each. Python itself stops at 200 and 100. */
enum { MAX_NESTING = 200 };

typedef enum {
    NODE_NAME,
    NODE_NUMBER,
    NODE_STRING,
    NODE_TUPLE,     /* lists too */
    NODE_DICT,      /* keys and values by turns */
    NODE_ATTRIBUTE, /* kid.text */
    NODE_CALL,      /* the callee, then the arguments */
    NODE_KEYWORD,   /* text=kid */
    NODE_SUBSCRIPT, /* the object, then the indices */
    NODE_SLICE,     /* start, stop and step, each perhaps NULL */
    NODE_UNARY,     /* text is the operator */
    NODE_BINARY,
    NODE_TERNARY, /* condition, if true, if false */
    NODE_LAMBDA,  /* the parameters, then the body */
} NodeKind;

typedef struct Node Node;
typedef VEC(Node *) Nodes;

struct Node {
    NodeKind kind;
    bool is_reassigned; /* a name that an assignment declares and a later one changes */
    bool reassigns;     /* such a later one */
    Loc loc;
    int depth, size;
    const char *text; /* interned */
    Nodes kids;
    union {
        Number number;
        const Operator *infix;
    };
};

typedef enum {
    LINE_EXPRESSION,
    LINE_ASSIGN, /* targets[0] = targets[1] = value; also a parameter, which has no value */
    LINE_UPDATE, /* targets[0] += ...; the value is the whole sum */
    LINE_FOR,
    LINE_WHILE,
    LINE_IF,
    LINE_WITH, /* with value as targets[0] */
} LineKind;

typedef struct Line Line;
typedef VEC(Line *) Lines;

struct Line {
    LineKind kind;
    Loc loc;
    Nodes targets;
    Node *annotation, *value;
    Lines body, otherwise;
};

typedef struct {
    const char *name;
    Loc loc;
    Nodes type_params;
    Lines params, body;
} Definition;

/* The lexer stands on `def`. */
Definition parse_definition(Ctx *cx, NameTable *names, Lexer lexer);
/* The statements of one line that opens no block. */
Lines parse_simple_line(Ctx *cx, NameTable *names, Lexer lexer);
Node *parse_expression_text(Ctx *cx, NameTable *names, const char *text, Loc start);

_Noreturn void fail_metaprogramming(Ctx *cx, Loc loc, const char *what);
