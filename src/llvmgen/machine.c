/* Machine operations and shuffles, which see their operands as bits. */
#include "llvmgen/emit.h"

/* Moving pieces in and out of a vector of these is what the optimizer cancels best. */
static LLVMTypeRef word_for(Emitter *em, LLVMTypeRef piece)
{
    return lanes_of(piece) == 1 ? piece : LLVMIntTypeInContext(em->context, (unsigned)bits_of(piece));
}

/* Cuts a value into `count` pieces of one type, which have as many bits in all. */
static void split(Emitter *em, LLVMValueRef value, LLVMTypeRef piece, LLVMValueRef *pieces, int count)
{
    LLVMValueRef words = count == 1 ? value : build_cast(em, LLVMBitCast, value, vector_of(word_for(em, piece), count));
    for (int i = 0; i < count; i++)
        pieces[i] = build_cast(em, LLVMBitCast, count == 1 ? words : build_lane(em, words, i), piece);
}

static LLVMValueRef join(Emitter *em, LLVMValueRef *pieces, int count, LLVMTypeRef type)
{
    for (int i = 0; count > 1 && i < count; i++)
        pieces[i] = build_cast(em, LLVMBitCast, pieces[i], word_for(em, LLVMTypeOf(pieces[i])));
    return build_cast(em, LLVMBitCast, build_vector(em, pieces, count), type);
}

/* How many of the leading `types` a value of type `whole` fills. They must be alike; 0 if it does not work out. */
static int count_pieces(LLVMTypeRef whole, const LLVMTypeRef *types, int available)
{
    if (available == 0)
        return 0;
    if (types[0] == whole)
        return 1;
    int piece_bits = bits_of(types[0]);
    if (piece_bits == 0 || bits_of(whole) % piece_bits != 0)
        return 0;
    int count = bits_of(whole) / piece_bits;
    for (int i = 0; i < count; i++)
        if (i == available || types[i] != types[0])
            return 0;
    return count;
}

static bool is_cluster_pointer(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMPointerTypeKind && LLVMGetPointerAddressSpace(type) == CLUSTER_SPACE;
}

static LLVMValueRef *emit_arguments(Emitter *em, Expr e, LLVMTypeRef signature)
{
    int count = (int)LLVMCountParamTypes(signature), filled = 0;
    LLVMTypeRef *types = NEW_ARRAY(em->cx, LLVMTypeRef, count);
    LLVMValueRef *arguments = NEW_ARRAY(em->cx, LLVMValueRef, count);
    LLVMGetParamTypes(signature, types);
    for (int i = 0; i < e->count; i++) {
        LLVMValueRef operand = emit_expr(em, e->args[i]);
        if (e->args[i]->op == OP_ADDRESS && filled < count && is_cluster_pointer(types[filled]))
            operand = LLVMBuildAddrSpaceCast(em->builder, operand, types[filled], "");
        int pieces = count_pieces(LLVMTypeOf(operand), types + filled, count - filled);
        if (pieces == 0)
            fail(em->cx, em->cx->here, "operand %d of %s does not fit its parameters", i + 1, e->name);
        split(em, operand, types[filled], arguments + filled, pieces);
        filled += pieces;
    }
    if (filled < count)
        fail(em->cx, em->cx->here, "the operands of %s fill %d of its %d parameters", e->name, filled, count);
    return arguments;
}

static LLVMValueRef join_results(Emitter *em, Expr e, LLVMValueRef call)
{
    LLVMTypeRef returned = LLVMTypeOf(call), type = llvm_type(em, e->type);
    bool is_struct = LLVMGetTypeKind(returned) == LLVMStructTypeKind;
    int count = is_struct ? (int)LLVMCountStructElementTypes(returned) : 1;
    LLVMTypeRef *types = NEW_ARRAY(em->cx, LLVMTypeRef, count);
    LLVMValueRef *results = NEW_ARRAY(em->cx, LLVMValueRef, count);
    for (int i = 0; i < count; i++) {
        results[i] = is_struct ? LLVMBuildExtractValue(em->builder, call, (unsigned)i, "") : call;
        types[i] = LLVMTypeOf(results[i]);
    }
    if (count_pieces(type, types, count) != count)
        fail(em->cx, em->cx->here, "the results of %s do not make up a %s", e->name, type_name(e->type).text);
    return join(em, results, count, type);
}

static int first_buffer_number(Emitter *em, Expr e)
{
    for (int i = 0; i < e->count; i++)
        if (e->args[i]->op == OP_ADDRESS)
            return buffer_number(em, e->args[i]->buffer);
    return 0;
}

LLVMValueRef emit_machine(Emitter *em, Expr e)
{
    LLVMValueRef own = em->backend->emit_own ? em->backend->emit_own(em, e) : NULL;
    if (own)
        return own;
    LLVMValueRef function = declare_intrinsic(em, e->name);
    LLVMTypeRef signature = LLVMGlobalGetValueType(function);
    LLVMValueRef *arguments = emit_arguments(em, e, signature);
    set_debug_column(em, first_buffer_number(em, e));
    LLVMValueRef call = build_call(em, function, arguments, (int)LLVMCountParamTypes(signature));
    set_debug_column(em, 0);
    if (e->type.scalar == SCALAR_POINTER)
        return call;
    /* LLVM does not mark wmma and mma so, and would sink them into divergent branches. */
    LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, enum_attribute(em, "convergent", 0));
    return e->type.scalar == SCALAR_VOID ? call : join_results(em, e, call);
}

LLVMValueRef build_shuffle_xor(Emitter *em, DType type, const LLVMValueRef *operands)
{
    LLVMValueRef bits = build_bits(em, operands[0]), words[2];
    int count = element_bytes(type) == 8 ? 2 : 1;
    LLVMTypeRef padded = integers_like(em, 32 * count, bits);
    split(em, build_cast(em, LLVMZExt, bits, padded), llvm_type(em, TYPE(I32)), words, count);
    for (int i = 0; i < count; i++)
        words[i] = em->backend->shuffle_xor(em, words[i], operands[1], operands[2]);
    bits = build_cast(em, LLVMTrunc, join(em, words, count, padded), LLVMTypeOf(bits));
    return build_cast(em, LLVMBitCast, bits, llvm_type(em, type));
}
