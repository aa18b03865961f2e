/* Finds the ranks that a stopped job is waiting for. */

#ifndef FORE_DOCTOR_HANG_H
#define FORE_DOCTOR_HANG_H

#include "doctor/diagnosis.h"
#include "evidence/job.h"

/* Reads further ranks only if one of those that are read shows a sign of a hang. */
FORE_MUST_USE enum fore_status
fore_hang_examine(struct fore_job *job, struct fore_diagnosis *diagnosis, struct fore_error *error);

#endif
