/* forefeed._native.Stored: an open checkpoint. The package calls nothing on it after `close`. */

#include "native.h"

#include "base/fork.h"
#include "checkpoint/load.h"
#include "checkpoint/near.h"
#include "checkpoint/storm.h"
#include "format/sealed.h"
#include "sites/visitor.h"
#include "store/url.h"

struct stored_object {
    PyObject base;
    struct fore_checkpoint *checkpoint;
    uint64_t generation;
};

struct fore_checkpoint *checkpoint_of(PyObject *instance)
{
    return ((struct stored_object *)instance)->checkpoint;
}

PyObject *stored_to_python(struct fore_checkpoint *checkpoint)
{
    if (checkpoint == NULL)
        Py_RETURN_NONE;

    struct stored_object *self = (struct stored_object *)PyType_GenericAlloc(stored_type, 0);

    if (self == NULL) {
        fore_checkpoint_close(checkpoint);
        return NULL;
    }

    self->checkpoint = checkpoint;
    self->generation = fore_fork_generation();
    return (PyObject *)self;
}

PyObject *open_safetensors(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct fore_checkpoint *checkpoint = NULL;
    struct fore_settings settings;
    const char *given;
    const char *nodes;
    char *url = NULL;
    struct call call;

    if (!PyArg_ParseTuple(arguments, "yz", &given, &nodes))
        return NULL;

    call_begin(&call);
    enum fore_status status = fore_settings_load(&settings, &call.error);

    if (status == FORE_OK)
        status = fore_settings_set_nodes(&settings, nodes, &call.error);
    if (status == FORE_OK)
        status = fore_url_normalize(given, &url, &call.error);
    if (status == FORE_OK && (status = fore_checkpoint_open_foreign(&settings, url, &checkpoint,
                                                                    &call.error)) != FORE_OK)
        fore_error_prefix(&call.error, "opening %s", fore_url_show(url).text);

    free(url);
    if (call_end(&call, status))
        return stored_to_python(checkpoint);

    fore_checkpoint_close(checkpoint);
    return NULL;
}

static void release(struct stored_object *self)
{
    struct fore_checkpoint *checkpoint = self->checkpoint;

    self->checkpoint = NULL;
    if (checkpoint == NULL || self->generation != fore_fork_generation())
        return;

    PyThreadState *thread = PyEval_SaveThread();

    fore_checkpoint_close(checkpoint);
    PyEval_RestoreThread(thread);
}

static PyObject *stored_close(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    release((struct stored_object *)self);
    Py_RETURN_NONE;
}

static void stored_free(PyObject *self)
{
    release((struct stored_object *)self);
    free_instance(self);
}

/* Returns the folder, the same for messages, the step and the world size. */
static PyObject *stored_describe(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    const struct fore_checkpoint *checkpoint = checkpoint_of(self);
    struct fore_url_text shown = fore_url_show(checkpoint->folder);

    return Py_BuildValue("yNKK", checkpoint->folder, text_from_view(fore_view_of_text(shown.text)),
                         (unsigned long long)checkpoint->contents.step,
                         (unsigned long long)checkpoint->contents.world_size);
}

static PyObject *bytes_of(const struct fore_buffer *buffer)
{
    return buffer->failed
               ? PyErr_NoMemory()
               : PyBytes_FromStringAndSize(fore_buffer_text(buffer), (Py_ssize_t)buffer->length);
}

static PyObject *stored_manifest(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return bytes_of(&checkpoint_of(self)->manifest);
}

static PyObject *bytes_of_json(const json_t *value)
{
    struct fore_buffer text = {0};

    fore_json_append(&text, value != NULL ? value : json_null());

    PyObject *bytes = bytes_of(&text);

    fore_buffer_fini(&text);
    return bytes;
}

