/* Reads a wgmma's assembly, and follows its results, which must not be used while it is in flight. */
#include "sim/models/wgmma.h"

#include "sim/host/assembly.h"
#include "sim/models/matrix.h"

#include <stdlib.h>

static const char opcode_start[] = "wgmma.mma_async.sync.aligned.m64n";

static bool is_wgmma(LLVMValueRef value)
{
    size_t length = 0;
    if (!LLVMIsACallInst(value) || !LLVMIsAInlineAsm(LLVMGetCalledValue(value)))
        return false;
    const char *text = LLVMGetInlineAsmAsmString(LLVMGetCalledValue(value), &length);
    return memmem(text, length, opcode_start, strlen(opcode_start));
}

/* Tickets */

static bool passes_on(LLVMValueRef user)
{
    return LLVMIsAPHINode(user) || LLVMIsAExtractValueInst(user) || LLVMIsABitCastInst(user) || LLVMIsAFreezeInst(user);
}

static LLVMValueRef ticket_of(const Rewriter *rw, LLVMValueRef value)
{
    LLVMValueRef ticket = map_get(&rw->tickets, value);
    return ticket ? ticket : LLVMConstNull(rw->i32);
}

static void spread_tickets(Rewriter *rw)
{
    for (int i = 0; i < rw->tickets.entries.count; i++) {
        LLVMValueRef value = (LLVMValueRef)rw->tickets.entries.at[i].key;
        for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use)) {
            LLVMValueRef user = LLVMGetUser(use);
            if (!passes_on(user) || map_get(&rw->tickets, user))
                continue;
            visit(rw, user);
            map_put(rw->cx, &rw->tickets, user,
                    LLVMIsAPHINode(user) ? LLVMBuildPhi(rw->builder, rw->i32, "") : ticket_of(rw, value));
        }
    }
    EACH (entry, rw->tickets.entries) {
        LLVMValueRef phi = LLVMIsAPHINode((LLVMValueRef)entry->key);
        for (unsigned i = 0; phi && i < LLVMCountIncoming(phi); i++)
            LLVMAddIncoming((LLVMValueRef)entry->value, &(LLVMValueRef){ticket_of(rw, LLVMGetIncomingValue(phi, i))},
                            &(LLVMBasicBlockRef){LLVMGetIncomingBlock(phi, i)}, 1);
    }
}

void add_tickets(Rewriter *rw, Values instructions)
{
    EACH (call, instructions)
        if (is_wgmma(*call)) {
            visit(rw, LLVMGetNextInstruction(*call));
            map_put(rw->cx, &rw->tickets, *call, load_result(rw, rw->i32));
        }
    if (!rw->tickets.entries.count)
        return;
    spread_tickets(rw);
    Map checked_in = {0};
    EACH (user, instructions) {
        LLVMBasicBlockRef block = LLVMGetInstructionParent(*user);
        LLVMTypeRef type = LLVMTypeOf(*user);
        bool has_sums = is_wgmma(*user) && LLVMGetTypeKind(type) == LLVMStructTypeKind;
        for (int i = has_sums ? (int)LLVMCountStructElementTypes(type) : 0;
             !passes_on(*user) && i < LLVMGetNumOperands(*user); i++) {
            LLVMValueRef ticket = map_get(&rw->tickets, LLVMGetOperand(*user, i));
            if (!ticket || map_get(&checked_in, ticket) == block)
                continue;
            map_put(rw->cx, &checked_in, ticket, block);
            visit(rw, *user);
            call_helper(rw, (uintptr_t)sim_use_ticket, new_site(rw, (Model){0}), ticket, NULL);
        }
    }
}

/* The instruction */

static bool read_opcode(const char *opcode, Wgmma *form)
{
    if (strncmp(opcode, opcode_start, strlen(opcode_start)) != 0)
        return false;
    char *end = NULL;
    long n = strtol(opcode + strlen(opcode_start), &end, 10);
    const char *name = end;
    bool has_bytes = take_word(&name, "k32");
    if (n < 8 || n > 256 || n % 8 || (!has_bytes && !take_word(&name, "k16")))
        return false;
    Scalar sums = take_type(&name), a = take_type(&name), b = take_type(&name);
    *form = (Wgmma){.n = (int)n, .a.type = a, .b.type = b, .has_integers = sums == SCALAR_I32};
    if (*name || (sums != SCALAR_F32 && sums != SCALAR_I32))
        return false;
    if (form->has_integers)
        return has_bytes && (a == SCALAR_I8 || a == SCALAR_U8) && (b == SCALAR_I8 || b == SCALAR_U8);
    if (has_bytes)
        return (a == SCALAR_E4M3 || a == SCALAR_E5M2) && (b == SCALAR_E4M3 || b == SCALAR_E5M2);
    return a == b && (a == SCALAR_F16 || a == SCALAR_BF16);
}

