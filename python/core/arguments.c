/* From Python's objects to a tirc_call. Capsules are only borrowed, so each frees its own tensor. */
#include "exchange.h"

static const char versioned_name[] = "dltensor_versioned";

const DLTensor *capsule_tensor(PyObject *capsule, bool *writable)
{
    *writable = true;
    if (!PyCapsule_IsValid(capsule, versioned_name))
        return PyCapsule_GetPointer(capsule, "dltensor");
    const VersionedTensor *versioned = PyCapsule_GetPointer(capsule, versioned_name);
    if (versioned->major != KNOWN_MAJOR_VERSION) {
        PyErr_Format(PyExc_BufferError, "tirc reads DLPack 1, not %u", versioned->major);
        return NULL;
    }
    *writable = is_writable(versioned);
    return &versioned->tensor;
}

bool read_number(PyObject *number, tirc_arg *arg)
{
    if (!PyLong_Check(number)) {
        *arg = tirc_float(PyFloat_AsDouble(number));
        return !PyErr_Occurred();
    }
    int overflow = 0;
    *arg = tirc_int(PyLong_AsLongLongAndOverflow(number, &overflow));
    if (overflow)
        *arg = tirc_uint(PyLong_AsUnsignedLongLong(number));
    if (PyErr_Occurred()) { /* only a float parameter can hold it */
        PyErr_Clear();
        *arg = tirc_float(PyLong_AsDouble(number));
    }
    return !PyErr_Occurred();
}

void *new_zeros(Py_ssize_t count, size_t size)
{
    void *memory = PyMem_Calloc((size_t)count, size);
    return memory ? memory : PyErr_NoMemory();
}

bool read_settings(PyObject *settings, Call *call)
{
    Py_ssize_t count = PyDict_Size(settings), position = 0;
    call->call.settings = call->settings = count < 0 ? NULL : new_zeros(count, sizeof(tirc_setting));
    PyObject *name = NULL, *value = NULL;
    while (call->settings && PyDict_Next(settings, &position, &name, &value)) {
        tirc_setting *setting = &call->settings[call->call.setting_count++];
        if (!PyArg_Parse(name, "s", &setting->name) || !read_number(value, &setting->value))
            return false;
    }
    return call->settings != NULL;
}

static bool read_argument(PyObject *given, tirc_arg *arg)
{
    if (!PyCapsule_CheckExact(given))
        return given == Py_None || read_number(given, arg);
    bool writable = false;
    *arg = tirc_tensor(capsule_tensor(given, &writable));
    return arg->tensor != NULL;
}

bool read_call(PyObject *args, PyObject *settings, Call *call)
{
    Py_ssize_t count = PyTuple_Size(args);
    call->call.struct_size = sizeof call->call;
    call->call.arg_count = (size_t)count;
    call->call.args = call->args = count < 0 ? NULL : new_zeros(count, sizeof(tirc_arg));
    for (Py_ssize_t i = 0; call->args && i < count; i++)
        if (!read_argument(PyTuple_GetItem(args, i), &call->args[i]))
            return false;
    return call->args && read_settings(settings, call);
}

void release_call(Call *call)
{
    PyMem_Free(call->args);
    PyMem_Free(call->settings);
}

PyObject *integers_tuple(const int64_t *values, int count)
{
    if (!values && count)
        Py_RETURN_NONE;
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *value = PyLong_FromLongLong(values[i]);
        if (!value || PyTuple_SetItem(tuple, i, value) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *read_tensor(PyObject *self, PyObject *capsule)
{
    (void)self;
    bool writable = false;
    const DLTensor *t = capsule_tensor(capsule, &writable);
    if (!t)
        return NULL;
    return Py_BuildValue("K(ii)(iii)NNO", (unsigned long long)(uintptr_t)t->data + t->byte_offset,
                         (int)t->device.device_type, t->device.device_id, t->dtype.code, t->dtype.bits, t->dtype.lanes,
                         integers_tuple(t->shape, t->ndim), integers_tuple(t->strides, t->ndim),
                         writable ? Py_True : Py_False);
}

typedef struct {
    VersionedTensor versioned;
    int64_t shape[TIRC_MAX_RANK], strides[TIRC_MAX_RANK];
} MadeTensor;

static void free_made_tensor(PyObject *capsule)
{
    PyMem_Free(PyCapsule_GetPointer(capsule, versioned_name));
}

/* Gives their count, or -1. */
static int read_integers(PyObject *tuple, int64_t values[TIRC_MAX_RANK])
{
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count > TIRC_MAX_RANK)
        PyErr_Format(PyExc_BufferError, "an array has at most %d dimensions", TIRC_MAX_RANK);
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        values[i] = PyLong_AsLongLong(PyTuple_GetItem(tuple, i));
    return PyErr_Occurred() ? -1 : (int)count;
}

static bool fill_tensor(MadeTensor *made, PyObject *args)
{
    DLTensor *t = &made->versioned.tensor;
    PyObject *address = NULL, *shape = NULL, *strides = NULL;
    int place = 0, writable = 0;
    if (!PyArg_ParseTuple(args, "O(ii)(BBH)OOp", &address, &place, &t->device.device_id, &t->dtype.code, &t->dtype.bits,
                          &t->dtype.lanes, &shape, &strides, &writable))
        return false;
    made->versioned.major = KNOWN_MAJOR_VERSION;
    made->versioned.flags = writable ? 0 : READ_ONLY_FLAG;
    t->device.device_type = (DLDeviceType)place;
    t->shape = made->shape;
    t->strides = strides == Py_None ? NULL : made->strides;
    t->ndim = read_integers(shape, made->shape);
    if (t->ndim < 0 || (t->strides && read_integers(strides, made->strides) < 0))
        return false;
    t->data = PyLong_AsVoidPtr(address);
    return !PyErr_Occurred();
}

PyObject *make_tensor(PyObject *self, PyObject *args)
{
    (void)self;
    MadeTensor *made = new_zeros(1, sizeof *made);
    PyObject *capsule = made && fill_tensor(made, args) ? PyCapsule_New(made, versioned_name, free_made_tensor) : NULL;
    if (!capsule)
        PyMem_Free(made);
    return capsule;
}
