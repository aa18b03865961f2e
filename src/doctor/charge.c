/* A finding weighs the share of time that it cost, less up to a half where the correlation with the
 * steps' lengths and the search do not bear it out. */

#include "doctor/charge.h"

#include <inttypes.h>
#include <math.h>

#include "doctor/phrases.h"
#include "model/robust.h"

#define WEIGHT_OF_WITNESS 0.25

static float value_at(const double *values, size_t step)
{
    return values != NULL ? (float)values[step] : NAN;
}

struct fore_finding *fore_charge_open(const struct fore_inquiry *inquiry,
                                      enum fore_finding_kind kind, const struct fore_spell *spell,
                                      const struct fore_curves *curves)
{
    struct fore_finding *finding = fore_diagnosis_add(inquiry->graph.diagnosis, kind);

    if (finding == NULL)
        return NULL;

    finding->pattern = spell->pattern;
    finding->lost_seconds = spell->lost_seconds;
    finding->lost_share = spell->lost_seconds / inquiry->course.total_seconds;
    finding->correlation = spell->correlation;
    finding->weight = finding->lost_share;

    fore_buffer_print(&finding->job, "%s", fore_job_name(inquiry->graph.job));
    fore_buffer_print(&finding->curve.title, "%s", curves->title);

    for (size_t step = 0; step < inquiry->course.count; step++) {
        struct fore_curve_point point = {
            .place = (double)inquiry->course.numbers[step],
            .suspect = value_at(curves->suspect, step),
            .low = value_at(curves->low, step),
            .middle = value_at(curves->middle, step),
            .high = value_at(curves->high, step),
        };

        fore_buffer_append(&finding->curve.points, &point, sizeof point);
    }
    return finding;
}

void fore_charge_name_rank(const struct fore_inquiry *inquiry, struct fore_finding *finding,
                           uint32_t rank)
{
    fore_buffer_append(&finding->ranks, &rank, sizeof rank);
    fore_diagnosis_name(inquiry->graph.diagnosis, &finding->machines,
                        fore_graph_machine(&inquiry->graph, rank));
}

void fore_charge_print_ranks(const struct fore_finding *finding, struct fore_buffer *text,
                             bool has_capital)
{
    fore_phrase_ranks(text, FORE_ITEMS(finding->ranks, uint32_t),
                      FORE_ITEM_COUNT(finding->ranks, uint32_t), has_capital);

    if (finding->machines.count == 1)
        fore_buffer_print(text, " on %s", finding->machines.items[0]);
}

void fore_charge_print_when(const struct fore_inquiry *inquiry, const struct fore_spell *spell,
                            struct fore_buffer *text)
{
    const struct fore_course *course = &inquiry->course;

    if (spell->pattern == FORE_PATTERN_THROUGHOUT)
        fore_buffer_print(text, "throughout");
    else if (spell->pattern == FORE_PATTERN_PERIODIC)
        fore_buffer_print(text, "every %" PRId64 " steps", spell->period);
    else if (spell->pattern == FORE_PATTERN_SPIKES)
        fore_buffer_print(text, "in %zu of %zu steps", spell->hit_count, course->count);
    else if (spell->last + 2 >= course->count)
        fore_buffer_print(text, "from step %" PRId64 " on", course->numbers[spell->first]);
    else
        fore_buffer_print(text, "from step %" PRId64 " to step %" PRId64,
                          course->numbers[spell->first], course->numbers[spell->last]);
}

static bool names(const struct fore_finding *finding, uint32_t rank)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(finding->ranks, uint32_t); i++) {
        if (FORE_ITEMS(finding->ranks, uint32_t)[i] == rank)
            return true;
    }
    return false;
}

static bool bears_out(const struct fore_inquiry *inquiry, const struct fore_finding *finding,
                      const struct fore_root *root)
{
    if (root->is_transfer != (finding->kind == FORE_FINDING_NETWORK))
        return false;
    if (!root->is_transfer)
        return names(finding, root->rank);

    struct fore_members members = fore_graph_members(&inquiry->graph, &root->circuit);

    for (size_t i = 0; i < members.count; i++) {
        if (names(finding, members.ranks[i]))
            return true;
    }
    return finding->ranks.length == 0;
}

void fore_charge_corroborate(const struct fore_inquiry *inquiry, struct fore_finding *finding,
                             const struct fore_spell *spell, const double *delays)
{
    size_t searched = 0;
    size_t agreeing = 0;

    /* Nothing changed, so there is nothing to search from or to correlate with. */
    if (spell->pattern == FORE_PATTERN_THROUGHOUT)
        return;

    for (size_t i = 0; i < FORE_ITEM_COUNT(inquiry->roots, struct fore_root); i++) {
        const struct fore_root *root = &FORE_ITEMS(inquiry->roots, struct fore_root)[i];

        if (fore_spell_hits(spell, delays, root->step) ||
            (root->step > 0 && fore_spell_hits(spell, delays, root->step - 1))) {
            searched++;
            agreeing += bears_out(inquiry, finding, root);
        }
    }

    if (searched > 0) {
        finding->weight *= 1 - WEIGHT_OF_WITNESS * (1 - (double)agreeing / (double)searched);
        fore_buffer_print(&finding->evidence,
                          " The waits lead there in %zu of the %zu such %s traced.", agreeing,
                          searched, searched == 1 ? "step that was" : "steps that were");
    }

    if (!isnan(spell->correlation)) {
        finding->weight *= 1 - WEIGHT_OF_WITNESS * (1 - fmax(0, spell->correlation));
        fore_buffer_print(&finding->evidence,
                          " The delays have a correlation of %.2f with the steps' lengths.",
                          spell->correlation);
    }
}

double fore_charge_usual(const struct fore_inquiry *inquiry, const struct fore_spell *spell,
                         const double *delays, const double *values)
{
    size_t count = 0;

    for (size_t step = spell->first; step <= spell->last; step++) {
        if (fore_spell_hits(spell, delays, step))
            inquiry->course.scratch[count++] = values[step];
    }
    return fore_median(inquiry->course.scratch, count);
}
