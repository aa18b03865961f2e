/* What a node remembers of reads: for each cached block, and for a while for others, its heat and
 * the pattern of its past. No I/O and no lock, and no call takes longer as it grows. */

#ifndef FORE_CACHE_HISTORY_H
#define FORE_CACHE_HISTORY_H

#include <pthread.h>

#include "cache/block_file.h"
#include "cache/policy.h"
#include "model/reuse.h"

struct fore_history;

/* One that threads share. Nothing else is locked, or waited for, under its lock. */
struct fore_shared_history {
    pthread_mutex_t lock;
    struct fore_history *history;
};

/* Both take NULL. */
static inline void fore_shared_history_lock(struct fore_shared_history *shared)
{
    if (shared != NULL)
        pthread_mutex_lock(&shared->lock);
}

static inline void fore_shared_history_unlock(struct fore_shared_history *shared)
{
    if (shared != NULL)
        pthread_mutex_unlock(&shared->lock);
}

/* NULL without memory. Close takes NULL. */
struct fore_history *fore_history_open(const struct fore_policy *policy, uint64_t hot_bytes);
void fore_history_close(struct fore_history *history);

void fore_history_retune(struct fore_history *history, const struct fore_policy *policy,
                         uint64_t hot_bytes);
const struct fore_policy *fore_history_policy(const struct fore_history *history);

/* Says how many blocks are cached. It grows to suit, a little with each call. */
void fore_history_expect(struct fore_history *history, uint64_t block_count);

/* Lets heat decay until that time since 1970. */
void fore_history_advance(struct fore_history *history, uint64_t now_ns);

/* Notes a read. The pieces of a block that are read within moments of each other count as one.
 * True if the block was fetched for this read, on a guess. */
bool fore_history_visit(struct fore_history *history, struct fore_block_name name,
                        uint64_t read_bytes, uint64_t now_ns);

void fore_history_mark_guessed(struct fore_history *history, struct fore_digest key,
                               bool is_guessed);

/* Makes a block that is not known count as just read, until it is. For one that is fetched ahead.
 */
void fore_history_meet(struct fore_history *history, struct fore_digest key);

/* A cached block is the last to be forgotten. */
void fore_history_mark_cached(struct fore_history *history, struct fore_digest key, bool is_cached);
void fore_history_forget(struct fore_history *history, struct fore_digest key);

struct fore_block_past {
    double heat;
    unsigned reads;   /* up to FORE_THRESHOLD_MAX */
    bool is_expected; /* again, by the learned policy */
};

/* All zeros for a block that is not known. */
struct fore_block_past fore_history_past(const struct fore_history *history,
                                         struct fore_digest key);

/* Hints to the processor that the block is about to be asked for. */
void fore_history_warm(const struct fore_history *history, struct fore_digest key);

/* By the policy: higher stays longer. False for a block that is not known. */
bool fore_history_worth(const struct fore_history *history, struct fore_digest key, double *worth);

#endif
