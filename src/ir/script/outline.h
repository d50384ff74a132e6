/* A Python file at a glance: where its kernels are, and where the names around them get their values. */
#pragma once

#include "ir/script/lexer.h"
#include "ir/script/names.h"

typedef struct Enclosure Enclosure;

/* A point in the file, from which names are looked up. */
typedef struct {
    const Enclosure *enclosure;
    int line;
} Viewpoint;

/* A line of the surrounding Python that may bind a name, or change what it holds. */
typedef struct OuterBinding {
    Viewpoint from;
    const Lexer *assignment; /* NULL unless it is a plain assignment */
    const struct OuterBinding *earlier;
} OuterBinding;

typedef struct {
    const char *path;  /* "Class.function"; one that is not unique ends in ":LINE" */
    const char *alias; /* what its decorator calls T, with the dot */
    Lexer start;       /* on `def` */
    Viewpoint from;
} FoundFunction;
typedef VEC(FoundFunction) FoundFunctions;

FoundFunctions find_functions(Ctx *cx, NameTable *names, Bytes source);
/* Fails with the candidates unless exactly one matches. A NULL name matches all. */
const FoundFunction *pick_function(Ctx *cx, FoundFunctions functions, const char *name);

/* The binding of an interned name that Python would see, or NULL. */
const OuterBinding *find_outer_binding(Viewpoint from, const char *name);
/* Whether it is a plain assignment that has surely run, and was the last to, when Python reaches `from`. */
bool is_certain(const OuterBinding *binding, Viewpoint from);
