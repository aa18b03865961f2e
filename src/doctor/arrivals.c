/* A rank that always comes late looks like one whose clock is ahead. Two things tell them apart:
 * all ranks leave a barrier together, and none can be late by more than a step. */

#include "doctor/arrivals.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "doctor/beats.h"
#include "doctor/phrases.h"
#include "model/robust.h"

#define SAMPLES_MAX 256

/* What follows a barrier so soon starts on all ranks at once, give or take as much. */
#define AT_ONCE_SECONDS 0.02

/* The others need some of a step for their own work. */
#define LATE_SHARE_MAX 0.9

struct lead {
    double seconds; /* over the reference, or NaN */
    bool is_confirmed;
};

bool fore_arrivals_are_needed(const struct fore_track *track)
{
    size_t untimed = 0;

    for (size_t i = 0; i < track->event_count; i++)
        untimed += track->events[i].operation->end_ns == FORE_UNTIMED;

    return untimed > track->event_count / 2;
}

static bool holds_the_host(const struct fore_job *job, const struct fore_event *event)
{
    const char *name = fore_job_word(job, event->operation->name);

    return strstr(name, "barrier") != NULL || strstr(name, "gloo:broadcast") != NULL;
}

static struct lead measure_lead(const struct fore_job *job, const struct fore_track *reference,
                                const struct fore_track *track, const struct fore_buffer *moments)
{
    const size_t *places = FORE_ITEMS(*moments, size_t);
    double leads[SAMPLES_MAX];
    size_t count = 0;

    for (size_t i = 0; i < FORE_ITEM_COUNT(*moments, size_t) && count < SAMPLES_MAX; i++) {
        const struct fore_event *theirs = &reference->events[places[i]];
        const struct fore_event *ours = fore_track_counterpart(track, theirs);

        if (ours != NULL && ours != track->events && holds_the_host(job, &ours[-1]) &&
            fore_seconds_between(ours[-1].start_ns, ours->start_ns) < AT_ONCE_SECONDS)
            leads[count++] = fore_seconds_between(theirs->start_ns, ours->start_ns);
    }

    if (count > 0)
        return (struct lead){fore_median(leads, count), true};

    size_t stride = reference->event_count / SAMPLES_MAX + 1;

    for (size_t i = 0; i < reference->event_count; i += stride) {
        const struct fore_event *ours = fore_track_counterpart(track, &reference->events[i]);

        if (ours != NULL)
            leads[count++] = fore_seconds_between(reference->events[i].start_ns, ours->start_ns);
    }
    return (struct lead){fore_median(leads, count), false};
}

/* The places of the events that follow a barrier at once. */
static void list_moments(const struct fore_job *job, const struct fore_track *reference,
                         struct fore_buffer *moments)
{
    for (size_t i = 1; i < reference->event_count; i++) {
        const struct fore_event *event = &reference->events[i];

        if (holds_the_host(job, &event[-1]) &&
            fore_circuit_compare(&event->circuit, &event[-1].circuit) == 0 &&
            fore_seconds_between(event[-1].start_ns, event->start_ns) < AT_ONCE_SECONDS)
            fore_buffer_append(moments, &i, sizeof i);
    }
}

static double usual_step_seconds(const struct fore_track *track)
{
    size_t period = fore_beats_period(track);
    double lengths[SAMPLES_MAX];
    size_t count = 0;

    for (size_t i = period; period > 0 && i < track->event_count && count < SAMPLES_MAX;
         i += period)
        lengths[count++] =
            fore_seconds_between(track->events[i - period].start_ns, track->events[i].start_ns);

    return fore_median(lengths, count);
}

static void shift_clock(struct fore_track *track, double seconds)
{
    int64_t shift_ns = (int64_t)(seconds * 1e9);

    for (size_t i = 0; i < track->event_count; i++) {
        track->events[i].start_ns -= shift_ns;
        track->events[i].end_ns -= shift_ns;
    }
}

