/* Replaces each access and each of the chip's intrinsics by a call into the simulator. */
#include "sim/host/assembly.h"
#include "sim/memory.h"

#include <llvm-c/DebugInfo.h>

enum { MAX_STORE_BYTES = 4096, MAX_HELPER_ARGUMENTS = 4 };

void replace_current(Rewriter *rw, LLVMValueRef value)
{
    if (value)
        LLVMReplaceAllUsesWith(rw->current, value);
    LLVMInstructionEraseFromParent(rw->current);
    rw->current = NULL;
}

static LLVMValueRef host_address(const Rewriter *rw, uintptr_t address)
{
    return LLVMConstIntToPtr(LLVMConstInt(rw->i64, address, false), rw->pointer);
}

LLVMValueRef call_helper(Rewriter *rw, uintptr_t helper, const void *description, LLVMValueRef third,
                         LLVMValueRef fourth)
{
    LLVMValueRef arguments[MAX_HELPER_ARGUMENTS] = {rw->thread, host_address(rw, (uintptr_t)description), third,
                                                    fourth};
    LLVMTypeRef types[MAX_HELPER_ARGUMENTS];
    unsigned count = 0;
    for (; count < MAX_HELPER_ARGUMENTS && arguments[count]; count++)
        types[count] = LLVMTypeOf(arguments[count]);
    LLVMTypeRef type = LLVMFunctionType(rw->pointer, types, count, false);
    return LLVMBuildCall2(rw->builder, type, host_address(rw, helper), arguments, count, "");
}

int current_counter(Rewriter *rw)
{
    int line = (int)LLVMGetDebugLocLine(rw->current);
    KernelCounts *counts = &rw->kernel->counts;
    for (int i = counts->lines.count - 1; i >= 0; i--)
        if (counts->lines.at[i].line == line)
            return i;
    PUSH(rw->cx, &counts->lines, (LineCounts){.line = line});
    return counts->lines.count - 1;
}

Site *new_site(Rewriter *rw, Model model)
{
    Site *site = NEW(rw->cx, Site);
    *site = (Site){.model = model, .line = (int)LLVMGetDebugLocLine(rw->current), .counter = current_counter(rw)};
    rw->kernel->needs_clocks |= model.needs_clocks;
    return site;
}

LLVMValueRef byte_at(Rewriter *rw, LLVMValueRef base, size_t offset)
{
    LLVMValueRef index = LLVMConstInt(rw->i64, offset, false);
    return LLVMBuildGEP2(rw->builder, rw->i8, base, &index, 1, "");
}

LLVMValueRef load_bytes(Rewriter *rw, LLVMTypeRef type, LLVMValueRef from)
{
    LLVMValueRef load = LLVMBuildLoad2(rw->builder, type, from, "");
    LLVMSetAlignment(load, 1);
    return load;
}

void store_bytes(Rewriter *rw, LLVMValueRef value, LLVMValueRef to)
{
    LLVMSetAlignment(LLVMBuildStore(rw->builder, value, to), 1);
}

/* All pointers have 64 bits on the host. Where the chip's have 32, its arithmetic wraps. */
LLVMValueRef address_bits(Rewriter *rw, LLVMValueRef pointer)
{
    bool is_short = LLVMStoreSizeOfType(rw->layout, LLVMTypeOf(pointer)) == sizeof(uint32_t);
    LLVMValueRef bits = LLVMBuildPtrToInt(rw->builder, pointer, is_short ? rw->i32 : rw->i64, "");
    return LLVMBuildSExtOrBitCast(rw->builder, bits, rw->i64, "");
}

static const Access *describe_access(Rewriter *rw, LLVMValueRef pointer, LLVMTypeRef type, bool writes)
{
    if (LLVMGetOrdering(rw->current) != LLVMAtomicOrderingNotAtomic)
        refuse(rw, "makes an atomic access, which the simulator does not model");
    uint64_t bytes = LLVMStoreSizeOfType(rw->layout, type);
    if (!bytes || bytes > MAX_STORE_BYTES || (is_pointer(type) && bytes != sizeof(void *)))
        refuse(rw, "loads or stores a %llu-byte value of a kind that the simulator does not model",
               (unsigned long long)bytes);
    Access *access = NEW(rw->cx, Access);
    *access = (Access){.bytes = (uint32_t)bytes, .alignment = LLVMGetAlignment(rw->current), .writes = writes};
    locate_access(rw, pointer, access);
    return access;
}

static void rewrite_load(Rewriter *rw)
{
    LLVMValueRef pointer = LLVMGetOperand(rw->current, 0);
    LLVMTypeRef type = LLVMTypeOf(rw->current);
    const Access *access = describe_access(rw, pointer, type, false);
    LLVMValueRef memory =
        call_helper(rw, (uintptr_t)load_helper(access, rw->counts), access, address_bits(rw, pointer), NULL);
    replace_current(rw, load_bytes(rw, type, memory));
}

