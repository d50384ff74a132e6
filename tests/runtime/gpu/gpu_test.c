/* The stand-in drivers abort on a broken rule or a leak, so each test checks those as well. */
#include "runtime/device.h"
#include "stand_ins/machine.h"
#include "support/test.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define STAND_INS BUILD_DIR "/tests/stand_ins/"

typedef struct {
    Device *(*open)(Ctx *cx, int ordinal);
    const char *code;
    int max_shared_bytes;
} Driver;

enum { CUDA, HIP, DRIVER_COUNT };
static const Driver drivers[] = {
    [CUDA] = {open_cuda, BUILD_DIR "/tests/runtime/gpu/kernels.ptx", 227 * 1024},
    [HIP] = {open_hip, BUILD_DIR "/tests/runtime/gpu/kernels.hsaco", 64 * 1024},
};

/* The arguments of `mixed` in kernels.ll.in. VOID stands for a pointer. */
static const Scalar arg_types[] = {SCALAR_I8,  SCALAR_VOID, SCALAR_BOOL, SCALAR_F16,  SCALAR_U8,
                                   SCALAR_I32, SCALAR_F32,  SCALAR_I64,  SCALAR_VOID, SCALAR_I16};
static const uint64_t arg_values[] = {0x81,       0x1122334455667700, 1,     0x3c01,         0xfe,
                                      0x89abcdef, 0x3f800001,         -2ULL, 0x7f0000000100, 0x8002};

/* One use of a device. What it holds is given back by finish. */
typedef struct {
    Ctx cx;
    const Driver *driver;
    int ordinal;
    Plan plan;
    Bytes code;
    Launch launch;
    Device *device;
    DeviceModule *module;
    DeviceAddress memory, borrowed;
    double seconds;
} Use;

static Bytes read_code(Ctx *cx, const char *path)
{
    enum { ENOUGH = 1 << 16 };
    char *bytes = ctx_alloc(cx, ENOUGH, 1);
    FILE *file = fopen(path, "rb");
    ck_assert_ptr_nonnull(file);
    size_t size = fread(bytes, 1, ENOUGH, file);
    fclose(file);
    return (Bytes){bytes, size};
}

static void prepare(Ctx *cx, void *data)
{
    Use *use = data;
    PlanKernel mixed = {.name = "mixed", .loc = {7, 5}};
    for (int i = 0; i < COUNT_OF(arg_types); i++) {
        PUSH(cx, &use->plan.symbols, (PlanSymbol){.name = "s", .type = {arg_types[i], 1}});
        ArgKind pointer = i == 1 ? ARG_PARAM : ARG_WORKSPACE;
        PUSH(cx, &mixed.args, arg_types[i] == SCALAR_VOID ? (PlanArg){pointer, 0} : (PlanArg){ARG_SYMBOL, i});
    }
    PUSH(cx, &use->plan.kernels, (PlanKernel){.name = "bare"});
    PUSH(cx, &use->plan.kernels, mixed);
    use->code = read_code(cx, use->driver->code);
    use->launch = (Launch){.kernel = 1, .grid = {70000, 3, 2}, .block = {32, 4, 5}, .args = arg_values, .stream = use};
}

static void start(Use *use, int driver, int ordinal)
{
    *use = (Use){.driver = &drivers[driver], .ordinal = ordinal};
    ck_assert(protect(&use->cx, prepare, use));
}

static void finish(Use *use)
{
    if (use->module)
        use->device->ops->unload(use->device, use->module);
    if (use->borrowed)
        use->device->ops->give_back(use->device, use->borrowed, use);
    if (use->memory)
        use->device->ops->release(use->device, use->memory);
    if (use->device)
        use->device->ops->close(use->device);
    ctx_release(&use->cx);
}

static void open_device(Ctx *cx, void *data)
{
    Use *use = data;
    use->device = use->driver->open(cx, use->ordinal);
}

static void load(Ctx *cx, void *data)
{
    Use *use = data;
    open_device(cx, use);
    use->module = use->device->ops->load(cx, use->device, &use->plan, use->code);
    memset((void *)use->code.at, 0, use->code.size);
}

