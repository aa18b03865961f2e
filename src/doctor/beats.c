/* The period is the one under which most events equal their successors. A model's layers repeat
 * too, but less perfectly than its steps. */

#include "doctor/beats.h"

#include "base/numbers.h"

#define EVENTS_COMPARED_MAX 16384
#define PERIODS_LEAST 4
#define LIKENESS_LEAST 0.7

/* A multiple of the period must do better than chance would let it. */
#define LIKENESS_GAIN_LEAST 0.002

static bool are_alike(const struct fore_event *first, const struct fore_event *second)
{
    return first->operation->name == second->operation->name &&
           fore_circuit_compare(&first->circuit, &second->circuit) == 0;
}

/* Sizes count for half, since those of activations may change from step to step. */
static double likeness(const struct fore_event *events, size_t count, size_t period)
{
    double score = 0;

    for (size_t i = period; i < count; i++) {
        if (are_alike(&events[i], &events[i - period]))
            score += events[i].operation->bytes == events[i - period].operation->bytes ? 1 : 0.75;
    }
    return score / (double)(count - period);
}

size_t fore_beats_period(const struct fore_track *track)
{
    /* The first events set the job up, and the last may be its end. */
    size_t end = track->event_count - track->event_count / 16;
    size_t count = fore_min(end - end / 4, EVENTS_COMPARED_MAX);
    size_t best = 0;
    double best_likeness = LIKENESS_LEAST;

    for (size_t period = 1; period <= count / PERIODS_LEAST && best_likeness < 1; period++) {
        double score = likeness(&track->events[end - count], count, period);

        if (score > best_likeness + LIKENESS_GAIN_LEAST) {
            best = period;
            best_likeness = score;
        }
    }
    return best;
}

/* Of one period's events, the last on the widest circuit, which most ranks share. */
static const struct fore_event *choose_anchor(const struct fore_graph *graph,
                                              const struct fore_event *events, size_t period)
{
    const struct fore_event *anchor = events;

    for (size_t i = 0; i < period; i++) {
        if (fore_graph_members(graph, &events[i].circuit).count >=
            fore_graph_members(graph, &anchor->circuit).count)
            anchor = &events[i];
    }
    return anchor;
}

bool fore_beats_find(struct fore_graph *graph, const struct fore_track *track)
{
    size_t period = fore_beats_period(track);

    if (period == 0)
        return true;

    const struct fore_event *sample = &track->events[track->event_count / 2];
    const struct fore_event *anchor = choose_anchor(graph, sample, period);
    size_t each_period = 0;
    size_t seen = 0;

    for (size_t i = 0; i < period; i++)
        each_period += are_alike(&sample[i], anchor);

    for (size_t i = 0; i < track->event_count; i++) {
        const struct fore_event *event = &track->events[i];

        if (!are_alike(event, anchor) || ++seen < each_period)
            continue;

        struct fore_beat beat = {event->circuit, event->operation->sequence, event->end_ns};

        fore_buffer_append(&graph->beats, &beat, sizeof beat);
        seen = 0;
    }
    return !graph->beats.failed;
}
