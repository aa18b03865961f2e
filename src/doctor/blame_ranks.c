/* A rank's delay is what it spends on a measure beyond the middle of its stage. It is accused only
 * if it has more such delays than chance would give any one of the stage's ranks. */

#include "doctor/blame.h"

#include <math.h>
#include <stdlib.h>

#include "doctor/charge.h"
#include "doctor/measure_words.h"
#include "doctor/phrases.h"
#include "model/robust.h"

/* Where no peer has a like delay, or the delays keep a period, that is evidence already. */
#define CHANCE_MAX 0.005
#define CHANCE_MAX_ALONE 0.07

/* Delays of this share of a step need no more steps to prove them. */
#define GROSS_STEADY_SHARE 0.15
#define GROSS_SPIKE_SHARE 1

#define FINDINGS_MAX 8

/* Any large job has a pause somewhere now and then. Scattered delays must be frequent, or costly.
 */
#define SCATTERED_FREQUENT_SHARE 0.25
#define SCATTERED_COSTLY_SHARE 0.06
#define SCATTERED_HITS_LEAST 3

struct suspect {
    const struct fore_track *track;
    struct fore_spell spell;
    bool is_charged;
};

struct hearing {
    struct fore_inquiry *inquiry;
    const struct fore_stage *stage;
    size_t stage_count;
    enum fore_measure measure;
    const double *baseline; /* for each step */
    double *delays;
    struct fore_buffer suspects;
};

static void measure_delays(const struct hearing *hearing, const struct fore_track *track)
{
    for (size_t step = 0; step < hearing->inquiry->course.count; step++)
        hearing->delays[step] = track->seconds[hearing->measure][step] - hearing->baseline[step];
}

static size_t count_like_hits(const struct hearing *hearing, const struct fore_track *track,
                              const struct fore_spell *spell)
{
    double least = fmax(spell->threshold_seconds, spell->usual_delay_seconds / 2);
    size_t count = 0;

    for (size_t step = spell->first; step <= spell->last; step++)
        count += track->seconds[hearing->measure][step] - hearing->baseline[step] > least;

    return count;
}

/* A wait for data was measured, not inferred, so once is enough. */
static bool is_gross(const struct hearing *hearing, const struct fore_spell *spell)
{
    double share = spell->usual_delay_seconds / hearing->inquiry->course.usual_seconds;

    if (fore_spell_is_steady(spell))
        return share > GROSS_STEADY_SHARE;

    return share > GROSS_SPIKE_SHARE &&
           (spell->hit_count > 1 || hearing->measure != FORE_MEASURE_COMPUTE);
}

/* A whole machine may be at fault, so its other ranks are witnesses only if there are no others. */
static bool stands_out(const struct hearing *hearing, const struct suspect *suspect)
{
    const struct fore_stage *stage = hearing->stage;
    size_t hits[2] = {0};
    size_t peers[2] = {0};

    for (size_t i = 0; i < stage->count; i++) {
        bool is_near = fore_graph_share_machine(&hearing->inquiry->graph, stage->tracks[i]->rank,
                                                suspect->track->rank);

        if (stage->tracks[i] != suspect->track) {
            hits[is_near] += count_like_hits(hearing, stage->tracks[i], &suspect->spell);
            peers[is_near]++;
        }
    }

    size_t side = peers[0] == 0;
    size_t own_hits = count_like_hits(hearing, suspect->track, &suspect->spell);
    double chance = fore_chance_of_hits(own_hits, own_hits + hits[side], peers[side] + 1);

    if (stage->count == 1)
        return suspect->spell.hit_count >= SCATTERED_HITS_LEAST;

    if (hits[side] > 0)
        return chance <
               (suspect->spell.pattern == FORE_PATTERN_PERIODIC ? CHANCE_MAX_ALONE : CHANCE_MAX);

    return chance < CHANCE_MAX_ALONE || is_gross(hearing, &suspect->spell);
}

static void list_suspects(struct hearing *hearing)
{
    const struct fore_course *course = &hearing->inquiry->course;

    for (size_t i = 0; i < hearing->stage->count; i++) {
        struct suspect suspect = {.track = hearing->stage->tracks[i]};

        measure_delays(hearing, suspect.track);
        suspect.spell = fore_spell_judge(course, hearing->delays, fore_least_delay(course));

        if (suspect.spell.pattern != FORE_PATTERN_NONE && stands_out(hearing, &suspect))
            fore_buffer_append(&hearing->suspects, &suspect, sizeof suspect);
    }

    hearing->inquiry->graph.diagnosis->failed |= hearing->suspects.failed;
}

