/* Deletes each barrier, wait and fence in turn from the planner's products. */
#include "subject.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

static const char source_format[] = "@T.prim_func\n"
                                    "def f(a: T.handle, b: T.handle, c: T.handle):\n"
                                    "    batches = T.int32()\n"
                                    "    m, n, k = T.meta_var(%d), T.meta_var(%d), T.meta_var(%d)\n"
                                    "    A = T.match_buffer(a, (batches, m, k), \"%s\")\n"
                                    "    B = T.match_buffer(b, (batches, n, k), \"%s\")\n"
                                    "    C = T.match_buffer(c, (batches, m, n), \"float32\")\n"
                                    "    for g, i, j in T.grid(batches, m, n):\n"
                                    "        C[g, i, j] = T.float32(0)\n"
                                    "        for r in range(k):\n"
                                    "            C[g, i, j] += T.Cast(\"float32\", %s) * T.Cast(\"float32\", %s)\n";

/* The simulator has four processors, so a block takes several tiles, and its ring wraps around. */
static const struct {
    const char *target, *wanted, *type, *a, *b;
    int batches, m, n, k;
} kernels[] = {
    {"sm_90a", "wgmma * cluster=2x1 ping-pong", "float16", "A[g, i, r]", "B[g, j, r]", 3, 320, 128, 448},
    {"sm_90a", "wgmma * fed=ab", "float16", "T.max(A[g, i, r], 0)", "B[g, j * 7 % n, r]", 9, 72, 31, 320},
    {"sm_90a", "wgmma *", "float8_e4m3fn", "A[g, i, r]", "B[g, j, r]", 9, 72, 31, 640},
    {"sm_80", "mma* stages=3", "float16", "A[g, i, r]", "T.max(B[g, j, r], 0)", 1, 64, 64, 448},
    {"gfx942", "mfma* ping-pong", "float16", "A[g, i, r]", "B[g, j, r]", 1, 128, 128, 320},
};

static const struct {
    const char *callee, *reason;
} harmless[] = {
    {"llvm.amdgcn.sched.barrier", "it only binds LLVM's scheduler"},
    {"llvm.nvvm.fence.mbarrier_init.release.cluster", "the barrier after it releases the same writes"},
    {"llvm.nvvm.cp.async.wait.all", "consumers wait for the copies, and only PTX's text asks that their thread does"},
};

static void choose(Subject *subject, const char *source, const char *target, const char *wanted)
{
    tirc_compile_options options = {sizeof options, .target = target, .lazy = true};
    MUST(tirc_compile(source, strlen(source), &options, &subject->module, &subject->error));
    MUST(tirc_emit(subject->module, TIRC_FORMAT_LOWERED, &subject->code, NULL, &subject->error));
    char choice[256] = "";
    EACH (decision, subject->module->lowered.decisions)
        EACH (candidate, decision->candidates)
            if (!choice[0] && fnmatch(wanted, candidate->settings, 0) == 0)
                snprintf(choice, sizeof choice, "%s: %s", decision->name, candidate->settings);
    ck_assert_msg(choice[0], "no candidate is like %s", wanted);
    tirc_free(subject->code);
    tirc_module_free(subject->module);
    options.choices = choice;
    prepare_subject(subject, source, &options);
}

static bool meets_barrier_first(LLVMValueRef at, LLVMValueRef (*step)(LLVMValueRef))
{
    while (at && !LLVMIsALoadInst(at) && !LLVMIsAStoreInst(at) && strcmp(callee_name(at), "llvm.amdgcn.s.barrier") != 0)
        at = step(at);
    return at && LLVMIsACallInst(at);
}

/* A ping-pong's products touch no memory between their two barriers. Those that put one half of the block behind, and
 * let it catch up, order none. */
static bool is_idle_fence(Survey *survey, LLVMValueRef fence)
{
    return LLVMIsAFenceInst(fence) &&
           (!is_in_loop(survey, fence) || (meets_barrier_first(fence, LLVMGetPreviousInstruction) &&
                                           meets_barrier_first(fence, LLVMGetNextInstruction)));
}

static void judge(Survey *survey, LLVMValueRef instruction, bool survives)
{
    bool is_harmless = false;
    for (int i = 0; i < COUNT_OF(harmless); i++)
        is_harmless |= strcmp(callee_name(instruction), harmless[i].callee) == 0;
    is_harmless |= survives && is_idle_fence(survey, instruction);
    /* The epilogue starts with a barrier, which the one for catching up makes needless. */
    if (survives && !is_harmless && strstr(kernels[survey->row].wanted, "mfma") && !is_in_loop(survey, instruction))
        is_harmless = survey->spare_barriers++ == 0;
    const char *cause = survey->subject.error.cause;
    ck_assert_msg(survives == is_harmless, "without %s, after %d others were caught: %s", callee_name(instruction),
                  survey->caught, survives ? "nothing notices" : cause);
    ck_assert_msg(survives || strstr(cause, "kernel f_product, block"), "%s", cause);
}

TEST_EACH(every_mutant_of_a_planned_kernel_is_caught_or_harmless, COUNT_OF(kernels))
{
    const char *type = kernels[_i].type;
    char source[1024];
    snprintf(source, sizeof source, source_format, kernels[_i].m, kernels[_i].n, kernels[_i].k, type, type,
             kernels[_i].a, kernels[_i].b);
    tirc_setting sizes[] = {{"batches", tirc_int(kernels[_i].batches)}};
    Survey survey = {.subject.call = {.settings = sizes, .setting_count = COUNT_OF(sizes)}, .judge = judge, .row = _i};
    choose(&survey.subject, source, kernels[_i].target, kernels[_i].wanted);
    survey_mutants(&survey);
    ck_assert_int_ge(survey.caught, 5);
}
