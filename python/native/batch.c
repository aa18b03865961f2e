/* Hands a batch to Python. Pictures and raw bytes are lent without a copy, and keep the batch
 * alive. Small arrays are copied, so that keeping an epoch's labels does not keep its pictures. */

#include "native.h"

#define CAPSULE_NAME "forefeed.batch"

struct buffer_object {
    PyObject base;
    PyObject *owner;
    void *data;
    size_t length;
};

static int buffer_lend(PyObject *self, Py_buffer *view, int flags)
{
    struct buffer_object *buffer = (struct buffer_object *)self;

    return PyBuffer_FillInfo(view, self, buffer->data, (Py_ssize_t)buffer->length, 0, flags);
}

static void buffer_free(PyObject *self)
{
    Py_XDECREF(((struct buffer_object *)self)->owner);
    free_instance(self);
}

static PyType_Slot slots[] = {
    {Py_bf_getbuffer, buffer_lend},
    {Py_tp_dealloc, buffer_free},
    {0},
};

PyType_Spec buffer_spec = {
    .name = "forefeed._native.Buffer",
    .basicsize = sizeof(struct buffer_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = slots,
};

static PyObject *lend(PyObject *owner, void *data, size_t length)
{
    struct buffer_object *buffer = (struct buffer_object *)PyType_GenericAlloc(buffer_type, 0);

    if (buffer != NULL) {
        buffer->owner = Py_NewRef(owner);
        buffer->data = data;
        buffer->length = length;
    }
    return (PyObject *)buffer;
}

static PyObject *copy(const void *data, size_t length)
{
    return PyByteArray_FromStringAndSize(data, (Py_ssize_t)length);
}

/* Without an owner, the data is copied. What is on a GPU gives None. */
static PyObject *share(PyObject *owner, void *data, size_t length)
{
    if (data == NULL)
        Py_RETURN_NONE;

    return owner != NULL ? lend(owner, data, length) : copy(data, length);
}

static PyObject *column_to_python(PyObject *owner, const struct fore_column *column, size_t rows)
{
    PyObject *data = share(owner, column->data, column->data_bytes);

    if (column->offsets != NULL)
        return Py_BuildValue("NN", data, copy(column->offsets, (rows + 1) * sizeof(int64_t)));
    if (column->boxes != NULL)
        return Py_BuildValue("NN", data, copy(column->boxes, rows * sizeof *column->boxes));
    if (column->positions != NULL)
        return Py_BuildValue("NN", data, share(owner, column->positions, column->data_bytes));
    return Py_BuildValue("NO", data, Py_None);
}

struct fore_batch *batch_of(PyObject *owner)
{
    return PyCapsule_GetPointer(owner, CAPSULE_NAME);
}

static void free_batch(PyObject *capsule)
{
    fore_batch_free(batch_of(capsule));
}

static bool is_worth_lending(const struct fore_batch *batch, const struct fore_column *column)
{
    const size_t small_share = 64;
    size_t total_bytes = 0;

    for (size_t i = 0; i < batch->column_count; i++)
        total_bytes += batch->columns[i]->data_bytes;

    return column->boxes != NULL || column->positions != NULL ||
           column->data_bytes >= total_bytes / small_share;
}

PyObject *batch_to_python(struct fore_batch *batch)
{
    PyObject *owner = PyCapsule_New(batch, CAPSULE_NAME, free_batch);

    if (owner == NULL) {
        fore_batch_free(batch);
        return NULL;
    }

    PyObject *columns = PyTuple_New((Py_ssize_t)batch->column_count);

    for (size_t i = 0; columns != NULL && i < batch->column_count; i++) {
        const struct fore_column *column = batch->columns[i];
        PyObject *converted = column_to_python(is_worth_lending(batch, column) ? owner : NULL,
                                               column, batch->row_count);

        if (converted == NULL || PyTuple_SetItem(columns, (Py_ssize_t)i, converted) != 0)
            Py_CLEAR(columns);
    }

    PyObject *result = NULL;

    if (columns != NULL)
        result = Py_BuildValue("NNNNNON", copy(batch->valid, batch->row_count),
                               column_to_python(NULL, batch->keys, batch->row_count), columns,
                               copy(batch->sources, batch->row_count * sizeof *batch->sources),
                               copy(batch->seeds, batch->row_count * sizeof *batch->seeds), owner,
                               list_of_texts(batch->skips, batch->skip_count));

    Py_DECREF(owner);
    return result;
}
