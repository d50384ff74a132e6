#include "plans.h"
#include "runtime/saved/saved_plan.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

enum { CHECKSUM_AT = 16, HEADER_BYTES = 32 };

static const Formula *machine_symbol(Plan *plan, const char *name, SymbolKind kind)
{
    const Formula *symbol = new_symbol(plan, name, TYPE(I32));
    LAST(plan->symbols).kind = kind;
    return symbol;
}

/* It has one of everything, and no member that could be set is 0. */
static Plan *full_plan(void)
{
    Ctx *cx = plan_memory();
    Plan *plan = new_plan("sm_90a");
    const Formula *n = new_symbol(plan, "n", TYPE(I64)), *one = number(1);
    const Formula *scalar = add_scalar(plan, "x", TYPE(I16)), *counter = machine_symbol(plan, "i", SYMBOL_COUNTER);
    const Formula *processors = machine_symbol(plan, "p", SYMBOL_PROCESSORS);
    const Formula *misalignment = machine_symbol(plan, "m", SYMBOL_MISALIGNMENT);
    LAST(plan->symbols).param = 1;
    add_buffer(plan, "A", LIST(n, number(4)), LIST(number(4), one))->loc = (Loc){3, 4};
    PlanParam *output = add_buffer(plan, "B", LIST(n, number(4)), NULL);
    output->is_written = true;
    PUSH(cx, &output->may_equal, 1);
    PUSH(cx, &plan->limits, (PlanLimit){formula(FORMULA_MUL, n, scalar), TYPE(I32)});
    PUSH(cx, &plan->workspaces, (PlanWorkspace){"u", n, 1, formula(FORMULA_EQUAL, scalar, number(-7)), 2, true});
    PUSH(cx, &plan->workspaces, (PlanWorkspace){"v", number(INT64_C(1) << 40), .slot = 1});
    PUSH(cx, &plan->tensor_maps,
         (PlanTensorMap){{ARG_WORKSPACE, 1}, number(16), 2, 4, 64, {8, 9}, {n, one}, {number(32)}});
    PlanKernel kernel = {.name = "k", .loc = {5, 6}};
    for (ArgKind kind = ARG_PARAM; kind <= ARG_TENSOR_MAP; kind++)
        PUSH(cx, &kernel.args, (PlanArg){kind, kind == ARG_PARAM ? 2 : 0});
    PUSH(cx, &kernel.shared, (PlanShared){"S", one, n});
    PUSH(cx, &kernel.instructions, "mma");
    PUSH(cx, &kernel.notes, (PlanNote){"key", "text"});
    PUSH(cx, &plan->kernels, kernel);
    PlanStep loop = {
        .kind = PLAN_LOOP, .guard = formula(FORMULA_LESS, misalignment, one), .counter = 2, .trips = number(2)};
    PUSH(cx, &loop.body,
         (PlanStep){.grid = {processors, formula(FORMULA_ADD, counter, one), one},
                    .block = {one, n, one},
                    .shared_bytes = formula(FORMULA_MOD, n, scalar)});
    PUSH(cx, &plan->steps, loop);
    return plan;
}

static void transfer_whole(Codec *codec, void *plan)
{
    transfer_plan(codec, plan);
}

static DeviceAddress borrow(Ctx *cx, Device *device, size_t bytes, void *stream)
{
    (void)device;
    text_printf(cx, stream, "%zu bytes; ", bytes);
    return 1 << 20;
}

static void give_back(Device *device, DeviceAddress address, void *stream)
{
    (void)device, (void)address, (void)stream;
}

static void describe_launch(Ctx *cx, Device *device, DeviceModule *module, const Launch *launch)
{
    (void)device;
    const PlanKernel *kernel = &((const Plan *)module)->kernels.at[launch->kernel];
    text_printf(cx, launch->stream, "%s<%u,%u,%u,%u>", kernel->name, launch->grid[0], launch->grid[1], launch->block[1],
                launch->shared_bytes);
    for (int i = 0; i < kernel->args.count; i++) {
        const TensorMap *map = address_pointer(launch->args[i]);
        if (kernel->args.at[i].kind == ARG_TENSOR_MAP)
            text_printf(cx, launch->stream, " map %lx %lu %lu %u %u %u", map->address, map->extents[0], map->pitches[0],
                        map->box[1], map->element_bytes, map->swizzle_bytes);
        else
            text_printf(cx, launch->stream, " %lx", launch->args[i]);
    }
    text_printf(cx, launch->stream, "; ");
}

typedef struct {
    Bytes file;
    Plan plan;
    bool is_read;
    Text launches;
} Reading;

static void read_and_run(Ctx *cx, void *data)
{
    static const DeviceOps ops = {.borrow = borrow, .give_back = give_back, .launch = describe_launch};
    const Argument args[] = {INTEGER(-7), MATRIX(0x1000, 3, 4, NULL), POINTER(0x1000)};
    Reading *reading = data;
    reading->plan = (Plan){.target = find_target("sm_90a")};
    decode_file(cx, reading->file, transfer_whole, &reading->plan);
    reading->is_read = true;
    Binding binding;
    begin_binding(cx, &binding, &reading->plan);
    for (int i = 0; i < reading->plan.params.count && i < COUNT_OF(args); i++)
        binding.args[i] = args[i];
    bind_call(cx, &binding);
    run_plan(cx, &binding, &(Device){.ops = &ops}, (DeviceModule *)&reading->plan, &reading->launches);
}

