#include "base/integer.h"
#include "llvmgen/amdgpu/link.h"
#include "llvmgen/backend.h"

#include <llvm-c/Target.h>
#include <string.h>

EMBED_FILE(amdgpu_math, MATH_LIBRARY);

static void initialize(void)
{
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
}

/* LLVM's default, version 6, needs ROCm 6.3. */
static void describe_module(Emitter *em)
{
    add_module_flag(em, "amdhsa_code_object_version", 500);
}

static void describe_kernel(Emitter *em, const int *block, Attrs attrs)
{
    int most = block ? block[0] * block[1] * block[2] : em->target->max_threads;
    add_kernel_attribute(em, "amdgpu-flat-work-group-size", format_text(em->cx, "%d,%d", block ? most : 1, most));
    add_kernel_attribute(em, "uniform-work-group-size", "true");
    if (!block)
        return;
    /* The attribute counts the waves on one SIMD. A CU has four of 64 lanes, or two of 32. */
    int64_t waves = int_attr(em->cx, attrs, ATTR_RESIDENT_BLOCKS, 0) * ceil_div(most, em->target->warp_lanes);
    if (waves)
        add_kernel_attribute(em, "amdgpu-waves-per-eu",
                             format_text(em->cx, "%d", (int)ceil_div(waves, em->target->warp_lanes / 16)));
    LLVMMetadataRef sizes[3];
    for (int i = 0; i < 3; i++)
        sizes[i] = LLVMValueAsMetadata(int32(em, block[i]));
    static const char kind[] = "reqd_work_group_size";
    LLVMGlobalSetMetadata(em->function, LLVMGetMDKindIDInContext(em->context, kind, sizeof kind - 1),
                          LLVMMDNodeInContext2(em->context, sizes, 3));
}

/* s_barrier alone does not wait for memory. */
static void barrier_of_block(Emitter *em)
{
    unsigned scope = LLVMGetSyncScopeID(em->context, "workgroup", strlen("workgroup"));
    LLVMBuildFenceSyncScope(em->builder, LLVMAtomicOrderingRelease, scope, "");
    build_call(em, declare_intrinsic(em, "llvm.amdgcn.s.barrier"), NULL, 0);
    LLVMBuildFenceSyncScope(em->builder, LLVMAtomicOrderingAcquire, scope, "");
}

static LLVMValueRef shuffle_word(Emitter *em, LLVMValueRef word, LLVMValueRef lane_bits, LLVMValueRef members)
{
    (void)members;
    LLVMValueRef all = int32(em, -1);
    LLVMValueRef lane = CALL_INTRINSIC(em, "llvm.amdgcn.mbcnt.lo", all, int32(em, 0));
    if (em->target->warp_lanes > 32)
        lane = CALL_INTRINSIC(em, "llvm.amdgcn.mbcnt.hi", all, lane);
    LLVMValueRef source_byte = build_op_int(em, LLVMShl, build_op(em, LLVMXor, lane, lane_bits), 2);
    return CALL_INTRINSIC(em, "llvm.amdgcn.ds.bpermute", source_byte, word);
}

static const char *float8_name(DType type)
{
    return mantissa_bits(type) == 3 ? "fp8" : "bf8";
}

static LLVMValueRef low_half(Emitter *em)
{
    return LLVMConstNull(llvm_type(em, TYPE(BOOL)));
}

static LLVMValueRef decode_float8_pair(Emitter *em, DType type, LLVMValueRef codes)
{
    LLVMValueRef pair = build_cast(em, LLVMBitCast, codes, llvm_type(em, TYPE(U16)));
    LLVMValueRef word = build_cast(em, LLVMZExt, pair, llvm_type(em, TYPE(U32)));
    return CALL_INTRINSIC(em, format_text(em->cx, "llvm.amdgcn.cvt.pk.f32.%s", float8_name(type)), word, low_half(em));
}

/* The instruction does not saturate. */
static LLVMValueRef encode_float8_pair(Emitter *em, DType type, LLVMValueRef values)
{
    LLVMValueRef clamped = build_clamp(em, values, float_max(type));
    LLVMValueRef low = build_lane(em, clamped, 0), high = build_lane(em, clamped, 1);
    const char *name = format_text(em->cx, "llvm.amdgcn.cvt.pk.%s.f32", float8_name(type));
    LLVMValueRef word = CALL_INTRINSIC(em, name, low, high, int32(em, 0), low_half(em));
    LLVMValueRef pair = build_cast(em, LLVMTrunc, word, llvm_type(em, TYPE(U16)));
    return build_cast(em, LLVMBitCast, pair, integers_like(em, 8, values));
}

/* Before RDNA an instruction takes one constant at most. Counting no lanes puts the other into a vector register. */
static LLVMValueRef mask_and_flip(Emitter *em, LLVMValueRef word, uint32_t mask, uint32_t flipped)
{
    LLVMValueRef masked = build_op_int(em, LLVMAnd, word, mask);
    if (em->target->warp_lanes < 64 || mask & flipped)
        return build_op_int(em, LLVMXor, masked, flipped);
    return build_op(em, LLVMOr, masked,
                    CALL_INTRINSIC(em, "llvm.amdgcn.mbcnt.lo", int32(em, 0), int32(em, (int32_t)flipped)));
}

const Backend amdgpu_backend = {
    .triple = "amdgcn-amd-amdhsa",
    .initialize = initialize,
    /* The last finds the implicit arguments and registers that a kernel can do without. */
    .codegen_passes = "function(infer-alignment,slp-vectorizer),amdgpu-attributor",
    .math_library = amdgpu_math,
    .math_library_end = amdgpu_math_end,
    .kernel_convention = LLVMAMDGPUKERNELCallConv,
    .axis_registers = {"llvm.amdgcn.workgroup.id.x", "llvm.amdgcn.workgroup.id.y", "llvm.amdgcn.workgroup.id.z",
                       "llvm.amdgcn.workitem.id.x", "llvm.amdgcn.workitem.id.y", "llvm.amdgcn.workitem.id.z"},
    .exp2 = "llvm.amdgcn.exp2.f32",
    .reciprocal = "llvm.amdgcn.rcp.f32",
    .describe_module = describe_module,
    .describe_kernel = describe_kernel,
    .barrier = barrier_of_block,
    .shuffle_xor = shuffle_word,
    .decode_float8_pair = decode_float8_pair,
    .encode_float8_pair = encode_float8_pair,
    .mask_and_flip = mask_and_flip,
    .link = link_code_object,
};
