/* Copies in the scheduler. A channel is a link that they share, with its own connections and its
 * cap. A haul is one copy's line of gathers on it. Thread-safe. */

#ifndef FORE_CACHE_HAUL_H
#define FORE_CACHE_HAUL_H

#include "cache/cache.h"
#include "cache/urgency.h"

struct fore_channel;
struct fore_haul;

struct fore_haul_report {
    uint64_t busy_ns; /* for which it has had pieces on their way */
    double score;
};

/* A rate of 0 is no cap. */
FORE_MUST_USE enum fore_status fore_channel_open(struct fore_cache *cache, uint64_t connections,
                                                 uint64_t bytes_per_second,
                                                 struct fore_channel **channel,
                                                 struct fore_error *error);

/* It must have no hauls. Takes NULL. */
void fore_channel_close(struct fore_channel *channel);

uint64_t fore_channel_crossed_bytes(struct fore_channel *channel);

/* Its age counts from now. NULL without memory. */
struct fore_haul *fore_haul_open(struct fore_channel *channel);

/* Its gathers must have been released. Takes NULL. */
void fore_haul_close(struct fore_haul *haul);

void fore_haul_set_urgency(struct fore_haul *haul, struct fore_urgency urgency);

/* Says that gathers are about to come, so that others make way; or that no more are. */
void fore_haul_expect(struct fore_haul *haul, bool are_coming);

/* How much to ask for in one gather, of an origin that is so far away. */
uint64_t fore_haul_piece_bytes(struct fore_haul *haul, uint64_t round_trip_ns);

struct fore_haul_report fore_haul_report(struct fore_haul *haul);

#endif
