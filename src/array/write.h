/* Writes to a local array. They go through the page cache, and a flush makes them durable. */

#ifndef FORE_ARRAY_WRITE_H
#define FORE_ARRAY_WRITE_H

#include "array/state.h"

/* Makes this process the files' one writer. */
FORE_MUST_USE enum fore_status fore_writer_enlist(struct fore_array *array,
                                                  struct fore_error *error);

/* Writes the segments in their order, and lists their lines as changed even if that fails. */
FORE_MUST_USE enum fore_status fore_writer_put(struct fore_array *array,
                                               const struct fore_segment *segments, size_t count,
                                               struct fore_error *error);

#endif
