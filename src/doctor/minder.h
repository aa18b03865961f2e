/* Finds the machine whose metrics stay apart from its peers' (Minder, NSDI 2025). Pure. */

#ifndef FORE_DOCTOR_MINDER_H
#define FORE_DOCTOR_MINDER_H

#include <stdio.h>

#include "doctor/diagnosis.h"
#include "doctor/machine_model.h"
#include "evidence/metrics.h"

#define FORE_CONTINUITY_SECONDS 240

struct fore_minder_options {
    const struct fore_machine_model *model; /* or NULL, for robust statistics */
    double continuity_seconds;              /* with 0, one window is enough */
    bool is_live;                           /* report only what is still going on */
};

/* A finding's curve has the metric's name as its title. */
FORE_MUST_USE enum fore_status fore_minder_examine(const struct fore_metrics *metrics,
                                                   const struct fore_minder_options *options,
                                                   struct fore_diagnosis *diagnosis,
                                                   struct fore_error *error);

/* JSON Lines, with the aligned and normalised windows of one machine and metric in each. */
FORE_MUST_USE enum fore_status fore_minder_write_windows(const struct fore_metrics *metrics,
                                                         const struct fore_minder_options *options,
                                                         FILE *stream, struct fore_error *error);

#endif