static bool is_alike(const struct suspect *first, const struct suspect *second)
{
    return first->spell.pattern == second->spell.pattern &&
           second->spell.lost_seconds > first->spell.lost_seconds / 2;
}

/* The last finding takes all who are left. */
static void name_accomplices(struct hearing *hearing, const struct suspect *worst, bool takes_all,
                             struct fore_finding *finding)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(hearing->suspects, struct suspect); i++) {
        struct suspect *other = &FORE_ITEMS(hearing->suspects, struct suspect)[i];
        bool is_near = fore_graph_share_machine(&hearing->inquiry->graph, worst->track->rank,
                                                other->track->rank);

        if (!other->is_charged &&
            (other == worst || takes_all || (is_near && is_alike(worst, other)))) {
            fore_charge_name_rank(hearing->inquiry, finding, other->track->rank);
            other->is_charged = true;
        }
    }
}

static void print_evidence(const struct hearing *hearing, const struct suspect *suspect,
                           struct fore_buffer *text)
{
    const struct fore_inquiry *inquiry = hearing->inquiry;
    const struct fore_spell *spell = &suspect->spell;
    const double *own = suspect->track->seconds[hearing->measure];
    size_t peer_count = hearing->stage->count - 1;

    fore_buffer_print(
        text, "In %zu of %zu steps, rank %u spent about %s %s, against %s ", spell->hit_count,
        inquiry->course.count, suspect->track->rank,
        fore_phrase_seconds(fore_charge_usual(inquiry, spell, hearing->delays, own)).text,
        fore_measure_words(hearing->measure)->activity,
        fore_phrase_seconds(fore_charge_usual(inquiry, spell, hearing->delays, hearing->baseline))
            .text);

    if (peer_count == 0)
        fore_buffer_print(text, "in its other steps.");
    else if (peer_count == 1)
        fore_buffer_print(text, "for the other rank with the same work.");
    else
        fore_buffer_print(text, "for %zu other ranks with the same work.", peer_count);
}

/* The band is that of the others, so that the suspect stands outside it. */
static void draw_peers(const struct hearing *hearing, struct fore_finding *finding)
{
    struct fore_curve_point *points = FORE_ITEMS(finding->curve.points, struct fore_curve_point);
    const uint32_t *named = FORE_ITEMS(finding->ranks, uint32_t);
    size_t passed = 0;

    for (size_t i = 0; i < hearing->stage->count && !finding->curve.points.failed; i++) {
        const struct fore_track *peer = hearing->stage->tracks[i];

        if (passed < FORE_ITEM_COUNT(finding->ranks, uint32_t) && named[passed] == peer->rank) {
            passed++;
            continue;
        }

        for (size_t step = 0; step < hearing->inquiry->course.count; step++) {
            float seconds = (float)peer->seconds[hearing->measure][step];

            points[step].low = fminf(points[step].low, seconds);
            points[step].high = fmaxf(points[step].high, seconds);
        }
    }
}

static void charge(struct hearing *hearing, const struct suspect *suspect, bool takes_all)
{
    const struct fore_measure_words *words = fore_measure_words(hearing->measure);
    struct fore_curves curves = {.title = words->title,
                                 .suspect = suspect->track->seconds[hearing->measure],
                                 .middle = hearing->baseline};
    struct fore_finding *finding =
        fore_charge_open(hearing->inquiry, words->kind, &suspect->spell, &curves);

    if (finding == NULL)
        return;

    measure_delays(hearing, suspect->track);
    name_accomplices(hearing, suspect, takes_all, finding);
    draw_peers(hearing, finding);

    fore_charge_print_ranks(finding, &finding->verdict, true);
    fore_buffer_print(&finding->verdict, " %s ",
                      finding->ranks.length == sizeof(uint32_t) ? words->of_one : words->of_many);
    fore_charge_print_when(hearing->inquiry, &suspect->spell, &finding->verdict);
    fore_buffer_print(&finding->verdict, ", and the others wait.");

    print_evidence(hearing, suspect, &finding->evidence);
    fore_charge_corroborate(hearing->inquiry, finding, &suspect->spell, hearing->delays);
    fore_buffer_print(&finding->advice, "%s", words->advice_for_rank);
}

