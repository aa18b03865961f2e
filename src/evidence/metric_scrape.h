/* Metrics from what an exporter answered, once or many times. */

#ifndef FORE_EVIDENCE_METRIC_SCRAPE_H
#define FORE_EVIDENCE_METRIC_SCRAPE_H

#include "base/texts.h"
#include "evidence/metrics.h"

struct fore_scrape {
    struct fore_view text;

    /* For samples that have none. */
    const char *instance;
    double seconds;
    bool is_fresh; /* then that time stands for all, whatever the exporter's clock says */

    const struct fore_texts *asked; /* metrics to keep beside the usual ones, or NULL */
};

/* Lines that make no sense are left out and noted. It fails if most are such. */
FORE_MUST_USE enum fore_status fore_scrape_read(const struct fore_scrape *scrape,
                                                struct fore_metrics *metrics,
                                                struct fore_texts *notes, struct fore_error *error);

#endif
