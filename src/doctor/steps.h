/* Cuts each rank's time into the job's steps, and says what it spent each on. Nothing here compares
 * the clocks of two ranks, except where a rank lacks the event that stands in for a step. */

#ifndef FORE_DOCTOR_STEPS_H
#define FORE_DOCTOR_STEPS_H

#include "doctor/graph.h"

/* Whether its source says which step anything belongs to. */
bool fore_steps_are_marked(const struct fore_track *track);

/* Takes the steps of the rank that has most, but for those that warm up, and measures all that have
 * been read. The graph may then have no steps. Both return false if memory runs out. */
FORE_MUST_USE bool fore_steps_choose(struct fore_graph *graph);
FORE_MUST_USE bool fore_steps_measure(const struct fore_graph *graph, struct fore_track *track);

#endif