static void charge_suspects(struct hearing *hearing)
{
    for (size_t count = 1; count <= FINDINGS_MAX; count++) {
        const struct suspect *worst = NULL;

        for (size_t i = 0; i < FORE_ITEM_COUNT(hearing->suspects, struct suspect); i++) {
            const struct suspect *suspect = &FORE_ITEMS(hearing->suspects, struct suspect)[i];

            if (!suspect->is_charged &&
                (worst == NULL || suspect->spell.lost_seconds > worst->spell.lost_seconds))
                worst = suspect;
        }

        if (worst != NULL)
            charge(hearing, worst, count == FINDINGS_MAX);
    }
}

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
    if (spell->pattern != FORE_PATTERN_SPIKES)
        return spell->pattern != FORE_PATTERN_NONE && spell->hit_count > SCATTERED_HITS_LEAST;

    return spell->hit_count >= SCATTERED_HITS_LEAST &&
           ((double)spell->hit_count >= SCATTERED_FREQUENT_SHARE * (double)course->count ||
            spell->lost_seconds >= SCATTERED_COSTLY_SHARE * course->total_seconds);
}

static void blame_scattered(const struct hearing *hearing)
{
    const struct fore_inquiry *inquiry = hearing->inquiry;
    const struct fore_measure_words *words = fore_measure_words(hearing->measure);
    const double *slowest = hearing->stage->high[hearing->measure];
    double least = fmax(fore_least_delay(&inquiry->course), FORE_SCHEDULING_SECONDS);

    /* A costly batch is as costly in each stage that it passes. */
    double passes = hearing->measure == FORE_MEASURE_COMPUTE ? (double)hearing->stage_count : 1;

    for (size_t step = 0; step < inquiry->course.count; step++)
        hearing->delays[step] = (slowest[step] - hearing->baseline[step]) *
                                fmin(passes, inquiry->course.seconds[step] / slowest[step]);

    struct fore_spell spell = fore_spell_judge(&inquiry->course, hearing->delays, least);

    if (!is_more_than_pauses(&inquiry->course, &spell))
        return;

    size_t slowest_count = count_slowest_ranks(hearing, &spell);
    struct fore_curves curves = {words->title_of_slowest, slowest,
                                 hearing->stage->low[hearing->measure], hearing->baseline,
                                 hearing->baseline};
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
        fore_phrase_seconds(fore_charge_usual(inquiry, &spell, hearing->delays, hearing->baseline))
            .text,
        slowest_count, hearing->stage->count);
    fore_buffer_print(&finding->advice, "%s", words->advice_for_scattered);
}

/* A rank with no peer is compared with its own shorter steps. */
static void fill_own_baseline(const struct hearing *hearing, double *baseline)
{
    size_t count = hearing->inquiry->course.count;

    memcpy(baseline, hearing->stage->middle[hearing->measure], count * sizeof *baseline);

    double usual = fore_quantile(baseline, count, 0.2);

    for (size_t step = 0; step < count; step++)
        baseline[step] = usual;
}

static void hear_stage(struct fore_inquiry *inquiry, const struct fore_stage *stage,
                       size_t stage_count, enum fore_measure measure)
{
    double *own_baseline = fore_graph_new_series(&inquiry->graph);
    struct hearing hearing = {
        .inquiry = inquiry,
        .stage = stage,
        .stage_count = stage_count,
        .measure = measure,
        .baseline = stage->count > 1 ? stage->middle[measure] : own_baseline,
        .delays = fore_graph_new_series(&inquiry->graph),
    };

    if (own_baseline == NULL || hearing.delays == NULL) {
        inquiry->graph.diagnosis->failed = true;
    } else if (stage->count > 1 || measure == FORE_MEASURE_COMPUTE) {
        fill_own_baseline(&hearing, own_baseline);
        list_suspects(&hearing);
        charge_suspects(&hearing);

        if (hearing.suspects.length == 0 && stage->count > 1)
            blame_scattered(&hearing);
    }

    fore_buffer_fini(&hearing.suspects);
    free(hearing.delays);
    free(own_baseline);
}

void fore_blame_ranks(struct fore_inquiry *inquiry, const struct fore_stages *stages,
                      enum fore_measure measure)
{
    for (size_t i = 0; i < stages->count; i++)
        hear_stage(inquiry, &stages->items[i], stages->count, measure);
}
