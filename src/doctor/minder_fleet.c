/* Like is compared with like: GPU 3 with the other machines' GPU 3, and eth0 with their eth0. Work
 * moves freely between cores, so those are averaged. */

#include "doctor/minder_fleet.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "doctor/minder_meaning.h"
#include "model/robust.h"

#define PARTS_MAX 32
#define INTERVALS_SAMPLED 255
#define INTERVAL_MIN_SECONDS 1e-3

/* Records that begin and end this many intervals apart owe that to the scrapes' phases. */
#define PHASE_INTERVALS 2

/* The interval is NaN if there are fewer than two usable readings. */
static struct fore_fleet_series measure(const struct fore_metric_series *source)
{
    const struct fore_reading *readings = FORE_ITEMS(source->readings, struct fore_reading);
    size_t count = FORE_ITEM_COUNT(source->readings, struct fore_reading);
    size_t stride = count / INTERVALS_SAMPLED + 1;
    struct fore_fleet_series series = {.source = source};
    double intervals[INTERVALS_SAMPLED];
    size_t sampled = 0;
    size_t usable = 0;

    for (size_t i = 0; i < count; i++) {
        if (!fore_reading_is_usable(&readings[i]))
            continue;

        if (usable == 0)
            series.first_seconds = readings[i].seconds;
        else if ((usable - 1) % stride == 0)
            intervals[sampled++] =
                fmax(readings[i].seconds - series.last_seconds, INTERVAL_MIN_SECONDS);

        series.last_seconds = readings[i].seconds;
        usable++;
    }

    series.interval_seconds = fore_median(intervals, sampled);
    return series;
}

static int compare_machines(const void *first, const void *second)
{
    const struct fore_metric_series *a = ((const struct fore_fleet_series *)first)->source;
    const struct fore_metric_series *b = ((const struct fore_fleet_series *)second)->source;
    int order = strcmp(a->machine, b->machine);

    return order != 0 ? order : strcmp(a->part, b->part);
}

static int compare_metrics(const void *first, const void *second)
{
    const struct fore_fleet_series *a = first;
    const struct fore_fleet_series *b = second;
    int order = strcmp(a->source->metric, b->source->metric);

    if (order == 0)
        order = strcmp(a->source->part, b->source->part);

    return order != 0 ? order : fore_compare(a->machine, b->machine);
}

/* Also drops the series that cannot be measured. Their machines are still counted. */
static void list_machines(struct fore_fleet *fleet, size_t count)
{
    struct fore_fleet_machine *machine = NULL;

    qsort(fleet->series, count, sizeof *fleet->series, compare_machines);

    for (size_t i = 0; i < count; i++) {
        struct fore_fleet_series series = fleet->series[i];

        if (machine == NULL || strcmp(machine->name, series.source->machine) != 0) {
            machine = &fleet->machines[fleet->machine_count++];
            *machine = (struct fore_fleet_machine){series.source->machine, NAN, NAN, 0};
        }

        if (isnan(series.interval_seconds))
            continue;

        machine->first_seconds = fmin(machine->first_seconds, series.first_seconds);
        machine->last_seconds = fmax(machine->last_seconds, series.last_seconds);
        series.machine = fleet->machine_count - 1;
        fleet->series[fleet->series_count++] = series;
    }
}

/* A record that is as long as the others, but begins and ends elsewhere, has a wrong clock. */
static void find_skews(struct fore_fleet *fleet, double *scratch)
{
    for (size_t i = 0; i < fleet->series_count; i++)
        scratch[i] = fleet->series[i].interval_seconds;

    double slack = PHASE_INTERVALS * fore_median(scratch, fleet->series_count);

    for (size_t i = 0; i < fleet->machine_count; i++)
        scratch[i] = fleet->machines[i].first_seconds;

    double first = fore_median(scratch, fleet->machine_count);

    for (size_t i = 0; i < fleet->machine_count; i++)
        scratch[i] = fleet->machines[i].last_seconds;

    double last = fore_median(scratch, fleet->machine_count);

    fleet->start_seconds = first;
    fleet->seconds = isnan(last) ? 0 : last - first;

    for (size_t i = 0; fleet->machine_count >= FORE_PEERS_MIN && i < fleet->machine_count; i++) {
        double at_first = fleet->machines[i].first_seconds - first;
        double at_last = fleet->machines[i].last_seconds - last;

        if (fabs(at_first - at_last) <= slack && fmin(fabs(at_first), fabs(at_last)) > slack)
            fleet->machines[i].skew_seconds = (at_first + at_last) / 2;
    }
}

