/* The one order in which blocks give way: pins stay longest, then declared uses, the soonest first,
 * and then the rest, as the policy says. Pure. */

#ifndef FORE_CACHE_STANDING_H
#define FORE_CACHE_STANDING_H

#include "cache/evict.h"
#include "cache/history.h"

enum fore_rank {
    FORE_RANK_UNKNOWN,
    FORE_RANK_KNOWN,
    FORE_RANK_DECLARED,
    FORE_RANK_PINNED,
};

struct fore_standing {
    enum fore_rank rank;
    double worth;        /* within the rank */
    uint64_t touched_ns; /* breaks ties */
};

/* A block, as a folder knows it. */
struct fore_holding {
    struct fore_block_name name;
    struct fore_next_use use;
};

/* Without a history, blocks that nobody has declared go by their last use alone. */
struct fore_judge {
    struct fore_forecast forecast;
    const struct fore_history *history;
};

struct fore_standing fore_standing_of(const struct fore_judge *judge,
                                      const struct fore_holding *holding);

/* Whether the first may push out the second. */
bool fore_standing_exceeds(struct fore_standing first, struct fore_standing second);

enum fore_extreme {
    FORE_WEAKEST,
    FORE_DISPENSABLE, /* the weakest, but under the learned policy one that is not hot */
    FORE_STRONGEST
};

/* The place of that one among at least one. */
size_t fore_standing_choose(const struct fore_judge *judge, const struct fore_holding *holdings,
                            size_t count, enum fore_extreme extreme);

/* The place of the block that gives way to a newcomer, or `count` if none does. Under the learned
 * policy, one that has been read only once never pushes out a hot one. */
size_t fore_standing_choose_victim(const struct fore_judge *judge,
                                   const struct fore_holding *newcomer,
                                   const struct fore_holding *holdings, size_t count);

/* The same for RAM, where a block may be in the middle of being read. The least recent goes,
 * but those that are hot or declared are passed over while enough others remain. */
size_t fore_standing_choose_in_memory(const struct fore_judge *judge,
                                      const struct fore_holding *holdings, size_t count);

#endif
