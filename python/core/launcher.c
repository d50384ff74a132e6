/* The call of a kernel that stays in C: with every argument, on arrays of one framework that tells its stream, on a
 * device where the kernel is loaded already. Any other call goes to the subclass, and so does one that has to be
 * refused. */
#include "exchange.h"

enum { MAX_DIRECT_ARGS = 64, MAX_PLACES = 16 };

typedef struct {
    PyObject head;
    int count;
    struct {
        DLDevice place;
        Executable *executable;
    } loaded[MAX_PLACES];
} Launcher;

const ExchangeTable *exchange_table(PyObject *array)
{
    static PyObject *attribute;
    if (!attribute)
        attribute = PyUnicode_InternFromString("__dlpack_c_exchange_api__");
    PyObject *capsule = attribute ? PyObject_GetAttr((PyObject *)Py_TYPE(array), attribute) : NULL;
    const ExchangeTable *table = capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    if (!table)
        PyErr_Clear();
    while (table && table->major != KNOWN_MAJOR_VERSION)
        table = table->older;
    return table;
}

PyObject *exchange_stream(PyObject *self, PyObject *args)
{
    (void)self;
    PyObject *array = NULL;
    int place = 0, device = 0;
    if (!PyArg_ParseTuple(args, "O(ii)", &array, &place, &device))
        return NULL;
    const ExchangeTable *table = exchange_table(array);
    if (!table)
        Py_RETURN_NONE;
    void *stream = NULL;
    return table->current_stream((DLDeviceType)place, device, &stream) ? NULL : PyLong_FromVoidPtr(stream);
}

/* A framework is known by its exchange table, or else by its pair of functions in `shortcuts`. */
typedef struct {
    const ExchangeTable *table;
    PyObject *shortcut;
    PyTypeObject *array_type; /* the latest that is of this framework */
    PyObject *is_negated;     /* the name of that type's method, if it has one */
    DLDevice place;
    int tensor_count;
    void *tensors[MAX_DIRECT_ARGS]; /* VersionedTensors with a table, else capsules */
    tirc_arg args[MAX_DIRECT_ARGS];
} DirectCall;

static bool take_framework(DirectCall *call, PyObject *array)
{
    const ExchangeTable *table = exchange_table(array);
    PyObject *shortcut = table ? NULL : PyDict_GetItem(shortcuts, (PyObject *)Py_TYPE(array));
    if (call->array_type && (table != call->table || shortcut != call->shortcut))
        return false;
    call->table = table;
    call->shortcut = shortcut;
    call->array_type = Py_TYPE(array);
    static PyObject *method;
    if (!method)
        method = PyUnicode_InternFromString("is_neg");
    call->is_negated = method && PyObject_HasAttr((PyObject *)call->array_type, method) ? method : NULL;
    return table || shortcut;
}

static const DLTensor *export_array(DirectCall *call, PyObject *array, bool *writable)
{
    if (call->shortcut) {
        PyObject *capsule = PyObject_CallFunctionObjArgs(PyTuple_GetItem(call->shortcut, 0), array, NULL);
        return capsule ? capsule_tensor(call->tensors[call->tensor_count++] = capsule, writable) : NULL;
    }
    VersionedTensor *versioned = NULL;
    if (call->table->export_array(array, &versioned) != 0)
        return NULL;
    call->tensors[call->tensor_count++] = versioned;
    *writable = is_writable(versioned);
    return &versioned->tensor;
}

/* PyTorch exports a view that is negated lazily without its sign. */
static bool may_be_negated(const DirectCall *call, PyObject *array)
{
    PyObject *answer =
        call->is_negated ? PyObject_CallMethodObjArgs(array, call->is_negated, NULL) : Py_NewRef(Py_False);
    bool is_plain = answer == Py_False;
    Py_XDECREF(answer);
    return !is_plain;
}

static bool take_array(DirectCall *call, PyObject *array, const tirc_param_info *param, tirc_arg *arg)
{
    bool writable = false;
    if ((!call->array_type || Py_TYPE(array) != call->array_type) && !take_framework(call, array))
        return false;
    if (may_be_negated(call, array))
        return false;
    *arg = tirc_tensor(export_array(call, array, &writable));
    if (arg->tensor && call->tensor_count == 1)
        call->place = arg->tensor->device;
    return arg->tensor && (writable || !param->is_written);
}

