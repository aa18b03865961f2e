/* forefeed._native.Series. The package makes one call on it at a time, except for `open`, `read`,
 * `interrupt` and `counters`. Calls that it makes in the background never take the GIL in between.
 */

#include "native.h"

#include <pthread.h>
#include <sched.h>

#include "base/fork.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/recovery.h"
#include "checkpoint/save.h"
#include "store/blocking.h"
#include "store/url.h"

struct series_object {
    PyObject base;
    struct fore_series *series;
    struct fore_recovery *recovery;
    uint64_t generation;

    atomic_bool interrupted;
    struct fore_texts warnings;
};

struct fore_series *series_of(PyObject *self)
{
    return ((struct series_object *)self)->series;
}

static bool is_interrupted(void *self)
{
    return ((struct series_object *)self)->interrupted;
}

static void keep_warning(void *self, const char *message)
{
    struct fore_error ignored;

    if (fore_texts_add(&((struct series_object *)self)->warnings, message, &ignored) != FORE_OK)
        fore_texts_fini(&((struct series_object *)self)->warnings);
}

static void call_begin_in_background(struct call *call, PyObject *self)
{
    call_begin(call);
    call->observer =
        (struct fore_observer){sizeof call->observer, self, is_interrupted, keep_warning, NULL};

    if (sched_getscheduler(0) == SCHED_OTHER)
        pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
}

