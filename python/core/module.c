/* A compiled function. */
#include "core.h"

static Module *empty_module(PyObject *blame)
{
    Module *module = (Module *)PyType_GenericAlloc(module_type, 0);
    if (!module)
        return NULL;
    module->blame = Py_NewRef(blame);
    module->lock = PyThread_allocate_lock();
    if (module->lock)
        return module;
    Py_DECREF(module);
    return (Module *)PyErr_NoMemory();
}

static void free_module(Module *module)
{
    tirc_module_free(module->handle);
    if (module->lock)
        PyThread_free_lock(module->lock);
    Py_XDECREF(module->blame);
    free_object(module);
}

/* The texts of a tuple, which they borrow from. Free the array with PyMem_Free. */
static const char **read_names(PyObject *tuple)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    const char **names = (const char **)new_zeros(count, sizeof *names);
    for (Py_ssize_t i = 0; names && i < count; i++) {
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "s", &names[i])) {
            PyMem_Free((void *)names);
            return NULL;
        }
    }
    return names;
}

PyObject *compile_module(PyObject *self, PyObject *args)
{
    (void)self;
    tirc_compile_options options = {.struct_size = sizeof options};
    PyObject *blame = NULL, *constants = NULL, *buffers = NULL, *result = NULL;
    const char *source = NULL;
    Py_ssize_t size = 0;
    int lazy = 0, uses_cache = 0;
    if (!PyArg_ParseTuple(args, "Oy#yzzzOO!pp", &blame, &source, &size, &options.file, &options.function,
                          &options.target, &options.choices, &constants, &PyTuple_Type, &buffers, &lazy, &uses_cache))
        return NULL;
    Call call = {0};
    const char **names = read_names(buffers);
    Module *module = names && read_settings(constants, &call) ? empty_module(blame) : NULL;
    if (module) {
        options.constants = call.settings;
        options.constant_count = call.call.setting_count;
        options.constant_buffers = names;
        options.constant_buffer_count = (size_t)PyTuple_Size(buffers);
        options.lazy = lazy;
        options.no_cache = !uses_cache;
        tirc_error error;
        tirc_status status = WITHOUT_GIL(tirc_compile(source, (size_t)size, &options, &module->handle, &error));
        result = self_or_raise(module, blame, status, &error);
    }
    PyMem_Free((void *)names);
    release_call(&call);
    return result;
}

PyObject *open_module(PyObject *self, PyObject *args)
{
    (void)self;
    tirc_open_options options = {.struct_size = sizeof options};
    PyObject *blame = NULL, *device = NULL;
    const char *bytes = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(args, "Oy#yzO", &blame, &bytes, &size, &options.file, &options.target, &device))
        return NULL;
    options.device = Py_TYPE(device) == device_type ? ((Device *)device)->handle : NULL;
    Module *module = empty_module(blame);
    if (!module)
        return NULL;
    tirc_error error;
    tirc_status status = WITHOUT_GIL(tirc_module_open(bytes, (size_t)size, &options, &module->handle, &error));
    return self_or_raise(module, blame, status, &error);
}

static PyObject *describe_param(const tirc_param_info *p)
{
    return Py_BuildValue("ss(iii)NNNN", p->name, p->type_name, p->dtype.code, p->dtype.bits, p->dtype.lanes,
                         integers_tuple(p->shape, p->rank), PyBool_FromLong(p->is_buffer), PyBool_FromLong(p->is_read),
                         PyBool_FromLong(p->is_written));
}

static PyObject *describe(PyObject *self, PyObject *unused)
{
    (void)unused;
    const tirc_module_info *info = tirc_module_describe(((Module *)self)->handle);
    PyObject *params = PyList_New(0), *symbols = PyList_New(0);
    for (size_t i = 0; params && i < info->param_count; i++)
        append(&params, describe_param(info->params[i]));
    for (size_t i = 0; params && symbols && i < info->symbol_count; i++)
        append(&symbols, PyUnicode_FromString(info->symbols[i]));
    return Py_BuildValue("ssNNN", info->name, info->target, PyBool_FromLong(info->is_from_cache), params, symbols);
}

static PyObject *schedule(PyObject *self, PyObject *args)
{
    const Module *module = (Module *)self;
    tirc_schedule_options options = {.struct_size = sizeof options};
    const char *trace = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(args, "y#y", &trace, &size, &options.file))
        return NULL;
    tirc_error error;
    tirc_status status = WITH_MODULE(module, tirc_schedule(module->handle, trace, (size_t)size, &options, &error));
    return none_or_raise(module->blame, status, &error);
}

