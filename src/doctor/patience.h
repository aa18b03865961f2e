/* Whether a rank had waited too long when its records ended. Only its own clock is used. */

#ifndef FORE_DOCTOR_PATIENCE_H
#define FORE_DOCTOR_PATIENCE_H

#include "evidence/job.h"

/* In order of how much they say for a hang. */
enum fore_wait_length {
    FORE_WAIT_SHORT,
    FORE_WAIT_UNKNOWN,
    FORE_WAIT_LONG,
};

struct fore_wait {
    enum fore_wait_length length;
    double seconds; /* or NaN */
};

/* In one of its unfinished operations, since that began or anything else ended. */
struct fore_wait fore_wait_judge(const struct fore_rank *rank,
                                 const struct fore_operation *operation);

/* The wait for data or for a checkpoint that the rank ends in, or NULL. One that began before its
 * last communication is not what holds it up. */
const struct fore_operation *fore_own_wait(const struct fore_rank *rank);

#endif
