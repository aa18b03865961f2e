/* Compares an event with its like in the regular steps nearby, and says whether it is abnormal. */

#ifndef FORE_DOCTOR_FEATURES_H
#define FORE_DOCTOR_FEATURES_H

#include "doctor/inquiry.h"
#include "doctor/monitor.h"

/* Those before the first ratio are logarithms of times and sizes, which drift from job to job. */
enum fore_feature {
    FORE_FEATURE_DURATION,
    FORE_FEATURE_MEAN,
    FORE_FEATURE_DEVIATION,
    FORE_FEATURE_LOWER_QUARTILE,
    FORE_FEATURE_MEDIAN,
    FORE_FEATURE_UPPER_QUARTILE,
    FORE_FEATURE_SIZE,
    FORE_FEATURE_STEP,
    FORE_FEATURE_EXPECTED_STEP,

    FORE_FEATURE_Z_SCORE,
    FORE_FEATURE_QUARTILE_SCORE,
    FORE_FEATURE_OVER_MEDIAN,
    FORE_FEATURE_SHARE_OF_STEP,
    FORE_FEATURE_STEP_RATIO,
    FORE_FEATURE_RANK,
    FORE_FEATURE_PATTERN,
    FORE_FEATURE_COUNT
};

/* What the events of one step are judged against. */
struct fore_yardstick {
    const struct fore_inquiry *inquiry;
    uint32_t references[FORE_MONITOR_WINDOW]; /* regular steps, the nearest first */
    size_t reference_count;
    float shifts[FORE_FEATURE_COUNT];
};

struct fore_appraisal {
    bool is_known; /* otherwise too few other steps have such an event */
    double excess_seconds;
    bool is_outlier;  /* by robust statistics */
    bool is_abnormal; /* by the forest, if there is one */
    float features[FORE_FEATURE_COUNT];
};

struct fore_yardstick fore_yardstick_for(const struct fore_inquiry *inquiry, uint32_t step);

struct fore_appraisal fore_event_appraise(const struct fore_yardstick *yardstick,
                                          const struct fore_track *track,
                                          const struct fore_event *event);

#endif
