/* forefeed._native.Array and Window. Indices and rows travel as addresses, which the package keeps
 * alive during the call. Either may be closed while another thread is in a call: the last user
 * then does the closing. The GIL guards the counts. */

#include "native.h"

#include "array/marks.h"
#include "base/buffer.h"
#include "base/fork.h"

struct array_object {
    PyObject base;
    struct fore_array *array;
    uint64_t generation;
    size_t users; /* calls and windows */
    bool is_closed;
};

struct window_object {
    PyObject base;
    struct array_object *owner;
    struct fore_array_window *window;
    bool is_busy;
    bool is_closed;
};

static bool is_ours(const struct array_object *self)
{
    return self->generation == fore_fork_generation();
}

static void settle(struct array_object *self)
{
    struct fore_array *array = self->array;

    if (!self->is_closed || self->users > 0 || !is_ours(self))
        return;

    self->array = NULL;

    PyThreadState *thread = PyEval_SaveThread();
    fore_array_close(array);
    PyEval_RestoreThread(thread);
}

/* Begins a call. NULL with an exception set. */
static struct fore_array *enter(PyObject *instance, struct call *call)
{
    struct array_object *self = (struct array_object *)instance;

    if (self->is_closed || !is_ours(self)) {
        raise_error(FORE_INVALID,
                    self->is_closed ? "the array is closed" : "this belongs to the parent process");
        return NULL;
    }

    self->users++;
    call_begin(call);
    return self->array;
}

static PyObject *leave(PyObject *instance, struct call *call, enum fore_status status)
{
    struct array_object *self = (struct array_object *)instance;
    bool succeeded = call_end(call, status);

    self->users--;
    settle(self);
    return succeeded ? Py_NewRef(Py_None) : NULL;
}

static PyObject *array_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    struct fore_array_options options = {.size = sizeof options};
    struct fore_texts urls = {0};
    struct array_object *self = NULL;
    int writable;

    if (PyArg_ParseTuple(arguments, "O&z(O&O&O&O&)piO&O&O&IO&O&z", convert_texts, &urls,
                         &options.tensor, convert_count, &options.raw_item_bytes, convert_count,
                         &options.raw_row_bytes, convert_count, &options.raw_row_count,
                         convert_count, &options.raw_offset_bytes, &writable, &options.gpu,
                         convert_count, &options.cache_bytes, convert_count,
                         &options.gpu_cache_bytes, convert_count, &options.merge_gap_bytes,
                         &options.threads, convert_optional_text, &options.cache_dir, convert_count,
                         &options.disk_cache_bytes, &options.nodes))
        self = (struct array_object *)PyType_GenericAlloc(type, 0);

    if (self != NULL) {
        struct call call;

        options.writable = writable != 0;
        options.on_gpu = options.gpu >= 0;
        self->generation = fore_fork_generation();

        call_begin(&call);
        enum fore_status status = fore_array_open(fore_texts_items(&urls), urls.count, &options,
                                                  &self->array, &call.error);
        if (!call_end(&call, status))
            Py_CLEAR(self);
    }

    fore_texts_fini(&urls);
    return (PyObject *)self;
}

PyObject *create_array(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct fore_region region = {0};
    const char *path;
    const char *type;
    const char *tensor;
    PyObject *sides;
    bool succeeded = false;

    if (!PyArg_ParseTuple(arguments, "ysO!z", &path, &type, &PyTuple_Type, &sides, &tensor))
        return NULL;

    size_t count = (size_t)PyTuple_Size(sides);
    const uint64_t *shape = copy_counts(sides, count, &region);

    if (shape != NULL) {
        struct call call;

        call_begin(&call);
        succeeded =
            call_end(&call, fore_array_create(path, type, shape, count, tensor, &call.error));
    }

    fore_region_fini(&region);
    return succeeded ? Py_NewRef(Py_None) : NULL;
}

static PyObject *array_close(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    ((struct array_object *)self)->is_closed = true;
    settle((struct array_object *)self);
    Py_RETURN_NONE;
}

static void array_free(PyObject *self)
{
    Py_DECREF(array_close(self, NULL));
    free_instance(self);
}

static struct fore_array *open_array_of(PyObject *instance)
{
    struct array_object *self = (struct array_object *)instance;

    if (self->is_closed)
        raise_error(FORE_INVALID, "the array is closed");
    return self->is_closed ? NULL : self->array;
}

