/* The machines, their clocks, and which of their series are compared with which. Pure. */

#ifndef FORE_DOCTOR_MINDER_FLEET_H
#define FORE_DOCTOR_MINDER_FLEET_H

#include <math.h>

#include "evidence/metrics.h"

/* Of two that differ, either could be the odd one. */
#define FORE_PEERS_MIN 3

struct fore_fleet_machine {
    const char *name;
    double first_seconds; /* of its readings, by its own clock */
    double last_seconds;
    double skew_seconds; /* by which its clock is ahead */
};

/* A series with at least two usable readings. Its times are by its machine's clock. */
struct fore_fleet_series {
    const struct fore_metric_series *source;
    size_t machine;
    double first_seconds;
    double last_seconds;
    double interval_seconds;
};

/* How a machine's parts become one value. */
enum fore_joining {
    FORE_JOIN_MEAN,
    FORE_JOIN_LEAST,
    FORE_JOIN_MOST,
};

/* One metric of at least FORE_PEERS_MIN machines: of the same part in each, or of parts joined. */
struct fore_comparison {
    const char *metric;
    const char *part; /* for people; may be empty */
    enum fore_joining joining;
    const struct fore_fleet_series *series; /* in order of machine */
    size_t series_count;
    size_t machine_count;
};

/* It borrows from the metrics. */
struct fore_fleet {
    struct fore_fleet_machine *machines; /* in order of name */
    size_t machine_count;
    struct fore_fleet_series *series;
    size_t series_count;
    struct fore_buffer comparisons; /* in order of metric and part */
    size_t metric_count;
    double start_seconds; /* of a typical machine's record */
    double seconds;       /* its length */
};

/* Leaves room to add and subtract readings, and to hold one in a float. */
static inline bool fore_reading_is_usable(const struct fore_reading *reading)
{
    return fabs(reading->value) < 1e30 && fabs(reading->seconds) < 1e12;
}

/* The fleet needs fini even after a failure. */
FORE_MUST_USE enum fore_status fore_fleet_init(struct fore_fleet *fleet,
                                               const struct fore_metrics *metrics,
                                               struct fore_error *error);
void fore_fleet_fini(struct fore_fleet *fleet);

#endif
