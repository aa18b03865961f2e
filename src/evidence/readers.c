/* Every kind of file that the doctor reads. The first that recognises a file has it. */

#include "evidence/flight_recorder.h"
#include "evidence/inspector.h"
#include "evidence/metric_files.h"
#include "evidence/operation_log.h"
#include "evidence/profiler.h"
#include "evidence/timeline.h"

static const struct fore_evidence_reader *const readers[] = {
    &fore_profiler_reader,        &fore_timeline_reader,     &fore_operation_log_reader,
    &fore_flight_recorder_reader, &fore_inspector_reader,    &fore_range_reader,
    &fore_scrape_reader,          &fore_metric_table_reader, NULL,
};

const struct fore_evidence_reader *fore_evidence_reader_find(struct fore_evidence_file *file,
                                                             struct fore_view head)
{
    for (const struct fore_evidence_reader *const *reader = readers; *reader != NULL; reader++) {
        file->rank = FORE_NO_RANK;
        file->world_size = 0;

        if ((*reader)->recognise(file, head) &&
            (file->rank < FORE_RANKS_MAX || file->rank == FORE_NO_RANK))
            return *reader;
    }
    return NULL;
}