static void rewrite_store(Rewriter *rw)
{
    LLVMValueRef value = LLVMGetOperand(rw->current, 0), pointer = LLVMGetOperand(rw->current, 1);
    const Access *access = describe_access(rw, pointer, LLVMTypeOf(value), true);
    store_bytes(rw, value, rw->staging);
    call_helper(rw, (uintptr_t)store_helper(access, rw->counts), access, address_bits(rw, pointer), rw->staging);
    replace_current(rw, NULL);
}

static void stop_here(Rewriter *rw, const char *title)
{
    call_helper(rw, (uintptr_t)sim_trap, new_site(rw, (Model){.title = title}), NULL, NULL);
}

static void rewrite_instruction(Rewriter *rw, Map *models)
{
    switch (LLVMGetInstructionOpcode(rw->current)) {
    case LLVMLoad: rewrite_load(rw); break;
    case LLVMStore: rewrite_store(rw); break;
    case LLVMCall: rewrite_call(rw, models); break;
    case LLVMUnreachable: stop_here(rw, "code that is marked unreachable"); break;
    case LLVMAtomicRMW:
    case LLVMAtomicCmpXchg: refuse(rw, "makes an atomic access, which the simulator does not model");
    case LLVMIndirectBr:
    case LLVMInvoke:
    case LLVMCallBr:
    case LLVMVAArg: refuse(rw, "has an instruction that GPUs do not have");
    default: rewrite_arithmetic(rw);
    }
}

/* Every loop has a branch to a block that does not come later. */
static bool branches_back(LLVMValueRef terminator, const Map *blocks_so_far)
{
    for (unsigned i = 0; i < LLVMGetNumSuccessors(terminator); i++)
        if (map_get(blocks_so_far, LLVMGetSuccessor(terminator, i)))
            return true;
    return false;
}

void visit(Rewriter *rw, LLVMValueRef instruction)
{
    rw->current = instruction;
    LLVMPositionBuilderBefore(rw->builder, instruction);
    LLVMSetCurrentDebugLocation2(rw->builder, NULL);
}

static void rewrite_body(Rewriter *rw, Values instructions)
{
    Map models = {0}, blocks = {0};
    EACH (instruction, instructions) {
        visit(rw, *instruction);
        LLVMBasicBlockRef block = LLVMGetInstructionParent(*instruction);
        if (LLVMIsATerminatorInst(*instruction)) {
            map_put(rw->cx, &blocks, block, block);
            if (branches_back(*instruction, &blocks))
                call_helper(rw, (uintptr_t)sim_count_trip, new_site(rw, (Model){0}), NULL, NULL);
        }
        rewrite_instruction(rw, &models);
    }
    rw->current = NULL;
}

/* Makes the instructions before `at` a block of their own, which the block's predecessors then branch to. The test on
 * the way out always passes, and keeps LLVM from joining the two again. */
static void split_before(Rewriter *rw, LLVMValueRef at, LLVMBasicBlockRef never)
{
    LLVMBasicBlockRef rest = LLVMGetInstructionParent(at), head = LLVMInsertBasicBlockInContext(rw->context, rest, "");
    LLVMValueRef last = LLVMGetBasicBlockTerminator(rest);
    LLVMInstructionRemoveFromParent(last); /* or the successors' phis would be pointed at the head too */
    LLVMReplaceAllUsesWith(LLVMBasicBlockAsValue(rest), LLVMBasicBlockAsValue(head));
    LLVMPositionBuilderAtEnd(rw->builder, rest);
    LLVMInsertIntoBuilder(rw->builder, last);
    LLVMPositionBuilderAtEnd(rw->builder, head);
    for (LLVMValueRef first; (first = LLVMGetFirstInstruction(rest)) != at;) {
        LLVMInstructionRemoveFromParent(first);
        LLVMInsertIntoBuilder(rw->builder, first);
    }
    LLVMBuildCondBr(rw->builder, LLVMBuildIsNotNull(rw->builder, rw->thread, ""), rest, never);
}

/* The host's code generator takes time with the square of a block's length, where it turns selects into branches. */
static void split_long_blocks(Rewriter *rw, LLVMValueRef function)
{
    enum { MAX_LENGTH = 4096 };
    Values instructions = list_instructions(rw->cx, function);
    LLVMBasicBlockRef never = LLVMAppendBasicBlockInContext(rw->context, function, "");
    LLVMPositionBuilderAtEnd(rw->builder, never);
    LLVMBuildRetVoid(rw->builder);
    int length = 0;
    EACH (at, instructions) {
        length = LLVMIsATerminatorInst(*at) || LLVMIsAPHINode(*at) || LLVMIsAAllocaInst(*at) ? 0 : length + 1;
        if (length && length % MAX_LENGTH == 0)
            split_before(rw, *at, never);
    }
}

