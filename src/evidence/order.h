/* Puts one rank's operations in order, and numbers them. Each is false if memory runs out. */

#ifndef FORE_EVIDENCE_ORDER_H
#define FORE_EVIDENCE_ORDER_H

#include "evidence/job.h"

/* A step's share of the numbers, where they are given within steps. */
#define FORE_STEP_SEQUENCES (INT64_C(1) << 24)
#define FORE_NUMBERED_STEP_MAX (INT64_C(1) << 38)

/* By their starts; those that start together stay in the order that they were in. */
bool fore_operations_sort(struct fore_buffer *operations);

/* Of sorted ones, keeps one of those that are the same, as fore_job_builder_add describes. */
void fore_operations_drop_repeats(struct fore_buffer *operations);

/* Numbers sorted communications that have no number. Within steps, each step counts afresh from
 * its own multiple of FORE_STEP_SEQUENCES, so ranks agree whichever steps they recorded; those
 * that lie in no step are left as they are. */
bool fore_operations_number(struct fore_buffer *operations, bool is_within_steps);

#endif
