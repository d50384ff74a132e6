#include "stand_ins/machine.h"

#include <elf.h>
#include <string.h>

int hipInit(unsigned flags)
{
    if (this_thread.current_device == NO_DEVICE)
        this_thread.current_device = 0;
    return initialize(__func__, flags);
}

FORWARD(hipGetDeviceCount, (int *count), count_devices, count)
FORWARD(hipDeviceGetName, (char *name, int size, int device), get_name, name, size, device)
FORWARD(hipMalloc, (void **address, size_t size), allocate, address, size)
FORWARD(hipFree, (void *address), release, address)
FORWARD(hipMemcpyHtoD, (void *to, void *from, size_t size), upload, to, from, size)
FORWARD(hipMemcpyDtoH, (void *to, void *from, size_t size), download, to, from, size)
FORWARD(hipMemPoolCreate, (void **pool, const int *properties), create_pool, pool, properties)
FORWARD(hipMemPoolSetAttribute, (void *pool, int attribute, uint64_t *value), set_pool_attribute, pool, attribute,
        value)
FORWARD(hipMemPoolDestroy, (void *pool), destroy_pool, pool)
FORWARD(hipMallocFromPoolAsync, (void **address, size_t size, void *pool, void *stream), allocate_on_stream, address,
        size, pool, stream)
FORWARD(hipFreeAsync, (void *address, void *stream), release_on_stream, address, stream)
FORWARD(hipMemcpyDtoDAsync, (void *to, void *from, size_t size, __attribute__((unused)) void *stream), copy_on_stream,
        to, from, size)
FORWARD(hipModuleGetFunction, (void **out, void *module, const char *name), get_function, out, module, name,
        find_amd_kernel)
FORWARD(hipModuleUnload, (void *module), unload, module)
FORWARD(hipStreamSynchronize, (void *stream), synchronize, stream)
FORWARD(hipThreadExchangeStreamCaptureMode, (int *mode), exchange_capture_mode, mode)
FORWARD(hipEventCreateWithFlags, (void **event, unsigned flags), create_event, event, flags)
FORWARD(hipEventRecord, (void *event, __attribute__((unused)) void *stream), record_event, event)
FORWARD(hipEventSynchronize, (void *event), await_event, event)
FORWARD(hipEventElapsedTime, (float *milliseconds, void *start, void *end), elapsed_time, milliseconds, start, end)
FORWARD(hipEventDestroy, (void *event), destroy_event, event)

const char *hipGetErrorName(int status)
{
    return status == STATUS_INVALID_IMAGE ? "hipErrorInvalidImage" : "hipErrorUnknown";
}

static int fill_properties(const char *call, char *properties, size_t size, size_t arch_offset)
{
    memset(properties, '?', size);
    memcpy(properties + arch_offset, machine.arch, strlen(machine.arch) + 1);
    return next_status(call);
}

FORWARD(hipGetDeviceProperties, (char *out, __attribute__((unused)) int device), fill_properties, out, 792, 396)

#ifdef BEFORE_ROCM_6
enum { VERSION = 50221153 };
#else
enum { VERSION = 70125424 };
FORWARD(hipGetDevicePropertiesR0600, (char *out, __attribute__((unused)) int device), fill_properties, out, 1472, 1160)
#endif

int hipRuntimeGetVersion(int *version)
{
    *version = VERSION;
    return next_status(__func__);
}

int hipDeviceGetAttribute(int *value, int attribute, int device)
{
    require(attribute == 63 && device >= 0 && device < DEVICE_COUNT, "attribute %d of device %d", attribute, device);
    *value = strncmp(machine.arch, "gfx1", 4) == 0 ? PROCESSORS / 2 : PROCESSORS; /* RDNA's CUs count in pairs */
    return next_status(__func__);
}

int hipGetDevice(int *device)
{
    if (this_thread.current_device == NO_DEVICE)
        this_thread.current_device = 0;
    *device = this_thread.current_device;
    return next_status(__func__);
}

int hipSetDevice(int device)
{
    require(device >= 0 && device < DEVICE_COUNT, "there is no device %d", device);
    MAY_FAIL();
    this_thread.current_device = device;
    return 0;
}

int hipModuleLoadData(void **module, const char *image)
{
    MAY_FAIL();
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    if (strncmp(image, ELFMAG, SELFMAG) != 0 || header->e_machine != EM_AMDGPU || header->e_type != ET_DYN)
        return STATUS_INVALID_IMAGE;
    *module = module_from_image(image);
    return 0;
}

int hipModuleLaunchKernel(void *handle, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                          unsigned shared, void *stream, void **parameters, void **extra)
{
    MAY_FAIL();
    const Object *function = live_object(handle, FUNCTION);
    const Signature *signature = &function->signature;
    require(!parameters, "HIP 5.2 lacks kernelParams");
    require(shared <= 64 * 1024, "%u shared bytes", shared);
    require((uint64_t)gx * bx <= UINT32_MAX, "too many threads along x");
    void *values[MAX_PARAMS] = {0};
    if (signature->count > 0) {
        require(extra && (uintptr_t)extra[0] == 1 && (uintptr_t)extra[2] == 2 && (uintptr_t)extra[4] == 3,
                "`extra` is malformed");
        int last = signature->count - 1, size = signature->offsets[last] + signature->sizes[last];
        require(*(size_t *)extra[3] == (size_t)size, "%zu bytes of arguments, not %d", *(size_t *)extra[3], size);
        for (int i = 0; i <= last; i++)
            values[i] = (char *)extra[1] + signature->offsets[i];
    }
    run_kernel(function, (RecordedLaunch){0, {gx, gy, gz}, {bx, by, bz}, shared, stream, {0}}, values);
    return 0;
}
