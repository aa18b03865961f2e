/* Writes the features of a job's events, for `forefeed learn operations` to fit a forest on. */

#include "base/observer.h"
#include "doctor/features.h"
#include "doctor/holmes.h"

void fore_holmes_write_header(FILE *stream)
{
    for (size_t i = 0; i < FORE_FEATURE_COUNT; i++)
        fprintf(stream, "%s,", fore_feature_names[i]);

    fputs("label,robust,forest\n", stream);
}

static void write_event(const struct fore_yardstick *yardstick, const struct fore_track *track,
                        const struct fore_event *event, FILE *stream)
{
    static const float no_shifts[FORE_FEATURE_COUNT];
    static const char *const labels[] = {
        [FORE_LABEL_NONE] = "", [FORE_LABEL_NORMAL] = "0", [FORE_LABEL_ABNORMAL] = "1"};

    const struct fore_forest *forest = yardstick->inquiry->forest;
    struct fore_appraisal appraisal = fore_event_appraise(yardstick, track, event);

    if (!appraisal.is_known)
        return;

    for (size_t i = 0; i < FORE_FEATURE_COUNT; i++)
        fprintf(stream, "%.9g,", (double)appraisal.features[i]);

    fprintf(stream, "%s,%d,", labels[event->operation->label], appraisal.is_outlier);

    if (forest != NULL)
        fprintf(stream, "%.9g", fore_forest_answer(forest, appraisal.features, no_shifts));

    fputc('\n', stream);
}

static void write_step(const struct fore_inquiry *inquiry, uint32_t step, FILE *stream)
{
    struct fore_yardstick yardstick = fore_yardstick_for(inquiry, step);

    for (size_t i = 0; i < inquiry->graph.track_count; i++) {
        const struct fore_track *track = inquiry->graph.tracks[i];

        for (size_t place = track->step_firsts[step];
             place < track->event_count && track->events[place].step == step; place++)
            write_event(&yardstick, track, &track->events[place], stream);
    }
}

enum fore_status fore_holmes_write_features(struct fore_job *job,
                                            const struct fore_holmes_options *options, FILE *stream,
                                            struct fore_error *error)
{
    struct fore_diagnosis unused = {0};
    struct fore_inquiry inquiry = {.graph = {.job = job, .diagnosis = &unused},
                                   .forest = options->forest};
    enum fore_status status = fore_inquiry_begin(&inquiry, true, error);

    for (uint32_t step = 0; step < inquiry.course.count && status == FORE_OK; step++) {
        write_step(&inquiry, step, stream);

        status = ferror(stream) ? fore_fail_errno(error, "writing the features")
                                : fore_check_interrupt(error);
    }

    fore_inquiry_fini(&inquiry);
    fore_diagnosis_fini(&unused);
    return status;
}
