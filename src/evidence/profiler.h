/* The traces of PyTorch's profiler: one file for each window of each rank. */

#ifndef FORE_EVIDENCE_PROFILER_H
#define FORE_EVIDENCE_PROFILER_H

#include "evidence/reader.h"

extern const struct fore_evidence_reader fore_profiler_reader;

#endif
