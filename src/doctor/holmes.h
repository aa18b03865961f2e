/* Finds the rank, link, switch or stage that makes a job's steps slow (Holmes, NSDI 2025). */

#ifndef FORE_DOCTOR_HOLMES_H
#define FORE_DOCTOR_HOLMES_H

#include <stdio.h>

#include "doctor/diagnosis.h"
#include "evidence/job.h"
#include "evidence/topology.h"
#include "model/forest.h"

struct fore_holmes_options {
    const struct fore_forest *forest;     /* or NULL, for robust statistics */
    const struct fore_topology *topology; /* or NULL */
    bool reads_all_ranks;
};

/* Of an operation, as the forest sees it. */
extern const char *const fore_feature_names[];
extern const size_t fore_feature_count;

FORE_MUST_USE enum fore_status fore_holmes_examine(struct fore_job *job,
                                                   const struct fore_holmes_options *options,
                                                   struct fore_diagnosis *diagnosis,
                                                   struct fore_error *error);

/* A line of CSV for each timed operation of every rank: its features, then `label` (1, 0 or empty),
 * `robust` (1 or 0) and `forest` (a probability with no thresholds shifted, or empty). */
void fore_holmes_write_header(FILE *stream);
FORE_MUST_USE enum fore_status fore_holmes_write_features(struct fore_job *job,
                                                          const struct fore_holmes_options *options,
                                                          FILE *stream, struct fore_error *error);

#endif
