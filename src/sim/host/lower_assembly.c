/* Inline PTX becomes the loads, stores and intrinsics that mean the same, so that both spellings share one model. */
#include "base/integer.h"
#include "sim/host/assembly.h"

#include <fnmatch.h>
#include <string.h>

enum { MAX_ARGUMENTS = 16 };

typedef struct {
    Ctx *cx;
    LLVMModuleRef module;
    LLVMContextRef context;
    LLVMBuilderRef builder;
    LLVMValueRef function;
    int outputs;
    LLVMValueRef *variables;
} Lowering;

static bool is_like(const Statement *statement, const char *pattern)
{
    return fnmatch(pattern, statement->opcode, FNM_EXTMATCH) == 0;
}

static unsigned bits_of(const Lowering *l, LLVMTypeRef type)
{
    return (unsigned)LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(l->module), type);
}

/* Registers have no types, only widths. */
static LLVMValueRef coerce(const Lowering *l, LLVMValueRef value, LLVMTypeRef type)
{
    LLVMTypeRef own = LLVMTypeOf(value);
    if (is_pointer(own) && is_pointer(type))
        return LLVMBuildPointerCast(l->builder, value, type, "");
    LLVMTypeRef from = LLVMIntTypeInContext(l->context, bits_of(l, own));
    value = (is_pointer(own) ? LLVMBuildPtrToInt : LLVMBuildBitCast)(l->builder, value, from, "");
    value = LLVMBuildIntCast2(l->builder, value, LLVMIntTypeInContext(l->context, bits_of(l, type)), false, "");
    return (is_pointer(type) ? LLVMBuildIntToPtr : LLVMBuildBitCast)(l->builder, value, type, "");
}

static LLVMValueRef read_term(const Lowering *l, Term term, LLVMTypeRef type)
{
    LLVMValueRef number = LLVMConstInt(LLVMInt64TypeInContext(l->context), term.number, true);
    if (term.variable == NOT_A_VARIABLE)
        return coerce(l, number, type);
    LLVMValueRef value = coerce(l, l->variables[term.variable], type);
    bool has_offset = term.number && is_pointer(type);
    return has_offset ? LLVMBuildGEP2(l->builder, LLVMInt8TypeInContext(l->context), value, &number, 1, "") : value;
}

static void write_term(Lowering *l, Term term, LLVMValueRef value)
{
    if (term.variable != NOT_A_VARIABLE)
        l->variables[term.variable] = coerce(l, value, LLVMTypeOf(l->variables[term.variable]));
}

static unsigned result_count(LLVMTypeRef type)
{
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    return kind == LLVMStructTypeKind ? LLVMCountStructElementTypes(type) : kind != LLVMVoidTypeKind;
}

/* The first terms take the results, and the rest are the arguments. Those that are missing are zeros. */
static bool call_intrinsic(Lowering *l, const char *name, const Term *terms, int count)
{
    name = format_text(l->cx, "llvm.nvvm.%s", name);
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    if (!id || LLVMIntrinsicIsOverloaded(id))
        return false;
    LLVMValueRef callee = LLVMGetIntrinsicDeclaration(l->module, id, NULL, 0), arguments[MAX_ARGUMENTS];
    LLVMTypeRef type = LLVMGlobalGetValueType(callee), types[MAX_ARGUMENTS];
    int results = (int)result_count(LLVMGetReturnType(type)), parameters = (int)LLVMCountParamTypes(type);
    if (parameters > MAX_ARGUMENTS || count < results || count > results + parameters)
        return false;
    LLVMGetParamTypes(type, types);
    for (int i = 0; i < parameters; i++)
        arguments[i] = results + i < count ? read_term(l, terms[results + i], types[i]) : LLVMConstNull(types[i]);
    LLVMValueRef call = LLVMBuildCall2(l->builder, type, callee, arguments, parameters, "");
    for (int i = 0; i < results; i++)
        write_term(l, terms[i], results > 1 ? LLVMBuildExtractValue(l->builder, call, i, "") : call);
    return true;
}

