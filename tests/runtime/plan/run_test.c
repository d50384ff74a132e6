#include "plans.h"

#include "runtime/recent.h"

#include <inttypes.h>
#include <stdlib.h>

/* A device that writes down what it is asked to do. */
static Text diary;
static bool launches_fail;
static RecentCalls *recent;
static struct Given {
    DeviceAddress a, workspace;
    uint64_t workspace_bytes;
    int processors;
} given;

enum { WORKSPACE = 0x9000 };

static DeviceAddress note_borrow(Ctx *cx, Device *device, size_t bytes, void *stream)
{
    (void)cx, (void)device;
    text_printf(plan_memory(), &diary, "allocate %zu on %s; ", bytes, (const char *)stream);
    return WORKSPACE;
}

static void note_give_back(Device *device, DeviceAddress address, void *stream)
{
    (void)device;
    text_printf(plan_memory(), &diary, "release %" PRIx64 " on %s; ", address, (const char *)stream);
}

static void note_copy(Ctx *cx, Device *device, DeviceAddress to, DeviceAddress from, size_t bytes, void *stream)
{
    (void)cx, (void)device;
    text_printf(plan_memory(), &diary, "copy %" PRIx64 "/%zu to %" PRIx64 " on %s; ", from, bytes, to,
                (const char *)stream);
}

static void note_argument(PlanArg arg, uint64_t value, int64_t extent)
{
    const TensorMap *map = address_pointer(value);
    if (arg.kind == ARG_TENSOR_MAP)
        text_printf(plan_memory(), &diary, "map of %" PRIx64 ", %" PRIu64 "x%" PRIu64 " by %" PRIu64, map->address,
                    map->extents[0], map->extents[1], map->pitches[0]);
    else
        text_printf(plan_memory(), &diary, "%" PRIx64 "/%" PRId64, value, extent);
}

static void note_launch(Ctx *cx, Device *device, DeviceModule *module, const Launch *launch)
{
    (void)device;
    if (launches_fail)
        fail(cx, NO_LOC, "the device is on fire");
    const PlanKernel *kernel = &((const Plan *)module)->kernels.at[launch->kernel];
    text_printf(plan_memory(), &diary, "%s<%u,%u,%u>(", kernel->name, launch->grid[0], launch->block[0],
                launch->shared_bytes);
    for (int i = 0; i < kernel->args.count; i++) {
        text_printf(plan_memory(), &diary, "%s", i ? " " : "");
        note_argument(kernel->args.at[i], launch->args[i], launch->arg_extents[i]);
    }
    text_printf(plan_memory(), &diary, ") on %s; ", (const char *)launch->stream);
}

static void check_and_run(Ctx *cx, Binding *binding)
{
    static const DeviceOps ops = {
        .borrow = note_borrow, .give_back = note_give_back, .copy = note_copy, .launch = note_launch};
    binding->workspace = given.workspace;
    binding->workspace_bytes = given.workspace_bytes;
    Device device = {.ops = &ops, .processors = given.processors};
    PlanRun run;
    prepare_call(cx, &run, binding, &device, recent);
    start_run(cx, &run, (DeviceModule *)binding->plan, "s");
}

typedef struct {
    Plan *plan;
    const Formula *n;
    Attempt call;
} Fixture;

/* A plan with the one parameter A[n], and no steps yet. */
static Fixture *new_fixture(void)
{
    Fixture *fixture = NEW(plan_memory(), Fixture);
    fixture->plan = new_plan("sm_80");
    fixture->n = new_symbol(fixture->plan, "n", TYPE(I64));
    add_buffer(fixture->plan, "A", LIST(fixture->n), NULL);
    launches_fail = false;
    given = (struct Given){.a = 0x1000};
    return fixture;
}

