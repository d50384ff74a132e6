/* Statements and functions. Nodes are immutable: to change one, copy it, set fields and call make_stmt.
 * A variable or buffer is in scope in the body of what binds it. Siblings may bind the same one; nested statements may
 * not. */
#pragma once

#include "ir/expr.h"

typedef const struct StmtNode *Stmt;
typedef VEC(Stmt) Stmts;

enum { MAX_STMT_DEPTH = 1000 };

/* An annotation's value: exactly one of an expression, a string and a list. */
typedef struct AttrValue {
    Expr expr;
    const char *string;
    VEC(struct AttrValue) list;
} AttrValue;

/* Keys that start with "tirx." or "s_tir." are stored with "tir.". */
typedef struct {
    const char *key;
    AttrValue value;
} Attr;
typedef VEC(Attr) Attrs;

const char *stored_attr_key(Ctx *cx, const char *key);
/* NULL if absent. */
const AttrValue *find_attr(Attrs attrs, const char *key);
/* Fails at cx->here if it is there and not an integer or bool. */
int64_t int_attr(Ctx *cx, Attrs attrs, const char *key, int64_t otherwise);
/* Adds or replaces, in a copy. */
Attrs with_attr(Ctx *cx, Attrs attrs, const char *key, AttrValue value);

typedef enum {
    AXIS_BLOCK_X,
    AXIS_BLOCK_Y,
    AXIS_BLOCK_Z,
    AXIS_THREAD_X,
    AXIS_THREAD_Y,
    AXIS_THREAD_Z,
    AXIS_VTHREAD_X,
    AXIS_VTHREAD_Y,
    AXIS_VTHREAD_Z,
    AXIS_COUNT
} Axis;

/* Such as "threadIdx.x". */
const char *axis_name(Axis axis);

typedef enum {
    LOOP_SERIAL,
    LOOP_PARALLEL, /* runs serially on a GPU */
    LOOP_VECTORIZED,
    LOOP_UNROLLED,
    LOOP_BOUND,
    LOOP_RING, /* T.tile.ring: a serial loop whose TILE_STAGE children run ahead of one another through ring buffers */
} LoopKind;

typedef struct {
    Expr min, extent;
} Range;

typedef struct {
    Buffer buffer;
    VEC(Range) ranges;
} Region;
typedef VEC(Region) Regions;

typedef enum { ITER_SPATIAL, ITER_REDUCE, ITER_SCAN, ITER_OPAQUE } IterKind;

typedef struct {
    IterKind kind;
    Expr var;
    Range domain;
    Expr binding; /* over the loops and iterators around the block */
} BlockIter;
typedef VEC(BlockIter) BlockIters;

/* A tile op is work that a group of threads does together. Its body is ordinary code, and is its serial meaning. */
typedef enum {
    /* A loop nest around a store, perhaps guarded. The value is any scalar expression, so this also fills and converts.
     */
    TILE_COPY,
    /* A loop nest around C[i, j] = C[i, j] + A[i, k] * B[k, j], with casts, and with any affine indices. */
    TILE_MMA,
    /* A child of a LOOP_RING. Its attributes "lag", "order" and "async" are lists, with one entry, or three if it holds
     * a ring of its own. */
    TILE_STAGE,
    /* Its copies from global to shared memory may complete as late as the RING_WAIT that covers the next RING_COMMIT.
     */
    TILE_ASYNC,
} TileOp;

typedef enum { GROUP_THREAD, GROUP_WARP, GROUP_BLOCK } Group;

/* An associative function of two tuples. */
typedef struct {
    Exprs left, right; /* variables */
    Exprs results;
} Reducer;

typedef enum { RING_COMMIT, RING_WAIT } RingStep;

typedef enum {
    STMT_SEQ, /* empty: does nothing; never holds another SEQ, or just one statement */
    STMT_FOR,
    STMT_WHILE,
    STMT_IF,
    STMT_LET,
    STMT_ALLOC,
    STMT_STORE,
    STMT_EVAL, /* a machine operation, for its effect */
    STMT_BLOCK,
    STMT_TILE,
    STMT_REDUCE, /* T.tile.reduce */
    STMT_RING,
    STMT_BARRIER,
    STMT_KERNEL,
} StmtKind;

/* On a KERNEL: how many of its blocks one processor is meant to hold. Attributes that are strings are notes. */
#define ATTR_RESIDENT_BLOCKS "tirc.resident_blocks"
/* On a KERNEL: the positions of those of its buffers that may be the same memory as another. */
#define ATTR_MAY_OVERLAP "tirc.may_overlap"

/* On a KERNEL: its loops have been unrolled as far as they should be. */
#define ATTR_KEEPS_LOOPS "tirc.keeps_loops"
/* On a KERNEL: how many neighbours along x form a cluster. The grid is a multiple of it. */
#define ATTR_CLUSTER_BLOCKS "tirc.cluster_blocks"
/* On a KERNEL whose threadIdx.x is the lane: the assembler must know that a warp agrees on threadIdx.y. */
#define ATTR_UNIFORM_WARPS "tirc.uniform_warps"

