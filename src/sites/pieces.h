/* Reads ranges of one object over a haul, as gathers of about the same size. */

#ifndef FORE_SITES_PIECES_H
#define FORE_SITES_PIECES_H

#include <pthread.h>

#include "cache/haul.h"

struct fore_pieces_spec {
    struct fore_cache *cache;
    struct fore_haul *haul;
    struct fore_object *object;

    /* They ascend. Gaps are read through while that adds little to the bytes that cross. */
    const struct fore_buffer *segments;
    uint64_t piece_bytes;

    pthread_mutex_t *order; /* keeps these gathers together among the haul's */
};

/* All zeros is none. Until they are finished, they count against the channel's memory. */
struct fore_pieces {
    struct fore_buffer segments;
    struct fore_buffer pieces;
};

/* The pieces are to be finished even after a failure. */
FORE_MUST_USE enum fore_status fore_pieces_declare(struct fore_pieces *pieces,
                                                   const struct fore_pieces_spec *spec,
                                                   struct fore_error *error);

/* Returns once the segments are filled. */
FORE_MUST_USE enum fore_status fore_pieces_await(struct fore_pieces *pieces,
                                                 struct fore_error *error);

void fore_pieces_fini(struct fore_pieces *pieces);

#endif
