/* When a block is needed next, by what those who are alive have declared. Pure. */

#ifndef FORE_CACHE_EVICT_H
#define FORE_CACHE_EVICT_H

#include <stdbool.h>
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
    uint64_t pause_ns; /* the longest that it has come back from */
};

/* The clock once its plan has said where it stands. */
struct fore_plan_clock fore_plan_clock_advance(struct fore_plan_clock clock, uint64_t tick,
                                               double ticks_per_second, uint64_t now_ns);

/* The clocks of the plans that are alive. */
struct fore_forecast {
    const struct fore_plan_clock *clocks;
    size_t clock_count;
    uint64_t now_ns;
};

bool fore_evict_is_pinned(const struct fore_forecast *forecast, struct fore_next_use use);

/* Whether the use still counts. A pin does too. */
bool fore_evict_is_planned(const struct fore_forecast *forecast, struct fore_next_use use);

/* How far off the use is. A pin is nearer than all, and one that is not planned further. */
double fore_evict_wait_seconds(const struct fore_forecast *forecast, struct fore_next_use use);

/* The place of the clock that has been silent longest. */
size_t fore_evict_stalest_clock(const struct fore_plan_clock *clocks, size_t count);

/* What to remember when a plan names a next use for a block that already has one. */
struct fore_next_use fore_evict_merge(const struct fore_forecast *forecast,
                                      struct fore_next_use known, struct fore_next_use named);

#endif
