/* The state of a translation, and shorthand over LLVM's builder.
 *
 * A bool is i1, and i8 in memory. float16, float32 and float64 are LLVM's; bfloat16 and float8 are held as integers. */
#pragma once

#include "base/target.h"
#include "ir/stmt.h"

#include <llvm-c/Core.h>

typedef struct Backend Backend;

enum { GLOBAL_SPACE = 1, SHARED_SPACE = 3, CLUSTER_SPACE = 7 };

/* The values of variables and of expressions that dominate the builder's position. */
typedef struct {
    Map values;
    Exprs pure, reading; /* in order of emission; those that read memory last for one statement */
} KnownValues;

typedef struct {
    Ctx *cx;
    const Target *target;
    const Backend *backend;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMValueRef shared_memory;
    bool calls_math_library;

    /* Of the current kernel */
    LLVMValueRef function;
    LLVMMetadataRef debug_scope;
    Expr counter;               /* of the innermost loop around here; may be NULL */
    bool keeps_loops;           /* see ATTR_KEEPS_LOOPS */
    Map places;                 /* where each buffer is */
    Buffers separate_registers; /* see find_separate_registers */
    KnownValues known;
} Emitter;

LLVMTypeRef llvm_type(Emitter *em, DType type);
LLVMTypeRef storage_type(Emitter *em, DType type);
LLVMValueRef to_storage(Emitter *em, DType type, LLVMValueRef value);
LLVMValueRef from_storage(Emitter *em, DType type, LLVMValueRef stored);
/* `element` itself if there is one lane. */
LLVMTypeRef vector_of(LLVMTypeRef element, int lanes);
LLVMTypeRef element_of(LLVMTypeRef type);
int lanes_of(LLVMTypeRef type);
/* Of integers, floats and their vectors; otherwise 0. */
int bits_of(LLVMTypeRef type);
/* `scalar`, or integers of so many bits, with as many lanes as `model`. */
LLVMTypeRef shaped_like(Emitter *em, Scalar scalar, LLVMValueRef model);
LLVMTypeRef integers_like(Emitter *em, int bits, LLVMValueRef model);

LLVMValueRef int32(Emitter *em, int value);
/* Constants of the type of `model`, in every lane. */
LLVMValueRef int_like(Emitter *em, LLVMValueRef model, int64_t value);
LLVMValueRef real_like(Emitter *em, LLVMValueRef model, double value);

LLVMValueRef build_op(Emitter *em, LLVMOpcode opcode, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef build_op_int(Emitter *em, LLVMOpcode opcode, LLVMValueRef a, int64_t b);
LLVMValueRef build_op_real(Emitter *em, LLVMOpcode opcode, LLVMValueRef a, double b);
LLVMValueRef compare_int(Emitter *em, LLVMIntPredicate predicate, LLVMValueRef a, int64_t b);
LLVMValueRef compare_real(Emitter *em, LLVMRealPredicate predicate, LLVMValueRef a, double b);
LLVMValueRef compare_floats(Emitter *em, LLVMRealPredicate predicate, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef build_select(Emitter *em, LLVMValueRef condition, LLVMValueRef if_true, LLVMValueRef if_false);
/* Limits a float's magnitude. A NaN stays. */
LLVMValueRef build_clamp(Emitter *em, LLVMValueRef value, double limit);
LLVMValueRef build_cast(Emitter *em, LLVMOpcode opcode, LLVMValueRef value, LLVMTypeRef type);
/* The bits of each lane, as an integer. */
LLVMValueRef build_bits(Emitter *em, LLVMValueRef value);

/* In these a scalar counts as a vector of one lane. */
LLVMValueRef build_splat(Emitter *em, LLVMValueRef scalar, int lanes);
LLVMValueRef build_lane(Emitter *em, LLVMValueRef vector, int lane);
LLVMValueRef build_vector(Emitter *em, const LLVMValueRef *scalars, int lanes);
LLVMValueRef build_slice(Emitter *em, LLVMValueRef vector, int first, int lanes);

/* `name` includes its overload suffixes. Fails if LLVM does not know it. */
LLVMValueRef declare_intrinsic(Emitter *em, const char *name);
LLVMValueRef build_call(Emitter *em, LLVMValueRef function, LLVMValueRef *arguments, int count);
/* One of LLVM's own intrinsics, such as llvm.fma, which is overloaded on the type of its first argument. */
LLVMValueRef call_overloaded(Emitter *em, const char *name, LLVMValueRef *arguments, int count);
#define ARGUMENTS(...) (LLVMValueRef[]){__VA_ARGS__}, COUNT_OF(((LLVMValueRef[]){__VA_ARGS__}))
/* Arguments are evaluated in no set order, so at most one of them should build instructions. */
#define CALL_INTRINSIC(em, name, ...) build_call(em, declare_intrinsic(em, name), ARGUMENTS(__VA_ARGS__))
#define CALL_OVERLOADED(em, name, ...) call_overloaded(em, name, ARGUMENTS(__VA_ARGS__))

LLVMAttributeRef enum_attribute(Emitter *em, const char *name, uint64_t value);
void add_kernel_attribute(Emitter *em, const char *key, const char *value);
void add_module_flag(Emitter *em, const char *key, int value);

LLVMBasicBlockRef new_basic_block(Emitter *em);
/* Goes on in `block`, which moves to the end of the function. */
void enter_block(Emitter *em, LLVMBasicBlockRef block);
/* What is built from now on is at the line of cx->here, and this column. */
void set_debug_column(Emitter *em, int column);
