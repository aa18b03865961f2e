/* A connection's pace is the time for which the network held up each of its bytes. It is slow if it
 * is held up for a good part of the time, at a pace far worse than others with as much to carry. */

#include "doctor/connections.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/units.h"
#include "model/robust.h"

#define BUSY_SHARE_LEAST 0.2
#define PACE_RATIO_LEAST 4
#define BULK_SHARE_LEAST 0.25

#define OTHERS_LEAST 2

struct sample {
    const struct fore_track *track;
    const struct fore_operation *operation;
};

/* One direction of a connection. */
struct stream {
    const struct sample *samples;
    size_t sample_count;
    uint32_t receiver;
    bool stays_in_machine;
    double bytes;
    double busy_seconds;
};

static int compare_samples(const void *first, const void *second)
{
    const struct sample *a = first;
    const struct sample *b = second;

    if (a->operation->group != b->operation->group)
        return fore_compare(a->operation->group, b->operation->group);
    if (a->track != b->track)
        return fore_compare(a->track->rank, b->track->rank);

    return (a->operation > b->operation) - (a->operation < b->operation);
}

static void list_samples(const struct fore_graph *graph, struct fore_buffer *samples)
{
    for (size_t i = 0; i < graph->track_count; i++) {
        for (size_t j = 0; j < graph->tracks[i]->operation_count; j++) {
            struct sample sample = {graph->tracks[i], &graph->tracks[i]->operations[j]};

            if (sample.operation->kind == FORE_OPERATION_LINK &&
                fore_operation_has_end(sample.operation))
                fore_buffer_append(samples, &sample, sizeof sample);
        }
    }

    if (samples->length > 0)
        qsort(samples->data, FORE_ITEM_COUNT(*samples, struct sample), sizeof(struct sample),
              compare_samples);
}

/* The part of a sample's time that lies in the step. */
static double share_in_step(const struct sample *sample, size_t step)
{
    const struct fore_operation *operation = sample->operation;
    double length = fore_seconds_between(operation->start_ns, operation->end_ns);
    double step_end = fore_seconds_between(operation->start_ns, sample->track->step_ends_ns[step]);
    double step_start = step_end - sample->track->seconds[FORE_MEASURE_STEP][step];

    return length > 0 ? fmax(0, fmin(length, step_end) - fmax(0, step_start)) / length : 0;
}

/* Spreads its samples over the steps. Gives the bytes in those of the case, or in all without one.
 */
static double spread(const struct fore_course *course, const struct fore_network_case *network,
                     const struct stream *stream, double *busy_seconds)
{
    const struct fore_track *track = stream->samples->track;
    size_t first = 0;
    double bytes = 0;

    for (size_t step = 0; step < course->count; step++) {
        bool counts = network->witnesses.length == 0 ||
                      fore_spell_hits(&network->spell, network->delays, step);

        busy_seconds[step] = NAN;

        if (!counts || isnan(track->seconds[FORE_MEASURE_STEP][step]))
            continue;

        busy_seconds[step] = 0;

        for (size_t i = first; i < stream->sample_count; i++) {
            const struct fore_operation *operation = stream->samples[i].operation;
            double share = share_in_step(&stream->samples[i], step);

            busy_seconds[step] += share * fore_seconds_between(0, operation->busy_ns);
            bytes += share * (double)operation->bytes;

            if (operation->end_ns > track->step_ends_ns[step])
                break;

            first = i + 1;
        }
    }
    return bytes;
}

static void add_stream(const struct fore_inquiry *inquiry, const struct fore_network_case *network,
                       struct stream stream, struct fore_buffer *streams)
{
    const struct fore_course *course = &inquiry->course;

    stream.stays_in_machine =
        fore_graph_share_machine(&inquiry->graph, stream.samples->track->rank, stream.receiver);
    stream.bytes = spread(course, network, &stream, course->scratch);

    for (size_t step = 0; step < course->count; step++)
        stream.busy_seconds += fmax(0, course->scratch[step]);

    if (stream.bytes > 0)
        fore_buffer_append(streams, &stream, sizeof stream);
}

/* Only a connection that exactly two ranks know is between them. */
static void list_streams(const struct fore_inquiry *inquiry,
                         const struct fore_network_case *network, const struct fore_buffer *list,
                         struct fore_buffer *streams)
{
    const struct sample *samples = FORE_ITEMS(*list, struct sample);
    size_t count = FORE_ITEM_COUNT(*list, struct sample);

    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t second = first;

        while (end < count && samples[end].operation->group == samples[first].operation->group)
            second += samples[end++].track == samples[first].track;

