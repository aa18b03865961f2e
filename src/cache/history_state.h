/* The inside of a history, for the files that keep it and save it. */

#ifndef FORE_CACHE_HISTORY_STATE_H
#define FORE_CACHE_HISTORY_STATE_H

#include "base/random.h"
#include "cache/history.h"

#define FORE_HISTORY_WAYS 16
#define FORE_HISTORY_SLAB_BUCKETS 1024
#define FORE_HISTORY_SLABS_MAX 32768

/* All zeros is a free place. */
struct fore_history_mark {
    uint64_t tag : 40; /* of the key; never 0 */
    uint64_t reads : 4;
    uint64_t kind : 7;
    uint64_t is_cached : 1;
    uint64_t second : 10;     /* in which the last read that counted came */
    uint64_t is_guessed : 1;  /* it was fetched on a guess, and has not been read since */
    uint64_t was_guessed : 1; /* when that last read came */
};

_Static_assert(FORE_REUSE_KINDS == 1 << 7, "a mark has room for every kind, and for no other");

/* A level is the logarithm of the heat, plus the phase at that time. So it changes only with a
 * read, and no pass over the table has to let heat decay. */
struct fore_history_bucket {
    struct fore_history_mark marks[FORE_HISTORY_WAYS];
    double levels[FORE_HISTORY_WAYS];
    uint32_t ticks[FORE_HISTORY_WAYS];
};

struct fore_history_record {
    struct fore_history_mark mark;
    double level;
    uint64_t tick;
};

struct fore_history_clock {
    uint64_t reads; /* its low bits are the tick, in which ages are counted */
    double phase;   /* counts half-lives */
    uint64_t advanced_ns;
    double mean_length;
};

struct fore_history {
    struct fore_policy policy;
    uint64_t hot_bytes;
    struct fore_history_clock clock;
    struct fore_random random;
    struct fore_reuse model;

    uint64_t bucket_count;
    struct fore_history_bucket *slabs[FORE_HISTORY_SLABS_MAX];
};

static inline struct fore_history_bucket *fore_history_bucket(const struct fore_history *history,
                                                              uint64_t number)
{
    return &history->slabs[number / FORE_HISTORY_SLAB_BUCKETS][number % FORE_HISTORY_SLAB_BUCKETS];
}

static inline struct fore_history_record
fore_history_record_at(const struct fore_history_bucket *bucket, size_t way)
{
    return (struct fore_history_record){bucket->marks[way], bucket->levels[way],
                                        bucket->ticks[way]};
}

/* False if it cannot grow. */
bool fore_history_add_bucket(struct fore_history *history);

/* Takes in a saved record, unless its block is known already. */
void fore_history_adopt(struct fore_history *history, const struct fore_history_record *record);

#endif
