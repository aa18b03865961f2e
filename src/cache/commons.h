/* Memory that one user's processes share, and that ends with the last of them however they end.
 * It is a memfd. Each holder leaves an empty file in the cache folder, whose name says where in
 * /proc a newcomer can open it. Where that cannot be done, the memory is simply private. */

#ifndef FORE_CACHE_COMMONS_H
#define FORE_CACHE_COMMONS_H

#include "base/hash.h"
#include "base/settings.h"

/* Where holders find each other. */
struct fore_commons_hall {
    char *folder; /* NULL if there is none */
    int locks;    /* for cache/locks.h, or -1 */
};

struct fore_commons_spec {
    struct fore_digest name;
    size_t size_bytes;

    /* Whether existing memory of that name will do. May be NULL. */
    bool (*accepts)(void *context, void *memory);

    /* Sets up new memory, which is all zeros, before anyone else can find it. */
    void (*prepare)(void *context, void *memory);
    void *context;
};

/* All zeros is none. */
struct fore_commons {
    void *memory;
    size_t size_bytes;
    int descriptor;
    char *entry;
};

/* Warns if the cache folder cannot be used. */
void fore_commons_hall_init(struct fore_commons_hall *hall, const struct fore_settings *settings);
void fore_commons_hall_fini(struct fore_commons_hall *hall);

FORE_MUST_USE enum fore_status fore_commons_join(const struct fore_commons_hall *hall,
                                                 const struct fore_commons_spec *spec,
                                                 struct fore_commons *commons,
                                                 struct fore_error *error);
void fore_commons_leave(struct fore_commons *commons);

/* Takes the first bytes now, in huge pages if the kernel can: by default it gives shared memory
 * none, and random reads then mostly wait for the page tables. */
void fore_commons_consolidate(const struct fore_commons *commons, size_t size_bytes);

#endif
