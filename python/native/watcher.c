/* forefeed._native.Watcher. The package makes one call on it at a time. */

#include "native.h"

#include "base/fork.h"
#include "sites/watcher.h"

struct watcher_object {
    PyObject base;
    PyObject *series;
    struct fore_watcher *watcher;
    uint64_t generation;
};

static PyObject *watcher_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    struct fore_watch_spec spec = {0};
    PyObject *series;
    PyObject *after;
    struct call call;

    if (!PyArg_ParseTuple(arguments, "O!O&OO&O&", series_type, &series, convert_optional_text,
                          &spec.site, &after, convert_count, &spec.every, convert_urgency,
                          &spec.urgency))
        return NULL;

    spec.has_after = after != Py_None;
    if (spec.has_after && !convert_count(after, &spec.after))
        return NULL;

    struct watcher_object *self = (struct watcher_object *)PyType_GenericAlloc(type, 0);
    if (self == NULL)
        return NULL;

    self->series = Py_NewRef(series);
    self->generation = fore_fork_generation();

    call_begin(&call);
    if (!call_end(&call, fore_watcher_open(series_of(series), &spec, &self->watcher, &call.error)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void watcher_free(PyObject *instance)
{
    struct watcher_object *self = (struct watcher_object *)instance;

    if (self->generation == fore_fork_generation())
        fore_watcher_close(self->watcher);

    Py_DECREF(self->series);
    free_instance(instance);
}

/* Returns the step, URL, folder and model, or once the time is over, a text that says so. */
static PyObject *watcher_next(PyObject *instance, PyObject *number)
{
    struct watcher_object *self = (struct watcher_object *)instance;
    struct fore_arrival arrival;
    PyObject *result = NULL;
    uint64_t timeout_ns;
    struct call call;

    if (!convert_count(number, &timeout_ns))
        return NULL;
    if (self->generation != fore_fork_generation())
        return raise_error(FORE_INVALID, "only the process that began to watch can go on");

    call_begin(&call);
    if (call_end(&call, fore_watcher_next(self->watcher, timeout_ns, &arrival, &call.error)))
        result = arrival.url == NULL ? text_from_view(fore_view_of_text(call.error.message))
                                     : Py_BuildValue("Kyyy", (unsigned long long)arrival.step,
                                                     arrival.url, arrival.folder, arrival.model);

    fore_arrival_fini(&arrival);
    return result;
}

static PyMethodDef methods[] = {
    {"next", watcher_next, METH_O, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, watcher_new},
    {Py_tp_dealloc, watcher_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec watcher_spec = {
    .name = "forefeed._native.Watcher",
    .basicsize = sizeof(struct watcher_object),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = slots,
};
