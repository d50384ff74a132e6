#include "plans.h"

#include <inttypes.h>

/* A device that writes down what it is asked to do. */
static Text diary;
static bool launches_fail;

enum { WORKSPACE = 0x9000 };

static DeviceAddress note_allocate(Ctx *cx, Device *device, size_t bytes)
{
    (void)cx, (void)device;
    text_printf(plan_memory(), &diary, "allocate %zu; ", bytes);
    return WORKSPACE;
}

static void note_release(Device *device, DeviceAddress address)
{
    (void)device;
    text_printf(plan_memory(), &diary, "release %" PRIx64 "; ", address);
}

static void note_synchronize(Ctx *cx, Device *device, void *stream)
{
    (void)cx, (void)device;
    text_printf(plan_memory(), &diary, "wait for %s; ", (const char *)stream);
}

static void note_launch(Ctx *cx, Device *device, DeviceModule *module, const Launch *launch)
{
    (void)device;
    if (launches_fail)
        fail(cx, NO_LOC, "the device is on fire");
    const PlanKernel *kernel = &((const Plan *)module)->kernels.at[launch->kernel];
    text_printf(plan_memory(), &diary, "%s<%u,%u,%u>(", kernel->name, launch->grid[0], launch->block[0],
                launch->shared_bytes);
    for (int i = 0; i < kernel->args.count; i++)
        text_printf(plan_memory(), &diary, "%s%" PRIx64 "/%" PRId64, i ? " " : "", launch->args[i],
                    launch->arg_extents[i]);
    text_printf(plan_memory(), &diary, ") on %s; ", (const char *)launch->stream);
}

static void check_and_run(Ctx *cx, Binding *binding)
{
    static const DeviceOps ops = {
        .allocate = note_allocate, .release = note_release, .launch = note_launch, .synchronize = note_synchronize};
    bind_call(cx, binding);
    check_launches(cx, binding);
    run_plan(cx, binding, &(Device){.ops = &ops}, (DeviceModule *)binding->plan, "s");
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
    return fixture;
}

static const char *run_with(Fixture *fixture, int64_t n)
{
    static const Argument pointer = POINTER(0x1000);
    diary = (Text){0};
    text_append(plan_memory(), &diary, "", 0);
    fixture->call = (Attempt){fixture->plan, &pointer, "n", INTEGER(n), .then = check_and_run};
    return attempt(&fixture->call);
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
    ck_assert_str_eq(diary.at, "allocate 768; k<1,1,0>(1000/1200 9200/8) on s; wait for s; release 9000; ");
    launches_fail = true;
    ck_assert_str_eq(run_with(f, 300), "the device is on fire");
    ck_assert_str_eq(diary.at, "allocate 768; release 9000; ");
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
