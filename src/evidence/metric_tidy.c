/* Tidies metrics. What is known of hosts and labels is kept in a second set of series, which serves
 * as a map: a fact is a series, and its value is that series' address. */

#include "evidence/metric_tidy.h"

#include <math.h>
#include <stdlib.h>

#include "evidence/metric_choice.h"
#include "format/text.h"
#include "net/address.h"

#define DISPUTED ""
#define UPDATES_MIN 4
#define UPDATE_SECONDS_MAX 125
#define FALLS_SHARE_MAX 0.25

/* The kinds of fact about a host. A label's name is a kind too, and has no comma. */
#define EXPORTER ",exporter" /* of one metric */
#define CROWDED ",crowded"
#define NAME ",name"

struct census {
    struct fore_metrics facts;
    struct fore_buffer host;
    struct fore_buffer label;
    struct fore_buffer part;
};

static const char *host_of(struct census *census, const char *address)
{
    const char *colon = strchr(address, ':');
    struct fore_view host = fore_view_of_text(address);

    /* A bare IPv6 address ends like a port. */
    if (address[0] == '[' || (colon != NULL && colon > address && colon == strrchr(address, ':')))
        host = fore_host_name(host);

    fore_buffer_clear(&census->host);
    fore_buffer_append(&census->host, host.data, host.length);
    return fore_buffer_text(&census->host);
}

/* `*value` may be NULL, to only ask. It becomes what is known: NULL, a value, or DISPUTED. */
static enum fore_status witness(struct census *census, const char *kind, const char *subject,
                                const char *metric, const char **value, struct fore_error *error)
{
    struct fore_metric_series *fact = NULL;
    enum fore_status status =
        fore_metrics_series(&census->facts, metric, subject, kind, &fact, error);

    if (status != FORE_OK)
        return status;

    if (*value != NULL && fact->address == NULL) {
        fact->address = strdup(*value);
        if (fact->address == NULL)
            return fore_fail_memory(error);
    }

    if (*value != NULL && strcmp(fact->address, *value) != 0)
        fact->address[0] = 0;

    *value = fact->address;
    return census->host.failed || census->label.failed ? fore_fail_memory(error) : FORE_OK;
}

static bool is_disputed(const char *value)
{
    return value != NULL && strcmp(value, DISPUTED) == 0;
}

static enum fore_status count_series(struct census *census, const struct fore_metric_series *series,
                                     struct fore_error *error)
{
    const char *value = series->machine;

    if (series->address != NULL)
        return witness(census, NAME, host_of(census, series->address), "", &value, error);
    if (strchr(series->machine, ':') == NULL)
        return FORE_OK;

    enum fore_status status =
        witness(census, EXPORTER, host_of(census, series->machine), series->metric, &value, error);

    if (status != FORE_OK || !is_disputed(value) || fore_metric_describes_exporter(series->metric))
        return status;

    value = CROWDED;
    return witness(census, CROWDED, host_of(census, series->machine), "", &value, error);
}

/* Takes name=value off a part and returns it. The census has its name. */
static const char *take_label(struct census *census, const char **part)
{
    size_t length = strcspn(*part, ",");
    size_t name_length = strcspn(*part, "=,");

    fore_buffer_clear(&census->label);
    fore_buffer_print(&census->label, "%.*s%c%.*s", (int)name_length, *part, 0, (int)length, *part);

    *part += length + ((*part)[length] == ',');
    return census->label.failed ? "" : fore_buffer_text(&census->label) + name_length + 1;
}

/* A label is telling for a metric if some machine has two values of it. */
static enum fore_status count_labels(struct census *census, const struct fore_metric_series *series,
                                     struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    for (const char *rest = series->part; status == FORE_OK && *rest != 0;) {
        const char *value = take_label(census, &rest);
        const char *name = fore_buffer_text(&census->label);

        status = witness(census, name, series->machine, series->metric, &value, error);
        if (status == FORE_OK && is_disputed(value))
            status = witness(census, name, "", series->metric, &value, error);
    }
    return status;
}

/* Any other label, such as a team's or a pod's, would only keep machines from their peers. */
static enum fore_status spell_part(struct census *census, const struct fore_metric_series *series,
                                   struct fore_error *error)
{
    static const char *const numberings[] = {"gpu", "index", "cpu", NULL};
    enum fore_status status = FORE_OK;

    fore_buffer_clear(&census->part);

    for (const char *rest = series->part; status == FORE_OK && *rest != 0;) {
        const char *label = take_label(census, &rest);
        const char *name = fore_buffer_text(&census->label);
        const char *telling = NULL;

        status = witness(census, name, "", series->metric, &telling, error);
        if (telling != NULL || fore_text_is_among(fore_view_of_text(name), numberings))
            fore_buffer_print(&census->part, "%s%s", census->part.length > 0 ? "," : "", label);
    }
    return census->part.failed ? fore_fail_memory(error) : status;
}

