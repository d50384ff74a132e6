/* Devices, and modules that are loaded on them. */
#include "core.h"

static PyObject *open_device(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    (void)keywords;
    tirc_device_options options = {.struct_size = sizeof options};
    PyObject *blame = NULL;
    int kind = 0;
    if (!PyArg_ParseTuple(args, "Oii", &blame, &kind, &options.ordinal))
        return NULL;
    options.kind = (tirc_device_kind)kind;
    Device *device = (Device *)PyType_GenericAlloc(type, 0);
    if (!device)
        return NULL;
    device->blame = Py_NewRef(blame);
    tirc_error error;
    return self_or_raise(device, blame, WITHOUT_GIL(tirc_device_open(&options, &device->handle, &error)), &error);
}

static void close_device(Device *device)
{
    tirc_device_close(device->handle);
    Py_XDECREF(device->blame);
    free_object(device);
}

static PyObject *device_place(PyObject *self, PyObject *unused)
{
    (void)unused;
    DLDevice place = tirc_device_describe(((Device *)self)->handle)->dlpack;
    return Py_BuildValue("ii", (int)place.device_type, place.device_id);
}

static int read_address(PyObject *number, void *address)
{
    *(void **)address = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

static PyObject *allocate(PyObject *self, PyObject *args)
{
    const Device *device = (Device *)self;
    Py_ssize_t bytes = 0;
    if (!PyArg_ParseTuple(args, "n", &bytes))
        return NULL;
    void *memory = NULL;
    tirc_error error;
    tirc_status status = WITHOUT_GIL(tirc_allocate(device->handle, (size_t)bytes, &memory, &error));
    return status ? none_or_raise(device->blame, status, &error) : PyLong_FromVoidPtr(memory);
}

static PyObject *deallocate(PyObject *self, PyObject *address)
{
    void *memory = NULL;
    if (!read_address(address, &memory))
        return NULL;
    tirc_deallocate(((Device *)self)->handle, memory);
    Py_RETURN_NONE;
}

typedef tirc_status Copy(tirc_device *device, void *to, const void *from, size_t bytes, tirc_error *error);

static PyObject *copy_with(Copy *copy, const Device *device, PyObject *args)
{
    void *to = NULL, *from = NULL;
    Py_ssize_t bytes = 0;
    if (!PyArg_ParseTuple(args, "O&O&n", read_address, &to, read_address, &from, &bytes))
        return NULL;
    tirc_error error;
    return none_or_raise(device->blame, WITHOUT_GIL(copy(device->handle, to, from, (size_t)bytes, &error)), &error);
}

static PyObject *upload(PyObject *self, PyObject *args)
{
    return copy_with(tirc_upload, (Device *)self, args);
}

static PyObject *download(PyObject *self, PyObject *args)
{
    return copy_with(tirc_download, (Device *)self, args);
}

static PyObject *synchronize(PyObject *self, PyObject *address)
{
    const Device *device = (Device *)self;
    void *stream = NULL;
    if (!read_address(address, &stream))
        return NULL;
    tirc_error error;
    return none_or_raise(device->blame, WITHOUT_GIL(tirc_synchronize(device->handle, stream, &error)), &error);
}

static PyMethodDef device_methods[] = {
    {"place", device_place, METH_NOARGS, NULL},
    {"allocate", allocate, METH_VARARGS, NULL},
    {"deallocate", deallocate, METH_O, NULL},
    {"upload", upload, METH_VARARGS, NULL},
    {"download", download, METH_VARARGS, NULL},
    {"synchronize", synchronize, METH_O, NULL},
    {0},
};
static PyType_Slot device_slots[] = {
    {Py_tp_new, open_device}, {Py_tp_dealloc, close_device}, {Py_tp_methods, device_methods}, {0}};
PyType_Spec device_spec = {"tirc._core.Device", sizeof(Device), 0, Py_TPFLAGS_DEFAULT, device_slots};

static PyObject *load_executable(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    (void)keywords;
    PyObject *given_module = NULL, *given_device = NULL;
    if (!PyArg_ParseTuple(args, "O!O!", module_type, &given_module, device_type, &given_device))
        return NULL;
    Executable *executable = (Executable *)PyType_GenericAlloc(type, 0);
    if (!executable)
        return NULL;
    Module *module = executable->module = (Module *)Py_NewRef(given_module);
    Device *device = executable->device = (Device *)Py_NewRef(given_device);
    tirc_error error;
    tirc_status status = WITH_MODULE(module, tirc_load(module->handle, device->handle, &executable->handle, &error));
    return self_or_raise(executable, module->blame, status, &error);
}

static void free_executable(Executable *executable)
{
    tirc_prepared_free(executable->prepared);
    if (!executable->owner)
        tirc_executable_free(executable->handle);
    Py_XDECREF((PyObject *)executable->owner);
    Py_XDECREF((PyObject *)executable->module);
    Py_XDECREF((PyObject *)executable->device);
    free_object(executable);
}

/* The arguments are a call's tuple, settings and stream. */
static PyObject *with_stream_call(PyObject *self, PyObject *args, PyObject *(*use)(Executable *, tirc_call *))
{
    PyObject *given = NULL, *settings = NULL, *result = NULL;
    Call call = {0};
    if (PyArg_ParseTuple(args, "OOO&", &given, &settings, read_address, &call.call.stream) &&
        read_call(given, settings, &call))
        result = use((Executable *)self, &call.call);
    release_call(&call);
    return result;
}

PyObject *launch_call(Executable *executable, tirc_call *call)
{
    call->prepared = executable->prepared;
    tirc_error error;
    return none_or_raise(executable->module->blame, WITHOUT_GIL(tirc_launch(executable->handle, call, &error)), &error);
}

static PyObject *launch(PyObject *self, PyObject *args)
{
    return with_stream_call(self, args, launch_call);
}

static PyObject *prepare_call(Executable *from, tirc_call *call)
{
    Executable *made = (Executable *)PyType_GenericAlloc(executable_type, 0);
    if (!made)
        return NULL;
    made->handle = from->handle;
    made->module = (Module *)Py_NewRef((PyObject *)from->module);
    made->device = (Device *)Py_NewRef((PyObject *)from->device);
    made->owner = (Executable *)Py_NewRef((PyObject *)(from->owner ? from->owner : from));
    tirc_error error;
    tirc_status status = WITHOUT_GIL(tirc_prepare(made->handle, call, &made->prepared, &error));
    return self_or_raise(made, made->module->blame, status, &error);
}

static PyObject *prepare(PyObject *self, PyObject *args)
{
    return with_stream_call(self, args, prepare_call);
}

static PyMethodDef executable_methods[] = {
    {"launch", launch, METH_VARARGS, NULL}, {"prepare", prepare, METH_VARARGS, NULL}, {0}};
static PyType_Slot executable_slots[] = {
    {Py_tp_new, load_executable}, {Py_tp_dealloc, free_executable}, {Py_tp_methods, executable_methods}, {0}};
PyType_Spec executable_spec = {"tirc._core.Executable", sizeof(Executable), 0, Py_TPFLAGS_DEFAULT, executable_slots};
