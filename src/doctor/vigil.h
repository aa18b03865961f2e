/* Follows the findings of one examination after another, and says which begin and end. Pure. */

#ifndef FORE_DOCTOR_VIGIL_H
#define FORE_DOCTOR_VIGIL_H

#include <jansson.h>

#include "doctor/diagnosis.h"

#define FORE_VIGIL_VERSION 1

/* All zeros is one that has seen nothing. */
struct fore_vigil {
    struct fore_buffer cases; /* the findings that have not ended */
    uint64_t begun_count;
    uint64_t round_count;

    /* Of the last round. */
    double seconds;
    size_t machine_count;
    size_t failing_source_count;
    bool is_judging;
};

void fore_vigil_fini(struct fore_vigil *vigil);

/* An event with only its version, name and time, or NULL. */
json_t *fore_vigil_event(const char *name, double seconds);

/* Appends the events of a round at this time to the array: "state", "began" and "ended". A round
 * that could not judge ends no finding. */
FORE_MUST_USE enum fore_status fore_vigil_update(struct fore_vigil *vigil,
                                                 const struct fore_diagnosis *diagnosis,
                                                 size_t failing_source_count, double seconds,
                                                 json_t *events, struct fore_error *error);

/* In Prometheus's text format. */
void fore_vigil_write_metrics(const struct fore_vigil *vigil, struct fore_buffer *text);

#endif
