/* The module forefeed._native: its types, its few functions, and calls into the library. */

#include "native.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/units.h"
#include "store/hinter.h"

#define PROGRESS_PERIOD_NS (100 * FORE_MILLISECOND_NS)

PyTypeObject *array_type;
PyTypeObject *dataset_type;
PyTypeObject *buffer_type;
PyTypeObject *series_type;
PyTypeObject *snapshot_type;
PyTypeObject *stored_type;

static PyObject *call_errors_module(const char *function, const char *message, int status)
{
    PyObject *errors = PyImport_ImportModule("forefeed.errors");
    PyObject *text = PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "backslashreplace");
    PyObject *result = NULL;

    if (errors != NULL && text != NULL)
        result = status == FORE_OK ? PyObject_CallMethod(errors, function, "O", text)
                                   : PyObject_CallMethod(errors, function, "Oi", text, status);

    Py_XDECREF(errors);
    Py_XDECREF(text);
    return result;
}

PyObject *raise_error(enum fore_status status, const char *message)
{
    PyObject *error = call_errors_module("for_status", message, (int)status);

    if (error != NULL)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);

    Py_XDECREF(error);
    return NULL;
}

static bool on_interrupted(void *context)
{
    struct call *call = context;

    if (!call->raised) {
        PyEval_RestoreThread(call->thread);
        call->raised = PyErr_CheckSignals() != 0;
        call->thread = PyEval_SaveThread();
    }
    return call->raised;
}

static void on_warning(void *context, const char *message)
{
    struct call *call = context;

    if (call->raised)
        return;

    PyEval_RestoreThread(call->thread);
    PyObject *result = call_errors_module("warn", message, FORE_OK);

    call->raised = result == NULL;
    Py_XDECREF(result);
    call->thread = PyEval_SaveThread();
}

static void on_progress(void *context, const struct fore_progress *progress)
{
    static _Thread_local uint64_t due_ns;
    struct call *call = context;
    uint64_t now_ns = fore_now_ns();

    if (due_ns == 0)
        due_ns = now_ns + PROGRESS_PERIOD_NS;
    if (call->raised || (now_ns < due_ns && !progress->finished))
        return;

    due_ns = progress->finished ? 0 : now_ns + PROGRESS_PERIOD_NS;
    PyEval_RestoreThread(call->thread);

    PyObject *module = PyImport_ImportModule("forefeed.progress");
    PyObject *result = NULL;

    if (module != NULL)
        result = PyObject_CallMethod(module, "report", "sKKKi", progress->action,
                                     (unsigned long long)progress->done_bytes,
                                     (unsigned long long)progress->total_bytes,
                                     (unsigned long long)progress->samples, progress->finished);

    call->raised = result == NULL;
    Py_XDECREF(result);
    Py_XDECREF(module);
    call->thread = PyEval_SaveThread();
}

void call_begin(struct call *call)
{
    call->observer = (struct fore_observer){sizeof call->observer, call, on_interrupted, on_warning,
                                            on_progress};
    call->raised = false;
    call->outer = fore_observer_set(&call->observer);
    call->thread = PyEval_SaveThread();
}

bool call_end(struct call *call, enum fore_status status)
{
    PyEval_RestoreThread(call->thread);
    fore_observer_set(call->outer);

    if (!call->raised && status != FORE_OK)
        raise_error(status, call->error.message);
    return !call->raised && status == FORE_OK;
}

PyObject *text_from_view(struct fore_view view)
{
    return PyUnicode_DecodeUTF8((const char *)view.data, (Py_ssize_t)view.length,
                                "surrogateescape");
}

PyObject *list_of_texts(const char *const *texts, size_t count)
{
    PyObject *list = PyList_New((Py_ssize_t)count);

    for (size_t i = 0; list != NULL && i < count; i++) {
        PyObject *text = text_from_view(fore_view_of_text(texts[i]));

        if (text == NULL || PyList_SetItem(list, (Py_ssize_t)i, text) != 0)
            Py_CLEAR(list);
    }
    return list;
}

int convert_texts(PyObject *list, void *texts)
{
    Py_ssize_t count = PyList_Size(list);
    struct fore_error error;

    for (Py_ssize_t i = 0; i < count; i++) {
        char *text;

        if (PyBytes_AsStringAndSize(PyList_GetItem(list, i), &text, NULL) != 0)
            return 0;

        if (fore_texts_add(texts, text, &error) != FORE_OK) {
            PyErr_NoMemory();
            return 0;
        }
    }
    return count >= 0;
}

int convert_count(PyObject *number, void *count)
{
    *(uint64_t *)count = PyLong_AsUnsignedLongLong(number);
    return PyErr_Occurred() == NULL;
}

int convert_address(PyObject *number, void *address)
{
    *(void **)address = PyLong_AsVoidPtr(number);
    return PyErr_Occurred() == NULL;
}