/* ld and st of one to four words in global memory. */
static bool lower_access(Lowering *l, const Statement *statement)
{
    bool is_load = statement->opcode[0] == 'l';
    int count = statement->terms.count - 1;
    if (count != (is_like(statement, "*.v4.*") ? 4 : is_like(statement, "*.v2.*") ? 2 : 1))
        return false;
    unsigned bits = is_like(statement, "*.b8")    ? 8
                    : is_like(statement, "*.b16") ? 16
                    : is_like(statement, "*.b32") ? 32
                                                  : 64;
    const Term *words = statement->terms.at + !is_load;
    LLVMTypeRef word = LLVMIntTypeInContext(l->context, bits), type = LLVMVectorType(word, count);
    LLVMValueRef pointer =
        read_term(l, statement->terms.at[is_load ? count : 0], LLVMPointerTypeInContext(l->context, 1));
    LLVMValueRef vector = is_load ? LLVMBuildLoad2(l->builder, type, pointer, "") : LLVMGetPoison(type);
    for (int i = 0; i < count; i++) {
        LLVMValueRef index = LLVMConstInt(word, i, false);
        if (is_load)
            write_term(l, words[i], LLVMBuildExtractElement(l->builder, vector, index, ""));
        else
            vector = LLVMBuildInsertElement(l->builder, vector, read_term(l, words[i], word), index, "");
    }
    LLVMSetAlignment(is_load ? vector : LLVMBuildStore(l->builder, vector, pointer), count * bits / 8);
    return true;
}

static bool lower_move(Lowering *l, const Statement *statement)
{
    const Term *terms = statement->terms.at;
    if (statement->terms.count != 2 || terms[0].variable == NOT_A_VARIABLE)
        return false;
    write_term(l, terms[0], read_term(l, terms[1], LLVMTypeOf(l->variables[terms[0].variable])));
    return true;
}

/* (result, a, b, c, table). Bit 4a + 2b + c of the table is the result for those bits of the operands. */
static bool lower_logic(Lowering *l, const Statement *statement)
{
    const Term *terms = statement->terms.at;
    if (statement->terms.count != 5 || terms[4].variable != NOT_A_VARIABLE)
        return false;
    LLVMTypeRef word = LLVMInt32TypeInContext(l->context);
    LLVMValueRef result = LLVMConstNull(word);
    for (int row = 0; row < 8; row++) {
        LLVMValueRef matches = LLVMConstInt(word, terms[4].number >> row & 1 ? UINT32_MAX : 0, false);
        for (int i = 0; i < 3; i++) {
            LLVMValueRef operand = read_term(l, terms[1 + i], word);
            matches = LLVMBuildAnd(l->builder, matches,
                                   row >> (2 - i) & 1 ? operand : LLVMBuildNot(l->builder, operand, ""), "");
        }
        result = LLVMBuildOr(l->builder, result, matches, "");
    }
    write_term(l, terms[0], result);
    return true;
}

/* (to, from, bytes[, source bytes]) */
static bool lower_async_copy(Lowering *l, const Statement *statement)
{
    const Term *terms = statement->terms.at;
    int count = statement->terms.count;
    if (count != 3 && count != 4)
        return false;
    const char *name =
        format_text(l->cx, "%s.%lld%s", statement->opcode, (long long)terms[2].number, count == 4 ? ".s" : "");
    return call_intrinsic(l, name, (Term[]){terms[0], terms[1], terms[count - 1]}, count - 1);
}

/* PTX names the types of D, A, B and C. LLVM leaves out those that follow from the others. */
static bool lower_mma(Lowering *l, const Statement *statement)
{
    const char *shape = statement->opcode + strlen("mma.sync.aligned."),
               *types = strstr(shape, ".col.") + strlen(".col.");
    if (is_like(statement, "*.satfinite.*"))
        types += strlen("satfinite.");
    const char *named = is_like(statement, "*.f32.f16.f16.f32")     ? "f32.f32"
                        : is_like(statement, "*.f32.bf16.bf16.f32") ? "bf16"
                        : is_like(statement, "*.s32.s8.s8.s32")     ? "s8"
                                                                    : types;
    const char *name = format_text(l->cx, "mma.%.*s%s", (int)(types - shape), shape, named);
    return call_intrinsic(l, name, statement->terms.at, statement->terms.count);
}

