/* The numbers in an operation log's row. An empty cell leaves its value as it was. */

#ifndef FORE_EVIDENCE_LOG_CELLS_H
#define FORE_EVIDENCE_LOG_CELLS_H

#include "evidence/log_rows.h"

struct fore_log_cells {
    const struct fore_log_rows *rows;
    struct fore_error *fault; /* says why a call gave false */
    char decimal_mark;        /* once a time has proved it */
};

bool fore_log_cells_time(struct fore_log_cells *cells, enum fore_log_column column,
                         int64_t *time_ns);

/* A whole number below the limit. -1, which programs write for "none", is like an empty cell. */
bool fore_log_cells_count(struct fore_log_cells *cells, enum fore_log_column column, int64_t limit,
                          int64_t *count);

/* Appends uint32_t ranks from a text such as "0-7 16 24-56:8" or "[0, 1]". */
bool fore_log_cells_members(struct fore_log_cells *cells, struct fore_buffer *members);

/* Gives false, and puts the column and its cell before the cause. */
bool fore_log_cells_refuse(struct fore_log_cells *cells, enum fore_log_column column,
                           const char *cause);

#endif
