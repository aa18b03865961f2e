/* The figures of a cache's tiers, and its bill. */

#include <stdio.h>

#include "cache/tiers_state.h"

#define PRICED_BYTES 1e9

static struct fore_tier_report *add(struct fore_tiering_report *report, const char *name,
                                    double price)
{
    struct fore_tier_report *added = &report->tiers[report->tier_count++];

    snprintf(added->name, sizeof added->name, "%s", name);
    added->price = price;
    return added;
}

static void add_folder(struct fore_tiers *tiers, size_t place, struct fore_tiering_report *report)
{
    const struct fore_tier *tier = &tiers->each[place];
    struct fore_disk_state state = fore_disk_state(tier->disk);
    double price = tiers->settings.folder_count > 0 ? tiers->settings.folders[place].price
                                                    : fore_folder_default_price(0);
    struct fore_tier_report *added = add(report, fore_tiers_name(tiers, place), price);

    added->state = tier->state;
    added->trouble = tier->trouble;
    added->outages = tier->outages;
    added->capacity_bytes = state.capacity_bytes;
    added->used_bytes = state.used_bytes;
    added->block_count = state.block_count;
    added->latency_ns = fore_tiers_latency_ns(tiers, place);
    added->read_bytes = tier->read_bytes;
    added->promoted_bytes = tier->promoted_bytes;
    added->demoted_bytes = tier->demoted_bytes;
}

static uint64_t mean_ns(const struct fore_histogram *histogram)
{
    uint64_t count = 0;

    for (size_t bucket = 0; bucket < FORE_HISTOGRAM_BUCKETS; bucket++)
        count += histogram->counts[bucket];
    return histogram->sum_ns / fore_max(count, 1);
}

/* The origin keeps all the data, so it holds at least what is cached. */
static void reckon(struct fore_tiering_report *report, uint64_t origin_bytes)
{
    struct fore_tier_report *origin = &report->tiers[report->tier_count - 1];
    bool has_folder = report->tier_count > 2;
    uint64_t folder_bytes = 0;

    for (const struct fore_tier_report *tier = &report->tiers[1]; tier < origin; tier++)
        folder_bytes += tier->used_bytes;

    origin->used_bytes =
        fore_max(origin_bytes, fore_max(folder_bytes, report->tiers[0].used_bytes));

    for (const struct fore_tier_report *tier = report->tiers; tier <= origin; tier++)
        report->monthly_cost += tier->price * (double)tier->used_bytes / PRICED_BYTES;

    report->all_hot_cost = (has_folder ? report->tiers[1].price : fore_folder_default_price(0)) *
                           (double)origin->used_bytes / PRICED_BYTES;
}

void fore_tiers_report(struct fore_tiers *tiers, struct fore_cache_fill fill,
                       struct fore_tiering_report *report)
{
    *report =
        (struct fore_tiering_report){.moves = tiers->moves, .failed_moves = tiers->failed_moves};

    pthread_mutex_lock(&tiers->shared.lock);
    report->policy = tiers->settings.policy.kind;
    report->waiting_moves = tiers->agenda != NULL ? fore_agenda_count(tiers->agenda) : 0;
    report->waiting_pins = tiers->agenda != NULL ? tiers->agenda->pinned.count : 0;

    struct fore_tier_report *memory = add(report, "memory", tiers->settings.memory_price);

    memory->capacity_bytes = fill.memory_capacity_bytes;
    memory->used_bytes = fill.memory_bytes;
    memory->read_bytes = tiers->memory_read_bytes;

    for (size_t place = 0; place < tiers->count; place++)
        add_folder(tiers, place, report);

    struct fore_tier_report *origin = add(report, "origin", tiers->settings.origin_price);

    origin->latency_ns = mean_ns(&tiers->counters->origin_latency);
    origin->read_bytes = tiers->origin_read_bytes;

    reckon(report, tiers->settings.origin_bytes);
    pthread_mutex_unlock(&tiers->shared.lock);
}
