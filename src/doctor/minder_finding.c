/* The first charge gives the verdict, the figures and the curve. The others are only named. */

#include "doctor/minder_finding.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/numbers.h"
#include "model/robust.h"

#define CURVE_POINTS_MAX 480
#define OTHERS_NAMED_MAX 5

/* Earlier times are counted from some other moment than 1970. */
#define DATED_FROM_SECONDS 1e8

static const char *const departure_words[] = {
    [FORE_DEPARTURE_LOW] = "lower",
    [FORE_DEPARTURE_HIGH] = "higher",
    [FORE_DEPARTURE_UNSTEADY] = "less steady",
    [FORE_DEPARTURE_SILENT] = "missing",
};

static struct fore_short_text phrase_moment(double seconds)
{
    struct fore_short_text phrase;
    time_t whole = (time_t)round(seconds);
    struct tm date;

    if (seconds < DATED_FROM_SECONDS || gmtime_r(&whole, &date) == NULL ||
        strftime(phrase.text, sizeof phrase.text, "%Y-%m-%d %H:%M:%S UTC", &date) == 0)
        snprintf(phrase.text, sizeof phrase.text, "second %lld", (long long)whole);

    return phrase;
}

struct fore_short_text fore_phrase_reading(double value)
{
    struct fore_short_text phrase;
    bool is_whole = fabs(value) >= 100 && fabs(value) < 1e6;

    snprintf(phrase.text, sizeof phrase.text, is_whole ? "%.0f" : "%.3g", value + 0.0);
    return phrase;
}

const struct fore_symptom *fore_charge_symptom(const struct fore_charge *charge)
{
    const struct fore_meaning *meaning = fore_meaning_of(charge->comparison->metric);

    switch (charge->episode.departure) {
    case FORE_DEPARTURE_LOW:
        return meaning->low;
    case FORE_DEPARTURE_HIGH:
        return meaning->high;
    case FORE_DEPARTURE_SILENT:
        return fore_meaning_of("up")->low;
    default:
        return fore_meaning_of("")->high;
    }
}

void fore_charge_print_subject(const struct fore_charge *charge, struct fore_buffer *text)
{
    fore_buffer_print(text, "%s", charge->comparison->metric);

    if (charge->comparison->part[0] != 0)
        fore_buffer_print(text, " (%s)", charge->comparison->part);
}

static void describe_silence(const struct fore_charge *charge, const char *machine,
                             struct fore_finding *finding)
{
    const struct fore_episode *episode = &charge->episode;

    fore_buffer_print(&finding->verdict, "Machine %s stopped reporting while its peers went on.",
                      machine);
    fore_buffer_print(
        &finding->evidence, "It has no readings from %s on, and most of its peers have %s more.",
        phrase_moment(episode->start_seconds).text, fore_phrase_seconds(episode->seconds).text);
}

static double movement_of(const struct fore_panel *panel, size_t row,
                          const struct fore_episode *episode)
{
    const double *values = &panel->values[row * panel->cell_count];
    double sum = 0;
    double count = 0;

    for (size_t cell = 1; cell < panel->cell_count; cell++) {
        double since = fore_panel_seconds(panel, cell) - episode->start_seconds;
        double step = fabs(values[cell] - values[cell - 1]);

        if (since >= 0 && since < episode->seconds && !isnan(step)) {
            sum += step;
            count++;
        }
    }
    return count > 0 ? sum / count : NAN;
}

/* Gives the episode its movements as its values. */
static bool measure_movements(struct fore_charge *charge, const struct fore_panel *panel)
{
    double *movements = calloc(panel->row_count, sizeof *movements);

    if (movements == NULL)
        return false;

    for (size_t row = 0; row < panel->row_count; row++) {
        movements[row] = movement_of(panel, row, &charge->episode);

        if (panel->rows[row].machine == charge->machine)
            charge->episode.value = movements[row];
    }

    charge->episode.peers_value = fore_median(movements, panel->row_count);
    free(movements);
    return true;
}