static PyObject *stored_notes(PyObject *self, PyObject *arguments)
{
    const struct fore_contents *contents = &checkpoint_of(self)->contents;
    Py_ssize_t rank;

    if (!PyArg_ParseTuple(arguments, "n", &rank))
        return NULL;

    return Py_BuildValue("NN", bytes_of_json(contents->notes),
                         bytes_of_json(json_array_get(contents->rank_notes, (size_t)rank)));
}

/* (name, dtype, view, shape, and the file and offset of its first piece) */
static PyObject *describe_tensor(const struct fore_contents *contents,
                                 const struct fore_tensor *tensor)
{
    const struct fore_piece *piece = fore_contents_piece(contents, tensor->first_piece);
    PyObject *shape = PyTuple_New((Py_ssize_t)tensor->dimensions);

    for (size_t i = 0; shape != NULL && i < tensor->dimensions; i++) {
        PyObject *size = PyLong_FromUnsignedLongLong(tensor->shape[i]);

        if (size == NULL || PyTuple_SetItem(shape, (Py_ssize_t)i, size) != 0)
            Py_CLEAR(shape);
    }
    return Py_BuildValue("sszNnK", tensor->name, tensor->dtype->name, tensor->view, shape,
                         (Py_ssize_t)piece->file, (unsigned long long)piece->offset);
}

static PyObject *stored_tensors(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    const struct fore_contents *contents = &checkpoint_of(self)->contents;
    PyObject *list = PyList_New((Py_ssize_t)fore_contents_tensor_count(contents));

    for (size_t i = 0; list != NULL && i < fore_contents_tensor_count(contents); i++) {
        PyObject *item = describe_tensor(contents, fore_contents_tensor(contents, i));

        if (item == NULL || PyList_SetItem(list, (Py_ssize_t)i, item) != 0)
            Py_CLEAR(list);
    }
    return list;
}

/* Takes (number, start or None, extent, address, length, shared). */
static bool convert_want(PyObject *tuple, const struct fore_contents *contents,
                         struct fore_region *region, struct fore_want *want)
{
    PyObject *start;
    PyObject *extent;
    PyObject *address;
    unsigned long long length;
    int shared;

    if (!PyArg_ParseTuple(tuple, "nOOO!Kp", &want->tensor, &start, &extent, &PyLong_Type, &address,
                          &length, &shared))
        return false;
    if (want->tensor >= fore_contents_tensor_count(contents))
        return raise_error(FORE_INVALID, "there is no tensor of that number");

    const struct fore_tensor *tensor = fore_contents_tensor(contents, want->tensor);

    want->box = fore_tensor_box(tensor);
    want->data = PyLong_AsVoidPtr(address);
    want->shared = shared != 0;

    if (start != Py_None &&
        ((want->box.start = copy_counts(start, tensor->dimensions, region)) == NULL ||
         (want->box.extent = copy_counts(extent, tensor->dimensions, region)) == NULL))
        return false;

    if (fore_box_bytes(tensor, want->box) != length)
        return raise_error(FORE_INVALID, "a tensor's memory does not have the size of its shard");
    return true;
}

/* NULL with an exception set. */
static struct fore_want *convert_wants(PyObject *list, const struct fore_contents *contents,
                                       struct fore_region *region)
{
    size_t count = (size_t)PyList_Size(list);
    struct fore_want *wants = fore_region_take(region, count * sizeof *wants);

    if (wants == NULL)
        PyErr_NoMemory();

    for (size_t i = 0; wants != NULL && i < count; i++) {
        if (!convert_want(PyList_GetItem(list, (Py_ssize_t)i), contents, region, &wants[i]))
            wants = NULL;
    }
    return wants;
}

