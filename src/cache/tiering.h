/* A cache with tiers, as the layers above it see it: RAM, then folders from the fastest to the
 * cheapest, then the origin. The first folder is the hot tier. Every function is thread-safe. */

#ifndef FORE_CACHE_TIERING_H
#define FORE_CACHE_TIERING_H

#include "cache/cache.h"
#include "cache/policy.h"

#define FORE_FOLDERS_MAX 16
#define FORE_TIER_NAME_BYTES 32

/* A block that was declared for some time and not read keeps its rank for this long after it. */
#define FORE_DUE_GRACE_NS UINT64_C(3600000000000)

/* Prices are for 10^9 bytes and a month, in any one currency. */
struct fore_folder_settings {
    char name[FORE_TIER_NAME_BYTES];
    char dir[PATH_MAX];
    uint64_t size_bytes; /* may be FORE_SIZE_DEFAULT */
    double price;
    uint64_t latency_ns; /* 0 has it measured */
};

struct fore_migration_settings {
    uint64_t bytes_per_second; /* not 0 */

    /* Of the local day. Outside them, only intents and pins move blocks. Equal for all day. */
    uint32_t from_minute;
    uint32_t until_minute;
};

/* Whether the local time is within its hours. */
bool fore_migration_runs_now(const struct fore_migration_settings *migration);

struct fore_tiering_settings {
    /* With none, there is the one folder that the cache's settings name. */
    struct fore_folder_settings folders[FORE_FOLDERS_MAX];
    size_t folder_count;

    double memory_price;
    double origin_price;
    uint64_t origin_bytes; /* all that the origins hold, for the bill; 0 counts what is cached */

    struct fore_policy policy;
    struct fore_migration_settings migration;
};

/* No folders, and the defaults. */
void fore_tiering_settings_init(struct fore_tiering_settings *settings);

/* Of a folder for which none is given: an SSD's for the first, and a hard disk's for the rest. */
double fore_folder_default_price(size_t place);

/* Takes the policy, the migration, the prices and the latencies. The folders must be the same. */
void fore_cache_retune(struct fore_cache *cache, const struct fore_tiering_settings *settings);

enum fore_tier_state {
    FORE_TIER_SERVING,
    FORE_TIER_FULL,   /* its disk is: it is read, but not written */
    FORE_TIER_FAILED, /* it is neither */
};

struct fore_tier_report {
    char name[FORE_TIER_NAME_BYTES];
    enum fore_tier_state state;
    struct fore_error trouble; /* the cause, unless it is serving */
    uint64_t outages;          /* times that it was taken out */

    uint64_t capacity_bytes; /* 0 for the origin */
    uint64_t used_bytes;
    uint64_t block_count;
    double price;
    uint64_t latency_ns; /* 0 until it is known */

    uint64_t read_bytes;     /* that readers got from it */
    uint64_t promoted_bytes; /* into it */
    uint64_t demoted_bytes;  /* likewise */
};

struct fore_tiering_report {
    /* RAM, named "memory"; each folder; and last the origin, named "origin". */
    struct fore_tier_report tiers[FORE_FOLDERS_MAX + 2];
    size_t tier_count;

    enum fore_policy_kind policy;
    uint64_t moves;
    uint64_t failed_moves;
    uint64_t waiting_moves;
    uint64_t waiting_pins; /* among those */

    /* The sum of price times the bytes in use, and all the data at the hot tier's price. */
    double monthly_cost;
    double all_hot_cost;
};

/* Waits for no disk. */
void fore_cache_report_tiers(struct fore_cache *cache, struct fore_tiering_report *report);

/* The calls below act on the block that holds the offset, cut as loan.h says, and do nothing to a
 * local object. They need a block that is cached or that an intent holds. Times are since 1970. */

/* Declares a use: the block outranks all heat until it is read, and goes to the hot tier. */
void fore_object_await(struct fore_object *object, uint64_t offset, uint64_t due_ns);

/* The block outranks all else until then, whoever reads it, and goes to the hot tier. A pin is a
 * lease, so that a version that is gone is not kept for ever: its owner renews it. False if no
 * folder has the block and it is not on its way to one. */
bool fore_object_pin(struct fore_object *object, uint64_t offset, uint64_t until_ns);
void fore_object_unpin(struct fore_object *object, uint64_t offset);

/* Takes away the block's heat and, unless it is pinned or awaited, has it moved to the last folder.
 * Waits while many such moves are queued, and honours the thread's observer. */
FORE_MUST_USE enum fore_status fore_object_demote(struct fore_object *object, uint64_t offset,
                                                  struct fore_error *error);

struct fore_whereabouts {
    bool in_memory;
    int folder; /* counted from 0, or -1 */
    bool is_pinned;
};

struct fore_whereabouts fore_object_locate(struct fore_object *object, uint64_t offset);

#endif
