/* A module's life: translation, verification, optimization and emission. */
#include "base/llvm_lock.h"
#include "llvmgen/emit.h"
#include "llvmgen/llvmgen.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Support.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* The lowering has done the large transformations, so a small part of O3 gives the same inner loops. */
static const char cleaning_passes[] =
    "always-inline,function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg)";
static const char optimizing_passes[] =
    /* Invariant terms and accumulators in memory leave their loops, and small loops are unrolled. */
    "function(reassociate,loop-mssa(licm),loop(indvars),loop-unroll<O3>,"
    /* The copies are cleaned up, and lose the guards that the outer counters' ranges decide. */
    "sroa,early-cse,instcombine<no-verify-fixpoint>,loop(indvars),simplifycfg,loop-mssa(licm))";

struct GpuModule {
    const Target *target;
    const Backend *backend;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMTargetMachineRef machine;
    char error[512]; /* the first that LLVM reported */
};

static void initialize_backends(void)
{
    lock_llvm_for_writing();
    nvptx_backend.initialize();
    amdgpu_backend.initialize();
    /* Straight-line strength reduction takes cubic time on unrolled code, and shortens none of tirc's loops. */
    LLVMParseCommandLineOptions(2, (const char *[]){"tirc", "-opt-disable=slsr"}, NULL);
    unlock_llvm();
}

static void dispose_module(void *resource)
{
    GpuModule *gpu = resource;
    if (gpu->machine)
        LLVMDisposeTargetMachine(gpu->machine);
    LLVMContextDispose(gpu->context);
}

static void record_error(GpuModule *gpu, const char *message)
{
    if (!gpu->error[0])
        snprintf(gpu->error, sizeof gpu->error, "%s", message);
}

/* Takes the message that a call of LLVM left, if it left one. */
static void take_message(GpuModule *gpu, bool failed, char *message)
{
    if (failed)
        record_error(gpu, message);
    LLVMDisposeMessage(message);
}

/* With a handler set, LLVM neither prints nor exits, but the call that met the error may report success. */
static void on_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *gpu)
{
    if (LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSError)
        take_message(gpu, true, LLVMGetDiagInfoDescription(diagnostic));
}

static void fail_on_error(Ctx *cx, const GpuModule *gpu)
{
    if (gpu->error[0])
        fail(cx, cx->here, "LLVM cannot compile this for %s: %s", gpu->target->name, gpu->error);
}

static void create_machine(GpuModule *gpu)
{
    LLVMTargetRef target = NULL;
    char *message = NULL;
    lock_llvm_for_reading();
    bool failed = LLVMGetTargetFromTriple(gpu->backend->triple, &target, &message);
    if (!failed)
        gpu->machine = LLVMCreateTargetMachine(target, gpu->backend->triple, gpu->target->name, gpu->target->features,
                                               LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelDefault);
    unlock_llvm();
    take_message(gpu, failed, message);
}

static GpuModule *create_module(Ctx *cx, const Target *target)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize_backends);

    GpuModule *gpu = NEW(cx, GpuModule);
    gpu->target = target;
    gpu->backend = target->vendor == VENDOR_NVIDIA ? &nvptx_backend : &amdgpu_backend;
    gpu->context = LLVMContextCreate();
    defer(cx, dispose_module, gpu);
    LLVMContextSetDiagnosticHandler(gpu->context, on_diagnostic, gpu);
    LLVMContextSetDiscardValueNames(gpu->context, true);
    create_machine(gpu);
    fail_on_error(cx, gpu);

    gpu->module = LLVMModuleCreateWithNameInContext("tirc", gpu->context);
    LLVMSetTarget(gpu->module, gpu->backend->triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(gpu->machine);
    LLVMSetModuleDataLayout(gpu->module, layout);
    LLVMDisposeTargetData(layout);
    return gpu;
}

static void dispose_builder(void *builder)
{
    LLVMDisposeBuilder(builder);
}

static void verify_module(GpuModule *gpu)
{
    char *message = NULL;
    bool failed = LLVMVerifyModule(gpu->module, LLVMReturnStatusAction, &message);
    take_message(gpu, failed, message);
}

static void run_passes(GpuModule *gpu, LLVMModuleRef module, const char *passes)
{
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(module, passes, gpu->machine, options);
    LLVMDisposePassBuilderOptions(options);
    if (error) {
        char *message = LLVMGetErrorMessage(error);
        record_error(gpu, message);
        LLVMDisposeErrorMessage(message);
    }
}

/* Strength reduction reads a ring's slot, k % 3, as a function of the counter, and then searches at length for nothing
 * in each address that uses it. */
static bool is_remainder(LLVMValueRef instruction)
{
    return LLVMGetInstructionOpcode(instruction) == LLVMURem;
}

/* Only arithmetic on data may wrap. */
static bool is_wrapping(LLVMValueRef value, LLVMOpcode opcode)
{
    return LLVMIsAInstruction(value) && LLVMGetInstructionOpcode(value) == opcode && !LLVMGetNSW(value) &&
           !LLVMIsAConstant(LLVMGetOperand(value, 1));
}

/* Reassociation would move all additions of an integer tile behind its multiplications, whose results then spill. */
static bool adds_product(LLVMValueRef instruction)
{
    return is_wrapping(instruction, LLVMAdd) && (is_wrapping(LLVMGetOperand(instruction, 0), LLVMMul) ||
                                                 is_wrapping(LLVMGetOperand(instruction, 1), LLVMMul));
}

