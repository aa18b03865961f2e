/* Sites' addresses, schedules and urgencies, and an evaluator's visit. */

#include "native.h"

#include "sites/contact.h"
#include "sites/visitor.h"

int convert_urgency(PyObject *tuple, void *result)
{
    struct fore_urgency *urgency = result;

    *urgency = (struct fore_urgency){tuple != Py_None, .priority = FORE_JOB_PRIORITY_DEFAULT};

    return tuple == Py_None ||
           PyArg_Parse(tuple, "(O&dO&)", convert_count, &urgency->priority, &urgency->severity,
                       convert_count, &urgency->model_bytes);
}

/* The parser insists on steps, so one that has none borrows some for its check. */
int convert_schedule(PyObject *text, void *result)
{
    struct fore_schedule *schedule = result;
    const char *utf8 = PyUnicode_AsUTF8AndSize(text, NULL);
    struct fore_error error;

    if (utf8 == NULL)
        return 0;

    json_t *object = json_loads(utf8, 0, NULL);
    bool has_steps =
        json_object_get(object, "every") != NULL || json_object_get(object, "steps") != NULL;

    if (!has_steps)
        json_object_set_new(object, "every", json_integer(1));

    enum fore_status status = fore_schedule_parse(object, schedule, &error);

    schedule->cadence.every = has_steps ? schedule->cadence.every : 0;
    json_decref(object);
    return status == FORE_OK || raise_error(status, error.message) != NULL;
}

PyObject *check_schedule(PyObject *Py_UNUSED(module), PyObject *text)
{
    struct fore_schedule schedule = {0};
    bool is_sound = convert_schedule(text, &schedule);

    fore_schedule_fini(&schedule);
    return is_sound ? Py_NewRef(Py_None) : NULL;
}

/* Returns the address in normal form, and whether it is a node's. */
PyObject *parse_site(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    static const struct fore_settings none;
    struct fore_contact *contact;
    struct fore_error error;
    const char *text;

    if (!PyArg_ParseTuple(arguments, "y", &text))
        return NULL;

    enum fore_status status = fore_contact_open(&none, text, &contact, &error);

    if (status != FORE_OK)
        return raise_error(status, error.message);

    PyObject *result =
        Py_BuildValue("yN", contact->address, PyBool_FromLong(contact->node != NULL));

    fore_contact_close(contact);
    return result;
}

/* Returns the checkpoint or None, and the seconds that it waited for a copy. */
PyObject *visit_series(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct fore_visit_spec spec = {0};
    struct fore_texts keys = {0};
    struct fore_checkpoint *checkpoint = NULL;
    PyObject *result = NULL;
    PyObject *series;
    uint64_t waited_ns = 0;
    int leaseless;
    struct call call;

    if (PyArg_ParseTuple(arguments, "O!O&pO&O&O&", series_type, &series, convert_count, &spec.step,
                         &leaseless, convert_optional_text, &spec.site, convert_texts, &keys,
                         convert_urgency, &spec.urgency)) {
        spec.keys = fore_texts_items(&keys);
        spec.key_count = keys.count;
        series_of(series)->leaseless = leaseless != 0;

        call_begin(&call);
        if (call_end(&call, fore_series_visit(series_of(series), &spec, &checkpoint, &waited_ns,
                                              &call.error)))
            result = Py_BuildValue("Nd", stored_to_python(checkpoint), fore_seconds(waited_ns));
        else
            fore_checkpoint_close(checkpoint);
    }

    fore_texts_fini(&keys);
    return result;
}