static void correct_clocks(struct fore_graph *graph, const struct lead *leads, double centre,
                           double step_seconds)
{
    double largest = 0;
    bool is_guessed = false;

    for (size_t i = 0; i < graph->track_count; i++) {
        double lead = leads[i].seconds - centre;
        bool is_off =
            fabs(lead) > (leads[i].is_confirmed ? AT_ONCE_SECONDS : LATE_SHARE_MAX * step_seconds);

        if (is_off && fabs(lead) < (double)FORE_TIME_MAX_NS / 1e9) {
            shift_clock(graph->tracks[i], lead);
            largest = fmax(largest, fabs(lead));
        }

        is_guessed |= is_off && !leads[i].is_confirmed;
        graph->trusts_clocks |= !is_off && !leads[i].is_confirmed;
    }

    if (largest > 0)
        fore_diagnosis_caveat(
            graph->diagnosis, "The ranks' clocks differ by up to %s, which was corrected%s.",
            fore_phrase_seconds(largest).text,
            is_guessed ? "; a rank with such a clock that is slow in every step would not show"
                       : "");
    if (graph->trusts_clocks)
        fore_diagnosis_caveat(graph->diagnosis,
                              "The %s have no durations, so ranks were compared by when they came "
                              "to each operation. A clock that is ahead by less than a step looks "
                              "like a slow rank.",
                              fore_source_name(fore_job_source(graph->job)));
}

static bool align_clocks(struct fore_graph *graph)
{
    const struct fore_track *reference = graph->tracks[0];
    struct fore_buffer moments = {0};
    struct lead *leads = calloc(graph->track_count, sizeof *leads);
    double *seconds = calloc(graph->track_count, sizeof *seconds);

    for (size_t i = 0; i < graph->track_count; i++) {
        if (graph->tracks[i]->event_count > reference->event_count)
            reference = graph->tracks[i];
    }

    list_moments(graph->job, reference, &moments);

    bool is_whole = leads != NULL && seconds != NULL && !moments.failed;

    for (size_t i = 0; is_whole && i < graph->track_count; i++) {
        leads[i] = measure_lead(graph->job, reference, graph->tracks[i], &moments);
        seconds[i] = leads[i].seconds;
    }

    if (is_whole)
        correct_clocks(graph, leads, fore_lower_median(seconds, graph->track_count),
                       usual_step_seconds(reference));

    fore_buffer_fini(&moments);
    free(seconds);
    free(leads);
    return is_whole;
}

/* Ends the event on all its members. One that has no files may have come last. */
static void end_everywhere(const struct fore_graph *graph, struct fore_event *event)
{
    struct fore_members members = fore_graph_members(graph, &event->circuit);
    int64_t last_ns = event->start_ns;

    for (size_t i = 0; i < members.count; i++) {
        const struct fore_event *part =
            fore_track_counterpart(fore_graph_track(graph, members.ranks[i]), event);

        if (part != NULL && part->start_ns > last_ns)
            last_ns = part->start_ns;
    }

    event->end_ns = last_ns;

    for (size_t i = 0; i < members.count; i++) {
        struct fore_event *part =
            fore_track_counterpart(fore_graph_track(graph, members.ranks[i]), event);

        if (part != NULL && part->end_ns == FORE_UNTIMED)
            part->end_ns = last_ns;
    }
}

bool fore_arrivals_supply_ends(struct fore_graph *graph)
{
    if (graph->track_count == 0 || !align_clocks(graph))
        return graph->track_count == 0;

    for (size_t i = 0; i < graph->track_count; i++) {
        for (size_t j = 0; j < graph->tracks[i]->event_count; j++) {
            struct fore_event *event = &graph->tracks[i]->events[j];

            if (event->operation->end_ns == FORE_UNTIMED)
                event->end_ns = FORE_UNTIMED;
        }
    }

    for (size_t i = 0; i < graph->track_count; i++) {
        for (size_t j = 0; j < graph->tracks[i]->event_count; j++) {
            if (graph->tracks[i]->events[j].end_ns == FORE_UNTIMED)
                end_everywhere(graph, &graph->tracks[i]->events[j]);
        }
    }
    return true;
}
