/* Replaces calls of the chip's intrinsics by calls of their models. */
#include "base/integer.h"
#include "sim/host/assembly.h"
#include "sim/models/models.h"

enum { WORD_BYTES = 4, RESOURCE_SPACE = 8, WIDEST_BUFFER_ACCESS = 16 };

static bool calls(LLVMValueRef value, const char *name)
{
    return value && LLVMIsACallInst(value) && strcmp(value_name(LLVMGetCalledValue(value)), name) == 0;
}

static bool makes_resource(LLVMValueRef value)
{
    return calls(value, "llvm.amdgcn.make.buffer.rsrc.p8.p1");
}

/* gfx12's barrier comes in two halves. It is modelled where they are neighbours, and name the whole block. */
static bool is_first_half(LLVMValueRef signal)
{
    if (!calls(signal, "llvm.amdgcn.s.barrier.signal"))
        return false;
    LLVMValueRef wait = LLVMGetNextInstruction(signal);
    return calls(wait, "llvm.amdgcn.s.barrier.wait") && LLVMConstIntGetSExtValue(LLVMGetOperand(signal, 0)) == -1 &&
           LLVMConstIntGetSExtValue(LLVMGetOperand(wait, 0)) == -1;
}

bool is_scaffolding(LLVMValueRef instruction)
{
    return LLVMIsAFenceInst(instruction) || makes_resource(instruction) || is_first_half(instruction);
}

/* A memory intrinsic's alignment is a promise in an attribute. */
static uint32_t promised_alignment(LLVMValueRef call, unsigned operand)
{
    LLVMAttributeRef attribute = LLVMGetCallSiteEnumAttribute(call, operand + 1, attribute_kind("align"));
    return attribute ? (uint32_t)min_i64((int64_t)LLVMGetEnumAttributeValue(attribute), 16) : 1;
}

typedef struct {
    Site *site;
    size_t bytes;
    int pointers;
} Passing;

static void pass(Rewriter *rw, Passing *passing, LLVMValueRef bits)
{
    store_bytes(rw, bits, byte_at(rw, rw->thread, offsetof(Thread, operands) + passing->bytes));
    passing->bytes += round_up((int64_t)LLVMStoreSizeOfType(rw->layout, LLVMTypeOf(bits)), WORD_BYTES);
    if (passing->bytes > OPERAND_BYTES)
        refuse(rw, "gives %s more operands than its model has room for", passing->site->model.title);
}

static void pass_pointer(Rewriter *rw, Passing *passing, LLVMValueRef pointer, Access access)
{
    if (access.alignment) {
        passing->site->pointers[passing->pointers] = access;
        locate_access(rw, pointer, &passing->site->pointers[passing->pointers++]);
    }
    pass(rw, passing, address_bits(rw, pointer));
}

static bool is_constant(LLVMValueRef value, uint64_t number)
{
    return LLVMIsAConstantInt(value) && LLVMConstIntGetZExtValue(value) == number;
}

/* make.buffer.rsrc(base, stride, size, flags). The flags are those of a plain array of words. */
static void pass_resource(Rewriter *rw, Passing *passing, LLVMValueRef resource)
{
    uint32_t flags = rw->kernel->chip->features & HAS_RDNA ? 0x31027000 : 0x27000;
    if (!makes_resource(resource) || !is_constant(LLVMGetOperand(resource, 1), 0) ||
        !is_constant(LLVMGetOperand(resource, 3), flags))
        refuse(rw,
               "uses a buffer resource that does not come straight from make.buffer.rsrc with stride 0 and flags %#x",
               flags);
    const Model *model = &passing->site->model;
    LLVMValueRef value = model->writes ? LLVMGetOperand(rw->current, 0) : rw->current;
    uint64_t bytes = LLVMStoreSizeOfType(rw->layout, LLVMTypeOf(value));
    if (bytes > WIDEST_BUFFER_ACCESS || (!is_power_of_two((int64_t)bytes) && bytes % WORD_BYTES))
        refuse(rw, "makes %s of %llu bytes, which the simulator does not model", model->title,
               (unsigned long long)bytes);
    pass_pointer(rw, passing, LLVMGetOperand(resource, 0),
                 (Access){.bytes = (uint32_t)bytes,
                          .alignment = (uint32_t)min_i64((int64_t)bytes, WORD_BYTES),
                          .is_one_piece = true,
                          .writes = model->writes});
    pass(rw, passing, LLVMGetOperand(resource, 2));
}

static Access described_access(const Rewriter *rw, const Passing *passing, unsigned operand)
{
    const Model *model = &passing->site->model;
    if (model->pointers)
        return model->pointers[passing->pointers];
    return (Access){.bytes = model->bytes,
                    .alignment = model->alignment ? model->alignment : promised_alignment(rw->current, operand),
                    .writes = model->writes && !passing->pointers,
                    .title = model->title};
}

void describe_other_accesses(Rewriter *rw, Site *site, int first)
{
    for (int i = first; site->model.pointers && site->model.pointers[i].alignment; i++) {
        site->pointers[i] = site->model.pointers[i];
        locate_access(rw, NULL, &site->pointers[i]);
    }
}

