/* Compiles a rewritten kernel for this host. */
#include "base/llvm_lock.h"
#include "sim/host/rewriter.h"
#include "sim/models/floats.h"

#include <llvm-c/LLJIT.h>
#include <llvm-c/TargetMachine.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>

/* The back end calls these for conversions that the host lacks. A 16-bit float travels in a float's register. */

static float widen_half(float half)
{
    return half_to_float((uint16_t)float_bits(half));
}

static float double_to_half(double value)
{
    return float_with_bits((uint32_t)float_to_bits(TYPE(F16), value));
}

static float double_to_bfloat(double value)
{
    return float_with_bits((uint32_t)float_to_bits(TYPE(BF16), value));
}

static float narrow_to_half(float value)
{
    return float_with_bits(float_to_half(value));
}

static float narrow_to_bfloat(float value)
{
    return float_with_bits(float_to_bfloat(value));
}

#define FUNCTION(name) {#name, (uintptr_t)(name)}
#define MATH(name) FUNCTION(name), FUNCTION(name##f)

/* All that the back end may call. The host program's own symbols need not include the math library's. */
static void define_library(Ctx *cx, LLVMOrcLLJITRef jit)
{
    const struct {
        const char *name;
        uintptr_t address;
    } library[] = {{"__extendhfsf2", (uintptr_t)widen_half},
                   {"__truncsfhf2", (uintptr_t)narrow_to_half},
                   {"__truncdfhf2", (uintptr_t)double_to_half},
                   {"__truncsfbf2", (uintptr_t)narrow_to_bfloat},
                   {"__truncdfbf2", (uintptr_t)double_to_bfloat},
                   MATH(ceil),
                   MATH(cos),
                   MATH(exp),
                   MATH(exp10),
                   MATH(exp2),
                   MATH(floor),
                   MATH(fma),
                   MATH(fmax),
                   MATH(fmin),
                   MATH(fmod),
                   MATH(frexp),
                   MATH(ldexp),
                   MATH(log),
                   MATH(log10),
                   MATH(log2),
                   MATH(nearbyint),
                   MATH(rint),
                   MATH(round),
                   MATH(roundeven),
                   MATH(sin),
                   MATH(sincos),
                   MATH(trunc)};
    LLVMOrcCSymbolMapPair symbols[COUNT_OF(library)];
    for (int i = 0; i < COUNT_OF(library); i++)
        symbols[i] = (LLVMOrcCSymbolMapPair){
            LLVMOrcLLJITMangleAndIntern(jit, library[i].name),
            {library[i].address, {LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0}}};
    check_llvm(cx, LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(jit),
                                         LLVMOrcAbsoluteSymbols(symbols, COUNT_OF(symbols))));
}

static void initialize_host_target(void)
{
    lock_llvm_for_writing();
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    unlock_llvm();
}

/* Newer extensions are left out: their bfloat16 conversions flush denormals. */
static const char *host_features(const SimOptions *options)
{
    return options->is_host_baseline || !host_has_avx2() ? "" : "+avx2,+fma,+f16c,+bmi2,+popcnt";
}

static void dispose_machine(void *machine)
{
    LLVMDisposeTargetMachine(machine);
}

static void dispose_module(void *module)
{
    LLVMDisposeModule(module);
}

static void dispose_jit(void *jit)
{
    LLVMConsumeError(LLVMOrcDisposeLLJIT(jit));
}

static void ignore_error(void *unused, LLVMErrorRef error)
{
    (void)unused; /* ORC would print it, and the look-up fails anyway */
    LLVMConsumeError(error);
}

static LLVMTargetMachineRef host_machine(Ctx *cx, const SimOptions *options, Tier tier)
{
    LLVMTargetRef target = LLVMGetTargetFromName("x86-64");
    if (!target)
        fail(cx, NO_LOC, "LLVM cannot compile for this host");
    return LLVMCreateTargetMachine(target, HOST_TRIPLE, "x86-64", host_features(options),
                                   tier == TIER_QUICK ? LLVMCodeGenLevelNone : LLVMCodeGenLevelDefault, LLVMRelocPIC,
                                   LLVMCodeModelSmall);
}

static LLVMMemoryBufferRef emit_object(Program *program, const Kernel *kernel, Tier tier)
{
    Ctx *cx = &program->cx;
    LLVMTargetMachineRef machine = host_machine(cx, &program->options, tier);
    Cleanup *machine_cleanup = defer(cx, dispose_machine, machine);
    LLVMModuleRef module = LLVMCloneModule(kernel->module);
    Cleanup *module_cleanup = defer(cx, dispose_module, module);
    keep_only(cx, module, kernel, 1);
    LLVMMemoryBufferRef object = NULL;
    char *message = NULL;
    lock_llvm_for_reading();
    if (LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message, &object))
        snprintf(program->llvm_error, sizeof program->llvm_error, "%s", message);
    unlock_llvm();
    LLVMDisposeMessage(message);
    cleanup_now(module_cleanup);
    cleanup_now(machine_cleanup);
    if (*program->llvm_error) {
        LLVMDisposeMemoryBuffer(object);
        fail(cx, NO_LOC, "the simulator cannot compile for this host: %s", program->llvm_error);
    }
    return object;
}

void compile_kernel(Program *program, Kernel *kernel, Tier tier)
{
    Ctx *cx = &program->cx;
    LLVMOrcLLJITRef jit = NULL;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize_host_target);
    check_llvm(cx, LLVMOrcCreateLLJIT(&jit, NULL));
    defer(cx, dispose_jit, jit);
    LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(jit), ignore_error, NULL);
    define_library(cx, jit);
    check_llvm(cx,
               LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), emit_object(program, kernel, tier)));
    LLVMOrcExecutorAddress address = 0;
    check_llvm(cx, LLVMOrcLLJITLookup(jit, &address, kernel->symbol));
    kernel->entries[tier] = (Entry)address; // NOLINT(performance-no-int-to-ptr)
}
