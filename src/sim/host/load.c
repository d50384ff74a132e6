/* Reads a GPU module, checks it against the plan, and has each kernel rewritten. */
#include "base/llvm_lock.h"
#include "sim/host/assembly.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void refuse(const Rewriter *rw, const char *format, ...)
{
    int line = rw->current ? (int)LLVMGetDebugLocLine(rw->current) : 0;
    char text[sizeof rw->cx->error];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fail(rw->cx, line ? (Loc){line, 1} : rw->kernel->plan->loc, "kernel %s %s", rw->kernel->plan->name, text);
}

static void dispose_error_message(void *message)
{
    LLVMDisposeErrorMessage(message);
}

void check_llvm(Ctx *cx, LLVMErrorRef error)
{
    if (!error)
        return;
    char *message = LLVMGetErrorMessage(error);
    defer(cx, dispose_error_message, message);
    fail(cx, NO_LOC, "the simulator cannot compile for this host: %s", message);
}

void run_passes(Ctx *cx, LLVMModuleRef module, const char *passes)
{
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    lock_llvm_for_reading();
    LLVMErrorRef error = LLVMRunPasses(module, passes, NULL, options);
    unlock_llvm();
    LLVMDisposePassBuilderOptions(options);
    check_llvm(cx, error);
}

const char *value_name(LLVMValueRef value)
{
    size_t length = 0;
    return LLVMGetValueName2(value, &length);
}

static void dispose_context(void *context)
{
    LLVMContextDispose(context); /* and its modules */
}

static void dispose_builder(void *builder)
{
    LLVMDisposeBuilder(builder);
}

static void dispose_layout(void *layout)
{
    LLVMDisposeTargetData(layout);
}

static void dispose_message(void *message)
{
    LLVMDisposeMessage(message);
}

static void verify(Ctx *cx, LLVMModuleRef module, const char *complaint)
{
    char *message = NULL;
    bool is_broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &message);
    defer(cx, dispose_message, message);
    if (is_broken)
        fail(cx, NO_LOC, "%s: %s", complaint, message);
}

/* Without a handler LLVM prints warnings, and exits on errors. */
static void note_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *data)
{
    Program *program = data;
    if (LLVMGetDiagInfoSeverity(diagnostic) != LLVMDSError)
        return;
    char *description = LLVMGetDiagInfoDescription(diagnostic);
    snprintf(program->llvm_error, sizeof program->llvm_error, "%s", description);
    LLVMDisposeMessage(description);
}

static LLVMModuleRef parse(Program *program, Bytes code)
{
    Ctx *cx = &program->cx;
    LLVMContextRef context = LLVMContextCreate();
    defer(cx, dispose_context, context);
    LLVMContextSetDiagnosticHandler(context, note_diagnostic, program);
    LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(code.at, code.size, "module");
    LLVMModuleRef module = NULL;
    char *message = NULL;
    lock_llvm_for_reading();
    bool has_failed = LLVMParseIRInContext2(context, buffer, &module, &message);
    unlock_llvm();
    LLVMDisposeMemoryBuffer(buffer);
    if (has_failed) {
        defer(cx, dispose_message, message);
        fail(cx, NO_LOC, "the simulator runs LLVM IR, and cannot read this code: %s", message);
    }
    verify(cx, module, "the LLVM module is not valid");
    return module;
}

static bool is_entry_point(LLVMValueRef function)
{
    unsigned convention = LLVMGetFunctionCallConv(function);
    return convention == LLVMPTXKernelCallConv || convention == LLVMAMDGPUKERNELCallConv;
}

Values list_instructions(Ctx *cx, LLVMValueRef function)
{
    Values instructions = {0};
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block; block = LLVMGetNextBasicBlock(block))
        for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at))
            PUSH(cx, &instructions, at);
    return instructions;
}

