/* Puts a job together, for the intake and for tests. */

#ifndef FORE_EVIDENCE_JOB_ASSEMBLY_H
#define FORE_EVIDENCE_JOB_ASSEMBLY_H

#include "evidence/reader.h"

FORE_MUST_USE enum fore_status fore_job_open(const char *name, enum fore_source source,
                                             struct fore_job **job, struct fore_error *error);

/* A file of one rank, to be read when that is asked for. Later ones replace what they repeat. */
FORE_MUST_USE enum fore_status fore_job_add_file(struct fore_job *job,
                                                 const struct fore_evidence_reader *reader,
                                                 const struct fore_evidence_file *file,
                                                 struct fore_error *error);

/* Empties the builder into the job. Its ranks show their operations once they are read. */
FORE_MUST_USE enum fore_status fore_job_take(struct fore_job *job, struct fore_job_builder *builder,
                                             struct fore_error *error);

/* Reads the ranks for which no file needs to be opened. */
FORE_MUST_USE enum fore_status fore_job_read_taken(struct fore_job *job, struct fore_error *error);

#endif
