/* The operations of ir/value.h, on scalars and vectors. */
#include "base/integer.h"
#include "llvmgen/emit.h"

#include <math.h>

static LLVMValueRef build_ring_op(Emitter *em, Expr e, LLVMOpcode opcode, LLVMValueRef a, LLVMValueRef b)
{
    LLVMValueRef result = build_op(em, opcode, a, b);
    if (is_signed(e->type) && !e->is_data && LLVMIsAInstruction(result))
        LLVMSetNSW(result, true);
    return result;
}

/* `known_divisor` is 0 if it is not a constant. */
static LLVMValueRef build_signed_division(Emitter *em, Expr e, LLVMValueRef a, LLVMValueRef b, int64_t known_divisor)
{
    bool wants_quotient = e->op == OP_FLOORDIV || e->op == OP_TRUNCDIV;
    bool floors = e->op == OP_FLOORDIV || e->op == OP_FLOORMOD;
    if (floors && is_power_of_two(known_divisor))
        return wants_quotient ? build_op_int(em, LLVMAShr, a, __builtin_ctzll((uint64_t)known_divisor))
                              : build_op_int(em, LLVMAnd, a, known_divisor - 1);
    if (e->is_data && known_divisor <= 0) {
        /* The least integer over -1 wraps, where LLVM's division is undefined. */
        LLVMValueRef negates = compare_int(em, LLVMIntEQ, b, -1);
        a = build_select(em, negates, LLVMBuildNeg(em->builder, a, ""), a);
        b = build_select(em, negates, int_like(em, b, 1), b);
    }
    LLVMValueRef quotient = build_op(em, LLVMSDiv, a, b);
    LLVMValueRef rest = build_op(em, LLVMSub, a, build_op(em, LLVMMul, quotient, b));
    if (!floors)
        return wants_quotient ? quotient : rest;
    LLVMValueRef rounded_up = compare_int(em, LLVMIntSLT, known_divisor > 0 ? rest : build_op(em, LLVMXor, rest, b), 0);
    if (known_divisor <= 0)
        rounded_up = build_op(em, LLVMAnd, rounded_up, compare_int(em, LLVMIntNE, rest, 0));
    if (wants_quotient)
        return build_op(em, LLVMAdd, quotient, build_cast(em, LLVMSExt, rounded_up, LLVMTypeOf(a)));
    return build_select(em, rounded_up, build_op(em, LLVMAdd, rest, b), rest);
}

static LLVMValueRef build_division(Emitter *em, Expr e, LLVMValueRef a, LLVMValueRef b)
{
    if (is_signed(e->type))
        return build_signed_division(em, e, a, b, constant_divisor(e));
    return build_op(em, e->op == OP_FLOORDIV || e->op == OP_TRUNCDIV ? LLVMUDiv : LLVMURem, a, b);
}

int64_t constant_divisor(Expr division)
{
    Expr divisor = division->args[1]->op == OP_BROADCAST ? division->args[1]->args[0] : division->args[1];
    return is_int(divisor) ? divisor->integer : 0;
}

static LLVMValueRef build_integer_operation(Emitter *em, Expr e, LLVMValueRef a, LLVMValueRef b)
{
    bool has_sign = is_signed(e->args[0]->type);
    LLVMValueRef never_poison = LLVMConstNull(llvm_type(em, TYPE(BOOL)));
    switch (e->op) {
    case OP_ADD: return build_ring_op(em, e, LLVMAdd, a, b);
    case OP_SUB: return build_ring_op(em, e, LLVMSub, a, b);
    case OP_MUL: return build_ring_op(em, e, LLVMMul, a, b);
    case OP_MIN: return CALL_OVERLOADED(em, has_sign ? "llvm.smin" : "llvm.umin", a, b);
    case OP_MAX: return CALL_OVERLOADED(em, has_sign ? "llvm.smax" : "llvm.umax", a, b);
    case OP_EQ: return LLVMBuildICmp(em->builder, LLVMIntEQ, a, b, "");
    case OP_NE: return LLVMBuildICmp(em->builder, LLVMIntNE, a, b, "");
    case OP_LT: return LLVMBuildICmp(em->builder, has_sign ? LLVMIntSLT : LLVMIntULT, a, b, "");
    case OP_LE: return LLVMBuildICmp(em->builder, has_sign ? LLVMIntSLE : LLVMIntULE, a, b, "");
    case OP_BIT_AND: return build_op(em, LLVMAnd, a, b);
    case OP_BIT_OR: return build_op(em, LLVMOr, a, b);
    case OP_BIT_XOR: return build_op(em, LLVMXor, a, b);
    case OP_NOT:
    case OP_BIT_NOT: return LLVMBuildNot(em->builder, a, "");
    case OP_SHL: return build_op(em, LLVMShl, a, b);
    case OP_SHR: return build_op(em, has_sign ? LLVMAShr : LLVMLShr, a, b);
    case OP_POPCOUNT: return CALL_OVERLOADED(em, "llvm.ctpop", a);
    case OP_CLZ: return CALL_OVERLOADED(em, "llvm.ctlz", a, never_poison);
    case OP_ABS: return has_sign ? CALL_OVERLOADED(em, "llvm.abs", a, never_poison) : a;
    default: return build_division(em, e, a, b);
    }
}

static LLVMValueRef build_fusable(Emitter *em, LLVMOpcode opcode, LLVMValueRef a, LLVMValueRef b)
{
    LLVMValueRef result = build_op(em, opcode, a, b);
    if (LLVMIsAInstruction(result))
        LLVMSetFastMathFlags(result, LLVMFastMathAllowContract);
    return result;
}

