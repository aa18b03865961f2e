/* The threads that make batches from one point in the order on: a planner, the workers, a link
 * if it offloads, and ferries if it has a GPU. Batches come out in order, whichever is finished
 * first. */

#ifndef FORE_LOADER_PIPELINE_H
#define FORE_LOADER_PIPELINE_H

#include "loader/ferry.h"
#include "loader/link.h"
#include "loader/poisons.h"

struct fore_pipeline;

struct fore_delivery {
    struct fore_batch *batch;
    struct fore_share share;
    uint64_t work_ns;
    uint64_t moved_bytes;
    uint64_t queued_ns; /* since its release */
    uint64_t ready_ns;  /* since it was finished */
    uint64_t pacing_fallbacks;
    uint64_t venues[FORE_VENUE_COUNT]; /* of the valid rows that came from nodes */
    struct fore_crossing crossing;
};

struct fore_pipeline_inputs {
    struct fore_planner_inputs planning;
    struct fore_batch_pool *pool;
    struct fore_ferry *ferries[FORE_FERRIES_MAX];

    /* For a loader that offloads. Where the plan is not offloaded, only the poisons count. */
    struct fore_poisons *poisons;
    const struct fore_crew *crew;
    struct fore_counters *counters;
    const struct fore_observer *observer;
};

/* All that the inputs point to is borrowed until the pipeline is closed. */
FORE_MUST_USE enum fore_status fore_pipeline_open(const struct fore_pipeline_inputs *inputs,
                                                  struct fore_pipeline **pipeline,
                                                  struct fore_error *error);
void fore_pipeline_close(struct fore_pipeline *pipeline);

/* Whether the next batch has been made or has failed already, and if so which. */
bool fore_pipeline_peek(struct fore_pipeline *pipeline, enum fore_status *status);

/* The node that has failed it, or NULL. Batches that were not finished then are FORE_UNAVAILABLE.
 */
const struct fore_link_fault *fore_pipeline_fault(struct fore_pipeline *pipeline);

/* After any result but FORE_OK and FORE_INTERRUPTED, the pipeline can only be closed. */
FORE_MUST_USE enum fore_status fore_pipeline_next(struct fore_pipeline *pipeline,
                                                  struct fore_delivery *delivery,
                                                  struct fore_error *error);

#endif
