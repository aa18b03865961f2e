/* A cache's folders as one. A block lies in one of them, and in two only while it moves. With
 * tiering there is also a history of reads, a warden that watches the disks, and a mover.
 * Thread-safe. No call is made under the cache's lock, except those that say so. */

#ifndef FORE_CACHE_TIERS_H
#define FORE_CACHE_TIERS_H

#include "cache/disk.h"

/* Where a read found its bytes, if not in a folder. */
#define FORE_IN_MEMORY (-1)
#define FORE_AT_ORIGIN (-2)

struct fore_tiers;

/* A folder that cannot be used is a warning. NULL without memory. */
struct fore_tiers *fore_tiers_open(const struct fore_cache_options *options);
FORE_MUST_USE enum fore_status fore_tiers_start(struct fore_tiers *tiers, struct fore_error *error);

/* Saves the history. Takes NULL. */
void fore_tiers_close(struct fore_tiers *tiers);

/* The first folder, through which processes share plans and claims, or NULL if there is none. */
struct fore_disk *fore_tiers_first(const struct fore_tiers *tiers);

/* NULL without tiering. It may be locked under the cache's lock. */
struct fore_shared_history *fore_tiers_history(struct fore_tiers *tiers);

uint64_t fore_tiers_capacity_bytes(struct fore_tiers *tiers);
uint64_t fore_tiers_used_bytes(struct fore_tiers *tiers);

/* A descriptor to read the block through, or -1. Tells the folder, unless that is NULL. */
int fore_tiers_open_block(struct fore_tiers *tiers, struct fore_block_name name, atomic_int *place);

/* In a burst, blocks arrive faster than they are written. Tells the folder that took it. */
enum fore_disk_outcome fore_tiers_store(struct fore_tiers *tiers, struct fore_offer offer,
                                        bool is_burst, atomic_int *place);

/* Both are false if no folder has the block. A plan of 0 stands for ours. */
bool fore_tiers_set_next_use(struct fore_tiers *tiers, struct fore_block_name name, uint64_t plan,
                             uint64_t tick);
bool fore_tiers_touch(struct fore_tiers *tiers, struct fore_block_name name, uint64_t touched_ns);

/* Says that the block has no next use, soon but not now, so that a reader never waits for a ledger
 * that a move or a sync is holding up. Needs tiering. */
void fore_tiers_release_later(struct fore_tiers *tiers, struct fore_block_name name);

/* The folder that has the block, or -1. */
int fore_tiers_find(struct fore_tiers *tiers, struct fore_block_name name,
                    struct fore_disk_find *found);

/* Whether that folder has the block's file. If not, it forgets the block, unless it is writing it.
 */
bool fore_tiers_confirm(struct fore_tiers *tiers, size_t place, struct fore_block_name name);

void fore_tiers_remove(struct fore_tiers *tiers, struct fore_block_name name);

/* Has the disks examined, after a block was found damaged. */
void fore_tiers_suspect(struct fore_tiers *tiers);

/* The rest do nothing without tiering. This one comes before the read, and so before a store.
 * It is true for the read that a guess was fetched for, which is no hit. */
bool fore_tiers_note_read(struct fore_tiers *tiers, struct fore_block_name name,
                          uint64_t read_bytes);

/* May be called under the cache's lock. */
void fore_tiers_mark_guessed(struct fore_tiers *tiers, struct fore_block_name name,
                             bool is_guessed);

void fore_tiers_count_read(struct fore_tiers *tiers, int place, uint64_t bytes);

/* Has a block that lies below the hot tier moved up, if its heat says so. */
void fore_tiers_consider(struct fore_tiers *tiers, struct fore_block_name name);

void fore_tiers_forget(struct fore_tiers *tiers, struct fore_block_name name);

/* Waits while the queue is full. */
FORE_MUST_USE enum fore_status
fore_tiers_sink(struct fore_tiers *tiers, struct fore_block_name name, struct fore_error *error);

void fore_tiers_retune(struct fore_tiers *tiers, const struct fore_tiering_settings *settings);
void fore_tiers_report(struct fore_tiers *tiers, struct fore_cache_fill fill,
                       struct fore_tiering_report *report);

#endif
