/* Forefeed's own log of operations, as docs/operation-log.md describes it. */

#ifndef FORE_EVIDENCE_OPERATION_LOG_H
#define FORE_EVIDENCE_OPERATION_LOG_H

#include "evidence/reader.h"

#define FORE_OPERATION_LOG_VERSION 1

extern const struct fore_evidence_reader fore_operation_log_reader;

#endif
