/* Turns a GPU kernel's LLVM function into a host function of type Entry. */
#pragma once

#include "sim/program.h"

#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/Target.h>

typedef VEC(LLVMValueRef) Values;

static inline bool is_pointer(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMPointerTypeKind;
}

typedef struct {
    Ctx *cx;
    Kernel *kernel;
    LLVMModuleRef module;
    LLVMContextRef context;
    LLVMBuilderRef builder;
    LLVMTargetDataRef layout; /* the chip's */
    LLVMTypeRef i8, i32, i64, pointer;

    LLVMValueRef thread;  /* the entry's first parameter */
    LLVMValueRef staging; /* where a value waits to be stored */
    Map roots;            /* arguments, local arrays and tables to their Root */
    Map *tables;          /* the module's constants to their Region */
    Map tickets;          /* what comes from a wgmma to its ticket */
    bool counts;
    LLVMValueRef current; /* the instruction being rewritten */
} Rewriter;

/* load.c */

/* Fails at the current instruction. The text follows the kernel's name. */
_Noreturn void refuse(const Rewriter *rw, const char *format, ...) PRINTF_LIKE(2, 3);
/* Fails if there is an error, and consumes it. */
void check_llvm(Ctx *cx, LLVMErrorRef error);
void run_passes(Ctx *cx, LLVMModuleRef module, const char *passes);
/* Deletes all else from a module whose kernels are rewritten. */
void keep_only(Ctx *cx, LLVMModuleRef module, const Kernel *kernels, int count);
const char *value_name(LLVMValueRef value);
Values list_instructions(Ctx *cx, LLVMValueRef function);
unsigned attribute_kind(const char *name);

/* rewrite.c */

/* Moves the function's body into a new one, named kernel->symbol. */
void rewrite_kernel(Rewriter *rw, LLVMValueRef function);
/* Makes it the current instruction, and builds before it. */
void visit(Rewriter *rw, LLVMValueRef instruction);
void replace_current(Rewriter *rw, LLVMValueRef value);
/* Calls helper(thread, description, more...), which gives a pointer or nothing. */
LLVMValueRef call_helper(Rewriter *rw, uintptr_t helper, const void *description, LLVMValueRef third,
                         LLVMValueRef fourth);
Site *new_site(Rewriter *rw, Model model);
/* The place of the current instruction's line among the kernel's counts. */
int current_counter(Rewriter *rw);
LLVMValueRef byte_at(Rewriter *rw, LLVMValueRef base, size_t offset);
LLVMValueRef load_bytes(Rewriter *rw, LLVMTypeRef type, LLVMValueRef from);
void store_bytes(Rewriter *rw, LLVMValueRef value, LLVMValueRef to);
LLVMValueRef address_bits(Rewriter *rw, LLVMValueRef pointer);

/* calls.c */

void rewrite_call(Rewriter *rw, Map *models);
LLVMValueRef load_result(Rewriter *rw, LLVMTypeRef type);
/* Those of the model's accesses that have no operand, from number `first`. */
void describe_other_accesses(Rewriter *rw, Site *site, int first);
/* Whether it only serves the rewriting of others, and goes once they are done. */
bool is_scaffolding(LLVMValueRef instruction);

/* regions.c */

/* Says that an argument is the region of its position. */
void add_argument_root(Rewriter *rw, LLVMValueRef argument, int position);
/* Gives the local arrays and constant tables addresses, and regions of the kernel's own. */
void add_own_roots(Rewriter *rw, LLVMValueRef function);
/* Once all accesses are described, puts the addresses in place of the roots. Kernels share the module's variables, so
 * those wait for the last. */
void replace_roots(Rewriter *rw, bool is_last_kernel);
/* Sets the space, region and line of the current instruction's access through the pointer, and lists the access.
 * With no pointer, it may be anywhere in its space. */
void locate_access(Rewriter *rw, LLVMValueRef pointer, Access *access);

/* arithmetic.c */

/* Makes the current instruction, whatever it is, compute what the chip would on any host, without a trap. */
void rewrite_arithmetic(Rewriter *rw);
/* Whether this is one of LLVM's own intrinsics that the host's back end compiles. */
bool is_portable_intrinsic(const char *name);

/* jit.c */

#define HOST_TRIPLE "x86_64-unknown-linux-gnu"
