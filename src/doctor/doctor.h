/* Runs each examination that the evidence allows. */

#ifndef FORE_DOCTOR_DOCTOR_H
#define FORE_DOCTOR_DOCTOR_H

#include "doctor/holmes.h"
#include "doctor/minder.h"
#include "evidence/intake.h"

/* All zeros is none. */
struct fore_doctor_models {
    struct fore_forest operations;
    struct fore_machine_model *machines;
};

/* A file from `forefeed learn`, of either kind. */
FORE_MUST_USE enum fore_status fore_doctor_models_load(struct fore_doctor_models *models,
                                                       const char *path, struct fore_error *error);
void fore_doctor_models_fini(struct fore_doctor_models *models);

struct fore_doctor_options {
    struct fore_holmes_options holmes;
    struct fore_minder_options minder;
};

/* Leaves the diagnosis settled. Call fore_diagnosis_fini afterwards, even on failure. */
FORE_MUST_USE enum fore_status fore_doctor_examine(struct fore_evidence *evidence,
                                                   const struct fore_doctor_options *options,
                                                   struct fore_diagnosis *diagnosis,
                                                   struct fore_error *error);

#endif
