/* The simulator behind the device interface. Every operation is complete when it returns. */
#include "base/host.h"
#include "sim/machine.h"

#include <stdlib.h>

enum { ALLOCATION_ALIGNMENT = 256, FEW_PROCESSORS = 4 };

/* Which bytes of a workspace are written, from its first launch until its run ends. */
typedef struct Workspace {
    struct Workspace *next;
    const void *run;
    int index;
    uint8_t states[];
} Workspace;

typedef struct {
    Device device;
    SimOptions options;
    pthread_mutex_t lock;
    Workspace *workspaces;
} Simulator;

void work_within(Ctx *outer, Ctx *inner, void (*work)(Ctx *inner, void *data), void *data)
{
    if (!protect(inner, work, data))
        fail(outer, inner->error_loc, "%s", inner->error);
}

static void end_run(Device *device, const void *run)
{
    Simulator *simulator = (Simulator *)device;
    pthread_mutex_lock(&simulator->lock);
    for (Workspace **link = &simulator->workspaces; *link;) {
        Workspace *workspace = *link;
        if (workspace->run == run) {
            *link = workspace->next;
            free(workspace);
        } else {
            link = &workspace->next;
        }
    }
    pthread_mutex_unlock(&simulator->lock);
}

static uint8_t *workspace_states(Ctx *cx, Simulator *simulator, const void *run, int index, int64_t bytes)
{
    Cleanup *lock = hold_lock(cx, &simulator->lock);
    Workspace *workspace = simulator->workspaces;
    while (workspace && (workspace->run != run || workspace->index != index))
        workspace = workspace->next;
    if (!workspace) {
        workspace = heap_zeroed(cx, sizeof *workspace + (size_t)bytes);
        *workspace = (Workspace){simulator->workspaces, run, index};
        simulator->workspaces = workspace;
    }
    cleanup_now(lock);
    return workspace->states;
}

static void close_simulator(Device *device)
{
    end_run(device, NULL);
    free(device);
}

static bool runs(const Device *device, const Target *target)
{
    (void)device;
    return find_chip(target->name) != NULL;
}

static DeviceAddress allocate(Ctx *cx, Device *device, size_t bytes)
{
    (void)device;
    void *memory = NULL;
    if (bytes > MAX_SIMULATED_BYTES)
        fail(cx, NO_LOC, "out of memory: %zu bytes were needed, and the simulator gives at most %zu GiB at once", bytes,
             MAX_SIMULATED_BYTES >> 30);
    if (posix_memalign(&memory, ALLOCATION_ALIGNMENT, bytes ? bytes : 1) != 0)
        fail(cx, NO_LOC, "out of memory (%zu bytes were needed on the simulator)", bytes);
    fill_with_poison(memory, bytes);
    return (DeviceAddress)memory;
}

static void release(Device *device, DeviceAddress address)
{
    (void)device;
    free(address_pointer(address));
}

static void download(Ctx *cx, Device *device, void *to, DeviceAddress from, size_t bytes)
{
    (void)cx, (void)device;
    if (bytes)
        memcpy(to, address_pointer(from), bytes);
}

static void upload(Ctx *cx, Device *device, DeviceAddress to, const void *from, size_t bytes)
{
    download(cx, device, address_pointer(to), (DeviceAddress)from, bytes);
}

static DeviceAddress borrow(Ctx *cx, Device *device, size_t bytes, void *stream)
{
    (void)stream;
    return allocate(cx, device, bytes);
}

static void give_back(Device *device, DeviceAddress address, void *stream)
{
    (void)stream;
    release(device, address);
}

static void copy(Ctx *cx, Device *device, DeviceAddress to, DeviceAddress from, size_t bytes, void *stream)
{
    (void)stream;
    download(cx, device, address_pointer(to), from, bytes);
}

static void free_program(void *program)
{
    ctx_release(&((Program *)program)->cx);
    free(program);
}

typedef struct {
    Program *program;
    Bytes code;
} LoadJob;

static void load_within(Ctx *cx, void *data)
{
    (void)cx;
    const LoadJob *job = data;
    load_program(job->program, job->code);
}

static DeviceModule *load(Ctx *cx, Device *device, const Plan *plan, Bytes code)
{
    Program *program = heap_zeroed(cx, sizeof *program);
    Cleanup *cleanup = defer(cx, free_program, program);
    program->plan = plan;
    program->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    program->options = ((Simulator *)device)->options;
    work_within(cx, &program->cx, load_within, &(LoadJob){program, code});
    cleanup_cancel(cleanup);
    return (DeviceModule *)program;
}

static void unload(Device *device, DeviceModule *module)
{
    (void)device;
    if (module)
        free_program(module);
}

