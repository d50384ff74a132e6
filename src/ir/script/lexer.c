#include "ir/script/lexer.h"

#include "ir/script/names.h"

#include <string.h>

enum { TAB_WIDTH = 8, MAX_FSTRING_NESTING = 150, MAX_UNCLOSED_STRINGS = 8 };

bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

bool is_name_byte(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' || (unsigned char)c >= 0x80;
}

bool is_keyword(const char *name)
{
    return has_word("False None True and as assert async await break class continue def del elif else except "
                    "finally for from global if import in is lambda nonlocal not or pass raise return try while "
                    "with yield",
                    name);
}

int lookalike_length(const char *at, const char *end)
{
    static const struct {
        const char *prefix;
        int length;
    } lookalikes[] = {{"\xC2\xA0", 2}, {"\xC3\x97", 2},     {"\xE2\x80", 3},
                      {"\xE2\x88", 3}, {"\xE3\x80\x80", 3}, {"\xEF\xBB\xBF", 3}};
    if ((unsigned char)*at < 0x80)
        return 0;
    for (int i = 0; i < COUNT_OF(lookalikes); i++)
        if (end - at >= lookalikes[i].length && memcmp(at, lookalikes[i].prefix, strlen(lookalikes[i].prefix)) == 0)
            return lookalikes[i].length;
    return 0;
}

static char peek(const Lexer *lx, int ahead)
{
    return (char)(lx->end - lx->at > ahead ? lx->at[ahead] : 0);
}

static bool is_one_of(char c, const char *set)
{
    return c != '\0' && strchr(set, c);
}

static bool at_newline(const Lexer *lx)
{
    return peek(lx, 0) == '\n' || peek(lx, 0) == '\r';
}

static bool looking_at(const Lexer *lx, const char *text)
{
    size_t length = strlen(text);
    return (size_t)(lx->end - lx->at) >= length && memcmp(lx->at, text, length) == 0;
}

/* CR LF is one step. Columns count characters, not bytes. */
static void advance(Lexer *lx, int steps)
{
    for (; steps > 0 && lx->at < lx->end; steps--) {
        if (at_newline(lx)) {
            lx->at += peek(lx, 0) == '\r' && peek(lx, 1) == '\n';
            lx->loc = (Loc){lx->loc.line + 1, 1};
        } else if (((unsigned char)*lx->at & 0xC0U) != 0x80) {
            lx->loc.column++;
        }
        lx->at++;
    }
}

static void skip_to_line_end(Lexer *lx)
{
    while (lx->at < lx->end && !at_newline(lx))
        advance(lx, 1);
}

static void skip_blank_lines(Lexer *lx)
{
    for (;; advance(lx, 1)) {
        Indent indent = {0, 0};
        for (; is_one_of(peek(lx, 0), " \t\f"); advance(lx, 1)) {
            int width = *lx->at == '\t' ? TAB_WIDTH - indent.wide % TAB_WIDTH : 1;
            indent = *lx->at == '\f' ? (Indent){0, 0} : (Indent){indent.wide + width, indent.narrow + 1};
        }
        if (peek(lx, 0) == '#')
            skip_to_line_end(lx);
        lx->indent = indent;
        if (!at_newline(lx))
            return;
    }
}

/* A definition ends the brackets that a mistake above it left open. */
static bool definition_follows(Lexer ahead)
{
    skip_blank_lines(&ahead);
    return looking_at(&ahead, "def ") || looking_at(&ahead, "class ") ||
           (peek(&ahead, 0) == '@' && is_name_byte(peek(&ahead, 1)));
}

static void skip_spaces(Lexer *lx)
{
    for (;;) {
        char c = peek(lx, 0);
        if (c == ' ' || c == '\t' || c == '\f') {
            advance(lx, 1);
        } else if (c == '\\' && is_one_of(peek(lx, 1), "\r\n")) {
            advance(lx, 2);
        } else if (c == '#') {
            skip_to_line_end(lx);
        } else if (at_newline(lx) && lx->brackets > 0 && !definition_follows(*lx)) {
            Indent indent = lx->indent;
            skip_blank_lines(lx);
            lx->indent = indent;
        } else {
            return;
        }
    }
}

static void skip_name(Lexer *lx)
{
    while (is_name_byte(peek(lx, 0)) && !lookalike_length(lx->at, lx->end))
        advance(lx, 1);
}

static bool skip_string(Lexer *lx, const char *prefix, int nesting);

/* The {...} of an f-string may hold any expression, strings in the same quotes included. */
static bool skip_replacement_field(Lexer *lx, int nesting)
{
    bool in_format = false;
    int brackets = 0;
    advance(lx, 1);
    while (lx->at < lx->end && nesting < MAX_FSTRING_NESTING) {
        const char *start = lx->at;
        if (!in_format)
            skip_name(lx);
        char c = peek(lx, 0);
        if (in_format ? c == '{' : is_one_of(c, "\"'")) {
            if (!(in_format ? skip_replacement_field(lx, nesting + 1) : skip_string(lx, start, nesting + 1)))
                return false;
            continue;
        }
        advance(lx, 1);
        if (c == '}' && brackets <= 0)
            return true;
        in_format |= c == ':' && brackets == 0;
        if (!in_format)
            brackets += is_one_of(c, "([{") - is_one_of(c, ")]}");
    }
    return false;
}

