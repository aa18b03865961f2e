/* Reads the dumps of PyTorch's Flight Recorder, as pickles or as JSON. */

#ifndef FORE_EVIDENCE_FLIGHT_RECORDER_H
#define FORE_EVIDENCE_FLIGHT_RECORDER_H

#include "evidence/reader.h"
#include "format/tree.h"

extern const struct fore_evidence_reader fore_flight_recorder_reader;

/* Adds a parsed dump's groups and operations, and notes what it shows of its ending. */
FORE_MUST_USE enum fore_status fore_flight_dump_add(const struct fore_tree *tree, uint32_t rank,
                                                    struct fore_job_builder *builder,
                                                    struct fore_ending *ending,
                                                    struct fore_error *error);

#endif
