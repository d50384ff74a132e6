/* Fails one allocation at a time. The stand-in driver and, under `make sanitize`, the leak checker see what is left. */
#include "api/client.h"
#include "api/kernels.h"
#include "cli/shell.h"
#include "failing.h"

#include <errno.h>
#include <execinfo.h>
#include <jansson.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tirc/builder.h>
#include <unistd.h>

/* A point is a chain of so many calls that ends in an allocation. */
enum { FRAMES = 7, MAX_POINTS = 1 << 16 };

static struct {
    long count, failing;
    bool is_seeking; /* points, and failing none */
    int point_count;
    uintptr_t seen[MAX_POINTS * 2];
    long points[MAX_POINTS]; /* the number of the first allocation at each */
} allocations;

static __attribute__((noinline)) bool is_failing(void)
{
    void *frames[FRAMES];
    allocations.count++;
    if (!allocations.is_seeking || allocations.point_count == MAX_POINTS)
        return allocations.count == allocations.failing;
    uintptr_t hash = 1;
    for (int i = backtrace(frames, FRAMES); i-- > 0;)
        hash = hash * 1000003 + (uintptr_t)frames[i];
    size_t slot = hash % COUNT(allocations.seen);
    while (allocations.seen[slot] && allocations.seen[slot] != hash)
        slot = (slot + 1) % COUNT(allocations.seen);
    if (!allocations.seen[slot])
        allocations.points[allocations.point_count++] = allocations.count;
    allocations.seen[slot] = hash;
    return false;
}

void *failing_calloc(size_t count, size_t size)
{
    return is_failing() ? NULL : calloc(count, size);
}

int failing_memalign(void **memory, size_t alignment, size_t size)
{
    return is_failing() ? ENOMEM : posix_memalign(memory, alignment, size);
}

static void *failing_malloc(size_t size)
{
    return failing_calloc(1, size);
}

/* What a scenario makes. It returns whether it got through, and checks its result if it did. */
typedef struct {
    tirc_error error;
    tirc_module *module, *opened;
    tirc_device *device;
    tirc_executable *executable;
    tirc_builder *builder;
    char *text;
    size_t size;
} Made;

#define TRY(function, ...)                              \
    if (function(__VA_ARGS__, &made->error) != TIRC_OK) \
    return false

static const char unscheduled[] = "@T.prim_func\n"
                                  "def f(A: T.Buffer((4, 8), 'int32'), B: T.Buffer((4,), 'int32')):\n"
                                  "    for i, k in T.grid(4, 8):\n"
                                  "        with T.block('B'):\n"
                                  "            vi, vk = T.axis.remap('SR', [i, k])\n"
                                  "            with T.init():\n"
                                  "                B[vi] = 0\n"
                                  "            B[vi] = B[vi] + A[vi, vk]\n";

static bool parse_sum(Made *made)
{
    tirc_compile_options options = {sizeof options, .target = "sm_80", .lazy = true};
    TRY(tirc_compile, unscheduled, strlen(unscheduled), &options, &made->module);
    return true;
}

static bool plan_and_explain(Made *made)
{
    if (!parse_sum(made))
        return false;
    TRY(tirc_explain, made->module, NULL, &made->text);
    static char undisturbed[1 << 14];
    if (!allocations.failing)
        snprintf(undisturbed, sizeof undisturbed, "%s", made->text);
    ck_assert_msg(strcmp(made->text, undisturbed) == 0, "allocation %ld changes the plan: %.900s", allocations.failing,
                  made->text);
    return true;
}

static bool schedule_and_check(Made *made)
{
    static const char trace[] = "i, k = sch.get_loops('B'); a, b = sch.split(i, [None, 2]); sch.bind(b, 'threadIdx.x')";
    int32_t a[32] = {0}, b[4] = {0}, sums[4] = {0};
    tirc_call before = CALL(tirc_pointer(a), tirc_pointer(b)), after = CALL(tirc_pointer(a), tirc_pointer(sums));
    tirc_verdict verdict = {.struct_size = sizeof verdict};
    if (!parse_sum(made))
        return false;
    TRY(tirc_schedule, made->module, trace, strlen(trace), NULL);
    TRY(tirc_fill_random, made->module, &before, 0, 1);
    TRY(tirc_evaluate, made->module, &after);
    TRY(tirc_check, made->module, &before, &after, &verdict);
    TRY(tirc_emit, made->module, TIRC_FORMAT_TIR, &made->text, NULL);
    ck_assert(verdict.checked == 4 && !verdict.wrong && strstr(made->text, "threadIdx.x"));
    return true;
}

