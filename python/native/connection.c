/* The process's TCP connections, for the recorder. */

#include "native.h"

#include "net/connection.h"

PyObject *describe_connection(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct fore_connection connection;
    int descriptor;

    if (!PyArg_ParseTuple(arguments, "i", &descriptor))
        return NULL;
    if (!fore_connection_describe(descriptor, &connection))
        return Py_NewRef(Py_None);

    return Py_BuildValue("ssK", connection.own, connection.peer,
                         (unsigned long long)connection.acknowledged_bytes);
}

/* Both buffers are arrays of uint64_t. */
PyObject *watch_connections(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    Py_buffer descriptors;
    Py_buffer busy_ns;
    uint64_t duration_ns;

    if (!PyArg_ParseTuple(arguments, "y*O&w*", &descriptors, convert_count, &duration_ns, &busy_ns))
        return NULL;

    size_t bytes = (size_t)(descriptors.len < busy_ns.len ? descriptors.len : busy_ns.len);
    PyThreadState *thread = PyEval_SaveThread();

    fore_connections_watch(descriptors.buf, bytes / sizeof(uint64_t), duration_ns, busy_ns.buf);
    PyEval_RestoreThread(thread);

    PyBuffer_Release(&descriptors);
    PyBuffer_Release(&busy_ns);
    return Py_NewRef(Py_None);
}
