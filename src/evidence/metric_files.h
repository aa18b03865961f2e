/* The kinds of file that hold metrics. */

#ifndef FORE_EVIDENCE_METRIC_FILES_H
#define FORE_EVIDENCE_METRIC_FILES_H

#include "evidence/reader.h"

extern const struct fore_evidence_reader fore_range_reader;
extern const struct fore_evidence_reader fore_scrape_reader;

/* It takes nearly any table with times, so it is tried last. */
extern const struct fore_evidence_reader fore_metric_table_reader;

#endif
