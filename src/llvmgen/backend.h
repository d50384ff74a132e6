/* What differs between the vendors. */
#pragma once

#include "llvmgen/build.h"

struct Backend {
    const char *triple;
    void (*initialize)(void);
    /* These go with the code generator. They may merge accesses, which the simulator wants to see one by one. */
    const char *codegen_passes;
    const char *math_library, *math_library_end;

    LLVMCallConv kernel_convention;

    /* The names of intrinsics. The last two approximate on float32, and may flush denormals. */
    const char *axis_registers[AXIS_THREAD_Z + 1];
    const char *exp2, *reciprocal;

    void (*describe_module)(Emitter *em); /* may be NULL */
    /* `block` has the threads along x, y and z, or is NULL if they are not known before the launch. */
    void (*describe_kernel)(Emitter *em, const int *block, Attrs attrs);
    void (*barrier)(Emitter *em);
    /* All three operands are i32. */
    LLVMValueRef (*shuffle_xor)(Emitter *em, LLVMValueRef word, LLVMValueRef lane_bits, LLVMValueRef members);
    /* Between <2 x i8> and <2 x float>, for a float8 type that the target converts. Encoding saturates. */
    LLVMValueRef (*decode_float8_pair)(Emitter *em, DType type, LLVMValueRef codes);
    LLVMValueRef (*encode_float8_pair)(Emitter *em, DType type, LLVMValueRef values);
    /* These two may be NULL. The first gives an i32 as lane 0 has it. The second emits a machine operation that is the
     * back end's own, and gives NULL for any other. */
    LLVMValueRef (*from_first_lane)(Emitter *em, LLVMValueRef word);
    LLVMValueRef (*emit_own)(Emitter *em, Expr e);
    /* (word & mask) ^ flipped, in one instruction where the chip can. */
    LLVMValueRef (*mask_and_flip)(Emitter *em, LLVMValueRef word, uint32_t mask, uint32_t flipped);
    /* Makes LLVM's object file loadable. NULL if the driver takes assembly. */
    Bytes (*link)(Ctx *cx, Bytes object);
};

extern const Backend nvptx_backend, amdgpu_backend;

/* Defines `name` and `name_end` around the bytes of a file. */
// NOLINTBEGIN(bugprone-macro-parentheses): name is a declarator
#define EMBED_FILE(name, path)                                                                                 \
    __asm__(".pushsection .rodata\n.balign 4\n" #name ":\n.incbin \"" path "\"\n" #name "_end:\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden"))), name##_end[] __attribute__((visibility("hidden")))
// NOLINTEND(bugprone-macro-parentheses)
