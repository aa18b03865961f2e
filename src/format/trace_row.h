/* What one row of a trace says. */

#ifndef FORE_FORMAT_TRACE_ROW_H
#define FORE_FORMAT_TRACE_ROW_H

#include "format/trace_cells.h"

/* FORE_CORRUPT for a row that makes no sense. A row that reads nothing, such as a write, has the
 * event FORE_EVENT_COUNT. */
FORE_MUST_USE enum fore_status fore_trace_row_read(struct fore_trace_cells *cells,
                                                   const struct fore_row *row,
                                                   struct fore_logged_access *access,
                                                   struct fore_error *error);

#endif
