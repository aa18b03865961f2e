/* A cache folder: one file a block, shared by every process of one user. A block's file appears
 * whole or not at all, and is counted in the ledger before its first byte is written. Trouble with
 * the disk is a warning and a miss, never an error. Thread-safe. */

#ifndef FORE_CACHE_DISK_H
#define FORE_CACHE_DISK_H

#include "cache/standing.h"
#include "cache/tiering.h"

/* How long a folder that was wiped is left alone. */
#define FORE_DISK_WIPE_GRACE_NS UINT64_C(300000000)

struct fore_disk;

enum fore_admission {
    FORE_ADMIT_IF_ROOM, /* evicts only while other processes use the folder */
    FORE_ADMIT_IF_SOONER,
};

enum fore_disk_outcome {
    FORE_DISK_STORED,
    FORE_DISK_NO_ROOM, /* FORE_ADMIT_IF_SOONER might find some */
    FORE_DISK_REFUSED,
};

struct fore_offer {
    struct fore_holding holding; /* a plan of 0 stands for ours */
    uint8_t *const *pages;
    enum fore_admission admission;

    /* With these, the file is made durable, and read back into them, before it gets its name. */
    uint8_t *const *proof_pages;
};

/* NULL without memory. It holds nothing until it is attached. The history may be NULL. */
struct fore_disk *fore_disk_new(const struct fore_settings *settings,
                                struct fore_counters *counters,
                                struct fore_shared_history *history);
FORE_MUST_USE enum fore_status fore_disk_attach(struct fore_disk *disk, struct fore_error *error);
void fore_disk_close(struct fore_disk *disk);

/* As this process last saw it, so it waits for no disk. */
struct fore_disk_state {
    enum fore_tier_state state;
    bool takes_blocks;
    bool is_surveyed; /* or else it holds more than is counted yet */
    uint64_t capacity_bytes;
    uint64_t used_bytes;
    uint64_t block_count;
};

struct fore_disk_state fore_disk_state(struct fore_disk *disk);

/* Looks at what other processes have done, and takes a survey a step further. */
void fore_disk_refresh(struct fore_disk *disk);

/* The private folder, or NULL while it is not attached. */
const char *fore_disk_folder(struct fore_disk *disk);

void fore_disk_join_plan(struct fore_disk *disk, uint64_t plan, uint64_t member);
void fore_disk_advance_plan(struct fore_disk *disk, struct fore_plan_clock clock);
bool fore_disk_has_member(struct fore_disk *disk, uint64_t plan, uint64_t member);
bool fore_disk_has_company(struct fore_disk *disk, uint64_t plan);

/* Tells other processes to wait for our fetch of a block. False if one of them is fetching it. */
bool fore_disk_claim(struct fore_disk *disk, struct fore_block_name name);
void fore_disk_unclaim(struct fore_disk *disk, struct fore_block_name name);

/* A descriptor to read the block through, or -1. */
int fore_disk_open_block(struct fore_disk *disk, struct fore_block_name name);

enum fore_disk_outcome fore_disk_store(struct fore_disk *disk, const struct fore_offer *offer);

/* The rest are false for a block that is not there. A plan of 0 stands for ours. */
bool fore_disk_set_next_use(struct fore_disk *disk, struct fore_block_name name, uint64_t plan,
                            uint64_t tick);
bool fore_disk_touch(struct fore_disk *disk, struct fore_block_name name, uint64_t touched_ns);
bool fore_disk_replace_use(struct fore_disk *disk, const struct fore_holding *holding);

/* Tells the use that it had, unless that is NULL. */
bool fore_disk_remove(struct fore_disk *disk, struct fore_block_name name,
                      struct fore_next_use *use);

/* For a block that is counted but has no file: removes it, unless that is being written. */
void fore_disk_remove_if_abandoned(struct fore_disk *disk, struct fore_block_name name);

struct fore_disk_find {
    struct fore_holding holding;
    struct fore_standing standing;
};

bool fore_disk_find(struct fore_disk *disk, struct fore_block_name name,
                    struct fore_disk_find *found);

/* From a sample. False if there is none. */
bool fore_disk_pick(struct fore_disk *disk, enum fore_extreme extreme,
                    struct fore_disk_find *found);

#endif
