/* Which of the many metrics that machines export are worth comparing. */

#ifndef FORE_EVIDENCE_METRIC_CHOICE_H
#define FORE_EVIDENCE_METRIC_CHOICE_H

#include "base/texts.h"

#define FORE_CPU_METRIC "node_cpu_seconds_total"

/* Patterns, in which * stands for any letters. They end with NULL. */
extern const char *const fore_usual_metrics[];

/* Whether it is one that any exporter has, or is given by Prometheus. */
bool fore_metric_describes_exporter(const char *name);

/* Whether to keep a metric of a scrape. Of node_exporter's, of Forefeed's and of those in which an
 * exporter describes itself, only the usual and the `asked` are kept. */
bool fore_metric_is_chosen(const char *name, bool is_from_node_exporter,
                           const struct fore_texts *asked);

#endif
