/* Works out which region an access must stay within. */
#include "base/integer.h"
#include "sim/host/rewriter.h"

#include <string.h>

enum { CLUSTER_SPACE = 7, LOCAL_GAP_BYTES = 64, MAX_MERGES = 64, MAX_STEPS = 4096 };

/* Where pointers come from. */
typedef struct {
    Space space;
    int region;
    uint64_t address; /* that replaces it; 0 for an argument */
} Root;

static unsigned address_space(LLVMValueRef pointer)
{
    return LLVMGetPointerAddressSpace(LLVMTypeOf(pointer));
}

/* Both vendors number these alike. */
static Space space_of(const Rewriter *rw, LLVMValueRef pointer)
{
    if (address_space(pointer) == CLUSTER_SPACE && rw->kernel->chip->features & HAS_SM90)
        return SPACE_SHARED;
    switch (address_space(pointer)) {
    case 0: return SPACE_GENERIC;
    case 1:
    case 4: return SPACE_GLOBAL;
    case 3: return SPACE_SHARED;
    case 5: return SPACE_LOCAL;
    default: refuse(rw, "uses address space %u, which the simulator does not model", address_space(pointer));
    }
}

static void add_root(Rewriter *rw, LLVMValueRef value, Root root)
{
    map_put(rw->cx, &rw->roots, value, ctx_copy(rw->cx, &root, 1, sizeof root));
}

void add_argument_root(Rewriter *rw, LLVMValueRef argument, int position)
{
    add_root(rw, argument, (Root){SPACE_GLOBAL, position, 0});
}

static void add_own_region(Rewriter *rw, LLVMValueRef value, Region region)
{
    Kernel *kernel = rw->kernel;
    add_root(rw, value, (Root){region.space, all_shared_region(kernel) + 1 + kernel->own_regions.count, region.start});
    PUSH(rw->cx, &kernel->own_regions, region);
}

/* Returns its size. */
static uint64_t add_local_array(Rewriter *rw, LLVMValueRef alloca)
{
    Kernel *kernel = rw->kernel;
    LLVMValueRef count = LLVMGetOperand(alloca, 0);
    if (!LLVMIsAConstantInt(count))
        refuse(rw, "has a local array whose size is not constant");
    uint64_t bytes = 0;
    if (__builtin_mul_overflow(LLVMABISizeOfType(rw->layout, LLVMGetAllocatedType(alloca)),
                               LLVMConstIntGetZExtValue(count), &bytes) ||
        bytes > UINT32_MAX)
        return UINT32_MAX;
    int64_t offset = round_up(kernel->local_bytes, min_i64(LLVMGetAlignment(alloca), 4096));
    const char *name =
        *value_name(alloca) ? format_text(rw->cx, "local buffer %s", value_name(alloca)) : "a local buffer";
    add_own_region(rw, alloca, (Region){LOCAL_BASE + offset, bytes, SPACE_LOCAL, true, .name = name});
    kernel->local_bytes = (uint32_t)round_up(offset + (int64_t)bytes + LOCAL_GAP_BYTES, LOCAL_GAP_BYTES);
    return bytes;
}

static void write_constant(Rewriter *rw, LLVMValueRef constant, char *to)
{
    LLVMTypeRef type = LLVMTypeOf(constant);
    size_t bytes = LLVMStoreSizeOfType(rw->layout, type);
    if (LLVMIsNull(constant) || LLVMIsUndef(constant))
        return;
    if (LLVMIsAConstantDataSequential(constant)) {
        const char *data = LLVMGetRawDataValues(constant, &bytes);
        memcpy(to, data, bytes);
    } else if (LLVMIsAConstantArray(constant) || LLVMIsAConstantStruct(constant)) {
        for (int i = 0; i < LLVMGetNumOperands(constant); i++) {
            LLVMValueRef part = LLVMGetOperand(constant, i);
            write_constant(rw, part,
                           to + (LLVMIsAConstantStruct(constant)
                                     ? LLVMOffsetOfElement(rw->layout, type, i)
                                     : i * LLVMABISizeOfType(rw->layout, LLVMTypeOf(part))));
        }
    } else if ((LLVMIsAConstantInt(constant) || LLVMIsAConstantFP(constant)) && bytes <= sizeof(uint64_t)) {
        LLVMTypeRef bits = LLVMIntTypeInContext(rw->context, LLVMSizeOfTypeInBits(rw->layout, type));
        uint64_t value = LLVMConstIntGetZExtValue(LLVMConstBitCast(constant, bits));
        memcpy(to, &value, bytes);
    } else {
        refuse(rw, "has a constant table that holds more than numbers");
    }
}

static const Region *place_table(Rewriter *rw, LLVMValueRef global)
{
    if (space_of(rw, global) == SPACE_SHARED || LLVMIsDeclaration(global) || !LLVMIsGlobalConstant(global))
        refuse(rw, "comes with the variable %s; the simulator has only constants and dynamic shared memory",
               value_name(global));
    size_t bytes = LLVMABISizeOfType(rw->layout, LLVMGlobalGetValueType(global));
    int64_t alignment = max_i64(LLVMGetAlignment(global), 1);
    char *room = ctx_alloc(rw->cx, bytes + alignment, 1);
    char *table = room + (round_up((int64_t)room, alignment) - (int64_t)room);
    write_constant(rw, LLVMGetInitializer(global), table);
    const char *name = format_text(rw->cx, "constant table %s", value_name(global));
    return ctx_copy(rw->cx, &(Region){(uint64_t)table, bytes, SPACE_GLOBAL, false, .name = name}, 1, sizeof(Region));
}

