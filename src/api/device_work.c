/* The public functions on an open device: memory, streams and time. */
#include "api/devices.h"
#include "api/entry.h"

static Device *use_device(Ctx *cx, const tirc_device *device)
{
    if (!device)
        refuse_null(cx, "device");
    blame(cx, TIRC_ERROR_DEVICE);
    return device->device;
}

typedef struct {
    tirc_device *device;
    size_t bytes;
    void **memory;
} Allocate;

static void allocate_memory(Ctx *cx, void *data)
{
    const Allocate *request = data;
    REQUIRE(cx, request, memory);
    *request->memory = NULL;
    Device *device = use_device(cx, request->device);
    *request->memory = address_pointer(device->ops->allocate(cx, device, request->bytes));
}

tirc_status tirc_allocate(tirc_device *device, size_t bytes, void **memory, tirc_error *error)
{
    return enter(allocate_memory, &(Allocate){device, bytes, memory}, error);
}

void tirc_deallocate(tirc_device *device, void *memory)
{
    if (device && memory)
        device->device->ops->release(device->device, (uintptr_t)memory);
}

typedef struct {
    tirc_device *device;
    void *to;
    const void *from;
    size_t bytes;
    enum { UPLOAD, DOWNLOAD, WITHIN_DEVICE } direction;
    void *stream;
} Copy;

static void copy_memory(Ctx *cx, void *data)
{
    const Copy *request = data;
    Device *device = use_device(cx, request->device);
    if (request->bytes == 0)
        return;
    REQUIRE(cx, request, to);
    REQUIRE(cx, request, from);
    if (request->direction == WITHIN_DEVICE)
        device->ops->copy(cx, device, (uintptr_t)request->to, (uintptr_t)request->from, request->bytes,
                          request->stream);
    else if (request->direction == UPLOAD)
        device->ops->upload(cx, device, (uintptr_t)request->to, request->from, request->bytes);
    else
        device->ops->download(cx, device, request->to, (uintptr_t)request->from, request->bytes);
}

tirc_status tirc_upload(tirc_device *device, void *to, const void *from, size_t bytes, tirc_error *error)
{
    return enter(copy_memory, &(Copy){device, to, from, bytes, .direction = UPLOAD}, error);
}

tirc_status tirc_download(tirc_device *device, void *to, const void *from, size_t bytes, tirc_error *error)
{
    return enter(copy_memory, &(Copy){device, to, from, bytes, .direction = DOWNLOAD}, error);
}

tirc_status tirc_copy(tirc_device *device, void *to, const void *from, size_t bytes, void *stream, tirc_error *error)
{
    return enter(copy_memory, &(Copy){device, to, from, bytes, WITHIN_DEVICE, stream}, error);
}

typedef struct {
    tirc_device *device;
    void *stream;
    tirc_status (*enqueue)(void *data, tirc_error *error);
    void *data;
    double *seconds;
} StreamRequest;

static void synchronize(Ctx *cx, void *data)
{
    const StreamRequest *request = data;
    Device *device = use_device(cx, request->device);
    device->ops->synchronize(cx, device, request->stream);
}

tirc_status tirc_synchronize(tirc_device *device, void *stream, tirc_error *error)
{
    return enter(synchronize, &(StreamRequest){.device = device, .stream = stream}, error);
}

static void call_enqueue(Ctx *cx, void *data)
{
    const StreamRequest *request = data;
    tirc_error error = {0};
    tirc_status status = request->enqueue(request->data, &error);
    if (status == TIRC_OK)
        return;
    name_source(cx, format_text(cx, "%s", error.file));
    blame(cx, status);
    fail(cx, (Loc){error.line, error.column}, "%s", error.cause);
}

static void time_stream(Ctx *cx, void *data)
{
    StreamRequest *request = data;
    REQUIRE(cx, request, enqueue);
    REQUIRE(cx, request, seconds);
    Device *device = use_device(cx, request->device);
    if (!device->ops->time)
        fail(cx, NO_LOC, "the simulator cannot time kernels");
    *request->seconds = device->ops->time(cx, device, request->stream, call_enqueue, request);
}

tirc_status tirc_time(tirc_device *device, void *stream, tirc_status (*enqueue)(void *data, tirc_error *error),
                      void *data, double *seconds, tirc_error *error)
{
    return enter(time_stream, &(StreamRequest){device, stream, enqueue, data, seconds}, error);
}
