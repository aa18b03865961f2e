/* Which stage of its pipeline each rank has. Ranks of one stage do the same work, and are peers; a
 * job with no pipeline has one stage. */

#ifndef FORE_DOCTOR_STAGES_H
#define FORE_DOCTOR_STAGES_H

#include "doctor/graph.h"

struct fore_stage {
    struct fore_track **tracks; /* by rank */
    size_t count;

    /* For each step, the lower median over its ranks, and their least and greatest. */
    double *middle[FORE_MEASURE_COUNT];
    double *low[FORE_MEASURE_COUNT];
    double *high[FORE_MEASURE_COUNT];
};

/* All zeros is empty. Ranks whose stage cannot be told are in none. */
struct fore_stages {
    struct fore_stage *items;
    size_t count;
    struct fore_track **tracks;
};

/* Returns false if memory runs out. Call fore_stages_fini afterwards, even then. */
FORE_MUST_USE bool fore_stages_find(const struct fore_graph *graph, struct fore_stages *stages);
void fore_stages_fini(struct fore_stages *stages);

/* Appends its ranks in order, with those that were not read but share a group with it alone. */
void fore_stage_list_ranks(const struct fore_graph *graph, const struct fore_stage *stage,
                           struct fore_buffer *ranks);

#endif
