/* What a node's watch has counted, as plain numbers that belong to whoever asked for them. */

#ifndef FORE_SERVER_FIGURES_H
#define FORE_SERVER_FIGURES_H

#include "base/buffer.h"
#include "base/counters.h"
#include "base/venues.h"
#include "cache/tiering.h"
#include "lifecycle/keeper.h"
#include "namespace/pins.h"
#include "server/chronicle.h"

#define FORE_NAME_BYTES_MAX 64

/* The name of the sum of all that came after a table was full. */
#define FORE_OTHERS_NAME "(other)"

/* No request has this status, so it stands for one that was never answered. */
#define FORE_UNANSWERED 0
#define FORE_STATUS_LIMIT 600

enum fore_measure {
    FORE_REQUESTS,
    FORE_CLIENT_ERRORS, /* 4xx and 501 */
    FORE_SERVER_ERRORS, /* any other 5xx */
    FORE_SENT_BYTES,
    FORE_RECEIVED_BYTES,
    FORE_HIT_BYTES,
    FORE_MISS_BYTES,
    FORE_MEASURE_COUNT,
};

/* NotImplemented answers what a client should not have asked for. */
static inline bool fore_is_client_error(size_t status)
{
    return status / 100 == 4 || status == 501;
}

static inline bool fore_is_server_error(size_t status)
{
    return status / 100 == 5 && !fore_is_client_error(status);
}

struct fore_traffic {
    uint64_t values[FORE_MEASURE_COUNT];
};

/* Traffic that any thread may add to. */
struct fore_meter {
    _Atomic uint64_t values[FORE_MEASURE_COUNT];
};

void fore_meter_add(struct fore_meter *meter, const struct fore_traffic *traffic);
struct fore_traffic fore_meter_read(const struct fore_meter *meter);
void fore_traffic_add(struct fore_traffic *sum, const struct fore_traffic *traffic);

/* What became of a sample that an offloading loader asked for: a venue, or one of these. */
enum {
    FORE_OUTCOME_ERROR = FORE_VENUE_COUNT,
    FORE_OUTCOME_FATAL_ERROR, /* it crashed or hung a decoder */
    FORE_OUTCOME_COUNT,
};

extern const char *const fore_outcome_names[FORE_OUTCOME_COUNT];

struct fore_outcomes {
    uint64_t samples[FORE_OUTCOME_COUNT];
    uint64_t cpu_ns;
};

struct fore_outcomes fore_outcomes_since(const struct fore_outcomes *now,
                                         const struct fore_outcomes *then);
bool fore_outcomes_are_empty(const struct fore_outcomes *outcomes);

/* The node's sum of those, and its fore_transform_gauges. */
struct fore_transform_figures {
    struct fore_outcomes outcomes;
    uint64_t consumers;
    uint64_t queued_bytes;
    uint64_t running;
    uint64_t lost_processes;
    uint64_t busy_per_mille;
    uint64_t is_busy;
};

/* False until a loader has come to offload. */
bool fore_transforms_were_used(const struct fore_transform_figures *transforms);

/* A histogram that stands still. */
struct fore_spread {
    uint64_t counts[FORE_HISTOGRAM_BUCKETS];
    uint64_t sum_ns;
};

struct fore_spread fore_spread_of(const struct fore_histogram *histogram);
struct fore_spread fore_spread_since(const struct fore_spread *now, const struct fore_spread *then);
uint64_t fore_spread_count(const struct fore_spread *spread);

/* Estimated within its bucket, as Prometheus does. Negative if the spread is empty. */
double fore_spread_quantile_seconds(const struct fore_spread *spread, double share);

/* Sums over the tiers. Hot reads are those from RAM and the first folder, and cold ones the rest.
 */
struct fore_tier_flow {
    uint64_t hot_read_bytes;
    uint64_t cold_read_bytes;
    uint64_t promoted_bytes;
    uint64_t demoted_bytes;
};

struct fore_tier_flow fore_tier_flow_of(const struct fore_tiering_report *report);

/* The whole node at one time. */
struct fore_moment {
    uint64_t time_ns;
    struct fore_traffic traffic; /* of the mounts */
    uint64_t counters[FORE_COUNTER_COUNT];
    struct fore_spread origin_latency;
    struct fore_namespace_report report;
    struct fore_tier_flow tier_flow;
    uint64_t connections;
    struct fore_transform_figures transforms;
};

struct fore_operation_figures {
    char name[FORE_NAME_BYTES_MAX + 1];
    uint64_t by_status[FORE_STATUS_LIMIT];
    struct fore_spread latency;
};

struct fore_mount_figures {
    char name[FORE_NAME_BYTES_MAX + 1];
    struct fore_traffic traffic;
};

struct fore_job_figures {
    char name[FORE_NAME_BYTES_MAX + 1]; /* UTF-8, without control characters */
    struct fore_traffic traffic;
    uint64_t wait_ns;
    uint64_t waiting; /* requests, at present */
    uint64_t idle_ns;
    struct fore_outcomes outcomes;
};

struct fore_figures {
    struct fore_moment now;
    uint64_t uptime_ns;
    uint64_t started_wall_ns;
    struct fore_tiering_report tiering;
    struct fore_pin_totals pins;
    struct fore_keeper_report lifecycle;

    /* Arrays of the three above, by name. Mounts are those that were ever used. */
    struct fore_buffer operations;
    struct fore_buffer mounts;
    struct fore_buffer jobs;
};

void fore_figures_fini(struct fore_figures *figures);

/* All zeros for a mount that was never used. */
struct fore_traffic fore_figures_of_mount(const struct fore_figures *figures, const char *name);

#define FORE_TREND_JOBS_MAX 8

struct fore_job_trend {
    char name[FORE_NAME_BYTES_MAX + 1];
    uint64_t wait_ns[FORE_CHRONICLE_ROWS_MAX]; /* so far, at each moment */
};

/* The recent past, oldest first. */
struct fore_trend {
    uint64_t step_seconds;
    struct fore_moment moments[FORE_CHRONICLE_ROWS_MAX];
    size_t moment_count;

    /* Those that waited longest in it, the longest first. */
    struct fore_job_trend jobs[FORE_TREND_JOBS_MAX];
    size_t job_count;
};

#endif
