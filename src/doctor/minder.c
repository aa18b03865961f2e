/* Tries every comparison, gathers the charges against each machine, and reports the machines in
 * the order of their first metrics. */

#include "doctor/minder.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "doctor/minder_caveats.h"
#include "doctor/minder_split.h"
#include "doctor/minder_unrest.h"
#include "doctor/phrases.h"

#define FINDINGS_MAX 16
#define WEIGHT_MAX 0.02

/* A machine that was never like its peers must differ by this share, and nearly alone. */
#define THROUGHOUT_SHARE 0.15
#define MACHINES_PER_EXCEPTION 8

struct inquiry {
    const struct fore_minder_options *options;
    struct fore_diagnosis *diagnosis;
    struct fore_fleet fleet;
    struct fore_machine_notes *notes; /* for each machine */
    bool is_split_told;
    struct fore_buffer charges;
    struct fore_unrest unrest;
    double cell_count;     /* of all panels */
    double needed_seconds; /* by the comparison that asks for least */
};

static void accuse(struct inquiry *inquiry, const struct fore_charge *charge)
{
    inquiry->notes[charge->machine].is_charged = true;
    fore_buffer_append(&inquiry->charges, charge, sizeof *charge);
}

static void remark_on(struct inquiry *inquiry, enum fore_remark kind,
                      const struct fore_charge *charge)
{
    fore_notes_remark(&inquiry->notes[charge->machine], kind, charge);
}

/* `charge` names the comparison and its place. */
static void seek_silences(struct inquiry *inquiry, const struct fore_panel *panel,
                          struct fore_charge charge)
{
    size_t *present = calloc(panel->cell_count, sizeof *present);

    if (present == NULL) {
        inquiry->diagnosis->failed = true;
        return;
    }

    for (size_t row = 0; row < panel->row_count; row++) {
        for (size_t cell = 0; cell < panel->cell_count; cell++)
            present[cell] += (size_t)!isnan(panel->values[row * panel->cell_count + cell]);
    }

    for (size_t row = 0; row < panel->row_count; row++) {
        charge.machine = panel->rows[row].machine;
        charge.episode = fore_episode_find_silence(panel, row, present);

        const struct fore_fleet_machine *machine = &inquiry->fleet.machines[charge.machine];
        double heard_for =
            machine->last_seconds - machine->skew_seconds - charge.episode.start_seconds;

        if (charge.episode.is_going_on && heard_for < panel->step_seconds)
            accuse(inquiry, &charge);
        else if (charge.episode.departure != FORE_DEPARTURE_NONE)
            remark_on(inquiry, FORE_REMARK_GAP, &charge);
    }

    free(present);
}

static bool is_constant(const struct fore_panel *panel, size_t row)
{
    double least = NAN;
    double most = NAN;

    for (size_t cell = 0; cell < panel->cell_count; cell++) {
        least = fmin(least, panel->values[row * panel->cell_count + cell]);
        most = fmax(most, panel->values[row * panel->cell_count + cell]);
    }
    return least == most;
}

static bool cannot_be_natural(const struct fore_charge *charge)
{
    const struct fore_episode *episode = &charge->episode;

    return fore_charge_symptom(charge)->is_never_natural &&
           fabs(episode->value - episode->peers_value) >=
               THROUGHOUT_SHARE * fabs(episode->peers_value);
}

static void press_charges(struct inquiry *inquiry, const struct fore_panel *panel,
                          const struct fore_episode *episodes, struct fore_charge charge)
{
    size_t exceptions = 0;

    for (size_t row = 0; row < panel->row_count; row++)
        exceptions += episodes[row].is_throughout;

    bool are_few = exceptions <= fore_max(1, panel->row_count / MACHINES_PER_EXCEPTION);

    for (size_t row = 0; row < panel->row_count; row++) {
        charge.machine = panel->rows[row].machine;
        charge.episode = episodes[row];

        if (charge.episode.departure == FORE_DEPARTURE_NONE)
            continue;

        if (charge.episode.have_peers_moved && panel->row_count == FORE_PEERS_MIN &&
            !cannot_be_natural(&charge))
            remark_on(inquiry, FORE_REMARK_LEFT_ALONE, &charge);
        else if (!charge.episode.is_throughout || (are_few && cannot_be_natural(&charge)))
            accuse(inquiry, &charge);
        else if (cannot_be_natural(&charge) || !is_constant(panel, row))
            remark_on(inquiry, FORE_REMARK_NATURE, &charge);
    }
}

