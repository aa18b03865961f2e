/* Mounts, and the keys under them. No I/O. */

#ifndef FORE_NAMESPACE_MOUNT_H
#define FORE_NAMESPACE_MOUNT_H

#include "base/buffer.h"
#include "base/region.h"

#define FORE_KEY_BYTES_MAX 1024
#define FORE_COLD_STORE_BYTES 512

enum fore_writes {
    FORE_WRITES_THROUGH, /* acknowledged once the origin has them */
    FORE_WRITES_BACK,    /* acknowledged once the buffer has them */
    FORE_WRITES_NONE,
};

/* The namespace keeps no pointer to one after a call, or after the close of what a call opened. */
struct fore_mount {
    char *name;
    char *url; /* in normal form */
    enum fore_writes writes;

    /* What the origin said about an object is believed for this long. */
    uint64_t fresh_for_ns;

    bool anonymous; /* the gateway lets anyone read it */

    /* For lifecycle rules: where they move objects to, in normal form, or empty; and the operator's
     * word that nobody reads the origin directly. */
    char cold_store[FORE_COLD_STORE_BYTES];
    bool only_through_nodes;
};

struct fore_location {
    const struct fore_mount *mount;
    const char *key; /* a folder's ends with a slash */
};

/* With their texts. NULL without memory. */
struct fore_mount *fore_mounts_copy(struct fore_region *memory, const struct fore_mount *mounts,
                                    size_t count);

/* A minute, or a second for a folder, where looking is cheap. */
uint64_t fore_mount_default_freshness_ns(const char *url);

/* Takes a URL as a user typed it, once the mount has its own. */
FORE_MUST_USE enum fore_status fore_mount_set_cold_store(struct fore_mount *mount, const char *text,
                                                         struct fore_error *error);

/* FORE_INVALID for a key that could lead out of the mount, or that its store cannot hold. */
FORE_MUST_USE enum fore_status fore_location_check(struct fore_location location,
                                                   struct fore_error *error);

/* Whether the key ends with a slash, on a store where only a folder can have such a name. */
bool fore_location_is_folder(struct fore_location location);

/* Checks the location, and gives its URL at the origin as a new string. */
FORE_MUST_USE enum fore_status fore_location_locate(struct fore_location location, char **url,
                                                    struct fore_error *error);

/* The URL that all keys are joined to, as a new string. A folder's keeps links from leading out. */
char *fore_mount_root(const struct fore_mount *mount);

/* The same for any folder's URL. */
char *fore_confined_root(const char *url);

/* The key under which the mount has a URL in normal form, as a new string that is empty for the
 * mount's own URL. NULL if it lies elsewhere. */
char *fore_mount_key_of(const struct fore_mount *mount, const char *url);

#endif