static PyObject *stored_load(PyObject *self, PyObject *arguments)
{
    struct fore_checkpoint *checkpoint = checkpoint_of(self);
    struct fore_region region = {0};
    PyObject *list;
    int in_company;

    if (!PyArg_ParseTuple(arguments, "O!p", &PyList_Type, &list, &in_company))
        return NULL;

    size_t count = (size_t)PyList_Size(list);
    struct fore_want *wants = convert_wants(list, &checkpoint->contents, &region);
    bool sound = wants != NULL;

    if (sound) {
        struct fore_load_spec spec = {.wants = wants,
                                      .want_count = count,
                                      .company =
                                          in_company ? FORE_COMPANY_SURE : FORE_COMPANY_UNKNOWN};
        struct call call;

        call_begin(&call);
        sound = call_end(&call, fore_load(checkpoint, &spec, &call.error));
    }

    fore_region_fini(&region);
    return sound ? Py_NewRef(Py_None) : NULL;
}

/* A zero for each file, or NULL with an exception set. */
static uint64_t *make_sums(const struct fore_checkpoint *checkpoint)
{
    uint64_t *sums = calloc(fore_near_file_count(checkpoint) + 1, sizeof *sums);

    if (sums == NULL)
        PyErr_NoMemory();
    return sums;
}

static PyObject *dict_of_sums(const uint64_t *sums, size_t count)
{
    PyObject *result = PyDict_New();

    for (size_t i = 0; result != NULL && i < count; i++) {
        if (sums[i] == 0)
            continue;

        PyObject *number = PyLong_FromSize_t(i);
        PyObject *sum = PyLong_FromUnsignedLongLong(sums[i]);

        if (number == NULL || sum == NULL || PyDict_SetItem(result, number, sum) != 0)
            Py_CLEAR(result);
        Py_XDECREF(number);
        Py_XDECREF(sum);
    }
    return result;
}

/* Takes wants, and returns the bytes that they need of each file that they touch. */
static PyObject *stored_tally(PyObject *self, PyObject *arguments)
{
    const struct fore_checkpoint *checkpoint = checkpoint_of(self);
    struct fore_region region = {0};
    PyObject *result = NULL;
    PyObject *list;

    if (!PyArg_ParseTuple(arguments, "O!", &PyList_Type, &list))
        return NULL;

    size_t count = (size_t)PyList_Size(list);
    struct fore_want *wants = convert_wants(list, &checkpoint->contents, &region);
    uint64_t *sums = wants != NULL ? make_sums(checkpoint) : NULL;

    if (sums != NULL) {
        struct call call;

        call_begin(&call);
        if (call_end(&call, fore_near_tally(checkpoint, wants, count, sums, &call.error)))
            result = dict_of_sums(sums, fore_near_file_count(checkpoint));
    }

    free(sums);
    fore_region_fini(&region);
    return result;
}

/* The copy and the origin may be behind different nodes, so each has a hint of its own. */
static enum fore_status announce(const struct fore_checkpoint *checkpoint, const uint64_t *sums,
                                 uint64_t world_size, uint64_t timeout_ns, struct fore_error *error)
{
    struct fore_storm far = {checkpoint, sums, world_size, 0};
    struct fore_storm near = {
        checkpoint->near, sums + fore_contents_file_count(&checkpoint->contents), world_size, 0};
    enum fore_status status = FORE_OK;

    if (checkpoint->near != NULL && fore_checkpoint_uses_nodes(checkpoint->near))
        status = fore_storm_announce(&near, timeout_ns, error);
    if (status == FORE_OK && (checkpoint->near == NULL || fore_checkpoint_uses_nodes(checkpoint)))
        status = fore_storm_announce(&far, timeout_ns, error);
    return status;
}

/* Takes the sum of all ranks' tallies. The manifest has been read by now. */
static PyObject *stored_announce(PyObject *self, PyObject *arguments)
{
    const struct fore_checkpoint *checkpoint = checkpoint_of(self);
    unsigned long long world_size;
    unsigned long long timeout_ns;
    PyObject *tally;
    PyObject *key;
    PyObject *value;

    if (!PyArg_ParseTuple(arguments, "O!KK", &PyDict_Type, &tally, &world_size, &timeout_ns))
        return NULL;

    uint64_t *sums = make_sums(checkpoint);
    bool sound = sums != NULL;

    for (Py_ssize_t place = 0; sound && PyDict_Next(tally, &place, &key, &value);) {
        uint64_t file;

        sound = convert_count(key, &file) &&
                (file >= fore_near_file_count(checkpoint) || convert_count(value, &sums[file]));
    }

    if (sound) {
        struct call call;

        call_begin(&call);
        sound = call_end(&call, announce(checkpoint, sums, world_size, timeout_ns, &call.error));
    }

    free(sums);
    return sound ? Py_NewRef(Py_None) : NULL;
}

