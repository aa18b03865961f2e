/* Every counter, declared once. `stats()`, `forefeed read` and the manual follow this table. */

#ifndef FORE_BASE_COUNTERS_H
#define FORE_BASE_COUNTERS_H

#include <stdatomic.h>
#include <stdint.h>

#include "base/histogram.h"
#include "base/venues.h"

/* A counter whose name ends in _seconds counts nanoseconds and is reported in seconds. */
#define FORE_COUNTERS(COUNTER)                                                                    \
    COUNTER(BATCHES, batches, "batches delivered")                                                \
    COUNTER(SAMPLES, samples, "samples delivered, without repeats")                               \
    COUNTER(SKIPPED, skipped, "bad samples that were replaced by a repeat")                       \
    COUNTER(WAIT_NS, wait_seconds, "time that the caller waited for a batch")                     \
    COUNTER(WORK_NS, work_seconds, "processor time that filling the delivered batches took")      \
    COUNTER(QUEUED_NS, queued_seconds, "time from the release of each batch to its delivery")     \
    COUNTER(READY_NS, ready_seconds, "time that finished batches waited for the caller")          \
    COUNTER(PACING_FALLBACKS, pacing_fallbacks, "times that wrong forecasts made the queue deep") \
    FORE_VENUES(COUNTER)                                                                          \
    COUNTER(UNREACHABLE, fallback_unreachable, "samples for which no node could be used")         \
    COUNTER(OFFLOAD_BYTES, offload_bytes, "bytes that nodes sent in answer to offloaded steps")   \
    COUNTER(GPU_BYTES, gpu_bytes, "bytes that the delivered batches sent to a GPU")               \
    COUNTER(GPU_DECODED, gpu_decoded, "pictures that a GPU decoded")                              \
    COUNTER(GPU_FALLBACKS, gpu_fallbacks, "pictures that the CPU decoded in its place")           \
    COUNTER(GPU_REFUSALS, gpu_refusals, "batches that the CPU decoded after nvJPEG refused")      \
    COUNTER(MOVED_BYTES, moved_bytes, "bytes that balancing dealt to this rank from others")      \
    COUNTER(ORIGIN_BYTES, origin_bytes, "bytes received from the origin, a local disk included")  \
    COUNTER(ORIGIN_REQUESTS, origin_requests, "requests to the origin, with every attempt")       \
    COUNTER(NODE_BYTES, node_bytes, "those of the origin's bytes that came through a node")       \
    COUNTER(NODE_FAILURES, node_failures, "requests that a node failed or refused")               \
    COUNTER(NODE_DAMAGE, node_damage, "replies of a cluster's nodes that failed their check")     \
    COUNTER(RETRIES, retries, "attempts that followed a failed one")                              \
    COUNTER(HEDGES, hedges, "second requests sent for a straggling one")                          \
    COUNTER(CONNECTIONS, connections, "connections opened")                                       \
    COUNTER(CACHE_BYTES, cache_bytes, "bytes that were already cached when they were wanted")     \
    COUNTER(CACHE_WRITTEN_BYTES, cache_written_bytes, "bytes written to the cache folder")        \
    COUNTER(CACHE_EVICTIONS, cache_evictions, "blocks removed from the cache folder for room")    \
    COUNTER(CACHE_REPAIRS, cache_repairs, "damaged blocks that were dropped and fetched again")

enum fore_counter {
#define FORE_COUNTER_NUMBER(constant, name, help) FORE_COUNTER_##constant,
    FORE_COUNTERS(FORE_COUNTER_NUMBER) FORE_COUNTER_COUNT
};

struct fore_counters {
    _Atomic uint64_t values[FORE_COUNTER_COUNT];

    /* From the start of an attempt to its first byte, or to its end if it brings none. Writes,
     * whose time depends on their size, are left out. */
    struct fore_histogram origin_latency;
};

static inline enum fore_counter fore_counter_of_venue(enum fore_venue venue)
{
    return (enum fore_counter)(FORE_COUNTER_NODE + (int)venue);
}

const char *fore_counter_name(enum fore_counter counter);
const char *fore_counter_help(enum fore_counter counter);

/* The value in the unit that the name states. */
double fore_counter_report(const struct fore_counters *counters, enum fore_counter counter);

static inline void fore_count(struct fore_counters *counters, enum fore_counter counter,
                              uint64_t amount)
{
    atomic_fetch_add_explicit(&counters->values[counter], amount, memory_order_relaxed);
}

#endif
