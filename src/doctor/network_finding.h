/* Turns what is known against the network into a finding. */

#ifndef FORE_DOCTOR_NETWORK_FINDING_H
#define FORE_DOCTOR_NETWORK_FINDING_H

#include "doctor/inquiry.h"
#include "doctor/tomography.h"

struct fore_network_case {
    /* For each step, the transfers of the rank that loses most. */
    double *seconds;
    double *due_seconds;
    double *delays;
    struct fore_spell spell;
    bool is_by_peers; /* what is due comes from others, and not from its own better steps */

    struct fore_buffer witnesses; /* none if there is no case */
    bool are_connections;         /* and not circuits */
    struct fore_buffer remark;
};

/* Returns false if memory runs out. */
FORE_MUST_USE bool fore_network_charge(const struct fore_inquiry *inquiry,
                                       const struct fore_network_case *network);

#endif
