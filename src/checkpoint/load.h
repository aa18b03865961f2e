/* Reads tensors out of an open checkpoint. */

#ifndef FORE_CHECKPOINT_LOAD_H
#define FORE_CHECKPOINT_LOAD_H

#include "checkpoint/checkpoint.h"
#include "checkpoint/plan.h"

/* Whether other processes on this machine read the same checkpoint now. */
enum fore_company {
    FORE_COMPANY_NONE, /* the cache folder is neither read nor written */
    FORE_COMPANY_UNKNOWN,
    FORE_COMPANY_SURE,
};

struct fore_load_spec {
    const struct fore_want *wants;
    size_t want_count;
    enum fore_company company;

    bool origin_only;          /* passes local and near copies over */
    struct fore_texts *faults; /* where given, damage is listed there rather than returned */
    const char *action;        /* where given, progress is reported under this name */
};

/* Damage is FORE_CORRUPT and names the tensor. After any failure the wants are partly filled. A
 * near copy that fails is given up, with a warning, and the origin is read in its place. */
FORE_MUST_USE enum fore_status fore_load(struct fore_checkpoint *checkpoint,
                                         const struct fore_load_spec *spec,
                                         struct fore_error *error);

#endif
