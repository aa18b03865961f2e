/* An event's like is the one at the same place in another step: the first receive of a pipeline
 * always waits long, and must not be measured against the tenth. */

#include "doctor/features.h"

#include <math.h>

#include "base/numbers.h"
#include "doctor/holmes.h"
#include "model/robust.h"

#define REFERENCES_LEAST 3

/* Operations that are launched together may start in any order. */
#define PLACES_ASTRAY_MAX 3

#define RESOLUTION_SECONDS 1e-6
#define DEVIATIONS_PER_QUARTILE_RANGE 0.7413
#define OUTLIER_DEVIATIONS 3
#define OUTLIER_SHARE_OF_STEP 0.02
#define OUTLIER_SHARE_OF_MEDIAN 0.25

#define DRIFT_SAMPLES_MAX 256
#define DRIFT_LEAST 0.1 /* of a natural logarithm */

const char *const fore_feature_names[] = {
    [FORE_FEATURE_DURATION] = "log_duration",
    [FORE_FEATURE_MEAN] = "log_mean",
    [FORE_FEATURE_DEVIATION] = "log_deviation",
    [FORE_FEATURE_LOWER_QUARTILE] = "log_lower_quartile",
    [FORE_FEATURE_MEDIAN] = "log_median",
    [FORE_FEATURE_UPPER_QUARTILE] = "log_upper_quartile",
    [FORE_FEATURE_SIZE] = "log_size",
    [FORE_FEATURE_STEP] = "log_step",
    [FORE_FEATURE_EXPECTED_STEP] = "log_expected_step",
    [FORE_FEATURE_Z_SCORE] = "z_score",
    [FORE_FEATURE_QUARTILE_SCORE] = "quartile_score",
    [FORE_FEATURE_OVER_MEDIAN] = "over_median",
    [FORE_FEATURE_SHARE_OF_STEP] = "share_of_step",
    [FORE_FEATURE_STEP_RATIO] = "step_ratio",
    [FORE_FEATURE_RANK] = "rank",
    [FORE_FEATURE_PATTERN] = "pattern",
};

const size_t fore_feature_count = FORE_FEATURE_COUNT;

struct summary {
    double mean;
    double deviation;
    double quartiles[3];
};

static const struct fore_event *like_in_step(const struct fore_track *track,
                                             const struct fore_event *event, uint32_t step)
{
    size_t place = track->step_firsts[step] + (size_t)(event - track->events) -
                   track->step_firsts[event->step];

    for (size_t tried = 0; tried <= 2 * (size_t)PLACES_ASTRAY_MAX; tried++) {
        size_t near = tried % 2 == 0 ? place + tried / 2 : place - (tried + 1) / 2;
        const struct fore_event *like = near < track->event_count ? &track->events[near] : NULL;

        if (like != NULL && like->step == step && like->operation->name == event->operation->name &&
            fore_circuit_compare(&like->circuit, &event->circuit) == 0)
            return like;
    }
    return NULL;
}

static struct summary summarise(double *seconds, size_t count)
{
    struct summary summary = {0};
    double squares = 0;

    for (size_t i = 0; i < count; i++)
        summary.mean += seconds[i] / (double)count;

    for (size_t i = 0; i < count; i++)
        squares += (seconds[i] - summary.mean) * (seconds[i] - summary.mean);

    summary.deviation = sqrt(squares / (double)(count - 1));

    for (size_t i = 0; i < FORE_COUNT_OF(summary.quartiles); i++)
        summary.quartiles[i] = fore_quantile(seconds, count, 0.25 * (double)(i + 1));

    return summary;
}

static double log_of_time(double seconds)
{
    return log(seconds + RESOLUTION_SECONDS);
}

static void describe(const struct fore_inquiry *inquiry, const struct fore_track *track,
                     const struct fore_event *event, const struct summary *usual, float *features)
{
    double seconds = fore_event_seconds(event);
    double step = inquiry->course.seconds[event->step];
    double expected = inquiry->expected_seconds[event->step];
    const double *quartiles = usual->quartiles;

    const double values[FORE_FEATURE_COUNT] = {
        [FORE_FEATURE_DURATION] = log_of_time(seconds),
        [FORE_FEATURE_MEAN] = log_of_time(usual->mean),
        [FORE_FEATURE_DEVIATION] = log_of_time(usual->deviation),
        [FORE_FEATURE_LOWER_QUARTILE] = log_of_time(quartiles[0]),
        [FORE_FEATURE_MEDIAN] = log_of_time(quartiles[1]),
        [FORE_FEATURE_UPPER_QUARTILE] = log_of_time(quartiles[2]),
        [FORE_FEATURE_SIZE] = log1p((double)event->operation->bytes),
        [FORE_FEATURE_STEP] = log_of_time(step),
        [FORE_FEATURE_EXPECTED_STEP] = log_of_time(expected),
        [FORE_FEATURE_Z_SCORE] = (seconds - usual->mean) / (usual->deviation + RESOLUTION_SECONDS),
        [FORE_FEATURE_QUARTILE_SCORE] =
            (seconds - quartiles[2]) / (quartiles[2] - quartiles[0] + RESOLUTION_SECONDS),
        [FORE_FEATURE_OVER_MEDIAN] = seconds / (quartiles[1] + RESOLUTION_SECONDS),
        [FORE_FEATURE_SHARE_OF_STEP] = (seconds - quartiles[1]) / expected,
        [FORE_FEATURE_STEP_RATIO] = step / expected,
        [FORE_FEATURE_RANK] = (double)track->rank / fore_job_world_size(inquiry->graph.job),
        [FORE_FEATURE_PATTERN] = event->operation->kind,
    };

    for (size_t i = 0; i < FORE_FEATURE_COUNT; i++)
        features[i] = (float)values[i];
}

