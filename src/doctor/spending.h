/* Splits one rank's step into waiting for others, for data and for checkpoints, and computing. */

#ifndef FORE_DOCTOR_SPENDING_H
#define FORE_DOCTOR_SPENDING_H

#include "doctor/track.h"

struct fore_step_span {
    int64_t number;
    int64_t start_ns;
    int64_t end_ns;
};

/* Gives the step to the events that start in the span, and fills the track's measures of it. Where
 * waits are cut, each event starts only when its last member has come. */
void fore_spending_note(struct fore_track *track, uint32_t step, const struct fore_step_span *span,
                        bool are_waits_cut);

#endif
