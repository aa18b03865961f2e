/* A rank's delay is what it spends on a measure beyond the middle of its stage. It is accused only
 * if it has more such delays than chance would give any one of the stage's ranks. */

#include "doctor/blame.h"

#include <inttypes.h>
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
#define SHORTER_STEPS_SHARE 0.2

/* For a rank with no peer. */
#define LONE_HITS_LEAST 3

/* So many of the peers' like delays show well enough how common they are. */
#define WITNESSED_HITS_MAX 4096

struct suspect {
    const struct fore_track *track;
    struct fore_spell spell;
    bool is_charged;
};

struct hearing {
    struct fore_inquiry *inquiry;
    const struct fore_stage *stage;
    const struct fore_stages *stages;
    enum fore_measure measure;
    const double *baseline; /* for each step */
    double *delays;
    struct fore_buffer suspects;
    struct fore_buffer unplaced; /* ranks that may have a heavier stage than the others */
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
    size_t asked = 0;

    while (asked < stage->count && hits[0] < WITNESSED_HITS_MAX) {
        const struct fore_track *peer = stage->tracks[fore_scattered_place(asked++, stage->count)];
        bool is_near =
            fore_graph_share_machine(&hearing->inquiry->graph, peer->rank, suspect->track->rank);

        if (peer != suspect->track) {
            hits[is_near] += count_like_hits(hearing, peer, &suspect->spell);
            peers[is_near]++;
        }
    }

    size_t side = peers[0] == 0;
    size_t own_hits = count_like_hits(hearing, suspect->track, &suspect->spell);
    double chance = fore_chance_of_hits(own_hits, own_hits + hits[side], peers[side] + 1) *
                    (double)stage->count / (double)asked;

    if (stage->count == 1)
        return suspect->spell.hit_count >= LONE_HITS_LEAST;

    if (hits[side] > 0)
        return chance <
               (suspect->spell.pattern == FORE_PATTERN_PERIODIC ? CHANCE_MAX_ALONE : CHANCE_MAX);

    return chance < CHANCE_MAX_ALONE || is_gross(hearing, &suspect->spell);
}

static void note_chore(const struct hearing *hearing, const struct fore_spell *spell)
{
    fore_diagnosis_caveat(hearing->inquiry->graph.diagnosis,
                          "Every %" PRId64 " steps, rank 0 spends about %s longer %s, which costs "
                          "%.1f%% of the time. That was taken for logging or saving.",
                          spell->period, fore_phrase_seconds(spell->usual_delay_seconds).text,
                          fore_measure_words(hearing->measure)->activity,
                          100 * spell->lost_seconds / hearing->inquiry->course.total_seconds);
}

/* Where messages name no peers, all stages of a pipeline are taken for one. */
static bool may_have_heavier_stage(const struct hearing *hearing, const struct fore_track *track)
{
    const struct fore_course *course = &hearing->inquiry->course;

    if (hearing->measure != FORE_MEASURE_COMPUTE || !track->has_unnamed_peers)
        return false;

    memcpy(course->scratch, hearing->delays, course->count * sizeof *course->scratch);
    return fore_quantile(course->scratch, course->count, 0.25) > fore_least_delay(course) / 2;
}

static void note_unplaced(const struct hearing *hearing)
{
    struct fore_buffer ranks = {0};

    fore_phrase_ranks(&ranks, FORE_ITEMS(hearing->unplaced, uint32_t),
                      FORE_ITEM_COUNT(hearing->unplaced, uint32_t), false);
    fore_diagnosis_caveat(hearing->inquiry->graph.diagnosis,
                          "Most steps have more work on %s than on the others. The messages do not "
                          "say whom they are for, so a slow device cannot be told from a heavier "
                          "stage of a pipeline.",
                          fore_buffer_text(&ranks));

    hearing->inquiry->is_in_doubt = true;
    fore_buffer_fini(&ranks);
}