static PyObject *stored_uses_nodes(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    const struct fore_checkpoint *checkpoint = checkpoint_of(self);

    return PyBool_FromLong(
        fore_checkpoint_uses_nodes(checkpoint) ||
        (checkpoint->near != NULL && fore_checkpoint_uses_nodes(checkpoint->near)));
}

/* Returns None, or what `join_near` takes first: the site, folder, manifest and `is_retired`. */
static PyObject *stored_describe_near(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    const struct fore_checkpoint *checkpoint = checkpoint_of(self);
    const struct fore_checkpoint *near = checkpoint->near;

    if (near == NULL)
        Py_RETURN_NONE;

    return Py_BuildValue("yyNN", checkpoint->nearness.site, near->folder, bytes_of(&near->manifest),
                         PyBool_FromLong(checkpoint->nearness.is_retired));
}

static PyObject *stored_join_near(PyObject *self, PyObject *arguments)
{
    struct fore_near_spec spec = {0};
    Py_ssize_t length;
    int is_retired;
    int takes_lease;
    struct call call;

    if (!PyArg_ParseTuple(arguments, "(yyy#p)p", &spec.site, &spec.folder, &spec.manifest.data,
                          &length, &is_retired, &takes_lease))
        return NULL;

    spec.manifest.length = (size_t)length;
    spec.is_retired = is_retired != 0;
    spec.takes_lease = takes_lease != 0;

    call_begin(&call);
    return call_end(&call, fore_checkpoint_join_near(checkpoint_of(self), &spec, &call.error))
               ? Py_NewRef(Py_None)
               : NULL;
}

static PyObject *stored_near_is_damaged(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return PyBool_FromLong(checkpoint_of(self)->nearness.is_damaged);
}

static PyObject *stored_report_near(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    struct call call;

    call_begin(&call);
    return call_end(&call, fore_checkpoint_report_near(checkpoint_of(self), &call.error))
               ? Py_NewRef(Py_None)
               : NULL;
}

static PyObject *stored_near_counters(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    const struct fore_checkpoint *near = checkpoint_of(self)->near;

    return near != NULL ? dict_of_counters(&near->counters) : PyDict_New();
}

static PyObject *stored_counters(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return dict_of_counters(&checkpoint_of(self)->counters);
}

static PyMethodDef methods[] = {
    {"describe", stored_describe, METH_NOARGS, NULL},
    {"manifest", stored_manifest, METH_NOARGS, NULL},
    {"notes", stored_notes, METH_VARARGS, NULL},
    {"tensors", stored_tensors, METH_NOARGS, NULL},
    {"load", stored_load, METH_VARARGS, NULL},
    {"tally", stored_tally, METH_VARARGS, NULL},
    {"announce", stored_announce, METH_VARARGS, NULL},
    {"uses_nodes", stored_uses_nodes, METH_NOARGS, NULL},
    {"describe_near", stored_describe_near, METH_NOARGS, NULL},
    {"join_near", stored_join_near, METH_VARARGS, NULL},
    {"near_is_damaged", stored_near_is_damaged, METH_NOARGS, NULL},
    {"report_near", stored_report_near, METH_NOARGS, NULL},
    {"near_counters", stored_near_counters, METH_NOARGS, NULL},
    {"counters", stored_counters, METH_NOARGS, NULL},
    {"close", stored_close, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, stored_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec stored_spec = {
    .name = "forefeed._native.Stored",
    .basicsize = sizeof(struct stored_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = slots,
};
