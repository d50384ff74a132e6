/* Expressions and buffers. Nodes are immutable. Expressions are interned, so equal ones are one pointer; variables and
 * buffers have identity. Constructors check types, failing at cx->here, and fold constants.
 *
 * Signed arithmetic on variables and constants alone (index arithmetic) is taken not to overflow. Arithmetic on values
 * that come from memory, and all unsigned arithmetic, wraps. */
#pragma once

#include "base/containers.h"
#include "base/dtype.h"
#include "ir/value.h"

typedef const struct ExprNode *Expr;
typedef const struct BufferNode *Buffer;
typedef VEC(Expr) Exprs;
typedef VEC(Buffer) Buffers;

/* Limits that bound every recursion over an expression. The size counts a repeated subexpression each time. */
enum { MAX_EXPR_DEPTH = 1000, MAX_EXPR_SIZE = 1 << 20, MAX_RANK = 16 };

struct ExprNode {
    Op op;
    DType type;
    uint32_t id; /* order of creation: sort by this, never by address */
    uint32_t hash;
    int depth, size;
    uint64_t var_mask; /* a filter: one bit for each variable inside */
    bool has_effects;  /* it holds a machine operation or a shuffle */
    bool reads_memory; /* has_effects, or it holds a load */
    bool is_data;      /* reads_memory, or it holds a variable that was made by new_data_var */
    union {
        Value value;      /* OP_INT, OP_FLOAT */
        int64_t integer;  /* OP_INT, OP_SLICE */
        double real;      /* OP_FLOAT */
        const char *name; /* OP_VAR, OP_MACHINE */
        Buffer buffer;    /* OP_LOAD, OP_ADDRESS */
    };
    int count;
    Expr args[];
};

typedef enum {
    SCOPE_GLOBAL,
    SCOPE_SHARED, /* also "shared.dyn" */
    SCOPE_LOCAL,
    SCOPE_MATRIX_A, /* "wmma.matrix_a" */
    SCOPE_MATRIX_B,
    SCOPE_ACCUMULATOR,
} Scope;

struct BufferNode {
    const char *name;
    DType type; /* always scalar: a buffer of vectors has one more dimension */
    Scope scope;
    Exprs shape;
    Exprs strides; /* in elements; empty for compact row-major */
    Expr offset;   /* a shared buffer's first byte in the block's memory, once that is planned */
    Loc loc;
    uint32_t id;
};

/* Lets a context that has no expressions yet build on those of one that outlives it, which is left as it was. */
void inherit_exprs(Ctx *cx, const Ctx *parent);

const char *scope_name(Scope scope);
/* Reads TVMScript's spelling. UNKNOWN_SCOPE is the format of the message for one that fails. */
bool find_scope(const char *name, Scope *scope);
#define UNKNOWN_SCOPE "the scope \"%.60s\" is not supported; tirc has global, shared, shared.dyn, local and wmma.*"
bool is_fragment_scope(Scope scope);
/* Whether each thread, or each warp, has a copy of its own. */
bool is_private(Buffer buffer);

/* Gives a copy of `description` an identity of its own. */
Buffer new_buffer(Ctx *cx, struct BufferNode description);
/* The declared strides, or else the row-major ones, as int64. */
Exprs buffer_strides(Ctx *cx, Buffer buffer);
/* The int64 offset in elements; a vector if the last index is. */
Expr flat_offset(Ctx *cx, Buffer buffer, Exprs indices);

/* A list in the context's memory: EXPRS(cx, i, j). */
Exprs exprs_from(Ctx *cx, const Expr *items, int count);
#define EXPRS(cx, ...) exprs_from(cx, (Expr[]){__VA_ARGS__}, COUNT_OF(((Expr[]){__VA_ARGS__})))
/* A view of the operands, which are the indices of a load. Pushing to it copies. */
Exprs operands_of(Expr e);
bool same_exprs(Exprs a, Exprs b);
/* -1 if absent. */
int find_expr(Exprs list, Expr e);

/* A loop counter, a size or other index arithmetic. Names need not be unique. */
Expr new_var(Ctx *cx, const char *name, DType type);
/* Stands for a value that comes from memory. */
Expr new_data_var(Ctx *cx, const char *name, DType type);

