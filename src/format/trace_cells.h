/* The times and sizes in a trace's cells. Where one cell can be read in two ways, the others
 * decide; if none does, and the choice matters, that is an error. */

#ifndef FORE_FORMAT_TRACE_CELLS_H
#define FORE_FORMAT_TRACE_CELLS_H

#include "format/trace.h"
#include "format/trace_layout.h"

/* What all rows together say. */
struct fore_trace_survey {
    char decimal_marks[FORE_TRACE_ROLE_COUNT];
    enum fore_date_order date_order;
    bool date_order_matters;
    bool has_spreadsheet_days;
};

/* The caller sets the first three, and zeroes the rest. */
struct fore_trace_cells {
    struct fore_trace_layout layout;
    struct fore_trace_dialect dialect;
    bool is_without_options; /* by which a user could state the dialect */

    struct fore_trace_survey survey;
    bool is_surveyed;
    bool has_dated_times;
    bool has_undated_times;
};

FORE_MUST_USE enum fore_status fore_trace_cells_time(struct fore_trace_cells *cells,
                                                     const struct fore_row *row,
                                                     enum fore_trace_role role, uint64_t *time_ns,
                                                     struct fore_error *error);

FORE_MUST_USE enum fore_status fore_trace_cells_size(struct fore_trace_cells *cells,
                                                     const struct fore_row *row,
                                                     enum fore_trace_role role, uint64_t *bytes,
                                                     struct fore_error *error);

/* FORE_CORRUPT, with the column's name and the cell before the cause. */
FORE_MUST_USE enum fore_status fore_trace_cells_refuse(const struct fore_trace_cells *cells,
                                                       const struct fore_row *row,
                                                       enum fore_trace_role role, const char *cause,
                                                       struct fore_error *error);

#endif
