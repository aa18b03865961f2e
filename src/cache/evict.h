/* Decides which block goes: the one that is needed last. Where nobody alive has said when a block
 * is needed, it goes before all others, the least recently used first. */

#ifndef FORE_CACHE_EVICT_H
#define FORE_CACHE_EVICT_H

#include <stddef.h>
#include <stdint.h>

/* A victim is the worst of about this many blocks, so the cost does not grow with the cache. */
#define FORE_EVICT_SAMPLE 48

/* Plans that need no reader to be alive. Their ticks are nanoseconds since 1970. */
#define FORE_PLAN_DUE 1    /* the block is needed then */
#define FORE_PLAN_PINNED 2 /* it stays until then */

struct fore_next_use {
    uint64_t plan;
    uint64_t tick;
    uint64_t touched_ns;
};

/* Turns one plan's ticks into time, so that the blocks of different jobs compare. */
struct fore_plan_clock {
    uint64_t plan;
    uint64_t tick;
    double ticks_per_second;
    uint64_t updated_ns;
};

/* The clocks of the plans that are alive. */
struct fore_forecast {
    const struct fore_plan_clock *clocks;
    size_t clock_count;
    uint64_t now_ns;
};

double fore_evict_wait_seconds(const struct fore_forecast *forecast, struct fore_next_use use);

/* The place of the use that lies furthest off. There must be at least one. */
size_t fore_evict_choose(const struct fore_forecast *forecast, const struct fore_next_use *uses,
                         size_t count);

/* What to remember when a plan names a next use for a block that already has one. */
struct fore_next_use fore_evict_merge(const struct fore_forecast *forecast,
                                      struct fore_next_use known, struct fore_next_use named);

#endif