/* Only where one side of a difference is never natural, and no finding says as much. */
static void seek_split(struct inquiry *inquiry, const struct fore_distances *distances,
                       const struct fore_charge *charge)
{
    const struct fore_panel *panel = distances->panel;
    const struct fore_meaning *meaning = fore_meaning_of(charge->comparison->metric);
    bool is_low = meaning->low->is_never_natural;

    if (inquiry->is_split_told || !(is_low || meaning->high->is_never_natural))
        return;

    double *means = calloc(2 * panel->row_count, sizeof *means);

    if (means == NULL) {
        inquiry->diagnosis->failed = true;
        return;
    }

    struct fore_split split = fore_split_find(distances, inquiry->options->is_live, means);
    double middle = fore_split_middle(&split);
    struct fore_buffer names = {0};

    for (size_t row = 0; split.low_count > 0 && row < panel->row_count; row++) {
        size_t machine = panel->rows[row].machine;

        if (is_low ? means[row] < middle : means[row] > middle) {
            inquiry->is_split_told |= !inquiry->notes[machine].is_charged;
            fore_buffer_append(&names, &inquiry->fleet.machines[machine].name, sizeof(char *));
        }
    }

    if (inquiry->is_split_told)
        fore_split_tell(&split, is_low, charge, &names, inquiry->diagnosis);

    fore_buffer_fini(&names);
    free(means);
}

static void note_judged(struct inquiry *inquiry, const struct fore_distances *distances)
{
    const struct fore_panel *panel = distances->panel;

    for (size_t row = 0; row < panel->row_count; row++) {
        size_t needed = fore_max(fore_panel_lasting_cells(panel, row), panel->window_cells);
        size_t judged = 0;

        for (size_t cell = 0; cell < panel->cell_count; cell++)
            judged += (size_t)!isnan(distances->residuals[row * panel->cell_count + cell]);

        inquiry->notes[panel->rows[row].machine].is_judged |= judged >= needed;
        inquiry->diagnosis->are_machines_judged |= judged >= needed;
        inquiry->needed_seconds =
            fmin(inquiry->needed_seconds, (double)needed * panel->step_seconds);
    }
}

static enum fore_status seek_departures(struct inquiry *inquiry, const struct fore_panel *panel,
                                        enum fore_aspect aspect, struct fore_charge charge,
                                        struct fore_error *error)
{
    const char *metric = charge.comparison->metric;
    struct fore_episode *episodes = calloc(panel->row_count, sizeof *episodes);
    double *scratch = calloc(panel->cell_count, sizeof *scratch);
    struct fore_episode_rule rule = {
        FORE_ITEM_COUNT(inquiry->fleet.comparisons, struct fore_comparison),
        inquiry->options->is_live};
    struct fore_distances distances;
    enum fore_status status =
        fore_distances_init(&distances, panel, aspect, fore_meaning_of(metric)->least_difference,
                            fore_machine_model_vae(inquiry->options->model, metric), error);

    if (status == FORE_OK && (episodes == NULL || scratch == NULL))
        status = fore_fail_memory(error);

    if (status == FORE_OK) {
        for (size_t row = 0; row < panel->row_count; row++)
            episodes[row] = fore_episode_find(&distances, row, &rule, scratch);

        note_judged(inquiry, &distances);
        press_charges(inquiry, panel, episodes, charge);
    }

    if (status == FORE_OK && aspect == FORE_ASPECT_LEVEL) {
        seek_split(inquiry, &distances, &charge);
        inquiry->cell_count += (double)(panel->row_count * panel->cell_count);
        inquiry->diagnosis->failed |= !fore_unrest_add(&inquiry->unrest, &distances, charge);
    }

