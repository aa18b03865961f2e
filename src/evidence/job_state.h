/* What job.c, job_take.c and job_read.c share. */

#ifndef FORE_EVIDENCE_JOB_STATE_H
#define FORE_EVIDENCE_JOB_STATE_H

#include "evidence/job_assembly.h"

struct fore_job_file {
    const struct fore_evidence_reader *reader;
    struct fore_evidence_file file; /* owns its path */
};

struct fore_job_rank {
    struct fore_rank shown;
    struct fore_buffer files;
    struct fore_buffer taken; /* operations that are not in order yet */
    bool is_wanted;
};

struct fore_job {
    char *name;
    enum fore_source source;
    struct fore_words words;
    struct fore_buffer ranks;  /* as many as the world has */
    struct fore_buffer groups; /* by word */
    struct fore_texts caveats;
};

static inline struct fore_job_rank *fore_job_ranks(const struct fore_job *job)
{
    return FORE_ITEMS(job->ranks, struct fore_job_rank);
}

#endif