/* Those passes do not look through a freeze. */
static void freeze_all(LLVMModuleRef module, LLVMBuilderRef builder, bool (*matches)(LLVMValueRef instruction))
{
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function)) {
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block; block = LLVMGetNextBasicBlock(block)) {
            for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at)) {
                if (!matches(at))
                    continue;
                LLVMPositionBuilderBefore(builder, LLVMGetNextInstruction(at));
                LLVMValueRef frozen = LLVMBuildFreeze(builder, at, "");
                LLVMReplaceAllUsesWith(at, frozen);
                LLVMSetOperand(frozen, 0, at);
            }
        }
    }
}

GpuModule *generate_module(Ctx *cx, Stmts kernels, const Target *target)
{
    GpuModule *gpu = create_module(cx, target);
    Emitter em = {.cx = cx, .target = target, .backend = gpu->backend, .context = gpu->context, .module = gpu->module};
    em.builder = LLVMCreateBuilderInContext(gpu->context);
    Cleanup *builder = defer(cx, dispose_builder, em.builder);
    if (gpu->backend->describe_module)
        gpu->backend->describe_module(&em);
    emit_kernels(&em, kernels);
    if (em.calls_math_library)
        link_math_library(&em);

    lock_llvm_for_reading();
    verify_module(gpu);
    if (!gpu->error[0]) {
        run_passes(gpu, gpu->module, cleaning_passes);
        freeze_all(gpu->module, em.builder, adds_product);
        run_passes(gpu, gpu->module, optimizing_passes);
        freeze_all(gpu->module, em.builder, is_remainder);
    }
    unlock_llvm();
    cleanup_now(builder);
    fail_on_error(cx, gpu);
    return gpu;
}

GpuModule *read_module(Ctx *cx, Bytes text, const Target *target)
{
    GpuModule *gpu = create_module(cx, target);
    if (gpu->backend->describe_module)
        gpu->backend->describe_module(
            &(Emitter){.cx = cx, .target = target, .context = gpu->context, .module = gpu->module});
    LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(text.at, text.size, "module");
    LLVMContextSetDiscardValueNames(gpu->context, false);
    LLVMModuleRef parsed = NULL;
    char *message = NULL;
    lock_llvm_for_reading();
    bool failed = LLVMParseIRInContext2(gpu->context, buffer, &parsed, &message);
    take_message(gpu, failed, message);
    if (!failed && !LLVMLinkModules2(gpu->module, parsed))
        verify_module(gpu);
    unlock_llvm();
    LLVMDisposeMemoryBuffer(buffer);
    fail_on_error(cx, gpu);
    return gpu;
}

static void dispose_buffer(void *buffer)
{
    LLVMDisposeMemoryBuffer(buffer);
}

static void dispose_message(void *message)
{
    LLVMDisposeMessage(message);
}

static Bytes take_buffer(Ctx *cx, LLVMMemoryBufferRef buffer)
{
    Cleanup *cleanup = defer(cx, dispose_buffer, buffer);
    size_t size = LLVMGetBufferSize(buffer);
    Bytes bytes = {memcpy(ctx_alloc(cx, size + 1, 1), LLVMGetBufferStart(buffer), size), size};
    cleanup_now(cleanup);
    return bytes;
}

static Bytes print_module(Ctx *cx, const GpuModule *gpu)
{
    char *text = LLVMPrintModuleToString(gpu->module);
    Cleanup *cleanup = defer(cx, dispose_message, text);
    size_t size = strlen(text);
    Bytes bytes = {ctx_copy(cx, text, size + 1, 1), size};
    cleanup_now(cleanup);
    return bytes;
}

/* The code generator rewrites the module that it is given, so it gets a copy. */
static Bytes generate_code(Ctx *cx, GpuModule *gpu, LLVMCodeGenFileType kind)
{
    LLVMMemoryBufferRef buffer = NULL;
    char *message = NULL;
    lock_llvm_for_reading();
    LLVMModuleRef copy = LLVMCloneModule(gpu->module);
    LLVMStripModuleDebugInfo(copy);
    run_passes(gpu, copy, gpu->backend->codegen_passes);
    bool failed = LLVMTargetMachineEmitToMemoryBuffer(gpu->machine, copy, kind, &message, &buffer);
    LLVMDisposeModule(copy);
    unlock_llvm();
    take_message(gpu, failed, message);
    Bytes code = take_buffer(cx, buffer);
    fail_on_error(cx, gpu);
    return code;
}

Bytes emit_code(Ctx *cx, GpuModule *module, CodeKind kind)
{
    switch (kind) {
    case CODE_LLVM_TEXT: return print_module(cx, module);
    case CODE_LLVM_BITCODE: return take_buffer(cx, LLVMWriteBitcodeToMemoryBuffer(module->module));
    case CODE_ASSEMBLY: return generate_code(cx, module, LLVMAssemblyFile);
    default:
        if (!module->backend->link)
            fail(cx, NO_LOC, "%s has no code objects: its driver loads PTX", module->target->name);
        return module->backend->link(cx, generate_code(cx, module, LLVMObjectFile));
    }
}
