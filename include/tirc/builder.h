/* Builds a function call by call, with no text. docs/c-api.md is the guide, and docs/language.md gives the meaning.
 *
 * Errors  The first failure sticks. Later calls do nothing and give empty handles, so calls nest without checks, and
 *         tirc_builder_compile reports it. Every function accepts a NULL builder.
 * Handles They are plain values, which need no freeing and are good for the builder that gave them.
 * Names   Sizes and scalar parameters are set by name, so theirs must be identifiers that nothing else has taken. Any
 *         other name is only a hint, and may be any UTF-8 text.
 * Types   They are spelled as in TVMScript: "float16", "int32", "bool".
 * Threads A builder is for one thread at a time. */
#ifndef TIRC_BUILDER_H
#define TIRC_BUILDER_H

#include <tirc/tirc.h>

#ifdef __cplusplus
#include <initializer_list>
extern "C" {
#endif

typedef struct tirc_builder tirc_builder;

/* The members of these two are tirc's own. */
typedef struct {
    uint64_t origin, bits;
} tirc_expr;

typedef struct {
    uint64_t origin, bits;
} tirc_buffer;

/* TIRC_LIST(i, j) makes one for the call that it stands in. */
typedef struct {
    const tirc_expr *at;
    size_t count;
} tirc_exprs;

/* The builder ------------------------------------------------------------------------------------------------------ */

/* `name` is the function's. NULL if there is no memory. */
TIRC_API tirc_builder *tirc_builder_new(const char *name);
TIRC_API void tirc_builder_free(tirc_builder *builder);

/* The first failure so far. Its cause names the call that failed. */
TIRC_API tirc_status tirc_builder_status(const tirc_builder *builder, tirc_error *error);

/* The next two finish the function. They may be called again, but nothing more can be built. */

/* As tirc_compile. The module does not need the builder. */
TIRC_API tirc_status tirc_builder_compile(tirc_builder *builder, const tirc_compile_options *options,
                                          tirc_module **module, tirc_error *error);
/* The function as TVMScript, whose lines the module's errors refer to. Free `*script` with tirc_free. */
TIRC_API tirc_status tirc_builder_script(tirc_builder *builder, char **script, tirc_error *error);

/* Sizes and buffers: parameters are in the order of their calls ---------------------------------------------------- */

/* A symbolic int64. It must stand alone as an extent or a stride of some parameter. */
TIRC_API tirc_expr tirc_size(tirc_builder *builder, const char *name);
TIRC_API tirc_expr tirc_scalar_param(tirc_builder *builder, const char *name, const char *type);
/* Compact and row-major. */
TIRC_API tirc_buffer tirc_buffer_param(tirc_builder *builder, const char *name, const char *type, tirc_exprs shape);
/* Strides count elements. */
TIRC_API tirc_buffer tirc_strided_param(tirc_builder *builder, const char *name, const char *type, tirc_exprs shape,
                                        tirc_exprs strides);
/* It lasts until the open scope ends. `memory` is "global", "shared" or "local". */
TIRC_API tirc_buffer tirc_intermediate(tirc_builder *builder, const char *name, const char *type, tirc_exprs shape,
                                       const char *memory);

/* Expressions ------------------------------------------------------------------------------------------------------ */

/* Numbers belong to no builder. Like TVMScript's, they have no type until they meet one, or are cast. */
TIRC_API tirc_expr tirc_integer(int64_t value);
TIRC_API tirc_expr tirc_real(double value);
/* The finite ends of a type's range. */
TIRC_API tirc_expr tirc_lowest(tirc_builder *builder, const char *type);
TIRC_API tirc_expr tirc_highest(tirc_builder *builder, const char *type);

/* The load happens wherever the expression is used. */
TIRC_API tirc_expr tirc_read(tirc_builder *builder, tirc_buffer buffer, tirc_exprs indices);
/* `symbol` is one of + - * / // % ** == != < <= > >= and or & | ^ << >>. */
TIRC_API tirc_expr tirc_infix(tirc_builder *builder, tirc_expr left, const char *symbol, tirc_expr right);
/* `function` is TVMScript's name after "T.", such as "exp", "max", "Not", "if_then_else", "Ramp" or "dp4a". */
TIRC_API tirc_expr tirc_apply(tirc_builder *builder, const char *function, tirc_exprs operands);
TIRC_API tirc_expr tirc_cast(tirc_builder *builder, const char *type, tirc_expr value);
TIRC_API tirc_expr tirc_reinterpret(tirc_builder *builder, const char *type, tirc_expr value);

/* Statements ------------------------------------------------------------------------------------------------------- */

/* Converts the value to the buffer's type. */
TIRC_API void tirc_write(tirc_builder *builder, tirc_buffer buffer, tirc_exprs indices, tirc_expr value);
/* Computes the value here, for the rest of the open scope. */
TIRC_API tirc_expr tirc_let(tirc_builder *builder, const char *name, tirc_expr value);
TIRC_API void tirc_barrier(tirc_builder *builder);

/* Scopes: each lasts until its tirc_end ---------------------------------------------------------------------------- */

/* Loops give their variable. This one is serial, and starts at 0. */
TIRC_API tirc_expr tirc_for(tirc_builder *builder, const char *name, tirc_expr extent);
/* `kind` is "serial", "parallel", "unroll" or "vectorized". */
TIRC_API tirc_expr tirc_for_range(tirc_builder *builder, const char *name, const char *kind, tirc_expr start,
                                  tirc_expr stop);
/* `axis` is such as "blockIdx.x" or "threadIdx.y". A function with such a loop counts as scheduled. */
TIRC_API tirc_expr tirc_for_threads(tirc_builder *builder, const char *name, const char *axis, tirc_expr extent);
TIRC_API void tirc_while(tirc_builder *builder, tirc_expr condition);
TIRC_API void tirc_if(tirc_builder *builder, tirc_expr condition);
/* Goes on to the other branch of the open tirc_if. One tirc_end ends both. */
TIRC_API void tirc_else(tirc_builder *builder);
TIRC_API void tirc_block(tirc_builder *builder, const char *name);
/* A loop for each extent, around a block with an iterator for each loop; one tirc_end ends them all. `kinds` has an S
 * (spatial) or an R (reduction) for each extent, and `iterators` room for as many. */
TIRC_API void tirc_nest(tirc_builder *builder, const char *name, const char *kinds, tirc_exprs extents,
                        tirc_expr *iterators);
/* In a block: what runs first when every reduction iterator is 0. */
TIRC_API void tirc_init(tirc_builder *builder);
TIRC_API void tirc_end(tirc_builder *builder);

/* The open block's header ------------------------------------------------------------------------------------------ */

/* These two give an iterator, from 0 to `extent`, that has this value. */
TIRC_API tirc_expr tirc_spatial(tirc_builder *builder, const char *name, tirc_expr extent, tirc_expr value);
TIRC_API tirc_expr tirc_reduction(tirc_builder *builder, const char *name, tirc_expr extent, tirc_expr value);
/* Instances where the condition is false are skipped. */
TIRC_API void tirc_where(tirc_builder *builder, tirc_expr condition);

/* Annotations: of the open loop or block, or of the function if no scope is open ----------------------------------- */

TIRC_API void tirc_annotate(tirc_builder *builder, const char *key, tirc_expr value);
TIRC_API void tirc_annotate_list(tirc_builder *builder, const char *key, tirc_exprs values);
TIRC_API void tirc_annotate_text(tirc_builder *builder, const char *key, const char *text);

#ifdef __cplusplus
}

inline tirc_exprs tirc_list(const std::initializer_list<tirc_expr> &items)
{
    return tirc_exprs{items.begin(), items.size()};
}
#define TIRC_LIST(...) tirc_list({__VA_ARGS__})
#define TIRC_EMPTY_LIST tirc_list({})
#else
#define TIRC_LIST(...) \
    ((tirc_exprs){(const tirc_expr[]){__VA_ARGS__}, sizeof((const tirc_expr[]){__VA_ARGS__}) / sizeof(tirc_expr)})
#define TIRC_EMPTY_LIST ((tirc_exprs){NULL, 0})
#endif

#endif