unsigned attribute_kind(const char *name)
{
    return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

/* Only an entry point knows its thread, so nothing else may be left. */
static void inline_helpers(Ctx *cx, LLVMModuleRef module)
{
    bool has_helpers = false;
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function)) {
        if (LLVMIsDeclaration(function) || is_entry_point(function))
            continue;
        has_helpers = true;
        LLVMSetLinkage(function, LLVMInternalLinkage);
        LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute_kind("noinline"));
        LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute_kind("optnone"));
        LLVMAddAttributeAtIndex(
            function, LLVMAttributeFunctionIndex,
            LLVMCreateEnumAttribute(LLVMGetModuleContext(module), attribute_kind("alwaysinline"), 0));
    }
    if (has_helpers)
        run_passes(cx, module, "always-inline,globaldce");
}

static const char *string_attribute(Ctx *cx, LLVMValueRef function, const char *name)
{
    LLVMAttributeRef attribute =
        LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, name, strlen(name));
    if (!attribute)
        return NULL;
    unsigned length = 0;
    const char *value = LLVMGetStringAttributeValue(attribute, &length);
    return format_text(cx, "%.*s", (int)length, length ? value : "");
}

/* Reads up to three numbers between commas. Missing ones are 1. */
static bool numbers_attribute(Ctx *cx, LLVMValueRef function, const char *name, uint32_t numbers[3])
{
    const char *text = string_attribute(cx, function, name);
    for (int i = 0; text && i < 3; i++) {
        char *end = NULL;
        unsigned long number = strtoul(text, &end, 10);
        numbers[i] = end == text ? 1 : (uint32_t)number;
        text = *end == ',' ? end + 1 : end;
    }
    return text != NULL;
}

static void read_launch_bounds(Ctx *cx, Kernel *kernel, LLVMValueRef function)
{
    uint32_t numbers[3];
    kernel->min_threads = 1;
    kernel->max_threads = MAX_BLOCK_THREADS;
    numbers_attribute(cx, function, "nvvm.reqntid", kernel->required_block);
    if (numbers_attribute(cx, function, "nvvm.maxntid", numbers))
        kernel->max_threads = numbers[0] * numbers[1] * numbers[2];
    if (numbers_attribute(cx, function, "amdgpu-flat-work-group-size", numbers)) {
        kernel->min_threads = numbers[0];
        kernel->max_threads = numbers[1];
    }
}

static void read_cluster_shape(const Rewriter *rw, LLVMValueRef function)
{
    Kernel *kernel = rw->kernel;
    uint32_t *shape = kernel->cluster;
    shape[0] = shape[1] = shape[2] = 1;
    if (!numbers_attribute(rw->cx, function, "nvvm.cluster_dim", shape))
        return;
    if (!(kernel->chip->features & HAS_SM90))
        refuse(rw, "asks for clusters, which %s does not have", kernel->chip->name);
    double blocks = (double)shape[0] * shape[1] * shape[2];
    if (blocks < 1 || blocks > MAX_CLUSTER_BLOCKS)
        refuse(rw, "asks for clusters of %.0f blocks, and a portable one has 1 to %d", blocks, MAX_CLUSTER_BLOCKS);
    kernel->needs_clocks = blocks > 1;
}

static const Chip *chip_of(const Rewriter *rw, LLVMValueRef function, const Target *target)
{
    const char *name = string_attribute(rw->cx, function, "target-cpu");
    const Chip *chip = find_chip(name ? name : target->name);
    if (!chip)
        refuse(rw, "is for %s, which the simulator does not know", name ? name : target->name);
    const char *triple = LLVMGetTarget(rw->module), *architecture = chip->features & HAS_AMD ? "amdgcn" : "nvptx64";
    if (strncmp(triple, architecture, strlen(architecture)) != 0)
        refuse(rw, "is for %s, but its module is for \"%s\"", chip->name, triple);
    const char *features = string_attribute(rw->cx, function, "target-features");
    if (features && chip->lanes == 32 && strstr(features, "+wavefrontsize64"))
        refuse(rw, "asks for 64 lanes, and the simulator runs %s with 32", chip->name);
    return chip;
}