static const char *run_once(Fixture *fixture, int64_t n)
{
    const Argument *pointer = ctx_copy(plan_memory(), &(Argument)POINTER(given.a), 1, sizeof(Argument));
    diary = (Text){0};
    text_append(plan_memory(), &diary, "", 0);
    fixture->call = (Attempt){fixture->plan, pointer, "n", INTEGER(n), .then = check_and_run};
    return attempt(&fixture->call);
}

/* The second time it is a recent call, which must make no difference. */
static const char *run_with(Fixture *fixture, int64_t n)
{
    recent = new_recent_calls(plan_memory(), fixture->plan);
    const char *error = format_text(plan_memory(), "%s", run_once(fixture, n)), *first = diary.at;
    const char *again = run_once(fixture, n);
    free(recent);
    ck_assert_str_eq(again, error);
    ck_assert_str_eq(diary.at, first);
    return again;
}

/* One thread of a new kernel that takes A and `extra`. */
static PlanStep launch_of(Plan *plan, const char *name, PlanArg extra)
{
    PlanKernel kernel = {.name = name};
    PUSH(plan_memory(), &kernel.args, (PlanArg){ARG_PARAM, 0});
    PUSH(plan_memory(), &kernel.args, extra);
    PUSH(plan_memory(), &plan->kernels, kernel);
    const Formula *one = number(1);
    return (PlanStep){.kind = PLAN_LAUNCH,
                      .kernel = plan->kernels.count - 1,
                      .grid = {one, one, one},
                      .block = {one, one, one},
                      .shared_bytes = number(0)};
}

static PlanStep *add_launch(Plan *plan, const char *name, PlanArg extra)
{
    PUSH(plan_memory(), &plan->steps, launch_of(plan, name, extra));
    return &LAST(plan->steps);
}

static const PlanArg n_arg = {ARG_SYMBOL, 0};

TEST(a_launch_gets_its_sizes_and_arguments_without_the_heap)
{
    Fixture *f = new_fixture();
    PlanStep *step = add_launch(f->plan, "k", n_arg);
    step->grid[0] = formula(FORMULA_DIV, f->n, number(4));
    step->block[0] = number(32);
    step->shared_bytes = f->n;
    ck_assert_str_eq(run_with(f, 16), "");
    ck_assert_str_eq(diary.at, "k<4,32,16>(1000/64 10/0) on s; ");
    ck_assert(!f->call.used_heap);
}

TEST(empty_and_guarded_launches_are_skipped)
{
    Fixture *f = new_fixture();
    add_launch(f->plan, "by_grid", n_arg)->grid[2] = formula(FORMULA_SUB, f->n, number(1));
    add_launch(f->plan, "by_block", n_arg)->block[1] = f->n;
    add_launch(f->plan, "by_guard", n_arg)->guard = formula(FORMULA_LESS, f->n, number(1));
    ck_assert_str_eq(run_with(f, 0), "");
    ck_assert_str_eq(diary.at, "by_guard<1,1,0>(1000/0 0/0) on s; ");
    ck_assert_str_eq(run_with(f, 1), "");
    ck_assert_str_eq(diary.at, "by_block<1,1,0>(1000/4 1/0) on s; ");
}

TEST(a_loop_passes_its_counter)
{
    Fixture *f = new_fixture();
    const Formula *i = new_symbol(f->plan, "i", TYPE(I32));
    LAST(f->plan->symbols).kind = SYMBOL_COUNTER;
    PlanStep loop = {.kind = PLAN_LOOP, .counter = 1, .trips = f->n};
    PUSH(plan_memory(), &loop.body, launch_of(f->plan, "k", (PlanArg){ARG_SYMBOL, 1}));
    loop.body.at[0].grid[0] = i;
    PUSH(plan_memory(), &f->plan->steps, loop);
    ck_assert_str_eq(run_with(f, 3), "");
    ck_assert_str_eq(diary.at, "k<1,1,0>(1000/12 1/0) on s; k<2,1,0>(1000/12 2/0) on s; ");
}