static const char *tensor_copy_name(const Lowering *l, const Statement *statement, const char *direction)
{
    return format_text(l->cx, "cp.async.bulk.tensor.%s.tile.%cd", direction,
                       statement->opcode[strlen("cp.async.bulk.tensor.")]);
}

/* The last term, which is the mbarrier or the source, comes earlier for LLVM. */
static bool lower_tensor_copy(Lowering *l, const Statement *statement)
{
    bool is_load = is_like(statement, "*::bytes");
    int count = statement->terms.count;
    if (count < 3)
        return false;
    Term *terms = ctx_copy(l->cx, statement->terms.at, count, sizeof(Term));
    memmove(terms + is_load + 1, terms + is_load, (count - is_load - 1) * sizeof(Term));
    terms[is_load] = LAST(statement->terms);
    return call_intrinsic(l, tensor_copy_name(l, statement, is_load ? "g2s" : "s2g"), terms, count);
}

#define CTA "?(::cta)"

static const struct {
    const char *pattern, *intrinsic;
    bool (*lower)(Lowering *l, const Statement *statement);
} forms[] = {
    {"@(ld|st).global?(.v2|.v4).b@(8|16|32|64)", .lower = lower_access},
    {"mov.[bu]@(16|32|64)", .lower = lower_move},
    {"lop3.b32", .lower = lower_logic},
    {"cp.async.c[ag].shared.global", .lower = lower_async_copy},
    {"mma.sync.aligned.*.row.col.*", .lower = lower_mma},
    {"cp.async.bulk.tensor.[1-5]d.shared::@(cta|cluster).global.mbarrier::complete_tx::bytes",
     .lower = lower_tensor_copy},
    {"cp.async.bulk.tensor.[1-5]d.global.shared::cta.bulk_group", .lower = lower_tensor_copy},
    {"mbarrier.init.shared" CTA ".b64", .intrinsic = "mbarrier.init.shared"},
    {"mbarrier.inval.shared" CTA ".b64", .intrinsic = "mbarrier.inval.shared"},
    {"mbarrier.arrive.expect_tx.shared" CTA ".b64", .intrinsic = "mbarrier.arrive.expect.tx.scope.cta.space.cta"},
    {"mbarrier.try_wait.parity.shared" CTA ".b64", .intrinsic = "mbarrier.try.wait.parity.scope.cta.space.cta"},
    {"fence.proxy.async.shared::cta", .intrinsic = "fence.proxy.async.shared_cta"},
    {"wgmma.wait_group.sync.aligned", .intrinsic = "wgmma.wait_group.sync.aligned"},
};

static bool lower_statement(Lowering *l, const Statement *statement)
{
    /* Only what an mbarrier gives may go to a name, where it is lost. */
    for (int i = is_like(statement, "mbarrier.@(arrive|try_wait).*"); i < statement->terms.count; i++)
        if (statement->terms.at[i].is_other)
            return false;
    for (int i = 0; i < COUNT_OF(forms); i++)
        if (is_like(statement, forms[i].pattern))
            return forms[i].lower ? forms[i].lower(l, statement)
                                  : call_intrinsic(l, forms[i].intrinsic, statement->terms.at, statement->terms.count);
    return false;
}

static bool lower_guarded(Lowering *l, const Statement *statement)
{
    LLVMValueRef *before = ctx_copy(l->cx, (void *)l->variables, l->outputs, sizeof(LLVMValueRef));
    LLVMBasicBlockRef from[] = {LLVMGetInsertBlock(l->builder),
                                LLVMAppendBasicBlockInContext(l->context, l->function, "")};
    LLVMBasicBlockRef end = LLVMAppendBasicBlockInContext(l->context, l->function, "");
    LLVMBuildCondBr(l->builder, coerce(l, l->variables[statement->guard], LLVMInt1TypeInContext(l->context)), from[1],
                    end);
    LLVMPositionBuilderAtEnd(l->builder, from[1]);
    bool is_known = lower_statement(l, statement);
    LLVMBuildBr(l->builder, end);
    LLVMPositionBuilderAtEnd(l->builder, end);
    for (int i = 0; i < l->outputs; i++) {
        LLVMValueRef values[] = {before[i], l->variables[i]};
        l->variables[i] = LLVMBuildPhi(l->builder, LLVMTypeOf(before[i]), "");
        LLVMAddIncoming(l->variables[i], values, from, COUNT_OF(values));
    }
    return is_known;
}