static PyObject *array_describe(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    const struct fore_array *array = open_array_of(self);

    if (array == NULL)
        return NULL;

    const struct fore_array_info *info = fore_array_describe(array);
    PyObject *shape = PyTuple_New((Py_ssize_t)info->dimension_count);

    for (size_t i = 0; shape != NULL && i < info->dimension_count; i++) {
        PyObject *side = PyLong_FromUnsignedLongLong(info->shape[i]);

        if (side == NULL || PyTuple_SetItem(shape, (Py_ssize_t)i, side) != 0)
            Py_CLEAR(shape);
    }

    return Py_BuildValue("NsNKKK", text_from_view(fore_view_of_text(info->url)), info->type, shape,
                         (unsigned long long)info->host_cache_rows,
                         (unsigned long long)info->gpu_cache_rows,
                         (unsigned long long)info->ring_slots);
}

static PyObject *array_marks(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    const struct fore_array *array = open_array_of(self);

    if (array == NULL)
        return NULL;

    struct fore_array_marks marks = fore_array_marks(array);

    return Py_BuildValue("KK", (unsigned long long)marks.log, (unsigned long long)marks.content);
}

static PyObject *array_counters(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    const struct fore_array *array = open_array_of(self);
    PyObject *result = array != NULL ? PyDict_New() : NULL;
    const char *name;
    double number;

    for (size_t i = 0; result != NULL && fore_array_counter(array, i, &name, &number); i++) {
        PyObject *value = PyFloat_FromDouble(number);

        if (value == NULL || PyDict_SetItemString(result, name, value) != 0)
            Py_CLEAR(result);
        Py_XDECREF(value);
    }
    return result;
}

static PyObject *array_gather(PyObject *self, PyObject *arguments)
{
    struct fore_array_target target;
    struct fore_array *array;
    struct call call;
    void *indices;
    uint64_t count;
    int on_gpu;

    if (!PyArg_ParseTuple(arguments, "O&O&pO&O&", convert_address, &indices, convert_count, &count,
                          &on_gpu, convert_address, &target.rows, convert_address,
                          &target.stream) ||
        (array = enter(self, &call)) == NULL)
        return NULL;

    return leave(self, &call,
                 fore_array_gather(array, indices, count, on_gpu != 0, target, &call.error));
}

static PyObject *array_read(PyObject *self, PyObject *arguments)
{
    struct fore_array_target target;
    struct fore_array *array;
    struct call call;
    uint64_t first;
    uint64_t count;

    if (!PyArg_ParseTuple(arguments, "O&O&O&O&", convert_count, &first, convert_count, &count,
                          convert_address, &target.rows, convert_address, &target.stream) ||
        (array = enter(self, &call)) == NULL)
        return NULL;

    return leave(self, &call, fore_array_read(array, first, count, target, &call.error));
}

static PyObject *array_scatter(PyObject *self, PyObject *arguments)
{
    struct fore_array *array;
    struct call call;
    void *indices;
    uint64_t count;
    void *rows;

    if (!PyArg_ParseTuple(arguments, "O&O&O&", convert_address, &indices, convert_count, &count,
                          convert_address, &rows) ||
        (array = enter(self, &call)) == NULL)
        return NULL;

    return leave(self, &call, fore_array_scatter(array, indices, count, rows, &call.error));
}

static PyObject *array_write(PyObject *self, PyObject *arguments)
{
    struct fore_array *array;
    struct call call;
    uint64_t first;
    uint64_t count;
    void *rows;

    if (!PyArg_ParseTuple(arguments, "O&O&O&", convert_count, &first, convert_count, &count,
                          convert_address, &rows) ||
        (array = enter(self, &call)) == NULL)
        return NULL;

    return leave(self, &call, fore_array_write(array, first, count, rows, &call.error));
}

static PyObject *call_plain(PyObject *self,
                            enum fore_status (*function)(struct fore_array *, struct fore_error *))
{
    struct call call;
    struct fore_array *array = enter(self, &call);

    return array != NULL ? leave(self, &call, function(array, &call.error)) : NULL;
}

static PyObject *array_flush(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return call_plain(self, fore_array_flush);
}

static PyObject *array_remove(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return call_plain(self, fore_array_remove);
}

static PyObject *array_close_view(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return call_plain(self, fore_array_view_close);
}

static PyObject *array_open_view(PyObject *self, PyObject *timeout)
{
    struct fore_array_view *view = NULL;
    struct fore_array *array;
    struct call call;
    uint64_t timeout_ns;

    if (!convert_count(timeout, &timeout_ns) || (array = enter(self, &call)) == NULL)
        return NULL;

    PyObject *done =
        leave(self, &call, fore_array_view_open(array, timeout_ns, &view, &call.error));

    if (done == NULL)
        return NULL;

    Py_DECREF(done);
    return PyLong_FromVoidPtr(view);
}

static PyObject *array_outstanding(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    struct fore_array *array = open_array_of(self);

    return array != NULL ? PyLong_FromSize_t(fore_array_view_outstanding(array)) : NULL;
}

