/* Finds the header of a table of metrics, and what the names in it say. */

#ifndef FORE_EVIDENCE_METRIC_HEADER_H
#define FORE_EVIDENCE_METRIC_HEADER_H

#include "format/trace_layout.h"

enum fore_column_use {
    FORE_COLUMN_UNUSED,
    FORE_COLUMN_MACHINE,
    FORE_COLUMN_METRIC,
    FORE_COLUMN_LABEL,
    FORE_COLUMN_VALUES,
    FORE_COLUMN_LABEL_OR_VALUES, /* as "gpu" may number the GPUs, or say how busy one is */
};

struct fore_metric_header {
    struct fore_trace_layout layout; /* of the rows, with only the time and the date */
    struct fore_row names;
    enum fore_column_use uses[FORE_ROW_CELLS_MAX];

    bool has_machine;
    bool has_metric; /* and then one column has the values */
};

/* False if the text does not start like such a table. The row is scratch space. The caller frees
 * the bytes of the names, whatever the outcome. */
bool fore_metric_header_find(struct fore_view text, struct fore_row *row,
                             struct fore_metric_header *header);

/* Files that were joined have a header each. */
static inline bool fore_metric_header_is_repeated(const struct fore_metric_header *header,
                                                  const struct fore_row *row)
{
    return fore_view_equal(fore_buffer_view(&row->bytes), fore_buffer_view(&header->names.bytes));
}

/* Of a table with no column for the machine, whose uses are settled: whether each column of values
 * is a machine rather than a metric. `*is_sure` is false if the names hardly tell. */
bool fore_metric_header_lists_machines(const struct fore_metric_header *header,
                                       struct fore_view file_name, bool *is_sure);

#endif
