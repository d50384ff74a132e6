#include "runtime/run.h"

#include "base/integer.h"
#include "runtime/prepared.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    Binding *binding;
    void (*visit)(Ctx *cx, Launch *launch, void *data);
    void *data;
} Walk;

static void check_limit(Ctx *cx, const Plan *plan, const PlanStep *step, int64_t needed, int64_t limit,
                        const char *what)
{
    const PlanKernel *kernel = &plan->kernels.at[step->kernel];
    if (needed > limit)
        fail(cx, kernel->loc, "with these sizes, %s needs %" PRId64 " %s, but %s allows %" PRId64, kernel->name, needed,
             what, plan->target->name, limit);
}

/* False if the launch is empty. */
static bool size_launch(Ctx *cx, const Binding *binding, const PlanStep *step, Launch *launch)
{
    static const char *const threads_along[] = {"threads along x", "threads along y", "threads along z"};
    static const char *const blocks_along[] = {"blocks along x", "blocks along y", "blocks along z"};
    const Plan *plan = binding->plan;
    const Target *target = plan->target;
    int64_t grid[3], block[3], threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        grid[axis] = formula_in_call(cx, binding, step->grid[axis]);
        block[axis] = formula_in_call(cx, binding, step->block[axis]);
        if (grid[axis] <= 0 || block[axis] <= 0)
            return false;
    }
    for (int axis = 0; axis < 3; axis++) {
        check_limit(cx, plan, step, block[axis], target->max_block[axis], threads_along[axis]);
        check_limit(cx, plan, step, grid[axis], max_grid_extent(target, axis, block[axis]), blocks_along[axis]);
        launch->grid[axis] = (uint32_t)grid[axis];
        launch->block[axis] = (uint32_t)block[axis];
        threads *= block[axis];
    }
    check_limit(cx, plan, step, threads, target->max_threads, "threads in a block");
    int64_t shared_bytes = max_i64(formula_in_call(cx, binding, step->shared_bytes), 0);
    check_limit(cx, plan, step, shared_bytes, target->max_shared_bytes, "bytes of shared memory");
    launch->shared_bytes = (uint32_t)shared_bytes;
    return true;
}

static void walk_steps(Ctx *cx, const Walk *walk, PlanSteps steps)
{
    Binding *binding = walk->binding;
    EACH (step, steps) {
        bool is_wanted = step->is_preparation ? binding->is_preparing || !binding->prepared : !binding->is_preparing;
        if (!is_wanted || (step->guard && !formula_in_call(cx, binding, step->guard)))
            continue;
        if (step->kind == PLAN_LOOP) {
            int64_t trips = formula_in_call(cx, binding, step->trips);
            for (int64_t trip = 0; trip < trips; trip++) {
                binding->symbols[step->counter] = trip;
                walk_steps(cx, walk, step->body);
            }
            continue;
        }
        Launch launch = {.kernel = step->kernel, .symbols = binding->symbols};
        if (size_launch(cx, binding, step, &launch))
            walk->visit(cx, &launch, walk->data);
    }
}

void visit_launches(Ctx *cx, Binding *binding, void (*visit)(Ctx *cx, Launch *launch, void *data), void *data)
{
    walk_steps(cx, &(Walk){binding, visit, data}, binding->plan->steps);
}

/* Preparing -------------------------------------------------------------------------------------------------------- */

static void remember_launch(Ctx *cx, Launch *launch, void *data)
{
    (void)cx;
    PlanRun *run = data;
    RunOutline *outline = &run->outline;
    if (outline->launch_count < REMEMBERED_LAUNCHES)
        run->launches[outline->launch_count] = *launch;
    outline->launch_count += outline->launch_count <= REMEMBERED_LAUNCHES;
    outline->most_args = (int)max_i64(outline->most_args, run->binding->plan->kernels.at[launch->kernel].args.count);
}

void begin_run(Ctx *cx, PlanRun *run, Binding *binding, Device *device)
{
    run->binding = binding;
    run->device = device;
    run->places = binding_alloc(cx, binding, binding->plan->workspaces.count, sizeof(WorkspacePlace));
}

void work_out_run(Ctx *cx, PlanRun *run)
{
    Binding *binding = run->binding;
    bool has_counters = false;
    for (int i = 0; i < binding->plan->symbols.count; i++) {
        SymbolKind kind = binding->plan->symbols.at[i].kind;
        has_counters |= kind == SYMBOL_COUNTER;
        if (kind == SYMBOL_PROCESSORS && run->device->processors)
            binding->symbols[i] = run->device->processors;
    }
    run->outline = (RunOutline){.workspace_bytes = lay_out_workspace(cx, binding, run->places)};
    visit_launches(cx, binding, remember_launch, run);
    if (has_counters) /* which a remembered launch would not see */
        run->outline.launch_count = REMEMBERED_LAUNCHES + 1;
}

/* Launching -------------------------------------------------------------------------------------------------------- */

typedef struct {
    DeviceAddress address;
    int64_t bytes;
} Span;

static Span param_span(const PlanRun *run, const Argument *arg)
{
    return (Span){arg->use.is_copied ? run->workspace + (uint64_t)arg->use.copy_offset : arg->address, arg->use.bytes};
}

