/* Metrics from CSV, as people save it: a row for each value, a column for each metric, or a column
 * for each machine. */

#ifndef FORE_EVIDENCE_METRIC_TABLE_H
#define FORE_EVIDENCE_METRIC_TABLE_H

#include "base/texts.h"
#include "evidence/metrics.h"

/* Each takes UTF-8 with no byte order mark. */
bool fore_metric_table_recognise(struct fore_view start);

/* The path names the machine or the metric, where the table does not. What is left out or guessed
 * is added to the notes. */
FORE_MUST_USE enum fore_status fore_metric_table_read(struct fore_view text, const char *path,
                                                      struct fore_metrics *metrics,
                                                      struct fore_texts *notes,
                                                      struct fore_error *error);

#endif
