/* Machines' metrics as they were sampled: not aligned, and with their gaps. */

#ifndef FORE_EVIDENCE_METRICS_H
#define FORE_EVIDENCE_METRICS_H

#include "base/buffer.h"

#define FORE_SERIES_MAX 2000000

struct fore_reading {
    double seconds; /* since 1970, or since any one moment */
    double value;   /* may be NaN or infinite */
};

/* One metric of one machine, or of one of its parts, such as a GPU, a core or a port. */
struct fore_metric_series {
    char *metric; /* with the labels that say what is measured: node_cpu_seconds_total{mode=idle} */
    char *machine; /* without a port, once the metrics are tidied */
    char *part;    /* the labels that say where, such as gpu=3; may be empty */
    char *address; /* where it was scraped, if the machine has another name; or NULL */
    bool is_counter;
    struct fore_buffer readings; /* in order of time, and no time twice */
};

/* All zeros is empty. */
struct fore_metrics {
    struct fore_buffer series;
    struct fore_buffer index;
};

void fore_metrics_fini(struct fore_metrics *metrics);

/* Finds or adds a series, which stays in place until the next is added. */
FORE_MUST_USE enum fore_status fore_metrics_series(struct fore_metrics *metrics, const char *metric,
                                                   const char *machine, const char *part,
                                                   struct fore_metric_series **series,
                                                   struct fore_error *error);

/* Appends a reading. Its time must be finite. */
FORE_MUST_USE enum fore_status fore_series_add(struct fore_metric_series *series, double seconds,
                                               double value, struct fore_error *error);

/* Puts readings that were appended in any order in order. Of two at one time, the later stays. */
void fore_metrics_settle(struct fore_metrics *metrics);

/* Of settled metrics. A series that has no readings left goes too. */
void fore_metrics_forget_before(struct fore_metrics *metrics, double seconds);

static inline size_t fore_metrics_count(const struct fore_metrics *metrics)
{
    return FORE_ITEM_COUNT(metrics->series, struct fore_metric_series);
}

static inline struct fore_metric_series *fore_metrics_at(const struct fore_metrics *metrics,
                                                         size_t place)
{
    return &FORE_ITEMS(metrics->series, struct fore_metric_series)[place];
}

#endif
