/* Keeps a small lag from counting once for each operation that runs beside the computation. */

#ifndef FORE_DOCTOR_OVERLAP_H
#define FORE_DOCTOR_OVERLAP_H

#include "doctor/track.h"

/* Lowers the computation of each of these peers that exceeds the middle one's, in a step, by more
 * than its operations prove. */
void fore_overlap_discount(struct fore_track *const *peers, size_t count, size_t step,
                           double middle_seconds);

#endif