static void load_kernel(Program *program, Kernel *kernel, LLVMBuilderRef builder, LLVMTargetDataRef layout, Map *tables)
{
    Ctx *cx = &program->cx;
    LLVMContextRef context = LLVMGetModuleContext(kernel->module);
    Rewriter rw = {.cx = cx,
                   .kernel = kernel,
                   .module = kernel->module,
                   .context = context,
                   .builder = builder,
                   .tables = tables,
                   .counts = program->options.counts,
                   .layout = layout,
                   .i8 = LLVMInt8TypeInContext(context),
                   .i32 = LLVMInt32TypeInContext(context),
                   .i64 = LLVMInt64TypeInContext(context),
                   .pointer = LLVMPointerTypeInContext(context, 0)};
    LLVMValueRef function = LLVMGetNamedFunction(kernel->module, kernel->plan->name);
    if (!function || LLVMIsDeclaration(function) || !is_entry_point(function))
        refuse(&rw, "is not an entry point of the module");
    kernel->chip = chip_of(&rw, function, program->plan->target);
    read_launch_bounds(cx, kernel, function);
    read_cluster_shape(&rw, function);
    rewrite_kernel(&rw, function);
    replace_roots(&rw, kernel->plan == &LAST(program->plan->kernels));
}

void keep_only(Ctx *cx, LLVMModuleRef module, const Kernel *kernels, int count)
{
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function))
        if (!LLVMIsDeclaration(function))
            LLVMSetLinkage(function, LLVMInternalLinkage);
    for (int i = 0; i < count; i++)
        LLVMSetLinkage(LLVMGetNamedFunction(module, kernels[i].symbol), LLVMExternalLinkage);
    for (LLVMValueRef global; (global = LLVMGetFirstGlobal(module));)
        LLVMDeleteGlobal(global);
    run_passes(cx, module, "globaldce,function(dce)");
}

/* Compiling a kernel copies its module, since LLVM's C API cannot copy one function. So a large module is halved. */
static void share_out(Ctx *cx, LLVMModuleRef module, Kernel *kernels, int count)
{
    enum { MAX_KERNELS_IN_MODULE = 16 };
    if (count <= MAX_KERNELS_IN_MODULE)
        return;
    int kept = count / 2;
    LLVMModuleRef other = LLVMCloneModule(module); /* the context owns it */
    for (int i = kept; i < count; i++)
        kernels[i].module = other;
    keep_only(cx, module, kernels, kept);
    keep_only(cx, other, kernels + kept, count - kept);
    share_out(cx, module, kernels, kept);
    share_out(cx, other, kernels + kept, count - kept);
}

void load_program(Program *program, Bytes code)
{
    Ctx *cx = &program->cx;
    LLVMModuleRef module = parse(program, code);
    LLVMSetModuleInlineAsm2(module, "", 0);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
    defer(cx, dispose_builder, builder);
    bool had_assembly =
        strncmp(LLVMGetTarget(module), "nvptx", strlen("nvptx")) == 0 && lower_assembly(cx, module, builder);
    inline_helpers(cx, module);
    if (had_assembly) /* so that what passes through some is plainly the same value */
        run_passes(cx, module, "function(instsimplify)");
    LLVMTargetDataRef layout = LLVMCreateTargetData(LLVMGetDataLayoutStr(module));
    defer(cx, dispose_layout, layout);
    LLVMSetDataLayout(module, ""); /* so that the host's stack is in address space 0 */
    Map tables = {0};
    program->kernels = NEW_ARRAY(cx, Kernel, program->plan->kernels.count);
    for (int i = 0; i < program->plan->kernels.count; i++) {
        program->kernels[i].plan = &program->plan->kernels.at[i];
        program->kernels[i].module = module;
        load_kernel(program, &program->kernels[i], builder, layout, &tables);
    }
    LLVMStripModuleDebugInfo(module);
    LLVMSetTarget(module, HOST_TRIPLE);
    verify(cx, module, "internal error: the simulator made invalid host code");
    share_out(cx, module, program->kernels, program->plan->kernels.count);
}
