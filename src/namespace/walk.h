/* Turns wishes into the objects that they name, in order. */

#ifndef FORE_NAMESPACE_WALK_H
#define FORE_NAMESPACE_WALK_H

#include <stdatomic.h>

#include "cache/block_file.h"
#include "namespace/warm.h"

/* The blocks of one object that are wanted. */
struct fore_find {
    struct fore_object *object; /* a reference; NULL for one that needs no cache */
    uint64_t size_bytes;
    uint64_t offset; /* of the next block to declare */
    uint64_t end;
    uint64_t deadline_ns;

    /* They lie in `texts`. The version is empty where the origin names none. */
    const char *mount_name;
    const char *key;
    const char *url;
    const char *version;

    size_t declared; /* and not yet released */
    bool failed;
    bool skipped;

    struct fore_find *next;
    char texts[];
};

/* What a block of that length takes in a folder. */
static inline uint64_t fore_folder_charge(uint64_t length)
{
    return fore_round_up(fore_block_file_bytes((uint32_t)length), 4 * FORE_KIB);
}

/* With texts and a reference of its own. NULL without memory. */
struct fore_find *fore_find_copy(const struct fore_find *original);

/* Frees those after it too. Takes NULL. */
void fore_find_free(struct fore_find *find);

struct fore_walk {
    struct fore_namespace *space;
    const atomic_bool *stopping;
    void *context;

    /* Takes over the find, on the calling thread. */
    void (*take)(void *context, const struct fore_wish *wish, struct fore_find *find);

    /* On any thread. The walk goes on unless it is stopping. */
    void (*fail)(void *context, struct fore_location location, enum fore_status status,
                 const struct fore_error *error);
};

void fore_walk_run(const struct fore_walk *walk, const struct fore_wish *wishes, size_t count);

/* Takes over the find. A failure ends the walk. */
typedef enum fore_status fore_find_taker(void *context, struct fore_find *find,
                                         struct fore_error *error);

/* Walks objects and folders, and honours the thread's observer. It goes on past one that is not
 * there, and then ends with FORE_NOT_FOUND; any other failure ends it at once. */
FORE_MUST_USE enum fore_status fore_walk_locations(struct fore_namespace *space,
                                                   const struct fore_location *locations,
                                                   size_t count, fore_find_taker *take,
                                                   void *context, struct fore_error *error);

#endif