struct fore_appraisal fore_event_appraise(const struct fore_yardstick *yardstick,
                                          const struct fore_track *track,
                                          const struct fore_event *event)
{
    const struct fore_inquiry *inquiry = yardstick->inquiry;
    struct fore_appraisal appraisal = {0};
    double seconds[FORE_MONITOR_WINDOW];
    size_t count = 0;

    for (size_t i = 0; i < yardstick->reference_count && event->step != FORE_NO_STEP; i++) {
        const struct fore_event *like = like_in_step(track, event, yardstick->references[i]);

        if (like != NULL && like != event)
            seconds[count++] = fore_event_seconds(like);
    }

    if (count < REFERENCES_LEAST)
        return appraisal;

    struct summary usual = summarise(seconds, count);
    double spread = DEVIATIONS_PER_QUARTILE_RANGE * (usual.quartiles[2] - usual.quartiles[0]);
    double least = fmin(OUTLIER_SHARE_OF_MEDIAN * usual.quartiles[1],
                        OUTLIER_SHARE_OF_STEP * inquiry->expected_seconds[event->step]);

    describe(inquiry, track, event, &usual, appraisal.features);

    appraisal.is_known = true;
    appraisal.excess_seconds = fore_event_seconds(event) - usual.quartiles[1];
    appraisal.is_outlier = appraisal.excess_seconds > fmax(OUTLIER_DEVIATIONS * spread, least);
    appraisal.is_abnormal =
        inquiry->forest == NULL
            ? appraisal.is_outlier
            : fore_forest_answer(inquiry->forest, appraisal.features, yardstick->shifts) > 0.5;
    return appraisal;
}

/* Where the nearest regular step's times and sizes lie apart from those that the forest was fitted
 * on, its thresholds for them move by as much. */
static void follow_drift(struct fore_yardstick *yardstick)
{
    const struct fore_track *track = yardstick->inquiry->graph.pacesetter;
    uint32_t step = yardstick->references[0];
    double samples[FORE_FEATURE_Z_SCORE][DRIFT_SAMPLES_MAX];
    size_t count = 0;

    for (size_t i = track->step_firsts[step];
         i < track->event_count && track->events[i].step == step && count < DRIFT_SAMPLES_MAX;
         i++) {
        struct fore_appraisal appraisal = fore_event_appraise(yardstick, track, &track->events[i]);

        for (size_t feature = 0; feature < FORE_FEATURE_Z_SCORE; feature++)
            samples[feature][count] = appraisal.features[feature];

        count += appraisal.is_known;
    }

    for (size_t feature = 0; feature < FORE_FEATURE_Z_SCORE; feature++) {
        double drift =
            fore_median(samples[feature], count) - yardstick->inquiry->forest->centres[feature];

        if (fabs(drift) > DRIFT_LEAST)
            yardstick->shifts[feature] = (float)drift;
    }
}

static void refer_if_regular(struct fore_yardstick *yardstick, uint32_t step)
{
    if (!fore_inquiry_is_irregular(yardstick->inquiry, step))
        yardstick->references[yardstick->reference_count++] = step;
}

struct fore_yardstick fore_yardstick_for(const struct fore_inquiry *inquiry, uint32_t step)
{
    struct fore_yardstick yardstick = {.inquiry = inquiry};

    for (uint32_t i = step; i > 0 && yardstick.reference_count < FORE_MONITOR_WINDOW; i--)
        refer_if_regular(&yardstick, i - 1);

    for (uint32_t i = step + 1;
         i < inquiry->course.count && yardstick.reference_count < FORE_MONITOR_WINDOW / 2; i++)
        refer_if_regular(&yardstick, i);

    if (inquiry->forest != NULL && yardstick.reference_count > 0)
        follow_drift(&yardstick);

    return yardstick;
}
