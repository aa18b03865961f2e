/* The sentences and figures of a report. */

#include "advice/wording.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "cache/cache.h"

#define MONEY_DECIMALS_MAX 12

static FORE_PRINTF(1) struct fore_short_text printed(const char *format, ...)
{
    struct fore_short_text result;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

struct fore_short_text fore_seconds_format(double seconds)
{
    static const struct {
        double seconds;
        double from;
        const char *name;
    } units[] = {{86400, 2, "days"}, {3600, 2, "h"}, {60, 2, "min"}, {1, 0.9995, "s"}};

    for (size_t i = 0; i < FORE_COUNT_OF(units); i++) {
        double count = seconds / units[i].seconds;

        if (count >= units[i].from)
            return printed(count < 100 ? "%.3g %s" : "%.0f %s", count, units[i].name);
    }
    return printed("%.3g ms", 1000 * seconds);
}

/* A small trace costs less than a cent, and its layouts must still differ. */
struct fore_short_text fore_money_format(double amount)
{
    int decimals = amount > 0 && amount < 1 ? 2 - (int)floor(log10(amount)) : 2;

    return printed("%.*f", decimals < MONEY_DECIMALS_MAX ? decimals : MONEY_DECIMALS_MAX, amount);
}

/* The steps of a search differ in their third digit. */
static struct fore_short_text tier_size(uint64_t bytes)
{
    static const char *const names[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double value = (double)bytes;
    size_t unit = 0;

    for (; value >= 999.5; unit++)
        value /= 1000;
    return printed("%.3g %s", value, names[unit]);
}

static struct fore_short_text percent(double share)
{
    return printed("%.1f%%", 100 * share);
}

static struct fore_short_text share_of_all_hot(const struct fore_advice *advice, double cost)
{
    double all_hot_cost = fore_all_hot_cost(&advice->question->conditions);

    return all_hot_cost > 0 ? percent(cost / all_hot_cost) : printed("-");
}

struct fore_advice_row fore_advice_titles(void)
{
    return (struct fore_advice_row){{{"policy"},
                                     {"thresholds"},
                                     {"hot tier"},
                                     {"warm"},
                                     {"hits"},
                                     {"hot hits"},
                                     {"fetched"},
                                     {"moved"},
                                     {"latency"},
                                     {"GPU lost"},
                                     {"a month"},
                                     {"of SSD"}}};
}

static struct fore_short_text thresholds_of(const struct fore_policy *policy)
{
    struct fore_short_text band = printed("%.4g/%.4g", policy->hot, policy->cold);

    return policy->kind == FORE_POLICY_FREQUENCY ||
                   policy->threshold != fore_policy_default().threshold
               ? printed("%.20s/%" PRIu64, band.text, policy->threshold)
               : band;
}

struct fore_advice_row fore_advice_row_of(const struct fore_advice *advice,
                                          const struct fore_trial *trial)
{
    return (struct fore_advice_row){{
        printed("%s", fore_policy_name(trial->policy.kind)),
        thresholds_of(&trial->policy),
        tier_size(trial->hot_bytes),
        trial->warm_bytes > 0 ? tier_size(trial->warm_bytes) : printed("-"),
        percent(trial->hit_rate),
        percent(trial->hot_hit_rate),
        fore_size_format(trial->fetched_bytes),
        fore_size_format(trial->moved_bytes),
        fore_seconds_format(trial->mean_latency_seconds),
        fore_seconds_format(trial->gpu_seconds_lost),
        fore_money_format(trial->monthly_cost),
        share_of_all_hot(advice, trial->monthly_cost),
    }};
}

void fore_advice_tell_trace(const struct fore_advice *advice, struct fore_buffer *text)
{
    const struct fore_conditions *conditions = &advice->question->conditions;
    const struct fore_trace *trace = conditions->trace;

    fore_buffer_print(
        text,
        "Simulated, not measured: %" PRIu64 " read%s of %s in %s, from %" PRIu64 " block%s of %s",
        trace->reads, trace->reads == 1 ? "" : "s", fore_size_format(trace->read_bytes).text,
        fore_seconds_format(fore_seconds(trace->duration_ns)).text, trace->blocks,
        trace->blocks == 1 ? "" : "s", fore_size_format(trace->distinct_bytes).text);

    if (trace->declared_rows > 0)
        fore_buffer_print(text, ", with intents%s", conditions->follows_intents ? "" : " ignored");
    fore_buffer_print(text, ".\n");
}

void fore_advice_tell_assumptions(const struct fore_advice *advice, struct fore_buffer *text)
{
    const struct fore_conditions *conditions = &advice->question->conditions;
    const double *prices = conditions->prices;
    const uint64_t *latencies_ns = conditions->latencies_ns;

    fore_buffer_print(text,
                      "Hot tier, warm tier and origin cost %g, %g and %g a GB and month; all on "
                      "SSD is %s a month.\n",
                      prices[FORE_MEDIUM_HOT], prices[FORE_MEDIUM_WARM], prices[FORE_MEDIUM_ORIGIN],
                      fore_money_format(fore_all_hot_cost(conditions)).text);
    fore_buffer_print(text,
                      "A read of them takes %s, %s and %s. GPUs that wait for each read: %" PRIu64
                      "; reads in flight: %" PRIu64 ".\n",
                      fore_seconds_format(fore_seconds(latencies_ns[FORE_MEDIUM_HOT])).text,
                      fore_seconds_format(fore_seconds(latencies_ns[FORE_MEDIUM_WARM])).text,
                      fore_seconds_format(fore_seconds(latencies_ns[FORE_MEDIUM_ORIGIN])).text,
                      conditions->gpus, conditions->reads_in_flight);

    if (conditions->memory_bytes > 0)
        fore_buffer_print(text, "Hits in %s of RAM count as hot, take no time and cost nothing.\n",
                          fore_size_format(conditions->memory_bytes).text);

    fore_buffer_print(
        text, "Thresholds are hot/cold, and for frequency the reads. The cache starts empty.\n");
}

static void tell_goal(const struct fore_question *question, struct fore_buffer *text)
{
    if (!isnan(question->hot_hit_rate))
        fore_buffer_print(text, " with %g%% hot hits", 100 * question->hot_hit_rate);
    if (!isnan(question->budget))
        fore_buffer_print(text, " within %g a month", question->budget);
}

static const char *hindrance_of(const struct fore_question *question)
{
    const struct fore_trace *trace = question->conditions.trace;

    if (question->hot_hit_rate * (double)trace->reads >
        (double)trace->reads - (double)trace->blocks)
        return "A block's first read is always a miss.";

    return isnan(question->budget) ? "Try a larger --hot-size."
                                   : "Try a larger --budget or --hot-size.";
}

static void tell_shortfall(const struct fore_advice *advice, struct fore_buffer *text)
{
    const struct fore_question *question = advice->question;
    double least_cost = INFINITY;
    double most_hits = -1;

    for (size_t i = 0; i < advice->trial_count; i++) {
        const struct fore_trial *trial = &advice->trials[i];

        least_cost = fmin(least_cost, trial->monthly_cost);
        if (!(trial->monthly_cost > question->budget))
            most_hits = fmax(most_hits, trial->hot_hit_rate);
    }

    fore_buffer_print(text, "No layout was found");
    tell_goal(question, text);

    if (most_hits >= 0)
        fore_buffer_print(text, ": the most is %s. %s\n", percent(most_hits).text,
                          hindrance_of(question));
    else
        fore_buffer_print(text, ": the cheapest costs %s, of which the origin has %s.\n",
                          fore_money_format(least_cost).text,
                          fore_money_format(fore_layout_cost(&question->conditions, 0, 0)).text);
}

void fore_advice_tell_verdict(const struct fore_advice *advice, struct fore_buffer *text)
{
    const struct fore_question *question = advice->question;
    const struct fore_trial *best = advice->best;

    if (isnan(question->budget) && isnan(question->hot_hit_rate)) {
        fore_buffer_print(text, "For the best layout, give --budget or --hot-hit-rate.\n");
        return;
    }

    if (best == NULL) {
        tell_shortfall(advice, text);
        return;
    }

    fore_buffer_print(text, "The %s layout found",
                      isnan(question->hot_hit_rate) ? "fastest" : "cheapest");
    tell_goal(question, text);
    fore_buffer_print(text, ": %s hot", tier_size(best->hot_bytes).text);

    if (best->warm_bytes > 0)
        fore_buffer_print(text, " and %s warm", tier_size(best->warm_bytes).text);

    fore_buffer_print(
        text, ", policy %s.\nIt has %s hits (%s hot) and costs %s a month, %s of all on SSD.\n",
        fore_policy_name(best->policy.kind), percent(best->hit_rate).text,
        percent(best->hot_hit_rate).text, fore_money_format(best->monthly_cost).text,
        share_of_all_hot(advice, best->monthly_cost).text);
}

/* In the largest unit that loses nothing. */
static struct fore_short_text exact_size(uint64_t bytes)
{
    static const char *const names[][2] = {
        {"", ""}, {"kB", "KiB"}, {"MB", "MiB"}, {"GB", "GiB"}, {"TB", "TiB"}};
    bool is_binary = bytes % 1000 != 0;
    uint64_t step = is_binary ? FORE_KIB : 1000;
    size_t unit = 0;

    for (; bytes > 0 && bytes % step == 0 && unit + 1 < FORE_COUNT_OF(names); unit++)
        bytes /= step;
    return printed("%" PRIu64 "%s", bytes, names[unit][is_binary]);
}

/* A node takes no tier that is smaller than a block. */
static struct fore_short_text folder_size(uint64_t bytes)
{
    return exact_size(fore_max(bytes, FORE_BLOCK_BYTES));
}

void fore_advice_tell_config(const struct fore_advice *advice, struct fore_buffer *text)
{
    const struct fore_conditions *conditions = &advice->question->conditions;
    const struct fore_trial *best = advice->best;
    const struct fore_policy *policy = &best->policy;

    fore_buffer_print(text, "cache:\n");
    if (conditions->memory_bytes > 0)
        fore_buffer_print(text, "  memory: %s\n", exact_size(conditions->memory_bytes).text);

    fore_buffer_print(text,
                      "  tiers:\n    - {name: ssd, dir: /ssd/forefeed, size: %s, price: %g}\n",
                      folder_size(best->hot_bytes).text, conditions->prices[FORE_MEDIUM_HOT]);
    if (best->warm_bytes > 0)
        fore_buffer_print(text, "    - {name: hdd, dir: /hdd/forefeed, size: %s, price: %g}\n",
                          folder_size(best->warm_bytes).text, conditions->prices[FORE_MEDIUM_WARM]);

    fore_buffer_print(text, "  origin: {price: %g}\n  policy: %s\n  hot: %g\n  cold: %g\n",
                      conditions->prices[FORE_MEDIUM_ORIGIN], fore_policy_name(policy->kind),
                      policy->hot, policy->cold);

    if (policy->kind == FORE_POLICY_FREQUENCY)
        fore_buffer_print(text, "  threshold: %" PRIu64 "\n", policy->threshold);
    if (policy->half_life_ns > 0)
        fore_buffer_print(text, "  half_life: %.12gs\n", fore_seconds(policy->half_life_ns));

    fore_buffer_print(text, "  reserve: %g%%\n", 100 * policy->reserve);
    if (best->warm_bytes > 0 && conditions->migration_bytes_per_second > 0)
        fore_buffer_print(text, "  migration: {rate: %s/s}\n",
                          exact_size(conditions->migration_bytes_per_second).text);
}