static void pass_operands(Rewriter *rw, Site *site)
{
    Passing passing = {.site = site};
    for (unsigned i = 0; i < LLVMGetNumArgOperands(rw->current); i++) {
        LLVMValueRef operand = LLVMGetOperand(rw->current, i);
        LLVMTypeRef type = LLVMTypeOf(operand);
        if (is_pointer(type) && LLVMGetPointerAddressSpace(type) == RESOURCE_SPACE)
            pass_resource(rw, &passing, operand);
        else if (is_pointer(type))
            pass_pointer(rw, &passing, operand, described_access(rw, &passing, i));
        else if (LLVMIsAMemIntrinsic(rw->current) && i == 2)
            pass(rw, &passing, LLVMBuildZExtOrBitCast(rw->builder, operand, rw->i64, ""));
        else if (LLVMGetTypeKind(type) == LLVMIntegerTypeKind && LLVMGetIntTypeWidth(type) < 32)
            pass(rw, &passing, LLVMBuildZExt(rw->builder, operand, rw->i32, ""));
        else
            pass(rw, &passing, operand);
    }
    describe_other_accesses(rw, site, passing.pointers);
}

/* Whether a fence that reaches the block's other waves stands between the barrier and any access on that side. */
static bool is_fenced(LLVMValueRef barrier, LLVMValueRef (*step)(LLVMValueRef), LLVMAtomicOrdering wrong_way)
{
    LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(barrier));
    for (LLVMValueRef at = step(barrier); at && !LLVMIsALoadInst(at) && !LLVMIsAStoreInst(at); at = step(at)) {
        if (!LLVMIsAFenceInst(at) || LLVMGetOrdering(at) == wrong_way || LLVMIsAtomicSingleThread(at))
            continue;
        if (LLVMGetAtomicSyncScopeID(at) != LLVMGetSyncScopeID(context, "wavefront", strlen("wavefront")))
            return true;
    }
    return false;
}

LLVMValueRef load_result(Rewriter *rw, LLVMTypeRef type)
{
    return load_bytes(rw, type, byte_at(rw, rw->thread, offsetof(Thread, results)));
}

static void rewrite_modelled_call(Rewriter *rw, Model model)
{
    Site *site = new_site(rw, model);
    if (calls(rw->current, "llvm.amdgcn.s.barrier.wait") && !is_first_half(LLVMGetPreviousInstruction(rw->current)))
        refuse(rw, "waits at a barrier that it has not just signalled, which the simulator does not model");
    if (is_barrier(&model) && rw->kernel->chip->features & HAS_AMD)
        site->lacks_fences = !is_fenced(rw->current, LLVMGetPreviousInstruction, LLVMAtomicOrderingAcquire) ||
                             !is_fenced(rw->current, LLVMGetNextInstruction, LLVMAtomicOrderingRelease);
    pass_operands(rw, site);
    call_helper(rw, (uintptr_t)(model.run ? model.run : sim_wait), site, NULL, NULL);
    LLVMTypeRef type = LLVMTypeOf(rw->current);
    if (LLVMGetTypeKind(type) == LLVMVoidTypeKind)
        replace_current(rw, NULL);
    else
        replace_current(rw, load_result(rw, type));
}

/* What is still assembly by now is a wgmma, or unknown. */
static void rewrite_assembly(Rewriter *rw, LLVMValueRef callee)
{
    size_t length = 0;
    const char *text = LLVMGetInlineAsmAsmString(callee, &length);
    if (!rewrite_wgmma(rw))
        refuse(rw, "has inline assembly that the simulator does not know: %.*s", (int)min_i64((int64_t)length, 200),
               text);
}

void rewrite_call(Rewriter *rw, Map *models)
{
    LLVMValueRef callee = LLVMGetCalledValue(rw->current);
    if (LLVMIsAInlineAsm(callee)) {
        rewrite_assembly(rw, callee);
        return;
    }
    if (!LLVMIsAFunction(callee))
        refuse(rw, "has an indirect call, which the simulator does not model");
    const char *name = value_name(callee);
    if (!LLVMGetIntrinsicID(callee))
        refuse(rw, "calls %s, which %s", name,
               LLVMIsDeclaration(callee) ? "is neither defined nor an intrinsic" : "cannot be inlined");
    if (is_portable_intrinsic(name)) {
        rewrite_arithmetic(rw);
        return;
    }
    if (is_hint(name)) {
        replace_current(rw, NULL);
        return;
    }
    if (!map_get(models, callee)) {
        Model *model = NEW(rw->cx, Model);
        uint32_t features = 0;
        if (!find_model(rw->cx, name, model, &features))
            refuse(rw, "calls %s, which the simulator does not know", name);
        if ((rw->kernel->chip->features & features) != features)
            refuse(rw, "calls %s, which %s does not have", name, rw->kernel->chip->name);
        map_put(rw->cx, models, callee, model);
    }
    rewrite_modelled_call(rw, *(const Model *)map_get(models, callee));
}