static void launch(Ctx *cx, void *data)
{
    Use *use = data;
    use->device->ops->launch(cx, use->device, use->module, &use->launch);
}

static void do_everything(Ctx *cx, void *data)
{
    Use *use = data;
    load(cx, use);
    const DeviceOps *ops = use->device->ops;
    char text[] = "there and back", copy[sizeof(text)] = "";
    use->memory = ops->allocate(cx, use->device, sizeof(text));
    ops->upload(cx, use->device, use->memory, text, sizeof(text));
    ck_assert(!machine.upload_in_flight);
    use->borrowed = ops->borrow(cx, use->device, sizeof(text), use);
    ops->copy(cx, use->device, use->borrowed, use->memory, sizeof(text), use);
    launch(cx, use);
    use->seconds = ops->time(cx, use->device, use, launch, use);
    ops->synchronize(cx, use->device, use);
    ops->download(cx, use->device, copy, use->borrowed, sizeof(copy));
    ck_assert_str_eq(copy, text);
}

static void succeeds(Use *use, void (*work)(Ctx *cx, void *data))
{
    bool succeeded = protect(&use->cx, work, use);
    ck_assert_msg(succeeded, "%s", use->cx.error);
}

static void fails_with(Use *use, void (*work)(Ctx *cx, void *data), const char *text)
{
    ck_assert(!protect(&use->cx, work, use));
    ck_assert_msg(strstr(use->cx.error, text), "'%s' is not in '%s'", text, use->cx.error);
}

static void *open_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    ck_assert_ptr_nonnull(library);
    return library;
}

static void use_own_cuda_context(int ordinal)
{
    ((void (*)(int))dlsym(open_library("libcuda.so.1"), "stand_in_use_own_context"))(ordinal);
}

TEST_EACH(a_launch_arrives_as_it_was_made, DRIVER_COUNT *DEVICE_COUNT)
{
    Use use;
    start(&use, _i % DRIVER_COUNT, _i / DRIVER_COUNT);
    use.launch.shared_bytes = (uint32_t)use.driver->max_shared_bytes;
    succeeds(&use, do_everything);
    const RecordedLaunch *seen = &machine.last_launch;
    ck_assert_int_eq(machine.launches, 2);
    ck_assert_int_eq(seen->device, use.ordinal);
    ck_assert_int_eq(use.device->processors, PROCESSORS);
    ck_assert_mem_eq(seen->grid, use.launch.grid, sizeof(seen->grid));
    ck_assert_mem_eq(seen->block, use.launch.block, sizeof(seen->block));
    ck_assert_uint_eq(seen->shared_bytes, use.launch.shared_bytes);
    ck_assert_ptr_eq(seen->stream, &use);
    ck_assert_mem_eq(seen->args, arg_values, sizeof(arg_values));
    ck_assert_double_eq_tol(use.seconds, (machine.milliseconds - machine.copies * COPY_MILLISECONDS) / 2 * 1e-3, 1e-9);
    ck_assert_int_eq(this_thread.current_device, use.driver == &drivers[CUDA] ? NO_DEVICE : 0);
    finish(&use);
}

static void use_nothing(Ctx *cx, void *data)
{
    Use *use = data;
    load(cx, use);
    use->memory = use->device->ops->allocate(cx, use->device, 0);
    use->device->ops->upload(cx, use->device, 0, NULL, 0);
    use->device->ops->download(cx, use->device, NULL, 0, 0);
    use->launch.kernel = 0;
    use->launch.args = NULL;
    launch(cx, use);
}

TEST_EACH(buffers_and_argument_lists_may_be_empty, DRIVER_COUNT)
{
    Use use;
    start(&use, _i, 0);
    succeeds(&use, use_nothing);
    ck_assert_int_eq(machine.launches, 1);
    finish(&use);
}