static bool build(Made *made)
{
    tirc_builder *b = made->builder = tirc_builder_new("f");
    if (!b) {
        made->error = (tirc_error){.cause = "no memory"};
        return false;
    }
    tirc_expr n = tirc_size(b, "n"), i;
    tirc_buffer a = tirc_buffer_param(b, "A", "int32", TIRC_LIST(n));
    tirc_nest(b, "A", "S", TIRC_LIST(n), &i);
    tirc_write(b, a, TIRC_LIST(i), i);
    tirc_end(b);
    TRY(tirc_builder_script, b, &made->text);
    ck_assert_ptr_nonnull(strstr(made->text, "def f("));
    return true;
}

static tirc_compile_options options_for(const char *function, const char *target)
{
    return (tirc_compile_options){sizeof(tirc_compile_options), NULL, function, target, .cache_folder = "cache"};
}

static bool compile_and_cache(Made *made)
{
    tirc_compile_options options = options_for("transpose", "gfx942");
    unlink("cache/modules-1.sqlite");
    TRY(tirc_compile, kernels, strlen(kernels), &options, &made->module);
    TRY(tirc_compile, kernels, strlen(kernels), &options, &made->opened);
    ck_assert_uint_eq(tirc_module_describe(made->opened)->param_count, 2);
    return true;
}

/* Made once, with every allocation granted. */
static Made saved;

static bool save_again(Made *made)
{
    TRY(tirc_module_open, saved.text, saved.size, NULL, &made->module);
    TRY(tirc_save, &made->module, 1, &made->text, &made->size);
    ck_assert(made->size == saved.size && memcmp(made->text, saved.text, saved.size) == 0);
    return true;
}

static alignas(256) int32_t input[8] = {1, 2, 3, 4, 5, 6, 7, 8}, output[8];

static bool launch_on(Made *made, tirc_device_kind kind)
{
    tirc_device_options options = {sizeof options, .kind = kind};
    TRY(tirc_device_open, &options, &made->device);
    TRY(tirc_module_open, saved.text, saved.size, NULL, &made->module);
    TRY(tirc_load, made->module, made->device, &made->executable);
    DLTensor a = HOST_TENSOR(input, INT32, 1, 8);
    a.device = tirc_device_describe(made->device)->dlpack;
    long before = allocations.count;
    output[0] = 0;
    TRY(tirc_launch, made->executable, &CALL(tirc_tensor(&a), tirc_pointer(output)));
    ck_assert(kind == TIRC_DEVICE_SIM ? output[0] == 16 : allocations.count == before);
    return true;
}

static bool launch_on_gpu_without_allocating(Made *made)
{
    return launch_on(made, TIRC_DEVICE_CUDA);
}

static bool launch_on_simulator(Made *made)
{
    return launch_on(made, TIRC_DEVICE_SIM);
}

static void free_made(Made *made)
{
    tirc_executable_free(made->executable);
    tirc_module_free(made->module);
    tirc_module_free(made->opened);
    tirc_device_close(made->device);
    tirc_builder_free(made->builder);
    tirc_free(made->text);
}

static bool (*const scenarios[])(Made *made) = {
    plan_and_explain,   schedule_and_check, build, compile_and_cache, save_again, launch_on_gpu_without_allocating,
    launch_on_simulator};

static void prepare(void)
{
    write_file("in a scratch folder", "", 0);
    unsetenv("TIRC_CACHE");
    json_set_alloc_funcs(failing_malloc, free);
    tirc_compile_options options = options_for("two_steps", "sm_80");
    ck_assert_int_eq(tirc_compile(kernels, strlen(kernels), &options, &saved.module, NULL), TIRC_OK);
    ck_assert_int_eq(tirc_save(&saved.module, 1, &saved.text, &saved.size, NULL), TIRC_OK);
}

TEST_EACH(an_allocation_may_fail_at_any_point, COUNT(scenarios))
{
    prepare();
    allocations.is_seeking = true;
    int refusals = 0;
    for (int point = -1; point < allocations.point_count; point++) {
        Made made = {0};
        allocations.count = 0;
        allocations.failing = point < 0 ? 0 : allocations.points[point];
        bool is_through = scenarios[_i](&made);
        allocations.is_seeking = false;
        ck_assert_msg(is_through || (point >= 0 && strstr(made.error.cause, "memory")), "allocation %ld: %s",
                      allocations.failing, made.error.cause);
        refusals += !is_through;
        free_made(&made);
    }
    ck_assert_int_gt(refusals, 3);
    free_made(&saved);
}
