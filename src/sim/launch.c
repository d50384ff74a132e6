/* Runs a grid on all cores, and settles on a report that does not depend on their timing. */
#include "base/host.h"
#include "base/integer.h"
#include "sim/grid.h"
#include "sim/reuse.h"

#include <pthread.h>

/* Optimizing pays when the rest of the launch would take longer than this for each instruction of the kernel. */
static const double OPTIMIZING_SECONDS_PER_INSTRUCTION = 400e-6;
static const double SECONDS_WORTH_A_WORKER = 5e-3;

PlanArg argument_in_launch(Ctx *cx, const Plan *plan, const Launch *launch, int position)
{
    PlanArg arg = plan->kernels.at[launch->kernel].args.at[position];
    const PlanWorkspace *workspace = arg.kind == ARG_WORKSPACE ? &plan->workspaces.at[arg.index] : NULL;
    if (workspace && workspace->is_param && formula_value(cx, workspace->is_param, launch->symbols))
        return (PlanArg){ARG_PARAM, workspace->param};
    return arg;
}

static const char *argument_name(Ctx *cx, const Plan *plan, PlanArg arg)
{
    if (arg.kind == ARG_SYMBOL)
        return NULL;
    if (arg.kind == ARG_TENSOR_MAP)
        return "a tensor map";
    return format_text(cx, "buffer %s",
                       arg.kind == ARG_PARAM ? plan->params.at[arg.index].name : plan->workspaces.at[arg.index].name);
}

static void add_regions(Ctx *cx, const Plan *plan, Run *run, uint8_t *const *states)
{
    const Launch *launch = run->launch;
    const PlanKernel *kernel = run->kernel->plan;
    for (int i = 0; i < kernel->args.count; i++) {
        PlanArg arg = argument_in_launch(cx, plan, launch, i);
        Region region = {.space = SPACE_GLOBAL, .name = argument_name(cx, plan, arg)};
        if (arg.kind != ARG_SYMBOL) {
            region.start = launch->args[i];
            region.bytes = max_i64(launch->arg_extents[i], 0);
            region.is_writable =
                arg.kind == ARG_WORKSPACE || (arg.kind == ARG_PARAM && plan->params.at[arg.index].is_written);
            region.is_workspace = arg.kind == ARG_WORKSPACE;
            region.states = states[i];
            region.has_unwritten = states[i] && memchr(states[i], 0, region.bytes);
        }
        PUSH(cx, &run->regions, region);
    }
    EACH (buffer, kernel->shared) {
        int64_t offset = formula_value(cx, buffer->offset, launch->symbols);
        int64_t bytes = formula_value(cx, buffer->bytes, launch->symbols);
        if (offset < 0 || bytes < 0 || bytes > launch->shared_bytes - offset)
            fail(cx, kernel->loc, "kernel %s: shared buffer %s does not fit in the launch's %u bytes of shared memory",
                 kernel->name, buffer->name, launch->shared_bytes);
        const char *name = format_text(cx, "shared buffer %s", buffer->name);
        PUSH(cx, &run->regions, (Region){SHARED_BASE + offset, bytes, SPACE_SHARED, true, .name = name});
    }
    PUSH(cx, &run->regions, (Region){SHARED_BASE, launch->shared_bytes, SPACE_SHARED, true, .name = "shared memory"});
    EACH (region, run->kernel->own_regions)
        PUSH(cx, &run->regions, *region);
}

static const char *bounds_refusal(Ctx *cx, const Kernel *kernel, const uint32_t block[3])
{
    const uint32_t *required = kernel->required_block;
    if (required[0] && memcmp(required, block, sizeof kernel->required_block) != 0)
        return format_text(cx, "it was compiled for blocks of (%u, %u, %u) threads, not (%u, %u, %u)", required[0],
                           required[1], required[2], block[0], block[1], block[2]);
    uint32_t threads = block[0] * block[1] * block[2];
    if (threads < kernel->min_threads || threads > kernel->max_threads)
        return format_text(cx, "it was compiled for blocks of %u to %u threads, not %u", kernel->min_threads,
                           kernel->max_threads, threads);
    return NULL;
}

static const char *cluster_refusal(Ctx *cx, const Kernel *kernel, const uint32_t grid[3])
{
    for (int axis = 0; axis < 3; axis++)
        if (grid[axis] % kernel->cluster[axis])
            return format_text(cx, "its %u blocks along %c are not whole clusters of %u", grid[axis], 'x' + axis,
                               kernel->cluster[axis]);
    return NULL;
}

/* Returns the number of blocks. */
static uint64_t check_launch(Ctx *cx, const Kernel *kernel, const Launch *launch)
{
    const char *refusal = launch_refusal(cx, kernel->chip, launch->grid, launch->block, launch->shared_bytes);
    if (!refusal)
        refusal = bounds_refusal(cx, kernel, launch->block);
    if (!refusal)
        refusal = cluster_refusal(cx, kernel, launch->grid);
    int64_t blocks = 0;
    if (!refusal && __builtin_mul_overflow((uint64_t)launch->grid[0] * launch->grid[1], launch->grid[2], &blocks))
        refusal = "its grid has too many blocks to count";
    if (refusal)
        fail(cx, kernel->plan->loc, "kernel %s cannot be launched on %s: %s", kernel->plan->name, kernel->chip->name,
             refusal);
    return blocks;
}

typedef struct {
    Program *program;
    Kernel *kernel;
    Tier tier;
} Compilation;

static void compile(Ctx *cx, void *data)
{
    (void)cx;
    Compilation *job = data;
    compile_kernel(job->program, job->kernel, job->tier);
}

static void unlock(void *mutex)
{
    pthread_mutex_unlock(mutex);
}

