/* Where the host's arithmetic would differ from the chip's, or from one host to another. */
#include "sim/host/rewriter.h"
#include "sim/models/models.h"

#include <string.h>

enum { MAX_OPERANDS = 4 };

bool is_portable_intrinsic(const char *name)
{
    return is_of_family(name, "abs bitreverse bswap canonicalize ceil copysign cos ctlz ctpop cttz exp exp10 exp2 fabs "
                              "floor fma fmuladd fptosi.sat fptoui.sat frexp fshl fshr is.fpclass ldexp log log10 log2 "
                              "maximum maximumnum maxnum minimum minimumnum minnum nearbyint rint round roundeven sadd "
                              "scmp sin smax smin smul.with.overflow sqrt ssub trunc uadd ucmp umax umin "
                              "umul.with.overflow usub vector.reduce");
}

static LLVMTypeRef element_type(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetElementType(type) : type;
}

static LLVMTypeRef with_element(LLVMTypeRef type, LLVMTypeRef element)
{
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMVectorType(element, LLVMGetVectorSize(type)) : element;
}

/* A chip gives some value for x / 0 and for the least integer / -1, and x86 traps. Here both divide by 1. */
static void guard_division(Rewriter *rw, bool is_signed)
{
    LLVMBuilderRef builder = rw->builder;
    LLVMValueRef divisor = LLVMGetOperand(rw->current, 1);
    if (LLVMIsAConstantInt(divisor) && !LLVMIsNull(divisor) && divisor != LLVMConstAllOnes(LLVMTypeOf(divisor)))
        return;
    LLVMTypeRef type = LLVMTypeOf(divisor);
    LLVMValueRef zero = LLVMConstNull(type), ones = LLVMConstAllOnes(type);
    LLVMValueRef dividend = LLVMBuildFreeze(builder, LLVMGetOperand(rw->current, 0), "");
    divisor = LLVMBuildFreeze(builder, divisor, "");
    LLVMValueRef traps = LLVMBuildICmp(builder, LLVMIntEQ, divisor, zero, "");
    if (is_signed) {
        LLVMValueRef is_own_negative =
            LLVMBuildICmp(builder, LLVMIntEQ, dividend, LLVMBuildNeg(builder, dividend, ""), "");
        LLVMValueRef is_minus_one = LLVMBuildICmp(builder, LLVMIntEQ, divisor, ones, "");
        traps = LLVMBuildOr(builder, traps, LLVMBuildAnd(builder, is_own_negative, is_minus_one, ""), "");
    }
    LLVMSetOperand(rw->current, 0, dividend);
    LLVMSetOperand(rw->current, 1, LLVMBuildSelect(builder, traps, LLVMConstNeg(ones), divisor, ""));
}

static LLVMTypeRef product_type(const Rewriter *rw, LLVMTypeRef type)
{
    bool is_narrow = LLVMSizeOfTypeInBits(rw->layout, element_type(type)) < 32;
    return is_narrow ? with_element(type, LLVMFloatTypeInContext(rw->context)) : type;
}

/* 16-bit types go through a `wide` one, where their products are exact. */
static LLVMValueRef build_fused(Rewriter *rw, LLVMTypeRef wide, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c)
{
    LLVMTypeRef type = LLVMTypeOf(a);
    LLVMValueRef operands[] = {a, b, c};
    for (int i = 0; i < COUNT_OF(operands); i++)
        operands[i] = LLVMBuildFPCast(rw->builder, operands[i], wide, "");
    LLVMValueRef fma =
        LLVMGetIntrinsicDeclaration(rw->module, LLVMLookupIntrinsicID("llvm.fma", strlen("llvm.fma")), &wide, 1);
    LLVMValueRef result =
        LLVMBuildCall2(rw->builder, LLVMGlobalGetValueType(fma), fma, operands, COUNT_OF(operands), "");
    return LLVMBuildFPCast(rw->builder, result, type, "");
}

static bool may_contract(LLVMValueRef value)
{
    return LLVMGetFastMathFlags(value) & LLVMFastMathAllowContract;
}

static bool is_sum(LLVMValueRef value)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    return (opcode == LLVMFAdd || opcode == LLVMFSub) && may_contract(value);
}

/* Which operand of a sum is a product that the chip fuses with it, or -1. */
static int fused_operand(LLVMValueRef sum)
{
    for (int i = 0; is_sum(sum) && i < 2; i++) {
        LLVMValueRef product = LLVMGetOperand(sum, i);
        if (LLVMGetInstructionOpcode(product) == LLVMFMul && may_contract(product) &&
            !LLVMGetNextUse(LLVMGetFirstUse(product)))
            return i;
    }
    return -1;
}

