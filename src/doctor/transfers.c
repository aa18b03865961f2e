/* Circuits are alike if they have as many members, move about as much at a time, and both stay in a
 * machine or both leave it. Steps are alike if a circuit has the same operations in them, of about
 * the same size: one that evaluates, or ends an accumulation of gradients, has more to move. */

#include "doctor/transfers.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "model/robust.h"

#define BETTER_STEPS_SHARE 0.15
#define BETTER_STEPS_RATIO 1.5
#define BETTER_PEERS_SHARE 0.25

/* Paths through more switches are a little slower by nature. */
#define PEER_RATIO_LEAST 1.4

#define SIZES_PER_DOUBLING 4

/* A circuit takes memory for every step, so one that is seldom used is passed over. */
#define STEPS_PER_EVENT_MAX 64

/* What a circuit moves in one step. */
struct load {
    size_t step;
    size_t event_count;
    uint64_t names; /* their sum */
    double bytes;
    int size; /* on a logarithmic scale */
};

static int compare_chains(const void *first, const void *second)
{
    const struct fore_chain *a = *(const struct fore_chain *const *)first;
    const struct fore_chain *b = *(const struct fore_chain *const *)second;
    int order = fore_circuit_compare(&a->circuit, &b->circuit);

    return order != 0 ? order : fore_compare(b->count, a->count);
}

static bool stays_in_machine(const struct fore_graph *graph, struct fore_members members)
{
    for (size_t i = 0; i < members.count; i++) {
        if (!fore_graph_share_machine(graph, members.ranks[0], members.ranks[i]))
            return false;
    }
    return true;
}

/* An event that a member lacks has no known transfer, and nor has its step. */
static void add_events(const struct fore_chain *const *chains, size_t chain_count,
                       struct fore_transfer_times *times, struct load *loads)
{
    for (size_t i = 0; i < chains[0]->count; i++) {
        const struct fore_event *event = chains[0]->events[i];
        double shortest = fore_event_seconds(event);

        if (event->step == FORE_NO_STEP)
            continue;

        for (size_t j = 1; j < chain_count && !isnan(shortest); j++) {
            const struct fore_event *part = fore_chain_find(chains[j], event->operation->sequence);

            shortest = part != NULL ? fmin(shortest, fore_event_seconds(part)) : NAN;
        }

        struct load *load = &loads[event->step];

        if (load->event_count++ == 0)
            times->seconds[event->step] = 0;

        times->seconds[event->step] += shortest;
        load->names += event->operation->name;
        load->bytes += (double)event->operation->bytes;
    }
}

static int compare_loads(const void *first, const void *second)
{
    const struct load *a = first;
    const struct load *b = second;

    if (a->event_count != b->event_count)
        return fore_compare(a->event_count, b->event_count);
    if (a->names != b->names)
        return fore_compare(a->names, b->names);

    return (a->size > b->size) - (a->size < b->size);
}

/* Moves those of the steps that have any to the front, like beside like, and counts them. */
static size_t sort_loads(struct load *loads, size_t step_count)
{
    size_t count = 0;

    for (size_t step = 0; step < step_count; step++) {
        struct load load = loads[step];

        load.step = step;
        load.size = (int)(SIZES_PER_DOUBLING * log2(load.bytes + 1));

        if (load.event_count > 0)
            loads[count++] = load;
    }

    qsort(loads, count, sizeof *loads, compare_loads);
    return count;
}

static double usual_of_better_steps(const double *seconds, const struct load *like, size_t count,
                                    double *scratch)
{
    for (size_t i = 0; i < count; i++)
        scratch[i] = seconds[like[i].step];

    double limit = BETTER_STEPS_RATIO * fore_quantile(scratch, count, BETTER_STEPS_SHARE);

    for (size_t i = 0; i < count; i++)
        scratch[i] = scratch[i] <= limit ? scratch[i] : NAN;

    return fore_median(scratch, count);
}

static void set_dues(const struct fore_course *course, struct load *loads,
                     struct fore_transfer_times *times)
{
    size_t count = sort_loads(loads, course->count);
    double event_count = 0;
    double bytes = 0;
    double seconds = 0;

    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_loads(&loads[first], &loads[end]) == 0)
            end++;

        double due =
            usual_of_better_steps(times->seconds, &loads[first], end - first, course->scratch);

        for (size_t i = first; i < end && !isnan(due); i++) {
            times->due_seconds[loads[i].step] = due;
            event_count += (double)loads[i].event_count;
            bytes += loads[i].bytes;
            seconds += due;
        }
    }

    times->event_bytes = bytes / fmax(event_count, 1);
    times->pace = seconds / fmax(bytes, 1);
}

static bool measure(const struct fore_inquiry *inquiry, const struct fore_chain *const *chains,
                    size_t chain_count, struct fore_transfer_times *times)
{
    struct fore_members members = fore_graph_members(&inquiry->graph, &chains[0]->circuit);
    struct load *loads = calloc(inquiry->course.count, sizeof *loads);

    *times = (struct fore_transfer_times){
        .circuit = chains[0]->circuit,
        .member_count = members.count,
        .stays_in_machine = stays_in_machine(&inquiry->graph, members),
        .is_exact = chain_count >= members.count,
        .seconds = fore_graph_new_series(&inquiry->graph),
        .due_seconds = fore_graph_new_series(&inquiry->graph),
    };

    bool has_room = loads != NULL && times->seconds != NULL && times->due_seconds != NULL;

    if (has_room) {
        add_events(chains, chain_count, times, loads);
        set_dues(&inquiry->course, loads, times);
    }

    free(loads);
    return has_room;
}

