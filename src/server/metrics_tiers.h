/* The numbers of a tier's metrics: its report, and what the alerts need beside it. */

#ifndef FORE_SERVER_METRICS_TIERS_H
#define FORE_SERVER_METRICS_TIERS_H

#include "cache/tiering.h"

struct fore_tier_figures {
    struct fore_tier_report report;
    uint64_t is_serving;
    uint64_t resting_bytes;
};

/* Fills one for each of the report's tiers. */
void fore_metrics_measure_tiers(const struct fore_tiering_report *report,
                                const struct fore_tiering_settings *settings,
                                struct fore_tier_figures *figures);

#endif
