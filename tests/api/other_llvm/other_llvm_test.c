#include "api/client.h"

#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <string.h>

static char *run_and_emit(const char *target)
{
    int32_t a[6] = {1, 2, 3, 4, 5, 6}, b[6] = {0};
    Simulation run = simulate(parse_kernel("transpose", target));
    OK(tirc_launch, run.executable, &CALL(tirc_tensor(&HOST_TENSOR(a, INT32, 2, 3)), tirc_pointer(b)));
    static const int32_t transposed[] = {1, 4, 2, 5, 3, 6};
    ck_assert_mem_eq(b, transposed, sizeof b);
    char *code = NULL;
    OK(tirc_emit, run.module, TIRC_FORMAT_MODULE, &code, NULL);
    tirc_free(code);
    OK(tirc_emit, run.module, TIRC_FORMAT_ASM, &code, NULL);
    end_simulation(run);
    return code;
}

TEST_EACH(neither_llvm_sees_the_others_targets_or_options, 2)
{
    const char *target = _i ? "gfx942" : "sm_80";
    char *before = run_and_emit(target);
    ck_assert_ptr_null(LLVMGetFirstTarget());
    LLVMInitializeAllTargetInfos();
    LLVMInitializeAllTargets();
    LLVMParseCommandLineOptions(2, (const char *[]){"host", "-stop-before=finalize-isel"}, NULL);
    char *after = run_and_emit(target);
    ck_assert_str_eq(before, after);
    ck_assert_ptr_nonnull(LLVMGetTargetFromName("nvptx64"));
    tirc_free(before);
    tirc_free(after);
}
