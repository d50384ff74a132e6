/* Launches on the stand-in drivers, which abort on a call that waits or allocates while a graph is captured. */
#include "api/client.h"
#include "stand_ins/machine.h"

#include <stdalign.h>
#include <string.h>

static Simulation load_on(tirc_device_kind kind, const char *name)
{
    Simulation run = {0};
    OK(tirc_device_open, (&(tirc_device_options){sizeof(tirc_device_options), .kind = kind, .ordinal = 1}),
       &run.device);
    run.module = parse_kernel(name, tirc_device_describe(run.device)->target);
    OK(tirc_load, run.module, run.device, &run.executable);
    return run;
}

TEST_EACH(a_launch_with_workspace_can_be_captured, 2)
{
    Simulation run = load_on(_i ? TIRC_DEVICE_HIP : TIRC_DEVICE_CUDA, "two_steps");
    void *memory = NULL;
    OK(tirc_allocate, run.device, 3 << 12, &memory);
    char *a = memory, *b = a + (1 << 12), *own = a + (2 << 12);
    tirc_call call = CALL(tirc_pointer(a), tirc_pointer(b));
    call.settings = &(tirc_setting){"n", tirc_int(100)};
    call.setting_count = 1;
    call.stream = &call;
    machine.is_capturing = true;
    OK(tirc_launch, run.executable, &call);
    ck_assert(machine.launches == 2 && machine.last_launch.stream == &call && machine.last_launch.device == 1);

    OK(tirc_workspace_size, run.executable, &call, &call.workspace_bytes);
    ck_assert_uint_eq(call.workspace_bytes, 3328);
    call.workspace = own;
    OK(tirc_launch, run.executable, &call);
    ck_assert(machine.last_launch.args[0] == (uintptr_t)own || machine.last_launch.args[1] == (uintptr_t)own);
    call.workspace_bytes--;
    FAILS(TIRC_ERROR_ARGUMENT, "the workspace must have 3328 bytes", tirc_launch, run.executable, &call);
    ck_assert_int_eq(machine.launches, 4);
    machine.is_capturing = false;
    tirc_deallocate(run.device, memory);
    end_simulation(run);
}

TEST(a_recent_call_excuses_no_later_one)
{
    Simulation run = load_on(TIRC_DEVICE_CUDA, "transpose");
    static alignas(256) char memory[512];
    DLTensor good = HOST_TENSOR(memory, INT32, 2, 3), changed = {0};
    good.device = (DLDevice){kDLCUDA, 1};
    good.strides = (int64_t[]){5, 1};
    tirc_call call = CALL(tirc_tensor(&changed), tirc_pointer(memory + 256));
#define AFTER_A_GOOD_CALL(change)                      \
    changed = good;                                    \
    OK(tirc_launch, run.executable, &call);            \
    ck_assert_uint_eq(machine.last_launch.args[2], 5); \
    change
#define REFUSED(change, words) \
    AFTER_A_GOOD_CALL(change); \
    FAILS(TIRC_ERROR_ARGUMENT, words, tirc_launch, run.executable, &call)
    REFUSED(changed.data = memory + 256, "B is written, so it must not overlap A");
    REFUSED(changed.data = NULL, "A is not empty");
    REFUSED(changed.byte_offset = 2, "A must be aligned");
    REFUSED(changed.dtype = FLOAT32, "A must be int32");
    REFUSED(changed.device.device_id = 0, "A must be on CUDA device 1");
    REFUSED(changed.ndim = 1, "A must have rank 2");
    REFUSED((changed.shape = (int64_t[]){2, 4}), "A must have extent 3");
    REFUSED((changed.strides = (int64_t[]){5, 2}), "A must have stride 1");
    AFTER_A_GOOD_CALL(changed.strides = NULL);
    OK(tirc_launch, run.executable, &call);
    ck_assert_uint_eq(machine.last_launch.args[2], 3);
    end_simulation(run);
}

static const char vector_copy[] = "@T.prim_func\n"
                                  "def f(A: T.Buffer((8,), 'int32'), B: T.Buffer((12,), 'int32')):\n"
                                  "    for t in T.thread_binding(2, thread='threadIdx.x'):\n"
                                  "        for v in T.vectorized(4):\n"
                                  "            B[t * 4 + v] = A[t * 4 + v] + 10\n";

TEST(the_default_target_needs_no_context)
{
    machine.is_full = true;
    tirc_module *module = parse_kernel("transpose", NULL);
    ck_assert_str_eq(tirc_module_describe(module)->target, "sm_90a");
    tirc_module_free(module);
}

TEST(misaligned_buffers_go_through_the_workspace)
{
    tirc_module *module = NULL;
    OK(tirc_compile, vector_copy, strlen(vector_copy),
       (&(tirc_compile_options){sizeof(tirc_compile_options), .target = "sm_80"}), &module);
    Simulation run = simulate(module);
    alignas(256) int32_t a[] = {0, 1, 2, 3, 4, 5, 6, 7, 8}, b[] = {-1, -1, 0, 0, 0, 0, 0, 0, 0, 0, 5, 6, 7, 8, -1};
    size_t bytes = 1;
    OK(tirc_workspace_size, run.executable, NULL, &bytes);
    ck_assert_uint_eq(bytes, 0);
    tirc_call call = CALL(tirc_pointer(a + 1), tirc_pointer(b + 2));
    OK(tirc_workspace_size, run.executable, &call, &bytes);
    ck_assert_uint_eq(bytes, 512);
    OK(tirc_launch, run.executable, &call);
    static const int32_t expected[] = {-1, -1, 11, 12, 13, 14, 15, 16, 17, 18, 5, 6, 7, 8, -1};
    ck_assert_mem_eq(b, expected, sizeof b);
    end_simulation(run);
}
