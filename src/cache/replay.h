/* A cache that holds no bytes. It runs accesses through the very history, ranks and moves that a
 * node has, on their own clock. No I/O, and the same accesses always give the same totals. */

#ifndef FORE_CACHE_REPLAY_H
#define FORE_CACHE_REPLAY_H

#include "cache/access.h"
#include "cache/tiering.h"

struct fore_replay;

struct fore_layout {
    uint64_t memory_bytes; /* may be 0 */
    uint64_t folder_bytes[FORE_FOLDERS_MAX];
    uint64_t folder_latency_ns[FORE_FOLDERS_MAX];
    size_t folder_count; /* may be 0; each has a size */

    struct fore_policy policy;
    uint64_t migration_bytes_per_second; /* 0 for no cap, as for a trace without times */
};

struct fore_replay_tier {
    uint64_t reads;
    uint64_t read_bytes;
    uint64_t used_bytes; /* at present */
};

struct fore_replay_totals {
    struct fore_replay_tier memory;
    struct fore_replay_tier folders[FORE_FOLDERS_MAX];
    struct fore_replay_tier origin; /* the misses, with the first read of what an intent fetched */

    uint64_t fetched_bytes;
    uint64_t promoted_bytes;
    uint64_t demoted_bytes;
};

/* NULL without memory. Close takes NULL. */
struct fore_replay *fore_replay_open(const struct fore_layout *layout);
void fore_replay_close(struct fore_replay *replay);

/* Times must not go back. False without memory. */
FORE_MUST_USE bool fore_replay_feed(struct fore_replay *replay, const struct fore_access *access);

struct fore_replay_totals fore_replay_totals(const struct fore_replay *replay);

#endif
