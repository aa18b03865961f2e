/* What the ranks of a stage have in common, and so no device explains. */

#include "doctor/blame.h"

#include <math.h>
#include <stdlib.h>

#include "doctor/charge.h"
#include "doctor/measure_words.h"
#include "doctor/phrases.h"
#include "model/robust.h"

/* Every job waits a little for its first batch of an epoch, and for its checkpoints. */
#define SHARED_SHARE_LEAST 0.05

/* Layers are whole, so stages cannot be quite even. */
#define STAGE_RATIO_LEAST 1.1

static void name_stage(const struct fore_inquiry *inquiry, const struct fore_stage *stage,
                       struct fore_finding *finding)
{
    fore_stage_list_ranks(&inquiry->graph, stage, &finding->ranks);
}

void fore_blame_shared_waits(struct fore_inquiry *inquiry, const struct fore_stages *stages,
                             enum fore_measure measure)
{
    const struct fore_course *course = &inquiry->course;
    const struct fore_measure_words *words = fore_measure_words(measure);
    const struct fore_stage *worst = NULL;
    struct fore_spell spell = {.lost_seconds = SHARED_SHARE_LEAST * course->total_seconds};

    for (size_t i = 0; i < stages->count; i++) {
        struct fore_spell found =
            fore_spell_judge(course, stages->items[i].middle[measure], fore_least_delay(course));

        if (found.pattern != FORE_PATTERN_NONE && found.lost_seconds >= spell.lost_seconds) {
            worst = &stages->items[i];
            spell = found;
        }
    }

    if (worst == NULL)
        return;

    struct fore_curves curves = {.title = words->title,
                                 .suspect = worst->middle[measure],
                                 .low = worst->low[measure],
                                 .high = worst->high[measure]};
    struct fore_finding *finding = fore_charge_open(inquiry, words->kind, &spell, &curves);

    if (finding == NULL)
        return;

    name_stage(inquiry, worst, finding);

    fore_buffer_print(&finding->verdict, "%s ", words->shared);
    fore_charge_print_when(inquiry, &spell, &finding->verdict);
    fore_buffer_print(&finding->verdict, ".");

    fore_buffer_print(&finding->evidence, "In %zu of %zu steps, ", spell.hit_count, course->count);
    fore_buffer_print(&finding->evidence, "%s", worst->count > 1 ? "most of " : "");
    fore_charge_print_ranks(finding, &finding->evidence, false);
    fore_buffer_print(
        &finding->evidence, " spent about %s %s, in a step of %s.",
        fore_phrase_seconds(spell.usual_delay_seconds).text, words->activity,
        fore_phrase_seconds(fore_charge_usual(inquiry, &spell, curves.suspect, course->seconds))
            .text);
    fore_buffer_print(&finding->advice, "%s", words->advice_for_shared);
}

/* One stage beside the others, for each step. */
struct comparison {
    const struct fore_stage *stage;
    double *low;
    double *middle;
    double *high;
    double *delays;
    double *others; /* scratch, for each stage */
    struct fore_spell spell;
};

static void compare_stage(const struct fore_course *course, const struct fore_stages *stages,
                          const struct fore_stage *stage, struct comparison *comparison)
{
    for (size_t step = 0; step < course->count; step++) {
        size_t count = 0;

        for (size_t i = 0; i < stages->count; i++) {
            if (&stages->items[i] != stage)
                comparison->others[count++] = stages->items[i].middle[FORE_MEASURE_COMPUTE][step];
        }

        comparison->low[step] = fore_quantile(comparison->others, count, 0);
        comparison->middle[step] = fore_median(comparison->others, count);
        comparison->high[step] = fore_quantile(comparison->others, count, 1);

        double own = stage->middle[FORE_MEASURE_COMPUTE][step];

        comparison->delays[step] = own - comparison->middle[step];
    }

    comparison->stage = stage;
    comparison->spell = fore_spell_judge(course, comparison->delays, fore_least_delay(course));
}

static void charge_stage(const struct fore_inquiry *inquiry, const struct fore_stages *stages,
                         const struct comparison *comparison)
{
    const struct fore_stage *stage = comparison->stage;
    const struct fore_spell *spell = &comparison->spell;
    struct fore_curves curves = {"Seconds of own work in each step, beside the other stages",
                                 stage->middle[FORE_MEASURE_COMPUTE], comparison->low,
                                 comparison->middle, comparison->high};
    double own = fore_charge_usual(inquiry, spell, comparison->delays, curves.suspect);
    double others = fore_charge_usual(inquiry, spell, comparison->delays, comparison->middle);

    if (own < STAGE_RATIO_LEAST * others)
        return;

    /* The work would not vanish, but be spread over all stages. */
    struct fore_spell spread = *spell;

    spread.lost_seconds *= (double)(stages->count - 1) / (double)stages->count;

    struct fore_finding *finding = fore_charge_open(inquiry, FORE_FINDING_STAGE, &spread, &curves);

    if (finding == NULL)
        return;

    name_stage(inquiry, stage, finding);

    fore_buffer_print(&finding->verdict, "Pipeline stage %u%s takes longer than the other stages ",
                      stage->tracks[0]->stage,
                      stage == &stages->items[stages->count - 1] ? ", the last," : "");
    fore_charge_print_when(inquiry, spell, &finding->verdict);
    fore_buffer_print(&finding->verdict, ".");

    fore_charge_print_ranks(finding, &finding->evidence, true);
    fore_buffer_print(&finding->evidence,
                      " worked about %s in a step, against %s in the other stages. %s",
                      fore_phrase_seconds(own).text, fore_phrase_seconds(others).text,
                      stage->count > 1 ? "The stage's ranks agree, so no one device is at fault."
                                       : "No other rank has this stage, so a slow device would "
                                         "look the same.");
    fore_buffer_print(&finding->advice, "Move layers from this stage to the others.");
}

static const struct fore_stage *find_longest(const struct fore_course *course,
                                             const struct fore_stages *stages,
                                             struct comparison *comparison)
{
    const struct fore_stage *longest = NULL;
    double most = 0;

    for (size_t i = 0; i < stages->count; i++) {
        compare_stage(course, stages, &stages->items[i], comparison);

        /* A lone rank whose pace changes is judged as a rank. */
        bool counts = stages->items[i].count > 1
                          ? comparison->spell.pattern != FORE_PATTERN_NONE
                          : comparison->spell.pattern == FORE_PATTERN_THROUGHOUT;

        if (counts && comparison->spell.lost_seconds > most) {
            longest = &stages->items[i];
            most = comparison->spell.lost_seconds;
        }
    }
    return longest;
}

void fore_blame_stages(struct fore_inquiry *inquiry, const struct fore_stages *stages)
{
    if (stages->count < 2)
        return;

    size_t step_count = inquiry->course.count;
    double *room = calloc(4 * step_count + stages->count, sizeof *room);

    if (room == NULL) {
        inquiry->graph.diagnosis->failed = true;
        return;
    }

    struct comparison comparison = {.low = room,
                                    .middle = room + step_count,
                                    .high = room + 2 * step_count,
                                    .delays = room + 3 * step_count,
                                    .others = room + 4 * step_count};
    const struct fore_stage *longest = find_longest(&inquiry->course, stages, &comparison);

    if (longest != NULL) {
        compare_stage(&inquiry->course, stages, longest, &comparison);
        charge_stage(inquiry, stages, &comparison);
    }

    free(room);
}
