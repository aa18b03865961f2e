/* What the files of the Python binding share. It converts arguments and results, and holds no
 * logic; the package's Python code checks types before it calls in. */

#ifndef FOREFEED_NATIVE_H
#define FOREFEED_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <forefeed/forefeed.h>

#include "base/counters.h"
#include "base/region.h"
#include "base/texts.h"

/* One call into the library, made without the GIL. Signal handlers run while it waits, and its
 * warnings become Python's. */
struct call {
    struct fore_observer observer;
    const struct fore_observer *outer;
    PyThreadState *thread;
    bool raised;
    struct fore_error error;
};

void call_begin(struct call *call);

/* False, with an exception set, if the call failed or Python raised during it. */
bool call_end(struct call *call, enum fore_status status);

/* Sets the exception for a status, and returns NULL. */
PyObject *raise_error(enum fore_status status, const char *message);

/* Names and messages may hold any bytes that a file system allows. */
PyObject *text_from_view(struct fore_view view);
PyObject *list_of_texts(const char *const *texts, size_t count);

/* Converters for "O&". The first copies a list of bytes into a struct fore_texts. */
int convert_texts(PyObject *list, void *texts);
int convert_count(PyObject *number, void *count);
int convert_address(PyObject *number, void *address);

/* Takes None for NULL, or bytes, which it borrows. */
int convert_optional_text(PyObject *bytes, void *text);

/* Copies a sequence of `length` numbers into a region. NULL with an exception set. */
const uint64_t *copy_counts(PyObject *sequence, size_t length, struct fore_region *region);

/* All counters, by name. */
PyObject *dict_of_counters(const struct fore_counters *counters);

/* Frees an instance of one of our types, once its members are finished. */
void free_instance(PyObject *instance);

struct dataset_object {
    PyObject base;
    struct fore_dataset *dataset;
};

extern PyType_Spec array_spec;
extern PyType_Spec window_spec;
extern PyType_Spec dataset_spec;
extern PyType_Spec packer_spec;
extern PyType_Spec loader_spec;
extern PyType_Spec buffer_spec;
extern PyType_Spec series_spec;
extern PyType_Spec snapshot_spec;
extern PyType_Spec stored_spec;
extern PyType_Spec herald_spec;
extern PyType_Spec watcher_spec;

extern PyTypeObject *array_type;
extern PyTypeObject *dataset_type;
extern PyTypeObject *buffer_type;
extern PyTypeObject *series_type;
extern PyTypeObject *snapshot_type;
extern PyTypeObject *stored_type;

struct fore_series *series_of(PyObject *self);
struct fore_snapshot *snapshot_of(PyObject *instance);

/* Takes the checkpoint over. NULL gives None. */
struct fore_checkpoint;
PyObject *stored_to_python(struct fore_checkpoint *checkpoint);

struct fore_checkpoint *checkpoint_of(PyObject *instance);

/* (valid, keys, columns, sources, seeds, owner, skips), where each column is (data or None, and
 * then offsets, boxes, positions or None). Takes the batch over. */
PyObject *batch_to_python(struct fore_batch *batch);
struct fore_batch *batch_of(PyObject *owner);

/* All zeros is an empty list. */
struct field_list {
    struct fore_field *fields;
    struct field_options *options;
    size_t count;
};

/* A converter into a struct field_list, which borrows the names from the Python list. */
int convert_fields(PyObject *list, void *result);
void field_list_fini(struct field_list *list);

/* Converters. The first takes None for what is not urgent, or (priority, severity, model bytes).
 * The second takes JSON, and its struct fore_schedule is to be finished even after a failure. */
int convert_urgency(PyObject *tuple, void *result);
int convert_schedule(PyObject *text, void *result);

/* Functions of the module. */
PyObject *await_hint(PyObject *module, PyObject *capsule);
PyObject *cancel_hint(PyObject *module, PyObject *capsule);
PyObject *check_field(PyObject *module, PyObject *description);
PyObject *check_gpu(PyObject *module, PyObject *arguments);
PyObject *check_schedule(PyObject *module, PyObject *text);
PyObject *create_array(PyObject *module, PyObject *arguments);
PyObject *describe_connection(PyObject *module, PyObject *arguments);
PyObject *describe_hint(PyObject *module, PyObject *capsule);
PyObject *hash_ranges(PyObject *module, PyObject *arguments);
PyObject *open_hint(PyObject *module, PyObject *arguments);
PyObject *open_safetensors(PyObject *module, PyObject *arguments);
PyObject *open_tokens(PyObject *module, PyObject *arguments);
PyObject *parse_site(PyObject *module, PyObject *arguments);
PyObject *unload_batch(PyObject *module, PyObject *arguments);
PyObject *visit_series(PyObject *module, PyObject *arguments);
PyObject *watch_connections(PyObject *module, PyObject *arguments);

#endif
