/* What the names of metrics, labels, columns and files say about a series. */

#ifndef FORE_EVIDENCE_METRIC_NAMES_H
#define FORE_EVIDENCE_METRIC_NAMES_H

#include "evidence/metrics.h"
#include "format/label_set.h"

/* Turns sets of labels into series. The caller sets the first three, and zeroes the rest. */
struct fore_series_namer {
    struct fore_metrics *metrics;

    /* For a series whose labels name none. */
    const char *metric;
    const char *machine;

    struct fore_label_set labels;
    struct fore_buffer metric_text;
    struct fore_buffer part_text;
};

void fore_series_namer_fini(struct fore_series_namer *namer);

/* Finds or adds the series that has the namer's labels. Its machine still has its port. */
FORE_MUST_USE enum fore_status fore_series_namer_find(struct fore_series_namer *namer,
                                                      struct fore_metric_series **series,
                                                      struct fore_error *error);

/* Whether the label says what is measured, as mode does, rather than where. */
bool fore_label_is_of_metric(struct fore_view name);

/* Whether the name has a word such as "power" or "util". */
bool fore_name_suggests_metric(struct fore_view name);

/* Each appends what a file is named after. A machine's file with a name such as gpu.csv is named
 * after its folder. */
void fore_path_name_metric(const char *path, struct fore_buffer *name);
void fore_path_name_machine(const char *path, struct fore_buffer *name);

#endif
