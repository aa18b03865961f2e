/* Writes the queries that the doctor puts to Prometheus. No I/O. */

#ifndef FORE_EVIDENCE_PROMETHEUS_QUERY_H
#define FORE_EVIDENCE_PROMETHEUS_QUERY_H

#include "base/buffer.h"

/* A metric's name, in which * may stand for any letters. */
bool fore_query_is_pattern(const char *text);

/* Appends a comma and the selectors of job="a",gpu=~"0|1". They may have braces around them, and
 * may have lost their quotes to a shell. */
FORE_MUST_USE enum fore_status fore_query_add_selectors(struct fore_buffer *selectors,
                                                        const char *text, struct fore_error *error);

void fore_query_write(struct fore_buffer *query, const char *pattern, const char *selectors);

#endif