/* Even unoptimized code gives each value a few stack slots at most. */
static size_t frame_bound(const Rewriter *rw, LLVMValueRef function)
{
    size_t bytes = MAX_STORE_BYTES;
    Values instructions = list_instructions(rw->cx, function);
    EACH (at, instructions)
        if (LLVMTypeIsSized(LLVMTypeOf(*at)))
            bytes += 16 * LLVMABISizeOfType(rw->layout, LLVMTypeOf(*at)) + 32;
    return bytes;
}

/* Without the second attribute LLVM would copy the map to local memory, where TMA cannot read it. */
static bool takes_tensor_maps(const Rewriter *rw, LLVMValueRef function)
{
    static const char constant[] = "nvvm.grid_constant";
    bool takes = false;
    for (unsigned i = 1; i <= LLVMCountParams(function); i++) {
        if (!LLVMGetEnumAttributeAtIndex(function, i, attribute_kind("byval")))
            continue;
        if (!LLVMGetStringAttributeAtIndex(function, i, constant, strlen(constant)))
            refuse(rw, "takes argument %u by value, but not as a grid constant", i);
        takes = true;
    }
    return takes;
}

static void load_arguments(Rewriter *rw, LLVMValueRef function, LLVMValueRef arguments)
{
    const PlanKernel *plan = rw->kernel->plan;
    int count = (int)LLVMCountParams(function);
    if (takes_tensor_maps(rw, function) ? count > plan->args.count : count != plan->args.count)
        refuse(rw, "takes %u arguments, and the plan gives it %d", LLVMCountParams(function), plan->args.count);
    for (int i = 0; i < count; i++) {
        LLVMValueRef parameter = LLVMGetParam(function, i);
        LLVMTypeRef type = LLVMTypeOf(parameter);
        if (LLVMStoreSizeOfType(rw->layout, type) > sizeof(uint64_t) ||
            (is_pointer(type) && plan->args.at[i].kind == ARG_SYMBOL))
            refuse(rw, "does not take what the plan gives it as argument %d", i + 1);
        LLVMValueRef value = load_bytes(rw, type, byte_at(rw, arguments, i * sizeof(uint64_t)));
        LLVMReplaceAllUsesWith(parameter, value);
        if (is_pointer(type))
            add_argument_root(rw, value, i);
    }
}

void rewrite_kernel(Rewriter *rw, LLVMValueRef function)
{
    LLVMTypeRef parameters[] = {rw->pointer, rw->pointer};
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(rw->context), parameters, COUNT_OF(parameters), false);
    /* No symbol that the back end calls has a dot in it. */
    LLVMValueRef entry = LLVMAddFunction(rw->module, "simulated.kernel", type);
    LLVMBasicBlockRef start = LLVMAppendBasicBlockInContext(rw->context, entry, "");
    LLVMPositionBuilderAtEnd(rw->builder, start);
    LLVMSetCurrentDebugLocation2(rw->builder, NULL);
    rw->thread = LLVMGetParam(entry, 0);
    rw->staging = LLVMBuildAlloca(rw->builder, LLVMArrayType2(rw->i8, MAX_STORE_BYTES), "");
    load_arguments(rw, function, LLVMGetParam(entry, 1));
    add_own_roots(rw, function);
    LLVMBuildBr(rw->builder, LLVMGetEntryBasicBlock(function));

    Values instructions = {0}, scaffolding = {0};
    for (LLVMBasicBlockRef block; (block = LLVMGetFirstBasicBlock(function));) {
        for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at)) {
            Values *list = is_scaffolding(at) ? &scaffolding : &instructions;
            PUSH(rw->cx, list, at);
        }
        LLVMRemoveBasicBlockFromParent(block);
        LLVMAppendExistingBasicBlock(entry, block);
    }
    LLVMGlobalClearMetadata(function);
    add_tickets(rw, instructions);
    rewrite_body(rw, instructions);
    EACH (instruction, scaffolding) {
        visit(rw, *instruction);
        if (LLVMGetFirstUse(*instruction))
            refuse(rw, "uses a buffer resource other than in a load or a store, which the simulator does not model");
        replace_current(rw, NULL);
    }
    split_long_blocks(rw, entry);
    rw->kernel->symbol = format_text(rw->cx, "%s", value_name(entry));
    rw->kernel->instruction_count = instructions.count;
    rw->kernel->frame_bytes = frame_bound(rw, entry);
}
