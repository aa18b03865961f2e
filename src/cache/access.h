/* One event in the life of a cache: what is recorded, and what is replayed. */

#ifndef FORE_CACHE_ACCESS_H
#define FORE_CACHE_ACCESS_H

#include "cache/block_file.h"
#include "cache/evict.h"

enum fore_access_kind {
    FORE_ACCESS_READ,
    FORE_ACCESS_INTENT, /* a use is declared, and the block fetched if need be, but not read */
    FORE_ACCESS_END,    /* of the plan; it has no block */
};

struct fore_access {
    enum fore_access_kind kind;
    uint64_t time_ns; /* since 1970 */
    struct fore_block_name name;
    uint32_t read_bytes; /* at most the block's length */

    /* When the block is needed again: a tick of that plan, or FORE_TICK_NEVER if nobody said. The
     * plan is 0 for none, or one of those in evict.h, or else a reader's, which stands as the last
     * two say. */
    uint64_t next_tick;
    uint64_t plan;
    uint64_t tick;
    double ticks_per_second;
};

#endif
