/* What someone wants to know about a trace: which layouts to try, and what makes one the best. */

#ifndef FORE_ADVICE_QUESTION_H
#define FORE_ADVICE_QUESTION_H

#include "advice/trial.h"

#define FORE_CHOICES_MAX 64
#define FORE_COMBINATIONS_MAX 1000

/* With none, it is swept or has its default. */
struct fore_choices {
    double values[FORE_CHOICES_MAX];
    size_t count;
};

enum fore_axis {
    FORE_AXIS_HOT_BYTES,
    FORE_AXIS_THRESHOLD,
    FORE_AXIS_COLD,
    FORE_AXIS_HOT,
    FORE_AXIS_WARM_BYTES,
    FORE_AXIS_POLICY,
    FORE_AXIS_COUNT
};

struct fore_question {
    struct fore_conditions conditions;
    struct fore_policy policy; /* for what no axis says */
    struct fore_choices axes[FORE_AXIS_COUNT];

    /* NAN where it is not asked for. */
    double budget;
    double hot_hit_rate;
};

/* With a node's defaults, and no trace. */
void fore_question_init(struct fore_question *question);

/* FORE_INVALID for thresholds that make no sense, or too many combinations. Needs no trace. */
FORE_MUST_USE enum fore_status fore_question_check(const struct fore_question *question,
                                                   struct fore_error *error);

static inline bool fore_question_sweeps(const struct fore_question *question, enum fore_axis axis)
{
    return question->axes[axis].count == 0;
}

#endif
