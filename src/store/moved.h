/* What an origin keeps about objects that have been moved to its cold store. docs/lifecycle.md has
 * the formats. Every call that takes the stores blocks.
 *
 * A record stands for its object while the origin has none of that name. It holds no place that a
 * node would follow: the copy lies under the same key, in the cold store that the config names. */

#ifndef FORE_STORE_MOVED_H
#define FORE_STORE_MOVED_H

#include "store/store.h"

/* At the root of a mount, and of its cold store. */
#define FORE_LIFECYCLE_FOLDER ".forefeed-lifecycle"

/* In the folder of a dataset or a checkpoint, for those who read the origin directly. */
#define FORE_SIGNPOST_NAME "forefeed.moved"

/* Takes the signpost's place when a run deletes a checkpoint, until the rules remove its copy. */
#define FORE_TOMBSTONE_NAME "forefeed.deleted"

/* Both are URLs that keys are joined to. */
struct fore_roots {
    const char *origin;
    const char *cold;
};

/* All zeros is empty. */
struct fore_moved {
    struct fore_object_info original;
    struct fore_buffer metadata;
    struct fore_object_info copy;
    uint64_t checksum;   /* XXH3-64 of the bytes */
    uint64_t written_ns; /* from when its age counts */
    uint64_t moved_ns;
};

void fore_moved_fini(struct fore_moved *moved);

/* If a part of the key is FORE_LIFECYCLE_FOLDER, where the first such part ends. Otherwise NULL. */
const char *fore_key_find_reserved(const char *key);

/* The folder of records, or with a key that key's record. A new string, or NULL. */
char *fore_moved_url(const char *origin, const char *key);

FORE_MUST_USE enum fore_status fore_moved_read(struct fore_stores *stores, const char *origin,
                                               const char *key, struct fore_moved *moved,
                                               struct fore_error *error);

/* FORE_EXISTS if the key has a record. */
FORE_MUST_USE enum fore_status fore_moved_write(struct fore_stores *stores, struct fore_roots roots,
                                                const char *key, const struct fore_moved *moved,
                                                struct fore_error *error);

/* Removes the copy and then the record, so that what a kill leaves can still be found. */
FORE_MUST_USE enum fore_status fore_moved_remove(struct fore_stores *stores,
                                                 struct fore_roots roots, const char *key,
                                                 const struct fore_moved *moved,
                                                 struct fore_error *error);

/* `stands_alone` says whether the copy can be opened as it is, rather than through a node. */
FORE_MUST_USE enum fore_status fore_signpost_write(struct fore_stores *stores, const char *folder,
                                                   const char *to, bool stands_alone,
                                                   struct fore_error *error);

/* Gives the new folder as a new string. Frees the signpost's URL, which is NULL without memory. */
FORE_MUST_USE enum fore_status fore_signpost_read(struct fore_stores *stores, char *url, char **to,
                                                  struct fore_error *error);

/* For a folder whose manifest is missing. FORE_NOT_FOUND, with the error as it was, unless it has
 * a signpost. With `to`, gives the new folder as a new string, if that stands alone. Otherwise it
 * is FORE_UNSUPPORTED, and the error says where the folder went. */
FORE_MUST_USE enum fore_status fore_signpost_follow(struct fore_stores *stores, const char *folder,
                                                    char **to, struct fore_error *error);

#endif
