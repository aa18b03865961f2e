/* Takes intents from outside: objects, ranges and prefixes that are to be in the cache by some
 * time. They are fetched in the background, the earliest deadline first, and outrank all heat
 * until they are read. Thread-safe. */

#ifndef FORE_NAMESPACE_WARM_H
#define FORE_NAMESPACE_WARM_H

#include "namespace/namespace.h"

#define FORE_WARM_WISHES_MAX 100000
#define FORE_WARM_ID_BYTES 17
#define FORE_WARM_OWNER_BYTES 256

struct fore_find;
struct fore_warmer;

enum fore_wish_kind {
    FORE_WISH_WHOLE, /* an object, or else all that is under the folder of that name */
    FORE_WISH_RANGE,
    FORE_WISH_PREFIX,
};

/* Whether it is empty or ends with a slash, and so stands for all that is under it. */
static inline bool fore_key_is_prefix(const char *key)
{
    return key[0] == 0 || key[strlen(key) - 1] == '/';
}

struct fore_wish {
    struct fore_location location;
    enum fore_wish_kind kind;
    uint64_t offset;
    uint64_t length; /* may reach past the end */
    uint64_t within_ns;
};

enum fore_warm_state {
    FORE_WARM_QUEUED,
    FORE_WARM_RUNNING,

    /* Those from here on are final. */
    FORE_WARM_DONE,
    FORE_WARM_FAILED,
    FORE_WARM_CANCELLED,
};

/* Of a task: the wishes that came together. Bytes are counted in whole blocks. */
struct fore_warm_report {
    char id[FORE_WARM_ID_BYTES];
    char owner[FORE_WARM_OWNER_BYTES];
    enum fore_warm_state state;
    uint64_t elapsed_ns;
    bool late; /* some bytes came after their time */

    /* These grow until all is surveyed. */
    uint64_t objects;
    uint64_t bytes;
    bool surveyed;

    uint64_t done_objects;
    uint64_t done_bytes;
    uint64_t local_bytes; /* of those done: on a local disk, and so read where they are */

    /* A task takes no more than the cache holds, since it would only push out its own start.
     * In a cluster, that is the members' caches together. */
    uint64_t capacity_bytes;
    uint64_t skipped_bytes;

    uint64_t failures;
    struct fore_error first_failure;
};

/* Warnings go to the calling thread's observer, which must outlive the warmer. */
FORE_MUST_USE enum fore_status fore_warmer_open(struct fore_namespace *space,
                                                struct fore_warmer **warmer,
                                                struct fore_error *error);

/* Abandons what is left. Takes NULL. */
void fore_warmer_close(struct fore_warmer *warmer);

/* Copies all that it is given. FORE_UNAVAILABLE if too many tasks are unfinished. */
FORE_MUST_USE enum fore_status fore_warmer_add(struct fore_warmer *warmer, const char *owner,
                                               const struct fore_wish *wishes, size_t count,
                                               struct fore_warm_report *report,
                                               struct fore_error *error);

/* Hears of a block while its intent is held. After false, no further block is started. */
typedef bool fore_block_claim(void *context, struct fore_object *object, uint64_t offset);

/* Fetches a list of finds into this node's own cache, on the calling thread, and frees them. It
 * shares the connections as a task does, but is not listed as one. Gives the first failure. */
FORE_MUST_USE enum fore_status fore_warmer_fetch(struct fore_warmer *warmer,
                                                 struct fore_find *finds, fore_block_claim *claim,
                                                 void *context, struct fore_error *error);

/* False if there is no such task, or it ended long ago. */
bool fore_warmer_find(struct fore_warmer *warmer, const char *id, struct fore_warm_report *report);

/* Appends the report of each task that it remembers, the newest first. */
void fore_warmer_list(struct fore_warmer *warmer, struct fore_buffer *reports);

/* What has arrived stays in the cache. Does nothing to a task that has ended. */
void fore_warmer_cancel(struct fore_warmer *warmer, const char *id);

#endif
