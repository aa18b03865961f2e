/* Follows waits from rank to rank, and reads the ranks that it comes to. */

#ifndef FORE_DOCTOR_SEARCH_H
#define FORE_DOCTOR_SEARCH_H

#include "doctor/inquiry.h"

/* Adds a root for each of the most irregular steps. */
FORE_MUST_USE enum fore_status fore_search_irregular_steps(struct fore_inquiry *inquiry,
                                                           struct fore_error *error);

/* A job that is slow throughout has no irregular step. This follows its longest waits instead, and
 * reads a few more copies of the model, to compare with. */
FORE_MUST_USE enum fore_status fore_search_steady_waits(struct fore_inquiry *inquiry,
                                                        struct fore_error *error);

#endif
