/* Machines' metrics as they were sampled: not aligned, and with their gaps. */

#ifndef FORE_EVIDENCE_METRICS_H
#define FORE_EVIDENCE_METRICS_H

#include "base/buffer.h"

struct fore_reading {
    double seconds; /* since 1970, or since any one moment */
    double value;   /* may be NaN or infinite */
};

/* One metric of one machine, or of one of its parts, such as a GPU, a core or a port. */
struct fore_metric_series {
    char *metric; /* with the labels that say what is measured: node_cpu_seconds_total{mode=idle} */
    char *machine; /* without a port */
    char *part;    /* the labels that say where, such as gpu=3; may be empty */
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

/* Puts readings that were appended in any order in order. Of two at one time, the later stays. */
void fore_metrics_settle(struct fore_metrics *metrics);

void fore_metrics_forget_before(struct fore_metrics *metrics, double seconds);

#endif
