/* A step is marked by the source, or spans the operations that bear its number, or lies between two
 * beats. A time between two steps in a row belongs to the later. */

#include "doctor/steps.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "doctor/spending.h"
#include "model/robust.h"

/* The first steps compile, tune and fill caches. */
#define WARM_UP_STEPS_MAX 3
#define WARM_UP_RATIO 1.25
#define STEPS_THAT_CAN_SPARE_ONE 8

struct spans {
    struct fore_buffer list;

    /* Steps whose numbers had been passed already are left out. */
    size_t repeated_count;
    bool follows_repeated;
};

static void add_span(struct spans *spans, struct fore_step_span span)
{
    size_t count = FORE_ITEM_COUNT(spans->list, struct fore_step_span);

    if (count > 0) {
        const struct fore_step_span *last =
            &FORE_ITEMS(spans->list, struct fore_step_span)[count - 1];

        if (span.number < last->number) {
            spans->repeated_count++;
            spans->follows_repeated = true;
        }

        if (span.number <= last->number)
            return;
        if ((span.number - 1 == last->number && !spans->follows_repeated) ||
            span.start_ns < last->end_ns)
            span.start_ns = last->end_ns;
    }

    spans->follows_repeated = false;

    if (span.end_ns > span.start_ns)
        fore_buffer_append(&spans->list, &span, sizeof span);
}

static void list_marked_spans(const struct fore_track *track, struct spans *spans)
{
    int64_t seen = 0;

    for (size_t i = 0; i < track->operation_count; i++) {
        const struct fore_operation *step = &track->operations[i];

        if (step->kind != FORE_OPERATION_STEP || !fore_operation_has_end(step))
            continue;

        int64_t number = step->step != FORE_UNNUMBERED ? step->step : seen;

        add_span(spans, (struct fore_step_span){number, step->start_ns, step->end_ns});
        seen++;
    }
}

static void list_numbered_spans(const struct fore_track *track, struct spans *spans)
{
    struct fore_step_span span = {.number = FORE_UNNUMBERED};

    for (size_t i = 0; i < track->operation_count; i++) {
        const struct fore_operation *operation = &track->operations[i];

        if (operation->step == FORE_UNNUMBERED || operation->kind == FORE_OPERATION_LINK ||
            !fore_operation_has_end(operation))
            continue;

        if (operation->step > span.number) {
            add_span(spans, span);
            span = (struct fore_step_span){operation->step, operation->start_ns, operation->end_ns};
        } else if (operation->end_ns > span.end_ns) {
            span.end_ns = operation->end_ns;
        }
    }
    add_span(spans, span);
}

static void list_beaten_spans(const struct fore_graph *graph, const struct fore_track *track,
                              struct spans *spans)
{
    const struct fore_beat *beats = FORE_ITEMS(graph->beats, struct fore_beat);
    int64_t start_ns = FORE_UNTIMED;

    if (track->event_count == 0)
        return;

    for (size_t i = 0; i < FORE_ITEM_COUNT(graph->beats, struct fore_beat); i++) {
        const struct fore_chain *chain = fore_track_chain(track, &beats[i].circuit);
        const struct fore_event *event = fore_chain_find(chain, beats[i].sequence);
        bool goes_by_clock = chain == NULL && beats[i].time_ns >= track->events[0].start_ns &&
                             beats[i].time_ns <= track->events[track->event_count - 1].end_ns;
        int64_t end_ns = goes_by_clock ? beats[i].time_ns : FORE_UNTIMED;

        if (event != NULL)
            end_ns = event->end_ns;
        if (start_ns != FORE_UNTIMED && end_ns != FORE_UNTIMED)
            add_span(spans, (struct fore_step_span){(int64_t)i, start_ns, end_ns});

        start_ns = end_ns;
    }
}

static void list_spans(const struct fore_graph *graph, const struct fore_track *track,
                       struct spans *spans)
{
    fore_buffer_clear(&spans->list);
    *spans = (struct spans){.list = spans->list};

    if (graph->beats.length > 0) {
        list_beaten_spans(graph, track, spans);
        return;
    }

    list_marked_spans(track, spans);

    if (spans->list.length == 0)
        list_numbered_spans(track, spans);
}

bool fore_steps_are_marked(const struct fore_track *track)
{
    for (size_t i = 0; i < track->operation_count; i++) {
        const struct fore_operation *operation = &track->operations[i];

        if (operation->kind == FORE_OPERATION_STEP || operation->step != FORE_UNNUMBERED)
            return true;
    }
    return false;
}

