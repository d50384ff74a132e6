/* Check's assertions are for one thread, so each job returns whether all went well. */
#include "api/client.h"
#include "api/kernels.h"
#include "cli/shell.h"
#include "stand_ins/parallel_cuda.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 4 };

typedef struct Job {
    bool (*work)(const struct Job *job);
    int number;
    const void *shared;
    bool succeeded;
} Job;

static void *do_job(void *data)
{
    Job *job = data;
    job->succeeded = job->work(job);
    return NULL;
}

static void in_parallel(bool (*work)(const Job *job), const void *shared)
{
    Job jobs[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        jobs[i] = (Job){work, i, shared, false};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, do_job, &jobs[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        ck_assert_msg(jobs[i].succeeded, "thread %d failed", i);
}

static const char planned[] = "@T.prim_func\n"
                              "def f(A: T.Buffer((32, 32), 'float16'), B: T.Buffer((32, 32), 'float16')):\n"
                              "    for i, j, k in T.grid(32, 32, 32):\n"
                              "        with T.block('B'):\n"
                              "            vi, vj, vk = T.axis.remap('SSR', [i, j, k])\n"
                              "            with T.init():\n"
                              "                B[vi, vj] = T.float16(0)\n"
                              "            B[vi, vj] = B[vi, vj] + T.tanh(A[vi, vk]) * A[vk, vj]\n";

static char *assembly_of(const char *source, const char *function, const char *target, bool no_cache)
{
    tirc_compile_options options = {sizeof options,      NULL, function, target, .cache_folder = "cache",
                                    .no_cache = no_cache};
    tirc_module *module = NULL;
    char *code = NULL;
    if (tirc_compile(source, strlen(source), &options, &module, NULL) == TIRC_OK)
        tirc_emit(module, TIRC_FORMAT_ASM, &code, NULL, NULL);
    tirc_module_free(module);
    return code;
}

static bool compile_thrice(const Job *job)
{
    const char *target = job->number % 2 ? "gfx942" : "sm_80";
    char *codes[] = {assembly_of(planned, NULL, target, true), assembly_of(kernels, "two_steps", target, true),
                     assembly_of(kernels, "two_steps", target, false),
                     assembly_of(kernels, "two_steps", target, false)};
    bool is_right = codes[0] && codes[1] && codes[2] && codes[3] && strcmp(codes[1], codes[2]) == 0 &&
                    strcmp(codes[1], codes[3]) == 0;
    for (size_t i = 0; i < COUNT(codes); i++)
        tirc_free(codes[i]);
    return is_right;
}

TEST(threads_compile_and_share_the_cache)
{
    write_file("in a scratch folder", "", 0);
    unsetenv("TIRC_CACHE");
    in_parallel(compile_thrice, NULL);
}

static void *address(uintptr_t number)
{
    return (void *)number; // NOLINT(performance-no-int-to-ptr): the driver never looks there
}

static bool launch_everywhere(const Job *job)
{
    const Simulation *runs = job->shared;
    bool is_right = true;
    for (unsigned i = 0; i < 2000 && is_right; i++) {
        unsigned rows = 1 + i * 7 % (i < 1000 ? 3 : 100), device = (i + (unsigned)job->number) % 2;
        uintptr_t b = (uintptr_t)(job->number + 2) << 32 | i << 8;
        tirc_call call = CALL(tirc_pointer(address(1UL << 32)), tirc_pointer(address(b)));
        call.settings = &(tirc_setting){"n", tirc_int(rows)};
        call.setting_count = 1;
        call.stream = (void *)job;
        is_right = tirc_launch(runs[device].executable, &call, NULL) == TIRC_OK;
        ThreadsLaunch seen = latest_launch();
        is_right &= seen.device == (int)device && seen.stream == job && seen.blocks == rows && !seen.borrowed &&
                    (seen.first_args[0] == b || seen.first_args[1] == b);
    }
    return is_right;
}

TEST(threads_launch_one_module_on_their_streams_and_two_devices)
{
    tirc_module *module = parse_kernel("two_steps", "sm_80");
    Simulation runs[2] = {0};
    for (int i = 0; i < 2; i++) {
        OK(tirc_device_open, (&(tirc_device_options){sizeof(tirc_device_options), TIRC_DEVICE_CUDA, .ordinal = i}),
           &runs[i].device);
        OK(tirc_load, module, runs[i].device, &runs[i].executable);
    }
    in_parallel(launch_everywhere, runs);
    end_simulation(runs[0]);
    end_simulation(runs[1]);
    tirc_module_free(module);
}

static bool simulate_rows(const Job *job)
{
    int rows = job->number + 1;
    alignas(256) int32_t a[THREADS * 8], b[THREADS * 8] = {0};
    for (int i = 0; i < rows * 8; i++)
        a[i] = i;
    bool is_right =
        tirc_launch(job->shared, &CALL(tirc_tensor(&HOST_TENSOR(a, INT32, rows, 8)), tirc_pointer(b)), NULL) == TIRC_OK;
    for (int i = 0; i < rows * 8; i++)
        is_right &= b[i] == 2 * (rows * 8 - 1 - i);
    return is_right;
}

TEST(threads_share_an_executable_on_the_simulator)
{
    Simulation run = simulate(parse_kernel("two_steps", "sm_80"));
    in_parallel(simulate_rows, run.executable);
    end_simulation(run);
}