/* Stands on the opening quote, after the letters that start at `prefix`. */
static bool skip_string(Lexer *lx, const char *prefix, int nesting)
{
    bool is_formatted = false;
    if (lx->at - prefix <= 2 && !is_one_of(*prefix, "in")) /* not `if"`, nor `not"` */
        for (; prefix < lx->at; prefix++)
            is_formatted |= is_one_of(*prefix, "fFtT");
    char quote[4] = {*lx->at, *lx->at, *lx->at, '\0'};
    int quotes = looking_at(lx, quote) ? 3 : 1;
    quote[quotes] = '\0';
    advance(lx, quotes);
    while (!looking_at(lx, quote)) {
        if (lx->at == lx->end || (quotes == 1 && at_newline(lx)))
            return false;
        if (!is_formatted || *lx->at != '{')
            advance(lx, *lx->at == '\\' && peek(lx, 1) != '{' ? 2 : 1);
        else if (peek(lx, 1) == '{')
            advance(lx, 2);
        else if (!skip_replacement_field(lx, nesting))
            return false;
    }
    advance(lx, quotes);
    return true;
}

static void skip_number(Lexer *lx)
{
    bool is_hex = is_one_of(peek(lx, 1), "xX");
    while (is_name_byte(peek(lx, 0)) || peek(lx, 0) == '.')
        advance(lx, !is_hex && is_one_of(*lx->at, "eE") && is_one_of(peek(lx, 1), "+-") ? 2 : 1);
}

static void skip_symbol(Lexer *lx)
{
    char c = *lx->at;
    int length = is_one_of(c, "*/<>") && peek(lx, 1) == c ? 2 : 1;
    length += (peek(lx, length) == '=' && is_one_of(c, "+-*/%&|^<>=!@:")) || (c == '-' && peek(lx, 1) == '>');
    if (looking_at(lx, "..."))
        length = 3;
    lx->brackets += is_one_of(c, "([{") - (lx->brackets > 0 && is_one_of(c, ")]}"));
    advance(lx, length);
}

static bool is_string_prefix(const char *at, const char *end)
{
    return end - at <= 2 && (at == end || (is_one_of(at[0], "rRbBuUfFtT") && is_one_of(end[-1], "rRbBuUfFtT")));
}

static TokenKind scan(Lexer *lx, const char **problem)
{
    const char *start = lx->at;
    if (start == lx->end || at_newline(lx)) {
        lx->brackets = 0;
        return TOKEN_NEWLINE;
    }
    if (is_digit(*start) || (*start == '.' && is_digit(peek(lx, 1)))) {
        skip_number(lx);
        return TOKEN_NUMBER;
    }
    skip_name(lx);
    if (is_one_of(peek(lx, 0), "\"'") && is_string_prefix(start, lx->at)) {
        Lexer at_quote = *lx;
        if (skip_string(lx, start, 0))
            return TOKEN_STRING;
        *problem = "this string is never closed";
        /* Reading goes on at the next line, but not so often that the rest of the file is searched again and again. */
        if (++at_quote.unclosed_strings <= MAX_UNCLOSED_STRINGS)
            *lx = at_quote;
        skip_to_line_end(lx);
        return TOKEN_ERROR;
    }
    if (lx->at > start)
        return TOKEN_NAME;
    if (*start > ' ' && *start <= '~') {
        skip_symbol(lx);
        return TOKEN_SYMBOL;
    }
    int length = lookalike_length(start, lx->end);
    *problem = length ? "a typographic character, such as a no-break space, a curly quote or a long dash, is not Python"
                      : "a control character is not Python";
    advance(lx, length ? length : 1);
    return TOKEN_ERROR;
}

void next_token(Lexer *lexer)
{
    bool starts_line = at_line_end(lexer);
    if (starts_line)
        skip_blank_lines(lexer);
    skip_spaces(lexer);
    Token token = {.text = lexer->at, .loc = lexer->loc};
    const char *problem = "";
    token.kind = starts_line && lexer->at == lexer->end ? TOKEN_END : scan(lexer, &problem);
    token.length = (int)(lexer->at - token.text);
    if (token.kind == TOKEN_ERROR)
        token.text = problem;
    lexer->token = token;
}

Lexer start_lexer(Bytes source, Loc start)
{
    const char *at = source.size ? source.at : "";
    Lexer lexer = {.token.kind = TOKEN_NEWLINE, .at = at, .end = at + source.size, .loc = start};
    if (looking_at(&lexer, "\xEF\xBB\xBF"))
        lexer.at += 3;
    next_token(&lexer);
    return lexer;
}

bool token_is(const Lexer *lexer, const char *name_or_symbol)
{
    const Token *token = &lexer->token;
    return (token->kind == TOKEN_NAME || token->kind == TOKEN_SYMBOL) && token->text[0] == name_or_symbol[0] &&
           strlen(name_or_symbol) == (size_t)token->length &&
           memcmp(token->text, name_or_symbol, (size_t)token->length) == 0;
}

bool at_line_end(const Lexer *lexer)
{
    return lexer->token.kind == TOKEN_NEWLINE || lexer->token.kind == TOKEN_END;
}
