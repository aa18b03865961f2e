/* Arithmetic on figures. */

#include "server/figures.h"

#include "base/clock.h"

void fore_meter_add(struct fore_meter *meter, const struct fore_traffic *traffic)
{
    for (size_t i = 0; i < FORE_MEASURE_COUNT; i++) {
        if (traffic->values[i] != 0)
            atomic_fetch_add_explicit(&meter->values[i], traffic->values[i], memory_order_relaxed);
    }
}

struct fore_traffic fore_meter_read(const struct fore_meter *meter)
{
    struct fore_traffic traffic;

    for (size_t i = 0; i < FORE_MEASURE_COUNT; i++)
        traffic.values[i] = meter->values[i];
    return traffic;
}

void fore_traffic_add(struct fore_traffic *sum, const struct fore_traffic *traffic)
{
    for (size_t i = 0; i < FORE_MEASURE_COUNT; i++)
        sum->values[i] += traffic->values[i];
}

#define NAME_OF_VENUE(constant, name, help) [FORE_VENUE_##constant] = #name,

const char *const fore_outcome_names[FORE_OUTCOME_COUNT] = {[FORE_OUTCOME_ERROR] = "errors",
                                                            [FORE_OUTCOME_FATAL_ERROR] =
                                                                "fatal_errors",
                                                            FORE_VENUES(NAME_OF_VENUE)};

struct fore_outcomes fore_outcomes_since(const struct fore_outcomes *now,
                                         const struct fore_outcomes *then)
{
    struct fore_outcomes outcomes = {.cpu_ns = now->cpu_ns - then->cpu_ns};

    for (size_t i = 0; i < FORE_OUTCOME_COUNT; i++)
        outcomes.samples[i] = now->samples[i] - then->samples[i];
    return outcomes;
}

bool fore_outcomes_are_empty(const struct fore_outcomes *outcomes)
{
    for (size_t i = 0; i < FORE_OUTCOME_COUNT; i++) {
        if (outcomes->samples[i] > 0)
            return false;
    }
    return true;
}

bool fore_transforms_were_used(const struct fore_transform_figures *transforms)
{
    return transforms->consumers > 0 || !fore_outcomes_are_empty(&transforms->outcomes);
}

struct fore_spread fore_spread_of(const struct fore_histogram *histogram)
{
    struct fore_spread spread = {.sum_ns = histogram->sum_ns};

    for (size_t i = 0; i < FORE_HISTOGRAM_BUCKETS; i++)
        spread.counts[i] = histogram->counts[i];
    return spread;
}

struct fore_spread fore_spread_since(const struct fore_spread *now, const struct fore_spread *then)
{
    struct fore_spread spread = {.sum_ns = now->sum_ns - then->sum_ns};

    for (size_t i = 0; i < FORE_HISTOGRAM_BUCKETS; i++)
        spread.counts[i] = now->counts[i] - then->counts[i];
    return spread;
}

uint64_t fore_spread_count(const struct fore_spread *spread)
{
    uint64_t count = 0;

    for (size_t i = 0; i < FORE_HISTOGRAM_BUCKETS; i++)
        count += spread->counts[i];
    return count;
}

double fore_spread_quantile_seconds(const struct fore_spread *spread, double share)
{
    double rank = share * (double)fore_spread_count(spread);
    double lower = 0;

    if (rank == 0)
        return -1;

    for (size_t i = 0; i + 1 < FORE_HISTOGRAM_BUCKETS; i++) {
        double upper = fore_seconds(FORE_HISTOGRAM_FIRST_BOUND_NS << i);
        double count = (double)spread->counts[i];

        if (rank <= count)
            return lower + (upper - lower) * rank / count;

        rank -= count;
        lower = upper;
    }

    return lower;
}

struct fore_tier_flow fore_tier_flow_of(const struct fore_tiering_report *report)
{
    struct fore_tier_flow flow = {0};

    for (size_t i = 0; i < report->tier_count; i++) {
        const struct fore_tier_report *tier = &report->tiers[i];
        bool is_hot = i <= 1 && i + 1 < report->tier_count;

        *(is_hot ? &flow.hot_read_bytes : &flow.cold_read_bytes) += tier->read_bytes;
        flow.promoted_bytes += tier->promoted_bytes;
        flow.demoted_bytes += tier->demoted_bytes;
    }
    return flow;
}

void fore_figures_fini(struct fore_figures *figures)
{
    fore_buffer_fini(&figures->operations);
    fore_buffer_fini(&figures->mounts);
    fore_buffer_fini(&figures->jobs);
}

struct fore_traffic fore_figures_of_mount(const struct fore_figures *figures, const char *name)
{
    const struct fore_mount_figures *mounts =
        FORE_ITEMS(figures->mounts, struct fore_mount_figures);

    for (size_t i = 0; i < FORE_ITEM_COUNT(figures->mounts, struct fore_mount_figures); i++) {
        if (strcmp(mounts[i].name, name) == 0)
            return mounts[i].traffic;
    }

    return (struct fore_traffic){0};
}
