/* Finds logs whose first row promises one rank, but which were joined with those of others. */

#ifndef FORE_EVIDENCE_JOINED_LOGS_H
#define FORE_EVIDENCE_JOINED_LOGS_H

#include "evidence/lots.h"

/* Such a file gets a builder with all its ranks, and loses its promise. */
FORE_MUST_USE enum fore_status fore_joined_logs_read(struct fore_found_file *files, size_t count,
                                                     struct fore_error *error);

#endif
