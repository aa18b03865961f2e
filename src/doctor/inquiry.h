/* One examination of a job's steps: what its parts share. */

#ifndef FORE_DOCTOR_INQUIRY_H
#define FORE_DOCTOR_INQUIRY_H

#include "doctor/graph.h"
#include "doctor/spell.h"
#include "model/forest.h"

/* Where the search for one irregular step ended. */
struct fore_root {
    uint32_t step;
    uint32_t rank;
    bool is_transfer; /* on the circuit; otherwise the rank's own time */
    struct fore_circuit circuit;
};

struct fore_inquiry {
    struct fore_graph graph;
    const struct fore_forest *forest; /* or NULL */

    struct fore_course course;
    double *expected_seconds; /* the monitor's */
    struct fore_buffer roots;

    /* The steps are slow for a reason that the files cannot show. */
    bool is_in_doubt;
};

/* Reads what it takes to know the job's steps. Call fore_inquiry_fini afterwards, even on failure.
 * The caller has set the graph's first members and the forest, and zeroed the rest. */
FORE_MUST_USE enum fore_status fore_inquiry_begin(struct fore_inquiry *inquiry, bool reads_all,
                                                  struct fore_error *error);
void fore_inquiry_fini(struct fore_inquiry *inquiry);

bool fore_inquiry_is_irregular(const struct fore_inquiry *inquiry, size_t step);

#endif
