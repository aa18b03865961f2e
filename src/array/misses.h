/* Brings the lines of rows that a cache lacked: each once, in the order of the files. */

#ifndef FORE_ARRAY_MISSES_H
#define FORE_ARRAY_MISSES_H

#include "array/state.h"

/* Gets some of the misses, while their lines are in the workspace's landings. */
typedef enum fore_status fore_misses_landed(void *context, struct fore_miss *misses, size_t count,
                                            struct fore_error *error);

struct fore_misses_spec {
    struct fore_workspace *workspace;
    size_t count;  /* of the workspace's misses */
    uint64_t seen; /* the changes that the host's table has followed */

    /* Without it the lines are only cached, and each miss's position is its hold. */
    fore_misses_landed *landed;
    void *context;
};

/* Also offers each line to the host's table. */
FORE_MUST_USE enum fore_status fore_misses_resolve(struct fore_array *array,
                                                   const struct fore_misses_spec *spec,
                                                   struct fore_error *error);

static inline const uint8_t *fore_miss_line(const struct fore_array *array,
                                            const struct fore_workspace *workspace,
                                            const struct fore_miss *miss)
{
    return workspace->landings + miss->landing * array->budget.stride_bytes;
}

#endif