typedef struct {
    Simulator *simulator;
    Program *program;
    const Launch *launch;
} LaunchJob;

/* A kernel sees each map in as many bytes, and as aligned, as on a chip. */
static const Launch *place_tensor_maps(Ctx *cx, const PlanKernel *kernel, const Launch *launch)
{
    size_t count = (size_t)kernel->args.count;
    uint64_t *args = ctx_copy(cx, launch->args, count, sizeof *args);
    int64_t *extents = ctx_copy(cx, launch->arg_extents, count, sizeof *extents);
    for (size_t i = 0; i < count; i++) {
        if (kernel->args.at[i].kind != ARG_TENSOR_MAP)
            continue;
        char *room = ctx_alloc(cx, ENCODED_MAP_BYTES + ENCODED_MAP_ALIGNMENT, 1);
        room += -(uintptr_t)room % ENCODED_MAP_ALIGNMENT;
        args[i] = (uintptr_t)memcpy(room, address_pointer(args[i]), sizeof(TensorMap));
        extents[i] = ENCODED_MAP_BYTES;
    }
    Launch *placed = ctx_copy(cx, launch, 1, sizeof *launch);
    placed->args = args;
    placed->arg_extents = extents;
    return placed;
}

static void launch_within(Ctx *cx, void *data)
{
    const LaunchJob *job = data;
    const Launch *launch = job->launch;
    const Plan *plan = job->program->plan;
    const PlanKernel *kernel = &plan->kernels.at[launch->kernel];
    uint8_t **states = NEW_ARRAY(cx, uint8_t *, kernel->args.count);
    bool skips_blocks = job->simulator->options.max_blocks; /* which leaves holes that are nobody's fault */
    for (int i = 0; i < kernel->args.count && !skips_blocks; i++)
        if (argument_in_launch(cx, plan, launch, i).kind == ARG_WORKSPACE && launch->arg_extents[i] > 0 &&
            !plan->workspaces.at[kernel->args.at[i].index].is_lasting)
            states[i] =
                workspace_states(cx, job->simulator, launch->run, kernel->args.at[i].index, launch->arg_extents[i]);
    run_launch(cx, job->program, place_tensor_maps(cx, kernel, launch), states);
}

static void launch(Ctx *cx, Device *device, DeviceModule *module, const Launch *request)
{
    Ctx scratch = {0};
    bool has_run = protect(&scratch, launch_within, &(LaunchJob){(Simulator *)device, (Program *)module, request});
    ctx_release(&scratch);
    if (!has_run)
        fail(cx, scratch.error_loc, "%s", scratch.error);
}

static void synchronize(Ctx *cx, Device *device, void *stream)
{
    (void)cx, (void)device, (void)stream;
}

static int compare_lines(const void *a, const void *b)
{
    return ((const LineCounts *)a)->line - ((const LineCounts *)b)->line;
}

KernelCounts simulated_counts(Ctx *cx, DeviceModule *module, int kernel)
{
    Program *program = (Program *)module;
    if (!program->options.counts)
        fail(cx, NO_LOC, "the simulator was not opened to count");
    Cleanup *lock = hold_lock(cx, &program->lock);
    KernelCounts counts = program->kernels[kernel].counts;
    counts.lines.at = ctx_copy(cx, counts.lines.at, counts.lines.count, sizeof(LineCounts));
    counts.lines.capacity = counts.lines.count;
    cleanup_now(lock);
    qsort(counts.lines.at, counts.lines.count, sizeof(LineCounts), compare_lines);
    return counts;
}

Device *open_simulator_with(Ctx *cx, SimOptions options)
{
    static const DeviceOps ops = {.close = close_simulator,
                                  .runs = runs,
                                  .allocate = allocate,
                                  .release = release,
                                  .upload = upload,
                                  .download = download,
                                  .borrow = borrow,
                                  .give_back = give_back,
                                  .copy = copy,
                                  .load = load,
                                  .unload = unload,
                                  .launch = launch,
                                  .end_run = end_run,
                                  .synchronize = synchronize};
    Simulator *simulator = heap_zeroed(cx, sizeof *simulator);
    *simulator = (Simulator){
        {.ops = &ops, .kind = DEVICE_SIM, .description = "the simulator"}, options, PTHREAD_MUTEX_INITIALIZER, NULL};
    bool is_like_the_chip = options.counts || options.max_blocks;
    simulator->device.processors = options.processors || is_like_the_chip ? options.processors : FEW_PROCESSORS;
    return &simulator->device;
}

Device *open_simulator(Ctx *cx)
{
    return open_simulator_with(cx, (SimOptions){0});
}
