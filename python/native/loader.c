/* forefeed._native.Loader. The state and the counters may be read at any time, even by a signal
 * handler while a batch is awaited; calls that move the loader take turns. */

#include "native.h"

#include <stdlib.h>

#include "base/fork.h"
#include "format/index.h"

struct loader_object {
    PyObject base;
    struct fore_loader *loader;
    struct fore_loader_info info; /* a copy that changes only under the GIL */
    size_t field_count;

    bool busy;
    uint64_t busy_generation;
};

/* What a loader is opened with. Without a number of samples, it reads the one dataset by itself. */
struct opening {
    struct fore_loader_options options;
    struct field_list fields;
    struct fore_mix mix;
    struct fore_dataset **datasets;
    double *weights;
};

/* Takes a list of (dataset, weight). */
static int convert_sources(PyObject *list, void *result)
{
    struct opening *opening = result;
    Py_ssize_t count = PyList_Size(list);

    if (count < 0)
        return 0;

    opening->datasets = calloc((size_t)count + 1, sizeof(void *));
    opening->weights = calloc((size_t)count + 1, sizeof *opening->weights);
    opening->mix = (struct fore_mix){sizeof opening->mix, opening->datasets, opening->weights,
                                     (size_t)count, 0};

    if (opening->datasets == NULL || opening->weights == NULL) {
        PyErr_NoMemory();
        return 0;
    }

    for (Py_ssize_t i = 0; i < count; i++) {
        struct dataset_object *source;

        if (!PyArg_ParseTuple(PyList_GetItem(list, i), "O!d", dataset_type, &source,
                              &opening->weights[i]))
            return 0;
        opening->datasets[i] = source->dataset;
    }
    return 1;
}

static bool parse_options(PyObject *arguments, PyObject *keywords, struct opening *opening)
{
    static char *names[] = {
        "sources", "mixed_samples", "batch_size", "fields",     "shuffle",
        "seed",    "window",        "lanes",      "rank",       "world_size",
        "epochs",  "drop_last",     "balance",    "skip",       "skip_limit",
        "threads", "memory",        "cache_dir",  "cache_size", "no_cache_folder",
        "nodes",   "offload",       "prefetch",   "route",      "gpu",
        NULL};
    struct fore_loader_options *options = &opening->options;
    int shuffle;
    int drop_last;
    int balance;
    int skip;
    int no_cache_folder;
    int offload;
    int route;
    Py_ssize_t ignored;

    if (!PyArg_ParseTupleAndKeywords(
            arguments, keywords, "O&O&O&O&iO&O&O&O&O&O&pppdO&O&z#O&pziO&ii", names, convert_sources,
            opening, convert_count, &opening->mix.samples, convert_count, &options->batch_size,
            convert_fields, &opening->fields, &shuffle, convert_count, &options->seed,
            convert_count, &options->shuffle_window_bytes, convert_count, &options->lanes,
            convert_count, &options->rank, convert_count, &options->world_size, convert_count,
            &options->epochs, &drop_last, &balance, &skip, &options->skip_limit, convert_count,
            &options->threads, convert_count, &options->memory_bytes, &options->cache_dir, &ignored,
            convert_count, &options->cache_bytes, &no_cache_folder, &options->nodes, &offload,
            convert_count, &options->prefetch, &route, &options->gpu))
        return false;

    options->fields = opening->fields.fields;
    options->field_count = opening->fields.count;
    options->shuffle = (enum fore_shuffle)shuffle;
    options->drop_last = drop_last != 0;
    options->balance = balance != 0;
    options->skip_bad_samples = skip != 0;
    options->no_cache_folder = no_cache_folder != 0;
    options->offload = (enum fore_offload)offload;
    options->route = (enum fore_route)route;
    return true;
}

static enum fore_status open_loader(const struct opening *opening, struct fore_loader **loader,
                                    struct fore_error *error)
{
    if (opening->mix.samples == 0 && opening->mix.count == 1)
        return fore_loader_open(opening->datasets[0], &opening->options, loader, error);

    return fore_loader_open_mix(&opening->mix, &opening->options, loader, error);
}

static PyObject *loader_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    struct opening opening = {.options = {.size = sizeof opening.options}};
    struct loader_object *self = NULL;

    if (parse_options(arguments, keywords, &opening))
        self = (struct loader_object *)PyType_GenericAlloc(type, 0);

    if (self != NULL) {
        struct call call;

        self->field_count = opening.fields.count;
        call_begin(&call);

        if (call_end(&call, open_loader(&opening, &self->loader, &call.error)))
            self->info = *fore_loader_describe(self->loader);
        else
            Py_CLEAR(self);
    }

    field_list_fini(&opening.fields);
    free(opening.datasets);
    free(opening.weights);
    return (PyObject *)self;
}

static void loader_free(PyObject *self)
{
    const struct fore_observer *observer = fore_observer_set(NULL);
    PyThreadState *thread = PyEval_SaveThread();

    fore_loader_close(((struct loader_object *)self)->loader);

    PyEval_RestoreThread(thread);
    fore_observer_set(observer);
    free_instance(self);
}

static bool is_busy(const struct loader_object *self)
{
    return self->busy && self->busy_generation == fore_fork_generation();
}

static bool begin_moving(struct loader_object *self, struct call *call)
{
    if (is_busy(self)) {
        raise_error(FORE_INVALID, "the loader is in use by another thread");
        return false;
    }

    self->busy = true;
    self->busy_generation = fore_fork_generation();
    call_begin(call);
    return true;
}

static bool end_moving(struct loader_object *self, struct call *call, enum fore_status status)
{
    bool succeeded = call_end(call, status);

    self->info = *fore_loader_describe(self->loader);
    self->busy = false;
    return succeeded;
}