/* A kernel's argument that tells TMA where a tensor lies. Axes are innermost first, as in PlanTensorMap. */
typedef struct {
    Expr var; /* a pointer, within the kernel */
    Buffer buffer;
    bool is_written;
    int swizzle_bytes;
    Expr offset; /* this and the lists are in elements, and are for the host to compute */
    Exprs extents, pitches, box;
} KernelMap;
typedef VEC(KernelMap) KernelMaps;

struct StmtNode {
    StmtKind kind;
    Loc loc;
    int depth;
    Attrs attrs; /* FOR, ALLOC, BLOCK, TILE, KERNEL */
    Stmt body;   /* FOR, WHILE, IF, LET, ALLOC, BLOCK, TILE, KERNEL */
    union {
        Stmts seq;
        struct {
            LoopKind kind;
            Axis axis; /* of LOOP_BOUND */
            Expr var, min, extent;
        } loop;
        struct {
            Expr condition;
            Stmt otherwise; /* may be NULL */
        } branch;           /* IF, WHILE */
        struct {
            Expr var, value; /* a data variable if the value is_data */
            bool is_kept;    /* the simplifier does not inline it, and knows only what it was told of the variable */
        } let;
        Buffer alloc;
        struct {
            Buffer buffer;
            Exprs indices;
            Expr value;
        } store;
        Expr eval;
        struct {
            const char *name;
            BlockIters iters;
            Expr predicate; /* over what is around the block; never NULL */
            Stmt init;      /* may be NULL */
            /* As the source declared them, if it did. Lowering trusts only the accesses themselves. */
            bool has_regions;
            Regions reads, writes;
        } block;
        struct {
            TileOp op;
            Group group;
        } tile;
        /* Combines, in place, the values of all threads that differ only in `over`; each of them gets the result. */
        struct {
            const Reducer *reducer;
            Buffers values; /* local, of rank 0 */
            Exprs over;     /* variables of loops bound to threadIdx */
        } reduce;
        struct {
            RingStep step;
            int pending;       /* RING_WAIT: how many of the latest commits may still be in flight */
            Regions completed; /* RING_WAIT: what this thread has then finished writing */
        } ring;
        struct {
            const char *name;
            Buffers buffers; /* its arguments: these, */
            Exprs scalars;   /* then these variables, */
            KernelMaps maps; /* then these, which are of its buffers */
            Buffers shared;
            Expr shared_bytes;
        } kernel;
    };
};

/* Copies the node; without a loc it takes cx->here. Stores and conditions are type-checked, a scalar stored to a vector
 * is broadcast, sequences are flattened, and a loop's bounds are converted to its variable's type. */
Stmt make_stmt(Ctx *cx, struct StmtNode node);
Stmt with_body(Ctx *cx, Stmt s, Stmt body);

Stmt nothing(Ctx *cx);
bool is_nothing(Stmt s);
bool is_bound_loop(Stmt s);
bool is_grid_loop(Stmt s); /* bound to blockIdx */
bool is_barrier(Stmt s);
bool is_copy_or_mma(Stmt s);
/* NULL items are left out: SEQ(cx, a, b). */
Stmt seq_from(Ctx *cx, const Stmt *items, int count);
Stmt seq(Ctx *cx, Stmts items);
#define SEQ(cx, ...) seq_from(cx, (Stmt[]){__VA_ARGS__}, COUNT_OF(((Stmt[]){__VA_ARGS__})))
/* A sequence's statements, or the one statement. */
Stmts children_of(Ctx *cx, Stmt s);

/* From 0. */
Stmt for_loop(Ctx *cx, LoopKind kind, Expr var, Expr extent, Stmt body);
Stmt bound_loop(Ctx *cx, Axis axis, Expr var, Expr extent, Stmt body);
/* These two fold a constant condition. */
Stmt if_else(Ctx *cx, Expr condition, Stmt body, Stmt otherwise);
Stmt guarded(Ctx *cx, Expr condition, Stmt body);
Stmt let(Ctx *cx, Expr var, Expr value, Stmt body);
Stmt allocate(Ctx *cx, Buffer buffer, Stmt body);
Stmt store(Ctx *cx, Buffer buffer, Exprs indices, Expr value);
Stmt evaluate(Ctx *cx, Expr call);
Stmt tile(Ctx *cx, TileOp op, Group group, Stmt body);
Stmt barrier(Ctx *cx);

/* Exactly one is set. A T.handle that a T.match_buffer describes is that buffer. */
typedef struct {
    Buffer buffer;
    Expr var;
} Param;

typedef struct {
    const char *name;
    VEC(Param) params;
    Exprs symbols; /* the variables in the parameters' shapes and strides that are not parameters themselves */
    Attrs attrs;
    Stmt body; /* the root block is implied */
    Loc loc;
} Func;

/* On a function: the names of the buffer parameters that hold the same in every call. */
#define ATTR_CONSTANT_BUFFERS "tirc.constant_buffers"

/* Whether it binds a thread axis or is marked "tir.is_scheduled". */
bool is_scheduled(Ctx *cx, const Func *func);
