/* Batches that went to a GPU. The stable ABI knows no tensors, so the package passes addresses. */

#include "native.h"

#include "format/index.h"
#include "transform/gpu_kernels.h"

/* Takes the batch's owner, a stream, the addresses for its flags and its sources, and a list with
 * those for each column's data, boxes and positions. */
PyObject *unload_batch(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct fore_column_targets columns[FORE_FIELDS_MAX];
    struct fore_batch_targets targets = {.size = sizeof targets, .columns = columns};
    struct fore_batch *batch;
    struct call call;
    PyObject *owner;
    PyObject *list;

    if (!PyArg_ParseTuple(arguments, "OO&O&O&O!", &owner, convert_address, &targets.stream,
                          convert_address, &targets.valid, convert_address, &targets.sources,
                          &PyList_Type, &list) ||
        (batch = batch_of(owner)) == NULL)
        return NULL;

    targets.column_count = (size_t)PyList_Size(list);

    for (size_t i = 0; i < targets.column_count && i < batch->column_count; i++) {
        if (!PyArg_ParseTuple(PyList_GetItem(list, (Py_ssize_t)i), "O&O&O&", convert_address,
                              &columns[i].data, convert_address, &columns[i].boxes, convert_address,
                              &columns[i].positions))
            return NULL;
    }

    call_begin(&call);
    enum fore_status status = fore_batch_unload(batch, &targets, &call.error);

    return call_end(&call, status) ? Py_NewRef(Py_None) : NULL;
}

/* Raises unless batches can be sent to the GPU of that number. */
PyObject *check_gpu(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct fore_gpu_kernels kernels;
    struct call call;
    int ordinal;

    if (!PyArg_ParseTuple(arguments, "i", &ordinal))
        return NULL;

    call_begin(&call);
    enum fore_status status = fore_gpu_kernels_find(ordinal, &kernels, &call.error);

    return call_end(&call, status) ? Py_NewRef(Py_None) : NULL;
}