/* Device 1 is not the current one, so that switching to it and back can fail too. */
TEST_EACH(each_call_may_fail, DRIVER_COUNT *DEVICE_COUNT)
{
    int driver = _i % DRIVER_COUNT, failures = 0;
    if (driver == CUDA)
        use_own_cuda_context(0);
    for (bool failed = true; failed; failures += failed) {
        Use use;
        start(&use, driver, _i / DRIVER_COUNT);
        machine.calls = 0;
        machine.failing_call = failures + 1;
        machine.failed_call = NULL;
        this_thread.current_device = 0;
        failed = !protect(&use.cx, do_everything, &use);
        ck_assert_int_eq(failed, machine.failed_call != NULL);
        if (failed) {
            char expected[128];
            snprintf(expected, sizeof(expected), "%s failed with %s (999)", machine.failed_call,
                     driver == CUDA ? "CUDA_ERROR_UNKNOWN" : "hipErrorUnknown");
            ck_assert_msg(strstr(use.cx.error, expected), "'%s' is not in '%s'", expected, use.cx.error);
        }
        ck_assert(this_thread.current_device == 0 || (failed && strcmp(machine.failed_call, "hipSetDevice") == 0));
        machine.failing_call = 0;
        finish(&use);
        ck_assert_ptr_null(machine.objects);
        ck_assert_int_eq(machine.primary_references, 0);
    }
    ck_assert_int_gt(failures, 25);
}

TEST_EACH(giving_back_goes_on_after_a_failure, DRIVER_COUNT * 6)
{
    Use use;
    start(&use, _i % DRIVER_COUNT, 1);
    succeeds(&use, do_everything);
    machine.failing_call = machine.calls + 1 + _i / DRIVER_COUNT;
    machine.may_leak = true; /* what cannot be reached without its context */
    finish(&use);
    ck_assert_ptr_nonnull(machine.failed_call);
    ck_assert_int_eq(machine.primary_references, 0);
}

TEST_EACH(freeing_does_not_disturb_a_capture, DRIVER_COUNT)
{
    Use use;
    start(&use, _i, 1);
    succeeds(&use, do_everything);
    machine.is_capturing = true;
    finish(&use);
    ck_assert_ptr_null(machine.objects);
    ck_assert_int_eq(this_thread.capture_mode, 0);
}

TEST_EACH(cuda_takes_the_callers_context_if_it_is_on_the_device, DEVICE_COUNT)
{
    Use use;
    start(&use, CUDA, _i);
    use_own_cuda_context(1);
    succeeds(&use, do_everything);
    ck_assert_int_eq(machine.primary_references, _i == 1 ? 0 : 1);
    ck_assert_int_eq(machine.last_launch.device, _i);
    ck_assert_int_eq(this_thread.current_device, 1);

    use_own_cuda_context(1 - _i);
    succeeds(&use, launch);
    ck_assert_int_eq(machine.last_launch.device, _i);
    ck_assert_int_eq(this_thread.current_device, 1 - _i);
    finish(&use);
}

static const struct {
    int driver, capability;
    const char *arch, *best, *runnable;
} chips[] = {
    {CUDA, 61, NULL, "sm_61", "sm_61 "},
    {CUDA, 72, NULL, "sm_70", "sm_61 sm_70 "},
    {CUDA, 87, NULL, "sm_86", "sm_61 sm_70 sm_75 sm_80 sm_86 "},
    {CUDA, 90, NULL, "sm_90a", "sm_61 sm_70 sm_75 sm_80 sm_86 sm_89 sm_90a "},
    {CUDA, 91, NULL, "sm_89", "sm_61 sm_70 sm_75 sm_80 sm_86 sm_89 "},
    {CUDA, 103, NULL, "sm_100", "sm_61 sm_70 sm_75 sm_80 sm_86 sm_89 sm_100 "},
    {CUDA, 140, NULL, "sm_120", "sm_61 sm_70 sm_75 sm_80 sm_86 sm_89 sm_100 sm_120 "},
    {HIP, 0, "gfx90a:sramecc+:xnack-", "gfx90a", "gfx90a "},
    {HIP, 0, "gfx1100", "gfx1100", "gfx1100 "},
};

