/* Blame over all steps, among the ranks that have been read. Each adds its findings. */

#ifndef FORE_DOCTOR_BLAME_H
#define FORE_DOCTOR_BLAME_H

#include "doctor/inquiry.h"
#include "doctor/stages.h"

/* Ranks that take longer than their peers over a measure; and failing those, delays that fall now
 * on one rank and now on another. */
void fore_blame_ranks(struct fore_inquiry *inquiry, const struct fore_stages *stages,
                      enum fore_measure measure);

/* Waits for data or for checkpoints that a stage's ranks have in common. */
void fore_blame_shared_waits(struct fore_inquiry *inquiry, const struct fore_stages *stages,
                             enum fore_measure measure);

/* A stage that has more to do than the others. */
void fore_blame_stages(struct fore_inquiry *inquiry, const struct fore_stages *stages);

/* Links, machines and switches. It may read more ranks, so it comes before the stages are found. */
FORE_MUST_USE enum fore_status fore_blame_network(struct fore_inquiry *inquiry,
                                                  struct fore_error *error);

/* For a stage of several ranks, none of which stands out. */
void fore_blame_scattered(const struct fore_inquiry *inquiry, const struct fore_stages *stages,
                          const struct fore_stage *stage, enum fore_measure measure);

#endif
