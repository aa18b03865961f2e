/* What the files of a cache folder share. Files are made and removed only while the ledger is
 * locked and marked as changing, so a kill leaves a table that is right, or known to be wrong. */

#ifndef FORE_CACHE_DISK_STATE_H
#define FORE_CACHE_DISK_STATE_H

#include <dirent.h>

#include "cache/disk.h"
#include "cache/ledger.h"

#define FORE_UNFINISHED_SUFFIX ".part"

/* A block lies in the directory of its name's first digit, since ext4 holds only about ten million
 * files in one. */
#define FORE_BLOCK_DIRECTORIES 16

/* The name of the lock that all who use a folder hold. */
#define FORE_FOLDER_USER 0

struct fore_disk {
    struct fore_settings settings;
    struct fore_counters *counters;
    struct fore_shared_history *history;

    /* Set once, before the state first leaves FORE_TIER_FAILED. */
    char *folder;
    char *blocks_path;
    char *ledger_path;
    char *mount_point;

    _Atomic enum fore_tier_state state;
    atomic_bool is_suspect; /* something has failed since it was last examined */
    _Atomic uint64_t rest_until_ns;
    _Atomic uint64_t capacity_bytes;

    /* Copies of the ledger's. */
    _Atomic uint64_t used_bytes;
    _Atomic uint64_t block_count;
    atomic_bool is_surveyed;

    pthread_mutex_t lock;
    struct {
        struct fore_ledger ledger; /* its descriptor's number never changes */
        struct fore_plan_clock clock;
        uint64_t member;
        bool ledger_was_stuck;
        uint64_t wiped_at_ns;
        bool warned;

        uint64_t survey; /* that the next two serve */
        unsigned listed_directory;
        DIR *listing;
    } locked;
};

struct fore_block_path {
    char text[PATH_MAX];
};

void fore_block_directory_of(const struct fore_disk *disk, unsigned number,
                             struct fore_block_path *path);
void fore_block_path_of(const struct fore_disk *disk, struct fore_block_name name,
                        const char *suffix, struct fore_block_path *path);

/* When true, the ledger is ours until we leave. The three calls after these need it. */
bool fore_disk_enter(struct fore_disk *disk);
void fore_disk_leave(struct fore_disk *disk);

void fore_disk_unlink(struct fore_disk *disk, struct fore_block_name name);

/* Evicts until the folder is within its size. */
void fore_disk_shrink(struct fore_disk *disk);

/* Enters a few more files in a ledger that was reset. */
void fore_disk_survey(struct fore_disk *disk);

/* Needs the lock. */
void fore_disk_drop_listing(struct fore_disk *disk);

/* Lets go of the disk, so that it can be unmounted, and fails it until it is attached again. */
void fore_disk_detach(struct fore_disk *disk);

#endif
