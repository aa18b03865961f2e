/* The tools whose records can be read. */

#include "evidence/job.h"

const char *fore_source_name(enum fore_source source)
{
    static const char *const names[] = {
        [FORE_SOURCE_OPERATION_LOG] = "operation logs",
        [FORE_SOURCE_FLIGHT_RECORDER] = "Flight Recorder dumps",
        [FORE_SOURCE_PROFILER] = "profiler traces",
        [FORE_SOURCE_TIMELINE] = "a timeline of all ranks",
        [FORE_SOURCE_INSPECTOR] = "NCCL Inspector logs",
    };

    return names[source];
}