static void describe_departure(const struct fore_charge *charge, const char *machine,
                               const struct fore_panel *panel, struct fore_finding *finding)
{
    const struct fore_episode *episode = &charge->episode;
    struct fore_buffer *evidence = &finding->evidence;

    fore_buffer_print(&finding->verdict, "Machine %s %s apart from its peers: its ", machine,
                      episode->is_going_on ? "stands" : "stood");
    fore_charge_print_subject(charge, &finding->verdict);
    fore_buffer_print(&finding->verdict, " %s %s.", episode->is_going_on ? "is" : "was",
                      departure_words[episode->departure]);

    fore_buffer_print(evidence, "From %s, for %s%s, ", phrase_moment(episode->start_seconds).text,
                      fore_phrase_seconds(episode->seconds).text,
                      episode->is_going_on ? " and until the record ends" : "");
    fore_charge_print_subject(charge, evidence);
    fore_buffer_print(evidence, " %s %s%s, against a median of %s on %zu machines.",
                      episode->departure == FORE_DEPARTURE_UNSTEADY ? "moved between readings by"
                                                                    : "averaged",
                      fore_phrase_reading(episode->value).text, panel->is_rate ? " a second" : "",
                      fore_phrase_reading(episode->peers_value).text, panel->row_count);

    if (episode->is_throughout)
        fore_buffer_print(evidence, " It was never like its peers in this record.");

    if (episode->have_peers_moved)
        fore_buffer_print(evidence, " It kept its earlier level while its peers left theirs.");
}

static void name_others(const struct fore_charge *charges, size_t count, struct fore_buffer *text)
{
    for (size_t i = 0; i < fore_min(count, OTHERS_NAMED_MAX); i++) {
        fore_buffer_print(text, "%s", i == 0 ? " Also " : ", ");

        if (charges[i].episode.departure == FORE_DEPARTURE_SILENT) {
            fore_buffer_print(text, "it stopped reporting at %s",
                              phrase_moment(charges[i].episode.start_seconds).text);
        } else {
            fore_charge_print_subject(&charges[i], text);
            fore_buffer_print(text, " was %s", departure_words[charges[i].episode.departure]);
        }
    }

    if (count > OTHERS_NAMED_MAX)
        fore_buffer_print(text, ", and %zu more stood apart", count - OTHERS_NAMED_MAX);

    if (count > 0)
        fore_buffer_print(text, ".");
}

/* A point is the mean of `width` cells. */
static struct fore_curve_point draw_point(const struct fore_panel *panel, size_t machine,
                                          size_t first, size_t width, double *peers)
{
    struct fore_curve_point point = {fore_panel_seconds(panel, first), NAN, NAN, NAN, NAN};
    size_t count = 0;

    for (size_t row = 0; row < panel->row_count; row++) {
        const double *values = &panel->values[row * panel->cell_count + first];
        double mean = fore_mean(values, fore_min(width, panel->cell_count - first));

        if (panel->rows[row].machine == machine) {
            point.suspect = (float)mean;
        } else {
            point.low = fminf(point.low, (float)mean);
            point.high = fmaxf(point.high, (float)mean);
            peers[count++] = mean;
        }
    }

    point.middle = (float)fore_median(peers, count);
    return point;
}

static bool draw_curve(const struct fore_charge *charge, const struct fore_panel *panel,
                       struct fore_curve *curve)
{
    size_t width = fore_divide_up(panel->cell_count, CURVE_POINTS_MAX);
    double *peers = calloc(panel->row_count, sizeof *peers);

    if (peers == NULL)
        return false;

    curve->is_by_time = true;
    fore_buffer_print(&curve->title, "%s", charge->comparison->metric);

    for (size_t first = 0; first < panel->cell_count; first += width) {
        struct fore_curve_point point = draw_point(panel, charge->machine, first, width, peers);

        fore_buffer_append(&curve->points, &point, sizeof point);
    }

    free(peers);
    return true;
}

void fore_charges_report(const struct fore_charge *charges, size_t count, const char *machine,
                         const struct fore_panel *panel, double weight,
                         struct fore_diagnosis *diagnosis)
{
    struct fore_finding *finding = fore_diagnosis_add(diagnosis, FORE_FINDING_MACHINE);
    const struct fore_symptom *symptom = fore_charge_symptom(charges);

    if (finding == NULL)
        return;

    finding->weight = weight;
    fore_diagnosis_name(diagnosis, &finding->machines, machine);

    if (charges->episode.is_throughout)
        finding->pattern = FORE_PATTERN_THROUGHOUT;
    else if (charges->episode.is_going_on)
        finding->pattern = FORE_PATTERN_LASTING;

    struct fore_charge lead = *charges;

    if (lead.episode.departure == FORE_DEPARTURE_UNSTEADY)
        diagnosis->failed |= !measure_movements(&lead, panel);

    if (lead.episode.departure == FORE_DEPARTURE_SILENT)
        describe_silence(&lead, machine, finding);
    else
        describe_departure(&lead, machine, panel, finding);

    if (symptom->fault != NULL)
        fore_buffer_print(&finding->evidence, " This points to %s.", symptom->fault);

    name_others(&charges[1], count - 1, &finding->evidence);
    fore_buffer_print(&finding->advice, "%s", symptom->advice);
    diagnosis->failed |= !draw_curve(charges, panel, &finding->curve);
}