TEST_EACH(a_chip_runs_the_targets_that_it_should, COUNT_OF(chips))
{
    Use use;
    start(&use, chips[_i].driver, 0);
    machine.capability = chips[_i].capability;
    machine.arch = chips[_i].arch;
    succeeds(&use, open_device);
    Text runnable = {0};
    for (int i = 0; i < target_count(); i++)
        if (use.device->ops->runs(use.device, target_at(i)))
            text_printf(&use.cx, &runnable, "%s ", target_at(i)->name);
    ck_assert_str_eq(runnable.at, chips[_i].runnable);
    ck_assert_str_eq(use.device->target->name, chips[_i].best);
    ck_assert_int_eq(use.device->processors, PROCESSORS);
    finish(&use);
}

static const struct {
    int capability, version;
    const char *best, *description;
} old_drivers[] = {
    {90, 12020, "sm_86", "Stand-in GPU 0 (sm_90, CUDA 12.2; sm_90a needs 12.4)"},
    {89, 11080, "sm_86", "Stand-in GPU 0 (sm_89, CUDA 11.8; sm_89 needs 12.4)"},
    {90, 12040, "sm_90a", "Stand-in GPU 0 (sm_90, CUDA 12.4)"},
    {100, 12060, "sm_89", "Stand-in GPU 0 (sm_100, CUDA 12.6; sm_100 needs 12.7)"},
    {120, 12070, "sm_100", "Stand-in GPU 0 (sm_120, CUDA 12.7; sm_120 needs 12.8)"},
    {120, 13000, "sm_120", "Stand-in GPU 0 (sm_120, CUDA 13.0)"},
};

TEST_EACH(a_driver_runs_only_the_ptx_that_it_can_read, COUNT_OF(old_drivers))
{
    Use use;
    start(&use, CUDA, 0);
    machine.capability = old_drivers[_i].capability;
    machine.cuda_version = old_drivers[_i].version;
    succeeds(&use, open_device);
    ck_assert_str_eq(use.device->target->name, old_drivers[_i].best);
    ck_assert_str_eq(use.device->description, old_drivers[_i].description);
    ck_assert_int_eq(use.device->ops->runs(use.device, find_target("sm_89")), machine.cuda_version >= 12040);
    finish(&use);
}

static const struct {
    int driver;
    const char *loaded_by_host, *description;
} versions[] = {
    {CUDA, NULL, "Stand-in GPU 1 (sm_90, CUDA 12.8)"},
    {HIP, NULL, "Stand-in GPU 1 (gfx942, HIP 7.1)"},
    {HIP, STAND_INS "old/libamdhip64.so.5", "Stand-in GPU 1 (gfx942, HIP 5.2)"},
};

TEST_EACH(the_description_names_chip_and_driver, COUNT_OF(versions))
{
    Use use;
    start(&use, versions[_i].driver, 1);
    if (versions[_i].loaded_by_host)
        open_library(versions[_i].loaded_by_host);
    succeeds(&use, do_everything);
    ck_assert_str_eq(use.device->description, versions[_i].description);
    finish(&use);
}

static const struct {
    int driver, ordinal;
    const char *loaded_by_host, *message;
} refusals[] = {
    {CUDA, 2, NULL, "there is no CUDA device 2: the driver has 2"},
    {HIP, -1, NULL, "there is no HIP device -1"},
    {CUDA, 0, NULL, "(sm_52, CUDA 12.8) is older than every target"},
    {HIP, 0, NULL, "tirc has no target for Stand-in GPU 0 (gfx803"},
    {CUDA, 0, STAND_INS "old/libcuda.so.1", "the CUDA driver lacks cuInit"},
};

TEST_EACH(an_unusable_device_is_refused, COUNT_OF(refusals))
{
    Use use;
    start(&use, refusals[_i].driver, refusals[_i].ordinal);
    machine.capability = 52;
    machine.arch = "gfx803";
    if (refusals[_i].loaded_by_host)
        open_library(refusals[_i].loaded_by_host);
    fails_with(&use, open_device, refusals[_i].message);
    finish(&use);
}

