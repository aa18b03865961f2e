/* Machines' metrics. The index is an open-addressed table, at most half full, whose slots hold the
 * place of a series plus one. */

#include "evidence/metrics.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/numbers.h"

#define FIRST_SLOT_COUNT 64
#define HASH_MULTIPLIER 31

static void series_fini(struct fore_metric_series *series)
{
    free(series->metric);
    free(series->machine);
    free(series->part);
    free(series->address);
    fore_buffer_fini(&series->readings);
}

void fore_metrics_fini(struct fore_metrics *metrics)
{
    for (size_t i = 0; i < fore_metrics_count(metrics); i++)
        series_fini(fore_metrics_at(metrics, i));

    fore_buffer_fini(&metrics->series);
    fore_buffer_fini(&metrics->index);
}

/* That of the series, or the empty one where it would go. */
static uint32_t *find_slot(const struct fore_metrics *metrics, const char *metric,
                           const char *machine, const char *part)
{
    uint32_t *slots = FORE_ITEMS(metrics->index, uint32_t);
    size_t mask = FORE_ITEM_COUNT(metrics->index, uint32_t) - 1;
    uint64_t hash = fore_hash(metric, strlen(metric));

    hash = hash * HASH_MULTIPLIER + fore_hash(machine, strlen(machine));
    hash = hash * HASH_MULTIPLIER + fore_hash(part, strlen(part));

    for (; slots[hash & mask] != 0; hash++) {
        const struct fore_metric_series *series = fore_metrics_at(metrics, slots[hash & mask] - 1);

        if (strcmp(series->machine, machine) == 0 && strcmp(series->metric, metric) == 0 &&
            strcmp(series->part, part) == 0)
            break;
    }
    return &slots[hash & mask];
}

static void fill_index(struct fore_metrics *metrics)
{
    memset(metrics->index.data, 0, metrics->index.length);

    for (size_t i = 0; i < fore_metrics_count(metrics); i++) {
        const struct fore_metric_series *series = fore_metrics_at(metrics, i);

        *find_slot(metrics, series->metric, series->machine, series->part) = (uint32_t)i + 1;
    }
}

static bool make_room(struct fore_metrics *metrics)
{
    size_t slot_count = FORE_ITEM_COUNT(metrics->index, uint32_t);

    if (2 * fore_metrics_count(metrics) < slot_count)
        return true;
    if (fore_buffer_extend(&metrics->index,
                           fore_max(slot_count, FIRST_SLOT_COUNT) * sizeof(uint32_t)) == NULL)
        return false;

    fill_index(metrics);
    return true;
}

static enum fore_status add_series(struct fore_metrics *metrics, const char *metric,
                                   const char *machine, const char *part, struct fore_error *error)
{
    if (fore_metrics_count(metrics) == FORE_SERIES_MAX)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "there are over %d series of metrics, which is the limit",
                         FORE_SERIES_MAX);

    struct fore_metric_series *added = fore_buffer_extend(&metrics->series, sizeof *added);

    if (added == NULL)
        return fore_fail_memory(error);

    *added = (struct fore_metric_series){
        .metric = strdup(metric), .machine = strdup(machine), .part = strdup(part)};

    if (added->metric != NULL && added->machine != NULL && added->part != NULL)
        return FORE_OK;

    series_fini(added);
    metrics->series.length -= sizeof *added;
    return fore_fail_memory(error);
}

enum fore_status fore_metrics_series(struct fore_metrics *metrics, const char *metric,
                                     const char *machine, const char *part,
                                     struct fore_metric_series **series, struct fore_error *error)
{
    if (!make_room(metrics))
        return fore_fail_memory(error);

    uint32_t *slot = find_slot(metrics, metric, machine, part);

    if (*slot == 0) {
        enum fore_status status = add_series(metrics, metric, machine, part, error);

        if (status != FORE_OK)
            return status;
        *slot = (uint32_t)fore_metrics_count(metrics);
    }

    *series = fore_metrics_at(metrics, *slot - 1);
    return FORE_OK;
}

enum fore_status fore_series_add(struct fore_metric_series *series, double seconds, double value,
                                 struct fore_error *error)
{
    struct fore_reading reading = {seconds, value};

    fore_buffer_append(&series->readings, &reading, sizeof reading);
    return series->readings.failed ? fore_fail_memory(error) : FORE_OK;
}

/* A merge sort, since qsort may swap two readings of one time. The scratch holds half of them. */
static void sort_readings(struct fore_reading *readings, size_t count, struct fore_reading *scratch)
{
    for (size_t width = 1; width < count; width *= 2) {
        for (size_t start = 0; start + width < count; start += 2 * width) {
            size_t early = width;
            size_t late = fore_min(width, count - start - width);
            struct fore_reading *run = readings + start;

            memcpy(scratch, run + width, late * sizeof *scratch);

            while (late > 0) {
                struct fore_reading *last = &run[early + late - 1];

                if (early > 0 && run[early - 1].seconds > scratch[late - 1].seconds)
                    *last = run[--early];
                else
                    *last = scratch[--late];
            }
        }
    }
}

static void settle_series(struct fore_metric_series *series)
{
    struct fore_reading *readings = FORE_ITEMS(series->readings, struct fore_reading);
    size_t count = FORE_ITEM_COUNT(series->readings, struct fore_reading);
    size_t kept = 1;

    while (kept < count && readings[kept - 1].seconds < readings[kept].seconds)
        kept++;
    if (kept >= count)
        return;

    struct fore_reading *scratch = malloc((count / 2 + 1) * sizeof *scratch);

    /* Without memory, those that are in order stay. */
    if (scratch != NULL) {
        sort_readings(readings, count, scratch);
        kept = 0;

        for (size_t i = 0; i < count; i++) {
            if (i + 1 == count || readings[i].seconds != readings[i + 1].seconds)
                readings[kept++] = readings[i];
        }
    }

    series->readings.length = kept * sizeof *readings;
    free(scratch);
}

void fore_metrics_settle(struct fore_metrics *metrics)
{
    for (size_t i = 0; i < fore_metrics_count(metrics); i++)
        settle_series(fore_metrics_at(metrics, i));
}

void fore_metrics_forget_before(struct fore_metrics *metrics, double seconds)
{
    size_t series_count = fore_metrics_count(metrics);
    size_t kept = 0;

    for (size_t i = 0; i < series_count; i++) {
        struct fore_metric_series *series = fore_metrics_at(metrics, i);
        struct fore_reading *readings = FORE_ITEMS(series->readings, struct fore_reading);
        size_t count = FORE_ITEM_COUNT(series->readings, struct fore_reading);
        size_t old = 0;

        while (old < count && readings[old].seconds < seconds)
            old++;

        if (old == count) {
            series_fini(series);
            continue;
        }

        series->readings.length = (count - old) * sizeof *readings;
        memmove(readings, readings + old, series->readings.length);
        *fore_metrics_at(metrics, kept++) = *series;
    }

    if (kept < series_count) {
        metrics->series.length = kept * sizeof(struct fore_metric_series);
        fill_index(metrics);
    }
}
