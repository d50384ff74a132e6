#include "stand_ins/machine.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 256, KERNEL_MILLISECONDS = 8 };

Machine machine = {
    .capability = 90,
    .max_shared_bytes = 227 * 1024,
    .cuda_version = 12080,
    .arch = "gfx942:sramecc+:xnack-",
};
_Thread_local ThreadState this_thread = {.current_device = NO_DEVICE};

void violation(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("stand-in driver: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\n", stderr);
    va_end(arguments);
    abort();
}

__attribute__((destructor)) static void check_for_leaks(void)
{
    require(this_thread.pushed_contexts == 0, "a context was left pushed");
    require(machine.primary_references == 0, "the primary context was not released");
    require(!machine.objects || machine.may_leak, "an object of kind %d leaked", machine.objects->kind);
}

int next_status(const char *call)
{
    require(machine.is_initialized, "%s came before the driver was initialized", call);
    if (++machine.calls != machine.failing_call)
        return 0;
    machine.failed_call = call;
    return INJECTED_STATUS;
}

static void *allocate_host(size_t size)
{
    void *memory = NULL;
    if (posix_memalign(&memory, ALIGNMENT, size) != 0)
        abort();
    return memory;
}

Object *create_object(ObjectKind kind)
{
    require(this_thread.current_device != NO_DEVICE, "no context is current");
    Object *object = allocate_host(sizeof(Object));
    *object = (Object){.next = machine.objects, .kind = kind, .device = this_thread.current_device};
    while (!__atomic_compare_exchange_n(&machine.objects, &object->next, object, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST))
        continue;
    return object;
}

Object *live_object(const void *handle, ObjectKind kind)
{
    for (Object *object = machine.objects; object; object = object->next) {
        if (object->kind == kind && handle == (kind == MEMORY ? (void *)object->bytes : object)) {
            require(object->device == this_thread.current_device, "an object of device %d was used on device %d",
                    object->device, this_thread.current_device);
            return object;
        }
    }
    violation("%p is no live object of kind %d", handle, kind);
}

void destroy_object(const void *handle, ObjectKind kind)
{
    Object *dead = live_object(handle, kind);
    for (Object **link = &machine.objects; *link;) {
        Object *object = *link;
        if (object == dead || object->module == dead) {
            *link = object->next;
            if (object != dead)
                free(object);
        } else {
            link = &object->next;
        }
    }
    if (kind == MEMORY)
        free(dead->bytes);
    free(dead);
}

void *device_bytes(const void *address, size_t size)
{
    for (Object *object = machine.objects; object; object = object->next) {
        size_t offset = (uintptr_t)address - (uintptr_t)object->bytes;
        if (object->kind == MEMORY && offset < object->size && size <= object->size - offset)
            return live_object(object->bytes, MEMORY)->bytes + offset;
    }
    violation("%zu bytes at %p are not device memory", size, address);
}

int initialize(const char *call, unsigned flags)
{
    require(flags == 0, "%s takes no flags", call);
    machine.is_initialized = true;
    return next_status(call);
}

int count_devices(const char *call, int *count)
{
    *count = DEVICE_COUNT;
    return next_status(call);
}

int get_name(const char *call, char *name, int size, int device)
{
    snprintf(name, (size_t)size, "Stand-in GPU %d", device);
    return next_status(call);
}

static void refuse_while_capturing(const char *call)
{
    enum { RELAXED = 2 };
    require(!machine.is_capturing || this_thread.capture_mode == RELAXED, "%s while a graph is captured", call);
}

int exchange_capture_mode(const char *call, int *mode)
{
    if (next_status(call))
        return INJECTED_STATUS;
    int previous = this_thread.capture_mode;
    this_thread.capture_mode = *mode;
    *mode = previous;
    return 0;
}

static int allocate_for(const char *call, void **address, size_t size, void *stream)
{
    require(size > 0, "%s of 0 bytes", call);
    if (next_status(call))
        return INJECTED_STATUS;
    Object *memory = create_object(MEMORY);
    memory->size = size;
    memory->stream = stream;
    *address = memory->bytes = allocate_host(size);
    return 0;
}

int allocate(const char *call, void **address, size_t size)
{
    refuse_while_capturing(call);
    return allocate_for(call, address, size, NULL);
}

int create_pool(const char *call, void **pool, const int *properties)
{
    enum { PINNED = 1, ON_DEVICE = 1, PROPERTY_WORDS = 22 };
    int expected[PROPERTY_WORDS] = {PINNED, 0, ON_DEVICE, this_thread.current_device};
    require(memcmp(properties, expected, sizeof expected) == 0, "%s for another kind of memory", call);
    if (next_status(call))
        return INJECTED_STATUS;
    if (machine.lacks_pools)
        return STATUS_NOT_SUPPORTED;
    *pool = create_object(POOL);
    return 0;
}

