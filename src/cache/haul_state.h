/* What the scheduler and its gathers know of hauls. All of it needs the cache's lock. */

#ifndef FORE_CACHE_HAUL_STATE_H
#define FORE_CACHE_HAUL_STATE_H

#include "cache/haul.h"

struct fore_haul {
    struct fore_channel *channel;
    struct fore_gather *gathers; /* those that wait their turn */
    struct fore_contender standing;

    uint64_t busy_since_ns;
    uint64_t busy_ns;
};

void fore_haul_note_landed(struct fore_haul *haul, uint64_t crossed_bytes, uint64_t sent_ns);
void fore_haul_note_released(struct fore_haul *haul, uint64_t bytes);

/* Sends one gather, and lets go of the lock in between; or else lowers the time at which to look
 * again. */
bool fore_channels_send_next(struct fore_cache *cache, uint64_t *review_at_ns);

#endif
