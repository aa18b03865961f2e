/* The operation graph: ranks, joined by the circuits that they share. A group is one node, however
 * many members it has, and a rank joins the graph when something first asks for it. */

#ifndef FORE_DOCTOR_GRAPH_H
#define FORE_DOCTOR_GRAPH_H

#include "doctor/diagnosis.h"
#include "doctor/track.h"
#include "evidence/topology.h"

/* Where a source marks no steps, the end of a recurring event stands in. */
struct fore_beat {
    struct fore_circuit circuit;
    int64_t sequence;
    int64_t time_ns;
};

/* The caller sets the first three, and zeroes the rest. */
struct fore_graph {
    struct fore_job *job;
    const struct fore_topology *topology;
    struct fore_diagnosis *diagnosis;

    struct fore_buffer by_rank; /* of pointers, which are NULL for ranks that are not read */
    struct fore_track **tracks; /* in order of reading */
    size_t track_count;

    /* The rank whose steps are the job's. NULL until they are chosen. */
    const struct fore_track *pacesetter;
    struct fore_buffer steps; /* int64_t, ascending */
    size_t step_count;
    size_t repeated_step_count; /* left out, since their numbers had been passed */
    struct fore_buffer beats;

    bool trusts_clocks; /* ranks are compared by times that nothing could check */
};

/* It lasts until the next rank is read, and no longer than the circuit. */
struct fore_members {
    const uint32_t *ranks;
    size_t count;
};

void fore_graph_fini(struct fore_graph *graph);

/* Passes over ranks that have no files. */
FORE_MUST_USE enum fore_status fore_graph_read(struct fore_graph *graph, const uint32_t *ranks,
                                               size_t count, struct fore_error *error);

/* The lowest ranks that have files, up to so many. */
FORE_MUST_USE enum fore_status fore_graph_read_lowest(struct fore_graph *graph, size_t most,
                                                      struct fore_error *error);

/* Up to so many more of a circuit's members, from all over it. */
FORE_MUST_USE enum fore_status fore_graph_read_members(struct fore_graph *graph,
                                                       const struct fore_circuit *circuit,
                                                       size_t most, struct fore_error *error);

/* The rank, and all that are joined to it by pairs and small groups: its copy of the model. */
FORE_MUST_USE enum fore_status fore_graph_read_replica(struct fore_graph *graph, uint32_t rank,
                                                       struct fore_error *error);

/* NULL unless it has been read. */
struct fore_track *fore_graph_track(const struct fore_graph *graph, uint32_t rank);

struct fore_members fore_graph_members(const struct fore_graph *graph,
                                       const struct fore_circuit *circuit);

/* How many of its members have files that are not read yet. */
size_t fore_graph_unread_count(const struct fore_graph *graph, const struct fore_circuit *circuit);

/* NULL if neither the rank's files nor the topology say. */
const char *fore_graph_machine(const struct fore_graph *graph, uint32_t rank);

/* False where that is not known. */
bool fore_graph_share_machine(const struct fore_graph *graph, uint32_t first, uint32_t second);

/* For the caller to free: one NaN for each step; or NULL. */
double *fore_graph_new_series(const struct fore_graph *graph);

/* Visits each place once, in an order whose first few lie all over. The stride is a prime above any
 * count of ranks. */
static inline size_t fore_scattered_place(size_t turn, size_t count)
{
    return turn * UINT64_C(2654435761) % count;
}

static inline int64_t fore_graph_step_number(const struct fore_graph *graph, size_t step)
{
    return FORE_ITEMS(graph->steps, int64_t)[step];
}

static inline const double *fore_graph_step_seconds(const struct fore_graph *graph)
{
    return graph->pacesetter->seconds[FORE_MEASURE_STEP];
}

#endif
