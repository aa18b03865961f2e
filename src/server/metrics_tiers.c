/* Only the hot tier is drained: where it has a folder below it, and within migration's hours. */

#include "server/metrics_tiers.h"

void fore_metrics_measure_tiers(const struct fore_tiering_report *report,
                                const struct fore_tiering_settings *settings,
                                struct fore_tier_figures *figures)
{
    for (size_t i = 0; i < report->tier_count; i++) {
        const struct fore_tier_report *tier = &report->tiers[i];

        figures[i] = (struct fore_tier_figures){*tier, tier->state == FORE_TIER_SERVING,
                                                tier->capacity_bytes};
    }

    if (settings->folder_count > 1 && fore_migration_runs_now(&settings->migration))
        figures[1].resting_bytes =
            (uint64_t)((double)figures[1].resting_bytes * (1 - settings->policy.reserve));
}
