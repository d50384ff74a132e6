#include "ir/script/outline.h"

#include "ir/script/encoding.h"
#include "ir/script/syntax.h"

#include <string.h>

enum { MAX_PATH_BYTES = 1000 };

typedef enum {
    ENCLOSURE_MODULE,
    ENCLOSURE_CLASS,
    ENCLOSURE_FUNCTION,
    ENCLOSURE_BRANCH,
    ENCLOSURE_KERNEL
} EnclosureKind;

struct Enclosure {
    EnclosureKind kind;
    Enclosure *parent;
    Enclosure *scope; /* itself, unless it is a branch */
    int indent, depth;
    const char *prefix; /* of the paths inside */
    Map bindings;       /* name to its latest OuterBinding */
    Map shared;         /* a name that a function inside may assign at any time, to its `global` or `nonlocal` line */
};

typedef struct {
    Ctx *cx;
    NameTable *names;
    Lexer lexer;
    Enclosure *enclosure;
    const char *alias;  /* set between a prim_func decorator and its function */
    VEC(Token) pending; /* names that may turn out to be assigned to */
    FoundFunctions functions;
} Outliner;

static void enter(Outliner *o, EnclosureKind kind, const char *prefix)
{
    Enclosure *parent = o->enclosure;
    if (parent->depth == MAX_NESTING)
        fail(o->cx, o->lexer.token.loc, "statements are nested more than %d deep", MAX_NESTING);
    o->enclosure = NEW(o->cx, Enclosure);
    *o->enclosure = (Enclosure){.kind = kind,
                                .parent = parent,
                                .scope = kind == ENCLOSURE_BRANCH ? parent->scope : o->enclosure,
                                .indent = o->lexer.indent.wide,
                                .depth = parent->depth + 1,
                                .prefix = prefix};
}

static void note_binding(Outliner *o, Token token, const Lexer *assignment)
{
    const char *name = intern_bytes(o->cx, o->names, token.text, (size_t)token.length);
    Map *bindings = &o->enclosure->scope->bindings;
    int line = (assignment ? assignment->token : token).loc.line;
    const OuterBinding *earlier = map_get(bindings, name);
    if (earlier && earlier->from.line == line && earlier->assignment == assignment)
        return;
    OuterBinding *binding = NEW(o->cx, OuterBinding);
    *binding = (OuterBinding){{o->enclosure, line}, assignment, earlier};
    map_put(o->cx, bindings, name, binding);
}

static void note_shared_name(Outliner *o, Token token, bool is_global)
{
    const char *name = intern_bytes(o->cx, o->names, token.text, (size_t)token.length);
    const OuterBinding *declaration = map_get(&o->enclosure->scope->bindings, name);
    for (Enclosure *around = o->enclosure->scope->parent; around; around = around->scope->parent)
        if (around->scope->kind == (is_global ? ENCLOSURE_MODULE : ENCLOSURE_FUNCTION))
            map_put(o->cx, &around->scope->shared, name, declaration);
}

static bool at_any(const Lexer *lexer, const char *words)
{
    char word[16] = "";
    if ((lexer->token.kind != TOKEN_NAME && lexer->token.kind != TOKEN_SYMBOL) || lexer->token.length >= COUNT_OF(word))
        return false;
    memcpy(word, lexer->token.text, (size_t)lexer->token.length);
    return has_word(words, word);
}

static bool next_is(Lexer ahead, const char *words)
{
    next_token(&ahead);
    return at_any(&ahead, words);
}

/* Errs on the side of too many: a name that is wrongly noted is refused, never misread. */
static void note_bindings_of_line(Outliner *o)
{
    Lexer *lx = &o->lexer;
    const Lexer start = *lx, *saved = NULL;
    bool shares = at_any(lx, "global nonlocal");
    bool binds_all = shares || at_any(lx, "for import from del");
    bool binds_next = lx->token.kind == TOKEN_NAME && next_is(start, "."); /* shape.append(1) */
    o->pending.count = 0;
    for (; !at_line_end(lx); next_token(lx)) {
        binds_all &= !token_is(lx, "in");
        if (lx->token.kind == TOKEN_NAME && (binds_all || binds_next))
            note_binding(o, lx->token, NULL);
        else if (lx->token.kind == TOKEN_NAME)
            PUSH(o->cx, &o->pending, lx->token);
        if (lx->token.kind == TOKEN_NAME && shares)
            note_shared_name(o, lx->token, token_is(&start, "global"));
        binds_next = token_is(lx, "as");
        bool assigns = lx->brackets == 0 && token_is(lx, "=");
        if (assigns && !saved)
            saved = ctx_copy(o->cx, &start, 1, sizeof(start));
        if (assigns || at_any(lx, "+= -= *= /= //= %= **= <<= >>= &= |= ^= @= :=")) {
            EACH (name, o->pending)
                note_binding(o, *name, assigns ? saved : NULL);
            o->pending.count = 0;
        }
    }
}

