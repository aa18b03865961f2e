/* Says which files were not used, where the user may have thought that they would be. */

#ifndef FORE_EVIDENCE_STRAYS_H
#define FORE_EVIDENCE_STRAYS_H

#include "evidence/lots.h"

#define FORE_KNOWN_FILES \
    "an operation log, a Flight Recorder dump, a profiler trace, an NCCL Inspector log or metrics"

/* Those that could not be opened, that the user named, that are tables, or whose names differ only
 * in digits from that of a file that was used. */
void fore_strays_mention(const struct fore_found_file *files, size_t count,
                         const struct fore_texts *named, struct fore_job_builder *notes);

#endif