/* Those that both vendors have for float16 too. NULL for the others. */
static LLVMValueRef build_basic_float_operation(Emitter *em, Op op, LLVMValueRef *operands)
{
    LLVMValueRef a = operands[0], b = operands[1];
    switch (op) {
    case OP_ADD: return build_fusable(em, LLVMFAdd, a, b);
    case OP_SUB: return build_fusable(em, LLVMFSub, a, b);
    case OP_MUL: return build_fusable(em, LLVMFMul, a, b);
    case OP_FMA: return call_overloaded(em, "llvm.fma", operands, 3);
    case OP_MIN: return build_select(em, compare_floats(em, LLVMRealOLT, a, b), a, b);
    case OP_MAX: return build_select(em, compare_floats(em, LLVMRealOGT, a, b), a, b);
    case OP_ABS: return CALL_OVERLOADED(em, "llvm.fabs", a);
    case OP_COPYSIGN: return CALL_OVERLOADED(em, "llvm.copysign", a, b);
    case OP_EQ: return compare_floats(em, LLVMRealOEQ, a, b);
    case OP_NE: return compare_floats(em, LLVMRealONE, a, b);
    case OP_LT: return compare_floats(em, LLVMRealOLT, a, b);
    case OP_LE: return compare_floats(em, LLVMRealOLE, a, b);
    case OP_ISNAN: return compare_floats(em, LLVMRealUNO, a, a);
    case OP_ISINF: return compare_real(em, LLVMRealOEQ, CALL_OVERLOADED(em, "llvm.fabs", a), INFINITY);
    case OP_ISFINITE: return compare_real(em, LLVMRealONE, CALL_OVERLOADED(em, "llvm.fabs", a), INFINITY);
    default: return NULL;
    }
}

/* `stored` is `from` before it was widened. The result is wide too. */
static LLVMValueRef build_next_after(Emitter *em, DType type, LLVMValueRef stored, LLVMValueRef from,
                                     LLVMValueRef toward)
{
    LLVMValueRef sign = build_select(em, compare_real(em, LLVMRealOEQ, from, 0), toward, from);
    LLVMValueRef rises = compare_floats(em, LLVMRealOLT, from, toward);
    LLVMValueRef shrinks = build_op(em, LLVMXor, rises, compare_real(em, LLVMRealOGT, sign, 0));
    LLVMValueRef code = build_op_int(em, LLVMAnd, build_bits(em, stored), INT64_MAX >> (64 - 8 * element_bytes(type)));
    LLVMValueRef step = build_select(em, shrinks, int_like(em, code, -1), int_like(em, code, 1));
    LLVMValueRef next_code = build_cast(em, LLVMBitCast, build_op(em, LLVMAdd, code, step), LLVMTypeOf(stored));
    LLVMValueRef next = widen_float(em, type, next_code);
    /* Most float8 types have a NaN past their largest value. */
    next = build_select(em, compare_floats(em, LLVMRealUNO, next, next), real_like(em, next, INFINITY), next);
    next = CALL_OVERLOADED(em, "llvm.copysign", next, sign);
    next = build_select(em, compare_floats(em, LLVMRealOEQ, from, toward), toward, next);
    return build_select(em, compare_floats(em, LLVMRealUNO, from, toward), real_like(em, next, NAN), next);
}

/* Rounding twice, through float32, gives the same bits for these. */
static LLVMValueRef build_bfloat16_pairs(Emitter *em, Expr e, LLVMValueRef *operands)
{
    LLVMTypeRef type = vector_of(LLVMBFloatTypeInContext(em->context), e->type.lanes);
    LLVMOpcode opcode = e->op == OP_ADD ? LLVMFAdd : e->op == OP_SUB ? LLVMFSub : LLVMFMul;
    LLVMValueRef first = build_cast(em, LLVMBitCast, operands[0], type);
    return build_bits(em, build_op(em, opcode, first, build_cast(em, LLVMBitCast, operands[1], type)));
}

static LLVMValueRef build_float_operation(Emitter *em, Expr e, LLVMValueRef *operands)
{
    DType type = e->args[0]->type;
    Op op = e->op;
    if (type.scalar == SCALAR_BF16 && type.lanes % 2 == 0 && target_has(em->target, CAP_BFLOAT16_PAIRS) &&
        (op == OP_ADD || op == OP_SUB || op == OP_MUL))
        return build_bfloat16_pairs(em, e, operands);
    LLVMValueRef result = type.scalar == SCALAR_F16 ? build_basic_float_operation(em, op, operands) : NULL;
    if (result)
        return result;
    LLVMValueRef wide[3] = {0};
    for (int i = 0; i < e->count; i++)
        wide[i] = widen_float(em, type, operands[i]);
    result = op == OP_NEXTAFTER ? build_next_after(em, type, operands[0], wide[0], wide[1])
                                : build_basic_float_operation(em, op, wide);
    if (!result)
        result = build_math(em, op, wide);
    if (op_info(op)->gives_bool)
        return result;
    bool is_exact = op == OP_MIN || op == OP_MAX || op == OP_ABS || op == OP_COPYSIGN;
    return is_exact ? narrow_exact_float(em, type, result) : narrow_float(em, type, result);
}

LLVMValueRef build_operation(Emitter *em, Expr e, LLVMValueRef *operands)
{
    if (is_float(e->args[0]->type))
        return build_float_operation(em, e, operands);
    return build_integer_operation(em, e, operands[0], operands[1]);
}
