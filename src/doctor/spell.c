/* A steady delay is looked for first: a stretch in which most steps have it. Failing that, the
 * larger delays are spikes, which are periodic if they begin at equal distances. */

#include "doctor/spell.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "model/robust.h"

#define LEAST_SHARE_OF_STEP 0.08
#define LEAST_DELAY_SECONDS 0.005
#define LEAST_SHARE_LOST 0.01
#define CHORE_SHARE_MAX 0.05

/* Of the distance between two normal values, in deviations. */
#define LOWER_QUARTILE_OF_DIFFERENCES 0.45

#define STEADY_STEPS_LEAST 5
#define STEADY_SHARE_LEAST 0.75
#define MISS_PENALTY 1.5

/* Of all the time in delays. Otherwise the stretch is one of several. */
#define STRETCH_SHARE_LEAST 0.55

/* One spike alone must be this large. */
#define LONE_SHARE_LEAST 0.1
#define LONE_SECONDS_LEAST 0.5

#define SPIKE_SHARE_OF_LARGE 0.4
#define ONSETS_LEAST 3
#define EVEN_SHARE_LEAST 0.7

double fore_least_delay(const struct fore_course *course)
{
    return fmax(LEAST_SHARE_OF_STEP * course->usual_seconds, LEAST_DELAY_SECONDS);
}

static double jitter_at(const struct fore_course *course, const double *values, size_t lag)
{
    for (size_t i = lag; i < course->count; i++)
        course->scratch[i - lag] = fabs(values[i] - values[i - lag]);

    return fore_quantile(course->scratch, course->count - fore_min(lag, course->count), 0.25) /
           LOWER_QUARTILE_OF_DIFFERENCES;
}

/* Where every other step is slow, only the second lag shows the noise. */
double fore_course_jitter(const struct fore_course *course, const double *values)
{
    return fmin(jitter_at(course, values, 1), jitter_at(course, values, 2));
}

/* Leaves the hits' delays in the scratch space. */
static void count_hits(const struct fore_course *course, const double *delays,
                       struct fore_spell *spell)
{
    spell->hit_count = 0;

    for (size_t i = spell->first; i <= spell->last; i++) {
        if (fore_spell_hits(spell, delays, i))
            course->scratch[spell->hit_count++] = delays[i];
    }

    spell->usual_delay_seconds = fore_median(course->scratch, spell->hit_count);
}

static void find_stretch(const struct fore_course *course, const double *delays,
                         struct fore_spell *spell)
{
    double best = 0;
    double score = 0;
    size_t first = 0;

    for (size_t i = 0; i < course->count; i++) {
        if (isnan(delays[i]))
            continue;

        if (score <= 0) {
            score = 0;
            first = i;
        }

        score += delays[i] > spell->threshold_seconds ? 1 : -MISS_PENALTY;

        if (score > best) {
            best = score;
            spell->first = first;
            spell->last = i;
        }
    }
}

static size_t known_count(const double *delays, size_t first, size_t end)
{
    size_t count = 0;

    for (size_t i = first; i < end; i++)
        count += isnan(delays[i]) ? 0 : 1;

    return count;
}

/* No step counts for more than a usual hit, so that one long pause elsewhere hides nothing. */
static double share_in_stretch(const struct fore_course *course, const double *delays,
                               const struct fore_spell *spell)
{
    double inside = 0;
    double all = 0;

    for (size_t i = 0; i < course->count; i++) {
        double delay = delays[i] > spell->usual_delay_seconds / 2 ? 1 : 0;

        all += delay;
        inside += i >= spell->first && i <= spell->last ? delay : 0;
    }
    return inside / all;
}

static struct fore_spell judge_steady(const struct fore_course *course, const double *delays,
                                      double least_seconds)
{
    struct fore_spell spell = {.threshold_seconds = least_seconds / 2};

    find_stretch(course, delays, &spell);
    count_hits(course, delays, &spell);

    /* Noise beside a large delay is no part of its stretch. */
    if (spell.usual_delay_seconds / 3 > spell.threshold_seconds) {
        spell.threshold_seconds = spell.usual_delay_seconds / 3;
        find_stretch(course, delays, &spell);
        count_hits(course, delays, &spell);
    }

    size_t known = known_count(delays, 0, course->count);
    size_t inside = known_count(delays, spell.first, spell.last + 1);
    bool is_long = spell.hit_count >= STEADY_STEPS_LEAST || (spell.hit_count == known && known > 2);

    if (!is_long || spell.usual_delay_seconds < least_seconds ||
        (double)spell.hit_count < STEADY_SHARE_LEAST * (double)inside ||
        share_in_stretch(course, delays, &spell) < STRETCH_SHARE_LEAST)
        return spell;

    spell.pattern = known - inside <= known / 10 ? FORE_PATTERN_THROUGHOUT : FORE_PATTERN_LASTING;
    return spell;
}