Cleanup *hold_lock(Ctx *cx, pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return defer(cx, unlock, mutex);
}

/* The kernel's code at this tier, or better if there is some. */
static Entry entry_at(Ctx *cx, Program *program, Kernel *kernel, Tier tier)
{
    Cleanup *lock = hold_lock(cx, &program->lock);
    if (kernel->entries[TIER_OPTIMIZED] || program->options.always_optimizes)
        tier = TIER_OPTIMIZED;
    if (!kernel->entries[tier])
        work_within(cx, &program->cx, compile, &(Compilation){program, kernel, tier});
    Entry entry = kernel->entries[tier];
    cleanup_now(lock);
    return entry;
}

static void find_earlier_party(Crew *crew, Fault *fault)
{
    rewind_memory(crew->run);
    crew->run->watched = &fault->race;
    run_serially(crew, fault->race.kind == RACE_BETWEEN_BLOCKS ? 0 : fault->cluster, fault->cluster + 1);
    crew->run->watched = NULL;
}

static int worker_count(const SimOptions *options, uint64_t blocks, double seconds)
{
    if (options->workers > 0)
        return (int)min_i64(options->workers, (int64_t)blocks);
    int count = usable_cores();
    if (seconds < count * SECONDS_WORTH_A_WORKER)
        count = (int)(seconds / SECONDS_WORTH_A_WORKER);
    return (int)min_i64(count, (int64_t)blocks);
}

static Run *new_run(Ctx *cx, const Program *program, const Launch *launch, uint8_t *const *states)
{
    const Kernel *kernel = &program->kernels[launch->kernel];
    const SimOptions *options = &program->options;
    uint64_t blocks = check_launch(cx, kernel, launch);
    Run *run = NEW(cx, Run);
    *run = (Run){.kernel = kernel,
                 .launch = launch,
                 .threads = launch->block[0] * launch->block[1] * launch->block[2],
                 .cluster_blocks = kernel->cluster[0] * kernel->cluster[1] * kernel->cluster[2],
                 .max_trips = options->max_trips > 0 ? options->max_trips : (int64_t)1 << 32,
                 .counts = options->counts};
    run->warps = (run->threads + kernel->chip->lanes - 1) / kernel->chip->lanes;
    run->simulated = run->clusters = blocks / run->cluster_blocks;
    if (options->max_blocks && options->max_blocks < blocks)
        run->simulated = (options->max_blocks + run->cluster_blocks - 1) / run->cluster_blocks;
    run->suspects = map_zeros(cx, run->simulated);
    add_regions(cx, program->plan, run, states);
    find_rivals(run);
    add_shadows(cx, run);
    return run;
}

/* The first cluster shows how much effort the rest deserve. Neither choice changes a result. */
static Fault run_grid(Ctx *cx, Program *program, Kernel *kernel, Crew *crew)
{
    Run *run = crew->run;
    run->entry = entry_at(cx, program, kernel, TIER_QUICK);
    add_workers(cx, crew, 1);
    double start = thread_cpu_seconds();
    Fault fault = run_serially(crew, 0, 1);
    if (fault.happened)
        return fault;
    double seconds = (thread_cpu_seconds() - start) * (double)(run->simulated - 1);
    if (seconds > OPTIMIZING_SECONDS_PER_INSTRUCTION * kernel->instruction_count)
        run->entry = entry_at(cx, program, kernel, TIER_OPTIMIZED);
    add_workers(cx, crew, worker_count(&program->options, run->simulated - 1, seconds));
    fault = run_in_parallel(cx, crew, 1, run->simulated);
    if (!crew->have_met)
        return fault;
    rewind_memory(run);
    memset(run->suspects, false, run->simulated);
    for (int i = 0; run->counts && i < crew->workers.count; i++)
        memset(crew->workers.at[i]->counts, 0, kernel->counts.lines.count * sizeof(LineCounts));
    return run_serially(crew, 0, run->simulated);
}

/* It saturates at what a signed number holds. */
static void add_scaled(uint64_t *sum, uint64_t more, uint64_t times, uint64_t over)
{
    __uint128_t total = *sum + ((__uint128_t)more * times + over / 2) / over;
    *sum = total > INT64_MAX ? INT64_MAX : (uint64_t)total;
}

static void add_counts(Ctx *cx, Program *program, KernelCounts *counts, const Crew *crew)
{
    const Run *run = crew->run;
    Cleanup *lock = hold_lock(cx, &program->lock);
    counts->launches++;
    add_scaled(&counts->blocks, run->clusters, run->cluster_blocks, 1);
    add_scaled(&counts->simulated_blocks, run->simulated, run->cluster_blocks, 1);
    for (int line = 0; line < counts->lines.count; line++)
        for (int counter = 0; counter < COUNTER_COUNT; counter++) {
            uint64_t sum = 0;
            EACH (worker, crew->workers)
                sum += (*worker)->counts[line].of[counter];
            add_scaled(&counts->lines.at[line].of[counter], sum, run->clusters, run->simulated);
        }
    cleanup_now(lock);
}

void run_launch(Ctx *cx, Program *program, const Launch *launch, uint8_t *const *states)
{
    Kernel *kernel = &program->kernels[launch->kernel];
    Crew crew = {.run = new_run(cx, program, launch, states), .options = &program->options};
    Fault fault = run_grid(cx, program, kernel, &crew);
    if (fault.happened) {
        if (fault.race.kind != RACE_NONE && !fault.race.earlier.access)
            find_earlier_party(&crew, &fault);
        fail_with_fault(cx, crew.run, &fault, "");
    }
    if (crew.run->counts)
        add_counts(cx, program, &kernel->counts, &crew);
    check_unwritten_reads(cx, &crew);
    note_written_workspaces(crew.run);
}