static PyObject *emit(PyObject *self, PyObject *args)
{
    const Module *module = (Module *)self;
    int format = 0;
    if (!PyArg_ParseTuple(args, "i", &format))
        return NULL;
    char *bytes = NULL;
    size_t size = 0;
    tirc_error error;
    tirc_status status = WITH_MODULE(module, tirc_emit(module->handle, (tirc_format)format, &bytes, &size, &error));
    PyObject *result =
        status ? none_or_raise(module->blame, status, &error) : PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size);
    tirc_free(bytes);
    return result;
}

/* The arguments are a call's tuple and settings, and for some a parameter's number. */
static PyObject *with_call(PyObject *self, PyObject *args, PyObject *(*use)(const Module *, const tirc_call *, size_t))
{
    PyObject *given = NULL, *settings = NULL, *result = NULL;
    Py_ssize_t param = 0;
    Call call = {0};
    if (PyArg_ParseTuple(args, "OO|n", &given, &settings, &param) && read_call(given, settings, &call))
        result = use(((Module *)self), &call.call, (size_t)param);
    release_call(&call);
    return result;
}

/* Frees the text. */
static PyObject *text_or_raise(const Module *module, char *text, tirc_status status, const tirc_error *error)
{
    PyObject *result = NULL;
    if (!PyErr_Occurred())
        result = status ? none_or_raise(module->blame, status, error) : PyUnicode_FromString(text);
    tirc_free(text);
    return result;
}

static PyObject *explain_call(const Module *module, const tirc_call *call, size_t unused)
{
    (void)unused;
    char *json = NULL;
    tirc_error error;
    tirc_status status = WITH_MODULE(module, tirc_explain(module->handle, call, &json, &error));
    return text_or_raise(module, json, status, &error);
}

static PyObject *explain(PyObject *self, PyObject *args)
{
    return with_call(self, args, explain_call);
}

static PyObject *shape_in_call(const Module *module, const tirc_call *call, size_t param)
{
    tirc_layout layout;
    tirc_error error;
    tirc_status status = WITH_MODULE(module, tirc_infer_layout(module->handle, call, param, &layout, &error));
    return status ? none_or_raise(module->blame, status, &error) : integers_tuple(layout.shape, layout.rank);
}

static PyObject *infer_shape(PyObject *self, PyObject *args)
{
    return with_call(self, args, shape_in_call);
}

static PyObject *evaluate_call(const Module *module, const tirc_call *call, size_t unused)
{
    (void)unused;
    tirc_error error;
    return none_or_raise(module->blame, WITH_MODULE(module, tirc_evaluate(module->handle, call, &error)), &error);
}

static PyObject *evaluate(PyObject *self, PyObject *args)
{
    return with_call(self, args, evaluate_call);
}

/* A signal's handler may raise, as that of Ctrl-C does. The search then ends, with the exception set. */
static bool is_uninterrupted(void *data, const tirc_tune_progress *progress)
{
    (void)data;
    (void)progress;
    PyGILState_STATE state = PyGILState_Ensure();
    bool goes_on = !PyErr_Occurred() && PyErr_CheckSignals() == 0;
    PyGILState_Release(state);
    return goes_on;
}

static PyObject *tune(PyObject *self, PyObject *args)
{
    const Module *module = (Module *)self;
    tirc_tune_options options = {.struct_size = sizeof options, .progress = is_uninterrupted};
    PyObject *device = NULL, *sizes = NULL, *result = NULL;
    Call call = {.call.struct_size = sizeof call.call};
    if (PyArg_ParseTuple(args, "O!Od", device_type, &device, &sizes, &options.seconds) && read_settings(sizes, &call)) {
        char *json = NULL;
        tirc_error error;
        tirc_device *gpu = ((Device *)device)->handle;
        tirc_status status = WITH_MODULE(module, tirc_tune(module->handle, gpu, &call.call, &options, &json, &error));
        result = text_or_raise(module, json, status, &error);
    }
    release_call(&call);
    return result;
}

static PyMethodDef module_methods[] = {
    {"describe", describe, METH_NOARGS, NULL},
    {"schedule", schedule, METH_VARARGS, NULL},
    {"emit", emit, METH_VARARGS, NULL},
    {"explain", explain, METH_VARARGS, NULL},
    {"infer_shape", infer_shape, METH_VARARGS, NULL},
    {"tune", tune, METH_VARARGS, NULL},
    {"evaluate", evaluate, METH_VARARGS, NULL},
    {0},
};
static PyType_Slot module_slots[] = {{Py_tp_dealloc, free_module}, {Py_tp_methods, module_methods}, {0}};
PyType_Spec module_spec = {"tirc._core.Module", sizeof(Module), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, module_slots};
