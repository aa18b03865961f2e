/* A rank that starts one operation while another is under way was not waiting for that one. So of a
 * burst of overlapping operations, only the time after the last start counts as waiting. */

#include "doctor/spending.h"

#include <math.h>

#define BACKWARD_PER_FORWARD_LEAST 1.5

/* The events that start in one step. */
struct stretch {
    const struct fore_event *events;
    size_t count;
};

static int64_t earlier(int64_t first, int64_t second)
{
    return first < second ? first : second;
}

static int64_t later(int64_t first, int64_t second)
{
    return first > second ? first : second;
}

static struct stretch stretch_between(const struct fore_track *track, int64_t start_ns,
                                      int64_t end_ns)
{
    size_t first = fore_track_first_from(track, start_ns);

    return (struct stretch){&track->events[first], fore_track_first_from(track, end_ns) - first};
}

static double blocked_seconds(const struct fore_track *track, int64_t start_ns, int64_t end_ns)
{
    struct stretch stretch = stretch_between(track, start_ns, end_ns);
    int64_t burst_end_ns = start_ns;
    double seconds = 0;

    for (size_t i = 0; i < stretch.count; i++) {
        burst_end_ns = later(burst_end_ns, stretch.events[i].end_ns);

        if (i + 1 == stretch.count || stretch.events[i + 1].start_ns >= burst_end_ns)
            seconds +=
                fore_seconds_between(stretch.events[i].start_ns, earlier(burst_end_ns, end_ns));
    }
    return seconds;
}

static size_t first_operation_from(const struct fore_track *track, int64_t time_ns)
{
    size_t low = 0;
    size_t high = track->operation_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (track->operations[middle].start_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Without any time twice, and without the communication inside them. */
static double seconds_in(const struct fore_track *track, const struct fore_step_span *span,
                         enum fore_operation_kind kind)
{
    int64_t counted_ns = span->start_ns;
    double seconds = 0;

    for (size_t i = first_operation_from(track, span->start_ns);
         i < track->operation_count && track->operations[i].start_ns < span->end_ns; i++) {
        const struct fore_operation *operation = &track->operations[i];

        if (operation->kind != kind || !fore_operation_has_end(operation))
            continue;

        int64_t start_ns = later(operation->start_ns, counted_ns);

        counted_ns = later(start_ns, earlier(operation->end_ns, span->end_ns));
        seconds += fore_seconds_between(start_ns, counted_ns) -
                   blocked_seconds(track, start_ns, counted_ns);
    }
    return seconds;
}

static double gap_after(struct stretch stretch, size_t place)
{
    const struct fore_event *event = &stretch.events[place];

    for (size_t i = place + 1; i < stretch.count; i++) {
        if (stretch.events[i].start_ns > event->end_ns + FORE_TOGETHER_NS)
            return fore_seconds_between(event->end_ns, stretch.events[i].start_ns);
    }
    return NAN;
}

static double gap_before(struct stretch stretch, size_t place, int64_t step_start_ns)
{
    const struct fore_event *event = &stretch.events[place];

    for (size_t i = place; i > 0; i--) {
        if (stretch.events[i - 1].end_ns + FORE_TOGETHER_NS < event->start_ns)
            return fore_seconds_between(stretch.events[i - 1].end_ns, event->start_ns);
    }
    return event->start_ns > step_start_ns ? fore_seconds_between(step_start_ns, event->start_ns)
                                           : NAN;
}

/* Each message sets off the same work, and the shortest gap after one is that work with no wait. */
static double work_after_receives(struct stretch stretch, const struct fore_chain *chain)
{
    double shortest = NAN;
    double count = 0;

    for (size_t i = 0; i < stretch.count; i++) {
        if (fore_circuit_compare(&stretch.events[i].circuit, &chain->circuit) == 0) {
            shortest = fmin(shortest, gap_after(stretch, i));
            count++;
        }
    }
    return count > 0 ? count * shortest : 0;
}

/* The first stage may wait in every gap but those before its first receive, which are its forward
 * passes. They stand for its backward passes too. */
static double work_of_first_stage(struct stretch stretch, int64_t step_start_ns)
{
    double forward = NAN;
    double send_count = 0;
    bool has_received = false;

    for (size_t i = 0; i < stretch.count; i++) {
        enum fore_operation_kind kind = stretch.events[i].operation->kind;

        has_received |= kind == FORE_OPERATION_RECEIVE;
        send_count += kind == FORE_OPERATION_SEND;

        if (kind == FORE_OPERATION_SEND && !has_received)
            forward = fmin(forward, gap_before(stretch, i, step_start_ns));
    }
    return send_count * forward * (1 + BACKWARD_PER_FORWARD_LEAST);
}

static double work_between_messages(const struct fore_track *track,
                                    const struct fore_step_span *span)
{
    struct stretch stretch = stretch_between(track, span->start_ns, span->end_ns);
    size_t first = 0;
    double seconds = 0;

    while (first < stretch.count && !stretch.events[first].circuit.is_pair)
        first++;

    if (first == stretch.count)
        return NAN;
    if (stretch.events[first].operation->kind == FORE_OPERATION_SEND)
        return work_of_first_stage(stretch, span->start_ns);

    for (size_t i = 0; i < track->chain_count; i++) {
        if (track->chains[i].events[0]->operation->kind == FORE_OPERATION_RECEIVE)
            seconds += work_after_receives(stretch, &track->chains[i]);
    }
    return seconds;
}

void fore_spending_note(struct fore_track *track, uint32_t step, const struct fore_step_span *span,
                        bool are_waits_cut)
{
    size_t first = fore_track_first_from(track, span->start_ns);
    size_t end = fore_track_first_from(track, span->end_ns + 1);

    /* An event of no length may end its step. */
    while (first < end && track->events[first].step != FORE_NO_STEP)
        first++;
    while (first < end && track->events[end - 1].start_ns == span->end_ns &&
           track->events[end - 1].end_ns > span->end_ns)
        end--;

    for (size_t i = first; i < end; i++)
        track->events[i].step = step;

    double length = fore_seconds_between(span->start_ns, span->end_ns);
    double data = seconds_in(track, span, FORE_OPERATION_DATA);
    double checkpoint = seconds_in(track, span, FORE_OPERATION_CHECKPOINT);
    double compute = seconds_in(track, span, FORE_OPERATION_COMPUTE);

    track->gives_computation |= compute > 0;

    /* A step with no communication says nothing of whether others waited for the rank. */
    if (compute == 0 && first == end)
        compute = NAN;
    else if (compute == 0 && are_waits_cut)
        compute = work_between_messages(track, span);
    else if (compute == 0)
        compute = fmax(0, length - blocked_seconds(track, span->start_ns, span->end_ns) - data -
                              checkpoint);

    track->step_firsts[step] = first;
    track->step_ends_ns[step] = span->end_ns;
    track->seconds[FORE_MEASURE_STEP][step] = length;
    track->seconds[FORE_MEASURE_OWN][step] = first == end ? length : compute + data + checkpoint;
    track->seconds[FORE_MEASURE_COMPUTE][step] = compute;
    track->seconds[FORE_MEASURE_DATA][step] = data;
    track->seconds[FORE_MEASURE_CHECKPOINT][step] = checkpoint;
}
