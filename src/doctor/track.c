/* Indexes a rank's operations, so that its part in any other rank's is found at once. */

#include "doctor/track.h"

#include <stdlib.h>

#include "base/numbers.h"

static struct fore_circuit circuit_of(const struct fore_operation *operation, uint32_t rank)
{
    struct fore_circuit circuit = {.group = operation->group};

    if (operation->kind != FORE_OPERATION_COLLECTIVE) {
        bool sends = operation->kind == FORE_OPERATION_SEND;

        circuit.is_pair = true;
        circuit.ends[0] = sends ? rank : operation->peer;
        circuit.ends[1] = sends ? operation->peer : rank;
    }
    return circuit;
}

int fore_circuit_compare(const struct fore_circuit *first, const struct fore_circuit *second)
{
    if (first->is_pair != second->is_pair)
        return first->is_pair ? 1 : -1;
    if (first->group != second->group)
        return fore_compare(first->group, second->group);
    if (first->ends[0] != second->ends[0])
        return fore_compare(first->ends[0], second->ends[0]);

    return fore_compare(first->ends[1], second->ends[1]);
}

static int compare_sequences(int64_t first, int64_t second)
{
    return (first > second) - (first < second);
}

static int compare_events(const void *first, const void *second)
{
    const struct fore_event *a = *(struct fore_event *const *)first;
    const struct fore_event *b = *(struct fore_event *const *)second;
    int order = fore_circuit_compare(&a->circuit, &b->circuit);

    if (order == 0)
        order = compare_sequences(a->operation->sequence, b->operation->sequence);

    return order != 0 ? order : (a > b) - (a < b);
}

static void list_events(struct fore_track *track)
{
    for (size_t i = 0; i < track->operation_count; i++) {
        const struct fore_operation *operation = &track->operations[i];

        if (!fore_operation_communicates(operation) || operation->end_ns == FORE_UNFINISHED)
            continue;

        track->has_unnamed_peers |=
            operation->kind != FORE_OPERATION_COLLECTIVE && operation->peer == FORE_NO_RANK;

        track->sorted_events[track->event_count] = &track->events[track->event_count];
        track->events[track->event_count++] = (struct fore_event){
            .operation = operation,
            .circuit = circuit_of(operation, track->rank),
            .start_ns = operation->start_ns,
            .end_ns =
                operation->end_ns > operation->start_ns ? operation->end_ns : operation->start_ns,
            .step = FORE_NO_STEP,
        };
    }

    qsort(track->sorted_events, track->event_count, sizeof(struct fore_event *), compare_events);
}

static bool list_chains(struct fore_track *track)
{
    struct fore_buffer chains = {0};

    for (size_t first = 0; first < track->event_count;) {
        struct fore_event **events = &track->sorted_events[first];
        struct fore_chain chain = {events[0]->circuit, events, 1};

        while (first + chain.count < track->event_count &&
               fore_circuit_compare(&events[chain.count]->circuit, &chain.circuit) == 0)
            chain.count++;

        fore_buffer_append(&chains, &chain, sizeof chain);
        first += chain.count;
    }

    track->chains = FORE_ITEMS(chains, struct fore_chain);
    track->chain_count = FORE_ITEM_COUNT(chains, struct fore_chain);
    return !chains.failed;
}

struct fore_track *fore_track_open(const struct fore_job *job, uint32_t rank)
{
    const struct fore_rank *record = fore_job_rank(job, rank);
    size_t count = FORE_ITEM_COUNT(record->operations, struct fore_operation);
    struct fore_track *track = malloc(sizeof *track);

    if (track == NULL)
        return NULL;

    *track = (struct fore_track){
        .rank = rank,
        .machine = record->machine != FORE_NO_WORD ? fore_job_word(job, record->machine) : NULL,
        .operations = FORE_ITEMS(record->operations, const struct fore_operation),
        .operation_count = count,
        .events = calloc(count + 1, sizeof *track->events),
        .sorted_events = calloc(count + 1, sizeof(struct fore_event *)),
        .predecessor = FORE_NO_RANK,
        .stage = FORE_NO_STAGE,
    };

    if (track->events != NULL && track->sorted_events != NULL) {
        list_events(track);

        if (list_chains(track))
            return track;
    }

    fore_track_close(track);
    return NULL;
}

void fore_track_close(struct fore_track *track)
{
    if (track == NULL)
        return;

    for (size_t i = 0; i < FORE_MEASURE_COUNT; i++)
        free(track->seconds[i]);

    free(track->step_firsts);
    free(track->step_ends_ns);
    free(track->chains);
    free(track->sorted_events);
    free(track->events);
    free(track);
}

static int compare_with_chain(const void *circuit, const void *chain)
{
    return fore_circuit_compare(circuit, &((const struct fore_chain *)chain)->circuit);
}

const struct fore_chain *fore_track_chain(const struct fore_track *track,
                                          const struct fore_circuit *circuit)
{
    if (track == NULL || track->chain_count == 0)
        return NULL;

    return bsearch(circuit, track->chains, track->chain_count, sizeof *track->chains,
                   compare_with_chain);
}

struct fore_event *fore_chain_find(const struct fore_chain *chain, int64_t sequence)
{
    if (chain == NULL)
        return NULL;

    size_t low = 0;
    size_t high = chain->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (chain->events[middle]->operation->sequence < sequence)
            low = middle + 1;
        else
            high = middle;
    }

    return low < chain->count && chain->events[low]->operation->sequence == sequence
               ? chain->events[low]
               : NULL;
}

struct fore_event *fore_track_counterpart(const struct fore_track *track,
                                          const struct fore_event *event)
{
    return fore_chain_find(fore_track_chain(track, &event->circuit), event->operation->sequence);
}

size_t fore_track_first_from(const struct fore_track *track, int64_t time_ns)
{
    size_t low = 0;
    size_t high = track->event_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (track->events[middle].start_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