int convert_optional_text(PyObject *bytes, void *text)
{
    return bytes == Py_None || PyBytes_AsStringAndSize(bytes, text, NULL) == 0;
}

const uint64_t *copy_counts(PyObject *sequence, size_t length, struct fore_region *region)
{
    uint64_t *counts = fore_region_take(region, length * sizeof *counts);

    if (counts == NULL)
        PyErr_NoMemory();

    for (size_t i = 0; counts != NULL && i < length; i++) {
        PyObject *number = PySequence_GetItem(sequence, (Py_ssize_t)i);

        if (number == NULL || !convert_count(number, &counts[i]))
            counts = NULL;
        Py_XDECREF(number);
    }
    return counts;
}

PyObject *dict_of_counters(const struct fore_counters *counters)
{
    PyObject *result = PyDict_New();

    for (enum fore_counter i = 0; result != NULL && i < FORE_COUNTER_COUNT; i++) {
        PyObject *value = PyFloat_FromDouble(fore_counter_report(counters, i));

        if (value == NULL || PyDict_SetItemString(result, fore_counter_name(i), value) != 0)
            Py_CLEAR(result);
        Py_XDECREF(value);
    }
    return result;
}

void free_instance(PyObject *instance)
{
    PyTypeObject *type = Py_TYPE(instance);

    PyObject_Free(instance);
    Py_DECREF(type);
}

typedef enum fore_status quantity_parser(const char *text, uint64_t *value,
                                         struct fore_error *error);

static PyObject *parse_quantity(quantity_parser *parse, PyObject *arguments)
{
    const char *option;
    const char *text;
    uint64_t value;
    struct fore_error error;

    if (!PyArg_ParseTuple(arguments, "ss", &option, &text))
        return NULL;

    if (parse(text, &value, &error) != FORE_OK) {
        fore_error_prefix(&error, "%s", option);
        return raise_error(FORE_INVALID, error.message);
    }
    return PyLong_FromUnsignedLongLong(value);
}

static PyObject *parse_size(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return parse_quantity(fore_size_parse, arguments);
}

static PyObject *parse_duration(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return parse_quantity(fore_duration_parse, arguments);
}

static PyObject *parse_rate(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return parse_quantity(fore_rate_parse, arguments);
}

static PyMethodDef functions[] = {
    {"await_hint", await_hint, METH_O, NULL},
    {"cancel_hint", cancel_hint, METH_O, NULL},
    {"check_field", check_field, METH_O, NULL},
    {"check_gpu", check_gpu, METH_VARARGS, NULL},
    {"check_schedule", check_schedule, METH_O, NULL},
    {"create_array", create_array, METH_VARARGS, NULL},
    {"describe_connection", describe_connection, METH_VARARGS, NULL},
    {"describe_hint", describe_hint, METH_O, NULL},
    {"hash_ranges", hash_ranges, METH_VARARGS, NULL},
    {"open_hint", open_hint, METH_VARARGS, NULL},
    {"open_safetensors", open_safetensors, METH_VARARGS, NULL},
    {"parse_duration", parse_duration, METH_VARARGS, NULL},
    {"open_tokens", open_tokens, METH_VARARGS, NULL},
    {"parse_rate", parse_rate, METH_VARARGS, NULL},
    {"parse_site", parse_site, METH_VARARGS, NULL},
    {"parse_size", parse_size, METH_VARARGS, NULL},
    {"unload_batch", unload_batch, METH_VARARGS, NULL},
    {"visit_series", visit_series, METH_VARARGS, NULL},
    {"watch_connections", watch_connections, METH_VARARGS, NULL},
    {0},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "forefeed._native",
    .m_size = -1,
    .m_methods = functions,
};

/* The reference that it returns is kept for as long as the process lives. */
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);

    return type != NULL && PyModule_AddType(module, type) == 0 ? type : NULL;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    PyObject *module = PyModule_Create(&definition);

    if (module == NULL || (dataset_type = add_type(module, &dataset_spec)) == NULL ||
        (array_type = add_type(module, &array_spec)) == NULL ||
        add_type(module, &window_spec) == NULL ||
        (buffer_type = add_type(module, &buffer_spec)) == NULL ||
        (snapshot_type = add_type(module, &snapshot_spec)) == NULL ||
        (stored_type = add_type(module, &stored_spec)) == NULL ||
        (series_type = add_type(module, &series_spec)) == NULL ||
        add_type(module, &herald_spec) == NULL || add_type(module, &watcher_spec) == NULL ||
        add_type(module, &packer_spec) == NULL || add_type(module, &loader_spec) == NULL ||
        PyModule_AddStringConstant(module, "version", fore_version()) != 0 ||
        PyModule_AddIntConstant(module, "hint_patience_ns", FORE_HINT_PATIENCE_NS) != 0)
        Py_CLEAR(module);

    return module;
}
