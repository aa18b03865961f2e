/* Gathers accesses into a trace: numbers their objects, holds them to the limits, and sorts them.
 */

#ifndef FORE_FORMAT_TRACE_BUILDER_H
#define FORE_FORMAT_TRACE_BUILDER_H

#include "format/trace.h"

/* The caller sets the first two, and zeroes the rest. */
struct fore_trace_builder {
    struct fore_trace *trace;
    const struct fore_trace_options *options;

    uint32_t *slots; /* each an object's number plus one, or 0 */
    size_t slot_count;
};

void fore_trace_builder_fini(struct fore_trace_builder *builder);

FORE_MUST_USE enum fore_status fore_trace_builder_add(struct fore_trace_builder *builder,
                                                      const struct fore_logged_access *access,
                                                      struct fore_error *error);

/* Rows of the same time keep their order, unless the whole trace runs backwards. */
FORE_MUST_USE enum fore_status fore_trace_builder_finish(struct fore_trace_builder *builder,
                                                         struct fore_error *error);

#endif