TEST_EACH(bad_code_is_reported_with_the_drivers_log, DRIVER_COUNT)
{
    Use use;
    start(&use, _i, 0);
    use.code = read_code(&use.cx, drivers[1 - _i].code);
    fails_with(&use, load,
               _i == CUDA ? "cuModuleLoadDataEx failed with CUDA_ERROR_INVALID_PTX (218): ptxas fatal: 100%s not PTX"
                          : "hipModuleLoadData failed with hipErrorInvalidImage (200)");
    finish(&use);
}

TEST_EACH(a_missing_kernel_is_named, DRIVER_COUNT)
{
    Use use;
    start(&use, _i, 0);
    use.plan.kernels.at[1].name = "mix";
    fails_with(&use, load, _i == CUDA ? "cuModuleGetFunction failed with an unknown error (500): mix" : "(500): mix");
    finish(&use);
}

TEST_EACH(too_many_arguments_are_refused, DRIVER_COUNT)
{
    Use use;
    start(&use, _i, 0);
    while (use.plan.kernels.at[1].args.count < 513)
        PUSH(&use.cx, &use.plan.kernels.at[1].args, (PlanArg){ARG_PARAM, 0});
    fails_with(&use, load, "kernel mixed takes 513 arguments");
    finish(&use);
}

TEST(shared_memory_is_limited_by_the_chip_at_hand)
{
    Use use;
    start(&use, CUDA, 0);
    machine.capability = 86;
    machine.max_shared_bytes = 99 * 1024;
    machine.static_shared_bytes = 16;
    use.launch.shared_bytes = 99 * 1024 - 16;
    succeeds(&use, do_everything);
    use.launch.shared_bytes = 160 * 1024;
    fails_with(&use, launch, "kernel mixed needs 163840 bytes of shared memory, and Stand-in GPU 0 (sm_86");
    ck_assert_int_eq(use.cx.error_loc.line, 7);
    finish(&use);
}

TEST_EACH(a_device_without_pools_opens_and_asks_for_workspace, DRIVER_COUNT)
{
    Use use;
    start(&use, _i, 0);
    machine.lacks_pools = true;
    fails_with(&use, do_everything, "cannot allocate in stream order, so the call must bring 15 bytes of workspace");
    finish(&use);
}

TEST(a_tensor_map_is_encoded_again_only_when_it_changes)
{
    static const char ptx[] = ".target sm_90a\n.entry k(.param .u64 a, .param .align 64 .b8 map[128])";
    Use use;
    start(&use, CUDA, 0);
    use.code = (Bytes){ctx_copy(&use.cx, ptx, sizeof ptx, 1), sizeof ptx};
    use.plan.kernels.count = 1;
    use.plan.kernels.at[0].name = "k";
    PUSH(&use.cx, &use.plan.kernels.at[0].args, (PlanArg){ARG_PARAM, 0});
    PUSH(&use.cx, &use.plan.kernels.at[0].args, (PlanArg){ARG_TENSOR_MAP, 0});
    PUSH(&use.cx, &use.plan.tensor_maps, (PlanTensorMap){.rank = 2});
    succeeds(&use, load);
    use.memory = use.device->ops->allocate(&use.cx, use.device, 4096);
    TensorMap map = {use.memory, {64, 0}, {256}, {64, 8}, .rank = 2, .element_bytes = 2, .swizzle_bytes = 128};
    use.launch.kernel = 0;
    use.launch.args = (uint64_t[]){use.memory, (uintptr_t)&map};
    static const struct {
        int rows, encoded_so_far;
    } calls[] = {{3, 1}, {3, 1}, {5, 2}, {5, 2}};
    for (int i = 0; i < COUNT_OF(calls); i++) {
        map.extents[1] = (uint64_t)calls[i].rows;
        succeeds(&use, launch);
        ck_assert_int_eq(machine.encoded_maps, calls[i].encoded_so_far);
        ck_assert_uint_eq(machine.last_launch.args[1], use.memory + (map.extents[1] - 1) * 256 + 127);
    }
    finish(&use);
}
