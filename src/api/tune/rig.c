#include "api/tune/rig.h"

#include "api/arguments.h"
#include "api/devices.h"
#include "api/entry.h"
#include "api/evaluate.h"
#include "api/stack.h"
#include "runtime/prepared.h"
#include "runtime/run.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BATCH = 32, ROUNDS = 7 };

/* Long enough that the timer's resolution does not count. */
#define BATCH_SECONDS 1e-3
/* More than the host takes to launch one call. */
#define ENQUEUE_SECONDS 20e-6

/* Data ------------------------------------------------------------------------------------------------------------- */

static void release_memory(void *resource)
{
    const DeviceMemory *memory = resource;
    if (memory->address)
        memory->device->ops->release(memory->device, memory->address);
}

static DeviceMemory *reserve_memory(Ctx *cx, Device *device)
{
    DeviceMemory *memory = NEW(cx, DeviceMemory);
    memory->device = device;
    defer(cx, release_memory, memory);
    return memory;
}

static DeviceAddress memory_address(Ctx *cx, DeviceMemory *memory, size_t bytes)
{
    if (!memory->address)
        memory->address = memory->device->ops->allocate(cx, memory->device, bytes);
    return memory->address;
}

static int param_count(const Rig *rig)
{
    return rig->module->signature->params.count;
}

static const PlanParam *param_at(const Rig *rig, int index)
{
    return &rig->module->signature->params.at[index];
}

static void bind_addresses(Ctx *cx, const Rig *rig, Binding *binding, const Plan *plan, const DeviceAddress *addresses)
{
    bind_like(cx, binding, plan, rig->sizes);
    for (int i = 0; i < param_count(rig); i++)
        if (param_at(rig, i)->is_buffer)
            binding->args[i] = (Argument){GIVEN_POINTER, .address = addresses[i]};
    bind_call(cx, binding);
}

static Call allocate_on_host(Ctx *cx, Rig *rig)
{
    DeviceAddress *addresses = NEW_ARRAY(cx, DeviceAddress, param_count(rig));
    for (int i = 0; i < param_count(rig); i++) {
        if (!param_at(rig, i)->is_buffer)
            continue;
        BufferLayout layout = {0};
        find_layout(cx, rig->sizes, i, &layout);
        rig->bytes[i] = (size_t)layout.bytes;
        rig->initial[i] = ctx_alloc(cx, rig->bytes[i], 1);
        rig->results[i] = param_at(rig, i)->is_written ? ctx_alloc(cx, rig->bytes[i], 1) : rig->initial[i];
        addresses[i] = (uintptr_t)rig->initial[i];
    }
    Binding binding;
    bind_addresses(cx, rig, &binding, rig->module->signature, addresses);
    return evaluator_call(cx, &binding);
}

/* False if the call gives no data. */
static bool take_given_data(Ctx *cx, const Rig *rig, const tirc_device *device, const tirc_call *call, int index)
{
    const Argument *given = &rig->sizes->args[index];
    if (given->kind != GIVEN_TENSOR || !given->address)
        return false;
    const DLTensor *tensor = call->args[index].tensor;
    if (!tensor->strides && param_at(rig, index)->strides)
        fail(cx, param_at(rig, index)->loc, "%s declares strides, so a tensor that gives its data must have them",
             param_at(rig, index)->name);
    if (is_within_reach(tensor->device, (DLDevice){kDLCPU, 0}))
        memcpy(rig->initial[index], address_pointer(given->address), rig->bytes[index]);
    else if (is_within_reach(tensor->device, device->info.dlpack))
        rig->device->ops->download(cx, rig->device, rig->initial[index], given->address, rig->bytes[index]);
    else
        fail(cx, param_at(rig, index)->loc, "%s must be on the host or on the device that is tuned for",
             param_at(rig, index)->name);
    return true;
}

static void upload(Ctx *cx, const Rig *rig, const DeviceAddress *set, bool only_written)
{
    for (int i = 0; i < param_count(rig); i++)
        if (rig->bytes[i] && (param_at(rig, i)->is_written || !only_written))
            rig->device->ops->upload(cx, rig->device, set[i], rig->initial[i], rig->bytes[i]);
}

static size_t flushing_bytes(const Rig *rig)
{
    return (size_t)rig->module->target->hardware.cache_mib << 21;
}

static void allocate_sets(Ctx *cx, Rig *rig)
{
    size_t total = 0;
    do {
        DeviceAddress *set = NEW_ARRAY(cx, DeviceAddress, param_count(rig));
        for (int i = 0; i < param_count(rig); i++) {
            set[i] =
                param_at(rig, i)->is_buffer ? memory_address(cx, reserve_memory(cx, rig->device), rig->bytes[i]) : 0;
            total += rig->bytes[i];
        }
        upload(cx, rig, set, false);
        PUSH(cx, &rig->sets, set);
    } while (total < flushing_bytes(rig) && rig->sets.count < MAX_BATCH);
}

typedef struct {
    Rig *rig;
    Call on_host;
    const bool *is_given; /* for each parameter */
} Evaluation;

static void fill_and_evaluate(Ctx *cx, void *data)
{
    const Evaluation *job = data;
    Rig *rig = job->rig;
    for (int i = 0; i < param_count(rig); i++)
        if (rig->bytes[i] && !job->is_given[i])
            fill_random(cx, rig->module->meaning, job->on_host, i, (uint64_t)i + 1);
    blame(cx, TIRC_ERROR_SOURCE);
    rig->reference = make_reference(cx, rig->module->meaning, job->on_host);
}