/* The distance at which most runs of hits begin, or 0. */
static int64_t find_period(const struct fore_course *course, const double *delays,
                           const struct fore_spell *spell)
{
    size_t count = 0;
    size_t onset = SIZE_MAX;

    for (size_t i = spell->first; i <= spell->last; i++) {
        if (!fore_spell_hits(spell, delays, i) || (i > 0 && fore_spell_hits(spell, delays, i - 1)))
            continue;

        /* A run at the very start may have begun before it. */
        if (onset != SIZE_MAX && (onset > 0 || !fore_spell_hits(spell, delays, 1)))
            course->scratch[count++] = (double)course->numbers[i] - (double)course->numbers[onset];

        onset = i;
    }

    if (count + 1 < ONSETS_LEAST)
        return 0;

    double period = fore_lower_median(course->scratch, count);
    double even_count = 0;

    for (size_t i = 0; i < count; i++)
        even_count += fabs(course->scratch[i] - period) <= floor(period / 16);

    double span = (double)course->numbers[course->count - 1] - (double)course->numbers[0];
    bool could_be_chance = count + 1 == ONSETS_LEAST && (span > (ONSETS_LEAST + 2) * period ||
                                                         spell->hit_count % ONSETS_LEAST != 0);

    return even_count >= EVEN_SHARE_LEAST * (double)count && !could_be_chance && period < 0x1p62
               ? (int64_t)period
               : 0;
}

static struct fore_spell judge_spikes(const struct fore_course *course, const double *delays,
                                      double least_seconds)
{
    struct fore_spell spell = {.last = course->count - 1, .threshold_seconds = least_seconds};

    count_hits(course, delays, &spell);

    if (spell.hit_count == 0)
        return spell;

    double second_largest = 1 - 1 / fmax(1, (double)spell.hit_count - 1);
    double large = fore_quantile(course->scratch, spell.hit_count, fmin(0.75, second_largest));

    spell.threshold_seconds = fmax(least_seconds, SPIKE_SHARE_OF_LARGE * large);
    count_hits(course, delays, &spell);

    spell.period = find_period(course, delays, &spell);
    spell.pattern = spell.period > 0 ? FORE_PATTERN_PERIODIC : FORE_PATTERN_SPIKES;
    return spell;
}

/* A delay that did not lengthen its step, or the next, fell into slack. */
static double lost_seconds(const struct fore_course *course, const double *delays,
                           const struct fore_spell *spell)
{
    size_t calm_count = 0;

    for (size_t i = 0; i < course->count && spell->pattern != FORE_PATTERN_THROUGHOUT; i++) {
        if (!fore_spell_hits(spell, delays, i) && !isnan(delays[i]))
            course->scratch[calm_count++] = course->seconds[i];
    }

    double calm = calm_count > 0 ? fore_median(course->scratch, calm_count) : 0;
    double lost = 0;

    for (size_t i = spell->first; i <= spell->last; i++) {
        if (!fore_spell_hits(spell, delays, i))
            continue;

        double growth = fmax(0, course->seconds[i] - calm);
        double next = i + 1 < course->count ? fmax(0, course->seconds[i + 1] - calm) : 0;
        bool is_next_hit = i + 1 < course->count && fore_spell_hits(spell, delays, i + 1);

        lost += fmin(delays[i], is_next_hit ? fmax(growth, next) : growth + next);
    }
    return fmin(lost, course->total_seconds);
}

struct fore_spell fore_spell_judge(const struct fore_course *course, const double *delays,
                                   double least_seconds)
{
    struct fore_spell spell = judge_steady(course, delays, least_seconds);

    if (spell.pattern == FORE_PATTERN_NONE)
        spell = judge_spikes(course, delays, least_seconds);
    if (spell.pattern == FORE_PATTERN_NONE)
        return spell;

    spell.lost_seconds = lost_seconds(course, delays, &spell);

    /* A delay late in one rank's step lengthens the next step of another. */
    spell.correlation = fmax(fore_correlation(delays, course->seconds, course->count),
                             fore_correlation(delays, course->seconds + 1, course->count - 1));

    /* What is still going on matters, however much of the record came before it. */
    bool goes_on = fore_spell_is_steady(&spell) && spell.last + 2 >= course->count;
    bool is_felt = spell.lost_seconds >= (double)spell.hit_count * least_seconds / 2;

    double least_lost = spell.hit_count > 1
                            ? LEAST_SHARE_LOST * course->total_seconds
                            : fmax(LONE_SHARE_LEAST * course->total_seconds, LONE_SECONDS_LEAST);

    if (!is_felt || (!goes_on && spell.lost_seconds < least_lost))
        spell.pattern = FORE_PATTERN_NONE;

    return spell;
}

bool fore_spell_is_chore(const struct fore_course *course, const struct fore_spell *spell)
{
    return spell->pattern == FORE_PATTERN_PERIODIC &&
           spell->lost_seconds < CHORE_SHARE_MAX * course->total_seconds;
}

static double log_factorial(size_t value)
{
    int sign;

    return lgamma_r((double)value + 1, &sign);
}

double fore_chance_of_hits(size_t hits, size_t all_hits, size_t rank_count)
{
    if (rank_count < 2 || hits * rank_count <= all_hits)
        return 1;

    double one = 1 / (double)rank_count;
    double term =
        exp(log_factorial(all_hits) - log_factorial(hits) - log_factorial(all_hits - hits) +
            (double)hits * log(one) + (double)(all_hits - hits) * log1p(-one));
    double tail = 0;

    for (size_t count = hits; count <= all_hits && term > tail * 1e-6; count++) {
        tail += term;
        term *= (double)(all_hits - count) / (double)(count + 1) * one / (1 - one);
    }
    return fmin(1, tail * (double)rank_count);
}