static PyObject *series_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    struct fore_series_options options = {0};
    int buffered = 1;
    struct call call;

    if (!PyArg_ParseTuple(arguments, "yO&KKK|pz", &options.url, convert_optional_text,
                          &options.buffer_dir, &options.retention.keep,
                          &options.retention.keep_every, &options.grace_ns, &buffered,
                          &options.nodes))
        return NULL;

    struct series_object *self = (struct series_object *)PyType_GenericAlloc(type, 0);
    if (self == NULL)
        return NULL;

    options.buffered = buffered != 0;
    self->generation = fore_fork_generation();

    call_begin(&call);
    if (!call_end(&call, fore_series_open(&options, &self->series, &call.error)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void series_free(PyObject *instance)
{
    struct series_object *self = (struct series_object *)instance;

    if (self->generation == fore_fork_generation()) {
        fore_recovery_close(self->recovery);
        fore_series_close(self->series);
        fore_texts_fini(&self->warnings);
    }
    free_instance(instance);
}

/* Returns the URL for messages, and the outbox. */
static PyObject *series_describe(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    struct fore_url_text url = fore_url_show(series_of(self)->url);

    return Py_BuildValue("Ny", text_from_view(fore_view_of_text(url.text)),
                         series_of(self)->outbox);
}

static PyObject *series_issue_ticket(PyObject *self, PyObject *arguments)
{
    struct fore_ticket ticket = {0};
    unsigned long long step;
    int rewind;
    struct call call;

    if (!PyArg_ParseTuple(arguments, "Kp", &step, &rewind))
        return NULL;

    call_begin(&call);
    if (!call_end(&call,
                  fore_series_issue_ticket(series_of(self), step, rewind, &ticket, &call.error)))
        return NULL;

    return Py_BuildValue("KKKNN", step, (unsigned long long)ticket.id.started_ns,
                         (unsigned long long)ticket.base, PyBool_FromLong(rewind),
                         PyBool_FromLong(ticket.announces));
}

static PyObject *end_opening(struct call *call, enum fore_status status,
                             struct fore_checkpoint *checkpoint)
{
    if (call_end(call, status))
        return stored_to_python(checkpoint);

    fore_checkpoint_close(checkpoint);
    return NULL;
}

static PyObject *series_find(PyObject *self, PyObject *arguments)
{
    struct fore_checkpoint *checkpoint;
    unsigned long long step;
    int leaseless = 0;
    struct call call;

    if (!PyArg_ParseTuple(arguments, "K|p", &step, &leaseless))
        return NULL;

    call_begin(&call);
    series_of(self)->leaseless = leaseless != 0;

    enum fore_status status = fore_series_find(series_of(self), step, &checkpoint, &call.error);

    return end_opening(&call, status, checkpoint);
}

static PyObject *series_lease_for_all(PyObject *self, PyObject *arguments)
{
    PyObject *stored;
    struct call call;

    if (!PyArg_ParseTuple(arguments, "O!", stored_type, &stored))
        return NULL;

    call_begin(&call);
    enum fore_status status =
        fore_series_lease_for_all(series_of(self), checkpoint_of(stored), &call.error);

    return call_end(&call, status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *series_open(PyObject *self, PyObject *arguments)
{
    struct fore_checkpoint_spec spec = {.settings = &series_of(self)->settings,
                                        .outbox = series_of(self)->outbox};
    struct fore_checkpoint *checkpoint;
    Py_ssize_t length;
    struct call call;

    if (!PyArg_ParseTuple(arguments, "yy#", &spec.folder, &spec.manifest.data, &length))
        return NULL;

    spec.manifest.length = (size_t)length;

    call_begin(&call);
    enum fore_status status = fore_checkpoint_open(&spec, &checkpoint, &call.error);

    return end_opening(&call, status, checkpoint);
}

static PyObject *series_advise(PyObject *self, PyObject *arguments)
{
    const char *damaged = NULL;
    struct call call = {0};

    if (!PyArg_ParseTuple(arguments, "O&", convert_optional_text, &damaged))
        return NULL;

    call_begin(&call);
    fore_series_advise(series_of(self), damaged, &call.error);

    return call_end(&call, FORE_OK) ? text_from_view(fore_view_of_text(call.error.message)) : NULL;
}

static PyObject *series_save(PyObject *self, PyObject *arguments)
{
    struct fore_save_spec spec = {0};
    struct fore_ticket *ticket = &spec.share.ticket;
    PyObject *snapshot;
    int rewind;
    int announces;
    int in_turn = 0;
    struct call call;

    if (!PyArg_ParseTuple(arguments, "O!(KKKpp)KKzz|p", snapshot_type, &snapshot, &ticket->id.step,
                          &ticket->id.started_ns, &ticket->base, &rewind, &announces,
                          &spec.share.rank, &spec.share.world_size, &spec.notes, &spec.rank_notes,
                          &in_turn))
        return NULL;

    ticket->rewind = rewind != 0;
    ticket->announces = announces != 0;
    spec.in_turn = in_turn != 0;
    spec.snapshot = snapshot_of(snapshot);

    call_begin_in_background(&call, self);
    return call_end(&call, fore_series_save(series_of(self), &spec, &call.error))
               ? Py_NewRef(Py_None)
               : NULL;
}

/* Returns None, or the step, folder and manifest of the save that it has taken over. */
static PyObject *series_adopt(PyObject *instance, PyObject *Py_UNUSED(nothing))
{
    struct series_object *self = (struct series_object *)instance;
    struct call call;

    call_begin_in_background(&call, instance);
    if (!call_end(&call, fore_recovery_open(self->series, &self->recovery, &call.error)))
        return NULL;
    if (self->recovery == NULL)
        Py_RETURN_NONE;

    struct fore_save_id id = fore_recovery_id(self->recovery);
    struct fore_view manifest = fore_recovery_manifest(self->recovery);
    char *folder = fore_series_folder(self->series, id);
    PyObject *result = folder != NULL ? Py_BuildValue("Kyy#", (unsigned long long)id.step, folder,
                                                      manifest.data, (Py_ssize_t)manifest.length)
                                      : PyErr_NoMemory();

    free(folder);
    return result;
}

static PyObject *series_finish_adopted(PyObject *instance, PyObject *Py_UNUSED(nothing))
{
    struct series_object *self = (struct series_object *)instance;
    struct call call;

    call_begin_in_background(&call, instance);
    enum fore_status status =
        self->recovery != NULL ? fore_recovery_finish(self->recovery, &call.error) : FORE_OK;

    fore_recovery_close(self->recovery);
    self->recovery = NULL;
    return call_end(&call, status) ? Py_NewRef(Py_None) : NULL;
}

/* Takes a name under the URL, an offset and a length; a length below 0 gets the whole object. */
static PyObject *series_read(PyObject *self, PyObject *arguments)
{
    struct fore_buffer content = {0};
    struct iovec part;
    struct fore_request request = {
        .result = &content, .limit_bytes = FORE_GIB, .parts = &part, .part_count = 1};
    const char *name;
    Py_ssize_t length;
    struct call call;

    if (!PyArg_ParseTuple(arguments, "sKn", &name, &request.offset, &length))
        return NULL;
    if (!fore_name_stays_inside(name))
        return raise_error(FORE_CORRUPT, "it names a file outside its folder");

    char *url = fore_url_join(series_of(self)->url, name);

    request.url = url;
    request.operation = length < 0 ? FORE_GET : FORE_READ;
    part.iov_len = length < 0 ? 0 : (size_t)length;
    part.iov_base = fore_buffer_extend(&content, part.iov_len);

    call_begin(&call);
    enum fore_status status =
        url != NULL && !content.failed
            ? fore_store_run(series_of(self)->stores, &request, 1, NULL, &call.error)
            : fore_fail_memory(&call.error);

    PyObject *bytes =
        call_end(&call, status)
            ? PyBytes_FromStringAndSize(fore_buffer_text(&content), (Py_ssize_t)content.length)
            : NULL;

    fore_buffer_fini(&content);
    free(url);
    return bytes;
}

static PyObject *series_announce_files(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    series_of(self)->announces = true;
    Py_RETURN_NONE;
}

static PyObject *series_interrupt(PyObject *self, PyObject *wanted)
{
    ((struct series_object *)self)->interrupted = wanted == Py_True;
    Py_RETURN_NONE;
}

static PyObject *series_take_warnings(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    struct fore_texts *warnings = &((struct series_object *)self)->warnings;
    PyObject *list = list_of_texts(fore_texts_items(warnings), warnings->count);

    fore_texts_fini(warnings);
    return list;
}

static PyObject *series_counters(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return dict_of_counters(&series_of(self)->counters);
}

static PyMethodDef methods[] = {
    {"describe", series_describe, METH_NOARGS, NULL},
    {"issue_ticket", series_issue_ticket, METH_VARARGS, NULL},
    {"lease_for_all", series_lease_for_all, METH_VARARGS, NULL},
    {"find", series_find, METH_VARARGS, NULL},
    {"open", series_open, METH_VARARGS, NULL},
    {"advise", series_advise, METH_VARARGS, NULL},
    {"save", series_save, METH_VARARGS, NULL},
    {"adopt", series_adopt, METH_NOARGS, NULL},
    {"finish_adopted", series_finish_adopted, METH_NOARGS, NULL},
    {"read", series_read, METH_VARARGS, NULL},
    {"announce_files", series_announce_files, METH_NOARGS, NULL},
    {"interrupt", series_interrupt, METH_O, NULL},
    {"take_warnings", series_take_warnings, METH_NOARGS, NULL},
    {"counters", series_counters, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, series_new},
    {Py_tp_dealloc, series_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec series_spec = {
    .name = "forefeed._native.Series",
    .basicsize = sizeof(struct series_object),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = slots,
};
