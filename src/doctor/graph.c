/* Brings ranks into the graph. Once the steps are chosen, each that joins is measured. */

#include "doctor/graph.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/observer.h"
#include "doctor/steps.h"

#define SMALL_GROUP_MAX 16
#define REPLICA_RANKS_MAX 512

void fore_graph_fini(struct fore_graph *graph)
{
    for (size_t i = 0; i < graph->track_count; i++)
        fore_track_close(graph->tracks[i]);

    free(graph->tracks);
    fore_buffer_fini(&graph->by_rank);
    fore_buffer_fini(&graph->steps);
    fore_buffer_fini(&graph->beats);
}

struct fore_track *fore_graph_track(const struct fore_graph *graph, uint32_t rank)
{
    return rank < FORE_ITEM_COUNT(graph->by_rank, struct fore_track *)
               ? FORE_ITEMS(graph->by_rank, struct fore_track *)[rank]
               : NULL;
}

static bool is_unread(const struct fore_graph *graph, uint32_t rank)
{
    return rank != FORE_NO_RANK && fore_graph_track(graph, rank) == NULL &&
           fore_job_rank(graph->job, rank)->has_files;
}

/* The list of tracks has room for it. */
static bool add_track(struct fore_graph *graph, uint32_t rank)
{
    size_t needed = ((size_t)rank + 1) * sizeof(struct fore_track *);

    if (graph->by_rank.length < needed)
        fore_buffer_append_zeros(&graph->by_rank, needed - graph->by_rank.length);

    struct fore_track *track = graph->by_rank.failed ? NULL : fore_track_open(graph->job, rank);

    if (track == NULL)
        return false;

    FORE_ITEMS(graph->by_rank, struct fore_track *)[rank] = track;
    graph->tracks[graph->track_count++] = track;

    return graph->pacesetter == NULL || fore_steps_measure(graph, track);
}

static enum fore_status read_listed(struct fore_graph *graph, struct fore_buffer *list,
                                    struct fore_error *error)
{
    const uint32_t *ranks = FORE_ITEMS(*list, uint32_t);
    size_t count = FORE_ITEM_COUNT(*list, uint32_t);

    if (list->failed)
        return fore_fail_memory(error);
    if (count == 0)
        return FORE_OK;

    struct fore_track **tracks =
        reallocarray(graph->tracks, graph->track_count + count, sizeof(struct fore_track *));

    if (tracks == NULL)
        return fore_fail_memory(error);

    graph->tracks = tracks;

    enum fore_status status = fore_job_read(graph->job, ranks, count, error);

    for (size_t i = 0; i < count && status == FORE_OK; i++) {
        if (fore_graph_track(graph, ranks[i]) == NULL && !add_track(graph, ranks[i]))
            return fore_fail_memory(error);

        status = fore_check_interrupt(error);
    }
    return status;
}

/* The ranks are copied first, since reading may move a group's members. */
static enum fore_status read_and_free(struct fore_graph *graph, struct fore_buffer *list,
                                      struct fore_error *error)
{
    enum fore_status status = read_listed(graph, list, error);

    fore_buffer_fini(list);
    return status;
}

static void list_if_unread(const struct fore_graph *graph, uint32_t rank, struct fore_buffer *list)
{
    if (is_unread(graph, rank))
        fore_buffer_append(list, &rank, sizeof rank);
}

enum fore_status fore_graph_read(struct fore_graph *graph, const uint32_t *ranks, size_t count,
                                 struct fore_error *error)
{
    struct fore_buffer list = {0};

    for (size_t i = 0; i < count; i++)
        list_if_unread(graph, ranks[i], &list);

    return read_and_free(graph, &list, error);
}

enum fore_status fore_graph_read_lowest(struct fore_graph *graph, size_t most,
                                        struct fore_error *error)
{
    struct fore_buffer list = {0};
    uint32_t world_size = fore_job_world_size(graph->job);

    for (uint32_t rank = 0; rank < world_size && FORE_ITEM_COUNT(list, uint32_t) < most; rank++)
        list_if_unread(graph, rank, &list);

    return read_and_free(graph, &list, error);
}

enum fore_status fore_graph_read_members(struct fore_graph *graph,
                                         const struct fore_circuit *circuit, size_t most,
                                         struct fore_error *error)
{
    struct fore_members members = fore_graph_members(graph, circuit);
    struct fore_buffer list = {0};

    for (size_t i = 0; i < members.count && FORE_ITEM_COUNT(list, uint32_t) < most; i++)
        list_if_unread(graph, members.ranks[fore_scattered_place(i, members.count)], &list);

    return read_and_free(graph, &list, error);
}

static bool is_listed(const uint32_t *ranks, size_t count, uint32_t rank)
{
    for (size_t i = 0; i < count; i++) {
        if (ranks[i] == rank)
            return true;
    }
    return false;
}

/* Returns the new count. */
static size_t list_neighbours(const struct fore_graph *graph, const struct fore_track *track,
                              uint32_t *replica, size_t count)
{
    for (size_t i = 0; track != NULL && i < track->chain_count; i++) {
        struct fore_members members = fore_graph_members(graph, &track->chains[i].circuit);

        for (size_t j = 0; members.count <= SMALL_GROUP_MAX && j < members.count; j++) {
            if (count < REPLICA_RANKS_MAX && !is_listed(replica, count, members.ranks[j]))
                replica[count++] = members.ranks[j];
        }
    }
    return count;
}

enum fore_status fore_graph_read_replica(struct fore_graph *graph, uint32_t rank,
                                         struct fore_error *error)
{
    uint32_t replica[REPLICA_RANKS_MAX] = {rank};
    size_t count = 1;

    for (size_t done = 0; done < count;) {
        size_t wave_end = count;
        enum fore_status status = fore_graph_read(graph, &replica[done], wave_end - done, error);

        if (status != FORE_OK)
            return status;

        for (; done < wave_end; done++)
            count = list_neighbours(graph, fore_graph_track(graph, replica[done]), replica, count);
    }
    return FORE_OK;
}

struct fore_members fore_graph_members(const struct fore_graph *graph,
                                       const struct fore_circuit *circuit)
{
    if (circuit->is_pair)
        return (struct fore_members){circuit->ends, FORE_COUNT_OF(circuit->ends)};

    const struct fore_group *group = fore_job_group(graph->job, circuit->group);

    return (struct fore_members){FORE_ITEMS(group->members, const uint32_t),
                                 FORE_ITEM_COUNT(group->members, uint32_t)};
}

size_t fore_graph_unread_count(const struct fore_graph *graph, const struct fore_circuit *circuit)
{
    struct fore_members members = fore_graph_members(graph, circuit);
    size_t count = 0;

    for (size_t i = 0; i < members.count; i++)
        count += is_unread(graph, members.ranks[i]);

    return count;
}

const char *fore_graph_machine(const struct fore_graph *graph, uint32_t rank)
{
    const struct fore_track *track = fore_graph_track(graph, rank);

    if (track != NULL && track->machine != NULL)
        return track->machine;

    return fore_topology_machine(graph->topology, rank);
}

bool fore_graph_share_machine(const struct fore_graph *graph, uint32_t first, uint32_t second)
{
    const char *first_name = fore_graph_machine(graph, first);
    const char *second_name = fore_graph_machine(graph, second);

    return first_name != NULL && second_name != NULL && strcmp(first_name, second_name) == 0;
}

double *fore_graph_new_series(const struct fore_graph *graph)
{
    double *series = malloc((graph->step_count + 1) * sizeof *series);

    for (size_t i = 0; series != NULL && i <= graph->step_count; i++)
        series[i] = NAN;

    return series;
}
