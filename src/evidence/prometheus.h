/* Metrics from a Prometheus server's range API, or from one that speaks like it. */

#ifndef FORE_EVIDENCE_PROMETHEUS_H
#define FORE_EVIDENCE_PROMETHEUS_H

#include "base/texts.h"
#include "evidence/endpoint.h"
#include "evidence/metrics.h"

/* The caller fills it in, and finishes the endpoint and the selectors. */
struct fore_prometheus {
    struct fore_endpoint endpoint;
    struct fore_buffer selectors;   /* as fore_query_add_selectors leaves them */
    const struct fore_texts *asked; /* beside the usual metrics */
    const struct fore_environment *environment;
};

/* In milliseconds since 1970. Readings lie at whole multiples of the step. */
struct fore_time_range {
    uint64_t start_ms;
    uint64_t end_ms;
    uint64_t step_ms;
};

/* Adds readings, and notes on metrics that were asked for and have none. It is FORE_UNAVAILABLE if
 * there are none at all. Honours the observer. The thread must block SIGPIPE. */
FORE_MUST_USE enum fore_status fore_prometheus_fetch(const struct fore_prometheus *prometheus,
                                                     struct fore_time_range range,
                                                     struct fore_metrics *metrics,
                                                     struct fore_texts *notes,
                                                     struct fore_error *error);

#endif