static bool will_be_fused(LLVMValueRef product)
{
    LLVMUseRef use = LLVMGetFirstUse(product);
    int operand = use ? fused_operand(LLVMGetUser(use)) : -1;
    return operand >= 0 && LLVMGetOperand(LLVMGetUser(use), operand) == product;
}

/* The product stays, unused, for the back end to drop. */
static LLVMValueRef fuse_sum(Rewriter *rw, int at)
{
    LLVMValueRef product = LLVMGetOperand(rw->current, at), addend = LLVMGetOperand(rw->current, 1 - at);
    LLVMValueRef factor = LLVMGetOperand(product, 0);
    if (LLVMGetInstructionOpcode(rw->current) == LLVMFSub) {
        LLVMValueRef *subtracted = at == 1 ? &factor : &addend;
        *subtracted = LLVMBuildFNeg(rw->builder, *subtracted, "");
    }
    return build_fused(rw, product_type(rw, LLVMTypeOf(factor)), factor, LLVMGetOperand(product, 1), addend);
}

/* The host's back end must not use the liberties that the chip's was given, and the C API cannot clear a flag. */
static void rewrite_float_operation(Rewriter *rw, LLVMOpcode opcode)
{
    LLVMValueRef instruction = rw->current;
    int fused = fused_operand(instruction);
    if (fused >= 0)
        replace_current(rw, fuse_sum(rw, fused));
    else if (LLVMGetFastMathFlags(instruction) && !will_be_fused(instruction))
        replace_current(rw, LLVMBuildBinOp(rw->builder, opcode, LLVMGetOperand(instruction, 0),
                                           LLVMGetOperand(instruction, 1), ""));
}

static void rewrite_portable_call(Rewriter *rw)
{
    LLVMValueRef call = rw->current, callee = LLVMGetCalledValue(call), operands[MAX_OPERANDS] = {0};
    unsigned count = LLVMGetNumArgOperands(call);
    for (unsigned i = 0; i < count && i < MAX_OPERANDS; i++)
        operands[i] = LLVMGetOperand(call, i);
    const char *name = value_name(callee);
    LLVMTypeRef type = LLVMTypeOf(call);
    if (is_of_family(name, "canonicalize")) /* denormals are kept, and the back end aborts on some types */
        replace_current(rw, operands[0]);
    else if (is_of_family(name, "fmuladd"))
        replace_current(rw, build_fused(rw, product_type(rw, type), operands[0], operands[1], operands[2]));
    else if (is_of_family(name, "fma") && LLVMGetTypeKind(element_type(type)) == LLVMBFloatTypeKind)
        replace_current(rw, build_fused(rw, with_element(type, LLVMDoubleTypeInContext(rw->context)), operands[0],
                                        operands[1], operands[2]));
    else
        replace_current(rw, LLVMBuildCall2(rw->builder, LLVMGetCalledFunctionType(call), callee, operands, count, ""));
}

/* Where only the sign of a scalar bfloat16's bits is used, LLVM's x86 back end loses it, whatever type they have
 * become. Empty assembly uses them all. */
static void hide_bfloat16_bits(Rewriter *rw)
{
    LLVMValueRef value = LLVMGetOperand(rw->current, 0);
    if (LLVMGetTypeKind(LLVMTypeOf(value)) != LLVMBFloatTypeKind)
        return;
    const char *constraints = "=r,0";
    LLVMTypeRef type = LLVMInt16TypeInContext(rw->context), signature = LLVMFunctionType(type, &type, 1, false);
    LLVMValueRef identity = LLVMGetInlineAsm(signature, "", 0, constraints, strlen(constraints), false, false,
                                             LLVMInlineAsmDialectATT, false);
    LLVMValueRef bits = LLVMBuildBitCast(rw->builder, value, type, "");
    bits = LLVMBuildCall2(rw->builder, signature, identity, &bits, 1, "");
    replace_current(rw, LLVMBuildBitCast(rw->builder, bits, LLVMTypeOf(rw->current), ""));
}

void rewrite_arithmetic(Rewriter *rw)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(rw->current);
    switch (opcode) {
    case LLVMUDiv:
    case LLVMURem: guard_division(rw, false); break;
    case LLVMSDiv:
    case LLVMSRem: guard_division(rw, true); break;
    case LLVMFAdd:
    case LLVMFSub:
    case LLVMFMul:
    case LLVMFDiv: rewrite_float_operation(rw, opcode); break;
    case LLVMBitCast: hide_bfloat16_bits(rw); break;
    case LLVMCall: rewrite_portable_call(rw); break;
    default: break;
    }
}
