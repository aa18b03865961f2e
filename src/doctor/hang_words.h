/* Says what an inquest found. */

#ifndef FORE_DOCTOR_HANG_WORDS_H
#define FORE_DOCTOR_HANG_WORDS_H

#include "doctor/culprits.h"
#include "doctor/diagnosis.h"

/* Writes the verdict, the evidence and the advice of a finding that has its ranks. */
void fore_hang_describe(const struct fore_inquest *inquest, struct fore_finding *finding);

#endif
