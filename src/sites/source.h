/* An attempt's folder at its origin, as a copy reads it. */

#ifndef FORE_SITES_SOURCE_H
#define FORE_SITES_SOURCE_H

#include <jansson.h>

#include "sites/pieces.h"

struct fore_source_link {
    struct fore_cache *cache;
    struct fore_haul *haul;
    uint64_t connections;
    const char *folder;
    uint64_t round_trip_ns; /* the least that a request there has taken */
};

/* The first bytes of an object, which cross over several connections. Thread-safe once it is begun.
 */
struct fore_opening {
    char *name; /* NULL until then */
    struct fore_buffer bytes;

    pthread_mutex_t lock;
    struct fore_object *object;
    struct fore_pieces pieces;
    enum fore_status status;
};

/* Adds each name in a folder to a JSON object, with its size. */
FORE_MUST_USE enum fore_status fore_sizes_list(struct fore_stores *stores, const char *folder,
                                               json_t *sizes, struct fore_error *error);

/* 0 for a name that is not there. */
uint64_t fore_sizes_get(const json_t *sizes, const char *name);

/* Says what was being read, and keeps a failure of the origin from looking like a full site. */
FORE_MUST_USE enum fore_status fore_source_blame(const char *name, enum fore_status status,
                                                 struct fore_error *error);

FORE_MUST_USE enum fore_status fore_source_add_object(const struct fore_source_link *source,
                                                      const char *name, uint64_t size_bytes,
                                                      struct fore_object **object,
                                                      struct fore_error *error);

void fore_opening_init(struct fore_opening *opening);
void fore_opening_fini(struct fore_opening *opening);

/* Sends for the manifest. With `head_start`, the largest file of weights begins to cross too, since
 * a link that fell idle while the manifest was parsed would have to gather speed a second time. */
FORE_MUST_USE enum fore_status fore_source_begin(struct fore_source_link *source,
                                                 struct fore_opening *manifest,
                                                 struct fore_opening *head_start,
                                                 struct fore_error *error);

/* Only the first call says why it has failed. */
FORE_MUST_USE enum fore_status fore_opening_await(struct fore_opening *opening,
                                                  struct fore_error *error);

/* The same, where a failure is no error. Returns whether it has come. */
bool fore_opening_settle(struct fore_opening *opening);

/* Fills the segment if it lies within the opening of that object, once that has come. */
bool fore_opening_give(struct fore_opening *opening, const char *name, struct fore_segment wanted);

#endif
