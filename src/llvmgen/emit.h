/* The translation of thread form, file by file. */
#pragma once

#include "llvmgen/backend.h"

/* kernel.c */
void emit_kernels(Emitter *em, Stmts kernels);

/* stmt.c */
void emit_stmt(Emitter *em, Stmt s);

/* expr.c */
LLVMValueRef emit_expr(Emitter *em, Expr e);
void bind_var(Emitter *em, Expr var, LLVMValueRef value);
/* A mark is taken on entering a branch or a variable's scope, to forget on leaving what no longer holds. */
typedef struct {
    int pure, reading;
} KnownMark;
KnownMark mark_known(const Emitter *em);
void forget_values_since(Emitter *em, KnownMark mark);
void forget_var(Emitter *em, KnownMark mark, Expr var);
void forget_reads(Emitter *em);

/* memory.c */
/* `number` counts from 1 over the kernel's arguments and then its shared buffers. It is 0 for a local buffer. */
void place_buffer(Emitter *em, Buffer buffer, LLVMValueRef base, int number);
/* Machine operations take some local buffers by address, and use each word as a register of its own. All other
 * accesses to those then go by words too, so that LLVM never joins them in a vector. */
void find_separate_registers(Emitter *em, Stmt body);
void place_local(Emitter *em, Buffer buffer);
int buffer_number(Emitter *em, Buffer buffer);
LLVMValueRef emit_address(Emitter *em, Expr e);
LLVMValueRef word_address(Emitter *em, LLVMValueRef first, int word);
LLVMValueRef emit_load(Emitter *em, Expr e);
void emit_store(Emitter *em, Stmt s);
/* Whether the load is harmless where the program would not make it. */
bool is_safe_load(Expr e);

/* arithmetic.c: the operations that are not TAKES_SPECIAL */
LLVMValueRef build_operation(Emitter *em, Expr e, LLVMValueRef *operands);
/* 0 if the divisor is not a constant. */
int64_t constant_divisor(Expr division);

/* convert.c */
LLVMValueRef build_conversion(Emitter *em, DType to, DType from, LLVMValueRef value);
LLVMValueRef saturate_to_integer(Emitter *em, LLVMTypeRef type, bool has_sign, LLVMValueRef wide);
/* Between a float type and float32. float64 stays as it is. */
LLVMValueRef widen_float(Emitter *em, DType type, LLVMValueRef value);
LLVMValueRef narrow_float(Emitter *em, DType type, LLVMValueRef wide);
/* For a value that the type holds exactly. */
LLVMValueRef narrow_exact_float(Emitter *em, DType type, LLVMValueRef wide);

/* math.c: on float32 or float64 */
LLVMValueRef build_math(Emitter *em, Op op, const LLVMValueRef *operands);

/* libclc.c */
/* Calls libclc's function of that OpenCL name on one or two scalars, float32 or float64. */
LLVMValueRef call_math_library(Emitter *em, const char *name, LLVMValueRef *arguments, int count);
void link_math_library(Emitter *em);

/* machine.c */
LLVMValueRef emit_machine(Emitter *em, Expr e);
LLVMValueRef build_shuffle_xor(Emitter *em, DType type, const LLVMValueRef *operands);