static bool take_stream(const DirectCall *call, void **stream)
{
    if (call->place.device_type == kDLCPU)
        return true;
    if (call->table)
        return call->table->current_stream(call->place.device_type, call->place.device_id, stream) == 0;
    PyObject *handle = PyObject_CallFunction(PyTuple_GetItem(call->shortcut, 1), "i", call->place.device_id);
    *stream = handle ? PyLong_AsVoidPtr(handle) : NULL;
    Py_XDECREF(handle);
    return !PyErr_Occurred();
}

static bool take_arguments(DirectCall *call, PyObject *args, PyObject *keywords, const tirc_module_info *info)
{
    size_t positional = (size_t)PyTuple_Size(args), named = keywords ? (size_t)PyDict_Size(keywords) : 0;
    if (positional + named != info->param_count || info->param_count > MAX_DIRECT_ARGS)
        return false;
    for (size_t i = 0; i < info->param_count; i++) {
        PyObject *given = i < positional ? PyTuple_GetItem(args, (Py_ssize_t)i)
                                         : PyDict_GetItemString(keywords, info->params[i]->name);
        if (!given)
            return false;
        bool is_taken = info->params[i]->is_buffer
                            ? take_array(call, given, info->params[i], &call->args[i])
                            : (PyLong_Check(given) || PyFloat_Check(given)) && read_number(given, &call->args[i]);
        if (!is_taken)
            return false;
    }
    return call->tensor_count > 0;
}

static Executable *loaded_at(const Launcher *launcher, DLDevice place)
{
    for (int i = 0; i < launcher->count; i++)
        if (launcher->loaded[i].place.device_type == place.device_type &&
            launcher->loaded[i].place.device_id == place.device_id)
            return launcher->loaded[i].executable;
    return NULL;
}

/* False if the call is not of this kind. Otherwise `*result` is what the call gives. */
static bool launch_directly(const Launcher *launcher, PyObject *args, PyObject *keywords, DirectCall *direct,
                            PyObject **result)
{
    const tirc_module_info *info = tirc_module_describe(launcher->loaded[0].executable->module->handle);
    if (!take_arguments(direct, args, keywords, info))
        return false;
    Executable *executable = loaded_at(launcher, direct->place);
    tirc_call call = {.struct_size = sizeof call, .args = direct->args, .arg_count = info->param_count};
    if (!executable || !take_stream(direct, &call.stream))
        return false;
    *result = launch_call(executable, &call);
    return true;
}

/* A producer's deleter may run Python code, which no exception may be pending for. */
static void release_tensors(const DirectCall *direct)
{
    PyObject *type = NULL, *value = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &value, &traceback);
    for (int i = 0; i < direct->tensor_count; i++) {
        VersionedTensor *versioned = direct->tensors[i];
        if (direct->shortcut)
            Py_DECREF(direct->tensors[i]);
        else if (versioned->release)
            versioned->release(versioned);
    }
    PyErr_Restore(type, value, traceback);
}

static PyObject *call_launcher(PyObject *self, PyObject *args, PyObject *keywords)
{
    if (((Launcher *)self)->count > 0) {
        DirectCall direct;
        direct.shortcut = NULL;
        direct.array_type = NULL;
        direct.tensor_count = 0;
        PyObject *result = NULL;
        bool is_done = launch_directly((Launcher *)self, args, keywords, &direct, &result);
        release_tensors(&direct);
        if (is_done)
            return result;
        PyErr_Clear();
    }
    return PyObject_CallMethod(self, "_call", "OO", args, keywords ? keywords : Py_None);
}

static PyObject *add_executable(PyObject *self, PyObject *args)
{
    Launcher *launcher = (Launcher *)self;
    PyObject *given = NULL;
    if (!PyArg_ParseTuple(args, "O!", executable_type, &given))
        return NULL;
    if (launcher->count < MAX_PLACES) {
        Executable *executable = (Executable *)Py_NewRef(given);
        launcher->loaded[launcher->count].place = tirc_device_describe(executable->device->handle)->dlpack;
        launcher->loaded[launcher->count++].executable = executable;
    }
    Py_RETURN_NONE;
}

static void free_launcher(Launcher *launcher)
{
    for (int i = 0; i < launcher->count; i++)
        Py_DECREF(launcher->loaded[i].executable);
    free_object(launcher);
}

static PyMethodDef launcher_methods[] = {{"_add_executable", add_executable, METH_VARARGS, NULL}, {0}};
static PyType_Slot launcher_slots[] = {
    {Py_tp_call, call_launcher}, {Py_tp_dealloc, free_launcher}, {Py_tp_methods, launcher_methods}, {0}};
PyType_Spec launcher_spec = {"tirc._core.Launcher", sizeof(Launcher), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                             launcher_slots};
