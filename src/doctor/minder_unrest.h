/* Slight unrest, which no one window or metric proves, added up over time and over metrics. Pure.
 */

#ifndef FORE_DOCTOR_MINDER_UNREST_H
#define FORE_DOCTOR_MINDER_UNREST_H

#include "doctor/minder_finding.h"

/* Time is cut into blocks that all comparisons share. */
struct fore_unrest {
    double start_seconds;
    double block_seconds;
    size_t block_count; /* 0 if the record cannot be judged this way */
    size_t machine_count;
    struct fore_buffer layers; /* one for each comparison */
};

void fore_unrest_init(struct fore_unrest *unrest, const struct fore_fleet *fleet,
                      double continuity_seconds);
void fore_unrest_fini(struct fore_unrest *unrest);

/* The distances are of levels, and `charge` names their comparison and its place. Comparisons
 * come in order of metric. Returns false if memory runs out. */
FORE_MUST_USE bool fore_unrest_add(struct fore_unrest *unrest,
                                   const struct fore_distances *distances,
                                   struct fore_charge charge);

/* Appends the machine's charges, if its strength is at least `caution`. */
void fore_unrest_charge(const struct fore_unrest *unrest, size_t machine, bool is_live,
                        double caution, struct fore_buffer *charges);

#endif
