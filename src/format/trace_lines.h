/* Cuts a trace into lines of cells, and passes over those that hold nothing. */

#ifndef FORE_FORMAT_TRACE_LINES_H
#define FORE_FORMAT_TRACE_LINES_H

#include "format/row.h"

struct fore_trace_lines {
    struct fore_view text;
    char separator;        /* a space stands for any run of blanks */
    size_t line_bytes_max; /* or 0 for a trace's limit */

    size_t start; /* of the line that was taken last */
    size_t next;
};

/* Leaves the row with no cells at the end. Takes the line even if it fails. */
FORE_MUST_USE enum fore_status fore_trace_lines_take(struct fore_trace_lines *lines,
                                                     struct fore_row *row,
                                                     struct fore_error *error);

/* Of the line that was taken last, from 1. It counts them all, so it is for messages. */
size_t fore_trace_lines_number(const struct fore_trace_lines *lines);

/* Whether that line starts with #. */
bool fore_trace_lines_is_remark(const struct fore_trace_lines *lines);

/* Whether the text ends inside that line. */
bool fore_trace_lines_is_unended(const struct fore_trace_lines *lines);

#endif
