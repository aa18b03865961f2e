/* Reads a trace from a local file or a pipe. */

#ifndef FORE_ADVICE_TRACE_FILE_H
#define FORE_ADVICE_TRACE_FILE_H

#include "format/trace.h"

/* The path "-" is standard input. Call fore_trace_fini afterwards, even on failure. */
FORE_MUST_USE enum fore_status fore_trace_load(const char *path,
                                               const struct fore_trace_dialect *dialect,
                                               struct fore_trace *trace, struct fore_error *error);

/* For messages and reports. */
const char *fore_trace_name(const char *path);

#endif
