/* The builder drives the parser's elaborator, so a built function has TVMScript's types and rules. It compiles by way
 * of its script, which is what the cache and the lines of errors need. */
#pragma once

#include "ir/script/printer.h"
#include "ir/script/views.h"

#include <tirc/builder.h>

typedef enum { OPEN_LOOP, OPEN_BLOCK, OPEN_NEST, OPEN_INIT, OPEN_WHILE, OPEN_IF, OPEN_ELSE } OpenKind;

typedef struct {
    OpenKind kind;
    int call;
    Expr condition;
    Stmt first_branch; /* of OPEN_ELSE */
} OpenScope;

struct tirc_builder {
    Ctx cx; /* here.line is the number of the call */
    NameTable names;
    Elaborator el;
    Printer signature; /* only its names */
    uint64_t origin;   /* in each of its handles */
    Items values;      /* what the handles stand for */
    VEC(OpenScope) scopes;
    VEC(const char *) calls;
    const char *latest_call;
    const char *script; /* once it is finished */
    tirc_status status, blamed;
};

/* An argument of a public function, before it is checked. */
typedef struct {
    enum { PASSED_NOTHING, PASSED_TEXT, PASSED_EXPR, PASSED_LIST, PASSED_BUFFER } kind;
    union {
        const char *text;
        tirc_expr expr;
        tirc_exprs list;
        tirc_buffer buffer;
    };
} Passed;

enum { MAX_PASSED = 4 };

/* Gives the item that the public function returns, or NO_ITEM. */
typedef Item BuildStep(tirc_builder *b, const Item *args);

/* One public call. Gives the step's item as a handle, which is empty if anything has failed. A tuple's items have the
 * handles that follow its own. */
tirc_expr take_build_call(tirc_builder *b, const char *call, BuildStep *step, const Passed passed[MAX_PASSED]);
#define BUILD(b, step, ...) take_build_call(b, __func__, step, (Passed[MAX_PASSED]){__VA_ARGS__})
#define PASS_NOTHING {.kind = PASSED_NOTHING}
#define PASS_TEXT(value) {PASSED_TEXT, .text = (value)}
#define PASS_EXPR(value) {PASSED_EXPR, .expr = (value)}
#define PASS_LIST(value) {PASSED_LIST, .list = (value)}
#define PASS_BUFFER(value) {PASSED_BUFFER, .buffer = (value)}

/* Fails with TIRC_ERROR_USAGE. */
_Noreturn void refuse_misuse(tirc_builder *b, const char *cause);

/* What `result = T.function(args...)` gives in a script. */
Item call_as_script(tirc_builder *b, const char *result, const char *function, Usage usage, Items args);
#define ITEMS(...) ((Items){(Item[]){__VA_ARGS__}, COUNT_OF(((Item[]){__VA_ARGS__})), 0})
