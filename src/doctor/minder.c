/* Tries every comparison, gathers the charges against each machine, and reports the machines in
 * the order of their first metrics. */

#include "doctor/minder.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "doctor/minder_finding.h"
#include "doctor/phrases.h"

#define FINDINGS_MAX 16
#define WEIGHT_MAX 0.02
#define REMARKS_MAX 3

/* A machine that was never like its peers must differ by this share, and nearly alone. */
#define THROUGHOUT_SHARE 0.15
#define MACHINES_PER_EXCEPTION 8

/* The kinds of caveat that name a machine. Only the first few machines are named. */
enum remark {
    REMARK_SKEW,
    REMARK_GAP,
    REMARK_NATURE,
    REMARK_UNJUDGED,
    REMARK_KINDS
};

struct notes {
    bool is_remarked[REMARK_KINDS];
    bool is_judged;
};

struct inquiry {
    const struct fore_minder_options *options;
    struct fore_diagnosis *diagnosis;
    struct fore_fleet fleet;
    struct notes *notes; /* for each machine */
    size_t remark_counts[REMARK_KINDS];
    struct fore_buffer charges;
    double needed_seconds; /* by the comparison that asks for least */
};

static bool may_remark(struct inquiry *inquiry, enum remark kind, size_t machine)
{
    bool is_new = !inquiry->notes[machine].is_remarked[kind];

    inquiry->notes[machine].is_remarked[kind] = true;
    return is_new && inquiry->remark_counts[kind]++ < REMARKS_MAX;
}

static void remark_on(struct inquiry *inquiry, enum remark kind, const struct fore_charge *charge)
{
    const char *machine = inquiry->fleet.machines[charge->machine].name;
    struct fore_buffer subject = {0};

    if (!may_remark(inquiry, kind, charge->machine))
        return;

    fore_charge_print_subject(charge, &subject);

    if (kind == REMARK_GAP)
        fore_diagnosis_caveat(
            inquiry->diagnosis, "Machine %s has no readings of %s for %s in which its peers have.",
            machine, fore_buffer_text(&subject), fore_phrase_seconds(charge->episode.seconds).text);
    else
        fore_diagnosis_caveat(inquiry->diagnosis,
                              "Machine %s differs from its peers in %s throughout. That may be its "
                              "nature or its role, so it is not held against it.",
                              machine, fore_buffer_text(&subject));

    inquiry->diagnosis->failed |= subject.failed;
    fore_buffer_fini(&subject);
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
            fore_buffer_append(&inquiry->charges, &charge, sizeof charge);
        else if (charge.episode.departure != FORE_DEPARTURE_NONE)
            remark_on(inquiry, REMARK_GAP, &charge);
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

        if (!charge.episode.is_throughout || (are_few && cannot_be_natural(&charge)))
            fore_buffer_append(&inquiry->charges, &charge, sizeof charge);
        else if (cannot_be_natural(&charge) || !is_constant(panel, row))
            remark_on(inquiry, REMARK_NATURE, &charge);
    }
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

    if (fleet->machine_count < FORE_PEERS_MIN)
        fore_diagnosis_caveat(inquiry->diagnosis,
                              "The metrics are of only %s, and it takes three to tell which one "
                              "stands apart.",
                              fleet->machine_count == 1 ? "one machine" : "two machines");
    else if (isfinite(inquiry->needed_seconds))
        fore_diagnosis_caveat(inquiry->diagnosis,
                              "The record of metrics is too short: it takes %s in which three "
                              "machines report together.",
                              fore_phrase_seconds(inquiry->needed_seconds).text);
    else if (fleet->series_count == 0)
        fore_diagnosis_caveat(inquiry->diagnosis,
                              "The record of metrics is too short: no metric has two readings.");
    else
        fore_diagnosis_caveat(inquiry->diagnosis,
                              "No metric that can be compared was read from three machines.");
}

static void remark_on_machines(struct inquiry *inquiry)
{
    static const char *const others[] = {
        [REMARK_SKEW] = "whose clocks seem wrong",
        [REMARK_GAP] = "with long gaps",
        [REMARK_NATURE] = "that differ throughout",
        [REMARK_UNJUDGED] = "that could not be compared",
    };

    for (size_t i = 0; i < inquiry->fleet.machine_count; i++) {
        const struct fore_fleet_machine *machine = &inquiry->fleet.machines[i];

        if (machine->skew_seconds != 0 && may_remark(inquiry, REMARK_SKEW, i))
            fore_diagnosis_caveat(inquiry->diagnosis,
                                  "The clock of machine %s seems to be %s %s, so its readings were "
                                  "moved by that much.",
                                  machine->name,
                                  fore_phrase_seconds(fabs(machine->skew_seconds)).text,
                                  machine->skew_seconds > 0 ? "ahead" : "behind");

        if (!inquiry->notes[i].is_judged && may_remark(inquiry, REMARK_UNJUDGED, i))
            fore_diagnosis_caveat(inquiry->diagnosis,
                                  "Machine %s has too few readings beside its peers' to be "
                                  "compared with them.",
                                  machine->name);
    }

    for (size_t kind = 0; kind < REMARK_KINDS; kind++) {
        if (inquiry->remark_counts[kind] > REMARKS_MAX)
            fore_diagnosis_caveat(inquiry->diagnosis, "In all there are %zu machines %s.",
                                  inquiry->remark_counts[kind], others[kind]);
    }
}

static enum fore_status inquire(struct inquiry *inquiry, struct fore_error *error)
{
    const struct fore_fleet *fleet = &inquiry->fleet;
    const struct fore_comparison *comparisons =
        FORE_ITEMS(fleet->comparisons, struct fore_comparison);

    inquiry->diagnosis->machine_count = fleet->machine_count;
    inquiry->diagnosis->metric_count = fleet->metric_count;
    inquiry->diagnosis->metric_seconds = fleet->seconds;

    for (size_t i = 0; i < FORE_ITEM_COUNT(fleet->comparisons, struct fore_comparison); i++) {
        enum fore_status status = try_comparison(inquiry, &comparisons[i], error);

        if (status != FORE_OK)
            return status;
    }

    if (!inquiry->diagnosis->are_machines_judged) {
        explain_no_judgement(inquiry);
        return FORE_OK;
    }

    remark_on_machines(inquiry);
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
    fore_buffer_fini(&inquiry.charges);
    fore_fleet_fini(&inquiry.fleet);
    return status == FORE_OK && diagnosis->failed ? fore_fail_memory(error) : status;
}
