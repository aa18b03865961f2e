/* Turns declared uses into time. RAM and the folders follow this one rule. */

#include "cache/evict.h"

#include <math.h>

#include "base/clock.h"
#include "cache/tiering.h"

/* Further off than any planned use, yet small enough for a double to keep milliseconds of age. */
#define UNPLANNED_SECONDS 1e11

/* A plan is expected back until it has been away this many times as long as ever before. */
#define PAUSE_TOLERANCE 2

struct fore_plan_clock fore_plan_clock_advance(struct fore_plan_clock clock, uint64_t tick,
                                               double ticks_per_second, uint64_t now_ns)
{
    if (clock.updated_ns != 0 && now_ns > clock.updated_ns)
        clock.pause_ns = fore_max(clock.pause_ns, now_ns - clock.updated_ns);

    return (struct fore_plan_clock){clock.plan, tick, ticks_per_second, now_ns, clock.pause_ns};
}

static const struct fore_plan_clock *clock_of(const struct fore_forecast *forecast,
                                              struct fore_next_use use)
{
    for (size_t i = 0; i < forecast->clock_count && use.tick != FORE_TICK_NEVER; i++) {
        if (forecast->clocks[i].plan == use.plan && forecast->clocks[i].ticks_per_second > 0)
            return &forecast->clocks[i];
    }
    return NULL;
}

static double seconds_since(const struct fore_forecast *forecast, uint64_t then_ns)
{
    return fore_seconds(forecast->now_ns - fore_min(then_ns, forecast->now_ns));
}

bool fore_evict_is_pinned(const struct fore_forecast *forecast, struct fore_next_use use)
{
    return use.plan == FORE_PLAN_PINNED && use.tick > forecast->now_ns;
}

static bool is_due(const struct fore_forecast *forecast, struct fore_next_use use)
{
    return use.plan == FORE_PLAN_DUE && use.tick != FORE_TICK_NEVER &&
           use.tick > forecast->now_ns - fore_min(FORE_DUE_GRACE_NS, forecast->now_ns);
}

bool fore_evict_is_planned(const struct fore_forecast *forecast, struct fore_next_use use)
{
    return fore_evict_is_pinned(forecast, use) || is_due(forecast, use) ||
           clock_of(forecast, use) != NULL;
}

double fore_evict_wait_seconds(const struct fore_forecast *forecast, struct fore_next_use use)
{
    const struct fore_plan_clock *clock = clock_of(forecast, use);

    if (fore_evict_is_pinned(forecast, use))
        return -1;
    if (is_due(forecast, use))
        return fore_seconds(fore_max(use.tick, forecast->now_ns) -
                            fore_min(use.tick, forecast->now_ns));
    if (clock == NULL)
        return UNPLANNED_SECONDS + seconds_since(forecast, use.touched_ns);

    /* A use that was missed loses its claim as it recedes, and a plan as it overstays a pause. */
    uint64_t expected_ns = clock->updated_ns + PAUSE_TOLERANCE * clock->pause_ns;
    double ticks = fabs((double)use.tick - (double)clock->tick);

    return ticks / clock->ticks_per_second + seconds_since(forecast, expected_ns);
}

size_t fore_evict_stalest_clock(const struct fore_plan_clock *clocks, size_t count)
{
    size_t chosen = 0;

    for (size_t i = 1; i < count; i++) {
        if (clocks[i].updated_ns < clocks[chosen].updated_ns)
            chosen = i;
    }
    return chosen;
}

static bool outlasts(const struct fore_forecast *forecast, struct fore_next_use known,
                     struct fore_next_use named)
{
    const struct fore_plan_clock *clock = clock_of(forecast, known);

    if (known.plan == named.plan)
        return false;
    if (fore_evict_is_pinned(forecast, known))
        return true;

    /* A read with no further use is the one that was due. */
    bool is_ahead = is_due(forecast, known) ? named.tick != FORE_TICK_NEVER
                                            : clock != NULL && known.tick >= clock->tick;

    return is_ahead &&
           fore_evict_wait_seconds(forecast, named) > fore_evict_wait_seconds(forecast, known);
}

struct fore_next_use fore_evict_merge(const struct fore_forecast *forecast,
                                      struct fore_next_use known, struct fore_next_use named)
{
    if (!outlasts(forecast, known, named))
        return named;

    known.touched_ns = named.touched_ns;
    return known;
}
