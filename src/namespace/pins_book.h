/* Where the users' pins are kept: a JSON list of entries, which several processes may change.
 * An entry is {"mount", "key", "owner"}, and may have "parts": [{"mount", "key"}]. */

#ifndef FORE_NAMESPACE_PINS_BOOK_H
#define FORE_NAMESPACE_PINS_BOOK_H

#include <jansson.h>

#include "namespace/namespace.h"

/* A revision is 0 while nothing was ever written, and differs after each change. */
struct fore_pin_book {
    void *context;

    /* Gives the revision even with a failure. Gives new entries only if that differs from what
     * `*revision` was, and otherwise NULL. */
    enum fore_status (*read)(void *context, uint64_t *revision, json_t **entries,
                             struct fore_error *error);

    /* Durably. FORE_CHANGED unless the book still has that revision. */
    enum fore_status (*write)(void *context, json_t *entries, uint64_t revision,
                              struct fore_error *error);
};

/* A file in the buffer folder. The caller frees its context. That is NULL without memory. */
struct fore_pin_book fore_pin_book_in_buffer(struct fore_namespace *space);

/* {"mount", "key"}, with the key percent-encoded. NULL without memory. */
json_t *fore_place_describe(struct fore_location location);

/* Takes that back, as a mount's name and a new key. False if it is no place. */
bool fore_place_parse(const json_t *place, const char **mount_name, char **key);

#endif
