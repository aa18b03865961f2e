/* The file of the access log, which processes share. It is opened for each write, so it may be
 * moved, emptied or deleted at any time. */

#ifndef FORE_CACHE_RECORDER_FILE_H
#define FORE_CACHE_RECORDER_FILE_H

#include "base/buffer.h"

/* Appends whole lines, after the header if the file is new. A file that would pass the limit first
 * takes the place of PATH.1. One that is no access log is left as it is. */
FORE_MUST_USE enum fore_status fore_recorder_file_append(const char *path, uint64_t limit_bytes,
                                                         struct fore_view lines,
                                                         struct fore_error *error);

#endif