TEST(workspaces_are_aligned_and_outlive_the_kernels)
{
    Fixture *f = new_fixture();
    PUSH(plan_memory(), &f->plan->workspaces, (PlanWorkspace){"first", f->n, .slot = 0});
    PUSH(plan_memory(), &f->plan->workspaces, (PlanWorkspace){"second", number(8), .slot = 1});
    add_launch(f->plan, "k", (PlanArg){ARG_WORKSPACE, 1});
    ck_assert_str_eq(run_with(f, 300), "");
    ck_assert_str_eq(diary.at, "allocate 768 on s; k<1,1,0>(1000/1200 9200/8) on s; release 9000 on s; ");
    ck_assert(!f->call.used_heap);
    launches_fail = true;
    ck_assert_str_eq(run_with(f, 300), "the device is on fire");
    ck_assert_str_eq(diary.at, "allocate 768 on s; release 9000 on s; ");
}

TEST(workspaces_of_one_slot_share_memory_and_a_parameter_may_stand_in)
{
    Fixture *f = new_fixture();
    const Formula *is_small = formula(FORMULA_LESS, f->n, number(10));
    PUSH(plan_memory(), &f->plan->workspaces, (PlanWorkspace){"u", number(8), .slot = 0});
    PUSH(plan_memory(), &f->plan->workspaces, (PlanWorkspace){"v", number(16), .slot = 2});
    PUSH(plan_memory(), &f->plan->workspaces, (PlanWorkspace){"w", number(600), .slot = 0, .is_param = is_small});
    add_launch(f->plan, "v", (PlanArg){ARG_WORKSPACE, 1});
    add_launch(f->plan, "w", (PlanArg){ARG_WORKSPACE, 2});
    ck_assert_str_eq(run_with(f, 10), "");
    ck_assert_str_eq(diary.at, "allocate 1024 on s; v<1,1,0>(1000/40 9300/16) on s; w<1,1,0>(1000/40 9000/600) on s; "
                               "release 9000 on s; ");
    ck_assert_str_eq(run_with(f, 2), "");
    ck_assert_str_eq(diary.at, "allocate 512 on s; v<1,1,0>(1000/8 9100/16) on s; w<1,1,0>(1000/8 1000/8) on s; "
                               "release 9000 on s; ");
}

static const struct {
    DeviceAddress at;
    uint64_t bytes;
    const char *error, *diary;
} own_workspaces[] = {
    {0x5000, 512, "", "k<1,1,0>(1000/1200 5000/300) on s; "},
    {0x5000, 511, "the workspace must have 512 bytes for this call, but has 511", ""},
    {0x5010, 512, "the workspace must be aligned to 256 bytes, but is at 0x5010", ""},
    {0xf00, 512, "the workspace must not overlap A", ""},
};

TEST_EACH(the_caller_may_bring_the_workspace, COUNT_OF(own_workspaces))
{
    Fixture *f = new_fixture();
    PUSH(plan_memory(), &f->plan->workspaces, (PlanWorkspace){"w", f->n, .slot = 0});
    add_launch(f->plan, "k", (PlanArg){ARG_WORKSPACE, 0});
    given.workspace = own_workspaces[_i].at;
    given.workspace_bytes = own_workspaces[_i].bytes;
    ck_assert_str_eq(run_with(f, 300), own_workspaces[_i].error);
    ck_assert_str_eq(diary.at, own_workspaces[_i].diary);
}

static PlanArg add_symbol(Plan *plan, SymbolKind kind)
{
    new_symbol(plan, "s", TYPE(I32));
    LAST(plan->symbols).kind = kind;
    return (PlanArg){ARG_SYMBOL, plan->symbols.count - 1};
}

