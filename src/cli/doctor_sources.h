/* The doctor's live sources of metrics: a Prometheus server, and exporters. */

#ifndef FORE_CLI_DOCTOR_SOURCES_H
#define FORE_CLI_DOCTOR_SOURCES_H

#include "evidence/exporters.h"
#include "evidence/prometheus.h"

/* As the options gave them. A time that was not given is 0. */
struct doctor_source_options {
    const char *prometheus_url; /* or NULL */
    const struct fore_texts *exporter_urls;
    const struct fore_texts *metrics;
    const struct fore_texts *matches;

    uint64_t since_ns;
    uint64_t interval_ns;
    double continuity_seconds;
    bool is_watching;
};

/* All zeros is none. */
struct doctor_sources {
    uint64_t since_ns;
    uint64_t interval_ns;

    struct fore_environment environment;
    bool has_prometheus;
    struct fore_prometheus prometheus;
    uint64_t fetched_until_ms;

    struct fore_exporters *exporters;
    size_t exporter_count;
};

/* FORE_INVALID is wrong usage. Even after a failure they must be finished. */
FORE_MUST_USE enum fore_status doctor_sources_init(struct doctor_sources *sources,
                                                   const struct doctor_source_options *options,
                                                   struct fore_error *error);
void doctor_sources_fini(struct doctor_sources *sources);

/* Adds the readings since the last call that succeeded. */
FORE_MUST_USE enum fore_status doctor_sources_query(struct doctor_sources *sources,
                                                    struct fore_metrics *metrics,
                                                    struct fore_texts *caveats,
                                                    struct fore_error *error);

/* Scrapes each exporter once. */
FORE_MUST_USE enum fore_status doctor_sources_scrape(struct doctor_sources *sources,
                                                     struct fore_metrics *metrics,
                                                     struct fore_error *error);

/* For one examination: queries the server, samples the exporters, and tidies all of the metrics. */
FORE_MUST_USE enum fore_status doctor_sources_gather(struct doctor_sources *sources,
                                                     struct fore_metrics *metrics,
                                                     struct fore_texts *caveats,
                                                     struct fore_error *error);

/* Sleeps until the next of the moments that lie whole intervals after the start. */
FORE_MUST_USE enum fore_status doctor_sources_pause(const struct doctor_sources *sources,
                                                    uint64_t started_ns, struct fore_error *error);

#endif