/* The name lasts until the census is next used. */
static enum fore_status name_machine(struct census *census, const char *machine, const char **name,
                                     struct fore_error *error)
{
    const char *crowded = NULL;
    const char *known = NULL;
    enum fore_status status =
        witness(census, CROWDED, host_of(census, machine), "", &crowded, error);

    if (status == FORE_OK)
        status = witness(census, NAME, host_of(census, machine), "", &known, error);

    if (crowded != NULL)
        *name = machine;
    else if (known != NULL && !is_disputed(known))
        *name = host_of(census, known);
    else
        *name = host_of(census, machine);
    return status;
}

/* The fewest readings for which a counter kept a value between two changes. 1 if it changed too
 * seldom for that to be the period of its updates. */
static size_t shortest_hold(const struct fore_reading *readings, size_t count)
{
    size_t shortest = SIZE_MAX;
    double shortest_seconds = INFINITY;
    size_t change_count = 0;

    for (size_t i = 1, changed = 0; i < count; i++) {
        if (readings[i].value == readings[i - 1].value)
            continue;

        if (change_count++ > 0 && i - changed < shortest) {
            shortest = i - changed;
            shortest_seconds = readings[i].seconds - readings[changed].seconds;
        }
        changed = i;
    }
    return change_count >= UPDATES_MIN && shortest_seconds <= UPDATE_SECONDS_MAX ? shortest : 1;
}

/* A repeat stays only where an update was due, and is not about to come. */
static void append_updates(struct fore_buffer *kept, const struct fore_reading *readings,
                           size_t count)
{
    size_t hold = shortest_hold(readings, count);

    for (size_t start = 0, end = 0; start < count; start = end) {
        for (end = start + 1; end < count && readings[end].value == readings[start].value;)
            end++;

        /* Nothing says when the first value came. */
        size_t first = start == 0 ? end % hold : start;

        for (size_t i = first; i < end; i += hold) {
            if ((i == start && start > 0) || i + hold <= end)
                fore_buffer_append(kept, &readings[i], sizeof *readings);
        }
    }
}

/* A column such as cpu_total is only named like a counter. */
static bool falls_often(const struct fore_reading *readings, size_t count)
{
    size_t fall_count = 0;

    for (size_t i = 1; i < count; i++)
        fall_count += readings[i].value < readings[i - 1].value;
    return fall_count >= UPDATES_MIN && (double)fall_count > FALLS_SHARE_MAX * (double)count;
}

static enum fore_status copy_series(struct census *census, const struct fore_metric_series *series,
                                    struct fore_metrics *tidy, struct fore_error *error)
{
    const struct fore_reading *readings = FORE_ITEMS(series->readings, struct fore_reading);
    size_t count = FORE_ITEM_COUNT(series->readings, struct fore_reading);
    struct fore_metric_series *copy = NULL;
    const char *machine = NULL;
    enum fore_status status = spell_part(census, series, error);

    if (status == FORE_OK)
        status = name_machine(census, series->machine, &machine, error);
    if (status == FORE_OK)
        status = fore_metrics_series(tidy, series->metric, machine, fore_buffer_text(&census->part),
                                     &copy, error);
    if (status != FORE_OK)
        return status;

    copy->is_counter = series->is_counter && !falls_often(readings, count);

    if (copy->is_counter)
        append_updates(&copy->readings, readings, count);
    else
        fore_buffer_append(&copy->readings, readings, series->readings.length);
    return copy->readings.failed ? fore_fail_memory(error) : FORE_OK;
}

enum fore_status fore_metrics_tidy(const struct fore_metrics *raw, struct fore_metrics *tidy,
                                   struct fore_error *error)
{
    struct census census = {0};
    enum fore_status status = FORE_OK;

    for (size_t i = 0; status == FORE_OK && i < fore_metrics_count(raw); i++) {
        status = count_series(&census, fore_metrics_at(raw, i), error);
        if (status == FORE_OK)
            status = count_labels(&census, fore_metrics_at(raw, i), error);
    }

    for (size_t i = 0; status == FORE_OK && i < fore_metrics_count(raw); i++)
        status = copy_series(&census, fore_metrics_at(raw, i), tidy, error);

    fore_metrics_settle(tidy);
    fore_metrics_fini(&census.facts);
    fore_buffer_fini(&census.host);
    fore_buffer_fini(&census.label);
    fore_buffer_fini(&census.part);
    return status;
}
