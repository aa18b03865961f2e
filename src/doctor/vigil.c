/* A finding is known by its machine. It keeps the metric with which it began, so that its series
 * stays the same while it lasts. */

#include "doctor/vigil.h"

#include "doctor/report.h"
#include "format/label_set.h"

/* So that a machine on the edge does not begin and end by turns. */
#define ABSENCES_TO_END 3

struct open_case {
    json_t *finding;
    double began_seconds;
    unsigned absence_count;
};

static size_t case_count(const struct fore_vigil *vigil)
{
    return FORE_ITEM_COUNT(vigil->cases, struct open_case);
}

static struct open_case *case_at(const struct fore_vigil *vigil, size_t place)
{
    return &FORE_ITEMS(vigil->cases, struct open_case)[place];
}

void fore_vigil_fini(struct fore_vigil *vigil)
{
    for (size_t i = 0; i < case_count(vigil); i++)
        json_decref(case_at(vigil, i)->finding);
    fore_buffer_fini(&vigil->cases);
}

json_t *fore_vigil_event(const char *name, double seconds)
{
    return json_pack("{si ss sI}", "version", FORE_VIGIL_VERSION, "event", name, "time",
                     (json_int_t)seconds);
}

/* Takes the members. Each of these gives false if memory runs out. */
static bool add_event(json_t *events, const char *name, double seconds, json_t *members)
{
    json_t *event = fore_vigil_event(name, seconds);
    bool is_filled = json_object_update_new(event, members) == 0;

    return json_array_append_new(events, event) == 0 && is_filled;
}

static bool take_finding(struct fore_vigil *vigil, json_t *finding, json_t *events)
{
    for (size_t i = 0; i < case_count(vigil); i++) {
        if (json_equal(json_object_get(case_at(vigil, i)->finding, "machines"),
                       json_object_get(finding, "machines"))) {
            case_at(vigil, i)->absence_count = 0;
            return true;
        }
    }

    struct open_case *added = fore_buffer_extend(&vigil->cases, sizeof *added);

    if (added == NULL)
        return false;

    *added = (struct open_case){json_incref(finding), vigil->seconds, 0};
    vigil->begun_count++;
    return add_event(events, "began", vigil->seconds, json_incref(finding));
}

static bool end_absent(struct fore_vigil *vigil, json_t *events)
{
    bool is_told = true;
    size_t kept = 0;

    for (size_t i = 0; i < case_count(vigil); i++) {
        struct open_case open = *case_at(vigil, i);

        if (open.absence_count < ABSENCES_TO_END) {
            *case_at(vigil, kept++) = open;
            continue;
        }

        is_told &=
            add_event(events, "ended", vigil->seconds,
                      json_pack("{sO sO sO sI}", "kind", json_object_get(open.finding, "kind"),
                                "machines", json_object_get(open.finding, "machines"), "metric",
                                json_object_get(open.finding, "metric"), "began",
                                (json_int_t)open.began_seconds));
        json_decref(open.finding);
    }

    vigil->cases.length = kept * sizeof(struct open_case);
    return is_told;
}

static bool take_state(struct fore_vigil *vigil, const struct fore_diagnosis *diagnosis,
                       size_t failing_source_count, json_t *caveats, json_t *events)
{
    bool is_new = vigil->round_count++ == 0 || vigil->machine_count != diagnosis->machine_count ||
                  vigil->is_judging != diagnosis->are_machines_judged ||
                  vigil->failing_source_count != failing_source_count;

    vigil->machine_count = diagnosis->machine_count;
    vigil->is_judging = diagnosis->are_machines_judged;
    vigil->failing_source_count = failing_source_count;

    return !is_new ||
           add_event(events, "state", vigil->seconds,
                     json_pack("{sb sI sI sO}", "judged", vigil->is_judging, "machine_count",
                               (json_int_t)vigil->machine_count, "failing_sources",
                               (json_int_t)failing_source_count, "caveats", caveats));
}

enum fore_status fore_vigil_update(struct fore_vigil *vigil, const struct fore_diagnosis *diagnosis,
                                   size_t failing_source_count, double seconds, json_t *events,
                                   struct fore_error *error)
{
    json_t *report = fore_diagnosis_json(diagnosis);
    json_t *findings = json_object_get(report, "findings");

    if (report == NULL)
        return fore_fail_memory(error);

    vigil->seconds = seconds;

    bool is_told = take_state(vigil, diagnosis, failing_source_count,
                              json_object_get(report, "caveats"), events);

    for (size_t i = 0; i < case_count(vigil); i++)
        case_at(vigil, i)->absence_count += vigil->is_judging;

    for (size_t i = 0; i < json_array_size(findings); i++)
        is_told &= take_finding(vigil, json_array_get(findings, i), events);

    is_told &= end_absent(vigil, events);
    json_decref(report);
    return is_told ? FORE_OK : fore_fail_memory(error);
}

static void declare(struct fore_buffer *text, const char *name, const char *type, const char *help)
{
    fore_buffer_print(text, "# HELP forefeed_doctor_%s %s\n# TYPE forefeed_doctor_%s %s\n", name,
                      help, name, type);
}

static void write_number(struct fore_buffer *text, const char *name, const char *type, double value,
                         const char *help)
{
    declare(text, name, type, help);
    fore_buffer_print(text, "forefeed_doctor_%s %.0f\n", name, value);
}

static const char *text_of(const json_t *string)
{
    return json_is_string(string) ? json_string_value(string) : "";
}

void fore_vigil_write_metrics(const struct fore_vigil *vigil, struct fore_buffer *text)
{
    declare(text, "finding", "gauge", "1 while a machine stands apart from its peers.");

    for (size_t i = 0; i < case_count(vigil); i++) {
        const json_t *finding = case_at(vigil, i)->finding;

        fore_buffer_print(text, "forefeed_doctor_finding{");
        fore_label_write(text, "machine",
                         text_of(json_array_get(json_object_get(finding, "machines"), 0)));
        fore_buffer_print(text, ",");
        fore_label_write(text, "metric", text_of(json_object_get(finding, "metric")));
        fore_buffer_print(text, "} 1\n");
    }

    write_number(text, "findings_total", "counter", (double)vigil->begun_count,
                 "Findings that have begun.");
    write_number(text, "machines", "gauge", (double)vigil->machine_count,
                 "Machines that have readings.");
    write_number(text, "judging", "gauge", vigil->is_judging,
                 "1 while there are enough readings to compare machines, and otherwise 0.");
    write_number(text, "failing_sources", "gauge", (double)vigil->failing_source_count,
                 "Sources that could not be read in the last round.");
    write_number(text, "rounds_total", "counter", (double)vigil->round_count,
                 "Rounds of reading and examining.");
}
