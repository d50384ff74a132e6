/* tirc._core: the C API's handles as Python objects. python/tirc/_core.pyi describes them. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <tirc/tirc.h>

typedef struct {
    PyObject head;
    tirc_module *handle;
    PyThread_type_lock lock; /* a module is for one thread at a time */
    PyObject *blame;
} Module;

typedef struct {
    PyObject head;
    tirc_device *handle;
    PyObject *blame;
} Device;

typedef struct Executable {
    PyObject head;
    tirc_executable *handle;
    Module *module;
    Device *device;
    /* One that was made by `prepare` borrows its handle from `owner`. Otherwise these are NULL. */
    struct Executable *owner;
    tirc_prepared *prepared;
} Executable;

extern PyType_Spec module_spec, device_spec, executable_spec, launcher_spec;
extern PyTypeObject *module_type, *device_type, *executable_type;
extern PyObject *shortcuts; /* see _core.pyi */

/* These give the status of a call of the C API, which runs without the GIL and describes its failure in `error`. */
#define WITHOUT_GIL(call)                            \
    __extension__({                                  \
        PyThreadState *state_ = PyEval_SaveThread(); \
        tirc_status result_ = (call);                \
        PyEval_RestoreThread(state_);                \
        result_;                                     \
    })
#define WITH_MODULE(module, call)                         \
    WITHOUT_GIL(__extension__({                           \
        PyThread_acquire_lock((module)->lock, WAIT_LOCK); \
        tirc_status locked_ = (call);                     \
        PyThread_release_lock((module)->lock);            \
        locked_;                                          \
    }))

/* None, or else NULL with the exception that `blame` makes of the failure. */
PyObject *none_or_raise(PyObject *blame, tirc_status status, const tirc_error *error);
/* A new object, unless its handle could not be made. */
PyObject *self_or_raise(void *object, PyObject *blame, tirc_status status, const tirc_error *error);
/* Takes over the item. If it is NULL or cannot be added, the list is dropped and becomes NULL. */
void append(PyObject **list, PyObject *item);
/* NULL with an exception set, if there is no memory. Free it with PyMem_Free. */
void *new_zeros(Py_ssize_t count, size_t size);
/* Ends an object's deallocation. */
void free_object(void *object);

/* The arguments of one call, which borrow from the Python objects that they were read from. */
typedef struct {
    tirc_call call;
    tirc_arg *args;
    tirc_setting *settings;
} Call;

/* These give false with an exception set. Release the call either way. */
bool read_number(PyObject *number, tirc_arg *arg);
bool read_settings(PyObject *settings, Call *call);
/* `args` is a tuple of DLPack capsules, numbers and Nones. */
bool read_call(PyObject *args, PyObject *settings, Call *call);
void release_call(Call *call);

PyObject *launch_call(Executable *executable, tirc_call *call);
PyObject *compile_module(PyObject *self, PyObject *args);
PyObject *open_module(PyObject *self, PyObject *args);
PyObject *make_tensor(PyObject *self, PyObject *args);
PyObject *read_tensor(PyObject *self, PyObject *capsule);
PyObject *exchange_stream(PyObject *self, PyObject *args);
/* NULL `values` give None. */
PyObject *integers_tuple(const int64_t *values, int count);