static void add_global_variable(Rewriter *rw, LLVMValueRef global)
{
    if (space_of(rw, global) == SPACE_SHARED && LLVMIsDeclaration(global)) {
        add_root(rw, global, (Root){SPACE_SHARED, all_shared_region(rw->kernel), SHARED_BASE});
        return;
    }
    if (!map_get(rw->tables, global))
        map_put(rw->cx, rw->tables, global, place_table(rw, global));
    add_own_region(rw, global, *(const Region *)map_get(rw->tables, global));
}

void add_own_roots(Rewriter *rw, LLVMValueRef function)
{
    for (LLVMValueRef global = LLVMGetFirstGlobal(rw->module); global; global = LLVMGetNextGlobal(global))
        if (strncmp(value_name(global), "llvm.", strlen("llvm.")) != 0)
            add_global_variable(rw, global);
    uint64_t bytes = 0;
    Values instructions = list_instructions(rw->cx, function);
    EACH (at, instructions)
        if (LLVMIsAAllocaInst(*at))
            bytes += add_local_array(rw, *at);
    const Chip *chip = rw->kernel->chip;
    if (bytes > chip->max_local_bytes)
        refuse(rw, "needs %llu bytes of local memory for each thread, and %s has %u", (unsigned long long)bytes,
               chip->name, chip->max_local_bytes);
}

/* The search for the one root of a pointer. */
typedef struct {
    LLVMValueRef merges[MAX_MERGES]; /* the phis and selects seen */
    int merge_count, steps;
    const Root *root;
    bool is_ambiguous;
} Trace;

static LLVMOpcode opcode_of(LLVMValueRef value)
{
    return LLVMIsAConstantExpr(value) ? LLVMGetConstOpcode(value) : LLVMGetInstructionOpcode(value);
}

static bool is_new_merge(Trace *trace, LLVMValueRef merge)
{
    for (int i = 0; i < trace->merge_count; i++)
        if (trace->merges[i] == merge)
            return false;
    trace->is_ambiguous |= trace->merge_count == MAX_MERGES;
    if (!trace->is_ambiguous)
        trace->merges[trace->merge_count++] = merge;
    return !trace->is_ambiguous;
}

static void trace_pointer(const Rewriter *rw, Trace *trace, LLVMValueRef pointer)
{
    LLVMOpcode opcode = opcode_of(pointer);
    while ((opcode == LLVMGetElementPtr || opcode == LLVMAddrSpaceCast || opcode == LLVMFreeze) &&
           trace->steps++ < MAX_STEPS) {
        pointer = LLVMGetOperand(pointer, 0);
        opcode = opcode_of(pointer);
    }
    if (opcode == LLVMPHI || opcode == LLVMSelect) {
        if (is_new_merge(trace, pointer))
            for (int i = opcode == LLVMSelect; i < LLVMGetNumOperands(pointer); i++)
                trace_pointer(rw, trace, LLVMGetOperand(pointer, i));
    } else if (!LLVMIsUndef(pointer)) {
        const Root *root = map_get(&rw->roots, pointer);
        trace->is_ambiguous |= !root || (trace->root && trace->root != root);
        trace->root = root;
    }
}

/* The shared buffer that the debug location names. LLVM gives an access that it has merged from two buffers no column,
 * unless it has joined neighbours into one wider access, which it does only at constant addresses, or made a copy. */
static int named_shared_region(const Rewriter *rw, LLVMValueRef pointer, const Access *access)
{
    LLVMValueRef instruction = rw->current;
    int all = all_shared_region(rw->kernel), named = (int)LLVMGetDebugLocColumn(instruction) - 1;
    LLVMValueRef value = LLVMIsAStoreInst(instruction) ? LLVMGetOperand(instruction, 0) : instruction;
    bool is_wide = !access->bytes || LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind;
    bool is_copy = LLVMIsAMemCpyInst(instruction) || LLVMIsAMemMoveInst(instruction);
    if (named < rw->kernel->plan->args.count || named >= all || is_copy || access->proxy == PROXY_NONE ||
        (is_wide && LLVMIsConstant(pointer)))
        return all;
    return named;
}

static void follow_pointer(const Rewriter *rw, LLVMValueRef pointer, Access *access)
{
    Trace trace = {0};
    trace_pointer(rw, &trace, pointer);
    const Root *root = trace.is_ambiguous ? NULL : trace.root;
    access->space = space_of(rw, pointer);
    if (root && access->space != SPACE_GENERIC && access->space != root->space)
        refuse(rw, "uses a pointer in an address space that it does not point into");
    if (root)
        access->space = root->space;
    access->region = root ? root->region : ANY_REGION;
    if (access->space == SPACE_SHARED)
        access->region = named_shared_region(rw, pointer, access);
    access->may_be_remote |= address_space(pointer) == CLUSTER_SPACE;
}

void locate_access(Rewriter *rw, LLVMValueRef pointer, Access *access)
{
    if (pointer)
        follow_pointer(rw, pointer, access);
    else
        access->region = access->space == SPACE_SHARED ? all_shared_region(rw->kernel) : ANY_REGION;
    access->number = rw->kernel->accesses.count;
    access->counter = current_counter(rw);
    access->line = (int)LLVMGetDebugLocLine(rw->current);
    PUSH(rw->cx, &rw->kernel->accesses, access);
}

void replace_roots(Rewriter *rw, bool is_last_kernel)
{
    EACH (entry, rw->roots.entries) {
        LLVMValueRef value = (LLVMValueRef)entry->key;
        const Root *root = entry->value;
        if (!root->address || (LLVMIsAGlobalVariable(value) && !is_last_kernel))
            continue;
        LLVMReplaceAllUsesWith(value,
                               LLVMConstIntToPtr(LLVMConstInt(rw->i64, root->address, false), LLVMTypeOf(value)));
        if (LLVMIsAAllocaInst(value))
            LLVMInstructionEraseFromParent(value);
    }
}
