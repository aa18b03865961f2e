/* Finds the machine whose metrics stay apart from its peers' (Minder, NSDI 2025). Pure. */

#ifndef FORE_DOCTOR_MINDER_H
#define FORE_DOCTOR_MINDER_H

#include "doctor/diagnosis.h"
#include "evidence/metrics.h"

#define FORE_CONTINUITY_SECONDS 240

/* The VAEs and the order of metrics, from `forefeed learn machines`. */
struct fore_machine_model;

struct fore_minder_options {
    const struct fore_machine_model *model; /* or NULL, for robust statistics */
    double continuity_seconds;              /* with 0, one window is enough */
    bool is_live;                           /* report only what is still going on */
};

FORE_MUST_USE enum fore_status fore_machine_model_parse(struct fore_view text,
                                                        struct fore_machine_model **model,
                                                        struct fore_error *error);
void fore_machine_model_close(struct fore_machine_model *model);

/* A finding's curve has the metric's name as its title. */
FORE_MUST_USE enum fore_status fore_minder_examine(const struct fore_metrics *metrics,
                                                   const struct fore_minder_options *options,
                                                   struct fore_diagnosis *diagnosis,
                                                   struct fore_error *error);

#endif
