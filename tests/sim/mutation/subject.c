#include "subject.h"

#include <llvm-c/IRReader.h>
#include <string.h>

void prepare_subject(Subject *subject, const char *source, const tirc_compile_options *options)
{
    MUST(tirc_compile(source, strlen(source), options, &subject->module, &subject->error));
    MUST(tirc_emit(subject->module, TIRC_FORMAT_LLVM, &subject->code, NULL, &subject->error));
    MUST(tirc_device_open(&(tirc_device_options){sizeof(tirc_device_options), .kind = TIRC_DEVICE_SIM},
                          &subject->device, &subject->error));
    size_t count = tirc_module_describe(subject->module)->param_count;
    ck_assert_uint_le(count, MAX_PARAMS);
    subject->call.struct_size = sizeof subject->call;
    tirc_layout layout;
    for (size_t i = 0; i < count; i++) {
        MUST(tirc_infer_layout(subject->module, &subject->call, i, &layout, &subject->error));
        subject->args[i] = tirc_pointer(NULL);
        MUST(tirc_allocate(subject->device, layout.bytes, &subject->args[i].pointer, &subject->error));
    }
    subject->call.args = subject->args;
    subject->call.arg_count = count;
    for (size_t i = 0; i < count; i++)
        MUST(tirc_fill_random(subject->module, &subject->call, i, i, &subject->error));
}

static void release(Subject *subject)
{
    for (size_t i = 0; i < subject->call.arg_count; i++)
        tirc_deallocate(subject->device, subject->args[i].pointer);
    tirc_device_close(subject->device);
    tirc_free(subject->code);
    tirc_module_free(subject->module);
}

static bool runs(Subject *subject, const char *code)
{
    subject->module->code[CODE_LLVM_BITCODE] = (Bytes){code, strlen(code)};
    tirc_executable *executable = NULL;
    MUST(tirc_load(subject->module, subject->device, &executable, &subject->error));
    bool has_run = tirc_launch(executable, &subject->call, &subject->error) == TIRC_OK;
    tirc_executable_free(executable);
    return has_run;
}

const char *callee_name(LLVMValueRef instruction)
{
    return LLVMIsACallInst(instruction) ? LLVMGetValueName2(LLVMGetCalledValue(instruction), &(size_t){0}) : "";
}

static bool synchronizes(LLVMValueRef instruction)
{
    const char *name = callee_name(instruction);
    return LLVMIsAFenceInst(instruction) || strstr(name, "barrier") || strstr(name, "bar.warp") ||
           strstr(name, "wait") || strstr(name, "fence");
}

/* NULL after the last. */
static LLVMValueRef nth_synchronization(LLVMModuleRef module, int number)
{
    for (LLVMValueRef kernel = LLVMGetFirstFunction(module); kernel; kernel = LLVMGetNextFunction(kernel))
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(kernel); block; block = LLVMGetNextBasicBlock(block))
            for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at))
                if (synchronizes(at) && number-- == 0)
                    return at;
    return NULL;
}

/* A wait that gives a result succeeds at once. */
static bool runs_without(Subject *subject, LLVMModuleRef module, int number)
{
    LLVMModuleRef mutant = LLVMCloneModule(module);
    LLVMValueRef instruction = nth_synchronization(mutant, number);
    if (LLVMGetFirstUse(instruction))
        LLVMReplaceAllUsesWith(instruction, LLVMConstAllOnes(LLVMTypeOf(instruction)));
    LLVMInstructionEraseFromParent(instruction);
    char *code = LLVMPrintModuleToString(mutant);
    bool survives = runs(subject, code);
    LLVMDisposeMessage(code);
    LLVMDisposeModule(mutant);
    return survives;
}

void survey_mutants(Survey *survey)
{
    Subject *subject = &survey->subject;
    ck_assert_msg(runs(subject, subject->code), "%s", subject->error.cause);
    LLVMContextRef context = LLVMContextCreate();
    LLVMMemoryBufferRef text = LLVMCreateMemoryBufferWithMemoryRange(subject->code, strlen(subject->code), "", true);
    LLVMModuleRef module = NULL;
    ck_assert(!LLVMParseIRInContext2(context, text, &module, NULL));
    for (int number = 0; nth_synchronization(module, number); number++) {
        bool survives = runs_without(subject, module, number);
        survey->judge(survey, nth_synchronization(module, number), survives);
        *(survives ? &survey->survivors : &survey->caught) += 1;
    }
    ctx_release(&survey->cx);
    LLVMDisposeMemoryBuffer(text);
    LLVMContextDispose(context);
    release(subject);
}

static bool reaches(Ctx *cx, LLVMBasicBlockRef from, LLVMBasicBlockRef to, Map *seen)
{
    LLVMValueRef end = LLVMGetBasicBlockTerminator(from);
    for (unsigned i = 0; i < LLVMGetNumSuccessors(end); i++) {
        LLVMBasicBlockRef next = LLVMGetSuccessor(end, i);
        if (map_get(seen, next))
            continue;
        map_put(cx, seen, next, next);
        if (next == to || reaches(cx, next, to, seen))
            return true;
    }
    return false;
}

bool is_in_loop(Survey *survey, LLVMValueRef instruction)
{
    LLVMBasicBlockRef block = LLVMGetInstructionParent(instruction);
    return reaches(&survey->cx, block, block, &(Map){0});
}
