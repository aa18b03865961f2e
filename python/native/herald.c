/* forefeed._native.Herald. Any thread may call it, and its threads end with the last reference. */

#include "native.h"

#include "base/fork.h"
#include "sites/herald.h"
#include "sites/patience.h"

struct herald_object {
    PyObject base;
    struct fore_herald *herald;
    uint64_t generation;
};

static struct fore_herald *herald_of(PyObject *self)
{
    return ((struct herald_object *)self)->herald;
}

static PyObject *herald_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    struct fore_schedule schedule = {0};
    struct fore_herald_options options = {.schedule = &schedule};
    struct herald_object *self = NULL;
    PyObject *series;
    struct call call;

    if (PyArg_ParseTuple(arguments, "O!yO&O&z", series_type, &series, &options.site,
                         convert_schedule, &schedule, convert_count, &options.bytes_per_second,
                         &options.profile) &&
        (self = (struct herald_object *)PyType_GenericAlloc(type, 0)) != NULL) {
        self->generation = fore_fork_generation();

        call_begin(&call);
        if (!call_end(&call,
                      fore_herald_open(series_of(series), &options, &self->herald, &call.error)))
            Py_CLEAR(self);
    }

    fore_schedule_fini(&schedule);
    return (PyObject *)self;
}

static void herald_free(PyObject *instance)
{
    struct herald_object *self = (struct herald_object *)instance;

    if (self->generation == fore_fork_generation()) {
        PyThreadState *thread = PyEval_SaveThread();

        fore_herald_close(self->herald);
        PyEval_RestoreThread(thread);
    }
    free_instance(instance);
}

static PyObject *herald_announce(PyObject *self, PyObject *arguments)
{
    struct fore_urgency urgency;
    uint64_t step;
    struct call call;

    if (!PyArg_ParseTuple(arguments, "O&O&", convert_count, &step, convert_urgency, &urgency))
        return NULL;

    call_begin(&call);
    fore_herald_announce(herald_of(self), step, urgency);
    return call_end(&call, FORE_OK) ? Py_NewRef(Py_None) : NULL;
}

/* Returns None, or what went wrong, which has been added to the warnings too. */
static PyObject *herald_settle(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    struct call call;

    call_begin(&call);
    call.observer.progress = NULL;

    enum fore_status status = fore_herald_settle(herald_of(self), &call.error);

    if (status != FORE_OK && status != FORE_INTERRUPTED)
        fore_herald_warn(herald_of(self), call.error.message);

    if (!call_end(&call, FORE_OK))
        return NULL;
    return status == FORE_OK ? Py_NewRef(Py_None)
                             : text_from_view(fore_view_of_text(call.error.message));
}

/* Returns False if the time runs out. */
static PyObject *herald_await_copies(PyObject *self, PyObject *number)
{
    uint64_t now_ns = fore_now_ns();
    uint64_t timeout_ns;
    struct fore_time_limit limit;
    struct call call;

    if (!convert_count(number, &timeout_ns))
        return NULL;

    call_begin(&call);
    fore_time_limit_begin(&limit, now_ns + fore_min(timeout_ns, FORE_NO_DEADLINE - now_ns));
    enum fore_status status = fore_herald_await_copies(herald_of(self), &call.error);
    fore_time_limit_end(&limit);

    return call_end(&call, limit.has_passed ? FORE_OK : status) ? PyBool_FromLong(status == FORE_OK)
                                                                : NULL;
}

static PyObject *herald_take_warnings(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    struct fore_texts warnings;

    fore_herald_take_warnings(herald_of(self), &warnings);

    PyObject *list = list_of_texts(fore_texts_items(&warnings), warnings.count);

    fore_texts_fini(&warnings);
    return list;
}

static PyObject *herald_stop(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    fore_herald_stop(herald_of(self));
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"announce", herald_announce, METH_VARARGS, NULL},
    {"settle", herald_settle, METH_NOARGS, NULL},
    {"await_copies", herald_await_copies, METH_O, NULL},
    {"take_warnings", herald_take_warnings, METH_NOARGS, NULL},
    {"stop", herald_stop, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, herald_new},
    {Py_tp_dealloc, herald_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec herald_spec = {
    .name = "forefeed._native.Herald",
    .basicsize = sizeof(struct herald_object),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = slots,
};
