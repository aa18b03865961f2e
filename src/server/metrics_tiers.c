/* Only the hot tier is drained: where it has a folder below it, and within migration's hours. */

#include "server/metrics_tiers.h"

#include <time.h>

#include "cache/agenda.h"

static bool migrates_now(const struct fore_migration_settings *migration)
{
    struct tm local = {0};

    localtime_r(&(time_t){time(NULL)}, &local);
    return fore_migration_is_in_hours(migration, (uint32_t)(local.tm_hour * 60 + local.tm_min));
}

void fore_metrics_measure_tiers(const struct fore_tiering_report *report,
                                const struct fore_tiering_settings *settings,
                                struct fore_tier_figures *figures)
{
    for (size_t i = 0; i < report->tier_count; i++) {
        const struct fore_tier_report *tier = &report->tiers[i];

        figures[i] = (struct fore_tier_figures){*tier, tier->state == FORE_TIER_SERVING,
                                                tier->capacity_bytes};
    }

    if (settings->folder_count > 1 && migrates_now(&settings->migration))
        figures[1].resting_bytes =
            (uint64_t)((double)figures[1].resting_bytes * (1 - settings->policy.reserve));
}
