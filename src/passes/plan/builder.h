/* Builds one of the planner's kernels. A family writes what each thread does, barriers included, over flat buffers and
 * in int64 indices. Its loops are serial or LOOP_UNROLLED, and its vectors are legal as they stand. */
#pragma once

#include "passes/plan/planner.h"

enum {
    LINE_BYTES = 128,  /* of the caches; also all banks of shared memory once */
    SECTOR_BYTES = 32, /* the least that comes from device memory */
};

typedef struct {
    Kernel k; /* with an analyzer of its own */
    Planner *planner;
    Buffers buffers;    /* its registers and shared memory */
    int64_t shared_top; /* where the next shared buffer goes; lower it to reuse memory */
    Stmts prelude;
    Iters ranges; /* of what bind_index has made */
    Attrs attrs;
    bool has_guard;
} Builder;

/* `given` is a condition on sizes that the caller will guard it with. `role` goes into its name. */
Builder *start_kernel(Planner *p, const char *role, Expr given, Trust trust);
/* The index along a block or thread axis, whose extent is arithmetic on sizes; a thread axis's is constant. A call that
 * needs more blocks along x than the chip allows (2^31, or 2^32 threads on AMD) is refused, so a kernel that does
 * little in each thread must loop. */
Expr launch_along(Builder *b, Axis axis, Expr extent);
/* A variable for index arithmetic on the sizes and the thread's position, computed once at the kernel's start. It keeps
 * expressions small, and the analyzer knows only its bounds and divisor. */
Expr name_index(Builder *b, const char *name, Expr value);
/* The same for a value that the caller knows to be below `extent`, and not negative. */
Expr bind_index(Builder *b, const char *name, Expr value, Expr extent);
/* Binds the variables that were named since `prelude` had so many, around this body instead of at the start. */
Stmt with_names_since(Builder *b, int count, Stmt body);
Buffer new_registers(Builder *b, const char *name, DType type, int64_t count);
/* The load of a buffer of one. */
Expr new_register(Builder *b, const char *name, DType type);
Buffer new_shared(Builder *b, const char *name, DType type, int64_t count, int alignment);
/* `lanes` elements of a flat buffer, as one load. */
Expr vector_at(Ctx *cx, Buffer buffer, Expr first, int lanes);
/* The same at a constant index. */
Expr vector_from(Ctx *cx, Buffer buffer, int64_t first, int lanes);

/* For `tirc explain`. */
void add_note(Builder *b, const char *key, const char *format, ...) PRINTF_LIKE(3, 4);
/* An attribute of the KERNEL. */
void set_kernel_number(Builder *b, const char *key, int value);
/* Tells the back end to keep to the registers that so many blocks on one processor leave. */
void want_resident_blocks(Builder *b, int blocks);
/* Tells LLVM not to unroll the serial loops. */
void keep_loops(Builder *b);

/* Keeps LLVM's scheduler from moving anything across. It would sink a load to its use, to save registers. */
Stmt keep_order(const Kernel *k);

/* What the kernel has trusted so far of sizes and pointers, as a condition for the host. The caller guards the kernel
 * with it, and launches another otherwise. Without this call, a misaligned parameter is copied by the runtime. */
Expr take_assumptions(Builder *b);
/* The same for sizes alone. */
Expr take_size_assumptions(Builder *b);
/* The finished KERNEL. */
Stmt close_kernel(Builder *b, Stmt body);

/* Variables for the host and its kernels: see SymbolKind. `param` is flat. */
Expr misalignment_of(Planner *p, Buffer param);
Expr processor_count(Planner *p);
/* Allocates the workspace, which is the flat parameter itself in the calls for which `is_param` holds. */
Stmt allocate_stand_in(Ctx *cx, Buffer workspace, Buffer param, Expr is_param, Stmt body);
