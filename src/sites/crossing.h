/* Takes the files of a copy across. Each part is read through the scheduler, checked, written and
 * noted in its file's journal, so another try repeats only the parts that were on their way. */

#ifndef FORE_SITES_CROSSING_H
#define FORE_SITES_CROSSING_H

#include "cache/haul.h"
#include "sites/packing.h"

struct fore_crossing {
    struct fore_cache *cache;
    struct fore_haul *haul;
    uint64_t connections;
    const char *from; /* the attempt's folder at the origin */

    struct fore_stores *stores; /* the site's */
    const char *to;
    const char *journals; /* a local folder, or NULL */

    _Atomic uint64_t *done_bytes;
};

/* Adds each name in a folder to a JSON object, with its size. */
FORE_MUST_USE enum fore_status fore_sizes_list(struct fore_stores *stores, const char *folder,
                                               json_t *sizes, struct fore_error *error);

/* 0 for a name that is not there. */
uint64_t fore_sizes_get(const json_t *sizes, const char *name);

/* Says what was being read, and keeps a failure of the origin from looking like a full site. */
FORE_MUST_USE enum fore_status fore_crossing_blame_origin(const char *name, enum fore_status status,
                                                          struct fore_error *error);

/* Reads a whole object of the origin's folder over all connections, which also warms them up. */
FORE_MUST_USE enum fore_status fore_crossing_read(const struct fore_crossing *crossing,
                                                  const char *name, uint64_t size_bytes,
                                                  struct fore_buffer *content,
                                                  struct fore_error *error);

/* Takes the files that the site lacks and, with `finished`, that those sizes show to be whole at
 * the origin. FORE_IO is always the site's, which is then most likely full. */
FORE_MUST_USE enum fore_status fore_crossing_run(const struct fore_crossing *crossing,
                                                 const struct fore_packing *packing,
                                                 const json_t *finished, struct fore_error *error);

void fore_journals_remove(const char *journals);

#endif