/* full_plan, as format 1 first wrote it. Never make this file again. */
static Bytes released_file(void)
{
    static char bytes[1024];
    FILE *file = fopen(SOURCE_DIR "/tests/runtime/plan/format_1.plan", "rb");
    ck_assert_ptr_nonnull(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    return (Bytes){bytes, size};
}

TEST_EACH(a_plan_comes_back_whole, 2)
{
    Reading reading = {.file = _i ? released_file() : encode_file(plan_memory(), transfer_whole, full_plan())};
    ck_assert_msg(protect(plan_memory(), read_and_run, &reading), "%s", plan_memory()->error);
    ck_assert_str_eq(reading.launches.at, "1099511627776 bytes; k<132,1,3,0> 1000 1000 3 map 100010 3 32 9 4 64; "
                                          "k<132,2,3,0> 1000 1000 3 map 100010 3 32 9 4 64; ");
    const PlanKernel *kernel = &reading.plan.kernels.at[0];
    ck_assert(kernel->loc.column == 6 && reading.plan.params.at[1].loc.line == 3 && reading.plan.limits.count == 1);
    ck_assert_str_eq(kernel->notes.at[0].text, "text");
    ck_assert_str_eq(kernel->instructions.at[0], "mma");
    ck_assert_str_eq(formula_text(plan_memory(), &reading.plan, kernel->shared.at[0].bytes), "n");
}

static void seal(char *bytes, size_t size)
{
    XXH128_canonical_t checksum;
    XXH128_canonicalFromHash(&checksum, XXH3_128bits(bytes + HEADER_BYTES, size - HEADER_BYTES));
    memcpy(bytes + CHECKSUM_AT, &checksum, sizeof checksum);
}

static void expect_indices_in_range(const Plan *plan)
{
    const int counts[] = {plan->params.count, plan->workspaces.count, plan->symbols.count, plan->tensor_maps.count};
    bool is_fine = true;
    EACH (kernel, plan->kernels)
        EACH (arg, kernel->args)
            is_fine &= arg->kind <= ARG_TENSOR_MAP && arg->index >= 0 && arg->index < counts[arg->kind];
    EACH (workspace, plan->workspaces)
        is_fine &= workspace->slot < counts[ARG_WORKSPACE] && workspace->param < counts[ARG_PARAM];
    EACH (symbol, plan->symbols)
        is_fine &= symbol->param < counts[ARG_PARAM];
    EACH (loop, plan->steps)
        EACH (step, loop->body)
            is_fine &=
                loop->counter < counts[ARG_SYMBOL] && step->kernel < plan->kernels.count &&
                (!step->grid[0] || step->grid[0]->op != FORMULA_SYMBOL || step->grid[0]->value < counts[ARG_SYMBOL]);
    if (!is_fine)
        ck_abort_msg("an index that is out of range was accepted");
}

TEST(damage_under_a_right_checksum_is_refused_or_harmless)
{
    static const uint8_t values[] = {0, 1, 2, 4, 6, 8, 10, 12, 24, 126, 127, 128, 255};
    Bytes file = encode_file(plan_memory(), transfer_whole, full_plan());
    int accepted = 0, refused = 0;
    for (size_t at = HEADER_BYTES; at < file.size; at++) {
        for (int i = 0; i < COUNT_OF(values); i++) {
            Ctx cx = {0};
            char *damaged = ctx_copy(plan_memory(), file.at, file.size, 1);
            damaged[at] = (char)values[i];
            seal(damaged, file.size);
            Reading reading = {.file = {damaged, file.size}};
            protect(&cx, read_and_run, &reading);
            if (reading.is_read)
                expect_indices_in_range(&reading.plan);
            accepted += reading.is_read;
            refused += !reading.is_read;
            ctx_release(&cx);
        }
    }
    ck_assert(accepted > 100 && refused > accepted);
}

static int added_field;

static void transfer_longer(Codec *codec, void *plan)
{
    transfer_plan(codec, plan);
    TRANSFER(codec, added_field, 0, 9);
}

TEST(a_field_that_one_side_does_not_know_must_be_0)
{
    Ctx *cx = plan_memory();
    Reading reading = {.file = encode_file(cx, transfer_longer, full_plan())};
    ck_assert(protect(cx, read_and_run, &reading));
    added_field = 1;
    reading = (Reading){.file = encode_file(cx, transfer_longer, full_plan())};
    ck_assert(!protect(cx, read_and_run, &reading));
    ck_assert_str_eq(cx->error, "the saved module needs a later version of tirc");
    decode_file(cx, encode_file(cx, transfer_whole, full_plan()), transfer_longer, &(Plan){0});
    ck_assert_int_eq(added_field, 0);
}
