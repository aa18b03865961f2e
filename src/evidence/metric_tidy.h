/* Makes metrics from any mixture of sources ready to be compared. */

#ifndef FORE_EVIDENCE_METRIC_TIDY_H
#define FORE_EVIDENCE_METRIC_TIDY_H

#include "evidence/metrics.h"

/* Adds settled metrics to `tidy`, and settles that. Each machine gets one name, with no port unless
 * its host has several exporters of one metric. A part keeps the labels that tell it from others. A
 * counter that was read more often than it was updated loses the repeats, which would show as a
 * rate that comes and goes. */
FORE_MUST_USE enum fore_status fore_metrics_tidy(const struct fore_metrics *raw,
                                                 struct fore_metrics *tidy,
                                                 struct fore_error *error);

#endif
