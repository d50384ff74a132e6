/* Python's tokens, one at a time. The lexer never fails, so that it gets past mistakes in code that nobody asked for.
 * Copying a Lexer saves its place. */
#pragma once

#include "base/containers.h"

typedef enum {
    TOKEN_END,
    TOKEN_NEWLINE, /* ends a logical line */
    TOKEN_NAME,    /* keywords too */
    TOKEN_NUMBER,
    TOKEN_STRING, /* with its prefix and quotes */
    TOKEN_SYMBOL,
    TOKEN_ERROR, /* the text is the message */
} TokenKind;

typedef struct {
    const char *text;
    int length;
    TokenKind kind;
    Loc loc;
} Token;

/* Python measures indentation twice, and refuses lines whose order depends on the width of a tab. */
typedef struct {
    int wide, narrow;
} Indent;

typedef struct {
    Token token;
    const char *at, *end;
    Loc loc;
    Indent indent; /* of the token's logical line */
    int brackets;  /* open after the token */
    int unclosed_strings;
} Lexer;

/* Stands on the first token. */
Lexer start_lexer(Bytes source, Loc start);
void next_token(Lexer *lexer);
bool token_is(const Lexer *lexer, const char *name_or_symbol);
bool at_line_end(const Lexer *lexer);

bool is_digit(char c);
bool is_name_byte(char c);
bool is_keyword(const char *name);
/* The length of a character that only looks like code, such as a no-break space or a curly quote; else 0. */
int lookalike_length(const char *at, const char *end);
