/* Kernels that tirc compiles: whole, and with one barrier or wait taken out. */
#include "ir/script/script.h"
#include "llvmgen/llvmgen.h"
#include "passes/lower/lower.h"
#include "runtime/run.h"
#include "sim/sim.h"
#include "support/test.h"

#include <stdalign.h>
#include <string.h>

enum { THREADS = 128, STEPS = 6, SCALE = 3, FETCH_LINE = 9, SUM_LINE = 10 };

/* Two kernels, with a workspace between them and a scalar argument. The first turns its rows round through a ring. */
static const char source[] =
    "@T.prim_func\n"
    "def turn(X: T.Buffer((6, 128), 'int32'), scale: T.int32, Y: T.Buffer((128,), 'int32')):\n"
    "    Sums = T.alloc_buffer((128,), 'int32')\n"
    "    Row = T.alloc_buffer((6, 128), 'int32', scope='shared')\n"
    "    Sum = T.alloc_buffer((128,), 'int32', scope='local')\n"
    "    for t in T.thread_binding(128, thread='threadIdx.x'):\n"
    "        Sum[t] = 0\n"
    "        for k in T.serial(6, annotations={'software_pipeline_stage': [0, 2], 'software_pipeline_order': [0, 1],"
    " 'software_pipeline_async_stages': [0]}):\n"
    "            Row[k, t] = X[k, t]\n"
    "            Sum[t] = Sum[t] + Row[k, 127 - t]\n"
    "        Sums[t] = Sum[t]\n"
    "    for b in T.thread_binding(128, thread='blockIdx.x'):\n"
    "        Y[b] = Sums[127 - b] * scale\n";

typedef struct {
    const Plan *plan;
    const char *module;
    alignas(256) int32_t x[STEPS][THREADS];
    int32_t y[THREADS];
} Subject;

static void compile(Ctx *cx, Subject *subject, const char *chip)
{
    const Target *target = find_target(chip);
    Lowered lowered = lower(cx, parse_script(cx, (Bytes){source, strlen(source)}, NULL), target, NULL);
    subject->plan = lowered.plan;
    subject->module = emit_code(cx, generate_module(cx, lowered.kernels, target), CODE_LLVM_TEXT).at;
    for (int i = 0; i < STEPS * THREADS; i++)
        subject->x[i / THREADS][i % THREADS] = i;
}

typedef struct {
    Device *device;
    DeviceModule *module;
} Loaded;

static void unload(void *resource)
{
    Loaded *loaded = resource;
    loaded->device->ops->unload(loaded->device, loaded->module);
    loaded->device->ops->close(loaded->device);
}

static void simulate(Ctx *cx, void *data)
{
    Subject *subject = data;
    Loaded *loaded = NEW(cx, Loaded);
    Device *device = loaded->device = open_simulator(cx);
    defer(cx, unload, loaded);
    loaded->module = device->ops->load(cx, device, subject->plan, (Bytes){subject->module, strlen(subject->module)});
    Binding binding;
    begin_binding(cx, &binding, subject->plan);
    binding.args[0] = (Argument){.kind = GIVEN_POINTER, .address = (DeviceAddress)subject->x};
    binding.args[1] = (Argument){.kind = GIVEN_INTEGER, .integer = SCALE};
    binding.args[2] = (Argument){.kind = GIVEN_POINTER, .address = (DeviceAddress)subject->y};
    bind_call(cx, &binding);
    run_plan(cx, &binding, device, loaded->module, NULL);
}

static bool is_right(const Subject *subject)
{
    for (int t = 0; t < THREADS; t++)
        if (subject->y[t] != SCALE * (STEPS * t + THREADS * STEPS * (STEPS - 1) / 2))
            return false;
    return true;
}

static const struct {
    const char *chip, *deleted, *error;
} mutations[] = {
    {"sm_80", "call void @llvm.nvvm.barrier.cta", "data race"},
    {"sm_80", "call void @llvm.nvvm.cp.async.wait", "still in flight"},
    {"gfx942", "call void @llvm.amdgcn.s.barrier", "with no barrier between"},
    {"gfx1100", "fence syncscope(\"workgroup\") acquire", "with no barrier between"},
};

/* The module, less the line that `at` points into. */
static const char *without_line(Ctx *cx, const char *module, const char *at)
{
    const char *start = memrchr(module, '\n', at - module);
    return format_text(cx, "%.*s%s", (int)(start - module), module, strchr(at, '\n'));
}

/* Some barriers of the drained pipeline are spare. Without one of those, the result must still be right. */
static void try_mutants(Ctx *cx, void *data)
{
    int row = *(int *)data, caught = 0;
    static Subject subject;
    compile(cx, &subject, mutations[row].chip);
    simulate(cx, &subject);
    ck_assert(is_right(&subject));
    const char *whole = subject.module;
    for (const char *at = whole; (at = strstr(at + 1, mutations[row].deleted));) {
        subject.module = without_line(cx, whole, at);
        memset(subject.y, 0, sizeof subject.y);
        if (protect(cx, simulate, &subject)) {
            ck_assert(is_right(&subject));
            continue;
        }
        ck_assert_msg(strstr(cx->error, mutations[row].error) && strstr(cx->error, "shared buffer Row"), "%s",
                      cx->error);
        ck_assert(cx->error_loc.line == FETCH_LINE || cx->error_loc.line == SUM_LINE);
        caught++;
    }
    ck_assert_int_gt(caught, 0);
}

TEST_EACH(a_pipeline_that_lacks_a_barrier_or_a_wait_is_caught, COUNT_OF(mutations))
{
    Ctx cx = {0};
    bool has_run = protect(&cx, try_mutants, &_i);
    ctx_release(&cx);
    ck_assert_msg(has_run, "line %d: %s", cx.error_loc.line, cx.error);
}