static PyObject *present_place(const struct loader_object *self)
{
    return Py_BuildValue("KK", (unsigned long long)self->info.epoch,
                         (unsigned long long)self->info.position);
}

/* Takes (epoch, position). Gives the batch that lies there, and the place after it. */
static PyObject *loader_read(PyObject *object, PyObject *place)
{
    struct loader_object *self = (struct loader_object *)object;
    struct fore_batch *batch = NULL;
    struct call call;
    uint64_t epoch;
    uint64_t position;

    if (!PyArg_ParseTuple(place, "O&O&", convert_count, &epoch, convert_count, &position) ||
        !begin_moving(self, &call))
        return NULL;

    enum fore_status status = fore_loader_seek(self->loader, epoch, position, &call.error);

    if (status == FORE_OK)
        status = fore_loader_next(self->loader, &batch, &call.error);
    if (end_moving(self, &call, status))
        return Py_BuildValue("NN", batch_to_python(batch), present_place(self));

    fore_batch_free(batch);
    return NULL;
}

static PyObject *loader_start_epoch(PyObject *object, PyObject *argument)
{
    struct loader_object *self = (struct loader_object *)object;
    struct call call;
    uint64_t epoch;

    if (!convert_count(argument, &epoch) || !begin_moving(self, &call))
        return NULL;

    enum fore_status status = fore_loader_seek(self->loader, epoch, 0, &call.error);

    return end_moving(self, &call, status) ? present_place(self) : NULL;
}

/* Takes (epoch, position). Whether reading there would give a batch at once. */
static PyObject *loader_is_ready(PyObject *object, PyObject *place)
{
    struct loader_object *self = (struct loader_object *)object;
    uint64_t epoch;
    uint64_t position;

    if (!PyArg_ParseTuple(place, "O&O&", convert_count, &epoch, convert_count, &position))
        return NULL;

    return PyBool_FromLong(!is_busy(self) && epoch == self->info.epoch &&
                           position == self->info.position && fore_loader_is_ready(self->loader));
}

static PyObject *loader_restore(PyObject *object, PyObject *arguments)
{
    struct loader_object *self = (struct loader_object *)object;
    const char *state;
    struct call call;
    int allow_change;

    if (!PyArg_ParseTuple(arguments, "sp", &state, &allow_change) || !begin_moving(self, &call))
        return NULL;

    enum fore_status status = allow_change
                                  ? fore_loader_restore_changed(self->loader, state, &call.error)
                                  : fore_loader_restore(self->loader, state, &call.error);

    return end_moving(self, &call, status) ? present_place(self) : NULL;
}

/* Gives the models of all the fields, as they lie in memory. */
static PyObject *loader_fit_costs(PyObject *object, PyObject *argument)
{
    struct loader_object *self = (struct loader_object *)object;
    struct fore_cost_model models[FORE_FIELDS_MAX];
    struct call call;
    uint64_t count;

    if (!convert_count(argument, &count) || !begin_moving(self, &call))
        return NULL;
    if (!end_moving(self, &call, fore_loader_fit_costs(self->loader, count, models, &call.error)))
        return NULL;

    return PyBytes_FromStringAndSize((const char *)models,
                                     (Py_ssize_t)(self->field_count * sizeof *models));
}

/* False if another thread is in the loader, which is then left running. */
static PyObject *loader_rest(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    struct loader_object *self = (struct loader_object *)object;
    struct call call;

    if (is_busy(self) || !begin_moving(self, &call))
        Py_RETURN_FALSE;

    fore_loader_rest(self->loader);
    return end_moving(self, &call, FORE_OK) ? Py_NewRef(Py_True) : NULL;
}

static PyObject *loader_save(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    char *state = fore_loader_save(((struct loader_object *)self)->loader);
    PyObject *text = state != NULL ? PyUnicode_FromString(state) : PyErr_NoMemory();

    free(state);
    return text;
}

static PyObject *loader_describe(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    const struct fore_loader_info *info = &((struct loader_object *)self)->info;

    return Py_BuildValue("{sKsKsKsK}", "rank", (unsigned long long)info->rank, "world_size",
                         (unsigned long long)info->world_size, "threads",
                         (unsigned long long)info->threads, "steps",
                         (unsigned long long)info->steps_per_epoch);
}

static PyObject *loader_counters(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    const struct fore_loader *loader = ((struct loader_object *)self)->loader;
    PyObject *counters = PyDict_New();
    const char *name;
    double value;

    for (size_t i = 0; counters != NULL && (name = fore_loader_counter(loader, i, &value)); i++) {
        PyObject *number = PyFloat_FromDouble(value);

        if (number == NULL || PyDict_SetItemString(counters, name, number) != 0)
            Py_CLEAR(counters);
        Py_XDECREF(number);
    }
    return counters;
}

static PyMethodDef methods[] = {
    {"read", loader_read, METH_VARARGS, NULL},
    {"start_epoch", loader_start_epoch, METH_O, NULL},
    {"is_ready", loader_is_ready, METH_VARARGS, NULL},
    {"restore", loader_restore, METH_VARARGS, NULL},
    {"fit_costs", loader_fit_costs, METH_O, NULL},
    {"rest", loader_rest, METH_NOARGS, NULL},
    {"save", loader_save, METH_NOARGS, NULL},
    {"describe", loader_describe, METH_NOARGS, NULL},
    {"counters", loader_counters, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, loader_new},
    {Py_tp_dealloc, loader_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec loader_spec = {
    .name = "forefeed._native.Loader",
    .basicsize = sizeof(struct loader_object),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = slots,
};
