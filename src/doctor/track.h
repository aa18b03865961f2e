/* One rank's communication, in order of time and by whom it was with. */

#ifndef FORE_DOCTOR_TRACK_H
#define FORE_DOCTOR_TRACK_H

#include "evidence/job.h"

#define FORE_NO_STEP UINT32_MAX
#define FORE_NO_STAGE UINT32_MAX

/* Messages that are exchanged in one call start and end about this closely. */
#define FORE_TOGETHER_NS INT64_C(200000)

/* A group's collectives, or the messages from one rank to another. */
struct fore_circuit {
    uint32_t group;
    bool is_pair;
    uint32_t ends[2]; /* of a pair: the sender, then the receiver */
};

/* One rank's part in a collective or a message. */
struct fore_event {
    const struct fore_operation *operation;
    struct fore_circuit circuit;
    int64_t start_ns;
    int64_t end_ns;
    uint32_t step; /* a place among the graph's steps, or FORE_NO_STEP */
};

/* A rank's events on one circuit, by their sequence numbers. */
struct fore_chain {
    struct fore_circuit circuit;
    struct fore_event **events;
    size_t count;
};

/* What a rank spent a step on. */
enum fore_measure {
    FORE_MEASURE_STEP,
    FORE_MEASURE_OWN, /* the next three together, and the delays of a slow network */
    FORE_MEASURE_COMPUTE,
    FORE_MEASURE_DATA,
    FORE_MEASURE_CHECKPOINT,
    FORE_MEASURE_COUNT
};

struct fore_track {
    uint32_t rank;
    const char *machine; /* or NULL */

    const struct fore_operation *operations;
    size_t operation_count;

    struct fore_event *events; /* in order of starting; none is unfinished */
    size_t event_count;
    struct fore_event **sorted_events;
    struct fore_chain *chains;
    size_t chain_count;

    double *seconds[FORE_MEASURE_COUNT]; /* for each step, or NaN */
    int64_t *step_ends_ns;
    size_t *step_firsts; /* for each, the place of its first event */

    bool has_unnamed_peers;
    bool gives_computation; /* otherwise that is what its waits leave of a step */

    uint32_t predecessor; /* in its pipeline, or FORE_NO_RANK */
    uint32_t stage;
};

/* Of a rank that has been read. NULL if memory runs out. */
struct fore_track *fore_track_open(const struct fore_job *job, uint32_t rank);
void fore_track_close(struct fore_track *track);

int fore_circuit_compare(const struct fore_circuit *first, const struct fore_circuit *second);

/* These take NULL, and give it where there is none. */
const struct fore_chain *fore_track_chain(const struct fore_track *track,
                                          const struct fore_circuit *circuit);
struct fore_event *fore_chain_find(const struct fore_chain *chain, int64_t sequence);

/* The track's part in another rank's event. */
struct fore_event *fore_track_counterpart(const struct fore_track *track,
                                          const struct fore_event *event);

/* The place of the first event that starts at that time or later. */
size_t fore_track_first_from(const struct fore_track *track, int64_t time_ns);

static inline double fore_seconds_between(int64_t start_ns, int64_t end_ns)
{
    return ((double)(end_ns - start_ns)) / 1e9;
}

static inline double fore_event_seconds(const struct fore_event *event)
{
    return fore_seconds_between(event->start_ns, event->end_ns);
}

#endif
