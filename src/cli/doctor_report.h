/* A diagnosis for the terminal. */

#ifndef FORE_CLI_DOCTOR_REPORT_H
#define FORE_CLI_DOCTOR_REPORT_H

#include "doctor/diagnosis.h"

/* On standard output. */
void doctor_print_text(const struct fore_diagnosis *diagnosis);

#endif
