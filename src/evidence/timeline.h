/* One Chrome trace of all of a pipelined job's ranks, as ByteDance's StragglerAnalysis writes it.
 */

#ifndef FORE_EVIDENCE_TIMELINE_H
#define FORE_EVIDENCE_TIMELINE_H

#include "evidence/reader.h"

extern const struct fore_evidence_reader fore_timeline_reader;

#endif
