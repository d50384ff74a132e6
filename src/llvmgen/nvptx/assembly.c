/* The machine operations that are no intrinsics of LLVM's. `registers` is the address of a local buffer's element.
 *
 *   wgmma.mma_async.*(registers, words, count, ...)   one such instruction on the registers for each `count` operands
 *   pin(registers, words)                             nothing that computes or uses them moves across it
 *   shared_offset(address)                            an int32
 *   elect()                                           true in one lane of a whole warp, always the same */
#include "llvmgen/nvptx/assembly.h"

#include "llvmgen/emit.h"

#include <string.h>

/* Inline assembly whose outputs are tied to its first inputs. */
typedef struct {
    Emitter *em;
    LLVMValueRef registers;
    int words;
    Text text, constraints;
    VEC(LLVMValueRef) inputs;
} Assembly;

static Assembly tie_registers(Emitter *em, Expr e)
{
    Assembly assembly = {em, emit_expr(em, e->args[0]), .words = (int)e->args[1]->integer};
    bool are_floats = e->args[0]->buffer->type.scalar == SCALAR_F32;
    LLVMTypeRef type = llvm_type(em, are_floats ? TYPE(F32) : TYPE(I32));
    for (int i = 0; i < assembly.words; i++) {
        text_printf(em->cx, &assembly.constraints, "%s=%c", i ? "," : "", are_floats ? 'f' : 'r');
        PUSH(em->cx, &assembly.inputs, LLVMBuildLoad2(em->builder, type, word_address(em, assembly.registers, i), ""));
    }
    for (int i = 0; i < assembly.words; i++)
        text_printf(em->cx, &assembly.constraints, ",%d", i);
    return assembly;
}

static void add_input(Assembly *assembly, LLVMValueRef value)
{
    Ctx *cx = assembly->em->cx;
    int bits = bits_of(LLVMTypeOf(value));
    text_printf(cx, &assembly->text, "$%d", assembly->words + assembly->inputs.count);
    text_printf(cx, &assembly->constraints, ",%c", bits == 1 ? 'b' : bits == 64 ? 'l' : 'r');
    PUSH(cx, &assembly->inputs, value);
}

/* A constant is written out, and a vector is a list of words. */
static void add_operand(Assembly *assembly, Expr operand)
{
    Emitter *em = assembly->em;
    if (is_int(operand)) {
        text_printf(em->cx, &assembly->text, ", %lld", (long long)operand->integer);
        return;
    }
    LLVMValueRef value = emit_expr(em, operand);
    text_printf(em->cx, &assembly->text, ", ");
    if (operand->type.lanes == 1) {
        add_input(assembly, value);
        return;
    }
    int words = type_bytes(operand->type) / 4;
    value = build_cast(em, LLVMBitCast, value, llvm_type(em, with_lanes(TYPE(I32), words)));
    for (int i = 0; i < words; i++) {
        text_printf(em->cx, &assembly->text, i ? ", " : "{");
        add_input(assembly, build_lane(em, value, i));
    }
    text_printf(em->cx, &assembly->text, "}");
}

static LLVMValueRef call_assembly(const Assembly *assembly)
{
    Emitter *em = assembly->em;
    LLVMTypeRef *types = NEW_ARRAY(em->cx, LLVMTypeRef, assembly->inputs.count);
    for (int i = 0; i < assembly->inputs.count; i++)
        types[i] = LLVMTypeOf(assembly->inputs.at[i]);
    LLVMTypeRef results = LLVMStructTypeInContext(em->context, types, (unsigned)assembly->words, false);
    LLVMTypeRef type = LLVMFunctionType(results, types, (unsigned)assembly->inputs.count, false);
    LLVMValueRef code = LLVMGetInlineAsm(
        type, assembly->text.count ? assembly->text.at : "", (size_t)assembly->text.count, assembly->constraints.at,
        (size_t)assembly->constraints.count, true, false, LLVMInlineAsmDialectATT, false);
    LLVMValueRef call =
        LLVMBuildCall2(em->builder, type, code, assembly->inputs.at, (unsigned)assembly->inputs.count, "");
    LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, enum_attribute(em, "convergent", 0));
    for (int i = 0; i < assembly->words; i++) {
        LLVMValueRef word = LLVMBuildExtractValue(em->builder, call, (unsigned)i, "");
        LLVMBuildStore(em->builder, word, word_address(em, assembly->registers, i));
    }
    return call;
}

/* LLVM's time goes with the number of tied operands, so a chain of instructions is one piece of assembly. */
static LLVMValueRef emit_wgmmas(Emitter *em, Expr e)
{
    enum { FIRST_OPERAND = 3 };
    Assembly assembly = tie_registers(em, e);
    Text sums = {0};
    for (int i = 0; i < assembly.words; i++)
        text_printf(em->cx, &sums, i ? ", $%d" : "$%d", i);
    int each = (int)e->args[2]->integer;
    for (int first = FIRST_OPERAND; first + each <= e->count; first += each) {
        text_printf(em->cx, &assembly.text, "%s%s {%s}", first > FIRST_OPERAND ? "\n\t" : "", e->name, sums.at);
        for (int i = 0; i < each; i++)
            add_operand(&assembly, e->args[first + i]);
        text_printf(em->cx, &assembly.text, ";");
    }
    return call_assembly(&assembly);
}

static bool is_count(Expr e, int position)
{
    return position < e->count && is_int(e->args[position]) && e->args[position]->integer > 1 &&
           e->args[position]->integer <= MAX_LANES;
}

static bool starts_with_registers(Expr e)
{
    return is_count(e, 1) && e->args[0]->op == OP_ADDRESS && e->args[0]->buffer->scope == SCOPE_LOCAL;
}

LLVMValueRef emit_ptx_operation(Emitter *em, Expr e)
{
    static const char wgmma[] = "wgmma.mma_async.";
    if (!target_has(em->target, CAP_WGMMA))
        return NULL;
    if (strncmp(e->name, wgmma, strlen(wgmma)) == 0 && starts_with_registers(e) && is_count(e, 2))
        return emit_wgmmas(em, e);
    if (strcmp(e->name, "pin") == 0 && starts_with_registers(e)) {
        Assembly assembly = tie_registers(em, e);
        return call_assembly(&assembly);
    }
    if (strcmp(e->name, "shared_offset") == 0 && e->count == 1 && e->args[0]->op == OP_ADDRESS)
        return LLVMBuildPtrToInt(em->builder, emit_expr(em, e->args[0]), llvm_type(em, TYPE(I32)), "");
    if (strcmp(e->name, "elect") != 0)
        return NULL;
    return LLVMBuildExtractValue(em->builder, CALL_INTRINSIC(em, "llvm.nvvm.elect.sync", int32(em, -1)), 1, "");
}
