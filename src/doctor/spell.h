/* Judges one suspect's delays over all steps: whether they matter, and in what pattern. Pure. */

#ifndef FORE_DOCTOR_SPELL_H
#define FORE_DOCTOR_SPELL_H

#include "doctor/diagnosis.h"

/* The job's steps. */
struct fore_course {
    const int64_t *numbers;
    const double *seconds;
    size_t count;
    double total_seconds;
    double usual_seconds; /* of one that nothing holds up, as far as the steps alone show */
    double *scratch;      /* room for one value a step */
};

/* The steps from `first` to `last` with a delay above the threshold are its hits. */
struct fore_spell {
    enum fore_pattern pattern; /* none if the delays do not matter */
    size_t first;
    size_t last;
    double threshold_seconds;
    size_t hit_count;
    int64_t period; /* in steps */

    double usual_delay_seconds;
    double lost_seconds;
    double correlation;
};

/* Less than this in a step is not worth a finding. */
double fore_least_delay(const struct fore_course *course);

/* Ranks that share processors are scheduled unevenly by about this much. It is the least delay that
 * counts where no peer can show what is normal. */
#define FORE_SCHEDULING_SECONDS 0.02

/* The values' deviation from step to step, which neither spikes nor a change of level move. */
double fore_course_jitter(const struct fore_course *course, const double *values);

/* A delay is in seconds, or NaN. One below `least_seconds` does not count. */
struct fore_spell fore_spell_judge(const struct fore_course *course, const double *delays,
                                   double least_seconds);

static inline bool fore_spell_hits(const struct fore_spell *spell, const double *delays,
                                   size_t step)
{
    return step >= spell->first && step <= spell->last && delays[step] > spell->threshold_seconds;
}

static inline bool fore_spell_is_steady(const struct fore_spell *spell)
{
    return spell->pattern == FORE_PATTERN_LASTING || spell->pattern == FORE_PATTERN_THROUGHOUT;
}

/* Scripts log, evaluate, save, collect garbage and start epochs at equal distances. This says that
 * the delays keep a period, and cost no more than such things may. */
bool fore_spell_is_chore(const struct fore_course *course, const struct fore_spell *spell);

/* The chance that, of all such hits falling at random on so many ranks, one rank gets so many. */
double fore_chance_of_hits(size_t hits, size_t all_hits, size_t rank_count);

#endif
