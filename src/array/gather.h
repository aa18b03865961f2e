/* Gathers for an array on the CPU, and what those on a GPU share with them. */

#ifndef FORE_ARRAY_GATHER_H
#define FORE_ARRAY_GATHER_H

#include "array/state.h"

struct fore_gather_job {
    const int64_t *indices;
    size_t count;
    bool indices_on_gpu;
    struct fore_array_target target;
};

/* fore_array_gather, but for counting the time. */
FORE_MUST_USE enum fore_status fore_array_run_gather(struct fore_array *array,
                                                     struct fore_gather_job job,
                                                     struct fore_error *error);

#endif