Rig *set_up_rig(Ctx *cx, const tirc_module *module, const tirc_device *device, const tirc_call *call,
                const Binding *sizes)
{
    Rig *rig = NEW(cx, Rig);
    *rig = (Rig){module, device->device, .sizes = sizes, .ballast = reserve_memory(cx, device->device)};
    rig->bytes = NEW_ARRAY(cx, size_t, param_count(rig));
    rig->initial = NEW_ARRAY(cx, void *, param_count(rig));
    rig->results = NEW_ARRAY(cx, void *, param_count(rig));
    require_serial_meaning(cx, module->meaning);
    blame(cx, TIRC_ERROR_ARGUMENT);
    Call on_host = allocate_on_host(cx, rig);
    bool *is_given = NEW_ARRAY(cx, bool, param_count(rig));
    for (int i = 0; i < param_count(rig); i++)
        is_given[i] = rig->bytes[i] && take_given_data(cx, rig, device, call, i);
    on_large_stack(cx, fill_and_evaluate, &(Evaluation){rig, on_host, is_given});
    blame(cx, TIRC_ERROR_DEVICE);
    allocate_sets(cx, rig);
    return rig;
}

/* Checking --------------------------------------------------------------------------------------------------------- */

static void launch_on(Ctx *cx, const Rig *rig, const Contender *contender, const DeviceAddress *set,
                      const Prepared *prepared)
{
    Binding binding;
    bind_addresses(cx, rig, &binding, contender->lowered.plan, set);
    binding.prepared = prepared;
    run_plan(cx, &binding, rig->device, contender->loaded, NULL);
}

static bool repeats_accepted(const Rig *rig)
{
    for (int i = 0; rig->accepted && i < param_count(rig); i++)
        if (param_at(rig, i)->is_written && memcmp(rig->results[i], rig->accepted[i], rig->bytes[i]) != 0)
            return false;
    return rig->accepted;
}

static void accept_results(Ctx *cx, Rig *rig)
{
    rig->accepted = (void **)ctx_copy(cx, (void *)rig->results, (size_t)param_count(rig), sizeof(void *));
    for (int i = 0; i < param_count(rig); i++)
        if (param_at(rig, i)->is_written)
            rig->results[i] = ctx_alloc(cx, rig->bytes[i], 1);
}

const char *find_fault(Ctx *cx, Rig *rig, const Contender *contender)
{
    const DeviceOps *ops = rig->device->ops;
    const DeviceAddress *set = rig->sets.at[0];
    upload(cx, rig, set, true);
    launch_on(cx, rig, contender, set, NULL);
    ops->synchronize(cx, rig->device, NULL);
    for (int i = 0; i < param_count(rig); i++)
        if (rig->bytes[i] && param_at(rig, i)->is_written)
            ops->download(cx, rig->device, rig->results[i], set[i], rig->bytes[i]);
    if (repeats_accepted(rig))
        return NULL;
    const char *fault = judge_results(rig->reference, rig->results, rig->accepted).first_wrong;
    if (fault)
        upload(cx, rig, set, false); /* it may have written anywhere */
    else if (!rig->accepted)
        accept_results(cx, rig);
    return fault;
}

/* Timing ----------------------------------------------------------------------------------------------------------- */

typedef struct {
    Rig *rig;
    const Contender *contender;
    int calls;
    Prepared *prepared; /* from one set, since all hold the same */
} Batch;

static void enqueue_batch(Ctx *cx, void *data)
{
    const Batch *batch = data;
    Rig *rig = batch->rig;
    for (int i = 0; i < batch->calls; i++) {
        rig->next_set = (rig->next_set + 1) % rig->sets.count;
        launch_on(cx, rig, batch->contender, rig->sets.at[rig->next_set], batch->prepared);
    }
}

/* Copies keep the device busy while the host fills its queue, so that short kernels run back to back. They also empty
 * the cache. */
static void hold_device_back(Ctx *cx, Rig *rig, double seconds)
{
    size_t half = flushing_bytes(rig) / 2;
    DeviceAddress ballast = memory_address(cx, rig->ballast, 2 * half);
    int copies = (int)ceil(seconds * rig->module->target->hardware.gigabytes * 1e9 / (2 * (double)half));
    for (int i = 0; i < copies; i++)
        rig->device->ops->copy(cx, rig->device, ballast + half, ballast, half, NULL);
}

static double time_batch(Ctx *cx, Rig *rig, const Contender *contender)
{
    Binding binding;
    bind_addresses(cx, rig, &binding, contender->lowered.plan, rig->sets.at[0]);
    bind_preparations(cx, &binding);
    Batch batch = {rig, contender, 1, run_preparations(cx, &binding, rig->device, contender->loaded, NULL)};
    Cleanup *prepared = defer(cx, free_prepared, batch.prepared);
    if (contender->seconds > 0) {
        batch.calls = (int)fmin(ceil(BATCH_SECONDS / contender->seconds), MAX_BATCH);
        if (contender->seconds < 5 * ENQUEUE_SECONDS)
            hold_device_back(cx, rig, batch.calls * ENQUEUE_SECONDS);
    }
    double seconds = rig->device->ops->time(cx, rig->device, NULL, enqueue_batch, &batch);
    cleanup_now(prepared);
    return seconds / batch.calls;
}

void time_roughly(Ctx *cx, Rig *rig, Contender *contender)
{
    contender->seconds = time_batch(cx, rig, contender);
    contender->seconds = fmin(contender->seconds, time_batch(cx, rig, contender));
}

static int compare_seconds(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void time_in_turns(Ctx *cx, Rig *rig, Contender *const pair[2])
{
    double seconds[2][ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        for (int turn = round; turn < round + 2; turn++)
            seconds[turn % 2][round] = time_batch(cx, rig, pair[turn % 2]);
    for (int who = 0; who < 2; who++) {
        qsort(seconds[who], ROUNDS, sizeof(double), compare_seconds);
        pair[who]->seconds = seconds[who][ROUNDS / 2];
    }
}
