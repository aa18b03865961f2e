/* What the cache's own files share. One mutex guards it all, and no disk or network is waited for
 * under it. Reading a block that is whole takes no lock: see `readers`. */

#ifndef FORE_CACHE_STATE_H
#define FORE_CACHE_STATE_H

#include "base/random.h"
#include "base/thread.h"
#include "cache/recorder.h"
#include "cache/tiers.h"

#define FORE_SPILL_THREADS 2

/* One bit for each page of a block. */
typedef unsigned __int128 fore_page_set;

_Static_assert(FORE_BLOCK_PAGES <= 8 * sizeof(fore_page_set), "a set has a bit for each page");

enum fore_priority {
    FORE_PRIORITY_BLOCKED, /* a reader is waiting */
    FORE_PRIORITY_HURRIED,
    FORE_PRIORITY_AHEAD,
};

struct fore_object {
    struct fore_cache *cache;
    char *url;
    uint64_t size_bytes;
    struct fore_digest key;
    bool local;
    atomic_int descriptor; /* of a local file; stays open at least while there are intents */

    char version[FORE_VERSION_BYTES]; /* empty until it is pinned */
    _Atomic uint64_t sound_at_ns;     /* a local file's time when it was last found unchanged */
    _Atomic uint64_t confirmed_ns;    /* when that was, by our clock */
    size_t local_intents;
    uint64_t reread_bytes; /* that loans found cached */

    size_t references; /* its users', and one for each block */
    struct fore_object *previous;
    struct fore_object *next;
};

struct fore_failure {
    uint64_t sent_ns;
    enum fore_status status;
    struct fore_error error;
};

struct fore_block {
    struct fore_object *object;
    uint64_t offset;
    struct fore_block_name name;

    /* A reader counts itself in and then looks at the flags. Whoever takes the pages or the
     * descriptor away clears the flag and then looks at the count. */
    atomic_uint readers;
    atomic_bool in_memory;
    atomic_bool on_disk;
    atomic_int descriptor;
    atomic_int folder;            /* where its file was last seen */
    atomic_bool fetched;          /* for the present intents, rather than found */
    atomic_uint bytes_until_load; /* read from its file; 0 if it is to stay there */
    atomic_bool shuns_disk;

    size_t intents;
    size_t waiters;
    pthread_cond_t arrival; /* wakes them */
    uint64_t tick;
    uint64_t touched_ns;
    bool small_reads;

    /* For readers without a plan: see loan.h. */
    bool served;   /* stays in RAM after it is read or written */
    bool wished;   /* is fetched, though no intent names it */
    bool streamed; /* wished or read in order, and so likely to be read to its end */
    bool pressed;  /* a wish that another node waits for */
    bool passing;  /* other nodes keep it, so it stays out of the folder */
    size_t loans;
    uint32_t unread_bytes; /* since it was fetched */
    uint64_t told_folder_ns;
    struct fore_next_use declared; /* a pin or a due time; see tiering.h */

    fore_page_set present;
    fore_page_set flying;
    fore_page_set hurried;
    struct fore_failure *failure; /* of the last fetch; stops prefetching until someone reads */

    bool claimed;
    bool wants_origin; /* whatever the folder holds */
    bool distrusted;   /* found wrong, and not read since */
    bool offered;      /* to the folder, which was free to evict for it */
    bool spilling;     /* queued or being written */
    bool leaving;      /* spilling in order to free its pages */
    bool staged;       /* declared, but not yet submitted */
    bool deferred;     /* another process is fetching it */
    uint64_t waited_since_ns;

    enum fore_priority priority;
    size_t queue_place;    /* 0 when it is not queued */
    size_t resident_place; /* 0 when it has no pages */
    struct fore_block *next_in_bucket;
    struct fore_block *next_spilling;
    struct fore_block *next_loading;
    struct fore_block *next_staged;
    struct fore_block *next_deferred;

    uint8_t *pages[];
};

/* An array of blocks that know their own place in it, counted from 1. It always has room for
 * every block, so adding cannot fail. */
struct fore_block_array {
    struct fore_block **blocks;
    size_t count;
};

struct fore_page_pool {
    uint8_t *arena;
    size_t total;
    size_t touched; /* pages past this have never been used, and cost nothing */
    size_t free;
    size_t leaving;
    uint8_t *recycled; /* each holds the address of the next */
};

struct fore_cache {
    struct fore_settings settings;
    struct fore_counters *counters;
    const struct fore_observer *observer;
    struct fore_stores *stores;

    /* The folder and the threads are not needed for local data, so they come on first use. */
    pthread_mutex_t start_lock;
    struct fore_tiering_settings *tiering; /* or NULL */
    struct fore_tiers *_Atomic tiers;
    struct fore_disk *_Atomic disk; /* the first of them, or NULL without any */
    struct fore_recorder *_Atomic recorder;
    pthread_t threads[1 + FORE_SPILL_THREADS];
    size_t thread_count;

    pthread_mutex_t lock;
    pthread_cond_t schedule; /* wakes the scheduler */
    pthread_cond_t spill;    /* wakes the writers */
    pthread_cond_t arrival;  /* wakes those who wait for gathers */
    bool stopping;

    struct fore_plan_clock clock;
    uint64_t member;
    uint64_t window_ticks;
    uint64_t clock_shared_ns;
    struct fore_random random;

    struct fore_object *objects;
    struct fore_block **buckets;
    size_t bucket_count;
    size_t block_count;

    struct fore_block_array queue;
    struct fore_gather *gathers; /* those that wait for a connection, in their order */
    struct fore_channel *channels;
    struct fore_block_array residents;
    struct fore_page_pool pool;
    size_t requests;
    size_t hurried_requests;
    uint64_t flying_bytes;
    uint64_t wished_bytes;
    uint64_t spilling_bytes;
    uint64_t lent_bytes; /* of the blocks that have loans */
    atomic_bool warned_of_ranges;

    struct fore_block *first_spilling;
    struct fore_block *last_spilling;
    struct fore_block *loading;
    struct fore_block *staged;
    struct fore_block *deferred;
    uint64_t deferred_until_ns;
    uint64_t impatient_until_ns;
};

/* The part about RAM, which waits for no disk. */
struct fore_cache_fill fore_cache_memory_fill(struct fore_cache *cache);

static inline fore_page_set fore_pages_below(size_t count)
{
    return count >= 8 * sizeof(fore_page_set) ? ~(fore_page_set)0 : ((fore_page_set)1 << count) - 1;
}

static inline bool fore_pages_contain(fore_page_set pages, size_t page)
{
    return (pages >> page & 1) != 0;
}

static inline size_t fore_pages_count(fore_page_set pages)
{
    return (size_t)__builtin_popcountll((uint64_t)pages) +
           (size_t)__builtin_popcountll((uint64_t)(pages >> 64));
}

static inline fore_page_set fore_block_all_pages(const struct fore_block *block)
{
    return fore_pages_below(fore_page_count(block->name.length));
}

static inline uint64_t fore_block_end(const struct fore_block *block)
{
    return block->offset + block->name.length;
}

/* The pages that a range of the object touches. It must overlap the block. */
static inline fore_page_set fore_block_pages_of(const struct fore_block *block, uint64_t offset,
                                                uint64_t length)
{
    uint64_t start = fore_max(offset, block->offset) - block->offset;
    uint64_t end = fore_min(offset + length, fore_block_end(block)) - block->offset;

    return fore_pages_below(fore_page_count(end)) & ~fore_pages_below(start / FORE_PAGE_BYTES);
}

#endif
