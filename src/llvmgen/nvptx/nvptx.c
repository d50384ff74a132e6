#include "llvmgen/backend.h"
#include "llvmgen/nvptx/assembly.h"

#include <llvm-c/Target.h>
#include <string.h>

EMBED_FILE(nvptx_math, MATH_LIBRARY);

static void initialize(void)
{
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
}

/* Either bound makes ptxas keep to the registers that such a block can have. */
static void describe_kernel(Emitter *em, const int *block, Attrs attrs)
{
    int resident = (int)int_attr(em->cx, attrs, ATTR_RESIDENT_BLOCKS, 0);
    if (resident)
        add_kernel_attribute(em, "nvvm.minctasm", format_text(em->cx, "%d", resident));
    int cluster = (int)int_attr(em->cx, attrs, ATTR_CLUSTER_BLOCKS, 1);
    if (cluster > 1)
        add_kernel_attribute(em, "nvvm.cluster_dim", format_text(em->cx, "%d,1,1", cluster));
    if (block)
        add_kernel_attribute(em, "nvvm.reqntid", format_text(em->cx, "%d,%d,%d", block[0], block[1], block[2]));
    else
        add_kernel_attribute(em, "nvvm.maxntid", format_text(em->cx, "%d", em->target->max_threads));
}

static void barrier_of_block(Emitter *em)
{
    CALL_INTRINSIC(em, "llvm.nvvm.barrier.cta.sync.aligned.all", int32(em, 0));
}

static LLVMValueRef shuffle_word(Emitter *em, LLVMValueRef word, LLVMValueRef lane_bits, LLVMValueRef members)
{
    LLVMValueRef last_lane = int32(em, em->target->warp_lanes - 1);
    return CALL_INTRINSIC(em, "llvm.nvvm.shfl.sync.bfly.i32", members, word, lane_bits, last_lane);
}

/* ptxas takes the result for uniform. */
static LLVMValueRef from_first_lane(Emitter *em, LLVMValueRef word)
{
    LLVMValueRef last_lane = int32(em, em->target->warp_lanes - 1);
    return CALL_INTRINSIC(em, "llvm.nvvm.shfl.sync.idx.i32", int32(em, -1), word, int32(em, 0), last_lane);
}

static LLVMValueRef decode_float8_pair(Emitter *em, DType type, LLVMValueRef codes)
{
    const char *name = type.scalar == SCALAR_E4M3 ? "llvm.nvvm.e4m3x2.to.f16x2.rn" : "llvm.nvvm.e5m2x2.to.f16x2.rn";
    LLVMValueRef halves = CALL_INTRINSIC(em, name, build_cast(em, LLVMBitCast, codes, llvm_type(em, TYPE(U16))));
    return build_cast(em, LLVMFPExt, halves, shaped_like(em, SCALAR_F32, halves));
}

static LLVMValueRef encode_float8_pair(Emitter *em, DType type, LLVMValueRef values)
{
    const char *name = type.scalar == SCALAR_E4M3 ? "llvm.nvvm.ff.to.e4m3x2.rn" : "llvm.nvvm.ff.to.e5m2x2.rn";
    LLVMValueRef low = build_lane(em, values, 0), high = build_lane(em, values, 1);
    return build_cast(em, LLVMBitCast, CALL_INTRINSIC(em, name, high, low), integers_like(em, 8, values));
}

/* ptxas joins two bit operations only if they have one constant between them. */
static LLVMValueRef mask_and_flip(Emitter *em, LLVMValueRef word, uint32_t mask, uint32_t flipped)
{
    static const char constraints[] = "=r,r";
    const char *text = format_text(em->cx, "lop3.b32 $0, $1, %u, %u, %d;", mask, flipped, (0xf0 & 0xcc) ^ 0xaa);
    LLVMTypeRef type = LLVMTypeOf(word), signature = LLVMFunctionType(type, &type, 1, false);
    LLVMValueRef code = LLVMGetInlineAsm(signature, text, strlen(text), constraints, sizeof constraints - 1, false,
                                         false, LLVMInlineAsmDialectATT, false);
    LLVMValueRef call = LLVMBuildCall2(em->builder, signature, code, &word, 1, "");
    static const char *const promises[] = {"memory" /* none */, "nounwind", "willreturn"};
    for (int i = 0; i < COUNT_OF(promises); i++)
        LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, enum_attribute(em, promises[i], 0));
    return call;
}

const Backend nvptx_backend = {
    .triple = "nvptx64-nvidia-cuda",
    .initialize = initialize,
    .codegen_passes = "function(infer-alignment,slp-vectorizer)",
    .math_library = nvptx_math,
    .math_library_end = nvptx_math_end,
    .kernel_convention = LLVMPTXKernelCallConv,
    .axis_registers = {"llvm.nvvm.read.ptx.sreg.ctaid.x", "llvm.nvvm.read.ptx.sreg.ctaid.y",
                       "llvm.nvvm.read.ptx.sreg.ctaid.z", "llvm.nvvm.read.ptx.sreg.tid.x",
                       "llvm.nvvm.read.ptx.sreg.tid.y", "llvm.nvvm.read.ptx.sreg.tid.z"},
    .exp2 = "llvm.nvvm.ex2.approx.ftz.f32",
    .reciprocal = "llvm.nvvm.rcp.approx.ftz.f",
    .describe_kernel = describe_kernel,
    .barrier = barrier_of_block,
    .shuffle_xor = shuffle_word,
    .decode_float8_pair = decode_float8_pair,
    .encode_float8_pair = encode_float8_pair,
    .from_first_lane = from_first_lane,
    .emit_own = emit_ptx_operation,
    .mask_and_flip = mask_and_flip,
};
