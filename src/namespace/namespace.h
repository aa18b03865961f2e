/* One namespace over all stores, for readers and writers that have no plan: the S3 gateway and the
 * file system. It remembers what origins said, reads through the cache, and guesses what is read
 * next. Every function is thread-safe, may block, and honours the thread's observer. */

#ifndef FORE_NAMESPACE_NAMESPACE_H
#define FORE_NAMESPACE_NAMESPACE_H

#include "cache/cache.h"
#include "namespace/mount.h"
#include "store/tree.h"

struct fore_namespace;

struct fore_namespace_options {
    const struct fore_settings *settings; /* copied */
    uint64_t memory_bytes;                /* of the cache; FORE_SIZE_DEFAULT chooses */
    struct fore_counters *counters;
    const struct fore_observer *observer;        /* hears the warnings of background threads */
    const struct fore_tiering_settings *tiering; /* copied; NULL for the defaults */
};

struct fore_namespace_report {
    struct fore_cache_fill cache;
    uint64_t known_objects;

    /* Written back, and not yet at the origin. */
    uint64_t pending_objects;
    uint64_t pending_bytes;
    uint64_t oldest_pending_ns; /* its age */
    uint64_t failed_deliveries; /* so far; each is tried again */
};

FORE_MUST_USE enum fore_status fore_namespace_open(const struct fore_namespace_options *options,
                                                   struct fore_namespace **space,
                                                   struct fore_error *error);

/* All that was opened in it must have been closed. Pending writes stay in the buffer. */
void fore_namespace_close(struct fore_namespace *space);

/* Comes before a mount's first use, and may be repeated. Takes over the writes that an earlier
 * process left pending for it. Touches no origin. */
FORE_MUST_USE enum fore_status fore_namespace_attach(struct fore_namespace *space,
                                                     const struct fore_mount *mount,
                                                     struct fore_error *error);

/* After the last attach: warns of pending writes in the buffer that no process is delivering. */
void fore_namespace_warn_of_strays(struct fore_namespace *space);

/* Waits until no write is pending, or for this long. Returns how many are. */
size_t fore_namespace_drain(struct fore_namespace *space, uint64_t patience_ns);

struct fore_namespace_report fore_namespace_report(struct fore_namespace *space);
struct fore_cache *fore_namespace_cache(struct fore_namespace *space);
struct fore_stores *fore_namespace_stores(struct fore_namespace *space);

/* This user's private folder on a local disk, for what is not yet safe at an origin. */
FORE_MUST_USE enum fore_status fore_namespace_buffer(struct fore_namespace *space, char **folder,
                                                     struct fore_error *error);

/* As fore_store_browse does. It always asks the origin, and adds the pending writes. With
 * `remember`, what it finds serves later calls of fore_edition_open. */
FORE_MUST_USE enum fore_status fore_namespace_list(struct fore_namespace *space,
                                                   const struct fore_mount *mount,
                                                   const struct fore_browsing *browsing,
                                                   bool remember, struct fore_page *page,
                                                   bool *more, struct fore_error *error);

/* Believes nothing that the origin has said so far of that URL, or of any for NULL. */
void fore_namespace_forget(struct fore_namespace *space, const char *url);

/* Hears the same URL, or NULL, after each change that is made through the namespace, before that is
 * acknowledged. It must not block. */
typedef void fore_change_listener(void *context, const char *url);

/* In the place of the earlier listener, which is not called after this returns. Takes NULL. */
void fore_namespace_follow_changes(struct fore_namespace *space, fore_change_listener *listener,
                                   void *context);

/* The calls below are FORE_DENIED on a mount without writes. */

/* Removing what is not there succeeds. For a folder, see fore_store_remove_folder. */
FORE_MUST_USE enum fore_status fore_namespace_remove(struct fore_namespace *space,
                                                     struct fore_location location,
                                                     struct fore_error *error);

/* Removes the folders above the key that are empty, as they would vanish on S3. */
void fore_namespace_prune(struct fore_namespace *space, struct fore_location location);

FORE_MUST_USE enum fore_status fore_namespace_make_folder(struct fore_namespace *space,
                                                          struct fore_location location,
                                                          struct fore_error *error);

/* Moves an object, or a folder if both keys end with a slash, within a mount. On S3 that is a copy
 * and a removal of each object, and so not atomic. */
FORE_MUST_USE enum fore_status fore_namespace_rename(struct fore_namespace *space,
                                                     struct fore_location from, const char *to_key,
                                                     struct fore_error *error);

#endif