TEST(a_buffer_is_copied_if_it_is_less_aligned_than_the_kernels_need)
{
    Fixture *f = new_fixture();
    add_launch(f->plan, "k", add_symbol(f->plan, SYMBOL_MISALIGNMENT));
    given.a = 0x100c;
    ck_assert_str_eq(run_with(f, 2), "");
    ck_assert_str_eq(diary.at,
                     "allocate 256 on s; copy 100c/8 to 9000 on s; k<1,1,0>(9000/8 0/0) on s; release 9000 on s; ");
    f->plan->params.at[0].is_written = true;
    ck_assert_str_eq(run_with(f, 2), "");
    ck_assert_str_eq(diary.at, "allocate 256 on s; copy 100c/8 to 9000 on s; k<1,1,0>(9000/8 0/0) on s; "
                               "copy 9000/8 to 100c on s; release 9000 on s; ");
    f->plan->params.at[0].strides = LIST(number(2));
    ck_assert_str_eq(run_with(f, 2), "A must be aligned to 16 bytes, as it is written and has gaps, but is at 0x100c");
    f->plan->params.at[0].alignment = 4;
    ck_assert_str_eq(run_with(f, 2), "");
    ck_assert_str_eq(diary.at, "k<1,1,0>(100c/12 c/0) on s; ");
}

TEST(processors_are_the_devices_or_else_the_targets)
{
    Fixture *f = new_fixture();
    add_launch(f->plan, "k", add_symbol(f->plan, SYMBOL_PROCESSORS));
    ck_assert_str_eq(run_with(f, 1), "");
    ck_assert_str_eq(diary.at, "k<1,1,0>(1000/4 6c/0) on s; ");
    given.processors = 7;
    ck_assert_str_eq(run_with(f, 1), "");
    ck_assert_str_eq(diary.at, "k<1,1,0>(1000/4 7/0) on s; ");
}

TEST(a_tensor_map_follows_the_call)
{
    Fixture *f = new_fixture();
    PUSH(plan_memory(), &f->plan->tensor_maps,
         (PlanTensorMap){{ARG_PARAM, 0}, number(32), .rank = 2, .extents = {f->n, number(3)}, .pitches = {number(64)}});
    add_launch(f->plan, "k", (PlanArg){ARG_TENSOR_MAP, 0});
    ck_assert_str_eq(run_with(f, 5), "");
    ck_assert_str_eq(diary.at, "k<1,1,0>(1000/20 map of 1020, 5x3 by 64) on s; ");
}

TEST(launches_beyond_those_that_are_remembered_all_happen)
{
    Fixture *f = new_fixture();
    for (int count = 1; count < REMEMBERED_LAUNCHES + 3; count++) {
        add_launch(f->plan, "k", n_arg);
        ck_assert_str_eq(run_with(f, 1), "");
        ck_assert_uint_eq(strlen(diary.at), count * strlen("k<1,1,0>(1000/4 1/0) on s; "));
    }
}

static const struct {
    size_t field;
    int64_t most;
    const char *error;
} limits[] = {
    {offsetof(PlanStep, grid[0]), INT32_MAX, "2147483648 blocks along x, but sm_80 allows 2147483647"},
    {offsetof(PlanStep, grid[1]), 65535, "65536 blocks along y, but sm_80 allows 65535"},
    {offsetof(PlanStep, block[2]), 64, "65 threads along z, but sm_80 allows 64"},
    {offsetof(PlanStep, block[0]), 512, "1026 threads in a block, but sm_80 allows 1024"},
    {offsetof(PlanStep, shared_bytes), 166912, "166913 bytes of shared memory, but sm_80 allows 166912"},
};

TEST_EACH(a_size_beyond_the_chip_stops_even_the_launches_before_it, COUNT_OF(limits))
{
    Fixture *f = new_fixture();
    add_launch(f->plan, "harmless", n_arg);
    PlanStep *step = add_launch(f->plan, "k", n_arg);
    step->block[1] = number(2);
    *(const Formula **)((char *)step + limits[_i].field) = f->n;
    ck_assert_str_eq(run_with(f, limits[_i].most), "");
    const char *expected = format_text(plan_memory(), "with these sizes, k needs %s", limits[_i].error);
    ck_assert_str_eq(run_with(f, limits[_i].most + 1), expected);
    ck_assert_str_eq(diary.at, "");
}
