/* Finds steps where a source marks none, from the period with which a rank's operations repeat. */

#ifndef FORE_DOCTOR_BEATS_H
#define FORE_DOCTOR_BEATS_H

#include "doctor/graph.h"

/* The number of events after which they repeat, or 0. */
size_t fore_beats_period(const struct fore_track *track);

/* Sets the graph's beats, or leaves it with none. Returns false if memory runs out. */
FORE_MUST_USE bool fore_beats_find(struct fore_graph *graph, const struct fore_track *track);

#endif