/* The simulator's try_wait never gives up, so a loop around one is that one alone. */
static void drop_wait_loop(Assembly *assembly)
{
    static const char *const loop[] = {".reg", "*:", "mbarrier.try_wait.*", "@!*"};
    for (int i = 0; i < COUNT_OF(loop); i++)
        if (assembly->statements.count != COUNT_OF(loop) || fnmatch(loop[i], assembly->statements.at[i].opcode, 0) != 0)
            return;
    assembly->statements.at += 2;
    assembly->statements.count = 1;
}

static bool is_register(LLVMValueRef value)
{
    LLVMTypeKind kind = LLVMGetTypeKind(LLVMTypeOf(value));
    return kind != LLVMStructTypeKind && kind != LLVMArrayTypeKind;
}

static bool build_body(Lowering *l, const Assembly *assembly, LLVMTypeRef result)
{
    for (int i = 0; i < l->outputs; i++)
        l->variables[i] = LLVMConstNull(l->outputs > 1 ? LLVMStructGetTypeAtIndex(result, i) : result);
    LLVMGetParams(l->function, l->variables + l->outputs);
    for (int i = 0; i < l->outputs + assembly->ties.count; i++)
        if (!is_register(l->variables[i]))
            return false;
    for (int i = 0; i < assembly->ties.count; i++)
        write_term(l, (Term){.variable = assembly->ties.at[i]}, l->variables[l->outputs + i]);
    EACH (statement, assembly->statements)
        if (!(statement->guard == NOT_A_VARIABLE ? lower_statement : lower_guarded)(l, statement))
            return false;
    if (l->outputs > 1)
        LLVMBuildAggregateRet(l->builder, l->variables, l->outputs);
    else
        LLVMBuildRet(l->builder, l->outputs ? l->variables[0] : NULL);
    return true;
}

/* Gives the assembly back if it is not known. */
static LLVMValueRef outline(Lowering l, LLVMValueRef callee)
{
    Assembly assembly;
    LLVMTypeRef type = LLVMGetInlineAsmFunctionType(callee);
    if (!parse_assembly(l.cx, callee, &assembly) || (int)LLVMCountParamTypes(type) != assembly.ties.count)
        return callee;
    drop_wait_loop(&assembly);
    l.function = LLVMAddFunction(l.module, "", type);
    l.outputs = assembly.outputs;
    l.variables = NEW_ARRAY(l.cx, LLVMValueRef, assembly.outputs + assembly.ties.count);
    LLVMPositionBuilderAtEnd(l.builder, LLVMAppendBasicBlockInContext(l.context, l.function, ""));
    if (build_body(&l, &assembly, LLVMGetReturnType(type)))
        return l.function;
    LLVMDeleteFunction(l.function);
    return callee;
}

bool lower_assembly(Ctx *cx, LLVMModuleRef module, LLVMBuilderRef builder)
{
    Lowering l = {.cx = cx, .module = module, .context = LLVMGetModuleContext(module), .builder = builder};
    Map outlined = {0};
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function)) {
        Values instructions = list_instructions(cx, function);
        EACH (call, instructions) {
            LLVMValueRef callee = LLVMIsACallInst(*call) ? LLVMGetCalledValue(*call) : NULL;
            if (!callee || !LLVMIsAInlineAsm(callee))
                continue;
            if (!map_get(&outlined, callee))
                map_put(cx, &outlined, callee, outline(l, callee));
            LLVMSetOperand(*call, LLVMGetNumOperands(*call) - 1, map_get(&outlined, callee));
        }
    }
    return outlined.entries.count;
}