static size_t warm_up_count(const struct fore_step_span *spans, size_t count)
{
    double later[4 * WARM_UP_STEPS_MAX];
    size_t later_count = fore_min(count, FORE_COUNT_OF(later));

    for (size_t i = 0; i < later_count; i++)
        later[i] = fore_seconds_between(spans[i].start_ns, spans[i].end_ns);

    double usual = fore_median(later, later_count);
    size_t warm = count >= STEPS_THAT_CAN_SPARE_ONE;

    while (warm < WARM_UP_STEPS_MAX && warm < count / 4 &&
           fore_seconds_between(spans[warm].start_ns, spans[warm].end_ns) > WARM_UP_RATIO * usual)
        warm++;

    return warm;
}

bool fore_steps_choose(struct fore_graph *graph)
{
    struct spans spans = {0};
    const struct fore_track *longest = NULL;
    size_t most = 0;

    for (size_t i = 0; i < graph->track_count; i++) {
        list_spans(graph, graph->tracks[i], &spans);

        if (spans.list.length > most) {
            longest = graph->tracks[i];
            most = spans.list.length;
        }
    }

    if (longest != NULL) {
        list_spans(graph, longest, &spans);

        const struct fore_step_span *items = FORE_ITEMS(spans.list, struct fore_step_span);
        size_t count = FORE_ITEM_COUNT(spans.list, struct fore_step_span);

        for (size_t i = warm_up_count(items, count); i < count; i++)
            fore_buffer_append(&graph->steps, &items[i].number, sizeof items[i].number);

        graph->repeated_step_count = spans.repeated_count;
    }

    bool is_whole = !spans.list.failed && !graph->steps.failed;

    fore_buffer_fini(&spans.list);
    graph->pacesetter = longest;
    graph->step_count = FORE_ITEM_COUNT(graph->steps, int64_t);

    for (size_t i = 0; i < graph->track_count && is_whole && longest != NULL; i++)
        is_whole = fore_steps_measure(graph, graph->tracks[i]);

    return is_whole;
}

/* In a ring, a rank sends what it had already, and does no work on what it has just received. */
static bool sends_at_once(const struct fore_track *track, const struct fore_event *receive)
{
    if (receive + 1 == &track->events[track->event_count] ||
        receive->operation->end_ns == FORE_UNTIMED)
        return false;

    return receive[1].operation->kind == FORE_OPERATION_SEND &&
           receive[1].operation->bytes == receive->operation->bytes &&
           receive[1].start_ns < receive->end_ns + FORE_TOGETHER_NS;
}

/* In a pipeline, every stage but the first begins a step by receiving. */
static uint32_t find_predecessor(const struct fore_track *track)
{
    for (size_t i = 0; i < track->event_count; i++) {
        const struct fore_event *event = &track->events[i];

        if (event->step == FORE_NO_STEP || !event->circuit.is_pair)
            continue;

        return event->operation->kind == FORE_OPERATION_RECEIVE && !sends_at_once(track, event)
                   ? event->operation->peer
                   : FORE_NO_RANK;
    }
    return FORE_NO_RANK;
}

bool fore_steps_measure(const struct fore_graph *graph, struct fore_track *track)
{
    struct spans spans = {0};

    track->step_firsts = calloc(graph->step_count + 1, sizeof *track->step_firsts);
    track->step_ends_ns = calloc(graph->step_count + 1, sizeof *track->step_ends_ns);

    bool is_whole = track->step_firsts != NULL && track->step_ends_ns != NULL;

    for (size_t i = 0; i < FORE_MEASURE_COUNT; i++) {
        track->seconds[i] = fore_graph_new_series(graph);
        is_whole &= track->seconds[i] != NULL;
    }

    list_spans(graph, track, &spans);
    is_whole &= !spans.list.failed;

    bool are_waits_cut = fore_job_source(graph->job) == FORE_SOURCE_TIMELINE;
    size_t step = 0;

    for (size_t i = 0; i < FORE_ITEM_COUNT(spans.list, struct fore_step_span) && is_whole; i++) {
        const struct fore_step_span *span = &FORE_ITEMS(spans.list, struct fore_step_span)[i];

        while (step < graph->step_count && fore_graph_step_number(graph, step) < span->number)
            step++;

        if (step < graph->step_count && fore_graph_step_number(graph, step) == span->number)
            fore_spending_note(track, (uint32_t)step, span, are_waits_cut);
    }

    fore_buffer_fini(&spans.list);
    track->predecessor = find_predecessor(track);
    return is_whole;
}