static void list_suspects(struct hearing *hearing)
{
    const struct fore_course *course = &hearing->inquiry->course;

    for (size_t i = 0; i < hearing->stage->count; i++) {
        struct suspect suspect = {.track = hearing->stage->tracks[i]};

        measure_delays(hearing, suspect.track);

        if (may_have_heavier_stage(hearing, suspect.track)) {
            fore_buffer_append(&hearing->unplaced, &suspect.track->rank, sizeof(uint32_t));
            continue;
        }

        suspect.spell = fore_spell_judge(course, hearing->delays, fore_least_delay(course));

        if (suspect.spell.pattern == FORE_PATTERN_NONE || !stands_out(hearing, &suspect))
            continue;

        if (suspect.track->rank == 0 && hearing->measure != FORE_MEASURE_DATA &&
            fore_spell_is_chore(course, &suspect.spell))
            note_chore(hearing, &suspect.spell);
        else
            fore_buffer_append(&hearing->suspects, &suspect, sizeof suspect);
    }

    hearing->inquiry->graph.diagnosis->failed |=
        hearing->suspects.failed || hearing->unplaced.failed;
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

static void print_advice(const struct hearing *hearing, const struct fore_spell *spell,
                         struct fore_buffer *text)
{
    const struct fore_graph *graph = &hearing->inquiry->graph;
    enum fore_source source = fore_job_source(graph->job);

    if (spell->pattern == FORE_PATTERN_THROUGHOUT && graph->trusts_clocks)
        fore_buffer_print(text, "First check its clock: one that is ahead would look the same. ");
    if (spell->pattern == FORE_PATTERN_PERIODIC && hearing->measure == FORE_MEASURE_COMPUTE)
        fore_buffer_print(text, "A period suggests the script: logging, evaluation, saving or "
                                "garbage collection. ");

    fore_buffer_print(text, "%s", fore_measure_words(hearing->measure)->advice_for_rank);

    if (source == FORE_SOURCE_FLIGHT_RECORDER || source == FORE_SOURCE_INSPECTOR)
        fore_buffer_print(text, " In %s, a wait for data counts as work, so check its loader too.",
                          fore_source_name(source));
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
    print_advice(hearing, &suspect->spell, &finding->advice);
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

static double shorter_steps_seconds(const struct fore_course *course, const double *seconds)
{
    memcpy(course->scratch, seconds, course->count * sizeof *seconds);
    return fore_quantile(course->scratch, course->count, SHORTER_STEPS_SHARE);
}

/* A rank with no peer is compared with its own shorter steps. Where all other stages had more to do
 * in a step, so had it. */
static void fill_own_baseline(const struct hearing *hearing, double *baseline)
{
    const struct fore_course *course = &hearing->inquiry->course;
    double own = shorter_steps_seconds(course, hearing->stage->middle[hearing->measure]);

    for (size_t i = 0; i < hearing->stages->count; i++) {
        const double *theirs = hearing->stages->items[i].middle[hearing->measure];

        if (&hearing->stages->items[i] == hearing->stage)
            continue;

        double usual = shorter_steps_seconds(course, theirs);

        for (size_t step = 0; step < course->count && usual > 0; step++)
            baseline[step] = fmin(baseline[step], own * fmax(1, theirs[step] / usual));
    }
}

static void hear_peers(struct hearing *hearing)
{
    list_suspects(hearing);
    charge_suspects(hearing);

    if (hearing->unplaced.length > 0)
        note_unplaced(hearing);
    else if (hearing->suspects.length == 0 && hearing->stage->count > 1)
        fore_blame_scattered(hearing->inquiry, hearing->stages, hearing->stage, hearing->measure);
}

static void hear_stage(struct fore_inquiry *inquiry, const struct fore_stages *stages,
                       const struct fore_stage *stage, enum fore_measure measure)
{
    double *own_baseline = fore_graph_new_series(&inquiry->graph);
    struct hearing hearing = {
        .inquiry = inquiry,
        .stage = stage,
        .stages = stages,
        .measure = measure,
        .baseline = stage->count > 1 ? stage->middle[measure] : own_baseline,
        .delays = fore_graph_new_series(&inquiry->graph),
    };

    if (own_baseline == NULL || hearing.delays == NULL) {
        inquiry->graph.diagnosis->failed = true;
    } else if (stage->count > 1) {
        hear_peers(&hearing);
    } else if (measure == FORE_MEASURE_COMPUTE) {
        fill_own_baseline(&hearing, own_baseline);
        hear_peers(&hearing);
    }

    fore_buffer_fini(&hearing.unplaced);
    fore_buffer_fini(&hearing.suspects);
    free(hearing.delays);
    free(own_baseline);
}

void fore_blame_ranks(struct fore_inquiry *inquiry, const struct fore_stages *stages,
                      enum fore_measure measure)
{
    for (size_t i = 0; i < stages->count; i++)
        hear_stage(inquiry, stages, &stages->items[i], measure);
}
