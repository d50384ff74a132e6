/* What the passes over one kernel share. Each takes the kernel's body and returns the new one.
 * In it all loops count from 0 in int64, and indices are int64. */
#pragma once

#include "base/plan.h"
#include "passes/buffers.h"
#include "passes/exprs.h"
#include "passes/stmts.h"

enum { MAX_LAG = 64 }; /* of a ring's stage */

/* On a block: a list of [written buffer, axis, factor, offset], each of which is a StrideHint. */
#define ATTR_STRIDE_HINTS "buffer_dim_align"
enum { MAX_STRIDE_FACTOR = 1 << 16 };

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

/* Whether a shift by so much is a product or a quotient in int64. */
bool is_host_shift(Expr amount);
/* Whether a launch plan's formulas can express it, given its variables. */
bool is_host_arithmetic(Expr e);
/* Whether it is such arithmetic on the function's sizes, the host's symbols and constants alone. */
bool is_size(const Kernel *k, Expr e);

/* The variables of the axes from `first` to `last` that have more than one value. */
Exprs axis_vars(const Kernel *k, Axis first, Axis last);
/* Fails if the extent is symbolic, saying that `user` needs a constant. */
int64_t constant_extent(const Kernel *k, Axis axis, const char *user);
/* The thread's number in its block, and how many there are. */
Expr thread_number(const Kernel *k, const char *user);
int64_t thread_count(const Kernel *k, const char *user);

/* A name that suits both assemblers, whatever the function is called. */
const char *entry_point_name(Ctx *cx, const char *function, const char *role);
Buffer flat_buffer(Kernel *k, Buffer buffer);
/* Whether a flat buffer was declared with strides. If so, not all that its extent spans is its own. */
bool is_view(const Kernel *k, Buffer flat);
void require_alignment(Kernel *k, Buffer buffer, int64_t bytes);
/* All that `other` requires. */
void require_alignments(Kernel *k, const Kernel *other);
