#include "core.h"

PyTypeObject *module_type, *device_type, *executable_type;
PyObject *shortcuts;

PyObject *none_or_raise(PyObject *blame, tirc_status status, const tirc_error *error)
{
    if (status == TIRC_OK)
        Py_RETURN_NONE;
    PyObject *exception =
        PyObject_CallFunction(blame, "iyiiy", (int)status, error->file, error->line, error->column, error->cause);
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return NULL;
}

PyObject *self_or_raise(void *object, PyObject *blame, tirc_status status, const tirc_error *error)
{
    if (status == TIRC_OK)
        return object;
    none_or_raise(blame, status, error);
    Py_DECREF(object);
    return NULL;
}

void free_object(void *object)
{
    PyTypeObject *type = Py_TYPE((PyObject *)object);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

static PyObject *list_targets(PyObject *self, PyObject *unused)
{
    (void)self;
    (void)unused;
    PyObject *list = PyList_New(0);
    tirc_target_info target = {.struct_size = sizeof target};
    for (size_t i = 0; list && tirc_target_at(i, &target); i++)
        append(&list, PyUnicode_FromString(target.name));
    return list;
}

void append(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyMethodDef functions[] = {
    {"targets", list_targets, METH_NOARGS, "The names of the chips that tirc compiles for."},
    {"compile", compile_module, METH_VARARGS, NULL},
    {"open", open_module, METH_VARARGS, NULL},
    {"make_tensor", make_tensor, METH_VARARGS, NULL},
    {"read_tensor", read_tensor, METH_O, NULL},
    {"exchange_stream", exchange_stream, METH_VARARGS, NULL},
    {0},
};

static PyTypeObject *add_type(PyObject *core, PyType_Spec *spec)
{
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    return type && PyModule_AddType(core, type) == 0 ? type : NULL;
}

PyMODINIT_FUNC PyInit__core(void); // NOLINT(misc-use-internal-linkage): Python looks it up

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tirc._core", .m_size = -1, .m_methods = functions};
    PyObject *core = PyModule_Create(&definition);
    module_type = core ? add_type(core, &module_spec) : NULL;
    device_type = module_type ? add_type(core, &device_spec) : NULL;
    executable_type = device_type ? add_type(core, &executable_spec) : NULL;
    shortcuts = executable_type ? PyDict_New() : NULL;
    if (!shortcuts || PyModule_AddObjectRef(core, "shortcuts", shortcuts) < 0 || !add_type(core, &launcher_spec) ||
        PyModule_AddStringConstant(core, "version", tirc_version()) < 0)
        Py_CLEAR(core);
    return core;
}