        if (second == end || samples[second].track != samples[end - 1].track)
            continue;

        struct stream forth = {.samples = &samples[first],
                               .sample_count = second - first,
                               .receiver = samples[second].track->rank};
        struct stream back = {.samples = &samples[second],
                              .sample_count = end - second,
                              .receiver = samples[first].track->rank};

        add_stream(inquiry, network, forth, streams);
        add_stream(inquiry, network, back, streams);
    }
}

static double pace_of(const struct stream *stream)
{
    return stream->busy_seconds / stream->bytes;
}

/* Traffic inside a machine has a pace of its own. */
static bool is_comparable(const struct stream *stream, const struct stream *worst)
{
    return stream->bytes >= BULK_SHARE_LEAST * worst->bytes &&
           stream->stays_in_machine == worst->stays_in_machine;
}

static double usual_pace(const struct stream *streams, size_t count, const struct stream *worst,
                         double *paces)
{
    size_t comparable = 0;

    for (size_t i = 0; i < count; i++) {
        if (&streams[i] != worst && is_comparable(&streams[i], worst))
            paces[comparable++] = pace_of(&streams[i]);
    }
    return comparable >= OTHERS_LEAST ? fore_lower_median(paces, comparable) : NAN;
}

/* With no case yet, the worst connection's own times make one. */
static bool makes_case(const struct fore_course *course, struct fore_network_case *network,
                       const struct stream *worst, double pace)
{
    spread(course, network, worst, network->seconds);

    for (size_t step = 0; step < course->count; step++) {
        network->due_seconds[step] = network->seconds[step] * pace / pace_of(worst);
        network->delays[step] = network->seconds[step] - network->due_seconds[step];
    }

    network->is_by_peers = true;
    network->spell = fore_spell_judge(course, network->delays, fore_least_delay(course));
    return fore_spell_is_steady(&network->spell);
}

static double seconds_heard(const struct fore_course *course,
                            const struct fore_network_case *network)
{
    double seconds = 0;

    for (size_t step = 0; step < course->count; step++) {
        if (network->witnesses.length == 0 ||
            fore_spell_hits(&network->spell, network->delays, step))
            seconds += course->seconds[step];
    }
    return seconds;
}

static void hear_streams(const struct fore_course *course, struct fore_network_case *network,
                         const struct stream *streams, size_t count, double *paces)
{
    const struct stream *worst = streams;

    for (size_t i = 1; i < count; i++)
        worst = streams[i].busy_seconds > worst->busy_seconds ? &streams[i] : worst;

    double pace = usual_pace(streams, count, worst, paces);
    double busy_share = worst->busy_seconds / seconds_heard(course, network);

    if (busy_share < BUSY_SHARE_LEAST || !(pace_of(worst) > PACE_RATIO_LEAST * pace))
        return;
    if (network->witnesses.length == 0 && !makes_case(course, network, worst, pace))
        return;

    network->are_connections = true;
    fore_buffer_clear(&network->witnesses);
    fore_buffer_print(&network->remark,
                      " The connection from rank %u to rank %u was held up for %.0f%% of the time, "
                      "at %s/s.",
                      worst->samples->track->rank, worst->receiver, 100 * fmin(1, busy_share),
                      fore_size_format((uint64_t)fmin(1 / pace_of(worst), 0x1p62)).text);

    for (size_t i = 0; i < count; i++) {
        const struct stream *stream = &streams[i];
        struct fore_witness witness = {
            .circuit = {.is_pair = true, .ends = {stream->samples->track->rank, stream->receiver}},
            .is_slow = pace_of(stream) > (pace_of(worst) + pace) / 2,
            .stays_in_machine = stream->stays_in_machine,
        };

        if (is_comparable(stream, worst))
            fore_buffer_append(&network->witnesses, &witness, sizeof witness);
    }
}

bool fore_connections_hear(const struct fore_inquiry *inquiry, struct fore_network_case *network)
{
    struct fore_buffer samples = {0};
    struct fore_buffer streams = {0};

    list_samples(&inquiry->graph, &samples);
    list_streams(inquiry, network, &samples, &streams);

    size_t count = FORE_ITEM_COUNT(streams, struct stream);
    double *paces = calloc(count + 1, sizeof *paces);
    bool is_whole = !samples.failed && !streams.failed && paces != NULL;

    if (is_whole && count > 0)
        hear_streams(&inquiry->course, network, FORE_ITEMS(streams, struct stream), count, paces);

    free(paces);
    fore_buffer_fini(&streams);
    fore_buffer_fini(&samples);
    return is_whole;
}
