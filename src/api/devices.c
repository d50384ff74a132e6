#include "api/devices.h"

#include "api/arguments.h"
#include "api/entry.h"
#include "base/host.h"
#include "sim/sim.h"

#include <stdlib.h>

_Static_assert(TIRC_MAX_SIMULATED_BYTES == MAX_SIMULATED_BYTES, "the header states the simulator's limit");

static const char TARGET_WITHOUT_GPU[] = "sm_80";

bool tirc_target_at(size_t index, tirc_target_info *info)
{
    if (index >= (size_t)target_count() || !info)
        return false;
    const Target *target = target_at((int)index);
    tirc_target_info ours = {.name = target->name,
                             .vendor = target->vendor == VENDOR_NVIDIA ? TIRC_VENDOR_NVIDIA : TIRC_VENDOR_AMD,
                             .warp_lanes = target->warp_lanes,
                             .max_threads = target->max_threads,
                             .max_shared_bytes = target->max_shared_bytes};
    write_tagged(info, &ours, sizeof ours);
    return true;
}

const Target *named_target(Ctx *cx, const char *name)
{
    const Target *target = find_target(name);
    if (target)
        return target;
    Text names = {0};
    for (int i = 0; i < target_count(); i++)
        text_printf(cx, &names, "%s%s", i ? ", " : "", target_at(i)->name);
    fail(cx, NO_LOC, "there is no target %s; the targets are %s", name, names.at);
}

void require_runs(Ctx *cx, const Device *device, const Target *target)
{
    if (!device->ops->runs(device, target))
        fail(cx, NO_LOC, "%s cannot run code for %s", device->description, target->name);
}

typedef struct {
    tirc_device_kind kind;
    int ordinal;
    const Target *target; /* may be NULL */
    Device *device;
    SimOptions simulation;
} Search;

static void close_device(void *resource)
{
    Device *device = resource;
    device->ops->close(device);
}

static void open_kind(Ctx *cx, void *data)
{
    Search *search = data;
    Device *device = search->kind == TIRC_DEVICE_CUDA  ? open_cuda(cx, search->ordinal)
                     : search->kind == TIRC_DEVICE_HIP ? open_hip(cx, search->ordinal)
                                                       : open_simulator_with(cx, search->simulation);
    Cleanup *unless_suitable = defer(cx, close_device, device);
    if (search->target)
        require_runs(cx, device, search->target);
    cleanup_cancel(unless_suitable);
    search->device = device;
}

/* Tries the vendors in turn, without loading the driver of one that the target rules out. */
static bool find_gpu(Ctx *cx, Search *search)
{
    for (Vendor vendor = VENDOR_NVIDIA; vendor <= VENDOR_AMD; vendor++) {
        search->kind = vendor == VENDOR_NVIDIA ? TIRC_DEVICE_CUDA : TIRC_DEVICE_HIP;
        if ((!search->target || search->target->vendor == vendor) && protect(cx, open_kind, search))
            return true;
    }
    search->kind = TIRC_DEVICE_SIM;
    return false;
}

static void ask_for_target(Ctx *cx, void *data)
{
    Search *search = data;
    search->target = search->kind == TIRC_DEVICE_CUDA ? first_cuda_target(cx) : first_hip_target(cx);
}

const Target *default_target(Ctx *cx)
{
    for (Search search = {.kind = TIRC_DEVICE_CUDA}; search.kind <= TIRC_DEVICE_HIP; search.kind++)
        if (protect(cx, ask_for_target, &search))
            return search.target;
    return find_target(TARGET_WITHOUT_GPU);
}

static tirc_device_info describe_device(const Search *search)
{
    const Target *target = search->target ? search->target : search->device->target;
    return (tirc_device_info){.kind = search->kind,
                              .description = search->device->description,
                              .target = target ? target->name : TARGET_WITHOUT_GPU,
                              .dlpack = search->kind == TIRC_DEVICE_CUDA  ? (DLDevice){kDLCUDA, search->ordinal}
                                        : search->kind == TIRC_DEVICE_HIP ? (DLDevice){kDLROCM, search->ordinal}
                                                                          : (DLDevice){kDLCPU, 0}};
}

typedef struct {
    const tirc_device_options *options;
    tirc_device **device;
} Open;

static void open_device(Ctx *cx, void *data)
{
    const Open *request = data;
    REQUIRE(cx, request, device);
    *request->device = NULL;
    tirc_device_options options;
    read_tagged(cx, &options, sizeof options, request->options, "tirc_device_options");
    if ((unsigned)options.kind > TIRC_DEVICE_SIM)
        fail(cx, NO_LOC, "there is no kind of device number %d", (int)options.kind);
    if (options.processors < 0)
        fail(cx, NO_LOC, "`processors` must not be negative");
    Search search = {options.kind, options.ordinal, options.target ? named_target(cx, options.target) : NULL,
                     .simulation = {.counts = options.counts,
                                    .processors = options.processors,
                                    .max_blocks = options.max_blocks,
                                    .progress = options.progress,
                                    .progress_data = options.progress_data}};

    blame(cx, TIRC_ERROR_DEVICE);
    tirc_device *device = heap_zeroed(cx, sizeof *device);
    Cleanup *unless_opened = defer(cx, free, device);
    if (options.kind != TIRC_DEVICE_AUTO || !find_gpu(cx, &search))
        open_kind(cx, &search);
    cleanup_cancel(unless_opened);
    *device = (tirc_device){search.device, describe_device(&search)};
    *request->device = device;
}

tirc_status tirc_device_open(const tirc_device_options *options, tirc_device **device, tirc_error *error)
{
    return enter(open_device, &(Open){options, device}, error);
}

void tirc_device_close(tirc_device *device)
{
    if (device)
        close_device(device->device);
    free(device);
}

const tirc_device_info *tirc_device_describe(const tirc_device *device)
{
    return device ? &device->info : NULL;
}