static void read_decorator(Outliner *o)
{
    Text dotted = {0};
    text_append(o->cx, &dotted, "", 0);
    for (next_token(&o->lexer); o->lexer.token.kind == TOKEN_NAME || token_is(&o->lexer, "."); next_token(&o->lexer)) {
        if (token_is(&o->lexer, "prim_func")) {
            o->alias = dotted.count ? dotted.at : "T.";
            return;
        }
        text_append(o->cx, &dotted, o->lexer.token.text, (size_t)o->lexer.token.length);
    }
}

static void read_definition(Outliner *o)
{
    Lexer *lx = &o->lexer;
    Lexer start = *lx;
    EnclosureKind kind = token_is(lx, "class") ? ENCLOSURE_CLASS : o->alias ? ENCLOSURE_KERNEL : ENCLOSURE_FUNCTION;
    next_token(lx);
    if (lx->token.kind != TOKEN_NAME)
        return;
    note_binding(o, lx->token, NULL);
    const char *path = format_text(o->cx, "%s%.*s", o->enclosure->prefix, lx->token.length, lx->token.text);
    if (strlen(path) > MAX_PATH_BYTES)
        fail(o->cx, lx->token.loc, "this name and those around it are longer than %d bytes", MAX_PATH_BYTES);
    if (kind == ENCLOSURE_KERNEL)
        PUSH(
            o->cx, &o->functions,
            (FoundFunction){intern_name(o->cx, o->names, path), o->alias, start, {o->enclosure, start.token.loc.line}});
    enter(o, kind, format_text(o->cx, "%s.", path));
    for (bool starts_parameter = false; kind == ENCLOSURE_FUNCTION && !at_line_end(lx); next_token(lx)) {
        if (starts_parameter && lx->token.kind == TOKEN_NAME)
            note_binding(o, lx->token, NULL);
        starts_parameter = lx->brackets == 1 && at_any(lx, "( , * **");
    }
}

static void read_line(Outliner *o)
{
    Lexer *lx = &o->lexer;
    while (o->enclosure->parent && lx->indent.wide <= o->enclosure->indent)
        o->enclosure = o->enclosure->parent;
    if (o->enclosure->kind == ENCLOSURE_KERNEL)
        return;
    if (token_is(lx, "@")) {
        read_decorator(o);
        return;
    }
    if (token_is(lx, "async"))
        next_token(lx);
    if (at_any(lx, "def class")) {
        read_definition(o);
    } else {
        if (at_any(lx, "if elif else for while try except finally with") ||
            (at_any(lx, "match case") && !next_is(*lx, "= , :")))
            enter(o, ENCLOSURE_BRANCH, o->enclosure->prefix);
        note_bindings_of_line(o);
    }
    o->alias = NULL;
}

static void tell_apart(Ctx *cx, FoundFunctions functions)
{
    Map first = {0}, repeated = {0};
    EACH (function, functions)
        map_put(cx, map_get(&first, function->path) ? &repeated : &first, function->path, function);
    EACH (function, functions)
        if (map_get(&repeated, function->path))
            function->path = format_text(cx, "%s:%d", function->path, function->from.line);
}

FoundFunctions find_functions(Ctx *cx, NameTable *names, Bytes source)
{
    check_is_text(cx, source, "source");
    Enclosure *module = NEW(cx, Enclosure);
    *module = (Enclosure){.kind = ENCLOSURE_MODULE, .scope = module, .prefix = ""};
    Outliner o = {.cx = cx, .names = names, .lexer = start_lexer(source, (Loc){1, 1}), .enclosure = module};
    for (; o.lexer.token.kind != TOKEN_END; next_token(&o.lexer)) {
        read_line(&o);
        while (!at_line_end(&o.lexer))
            next_token(&o.lexer);
    }
    tell_apart(cx, o.functions);
    return o.functions;
}

const OuterBinding *find_outer_binding(Viewpoint from, const char *name)
{
    /* A function is called after the code around it has run, so it sees the last binding there. */
    bool runs_later = false;
    for (const Enclosure *around = from.enclosure; around; around = around->scope->parent) {
        if (around->scope->kind == ENCLOSURE_CLASS) /* functions do not see their class's names */
            continue;
        const OuterBinding *binding = map_get(&around->scope->bindings, name);
        while (binding && !runs_later && binding->from.line >= from.line)
            binding = binding->earlier;
        const OuterBinding *shared = map_get(&around->scope->shared, name);
        if (binding)
            return shared ? shared : binding;
        runs_later |= around->scope->kind == ENCLOSURE_FUNCTION;
    }
    return NULL;
}

bool is_certain(const OuterBinding *binding, Viewpoint from)
{
    if (!binding->assignment || (binding->earlier && binding->from.line > from.line))
        return false;
    const Enclosure *around = from.enclosure;
    while (around && around != binding->from.enclosure)
        around = around->parent;
    return around != NULL;
}
