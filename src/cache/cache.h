/* The scheduler and the block cache behind it. A reader declares which bytes it will need and
 * when; the cache has them ready by then, in RAM or in a folder that processes share, and makes
 * room by dropping what is needed last. Data on a local disk is read where it lies.
 *
 * Time is counted in ticks of the reader's plan, such as the position in a sample order.
 * Every function is thread-safe. A cache is useless after fork. */

#ifndef FORE_CACHE_CACHE_H
#define FORE_CACHE_CACHE_H

#include "base/hash.h"
#include "base/numbers.h"
#include "store/store.h"

#define FORE_TICK_NEVER UINT64_MAX

/* An intent is cut into blocks of this size, counted from its start. Blocks are shared by the
 * intents that cut an object the same way. */
#define FORE_BLOCK_BYTES (2 * FORE_MIB)

struct fore_cache;
struct fore_object;
struct fore_intent;
struct fore_tiering_settings;

struct fore_cache_options {
    const struct fore_settings *settings; /* copied; its cache size of 0 means RAM only */
    uint64_t memory_bytes;                /* raised to hold two blocks */
    struct fore_counters *counters;
    const struct fore_observer *observer; /* hears the warnings of the cache's own threads */

    /* Copied. Without it there is one folder, and no heat is kept. */
    const struct fore_tiering_settings *tiering;
};

struct fore_object_spec {
    const char *url;
    uint64_t size_bytes;
    const char *version;        /* NULL pins the first version that is seen */
    struct fore_digest content; /* differs whenever the bytes do, or else the version must */
};

struct fore_intent_spec {
    struct fore_object *object;
    uint64_t offset;
    uint64_t length;
    uint64_t tick;    /* when it is first needed */
    bool small_reads; /* it will be read in pieces so small that a system call each would tell */
    bool immediate;   /* it is read now, so the kernel need not be told to read its file ahead */
};

/* One piece of a read. The offset is within the object. */
struct fore_segment {
    uint64_t offset;
    uint64_t length;
    void *data;
};

enum fore_verification {
    FORE_CACHE_VERIFIES,
    FORE_CALLER_CONFIRMS, /* the same, once the caller has followed up with fore_intent_confirm */
    FORE_CALLER_VERIFIES, /* has checksums of its own, and calls fore_intent_distrust */
};

FORE_MUST_USE enum fore_status fore_cache_open(const struct fore_cache_options *options,
                                               struct fore_cache **cache, struct fore_error *error);

/* Every intent must have been released. Finishes the writes to the folder that are under way. */
void fore_cache_close(struct fore_cache *cache);

struct fore_stores *fore_cache_stores(struct fore_cache *cache);

/* What the cache can hold, in RAM and on disk together. The folder counts once a remote object
 * has been added. */
uint64_t fore_cache_capacity_bytes(struct fore_cache *cache);

/* Processes that follow one plan give the same `plan`; `member` tells them apart. Neighbours whose
 * deadlines are within `window_ticks` of each other are fetched together. */
void fore_cache_join_plan(struct fore_cache *cache, uint64_t plan, uint64_t member,
                          uint64_t window_ticks);

/* Says where the plan stands. A tick below `tick` will not be read any more. */
void fore_cache_advance_plan(struct fore_cache *cache, uint64_t tick, double ticks_per_second);

/* Whether that member of our plan is alive and shares our folder. */
bool fore_cache_has_member(struct fore_cache *cache, uint64_t member);

/* Whether any other process that shares our folder follows our plan. */
bool fore_cache_has_company(struct fore_cache *cache);

struct fore_cache_fill {
    uint64_t memory_bytes;
    uint64_t memory_capacity_bytes;
    uint64_t folder_bytes; /* of all processes that share it */
    uint64_t folder_capacity_bytes;
};

struct fore_cache_fill fore_cache_fill(struct fore_cache *cache);

/* Opens the folder now, rather than with the first remote object. */
FORE_MUST_USE enum fore_status fore_cache_start(struct fore_cache *cache, struct fore_error *error);

/* The object lives as long as the cache, unless it is given up with fore_object_unref. */
FORE_MUST_USE enum fore_status fore_cache_add_object(struct fore_cache *cache,
                                                     const struct fore_object_spec *spec,
                                                     struct fore_object **object,
                                                     struct fore_error *error);

bool fore_object_is_local(const struct fore_object *object);

/* It must have no intent and no loan when its last reference goes. Unref takes NULL. */
struct fore_object *fore_object_ref(struct fore_object *object);
void fore_object_unref(struct fore_object *object);

/* Fetching starts at the next fore_cache_submit, so that neighbours can be merged. */
FORE_MUST_USE enum fore_status fore_intent_declare(const struct fore_intent_spec *spec,
                                                   struct fore_intent **intent,
                                                   struct fore_error *error);
void fore_cache_submit(struct fore_cache *cache);

/* Asks for a part of the intent ahead of all whole blocks, at the price of extra requests. */
void fore_intent_hurry(struct fore_intent *intent, uint64_t offset, uint64_t length);

/* Hints to the processor that a range is about to be read: first the way to it, and then, shortly
 * before the read, its first bytes. Neither waits. */
void fore_intent_warm_path(const struct fore_intent *intent, uint64_t offset);
void fore_intent_warm_bytes(const struct fore_intent *intent, uint64_t offset, uint64_t length);

/* Copies out segments, which ascend and lie within the intent. Waits for what has not arrived. */
FORE_MUST_USE enum fore_status fore_intent_read(struct fore_intent *intent,
                                                const struct fore_segment *segments, size_t count,
                                                enum fore_verification verification,
                                                struct fore_error *error);

/* Checks that a local file has not changed under the reads that had ended by `read_ns`. One check
 * serves all the reads of a file before it. */
FORE_MUST_USE enum fore_status fore_intent_confirm(struct fore_intent *intent, uint64_t read_ns,
                                                   struct fore_error *error);

/* Drops every copy of a range that was found wrong, so that the next read asks the origin. */
void fore_intent_distrust(struct fore_intent *intent, uint64_t offset, uint64_t length);

/* Ends the intent, and says when its bytes are needed again. Takes NULL. */
void fore_intent_release(struct fore_intent *intent, uint64_t next_tick);

#endif
