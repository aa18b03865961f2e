/* One layout of a cache, tried on a trace: what it would have served, and what it would cost. */

#ifndef FORE_ADVICE_TRIAL_H
#define FORE_ADVICE_TRIAL_H

#include <stdatomic.h>

#include "cache/policy.h"
#include "format/trace.h"

#define FORE_PRICED_BYTES 1e9

enum fore_medium {
    FORE_MEDIUM_HOT,
    FORE_MEDIUM_WARM,
    FORE_MEDIUM_ORIGIN,
    FORE_MEDIUM_COUNT
};

/* What all trials of one trace have in common. */
struct fore_conditions {
    const struct fore_trace *trace;
    bool follows_intents;

    uint64_t memory_bytes;
    uint64_t migration_bytes_per_second; /* 0 for no cap */
    double prices[FORE_MEDIUM_COUNT];    /* for FORE_PRICED_BYTES and a month */
    uint64_t latencies_ns[FORE_MEDIUM_COUNT];

    uint64_t gpus;
    uint64_t reads_in_flight;
};

struct fore_trial {
    struct fore_policy policy;
    uint64_t hot_bytes;
    uint64_t warm_bytes; /* 0 for no such folder */

    double hit_rate;
    double byte_hit_rate;
    double hot_hit_rate;
    uint64_t fetched_bytes;
    uint64_t moved_bytes;
    double mean_latency_seconds;
    double gpu_seconds_lost;
    double monthly_cost;
};

/* Counts the events that all trials have replayed. */
struct fore_trial_meter {
    _Atomic uint64_t done;
    uint64_t expected;
};

double fore_layout_cost(const struct fore_conditions *conditions, uint64_t hot_bytes,
                        uint64_t warm_bytes);

/* Of keeping all the trace's bytes at the hot tier's price, and nowhere else. */
double fore_all_hot_cost(const struct fore_conditions *conditions);

/* Given the trial's first three members, fills in the rest. Honours the observer. */
FORE_MUST_USE enum fore_status fore_trial_run(const struct fore_conditions *conditions,
                                              struct fore_trial_meter *meter,
                                              struct fore_trial *trial, struct fore_error *error);

/* Whether they differ in nothing but the hot tier's size. */
bool fore_trials_are_kin(const struct fore_trial *a, const struct fore_trial *b);

#endif
