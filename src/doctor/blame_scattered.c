/* Delays that fall now on one rank of a stage and now on another, and so accuse none. */

#include "doctor/blame.h"

#include <math.h>
#include <stdlib.h>

#include "doctor/charge.h"
#include "doctor/measure_words.h"
#include "doctor/phrases.h"

/* Any large job has a pause somewhere now and then. These must be frequent, or costly. */
#define FREQUENT_SHARE 0.25
#define COSTLY_SHARE 0.06
#define HITS_LEAST 3

struct hearing {
    const struct fore_inquiry *inquiry;
    const struct fore_stage *stage;
    size_t stage_count;
    enum fore_measure measure;
    double *delays;
};

static size_t count_slowest_ranks(const struct hearing *hearing, const struct fore_spell *spell)
{
    const struct fore_stage *stage = hearing->stage;
    size_t count = 0;

    for (size_t i = 0; i < stage->count; i++) {
        const double *own = stage->tracks[i]->seconds[hearing->measure];
        bool was_slowest = false;

        for (size_t step = spell->first; step <= spell->last && !was_slowest; step++)
            was_slowest = fore_spell_hits(spell, hearing->delays, step) &&
                          own[step] >= stage->high[hearing->measure][step];

        count += was_slowest;
    }
    return count;
}

static bool is_more_than_pauses(const struct fore_course *course, const struct fore_spell *spell)
{
    if (fore_spell_is_chore(course, spell))
        return false;
    if (spell->pattern != FORE_PATTERN_SPIKES)
        return spell->pattern != FORE_PATTERN_NONE && spell->hit_count > HITS_LEAST;

    return spell->hit_count >= HITS_LEAST &&
           ((double)spell->hit_count >= FREQUENT_SHARE * (double)course->count ||
            spell->lost_seconds >= COSTLY_SHARE * course->total_seconds);
}

static void charge(const struct hearing *hearing)
{
    const struct fore_inquiry *inquiry = hearing->inquiry;
    const struct fore_measure_words *words = fore_measure_words(hearing->measure);
    const double *middle = hearing->stage->middle[hearing->measure];
    const double *slowest = hearing->stage->high[hearing->measure];
    double least = fmax(fore_least_delay(&inquiry->course), FORE_SCHEDULING_SECONDS);

    /* A costly batch is as costly in each stage that it passes. */
    double passes = hearing->measure == FORE_MEASURE_COMPUTE ? (double)hearing->stage_count : 1;

    for (size_t step = 0; step < inquiry->course.count; step++)
        hearing->delays[step] = (slowest[step] - middle[step]) *
                                fmin(passes, inquiry->course.seconds[step] / slowest[step]);

    struct fore_spell spell = fore_spell_judge(&inquiry->course, hearing->delays, least);

    if (!is_more_than_pauses(&inquiry->course, &spell))
        return;

    size_t slowest_count = count_slowest_ranks(hearing, &spell);
    struct fore_curves curves = {words->title_of_slowest, slowest,
                                 hearing->stage->low[hearing->measure], middle, middle};
    struct fore_finding *finding =
        slowest_count > 1 ? fore_charge_open(inquiry, words->scattered_kind, &spell, &curves)
                          : NULL;

    if (finding == NULL)
        return;

    fore_buffer_print(&finding->verdict, "%s ", words->scattered);
    fore_charge_print_when(inquiry, &spell, &finding->verdict);
    fore_buffer_print(&finding->verdict, ", and no one device is at fault.");

    fore_buffer_print(
        &finding->evidence,
        "In %zu of %zu steps, the slowest rank spent about %s %s, against %s for the middle one. "
        "%zu different ranks were the slowest, of %zu with the same work.",
        spell.hit_count, inquiry->course.count,
        fore_phrase_seconds(fore_charge_usual(inquiry, &spell, hearing->delays, slowest)).text,
        words->activity,
        fore_phrase_seconds(fore_charge_usual(inquiry, &spell, hearing->delays, middle)).text,
        slowest_count, hearing->stage->count);
    fore_buffer_print(&finding->advice, "%s", words->advice_for_scattered);
}

void fore_blame_scattered(const struct fore_inquiry *inquiry, const struct fore_stages *stages,
                          const struct fore_stage *stage, enum fore_measure measure)
{
    struct hearing hearing = {inquiry, stage, stages->count, measure,
                              fore_graph_new_series(&inquiry->graph)};

    if (hearing.delays != NULL)
        charge(&hearing);
    else
        inquiry->graph.diagnosis->failed = true;

    free(hearing.delays);
}
