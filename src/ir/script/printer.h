/* What the printers of expressions and statements share. */
#pragma once

#include "ir/script/literals.h"
#include "ir/script/names.h"
#include "ir/script/operators.h"
#include "ir/stmt.h"

typedef struct {
    Ctx *cx;
    Text out;
    NameTable names;
    ScopedMap bound; /* a variable or buffer to its name, and that name back to it */
    Map loops;       /* a variable to its loop */
    int indent;
} Printer;

void put(Printer *p, const char *text);
/* Nothing before the first item of a list. */
void put_comma(Printer *p, int position);
void put_string(Printer *p, const char *string);
/* One of the words that single spaces separate. */
void put_word(Printer *p, const char *words, int position);
void start_line(Printer *p, const char *text);

/* A valid Python name that resembles `wish` and means nothing else here. */
const char *unused_name(Printer *p, const char *wish);
/* Names a variable or buffer until `bound` is unwound. */
const char *declare_name(Printer *p, const void *thing, const char *wish);
void put_name(Printer *p, const void *thing, const char *wish);

void put_expr(Printer *p, Expr e);
/* An int32 or int64 constant is bare if the parser will give it this type. */
void put_implied(Printer *p, Expr e, DType implied);
/* Two expressions of one type, which either can lend to the other. */
void put_pair(Printer *p, Expr a, const char *separator, Expr b);
void put_access(Printer *p, Buffer buffer, Exprs indices);

void put_expr_list(Printer *p, Exprs list);
void put_buffer_list(Printer *p, Buffers buffers);
/* The range's start and stop. */
void put_bounds(Printer *p, Range range, const char *separator);
/* Ends a call that has `earlier` arguments so far. */
void put_regions(Printer *p, Regions regions, int earlier);
/* These two print nothing if there are no annotations. */
void put_annotations(Printer *p, Attrs attrs);
void put_attrs_line(Printer *p, const char *call, Attrs attrs);
/* A signature comes before the declarations of its symbols, so it quotes them. */
void put_buffer_description(Printer *p, Buffer buffer, bool in_signature);
/* Declares the buffer as the result of T.`call`. */
void put_buffer_line(Printer *p, Buffer buffer, const char *call, Attrs attrs);
