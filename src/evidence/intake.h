/* Works out from their content what the files under some paths are, and sorts them into jobs. */

#ifndef FORE_EVIDENCE_INTAKE_H
#define FORE_EVIDENCE_INTAKE_H

#include "evidence/job.h"
#include "evidence/metrics.h"
#include "evidence/topology.h"

/* All zeros is empty. */
struct fore_evidence {
    struct fore_buffer jobs; /* of pointers */
    struct fore_metrics metrics;
    struct fore_topology *topology; /* from a file named topology.csv or topology.conf, or NULL */
    struct fore_texts caveats;
};

/* A job has one kind of source. Folders join where no rank is in both, so those of two machines are
 * one job, and those of two runs are two. Fails, naming the cause, if nothing could be used. */
FORE_MUST_USE enum fore_status fore_evidence_gather(struct fore_evidence *evidence,
                                                    const struct fore_texts *paths,
                                                    struct fore_error *error);

void fore_evidence_fini(struct fore_evidence *evidence);

#endif
