/* Gathers: intents that name the memory their bytes are wanted in. Those that only this process
 * wants are fetched straight into it, and cost the cache nothing. */

#ifndef FORE_CACHE_GATHER_H
#define FORE_CACHE_GATHER_H

#include "cache/cache.h"

struct fore_gather;
struct fore_haul;

struct fore_gather_spec {
    struct fore_object *object;

    /* They ascend, are not empty, and are borrowed until the release. Gaps are read through. */
    const struct fore_segment *segments;
    size_t segment_count;

    uint64_t tick;
    bool shared; /* other processes want these bytes too, so they go through the folder */
    bool sparse; /* little of each block is wanted, so its file is not read ahead */

    /* For a piece of a copy, which takes its turn on that haul's channel. */
    struct fore_haul *haul;
    bool continues; /* the one before it is of no use alone */
};

/* Fetching starts at the next fore_cache_submit, in the order of declaration. */
FORE_MUST_USE enum fore_status fore_gather_declare(const struct fore_gather_spec *spec,
                                                   struct fore_gather **gather,
                                                   struct fore_error *error);

/* Returns once the segments are filled. */
FORE_MUST_USE enum fore_status fore_gather_await(struct fore_gather *gather,
                                                 enum fore_verification verification,
                                                 struct fore_error *error);

/* Drops every cached copy of the gather's bytes. */
void fore_gather_distrust(struct fore_gather *gather);

/* Nothing writes to the segments afterwards. Takes NULL. */
void fore_gather_release(struct fore_gather *gather);

/* The rest is for the scheduler, under its lock. */
bool fore_gather_continues(const struct fore_gather *gather);
uint64_t fore_gather_bytes(const struct fore_gather *gather);

/* Sends the first gather of a line, and lets go of the lock in between. */
void fore_gather_send_next(struct fore_cache *cache, struct fore_gather **line);

#endif