    fore_distances_fini(&distances);
    free(episodes);
    free(scratch);
    return status;
}

static enum fore_status try_comparison(struct inquiry *inquiry,
                                       const struct fore_comparison *comparison,
                                       struct fore_error *error)
{
    const struct fore_minder_options *options = inquiry->options;
    size_t published = fore_meaning_place(fore_meaning_of(comparison->metric));
    struct fore_charge charge = {
        .comparison = comparison,
        .place = fore_machine_model_place(options->model, comparison->metric, published),
    };
    struct fore_panel panel;
    enum fore_status status =
        fore_panel_init(&panel, &inquiry->fleet, comparison, options->continuity_seconds, error);

    if (status == FORE_OK)
        status = seek_departures(inquiry, &panel, FORE_ASPECT_LEVEL, charge, error);
    if (status == FORE_OK)
        status = seek_departures(inquiry, &panel, FORE_ASPECT_UNREST, charge, error);
    if (status == FORE_OK)
        seek_silences(inquiry, &panel, charge);

    if (panel.is_cut)
        fore_diagnosis_caveat(inquiry->diagnosis, "The record of some metrics is mostly gaps, so "
                                                  "only its latest part was examined.");

    fore_panel_fini(&panel);
    return status;
}

/* What a machine did before it fell silent says more than the silence, and a level more than
 * movement. */
static int compare_charges(const void *first, const void *second)
{
    const struct fore_charge *a = first;
    const struct fore_charge *b = second;
    int order = fore_compare(fore_max(a->episode.departure, FORE_DEPARTURE_HIGH),
                             fore_max(b->episode.departure, FORE_DEPARTURE_HIGH));
    double a_weight = fore_episode_weight(&a->episode);
    double b_weight = fore_episode_weight(&b->episode);

    if (order == 0)
        order = fore_compare(a->place, b->place);
    if (order == 0)
        order = (a_weight < b_weight) - (a_weight > b_weight);
    if (order == 0)
        order = (a->comparison > b->comparison) - (a->comparison < b->comparison);

    return order != 0 ? order : fore_compare(a->machine, b->machine);
}

/* Takes the first charge's machine out of the list. Its silence is one charge, however many
 * metrics show it. */
static void take_machine(struct fore_buffer *charges, struct fore_buffer *taken)
{
    struct fore_charge *items = FORE_ITEMS(*charges, struct fore_charge);
    size_t machine = items->machine;
    bool is_silent = false;
    size_t kept = 0;

    for (size_t i = 0; i < FORE_ITEM_COUNT(*charges, struct fore_charge); i++) {
        if (items[i].machine != machine) {
            items[kept++] = items[i];
        } else if (!is_silent) {
            fore_buffer_append(taken, &items[i], sizeof *items);
            is_silent = items[i].episode.departure == FORE_DEPARTURE_SILENT;
        }
    }

    charges->length = kept * sizeof *items;
}

static enum fore_status report_machine(struct inquiry *inquiry, double weight,
                                       struct fore_error *error)
{
    struct fore_buffer taken = {0};
    struct fore_panel panel = {0};

    take_machine(&inquiry->charges, &taken);

    const struct fore_charge *charges = FORE_ITEMS(taken, struct fore_charge);
    enum fore_status status = taken.failed || charges == NULL
                                  ? fore_fail_memory(error)
                                  : fore_panel_init(&panel, &inquiry->fleet, charges->comparison,
                                                    inquiry->options->continuity_seconds, error);

    if (status == FORE_OK)
        fore_charges_report(charges, FORE_ITEM_COUNT(taken, struct fore_charge),
                            inquiry->fleet.machines[charges->machine].name, &panel, weight,
                            inquiry->diagnosis);

    fore_panel_fini(&panel);
    fore_buffer_fini(&taken);
    return status;
}

static enum fore_status report(struct inquiry *inquiry, struct fore_error *error)
{
    struct fore_buffer *charges = &inquiry->charges;
    enum fore_status status = charges->failed ? fore_fail_memory(error) : FORE_OK;

