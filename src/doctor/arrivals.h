/* For sources with no durations: an operation is taken to end when its last member comes. That is
 * the one place where the clocks of ranks are compared, so they are checked first. */

#ifndef FORE_DOCTOR_ARRIVALS_H
#define FORE_DOCTOR_ARRIVALS_H

#include "doctor/graph.h"

/* Whether most of its events lack an end. */
bool fore_arrivals_are_needed(const struct fore_track *track);

/* All ranks have been read, and no steps chosen. Returns false if memory runs out. */
FORE_MUST_USE bool fore_arrivals_supply_ends(struct fore_graph *graph);

#endif
