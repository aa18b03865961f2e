/* A first pass over a table of metrics, which learns what its cells leave open one by one. */

#ifndef FORE_EVIDENCE_METRIC_SURVEY_H
#define FORE_EVIDENCE_METRIC_SURVEY_H

#include "evidence/metric_header.h"

/* Settles which columns hold values, and gives each column's decimal mark, or 0. Fails if a value
 * such as 1.234 can be read in two ways, and the choice matters. The row is scratch space. */
FORE_MUST_USE enum fore_status fore_metric_survey(struct fore_metric_header *header,
                                                  struct fore_row *row,
                                                  char decimal_marks[FORE_ROW_CELLS_MAX],
                                                  struct fore_error *error);

#endif
