/* Metrics from an answer of Prometheus's query API, or from what `promtool query -o json` prints.
 */

#ifndef FORE_EVIDENCE_METRIC_RANGE_H
#define FORE_EVIDENCE_METRIC_RANGE_H

#include "base/texts.h"
#include "evidence/metrics.h"
#include "format/window.h"

/* The caller sets the first three, and zeroes the rest. */
struct fore_range_answer {
    /* For series that have none, as those of an expression lack a name. */
    const char *metric;
    const char *machine;

    struct fore_texts *notes; /* gets the server's warnings */

    size_t reading_count;
};

/* An answer that reports an error is FORE_INVALID, with the server's words. */
FORE_MUST_USE enum fore_status fore_range_read(struct fore_byte_window *window,
                                               struct fore_range_answer *answer,
                                               struct fore_metrics *metrics,
                                               struct fore_error *error);

#endif