    if (charges->length > 0)
        qsort(charges->data, FORE_ITEM_COUNT(*charges, struct fore_charge),
              sizeof(struct fore_charge), compare_charges);

    for (size_t i = 0; status == FORE_OK && charges->length > 0 && i < FINDINGS_MAX; i++)
        status = report_machine(inquiry, WEIGHT_MAX / (double)(i + 1), error);

    if (charges->length > 0)
        fore_diagnosis_caveat(inquiry->diagnosis,
                              "More machines stand apart than the %d that are named. Look for what "
                              "they share, such as a switch or a rack, or whether they run the "
                              "same job.",
                              FINDINGS_MAX);

    return status;
}

static void explain_no_judgement(const struct inquiry *inquiry)
{
    const struct fore_fleet *fleet = &inquiry->fleet;

    if (fleet->series_count == 0)
        fore_diagnosis_caveat(inquiry->diagnosis,
                              "No metric has two readings, as in a single scrape. It takes several "
                              "minutes of readings from three machines or more: use --prometheus "
                              "URL, or --exporter URL for each machine.");
    else if (fleet->machine_count < FORE_PEERS_MIN)
        fore_diagnosis_caveat(inquiry->diagnosis,
                              "The metrics are of only %s, and it takes three to tell which one "
                              "stands apart.",
                              fleet->machine_count == 1 ? "one machine" : "two machines");
    else if (isfinite(inquiry->needed_seconds))
        fore_diagnosis_caveat(inquiry->diagnosis,
                              "The record of metrics is too short: it takes %s in which three "
                              "machines report together.",
                              fore_phrase_seconds(inquiry->needed_seconds).text);
    else
        fore_diagnosis_caveat(inquiry->diagnosis,
                              "No metric that can be compared was read from three machines.");
}

static enum fore_status inquire(struct inquiry *inquiry, struct fore_error *error)
{
    const struct fore_fleet *fleet = &inquiry->fleet;
    const struct fore_comparison *comparisons =
        FORE_ITEMS(fleet->comparisons, struct fore_comparison);

    inquiry->diagnosis->machine_count = fleet->machine_count;
    inquiry->diagnosis->metric_count = fleet->metric_count;
    inquiry->diagnosis->metric_seconds = fleet->seconds;
    fore_unrest_init(&inquiry->unrest, fleet, inquiry->options->continuity_seconds);

    for (size_t i = 0; i < FORE_ITEM_COUNT(fleet->comparisons, struct fore_comparison); i++) {
        enum fore_status status = try_comparison(inquiry, &comparisons[i], error);

        if (status != FORE_OK)
            return status;
    }

    if (!inquiry->diagnosis->are_machines_judged) {
        explain_no_judgement(inquiry);
        return FORE_OK;
    }

    for (size_t i = 0; i < fleet->machine_count; i++) {
        if (!inquiry->notes[i].is_charged)
            fore_unrest_charge(&inquiry->unrest, i, inquiry->options->is_live,
                               fore_episode_caution(inquiry->cell_count), &inquiry->charges);
    }

    fore_notes_tell(inquiry->notes, fleet, inquiry->diagnosis);
    return report(inquiry, error);
}

enum fore_status fore_minder_examine(const struct fore_metrics *metrics,
                                     const struct fore_minder_options *options,
                                     struct fore_diagnosis *diagnosis, struct fore_error *error)
{
    struct inquiry inquiry = {
        .options = options, .diagnosis = diagnosis, .needed_seconds = INFINITY};
    enum fore_status status = fore_fleet_init(&inquiry.fleet, metrics, error);

    if (status == FORE_OK && inquiry.fleet.machine_count > 0) {
        inquiry.notes = calloc(inquiry.fleet.machine_count, sizeof *inquiry.notes);
        status = inquiry.notes != NULL ? inquire(&inquiry, error) : fore_fail_memory(error);
    }

    free(inquiry.notes);
    fore_unrest_fini(&inquiry.unrest);
    fore_buffer_fini(&inquiry.charges);
    fore_fleet_fini(&inquiry.fleet);
    return status == FORE_OK && diagnosis->failed ? fore_fail_memory(error) : status;
}
