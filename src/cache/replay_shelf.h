/* One tier of a replay: a set of blocks that can be searched and sampled. */

#ifndef FORE_CACHE_REPLAY_SHELF_H
#define FORE_CACHE_REPLAY_SHELF_H

#include "base/random.h"
#include "cache/standing.h"

/* All zeros is an empty one. */
struct fore_replay_shelf {
    struct fore_holding *holdings; /* in no order */
    size_t count;
    uint64_t used_bytes;

    uint32_t *slots; /* places among the holdings, from 1 */
    size_t slot_count;
};

void fore_replay_shelf_fini(struct fore_replay_shelf *shelf);

/* Good until the next change. NULL if it is not there. */
struct fore_holding *fore_replay_shelf_find(const struct fore_replay_shelf *shelf,
                                            struct fore_digest key);

/* It must not be there. False without memory. */
bool fore_replay_shelf_add(struct fore_replay_shelf *shelf, const struct fore_holding *holding);
void fore_replay_shelf_remove(struct fore_replay_shelf *shelf, struct fore_digest key);

/* Gives all of a small shelf, and else FORE_EVICT_SAMPLE at random. Returns how many. */
size_t fore_replay_shelf_sample(const struct fore_replay_shelf *shelf, struct fore_random *random,
                                struct fore_holding sample[FORE_EVICT_SAMPLE]);

#endif
