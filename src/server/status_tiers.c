/* Describes the tiers. What is not known yet is null, rather than 0. */

#include "server/status_tiers.h"

#include "base/clock.h"
#include "format/sealed.h"

static json_t *count_of(uint64_t count)
{
    return json_integer((json_int_t)fore_min(count, INT64_MAX));
}

static json_t *describe_tier(const struct fore_tier_report *tier)
{
    static const char *const states[] = {
        [FORE_TIER_SERVING] = "serving",
        [FORE_TIER_FULL] = "full",
        [FORE_TIER_FAILED] = "failed",
    };
    const char *trouble = tier->state != FORE_TIER_SERVING ? tier->trouble.message : NULL;
    json_t *latency =
        tier->latency_ns > 0 ? json_real(fore_seconds(tier->latency_ns)) : json_null();

    return json_pack(
        "{s:s, s:s, s:o, s:o, s:o, s:o, s:o, s:f, s:o, s:o, s:o, s:o}", "name", tier->name, "state",
        states[tier->state], "trouble", fore_json_text(trouble), "outages", count_of(tier->outages),
        "capacity_bytes", count_of(tier->capacity_bytes), "used_bytes", count_of(tier->used_bytes),
        "blocks", count_of(tier->block_count), "price", tier->price, "latency_seconds", latency,
        "read_bytes", count_of(tier->read_bytes), "promoted_bytes", count_of(tier->promoted_bytes),
        "demoted_bytes", count_of(tier->demoted_bytes));
}

static json_t *describe_pins(const struct fore_pin_totals *pins)
{
    return json_pack("{s:o, s:o, s:o, s:o}", "count", count_of(pins->count), "troubled",
                     count_of(pins->troubled), "bytes", count_of(pins->bytes), "limit_bytes",
                     count_of(pins->limit_bytes));
}

/* False while the origin is taken to hold no more than the cache does. */
static bool bills_uncached_data(const struct fore_tiering_report *report)
{
    uint64_t folder_bytes = 0;

    for (size_t i = 1; i + 1 < report->tier_count; i++)
        folder_bytes += report->tiers[i].used_bytes;

    return report->tier_count > 0 && report->tiers[report->tier_count - 1].used_bytes >
                                         fore_max(folder_bytes, report->tiers[0].used_bytes);
}

json_t *fore_status_describe_tiers(const struct fore_figures *figures)
{
    const struct fore_tiering_report *report = &figures->tiering;
    const struct fore_tier_flow *flow = &figures->now.tier_flow;
    uint64_t read_bytes = flow->hot_read_bytes + flow->cold_read_bytes;
    json_t *hit_rate =
        read_bytes > 0 ? json_real((double)flow->hot_read_bytes / (double)read_bytes) : json_null();
    json_t *tiers = json_array();

    for (size_t i = 0; i < report->tier_count; i++)
        json_array_append_new(tiers, describe_tier(&report->tiers[i]));

    return json_pack("{s:s, s:o, s:o, s:o, s:f, s:f, s:b, s:o, s:o, s:o}", "policy",
                     fore_policy_name(report->policy), "moves", count_of(report->moves),
                     "failed_moves", count_of(report->failed_moves), "waiting_moves",
                     count_of(report->waiting_moves), "monthly_cost", report->monthly_cost,
                     "all_hot_cost", report->all_hot_cost, "bills_uncached_data",
                     bills_uncached_data(report), "hot_hit_rate", hit_rate, "pins",
                     describe_pins(&figures->pins), "tiers", tiers);
}
