/* The body of a request to pin, unpin or evict: its form, and whether a key may ask for it. */

#ifndef FORE_SERVER_ADMIN_PIN_BODY_H
#define FORE_SERVER_ADMIN_PIN_BODY_H

#include "namespace/pins.h"
#include "server/wish_list.h"

/* All zeros is an empty one. */
struct fore_pin_body {
    bool takes_lost_mounts; /* as s3://MOUNT/key, from a key that is not bound */

    struct fore_pin_request *requests;
    size_t count;

    /* A `struct fore_location` for each part, and for each request that has none. */
    struct fore_buffer contents;
    struct fore_region memory;
};

void fore_pin_body_fini(struct fore_pin_body *body);

/* FORE_DENIED if any URL lies under no mount that the key has. No I/O. */
FORE_MUST_USE enum fore_status fore_pin_body_parse(struct fore_view text,
                                                   const struct fore_node_config *config,
                                                   const struct fore_key *key,
                                                   struct fore_pin_body *body,
                                                   struct fore_error *error);

/* Its contents as new JSON for another member, and back. They name mounts, since that member would
 * resolve a URL without the bounds of the key that asked. */
json_t *fore_pin_body_describe(const struct fore_pin_body *body);
FORE_MUST_USE enum fore_status fore_pin_body_take(const json_t *description,
                                                  const struct fore_node_config *config,
                                                  struct fore_pin_body *body,
                                                  struct fore_error *error);

#endif
