/* Signed requests to a node's admin API, for the commands that speak to one. */

#ifndef FORE_CLI_NODE_CLIENT_H
#define FORE_CLI_NODE_CLIENT_H

#include <jansson.h>

#include "base/buffer.h"

struct node_client;

/* Without a URL, it takes FOREFEED_NODES, or else 127.0.0.1:9400; of several, the first that
 * answers. The key is FOREFEED_KEY, or else the one that `forefeed serve` made. */
FORE_MUST_USE enum fore_status node_client_open(const char *url, struct node_client **client,
                                                struct fore_error *error);

/* Takes NULL. */
void node_client_close(struct node_client *client);

const char *node_client_url(const struct node_client *client);

/* The path, such as "/-/mounts", has no query and needs no escapes. The body may be NULL. Gives a
 * new JSON object; an answer other than success is an error, in the node's words. */
FORE_MUST_USE enum fore_status node_client_call(struct node_client *client, const char *method,
                                                const char *path, const json_t *body,
                                                json_t **answer, struct fore_error *error);

/* The same for one that may take this long, and that Ctrl-C ends. */
FORE_MUST_USE enum fore_status node_client_call_long(struct node_client *client, const char *method,
                                                     const char *path, const json_t *body,
                                                     uint64_t patience_ns, json_t **answer,
                                                     struct fore_error *error);

/* Reads an object through the gateway, in the place of what `content` held. */
FORE_MUST_USE enum fore_status node_client_get(struct node_client *client, const char *mount,
                                               const char *key, uint64_t limit_bytes,
                                               struct fore_buffer *content,
                                               struct fore_error *error);

#endif