/* These convert the number to any type, and broadcast it if that is a vector. */
Expr constant(Ctx *cx, DType type, int64_t value);
Expr real_constant(Ctx *cx, DType type, double value);
Expr value_constant(Ctx *cx, DType type, Value value);
Expr index_constant(Ctx *cx, int64_t value); /* int64 */
Expr boolean(Ctx *cx, bool value);

static inline bool is_int(Expr e)
{
    return e->op == OP_INT;
}

static inline bool equals_int(Expr e, int64_t value)
{
    return e->op == OP_INT && e->integer == value;
}

/* Any operation that is not TAKES_SPECIAL. Operands of different types are converted as TVM does: to a float, then to
 * the wider type, then to unsigned; a scalar is broadcast. */
Expr operation(Ctx *cx, Op op, const Expr *operands);
Expr unary(Ctx *cx, Op op, Expr a);

Expr cast(Ctx *cx, DType type, Expr value);
Expr reinterpret(Ctx *cx, DType type, Expr value);
Expr if_then_else(Ctx *cx, Expr condition, Expr if_true, Expr if_false);
Expr load(Ctx *cx, Buffer buffer, Exprs indices);
/* The type that these indices load or store. Fails if they do not suit the buffer. */
DType access_type(Ctx *cx, Buffer buffer, Exprs indices);
Expr address_of(Ctx *cx, Buffer buffer, Exprs indices);
Expr ramp(Ctx *cx, Expr base, Expr stride, int lanes);
Expr broadcast(Ctx *cx, Expr scalar, int lanes);
Expr concat(Ctx *cx, Exprs parts);
Expr slice(Ctx *cx, Expr vector, int first, int lanes);
Expr dot4(Ctx *cx, Expr a, Expr b, Expr addend);

/* A call of the LLVM intrinsic with this full name, overload suffixes included. The operands' bits fill its parameters
 * in order, a vector spreading over as many as it takes, and its results' bits, end to end, are the value. One that
 * gives a pointer must have no effect. Names that do not start with "llvm." are a back end's own: see
 * llvmgen/nvptx/assembly.c. */
Expr machine(Ctx *cx, DType type, const char *intrinsic, Exprs operands);
/* The scalar `value` of the lane whose number differs by the int32 `lane_bits`. The uint32 `members` names the lanes of
 * a 32-lane warp that exist, for chips that need to be told. */
Expr shuffle_xor(Ctx *cx, Expr value, Expr lane_bits, Expr members);

/* The same operation on other operands, checked and folded anew. */
Expr with_operands(Ctx *cx, Expr e, const Expr *operands);

/* Either operand of these may be a C integer, which takes the other's type: add(cx, mul(cx, row, 8), column). */
typedef struct {
    Expr expr;
    int64_t literal;
} Operand;

static inline Operand expr_operand(Expr e)
{
    return (Operand){e, 0};
}

static inline Operand literal_operand(int64_t value)
{
    return (Operand){NULL, value};
}

Expr binary_of(Ctx *cx, Op op, Operand a, Operand b);

#define OPERAND(x) _Generic((x), Expr: expr_operand, default: literal_operand)(x)
#define binary(cx, op, a, b) binary_of(cx, op, OPERAND(a), OPERAND(b))
#define add(cx, a, b) binary(cx, OP_ADD, a, b)
#define sub(cx, a, b) binary(cx, OP_SUB, a, b)
#define mul(cx, a, b) binary(cx, OP_MUL, a, b)
#define floordiv(cx, a, b) binary(cx, OP_FLOORDIV, a, b)
#define floormod(cx, a, b) binary(cx, OP_FLOORMOD, a, b)
#define minimum(cx, a, b) binary(cx, OP_MIN, a, b)
#define maximum(cx, a, b) binary(cx, OP_MAX, a, b)
#define equal(cx, a, b) binary(cx, OP_EQ, a, b)
#define less(cx, a, b) binary(cx, OP_LT, a, b)
#define less_equal(cx, a, b) binary(cx, OP_LE, a, b)
#define both(cx, a, b) binary(cx, OP_AND, a, b)
#define either(cx, a, b) binary(cx, OP_OR, a, b)

/* Appends the operands of a chain of `op`, such as the clauses of a conjunction. */
void flatten_chain(Ctx *cx, Op op, Expr e, Exprs *operands);