/* The terms after the accumulators, as values. */
static Values read_inputs(Rewriter *rw, const Assembly *assembly, const Statement *statement)
{
    Values inputs = {0};
    for (int i = 0; i < statement->terms.count; i++) {
        Term term = statement->terms.at[i];
        bool is_input = term.variable >= assembly->outputs;
        if (i < assembly->outputs ? term.variable != i
                                  : term.is_other || (!is_input && term.variable != NOT_A_VARIABLE))
            return (Values){0};
        if (i >= assembly->outputs)
            PUSH(rw->cx, &inputs,
                 is_input ? LLVMGetOperand(rw->current, term.variable - assembly->outputs)
                          : LLVMConstInt(rw->i32, term.number, true));
    }
    return inputs;
}

/* The inputs are A, B, whether to keep the sums, and then constants: two signs, and for 16-bit types whether each
 * factor in memory is transposed. */
static bool read_modifiers(Values inputs, Wgmma *form)
{
    if (!inputs.count)
        return false;
    form->has_a_in_registers = LLVMTypeOf(inputs.at[0]) != LLVMInt64TypeInContext(LLVMGetValueContext(inputs.at[0]));
    int first = form->has_a_in_registers ? 6 : 3;
    bool has_halves = element_bytes((DType){form->a.type, 1}) == 2;
    int count = form->has_integers ? 0 : !has_halves ? 2 : form->has_a_in_registers ? 3 : 4;
    bool *flags[] = {&form->a.is_negated, &form->b.is_negated,
                     count == 4 ? &form->a.is_transposed : &form->b.is_transposed, &form->b.is_transposed};
    if (inputs.count != first + count)
        return false;
    for (int i = 0; i < count; i++) {
        if (!LLVMIsAConstantInt(inputs.at[first + i]))
            return false;
        *flags[i] = LLVMConstIntGetSExtValue(inputs.at[first + i]) == (i < 2 ? -1 : 1);
    }
    return true;
}

static bool has_words(const Rewriter *rw, const Assembly *assembly, const Wgmma *form, Values inputs)
{
    EACH (input, inputs)
        if (LLVMStoreSizeOfType(rw->layout, LLVMTypeOf(*input)) > sizeof(uint64_t))
            return false;
    return assembly->outputs == form->n / 2 &&
           LLVMStoreSizeOfType(rw->layout, LLVMTypeOf(rw->current)) == assembly->outputs * sizeof(uint32_t);
}

static void pass_word(Rewriter *rw, LLVMValueRef value, int word)
{
    if (LLVMTypeOf(value) == LLVMInt1TypeInContext(rw->context))
        value = LLVMBuildZExt(rw->builder, value, rw->i32, "");
    store_bytes(rw, value, byte_at(rw, rw->thread, offsetof(Thread, operands) + word * sizeof(uint32_t)));
}

static void pass_sums(Rewriter *rw, const Assembly *assembly)
{
    for (int i = 0; i < assembly->ties.count; i++)
        if (assembly->ties.at[i] != NOT_A_VARIABLE)
            store_bytes(rw, LLVMGetOperand(rw->current, i),
                        byte_at(rw, rw->staging, assembly->ties.at[i] * sizeof(uint32_t)));
    pass_word(rw, rw->staging, WGMMA_SUMS);
    pass_word(rw, ticket_of(rw, LLVMGetOperand(rw->current, 0)), WGMMA_TICKET);
}

static bool run_statement(Rewriter *rw, const Assembly *assembly, const Statement *statement)
{
    Wgmma *form = NEW(rw->cx, Wgmma);
    if (statement->guard != NOT_A_VARIABLE || !read_opcode(statement->opcode, form))
        return false;
    Values inputs = read_inputs(rw, assembly, statement);
    if (!read_modifiers(inputs, form) || !has_words(rw, assembly, form, inputs))
        return false;
    if (!(rw->kernel->chip->features & HAS_WGMMA))
        refuse(rw, "runs a wgmma, which %s does not have", rw->kernel->chip->name);
    if (statement == assembly->statements.at)
        pass_sums(rw, assembly);
    int a_count = form->has_a_in_registers ? 4 : 1;
    for (int i = 0; i < a_count; i++)
        pass_word(rw, inputs.at[i], WGMMA_A + i);
    pass_word(rw, inputs.at[a_count], WGMMA_B);
    pass_word(rw, inputs.at[a_count + 1], WGMMA_KEEPS_SUMS);
    Site *site = new_site(rw, wgmma_model(form));
    describe_other_accesses(rw, site, 0);
    call_helper(rw, (uintptr_t)sim_wait, site, NULL, NULL);
    return true;
}

/* The assembly may hold a chain of them on the same accumulators. */
bool rewrite_wgmma(Rewriter *rw)
{
    Assembly assembly;
    if (!is_wgmma(rw->current) || !parse_assembly(rw->cx, LLVMGetCalledValue(rw->current), &assembly) ||
        !assembly.statements.count || (int)LLVMGetNumArgOperands(rw->current) != assembly.ties.count)
        return false;
    EACH (statement, assembly.statements)
        if (!run_statement(rw, &assembly, statement))
            return false;
    replace_current(rw, load_bytes(rw, LLVMTypeOf(rw->current), rw->staging));
    return true;
}
