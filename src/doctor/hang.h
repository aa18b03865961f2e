/* Finds the ranks that a stopped job is waiting for. */

#ifndef FORE_DOCTOR_HANG_H
#define FORE_DOCTOR_HANG_H

#include "doctor/diagnosis.h"
#include "evidence/job.h"

/* Reads all of a Flight Recorder's dumps. Of operation logs it reads the first and the last, and
 * further ones only if one of those that are read shows a sign of a hang. */
FORE_MUST_USE enum fore_status
fore_hang_examine(struct fore_job *job, struct fore_diagnosis *diagnosis, struct fore_error *error);

#endif
