/* Works out from its first lines how a trace was saved: its separator, and which column is which.
 */

#ifndef FORE_FORMAT_TRACE_LAYOUT_H
#define FORE_FORMAT_TRACE_LAYOUT_H

#include "format/trace_lines.h"
#include "format/trace_names.h"

struct fore_trace_layout {
    struct fore_trace_lines lines; /* before the first row */
    struct fore_trace_columns columns;
};

/* The row is scratch space. */
FORE_MUST_USE enum fore_status fore_trace_layout_detect(struct fore_view text, struct fore_row *row,
                                                        struct fore_trace_layout *layout,
                                                        struct fore_error *error);

/* Empty if the trace or the row has no such column. */
static inline struct fore_view fore_trace_cell(const struct fore_trace_columns *columns,
                                               const struct fore_row *row,
                                               enum fore_trace_role role)
{
    size_t place = columns->of[role].place;

    return place < row->count ? fore_row_value(row, place) : fore_view_of_text("");
}

#endif
