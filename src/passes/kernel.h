/* What the passes over one kernel share. Each takes the kernel's body and returns the new one.
 * In it all loops count from 0 in int64, and indices are int64. */
#pragma once

#include "base/plan.h"
#include "ir/arith/arith.h"
#include "ir/walk.h"

enum {
    MAX_LAG = 64,          /* of a ring's stage */
    WMMA_PITCH_BYTES = 16, /* NVIDIA's wmma takes rows that are a multiple of this apart */
};

/* Raise the stride of `axis` until stride % factor == offset. */
typedef struct {
    Buffer buffer;
    int axis;
    int64_t factor, offset;
} StrideHint;

/* What a kernel's vector accesses take for granted. */
typedef enum {
    TRUST_POINTERS, /* that parameters are aligned */
    TRUST_WISHES,   /* also that symbolic sizes are the multiples that it wishes for */
    TRUST_NOTHING,
} Trust;

/* A symbol that the runtime supplies. */
typedef struct {
    Expr var;
    SymbolKind kind;
    Buffer param; /* flat */
} HostSymbol;
typedef VEC(HostSymbol) HostSymbols;

/* On the ALLOC of a workspace that stands in for a parameter: that one's address, and when they are the same. */
#define ATTR_STANDS_FOR "tirc.stands_for"
#define ATTR_IS_PARAM "tirc.is_param"
/* On the ALLOC of a workspace that holds the same in every call, and on the KERNELs that fill it. */
#define ATTR_LASTING "tirc.lasting"

typedef struct {
    Ctx *cx;
    const Target *target;
    Analyzer *an; /* knows the function's sizes, and the ranges of the axes once they are bound */
    const char *name;
    Loc loc;

    Attrs attrs;            /* of the finished KERNEL */
    bool fits_one_grid;     /* no call is meant to need more blocks along x than one launch can have */
    bool needs_whole_warps; /* threadIdx.x is the lane */
    VEC(StrideHint) stride_hints;
    Buffers double_buffered;

    /* After bind_threads the body is inside one loop an axis. An axis of extent 1 has the index 0. */
    Expr index[AXIS_COUNT], extent[AXIS_COUNT];
    Expr shared_bytes;
    KernelMaps maps;
    bool lacks_shared_memory;
    bool ignores_double_buffering;
    Trust trust;
    Map wished_divisors; /* size -> what it must be a multiple of for every vector access to be whole */

    /* Common to the function's kernels. */
    Exprs sizes;    /* its symbols, then its scalar parameters */
    Buffers params; /* flat */
    HostSymbols *host_symbols;
    Map *flat_buffers; /* buffer -> the same with one dimension */
    Map *alignments;   /* flat buffer -> the bytes that its address must be a multiple of, as an Expr */
} Kernel;

/* A rewriter that keeps the analyzer's facts up to date. Embed it first. */
typedef struct {
    Rewriter rw;
    Kernel *kernel;
} KernelRewriter;

static inline Kernel *kernel_of(Rewriter *rw)
{
    return ((KernelRewriter *)rw)->kernel;
}

/* rewrite_children, with each child rewritten under the facts that hold there. */
Stmt descend(Rewriter *rw, Stmt s);
/* Runs a pass that needs no state of its own. */
Stmt rewrite_with(Kernel *k, Stmt body, Stmt (*hook)(Rewriter *rw, Stmt s));

/* Whether a launch plan's formulas can express it, given its variables. */
bool is_host_arithmetic(Expr e);
/* Whether it is such arithmetic on the function's sizes, the host's symbols and constants alone. */
bool is_size(const Kernel *k, Expr e);
bool any_uses(Exprs list, Expr var);
Exprs simplify_all(Ctx *cx, Analyzer *an, Exprs list);
bool is_block_axis(Axis axis);
bool is_thread_axis(Axis axis);

bool is_tile(Stmt s, TileOp op);
/* A copy or mma that a warp does together. */
bool is_warp_op(Stmt s);

/* The variables of the axes from `first` to `last` that have more than one value. */
Exprs axis_vars(const Kernel *k, Axis first, Axis last);
/* Fails if the extent is symbolic, saying that `user` needs a constant. */
int64_t constant_extent(const Kernel *k, Axis axis, const char *user);
/* The thread's number in its block, and how many there are. */
Expr thread_number(const Kernel *k, const char *user);
int64_t thread_count(const Kernel *k, const char *user);

/* A name that suits both assemblers, whatever the function is called. */
const char *entry_point_name(Ctx *cx, const char *function, const char *role);
Expr new_index(Ctx *cx, const char *name);
Buffer scratch_buffer(Ctx *cx, const char *name, DType type, Scope scope, Exprs shape);
/* `copies` of the buffer along a new first dimension, each as aligned as the first. */
Buffer replicated_buffer(Ctx *cx, Buffer buffer, int64_t copies);
/* The same in global memory, for a count that is arithmetic on sizes. */
Buffer expanded_buffer(Ctx *cx, Buffer buffer, Expr copies);
/* Points the accesses of `from` at copy `index` of `to`. */
Stmt select_copy(Ctx *cx, Stmt s, Buffer from, Buffer to, Expr index);
/* The elements from its first to its last. */
Expr buffer_span(Ctx *cx, Buffer buffer);
/* Of a load from a flat buffer: the index and the address of its first element. */
Expr element_index(Expr element);
Expr element_address(Ctx *cx, Expr element);
/* Stores to the element that a load names, converting the value. */
Stmt assign_element(Ctx *cx, Expr element, Expr value);
Stmt assign_elements(Ctx *cx, Exprs elements, Exprs values);
Stmt allocate_all(Ctx *cx, Buffers buffers, Stmt body);
/* Those that it reads or writes. */
Buffers buffers_of(Ctx *cx, Stmt s);
/* A block without iterators. */
Stmt named_block(Ctx *cx, const char *name, Attrs attrs, Stmt body);
Buffers allocated_in(Ctx *cx, Stmt s);
/* `buffers` maps old ones to new ones of the same rank and type. */
Stmt replace_buffers(Ctx *cx, Stmt s, const Map *buffers);
Buffer flat_buffer(Kernel *k, Buffer buffer);
/* Whether a flat buffer was declared with strides. If so, not all that its extent spans is its own. */
bool is_view(const Kernel *k, Buffer flat);
void require_alignment(Kernel *k, Buffer buffer, int64_t bytes);

/* An annotation's list of integers. Fails at cx->here on anything else. */
typedef VEC(int64_t) Integers;
Integers integer_list(Ctx *cx, const AttrValue *value, const char *key);
AttrValue integer_list_attr(Ctx *cx, const int64_t *items, int count);
