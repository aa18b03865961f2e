/* Joins what is declared (evict.c) with what is remembered (history.c). */

#include "cache/standing.h"

#include "base/clock.h"

/* One in so many of RAM's blocks stays open to newcomers. */
#define OPEN_SHARE 4

/* A hit for each half tick. */
#define LEARNED_WORTH_MAX 2

struct fore_standing fore_standing_of(const struct fore_judge *judge,
                                      const struct fore_holding *holding)
{
    const struct fore_forecast *forecast = &judge->forecast;
    struct fore_next_use use = holding->use;
    struct fore_standing standing = {.touched_ns = fore_min(use.touched_ns, forecast->now_ns)};

    if (fore_evict_is_pinned(forecast, use))
        return (struct fore_standing){.rank = FORE_RANK_PINNED};

    if (fore_evict_is_planned(forecast, use))
        return (struct fore_standing){FORE_RANK_DECLARED,
                                      .worth = -fore_evict_wait_seconds(forecast, use)};

    /* A shield: see shield.h. */
    if (judge->history != NULL && use.touched_ns > forecast->now_ns + FORE_SECOND_NS)
        return (struct fore_standing){FORE_RANK_DECLARED,
                                      .worth = -fore_seconds(use.touched_ns - forecast->now_ns)};

    if (judge->history != NULL &&
        fore_history_worth(judge->history, holding->name.key, &standing.worth))
        standing.rank = FORE_RANK_KNOWN;
    return standing;
}

bool fore_standing_exceeds(struct fore_standing first, struct fore_standing second)
{
    if (first.rank != second.rank)
        return first.rank > second.rank;
    if (first.worth != second.worth)
        return first.worth > second.worth;
    return first.touched_ns > second.touched_ns;
}

static bool is_learned(const struct fore_judge *judge, struct fore_standing standing)
{
    return standing.rank == FORE_RANK_KNOWN &&
           fore_history_policy(judge->history)->kind == FORE_POLICY_LEARNED;
}

static bool is_hot(const struct fore_judge *judge, const struct fore_holding *holding)
{
    struct fore_block_past past = fore_history_past(judge->history, holding->name.key);

    return past.reads > 1 && past.heat >= fore_history_policy(judge->history)->hot;
}

/* A scan ages the hot blocks in the model's eyes, but must not send them down before its own. */
static struct fore_standing standing_in_sample(const struct fore_judge *judge,
                                               const struct fore_holding *holding,
                                               enum fore_extreme extreme)
{
    struct fore_standing standing = fore_standing_of(judge, holding);

    if (extreme != FORE_WEAKEST && is_learned(judge, standing) && is_hot(judge, holding))
        standing.worth += LEARNED_WORTH_MAX;
    return standing;
}

size_t fore_standing_choose(const struct fore_judge *judge, const struct fore_holding *holdings,
                            size_t count, enum fore_extreme extreme)
{
    struct fore_standing best = standing_in_sample(judge, &holdings[0], extreme);
    size_t chosen = 0;

    for (size_t i = 1; i < count; i++) {
        struct fore_standing standing = standing_in_sample(judge, &holdings[i], extreme);

        if (extreme != FORE_STRONGEST ? fore_standing_exceeds(best, standing)
                                      : fore_standing_exceeds(standing, best)) {
            best = standing;
            chosen = i;
        }
    }
    return chosen;
}

size_t fore_standing_choose_victim(const struct fore_judge *judge,
                                   const struct fore_holding *newcomer,
                                   const struct fore_holding *holdings, size_t count)
{
    struct fore_standing weakest = fore_standing_of(judge, newcomer);
    bool spares_hot = is_learned(judge, weakest) &&
                      fore_history_past(judge->history, newcomer->name.key).reads <= 1;
    size_t chosen = count;

    for (size_t i = 0; i < count && judge->history != NULL; i++)
        fore_history_warm(judge->history, holdings[i].name.key);

    for (size_t i = 0; i < count; i++) {
        struct fore_standing standing = fore_standing_of(judge, &holdings[i]);

        if (fore_standing_exceeds(weakest, standing) &&
            !(spares_hot && is_hot(judge, &holdings[i]))) {
            weakest = standing;
            chosen = i;
        }
    }
    return chosen;
}

static bool is_favoured(const struct fore_judge *judge, const struct fore_holding *holding)
{
    const struct fore_policy *policy = fore_history_policy(judge->history);
    struct fore_block_past past = fore_history_past(judge->history, holding->name.key);

    if (fore_evict_is_planned(&judge->forecast, holding->use))
        return true;
    if (policy->kind == FORE_POLICY_FREQUENCY)
        return past.reads >= policy->threshold;
    return policy->kind != FORE_POLICY_LRU && past.heat >= policy->hot;
}

size_t fore_standing_choose_in_memory(const struct fore_judge *judge,
                                      const struct fore_holding *holdings, size_t count)
{
    struct fore_judge without_history = {.forecast = judge->forecast};
    size_t open_count = 0;
    size_t oldest = 0;

    for (size_t i = 0; i < count && judge->history != NULL; i++) {
        if (!is_favoured(judge, &holdings[i]) &&
            (open_count++ == 0 || holdings[i].use.touched_ns < holdings[oldest].use.touched_ns))
            oldest = i;
    }

    return open_count * OPEN_SHARE > count
               ? oldest
               : fore_standing_choose(&without_history, holdings, count, FORE_WEAKEST);
}