static int compare_likeness(const void *first, const void *second)
{
    const struct fore_transfer_times *a = *(struct fore_transfer_times *const *)first;
    const struct fore_transfer_times *b = *(struct fore_transfer_times *const *)second;

    if (a->member_count != b->member_count)
        return fore_compare(a->member_count, b->member_count);
    if (a->circuit.is_pair != b->circuit.is_pair)
        return fore_compare(a->circuit.is_pair, b->circuit.is_pair);
    if (a->stays_in_machine != b->stays_in_machine)
        return fore_compare(a->stays_in_machine, b->stays_in_machine);

    return (ilogb(a->event_bytes + 1) > ilogb(b->event_bytes + 1)) -
           (ilogb(a->event_bytes + 1) < ilogb(b->event_bytes + 1));
}

static void compare_with_like(struct fore_transfer_times **like, size_t count, size_t step_count,
                              double *paces)
{
    for (size_t i = 0; i < count; i++)
        paces[i] = like[i]->pace;

    double pace = fore_quantile(paces, count, count > 4 ? BETTER_PEERS_SHARE : 0);

    for (size_t i = 0; i < count; i++) {
        like[i]->is_due_by_peers = like[i]->pace > PEER_RATIO_LEAST * pace;

        for (size_t step = 0; like[i]->is_due_by_peers && step < step_count; step++)
            like[i]->due_seconds[step] *= pace / like[i]->pace;
    }
}

static bool compare_with_peers(struct fore_transfers *transfers, size_t step_count)
{
    struct fore_transfer_times **sized =
        calloc(transfers->count + 1, sizeof(struct fore_transfer_times *));
    double *paces = calloc(transfers->count + 1, sizeof *paces);
    bool has_room = sized != NULL && paces != NULL;
    size_t count = 0;

    for (size_t i = 0; has_room && i < transfers->count; i++) {
        if (transfers->items[i].event_bytes >= 1)
            sized[count++] = &transfers->items[i];
    }

    if (count > 0)
        qsort(sized, count, sizeof(struct fore_transfer_times *), compare_likeness);

    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_likeness(&sized[first], &sized[end]) == 0)
            end++;

        compare_with_like(&sized[first], end - first, step_count, paces);
    }

    free(paces);
    free(sized);
    return has_room;
}

/* By circuit, and the longest of each first. */
static void list_chains(const struct fore_graph *graph, struct fore_buffer *chains)
{
    for (size_t i = 0; i < graph->track_count; i++) {
        for (size_t j = 0; j < graph->tracks[i]->chain_count; j++) {
            const struct fore_chain *chain = &graph->tracks[i]->chains[j];

            if (fore_graph_members(graph, &chain->circuit).count > 1 &&
                chain->count >= graph->step_count / STEPS_PER_EVENT_MAX)
                fore_buffer_append(chains, &chain, sizeof(const struct fore_chain *));
        }
    }

    if (chains->length > 0)
        qsort(chains->data, FORE_ITEM_COUNT(*chains, const struct fore_chain *),
              sizeof(const struct fore_chain *), compare_chains);
}

bool fore_transfers_measure(const struct fore_inquiry *inquiry, struct fore_transfers *transfers)
{
    struct fore_buffer list = {0};

    list_chains(&inquiry->graph, &list);

    const struct fore_chain *const *chains = FORE_ITEMS(list, const struct fore_chain *);
    size_t count = FORE_ITEM_COUNT(list, const struct fore_chain *);

    transfers->items = calloc(count + 1, sizeof *transfers->items);

    bool is_whole = !list.failed && transfers->items != NULL;

    for (size_t first = 0, end = 0; is_whole && first < count; first = end) {
        while (end < count &&
               fore_circuit_compare(&chains[first]->circuit, &chains[end]->circuit) == 0)
            end++;

        is_whole =
            measure(inquiry, &chains[first], end - first, &transfers->items[transfers->count++]);
    }

    fore_buffer_fini(&list);
    return is_whole && compare_with_peers(transfers, inquiry->course.count);
}

void fore_transfers_fini(struct fore_transfers *transfers)
{
    for (size_t i = 0; i < transfers->count; i++) {
        free(transfers->items[i].seconds);
        free(transfers->items[i].due_seconds);
    }

    free(transfers->items);
    *transfers = (struct fore_transfers){0};
}

static int compare_with_times(const void *circuit, const void *times)
{
    return fore_circuit_compare(circuit, &((const struct fore_transfer_times *)times)->circuit);
}

const struct fore_transfer_times *fore_transfers_find(const struct fore_transfers *transfers,
                                                      const struct fore_circuit *circuit)
{
    return bsearch(circuit, transfers->items, transfers->count, sizeof *transfers->items,
                   compare_with_times);
}