static PyMethodDef array_methods[] = {
    {"close", array_close, METH_NOARGS, NULL},
    {"close_view", array_close_view, METH_NOARGS, NULL},
    {"counters", array_counters, METH_NOARGS, NULL},
    {"describe", array_describe, METH_NOARGS, NULL},
    {"flush", array_flush, METH_NOARGS, NULL},
    {"gather", array_gather, METH_VARARGS, NULL},
    {"marks", array_marks, METH_NOARGS, NULL},
    {"open_view", array_open_view, METH_O, NULL},
    {"outstanding", array_outstanding, METH_NOARGS, NULL},
    {"read", array_read, METH_VARARGS, NULL},
    {"remove", array_remove, METH_NOARGS, NULL},
    {"scatter", array_scatter, METH_VARARGS, NULL},
    {"write", array_write, METH_VARARGS, NULL},
    {0},
};

static PyType_Slot array_slots[] = {
    {Py_tp_new, array_new},
    {Py_tp_dealloc, array_free},
    {Py_tp_methods, array_methods},
    {0},
};

PyType_Spec array_spec = {
    .name = "forefeed._native.Array",
    .basicsize = sizeof(struct array_object),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = array_slots,
};

static PyObject *window_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    struct window_object *self;
    struct fore_array *array;
    struct call call;
    PyObject *owner;

    if (!PyArg_ParseTuple(arguments, "O!", array_type, &owner) ||
        (self = (struct window_object *)PyType_GenericAlloc(type, 0)) == NULL)
        return NULL;

    self->owner = (struct array_object *)Py_NewRef(owner);
    self->owner->users++;

    PyObject *done =
        (array = enter(owner, &call)) != NULL
            ? leave(owner, &call, fore_array_window_open(array, &self->window, &call.error))
            : NULL;

    if (done == NULL)
        Py_CLEAR(self);

    Py_XDECREF(done);
    return (PyObject *)self;
}

static void settle_window(struct window_object *self)
{
    struct array_object *owner = self->owner;

    if (!self->is_closed || self->is_busy || owner == NULL)
        return;

    self->owner = NULL;

    if (is_ours(owner)) {
        PyThreadState *thread = PyEval_SaveThread();
        fore_array_window_close(self->window);
        PyEval_RestoreThread(thread);
    }

    owner->users--;
    settle(owner);
    Py_DECREF(owner);
}

static PyObject *window_close(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    ((struct window_object *)self)->is_closed = true;
    settle_window((struct window_object *)self);
    Py_RETURN_NONE;
}

static void window_free(PyObject *self)
{
    Py_DECREF(window_close(self, NULL));
    free_instance(self);
}

static bool enter_window(struct window_object *self, struct call *call)
{
    if (self->is_closed || self->is_busy)
        return raise_error(FORE_INVALID,
                           self->is_closed ? "the array is closed" : "the window is in use");

    self->is_busy = true;

    if (enter((PyObject *)self->owner, call) != NULL)
        return true;

    self->is_busy = false;
    return false;
}

static PyObject *leave_window(struct window_object *self, struct call *call,
                              enum fore_status status)
{
    PyObject *done = leave((PyObject *)self->owner, call, status);

    self->is_busy = false;
    settle_window(self);
    return done;
}

static PyObject *window_push(PyObject *instance, PyObject *arguments)
{
    struct window_object *self = (struct window_object *)instance;
    struct call call;
    void *indices;
    uint64_t count;

    if (!PyArg_ParseTuple(arguments, "O&O&", convert_address, &indices, convert_count, &count) ||
        !enter_window(self, &call))
        return NULL;

    return leave_window(self, &call,
                        fore_array_window_push(self->window, indices, count, &call.error));
}

static PyObject *window_take(PyObject *instance, PyObject *arguments)
{
    struct window_object *self = (struct window_object *)instance;
    struct fore_array_target target;
    struct call call;

    if (!PyArg_ParseTuple(arguments, "O&O&", convert_address, &target.rows, convert_address,
                          &target.stream) ||
        !enter_window(self, &call))
        return NULL;

    return leave_window(self, &call, fore_array_window_take(self->window, target, &call.error));
}

static PyMethodDef window_methods[] = {
    {"close", window_close, METH_NOARGS, NULL},
    {"push", window_push, METH_VARARGS, NULL},
    {"take", window_take, METH_VARARGS, NULL},
    {0},
};

static PyType_Slot window_slots[] = {
    {Py_tp_new, window_new},
    {Py_tp_dealloc, window_free},
    {Py_tp_methods, window_methods},
    {0},
};

PyType_Spec window_spec = {
    .name = "forefeed._native.Window",
    .basicsize = sizeof(struct window_object),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = window_slots,
};