static void add_comparison(struct fore_fleet *fleet, const struct fore_fleet_series *series,
                           size_t count, const char *part, enum fore_joining joining)
{
    struct fore_comparison comparison = {series->source->metric, part, joining, series, count, 1};

    for (size_t i = 1; i < count; i++)
        comparison.machine_count += series[i].machine != series[i - 1].machine;

    if (comparison.machine_count >= FORE_PEERS_MIN)
        fore_buffer_append(&fleet->comparisons, &comparison, sizeof comparison);
}

static size_t count_same_part(const struct fore_fleet_series *series, size_t count)
{
    size_t same = 1;

    while (same < count && strcmp(series[same].source->part, series->source->part) == 0)
        same++;

    return same;
}

static bool is_core(const char *part)
{
    return strncmp(part, "cpu=", strlen("cpu=")) == 0 || strstr(part, "core=") != NULL;
}

static void compare_metric(struct fore_fleet *fleet, struct fore_fleet_series *series, size_t count)
{
    size_t shared_parts = 0;

    for (size_t i = 0, same; i < count; i += same) {
        same = count_same_part(&series[i], count - i);
        shared_parts += same >= FORE_PEERS_MIN;
    }

    bool is_averaged = shared_parts > PARTS_MAX || is_core(series->source->part);

    if (!is_averaged && shared_parts > 0) {
        for (size_t i = 0, same; i < count; i += same) {
            same = count_same_part(&series[i], count - i);
            add_comparison(fleet, &series[i], same, series[i].source->part, FORE_JOIN_MEAN);
        }
        return;
    }

    qsort(series, count, sizeof *series, compare_machines);

    if (is_averaged) {
        add_comparison(fleet, series, count, "the mean of its parts", FORE_JOIN_MEAN);
    } else {
        add_comparison(fleet, series, count, "its lowest part", FORE_JOIN_LEAST);
        add_comparison(fleet, series, count, "its highest part", FORE_JOIN_MOST);
    }
}

static void list_comparisons(struct fore_fleet *fleet)
{
    struct fore_fleet_series *series = fleet->series;

    qsort(series, fleet->series_count, sizeof *series, compare_metrics);

    for (size_t first = 0, end = 0; first < fleet->series_count; first = end) {
        const char *metric = series[first].source->metric;

        while (end < fleet->series_count && strcmp(series[end].source->metric, metric) == 0)
            end++;

        fleet->metric_count++;

        if (!fore_metric_is_bookkeeping(metric))
            compare_metric(fleet, &series[first], end - first);
    }
}

enum fore_status fore_fleet_init(struct fore_fleet *fleet, const struct fore_metrics *metrics,
                                 struct fore_error *error)
{
    size_t count = fore_metrics_count(metrics);
    double *scratch = calloc(count + 1, sizeof *scratch);

    *fleet = (struct fore_fleet){
        .machines = calloc(count + 1, sizeof *fleet->machines),
        .series = calloc(count + 1, sizeof *fleet->series),
    };

    bool has_room = scratch != NULL && fleet->machines != NULL && fleet->series != NULL;

    if (has_room) {
        for (size_t i = 0; i < count; i++)
            fleet->series[i] = measure(fore_metrics_at(metrics, i));

        list_machines(fleet, count);
        find_skews(fleet, scratch);
        list_comparisons(fleet);
    }

    free(scratch);
    return has_room && !fleet->comparisons.failed ? FORE_OK : fore_fail_memory(error);
}

void fore_fleet_fini(struct fore_fleet *fleet)
{
    free(fleet->machines);
    free(fleet->series);
    fore_buffer_fini(&fleet->comparisons);
    *fleet = (struct fore_fleet){0};
}