static Span buffer_span(const PlanRun *run, PlanArg arg)
{
    if (arg.kind == ARG_PARAM)
        return param_span(run, &run->binding->args[arg.index]);
    const WorkspacePlace *place = &run->places[arg.index];
    if (place->is_param)
        return param_span(run, &run->binding->args[run->binding->plan->workspaces.at[arg.index].param]);
    DeviceAddress start = place->is_prepared ? run->binding->prepared->memory : run->workspace;
    return (Span){start + (uint64_t)place->offset, place->bytes};
}

static void describe_map(Ctx *cx, const PlanRun *run, const PlanTensorMap *planned, TensorMap *map)
{
    const Binding *binding = run->binding;
    memset(map, 0, sizeof *map); /* maps are compared as bytes */
    map->address = buffer_span(run, planned->tensor).address + (uint64_t)formula_in_call(cx, binding, planned->offset);
    map->rank = (uint32_t)planned->rank;
    map->element_bytes = (uint32_t)planned->element_bytes;
    map->swizzle_bytes = (uint32_t)planned->swizzle_bytes;
    for (int axis = 0; axis < planned->rank; axis++) {
        map->box[axis] = (uint32_t)planned->box[axis];
        map->extents[axis] = (uint64_t)formula_in_call(cx, binding, planned->extents[axis]);
        if (map->extents[axis] > MAX_TENSOR_EXTENT)
            fail(cx, NO_LOC, "with these sizes, a matrix has a side of %" PRIu64 ", but %s allows %d",
                 map->extents[axis], binding->plan->target->name, MAX_TENSOR_EXTENT);
        if (axis > 0)
            map->pitches[axis - 1] = (uint64_t)formula_in_call(cx, binding, planned->pitches[axis - 1]);
    }
}

static void launch_kernel(Ctx *cx, Launch *launch, void *data)
{
    const PlanRun *run = data;
    const Plan *plan = run->binding->plan;
    const PlanKernel *kernel = &plan->kernels.at[launch->kernel];
    launch->symbols = run->binding->symbols;
    TensorMap *next_map = run->maps;
    for (int i = 0; i < kernel->args.count; i++) {
        PlanArg arg = kernel->args.at[i];
        Span span = {0};
        if (arg.kind == ARG_SYMBOL) {
            span.address = (uint64_t)launch->symbols[arg.index];
        } else if (arg.kind == ARG_TENSOR_MAP) {
            describe_map(cx, run, &plan->tensor_maps.at[arg.index], next_map);
            span.address = (uintptr_t)next_map++;
        } else {
            span = buffer_span(run, arg);
        }
        run->args[i] = span.address;
        run->arg_extents[i] = span.bytes;
    }
    launch->args = run->args;
    launch->arg_extents = run->arg_extents;
    launch->stream = run->stream;
    launch->run = run;
    run->device->ops->launch(cx, run->device, run->module, launch);
}

/* A buffer that is only written is copied in too, since the kernels may leave parts of it alone. */
static void copy_buffers(Ctx *cx, const PlanRun *run, bool is_back)
{
    const Plan *plan = run->binding->plan;
    for (int i = 0; run->outline.workspace_bytes && i < plan->params.count; i++) {
        const Argument *arg = &run->binding->args[i];
        if (!arg->use.is_copied || (is_back && !plan->params.at[i].is_written))
            continue;
        DeviceAddress copy = param_span(run, arg).address;
        run->device->ops->copy(cx, run->device, is_back ? arg->address : copy, is_back ? copy : arg->address,
                               (size_t)arg->use.bytes, run->stream);
    }
}

static void enqueue_run(Ctx *cx, void *data)
{
    PlanRun *run = data;
    copy_buffers(cx, run, false);
    if (run->outline.launch_count > REMEMBERED_LAUNCHES)
        visit_launches(cx, run->binding, launch_kernel, run);
    else
        for (int i = 0; i < run->outline.launch_count; i++)
            launch_kernel(cx, &run->launches[i], run);
    copy_buffers(cx, run, true);
}

static void make_room_for_arguments(Ctx *cx, PlanRun *run)
{
    Binding *binding = run->binding;
    int most_args = run->outline.most_args;
    run->args = binding_alloc(cx, binding, most_args, sizeof(uint64_t));
    run->arg_extents = binding_alloc(cx, binding, most_args, sizeof(int64_t));
    run->maps = binding->plan->tensor_maps.count ? binding_alloc(cx, binding, most_args, sizeof(TensorMap)) : NULL;
}

void start_run(Ctx *cx, PlanRun *run, DeviceModule *module, void *stream)
{
    Device *device = run->device;
    run->module = module;
    run->stream = stream;
    run->workspace = run->binding->workspace;
    make_room_for_arguments(cx, run);
    if (run->outline.workspace_bytes == 0) {
        enqueue_run(cx, run);
        return;
    }
    bool borrows = !run->workspace;
    if (borrows)
        run->workspace = device->ops->borrow(cx, device, (size_t)run->outline.workspace_bytes, stream);
    bool is_enqueued = protect(cx, enqueue_run, run); /* a cleanup would take memory from the heap */
    if (device->ops->end_run)
        device->ops->end_run(device, run);
    if (borrows)
        device->ops->give_back(device, run->workspace, stream);
    if (!is_enqueued)
        fail_again(cx);
}

void run_plan(Ctx *cx, Binding *binding, Device *device, DeviceModule *module, void *stream)
{
    PlanRun run;
    begin_run(cx, &run, binding, device);
    work_out_run(cx, &run);
    check_given_workspace(cx, binding, run.outline.workspace_bytes);
    start_run(cx, &run, module, stream);
}
