/* Small questions about statements, and shorthands for building them. */
#pragma once

#include "ir/stmt.h"

bool is_block_axis(Axis axis);
bool is_thread_axis(Axis axis);
bool is_tile(Stmt s, TileOp op);
/* A copy or mma that a warp does together. */
bool is_warp_op(Stmt s);
/* A copy that the whole block does together. */
bool is_block_copy(Stmt s);
bool is_loop_of_kind(Stmt s, LoopKind kind);
/* The extent, condition or predicate that decides how often its body runs; or NULL. */
Expr control_of(Stmt s);
/* Its symbols, then its scalar parameters. */
Exprs sizes_of(Ctx *cx, const Func *func);

/* Of a load from a flat buffer: the index and the address of its first element. */
Expr element_index(Expr element);
Expr element_address(Ctx *cx, Expr element);
/* Stores to the element that a load names, converting the value. */
Stmt assign_element(Ctx *cx, Expr element, Expr value);
Stmt assign_elements(Ctx *cx, Exprs elements, Exprs values);
/* Calls an intrinsic for its effect. */
Stmt machine_effect(Ctx *cx, const char *intrinsic, Exprs operands);
/* A block without iterators. */
Stmt named_block(Ctx *cx, const char *name, Attrs attrs, Stmt body);

Stmt allocate_all(Ctx *cx, Buffers buffers, Stmt body);
/* Serial loops, outermost first. */
Stmt loop_nest(Ctx *cx, Exprs vars, Exprs extents, Stmt body);
/* Makes the body that of the first wrapper, this that of the second, and so on. */
Stmt wrapped_in(Ctx *cx, Stmts wrappers, Stmt body);
/* `link` is `s`, its body, the body of that, or further down that chain. */
Stmt with_link(Ctx *cx, Stmt s, Stmt link, Stmt replacement);

typedef VEC(int64_t) Integers;
/* An annotation's list of integers. Fails at cx->here on anything else. */
Integers integer_list(Ctx *cx, const AttrValue *value, const char *key);
AttrValue integer_list_attr(Ctx *cx, const int64_t *items, int count);
