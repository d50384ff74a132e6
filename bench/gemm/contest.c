#include "contest.h"

#include <math.h>
#include <stdio.h>

enum { TRIAL_ROUNDS = 3, ROUNDS = 15, MAX_BATCH = 100, BALLAST_BYTES = 256 << 20, BALLAST_COPIES = 16 };

/* Long enough that the gap before a batch's first launch does not count. */
static const double batch_seconds = 0.01;
/* The host may launch shorter calls more slowly than the device runs them. */
static const double short_seconds = 100e-6;

static tirc_status launch_gemm(const Runner *runner, tirc_error *error)
{
    Operands on = next_operands(runner->inputs);
    tirc_arg args[] = {tirc_pointer(on.a), tirc_pointer(on.b), tirc_pointer(on.c)};
    tirc_call call = runner->sizes;
    call.args = args;
    call.arg_count = COUNT_OF(args);
    return tirc_launch(runner->executable, &call, error);
}

Runner gemm_runner(Problem *problem, const tirc_executable *executable, tirc_call sizes)
{
    return (Runner){launch_gemm, problem, .executable = executable, .sizes = sizes};
}

static tirc_status call_peer(const Runner *runner, tirc_error *error)
{
    Problem *problem = runner->inputs;
    int status = runner->peer->run(runner->way, &problem->gemm, next_operands(problem));
    if (status == 0)
        return TIRC_OK;
    *error = (tirc_error){0};
    snprintf(error->cause, sizeof(error->cause), "%s failed with status %d", runner->peer->way_name(runner->way),
             status);
    return TIRC_ERROR_DEVICE;
}

int check_gemm(const Runner *runner)
{
    poison_next_result(runner->inputs);
    MUST(runner->run(runner, &error));
    return first_wrong_row(runner->inputs);
}

typedef struct {
    const Runner *runner;
    int calls;
} Batch;

static tirc_status run_batch(void *data, tirc_error *error)
{
    const Batch *batch = data;
    tirc_status status = TIRC_OK;
    for (int i = 0; i < batch->calls && status == TIRC_OK; i++)
        status = batch->runner->run(batch->runner, error);
    return status;
}

typedef struct {
    tirc_device *device;
    void *ballast; /* NULL until it is needed */
} Clock;

/* Copies keep the device busy for some milliseconds, while the host puts the whole batch into its queue. */
static void hold_device_back(Clock *clock)
{
    if (!clock->ballast)
        MUST(tirc_allocate(clock->device, (size_t)2 * BALLAST_BYTES, &clock->ballast, &error));
    for (int i = 0; i < BALLAST_COPIES; i++)
        MUST(tirc_copy(clock->device, (char *)clock->ballast + BALLAST_BYTES, clock->ballast, BALLAST_BYTES, NULL,
                       &error));
}

/* The runner's last time sizes the batch. */
static double time_batch(Clock *clock, const Runner *runner)
{
    Batch batch = {runner, runner->seconds > 0 ? (int)fmin(ceil(batch_seconds / runner->seconds), MAX_BATCH) : 1};
    if (runner->seconds > 0 && runner->seconds < short_seconds)
        hold_device_back(clock);
    double seconds;
    MUST(tirc_time(clock->device, NULL, run_batch, &batch, &seconds, &error));
    return seconds / batch.calls;
}

static void warm_up(Clock *clock, Runner *runner)
{
    double seconds[TRIAL_ROUNDS];
    for (int round = 0; round < TRIAL_ROUNDS; round++)
        runner->seconds = seconds[round] = time_batch(clock, runner);
    runner->seconds = median(seconds, TRIAL_ROUNDS);
}

Runner fastest_way(Problem *problem, const Peer *peer)
{
    Runner best = {0};
    Clock clock = {.device = problem->device};
    int ways = peer ? peer->begin(&problem->gemm) : 0;
    for (int way = 0; way < ways; way++) {
        Runner runner = {call_peer, problem, .peer = peer, .way = way};
        tirc_error refusal;
        if (call_peer(&runner, &refusal) != TIRC_OK)
            continue;
        warm_up(&clock, &runner);
        best = !best.run || runner.seconds < best.seconds ? runner : best;
    }
    if (peer && !best.run)
        peer->end();
    tirc_deallocate(clock.device, clock.ballast);
    best.seconds = 0;
    return best;
}

/* Each goes first in turn, so that none always meets the chip as another left it. */
void time_in_turns(tirc_device *device, Runner *runners, int count)
{
    Clock clock = {.device = device};
    double seconds[MAX_RUNNERS][ROUNDS] = {0};
    for (int who = 0; who < count; who++)
        if (runners[who].run)
            warm_up(&clock, &runners[who]);
    for (int round = 0; round < ROUNDS; round++)
        for (int turn = round; turn < round + count; turn++)
            if (runners[turn % count].run)
                seconds[turn % count][round] = time_batch(&clock, &runners[turn % count]);
    for (int who = 0; who < count; who++)
        runners[who].seconds = median(seconds[who], ROUNDS);
    tirc_deallocate(device, clock.ballast);
}

const Peer *open_peer(tirc_device *device, const char *library, char *text, size_t size)
{
    const Peer *peer = tirc_device_describe(device)->kind == TIRC_DEVICE_CUDA ? &cublas_peer : &rocblas_peer;
    char detail[256] = "";
    for (const char *const *name = library ? (const char *[]){library, NULL} : peer->libraries; *name; name++) {
        void *handle = dlopen(*name, RTLD_NOW);
        if (handle && peer->open(handle, device, detail, sizeof(detail))) {
            snprintf(text, size, "%s %s", peer->name, detail);
            return peer;
        }
        if (!handle && !*detail)
            snprintf(detail, sizeof(detail), "%s", dlerror());
    }
    snprintf(text, size, "no %s (%s)", peer->name, detail);
    return NULL;
}
