/* A diagnosis as JSON, and as one HTML page that loads nothing. */

#ifndef FORE_DOCTOR_REPORT_H
#define FORE_DOCTOR_REPORT_H

#include <jansson.h>

#include "doctor/diagnosis.h"

/* The sentence that leads: the first finding's, that all is well, or that too little is known. */
const char *fore_diagnosis_verdict(const struct fore_diagnosis *diagnosis);

/* Phrases that the terminal and the page share. Each adds nothing if there is nothing to tell. */
void fore_finding_tell_loss(const struct fore_finding *finding, struct fore_buffer *text);
void fore_examination_tell(const struct fore_examination *examination, struct fore_buffer *text);
void fore_diagnosis_tell_metrics(const struct fore_diagnosis *diagnosis, struct fore_buffer *text);

/* NULL if memory runs out. */
json_t *fore_diagnosis_json(const struct fore_diagnosis *diagnosis);

void fore_diagnosis_render_page(const struct fore_diagnosis *diagnosis, struct fore_buffer *page);

#endif