int set_pool_attribute(const char *call, void *pool, int attribute, const uint64_t *value)
{
    live_object(pool, POOL);
    require(attribute == 4 && *value > 0, "pool attribute %d", attribute);
    return next_status(call);
}

int destroy_pool(const char *call, void *pool)
{
    refuse_while_capturing(call);
    destroy_object(pool, POOL);
    return next_status(call);
}

int allocate_on_stream(const char *call, void **address, size_t size, void *pool, void *stream)
{
    live_object(pool, POOL);
    return allocate_for(call, address, size, stream);
}

int release_on_stream(const char *call, void *address, void *stream)
{
    require(live_object(address, MEMORY)->stream == stream, "%s on another stream", call);
    destroy_object(address, MEMORY);
    return next_status(call);
}

int copy_on_stream(const char *call, void *to, const void *from, size_t size)
{
    memcpy(device_bytes(to, size), device_bytes(from, size), size);
    machine.copies++;
    machine.milliseconds += COPY_MILLISECONDS;
    return next_status(call);
}

int release(const char *call, void *address)
{
    refuse_while_capturing(call);
    destroy_object(address, MEMORY);
    return next_status(call);
}

int upload(const char *call, void *to, const void *from, size_t size)
{
    refuse_while_capturing(call);
    memcpy(device_bytes(to, size), from, size);
    machine.upload_in_flight = true;
    return next_status(call);
}

int download(const char *call, void *to, const void *from, size_t size)
{
    refuse_while_capturing(call);
    memcpy(to, device_bytes(from, size), size);
    return next_status(call);
}

int unload(const char *call, void *module)
{
    refuse_while_capturing(call);
    destroy_object(module, MODULE);
    return next_status(call);
}

int synchronize(const char *call, void *stream)
{
    machine.waits++;
    require(this_thread.current_device != NO_DEVICE, "%s without a context", call);
    refuse_while_capturing(call);
    if (!stream)
        machine.upload_in_flight = false;
    return next_status(call);
}

int create_event(const char *call, void **event, unsigned flags)
{
    require((flags & 2) == 0, "the event has its timing disabled");
    if (next_status(call))
        return INJECTED_STATUS;
    *event = create_object(EVENT);
    return 0;
}

int record_event(const char *call, void *event)
{
    Object *object = live_object(event, EVENT);
    object->is_recorded = true;
    object->is_complete = false;
    object->milliseconds = machine.milliseconds;
    return next_status(call);
}

int await_event(const char *call, void *event)
{
    live_object(event, EVENT)->is_complete = true;
    return next_status(call);
}

int elapsed_time(const char *call, float *milliseconds, void *start, void *end)
{
    const Object *first = live_object(start, EVENT), *last = live_object(end, EVENT);
    require(first->is_recorded && last->is_recorded && last->is_complete, "%s of events that have not happened", call);
    *milliseconds = (float)(last->milliseconds - first->milliseconds);
    return next_status(call);
}

int destroy_event(const char *call, void *event)
{
    destroy_object(event, EVENT);
    return next_status(call);
}

/* The image is read only when a function is looked up, as by a driver that loads lazily. */
Object *module_from_image(const void *image)
{
    Object *module = create_object(MODULE);
    module->bytes = (char *)image;
    return module;
}

int get_function(const char *call, void **function, void *module, const char *name,
                 bool (*find)(const char *image, const char *name, Signature *signature))
{
    Object *owner = live_object(module, MODULE);
    Signature signature = {0};
    if (next_status(call))
        return INJECTED_STATUS;
    if (!find(owner->bytes, name, &signature))
        return STATUS_NOT_FOUND;
    Object *object = create_object(FUNCTION);
    object->module = owner;
    object->signature = signature;
    object->max_dynamic_shared = 48 * 1024 - machine.static_shared_bytes;
    *function = object;
    return 0;
}

void run_kernel(const Object *function, RecordedLaunch launch, void *const *values)
{
    uint64_t threads = (uint64_t)launch.block[0] * launch.block[1] * launch.block[2];
    require(threads > 0 && threads <= 1024, "a block of %lu threads", threads);
    require(launch.grid[0] > 0 && launch.grid[1] > 0 && launch.grid[2] > 0, "an empty grid");
    require(launch.grid[0] <= INT32_MAX && launch.grid[1] <= 65535 && launch.grid[2] <= 65535, "too large a grid");
    require(function->module->bytes[0] != 0, "the module's image is gone");
    launch.device = this_thread.current_device;
    for (int i = 0; i < function->signature.count; i++)
        memcpy(&launch.args[i], values[i],
               (size_t)(function->signature.sizes[i] < 8 ? function->signature.sizes[i] : 8));
    machine.last_launch = launch;
    machine.launches++;
    machine.milliseconds += KERNEL_MILLISECONDS;
    run_kernel_as_gemm(values);
}
